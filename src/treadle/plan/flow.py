"""Plans whose steps pass values to each other, and repeat or branch on them.

A node is known by its address: the slots on the way to it, and after a loop's the pass, as in `review/2/fix`.
"""

from pathlib import Path
from typing import Literal

from msgspec import Struct

#: The agent of a step that calls no model.
COMMAND = "shell"
#: A starting point: the checkout's HEAD, or the remote's default branch.
CURRENT, DEFAULT_BRANCH = "current", "treadle:default"


class Read(Struct, frozen=True):
    """A value that a step is given as `{name}`."""

    name: str
    #: An artifact's key, or a URI. Of several, with `|` between them, the first that is there.
    source: str
    wants: Literal["content", "path"] = "content"
    fields: tuple[str, ...] = ()
    default: str | None = None
    #: Whether a file that is not there reads as empty.
    lenient: bool = False


class Write(Struct, frozen=True):
    """An artifact that a step must leave."""

    key: str
    uri: str
    optional: bool = False
    #: With a name, the step is given the path to write as `{name}`, and an empty file will do.
    name: str | None = None


class Wiring(Struct, frozen=True, kw_only=True):
    """How a step is joined to the run's artifacts. Its texts may hold `{words}`."""

    name: str
    #: The step's address in the first pass.
    stage: str = ""
    #: More words, of the lowest priority.
    words: dict[str, str] = {}
    reads: tuple[Read, ...] = ()
    writes: tuple[Write, ...] = ()
    #: Whether `-` and `_` are alike in a word.
    loose: bool = False
    #: For a command: whether its exit sets the artifact `status`, and the file that holds a reason to bail.
    sets_status: bool = False
    bail: str | None = None
    #: Whether that file counts at the end of the pass, whatever the exit, and not at once on exit 2.
    bails_later: bool = False
    #: Whether it only waits for a person, who is shown all of the run's work.
    asks: bool = False
    #: The plan that it runs as a run of its own, with what it reads for inputs.
    child: str | None = None


class Stage(Struct, frozen=True, kw_only=True):
    slot: str
    #: It is left out if this artifact is there.
    unless: str | None = None
    #: In a parallel group.
    timeout: float | None = None


class Leaf(Stage, frozen=True, kw_only=True):
    #: In `Plan.steps`, where its id is its address in the first pass.
    step: str


class Sequence(Stage, frozen=True, kw_only=True):
    body: tuple[Stage, ...]


class Loop(Sequence, frozen=True, kw_only=True):
    passes: int
    interval: float = 0
    #: Whether the first of `body` is a test, and the rest runs only if that sets `status` to `needs_fix`.
    tests_first: bool
    #: Otherwise, it ends once this artifact is there.
    until: str | None = None


class Parallel(Sequence, frozen=True, kw_only=True):
    """Each of `body` has a worktree and a copy of the artifacts."""

    jobs: int
    cancel_on_bail: bool = False
    bail_policy: Literal["any", "all"] = "any"


class Input(Struct, frozen=True):
    """What the run was started with."""

    value: str | None
    is_file: bool = False
    #: Where it is kept.
    uri: str = ""


class Flow(Struct, frozen=True, kw_only=True):
    name: str
    root: Sequence
    #: Where the run's branch starts, and whether that is fetched from `origin` first.
    base: str = CURRENT
    fetches: bool = False
    pull_request: int | None = None
    inputs: dict[str, Input] = {}
    #: Variables for its stages, which may hold `{run_id}`, `{project_root}`, `{cwd}` and `{artifact_dir}`.
    env: dict[str, str] = {}
    #: A file, and then a text, that bash sources at each start for more variables.
    env_file: Path | None = None
    env_script: str | None = None
    #: The text from which the loader makes this plan again, whatever has become of its files.
    frozen: str = ""


def leaves(stage: Stage) -> list[Leaf]:
    if isinstance(stage, Sequence):
        return [leaf for child in stage.body for leaf in leaves(child)]
    return [stage] if isinstance(stage, Leaf) else []
