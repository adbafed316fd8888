"""How a start is to go on from an earlier run: what the user asked, and what `survey.py` found."""

from collections.abc import Callable, Mapping
from sqlite3 import Row
from typing import Literal

from msgspec import Struct

from treadle.engine.executor import Executor
from treadle.engine.local import Local
from treadle.engine.step.progress import Progress
from treadle.plan.errors import Problem
from treadle.plan.model import Plan, Step


class Start(Struct, frozen=True, kw_only=True):
    """How the user asked for the run to start."""

    #: The run to go on with, where it was named.
    resume: str | None = None
    #: Whether there must be a run to go on with.
    must_continue: bool = False
    fresh: bool = False
    redo: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    #: Which of the selected steps to do again, beyond `redo`.
    again: Literal["all", "passed"] | None = None
    #: With `fresh`: whether the steps that the last run passed count in this one.
    carry: bool = False
    #: For a new run: its id, what it is for, and its boss.
    id: str | None = None
    description: str | None = None
    parent: str | None = None
    trust_env: bool = False
    #: The options that a later `resume` uses again.
    remembered: Mapping[str, object] = {}
    executor_for: Callable[[Plan], Executor] = lambda _: Local()


class Continuation(Struct, kw_only=True):
    #: The latest run of this plan here, and whether this start goes on with it.
    earlier: str | None = None
    continues: bool = False
    rows: dict[str, Row] = {}
    todo: list[Step] = []
    #: The step that goes on in the checkout, and those whose changes must first be cleared from it.
    unfinished: dict[str, Progress] = {}
    leftovers: dict[str, Progress] = {}
    #: Passed steps that now count whatever has become of them, and those whose commits were rebased.
    kept: set[str] = set()
    rebased: dict[str, list[str]] = {}
    edited_sources: frozenset[str] = frozenset()
    redo: set[str] = set()
    #: Steps that count as passed though this run has not run them, with their columns.
    imported: dict[str, dict[str, object]] = {}
    #: The lanes that hold unfinished work.
    lanes: set[int] = set()
    #: A gate has reported its block, or a person has said no, so the run stays as it is.
    held: bool = False
    problems: list[Problem] = []
