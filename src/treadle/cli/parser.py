"""The argument parser that every command starts from."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from treadle.cli import output
from treadle.plan.errors import Problem, Refused, suggest

_RUN = "a run's id or its prefix, a plan's path, or a workspace (default: the latest run in this repository)"


class Parser(argparse.ArgumentParser):
    #: While completion has a list here, a parser adds itself to it, and its command goes no further.
    asked: "list[Parser] | None" = None
    #: The flags of the pipeline that is named. They are read beforehand, but a misspelt one gets this far.
    inputs: tuple[str, ...] = ()

    def __init__(self, prog: str, doc: str | None) -> None:
        # With no width it would import shutil, for every command.
        formatter = partial(argparse.RawDescriptionHelpFormatter, width=100)
        description = (doc or "").replace("\n    ", "\n").rstrip()
        super().__init__(prog, description=description, allow_abbrev=False, formatter_class=formatter)
        self._section = self._optionals
        self.switch("--json", "print one JSON document, and nothing else")
        self.switch("--plain", "print plain lines, even on a terminal")

    def section(self, title: str) -> None:
        """The flags that follow are listed under it."""
        self._section = self.add_argument_group(title)

    def option(self, spelling: str, help: str | None = None, **more: Any) -> None:
        """`spelling` is its flags, and then any name for its value: `-j --jobs N`."""
        flags = spelling.split()
        if not flags[-1].startswith("-"):
            more["metavar"] = flags.pop()
        self._section.add_argument(*flags, help=help, **more)

    def switch(self, spelling: str, help: str, **more: Any) -> None:
        self.option(spelling, help, action="store_true", **more)

    def repo(self) -> None:
        self.option("--repo DIR", "the repository (default: the one you are in)")

    def packet(self) -> None:
        self.option("--packet DIR", "(default: the current folder)", default=".")

    def run(self) -> None:
        self.add_argument("run", nargs="?", metavar="RUN", help=_RUN)
        self.repo()

    def run_and_step(self) -> None:
        self.run()
        self.add_argument("step", nargs="?", metavar="STEP", help="only this step")
        self.option("--step STEP", "the same", dest="step_flag")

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
            hint = (
                suggest(flag, [*self.inputs, *flags]) if word.startswith("-") else f"see: {self.prog} --help"
            )
            raise Refused(Problem(f"{self.prog} does not take {flag!r}", hint))
        return args

    def print_help(self, file: object = None) -> None:
        output.write(self.format_help())

    def error(self, message: str) -> NoReturn:
        raise Refused(Problem(message, f"see: {self.prog} --help"))


#: A command, or one of a command's actions. It gets a parser for itself, and the words after its name.
Command = Callable[[Parser, list[str]], int]


def seconds(text: str) -> float:
    """The type of a flag that takes a duration, or a bare number of seconds."""
    from treadle.formats.amounts import age

    try:
        return age(f"{text}s" if text[-1:].isdigit() else text)
    except ValueError as error:
        raise argparse.ArgumentTypeError("; ".join(error.args)) from None
