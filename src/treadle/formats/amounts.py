"""Counts, tokens, money and ages, as people type them."""

import re
from typing import Annotated

from treadle.formats.schema import From
from treadle.formats.values import duration


def _count(number: int) -> int:
    if number < 1:
        raise ValueError("it must be 1 or more")
    return number


def _tokens(text: str) -> int:
    found = re.fullmatch(r"(\d{1,3}(?:[,_]\d{3})+|\d{1,15}|\d{1,6}\.\d+(?=[kKM]))([kKM]?)", text)
    if not found:
        raise ValueError(f"{text!r} is not a number of tokens", "write it like 500000, 500k or 1.5M")
    return _count(round(float(re.sub("[,_]", "", found[1])) * {"": 1, "k": 1e3, "m": 1e6}[found[2].lower()]))


def _dollars(text: str) -> float:
    if not re.fullmatch(r"\$?(\d{1,9}(\.\d+)?|\.\d+)(e-\d+)?", text) or not float(text.lstrip("$")):
        raise ValueError(f"{text!r} is not an amount of US dollars above 0", "write it like 5 or 2.50")
    return float(text.lstrip("$"))


def age(text: str) -> float:
    """A duration, or a number of days or weeks however large."""
    found = re.fullmatch(r"(\d{1,6})([dw])", text)
    return int(found[1]) * 86400 * (7 if found[2] == "w" else 1) if found else duration(text)


Count = Annotated[int, From(int, _count)]
Tokens = Annotated[int, From(str, _tokens)]
Dollars = Annotated[float, From(str, _dollars)]
