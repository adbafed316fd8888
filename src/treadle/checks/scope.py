"""Whether changed paths are within a step's scope."""

from collections.abc import Iterable

from treadle.checks.patterns import matcher
from treadle.plan.model import Scope


def forbidden(scope: Scope, paths: Iterable[str]) -> list[str]:
    return list(filter(matcher(scope.forbidden), paths))


def strays(scope: Scope, paths: Iterable[str]) -> list[str]:
    allows = [matcher(patterns) for patterns in scope.allowed]
    return [path for path in paths if not all(allow(path) for allow in allows)]
