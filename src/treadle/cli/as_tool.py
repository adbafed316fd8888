"""`treadle as TOOL`: the words that are ours as well, with that tool's meaning and defaults."""

import os
import shutil
from pathlib import Path

from treadle.api.find import project_folder
from treadle.journal import workspaces
from treadle.journal.database import connect
from treadle.plan.errors import Problem, Refused

#: The flags of these commands that are followed by a value.
_VALUED = """--repo --agent --sandbox --terminal --recovery-attempts --verify --from --through --model
--packet --interval --every --for --progress-timeout"""


def _operands(words: list[str]) -> list[int]:
    """Where the words are that are neither the command, a flag nor a flag's value."""
    valued = _VALUED.split()
    return [at for at in range(1, len(words)) if words[at][:1] != "-" and words[at - 1] not in valued]


def promptgrinder(words: list[str], switches: dict[str, bool]) -> tuple[list[str], dict[str, bool]]:
    command, operands = words[0], _operands(words)
    if command == "events":
        return ["events", "--tail", "50", *words[1:]], switches
    if command == "validate" and any(os.path.isdir(words[at]) for at in operands):
        return ["validate-folder", *words[1:]], switches
    if command not in ("run", "validate"):
        return words, switches
    shared = switches.get("--shared-context", False)
    defaults = dict.fromkeys(("--require-clean-git", "--rollback-on-failure"), shared)
    defaults |= {} if {"--commit", "--no-commit"} & {*words} else {"--commit-each": shared}
    listed = (_work_orders(word) if at in operands else [word] for at, word in enumerate(words))
    return [word for group in listed for word in group], defaults | switches


def _work_orders(word: str) -> list[str]:
    """To its `run`, a folder is not a plan: it is every work order below, whatever the name."""
    if not os.path.isdir(word):
        return [word]
    from treadle.formats.load import work_orders_below

    if not (found := work_orders_below(Path(word))):
        raise Refused(Problem("there is no .md or .pg file in it", file=word))
    return list(map(str, found))


def its_terminal(words: list[str]) -> list[str]:
    """PromptGrinder's `terminal.adapter`, where it would have opened a tab and this machine can."""
    opens = words[0] == "run" and not {"--dry-run", "--queue"} & {*words} and shutil.which("osascript")
    if not opens or os.environ.get("PROMPTGRINDER_HEADLESS"):
        return words
    from treadle.api.settings import promptgrinders

    return ["run", "--terminal", promptgrinders(project_folder(None)).terminal.adapter, *words[1:]]


def prompt_runner(words: list[str]) -> list[str]:
    command, *rest = words
    named = [words[at] for at in _operands(words)]
    if command in ("run", "start") and "--remaining" not in rest:
        return [command, "--all", *rest]
    if command == "workspace":
        return [*words, "--json"]
    if command == "list" and not named:
        return ["list", ".", *rest]
    if command == "watch":
        with connect() as db:
            space = workspaces.named(db, named[0]) if named else workspaces.around(db, Path.cwd())
        return ["watch", *(("--for", "240m", "--every", "10m") if space else ("--interval", "900")), *rest]
    return words
