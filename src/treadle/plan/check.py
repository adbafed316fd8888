"""A check: what a clause is once it is known where it runs."""

from typing import Any, Self

from msgspec import Struct, convert, to_builtins
from msgspec.structs import asdict

from treadle.plan.clauses import KINDS, Clause
from treadle.plan.digest import digest


class Check(Struct, frozen=True):
    """A clause, with all that it takes to run it away from its step."""

    clause: Clause
    step: str
    #: The repository that `cwd` starts at.
    repo: str
    cwd: str
    env: dict[str, str]
    timeout: float
    retries: int

    @property
    def key(self) -> str:
        """Equal for checks that do the same thing."""
        return digest(ascii((self.clause.key, _given(self.clause), self.repo, self.cwd, self.env)).encode())

    def dump(self) -> dict[str, Any]:
        return {**asdict(self), "clause": _given(self.clause), "kind": self.clause.key}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        rest = (stored[name] for name in cls.__struct_fields__[1:])
        return cls(convert(stored["clause"], KINDS[stored["kind"]]), *rest)


def _given(clause: Clause) -> dict[str, Any]:
    return {name: value for name, value in to_builtins(clause).items() if value is not None}
