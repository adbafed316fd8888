"""Finding pipelines, and what they take."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from treadle.api import StrPath
from treadle.api.find import project_folder
from treadle.api.options import repo_option
from treadle.formats.files import Files
from treadle.formats.pipelines import inputs
from treadle.formats.pipelines.keys import PipelineKeys, read_top
from treadle.formats.pipelines.shelf import Shelf, pipelines, word_for
from treadle.formats.schema import Invalid


class Listed(NamedTuple):
    name: str
    #: Its file, or `treadle:NAME`.
    source: str
    description: str | None
    #: Its flags. Those that may be left out are in brackets.
    inputs: list[str]


def _shelf(repo: StrPath | None) -> Shelf:
    named = repo_option([Path("pipeline.yaml")], {"repo": repo} if repo else {})
    return Shelf(Files(), project_folder(named))


def _keys(shelf: Shelf, path: Path) -> PipelineKeys:
    """What is wrong with the file is reported when it is loaded."""
    with suppress(Invalid):
        return read_top(shelf.reader(path), shelf.mapping(path))
    return PipelineKeys()


def list_pipelines(name: str | None = None, *, repo: StrPath | None = None) -> list[Listed]:
    """All that can be launched by name, or the one that is named."""
    shelf, found = _shelf(repo), []
    for word, path in ({name: shelf.named(name)} if name else pipelines(shelf.root)).items():
        keys = _keys(shelf, path)
        flags = [
            (inputs.flag_of(key) if one.required else f"[{inputs.flag_of(key)}]")
            for key, one in inputs.declared(keys).items()
        ]
        found.append(Listed(word, word_for(path), keys.description, flags[1:] + flags[:1]))
    return found


def inputs_of(word: str, repo: StrPath | None) -> dict[str, str]:
    """Each input's key, by its flag. Empty if `word` is no pipeline."""
    shelf = _shelf(repo)
    path = shelf.pipeline(word, Path.cwd())
    known = inputs.USUAL | inputs.declared(_keys(shelf, path)) if path else {}
    return {inputs.flag_of(key): key for key in known}
