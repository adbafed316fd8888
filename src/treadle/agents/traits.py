"""What an agent declares about itself."""

from typing import Literal, NamedTuple

Capability = Literal[
    "headless", "structured_output", "working_directory", "interactive", "session_resume", "sandbox",
    "approval", "environment", "images", "web_search", "tokens", "cost",
]  # fmt: skip

#: What any program that we can start has.
BASICS: frozenset[Capability] = frozenset({"headless", "working_directory", "environment"})


class Traits(NamedTuple):
    can: frozenset[Capability] = BASICS
    #: The longest prompt that it takes, in characters.
    max_prompt: int | None = None
    #: Whether it is worth starting again after it has failed.
    retried: bool = True
    #: Its program on PATH, where it has one, and the command that installs it.
    program: str | None = None
    install: str | None = None
    #: Arguments with which the program exits 0 only when it is signed in, and the command that signs in.
    login_check: tuple[str, ...] = ()
    login: str | None = None
    #: Whether treadle's tests run the real program.
    tried: bool = True
