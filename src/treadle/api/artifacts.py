"""A run's artifacts, or those that a pipeline declares."""

from typing import NamedTuple

from treadle.api import StrPath
from treadle.api.find import find_run, project_folder
from treadle.api.plans import load
from treadle.engine.flow.artifacts import Artifacts
from treadle.formats.pipelines.shelf import pipelines
from treadle.journal import queries
from treadle.journal.database import connect
from treadle.journal.recorder import Recorder
from treadle.plan.naming import unbundled


class Artifact(NamedTuple):
    key: str
    uri: str
    #: Its file, if it has one, and the stage that binds it.
    path: str | None
    stage: str | None


def artifacts(run: StrPath | None = None, *, repo: StrPath | None = None) -> list[Artifact]:
    """For a run, what is bound now. For a pipeline's name or file, what its stages would bind."""
    word = str(run or "")
    named = word in pipelines(project_folder(repo)) or unbundled(word) or word.endswith((".yaml", ".yml"))
    with connect() as db:
        if not named or queries.run_row(db, word):
            store = Artifacts(Recorder(db, find_run(db, run, repo)))
            return [
                Artifact(key, uri, str(store.path(uri) or "") or None, by or None)
                for key, (uri, by) in store.live.items()
                if store.has(key, empty=True)
            ]
    plan = load(word, repo=repo) if repo else load(word)
    assert plan.flow
    given = [Artifact(key, one.uri, None, None) for key, one in plan.flow.inputs.items()]
    return given + [
        Artifact(write.key.replace("{name}", name), write.uri.replace("{name}", name), None, step.id)
        for step in plan.steps
        if step.wiring and (name := step.wiring.name)
        for write in step.wiring.writes
    ]
