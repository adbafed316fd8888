"""The argument parser that every command starts from."""

import argparse
from functools import partial
from typing import Any, ClassVar, NoReturn

from treadle.plan.errors import Problem, Refused, suggest

RUN_HELP = (
    "a run's id or its prefix, a plan's path, or a workspace (default: the latest run in this repository)"
)


class Parser(argparse.ArgumentParser):
    #: While completion has a list here, a parser adds itself to it, and its command goes no further.
    asked: ClassVar["list[Parser] | None"] = None

    def __init__(self, command: str, doc: str | None) -> None:
        description = "\n".join(line.strip() for line in (doc or "").splitlines())
        # With no width it would import shutil, for every command.
        formatter = partial(argparse.RawDescriptionHelpFormatter, width=100)
        super().__init__(
            f"treadle {command}", description=description, allow_abbrev=False, formatter_class=formatter
        )
        self.switch("--json", "print one JSON document, and nothing else")
        self.switch("--plain", "print plain lines, even on a terminal")

    def switch(self, flag: str, help: str, **more: Any) -> None:
        self.add_argument(flag, action="store_true", help=help, **more)

    def repo(self) -> None:
        self.add_argument("--repo", metavar="DIR", help="the repository (default: the one you are in)")

    def packet(self) -> None:
        self.add_argument("--packet", default=".", metavar="DIR", help="(default: the current folder)")

    def detail(self) -> None:
        flag = self.add_argument_group("how much is shown").add_argument
        flag("--log-mode", metavar="MODE", help="compact, studio (what the agent says and does) or verbose")
        flag("--tool-output", metavar="LEVEL", help="summary, preview, full or none")
        flag("--thinking", metavar="LEVEL", help="show or hide")
        flag("--diff", metavar="LEVEL", help="none, stat or full, after each step")
        flag("--log-meta", metavar="LEVEL", help="none, or full for the agent's standard error")
        flag("--events-mode", metavar="MODE", help="compact, full, or off to keep no raw events")

    def run(self) -> None:
        self.add_argument("run", nargs="?", metavar="RUN", help=RUN_HELP)
        self.repo()

    def read(self, argv: list[str]) -> argparse.Namespace:
        if self.asked is not None:
            self.asked.append(self)
            self.exit()
        if not {"-h", "--help"} & {*argv}:
            self.usage = ""  # or argparse would first write it out, in case of an error
        args, extra = self.parse_known_intermixed_args(argv)
        for word in extra:
            flags = [flag for flag in self._option_string_actions if flag.startswith("--")]
            flag = word.partition("=")[0]
            hint = suggest(flag, flags) if word.startswith("-") else f"see: {self.prog} --help"
            raise Refused(Problem(f"{self.prog} does not take {flag!r}", hint))
        return args

    def error(self, message: str) -> NoReturn:
        raise Refused(Problem(message, f"see: {self.prog} --help"))
