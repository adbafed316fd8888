"""Building a command line."""

from collections.abc import Mapping


def flags(options: Mapping[str, object]) -> list[str]:
    """`True` is a bare flag, a tuple repeats its flag, and what is empty is left out."""
    argv = []
    for flag, given in options.items():
        for value in filter(None, given if isinstance(given, tuple) else [given]):
            argv += [flag] if value is True else [flag, str(value)]
    return argv
