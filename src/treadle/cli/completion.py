"""Completion. The shell asks treadle at each Tab, and treadle asks the command's own parser."""

import io
from argparse import SUPPRESS, Action
from collections.abc import Iterable
from contextlib import redirect_stdout, suppress
from itertools import pairwise, takewhile
from typing import Literal, get_args, get_origin

from treadle.api.look import headlines
from treadle.cli import output
from treadle.cli.main import COMMANDS, dispatch
from treadle.cli.parser import Parser
from treadle.plan.errors import TreadleError

#: Each passes the words up to the cursor. Where no word fits, the shell completes a path.
_SCRIPTS = {
    "bash": """\
_treadle() {
    local word
    COMPREPLY=()
    while IFS= read -r word; do COMPREPLY+=("$word"); done \\
        < <(treadle completion bash -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _treadle treadle
""",
    "zsh": """\
#compdef treadle
_treadle() {
    local -a found
    found=(${(f)"$(treadle completion zsh -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (( $#found )); then _describe treadle found; else _files; fi
}
if [[ $funcstack[1] == _treadle ]]; then _treadle; else compdef _treadle treadle; fi
""",
    "fish": """\
function __treadle
    set -l word (commandline -ct)
    set -l found (treadle completion fish -- (commandline -opc)[2..-1] "$word" 2>/dev/null)
    if set -q found[1]; printf '%s\\n' $found; else; __fish_complete_path "$word"; end
end
complete -c treadle -f -a '(__treadle)'
""",
}
_LINES = {"bash": "{word}", "zsh": "{word}:{help}", "fish": "{word}\t{help}"}


def completion_command(parser: Parser, argv: list[str]) -> int:
    """Print the script that completes treadle's commands and flags in a shell.

    example: treadle completion fish > ~/.config/fish/completions/treadle.fish
    """
    at = argv.index("--") if "--" in argv else len(argv)
    parser.add_argument("shell", choices=_SCRIPTS)
    args = parser.read(argv[:at])
    if typed := argv[at + 1 :]:
        found = ((word, help) for word, help in _choices(typed[:-1], typed[-1]) if word.startswith(typed[-1]))
        output.lines(_LINES[args.shell].format(word=word, help=help) for word, help in found)
    elif args.json:
        output.document({"script": _SCRIPTS[args.shell]})
    else:
        output.write(_SCRIPTS[args.shell])
    return 0


def _choices(before: list[str], word: str) -> list[tuple[str, str]]:
    if before in ([], ["help"]):
        commands = [(name, entry[1]) for name, entry in COMMANDS.items()]
        return [("--help", ""), ("--version", "")] if word.startswith("-") else commands
    if not (parser := _parser_of(before)):
        return []
    flags = {flag: action for action in parser._actions for flag in action.option_strings}
    takes_value = {flag for flag, action in flags.items() if action.nargs != 0}
    if before[-1] in takes_value:
        return _values(flags[before[-1]])
    if word.startswith("-"):
        return [(flag, action.help or "") for flag, action in flags.items() if action.help != SUPPRESS]
    words = before[len(parser.prog.split()) - 2 :]
    given = sum(not one.startswith("-") and last not in takes_value for last, one in pairwise(words))
    positionals = [action for action in parser._actions if not action.option_strings]
    return _values(positionals[given]) if given < len(positionals) else []


def _values(action: Action) -> list[tuple[str, str]]:
    if action.metavar == "RUN":
        return [(run.id, " ".join(f"{run.state} {run.plan}".split())) for run in headlines()]
    return [(str(choice), "") for choice in action.choices or _settings(action.dest)]


def _settings(key: str) -> Iterable[str]:
    """The loader checks these, so the parser does not know their choices."""
    from treadle.agents import NAMES, TAKE_A_COMMAND
    from treadle.formats.schema import keys_of
    from treadle.formats.settings import Flags

    if key in ("agent", "runtime"):
        return [name for name in NAMES if name not in TAKE_A_COMMAND]
    kinds = get_args(keys_of(Flags).get(key))
    return [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]


def _parser_of(words: list[str]) -> Parser | None:
    """The command is called, and ends where it would read its arguments. `--help` is a second stop."""
    Parser.asked = asked = list[Parser]()
    with suppress(SystemExit, TreadleError, OSError), redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        dispatch([*takewhile(lambda word: not word.startswith("-"), words), "--help"])
    Parser.asked = None
    return asked[0] if asked else None
