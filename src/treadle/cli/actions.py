"""Commands that are a family of actions, each with flags of its own."""

from collections.abc import Mapping

from treadle.cli import output
from treadle.cli.parser import Command, Parser
from treadle.plan.errors import Problem, Refused, suggest


def act(family: Parser, actions: Mapping[str, Command], argv: list[str], *, repo: bool = True) -> int:
    """With `repo`, each of them takes `--repo`."""
    operands = [at for at, word in enumerate(argv) if word[:1] != "-" and argv[:at][-1:] != ["--repo"]]
    if not operands:
        if "--json" in argv:
            raise Refused(Problem(f"{family.prog} needs an action", f"see: {family.prog} --help"))
        return _help(family, actions)
    if at := operands[0]:  # it follows a flag, and may be its value
        at = next((later for later in operands if argv[later] in actions), at)
    if (name := argv[at]) not in actions:
        raise Refused(Problem(f"{family.prog} has no action {name!r}", suggest(name, actions)))
    parser = Parser(f"{family.prog} {name}", actions[name].__doc__)
    if repo:
        parser.repo()
    return actions[name](parser, argv[:at] + argv[at + 1 :])


def _help(family: Parser, actions: Mapping[str, Command]) -> int:
    if Parser.asked is not None:
        family.add_argument("action", choices=actions)
        family.read([])
    width = max(map(len, actions)) + 2
    summaries = (f"  {word:<{width}}{(one.__doc__ or '').splitlines()[0]}" for word, one in actions.items())
    about, _, example = (family.description or "").rpartition("\n\n")
    output.lines([f"usage: {family.prog} ACTION [ARGS]", "", about, "", *summaries, "", example])
    return 0
