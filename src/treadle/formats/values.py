"""The kinds of value that several formats share. Each raises `ValueError(cause, hint)`."""

import re
from typing import Annotated, TypeVar

from treadle.formats.schema import From

T = TypeVar("T")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
#: Each kind of secret, by a sign that few texts have. A search is slow, so it is made only in those.
_SECRETS = (
    ("-----", r"(?i)-----BEGIN [A-Z ]*PRIVATE KEY"),
    ("sk-", r"(?i)\bsk-[\w-]{8,}"),
    ("key", r"(?i)\bkey\s*[:=]\s*(?=\S{0,100}\d)\S{12,}|([_-]|api ?)key\s*[:=]\s*[^\s:]"),
    *((word, rf"(?i){word}\s*[:=]\s*[^\s:]") for word in ("token", "password", "secret")),
)


def duration(text: str) -> float:
    part = r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d) ?"
    if text != "0" and not re.fullmatch(f"(?:{part})+", text):
        raise ValueError(f"{text!r} is not a duration", "write it with a unit, like 90s or 1h30m")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text))
    if seconds > 720 * 3600:
        raise ValueError("a duration can be at most 720h")
    return float(seconds)


def positive_duration(text: str) -> float:
    if not (seconds := duration(text)):
        raise ValueError("it must be more than 0")
    return seconds


def slug(text: str) -> str:
    if len(text) > 100 or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", text):
        import unicodedata

        letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.lower()))
        near = re.sub(r"[^a-z0-9]+", "-", letters)[:100].strip("-")
        cause = f"{text[:120]!r} is not a slug (a-z, 0-9 and single hyphens, at most 100)"
        raise ValueError(cause, f"did you mean {near!r}?" if near else None)
    return text


def filled(text: str) -> str:
    if not (stripped := text.strip()):
        raise ValueError("it is blank")
    return stripped


def without_secret(text: str) -> str:
    lower = filled(text).lower()
    for sign, secret in _SECRETS:
        if sign in lower and re.search(secret, text):
            hint = "pass it in the environment"
            raise ValueError("this looks like a secret, and would be sent to the agent", hint)
    return text


def with_slashes(text: str) -> str:
    if "\\" in text:
        raise ValueError(f"{text!r} has a backslash", f"did you mean {text.replace(chr(92), '/')!r}?")
    return text


def inside_path(text: str) -> str:
    """A path from the repository's root that stays inside it."""
    if text.startswith(("/", "~/")):
        raise ValueError(f"{text!r} is absolute", "paths start at the repository's root")
    if text.startswith(("“", "”", "‘", "’", "„")):
        raise ValueError(f"{text!r} is in curly quotes, which YAML keeps", "use straight quotes")
    if ".." in (parts := with_slashes(text).split("/")):
        raise ValueError(f"{text!r} may leave the repository by '..'")
    return "/".join([part for part in parts if part not in (".", "")]) or "."


def pattern(text: str) -> str:
    path = inside_path(without_secret(text))
    if text.endswith("/") or path == ".":
        better = "**" if path == "." else f"{path}/**"
        raise ValueError(f"{text!r} names a folder, and would match no file", f"did you mean {better!r}?")
    braces = "{" in text and any("," in part.partition("{")[2] for part in text.split("}")[:-1])
    if braces or text.startswith("!"):
        raise ValueError(
            f"{text!r}: patterns have no negation or braces", "list each pattern; forbid what is excepted"
        )
    return path


def concrete_path(text: str) -> str:
    if "*" in text or "?" in text:
        raise ValueError(f"{text!r} is a pattern, not a path")
    return pattern(text)


def variable_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII):
        raise ValueError(f"{text!r} is not the name of a variable")
    return text


def not_empty(items: tuple[T, ...]) -> tuple[T, ...]:
    if not items:
        raise ValueError("the list is empty", "add an entry, or remove the key")
    return items


def message(text: str) -> str:
    if text.strip().lower() in ("", "true", "false"):
        raise ValueError("this is the commit's message", "to make no commits, use --no-commit")
    return text.strip()


Duration = Annotated[float, From(str, duration)]
PositiveDuration = Annotated[float, From(str, positive_duration)]
Slug = Annotated[str, From(str, slug)]
Pattern = Annotated[str, From(str, pattern)]
Patterns = Annotated[tuple[str, ...], From(list[Pattern])]
InsidePath = Annotated[str, From(str, inside_path)]
Prose = Annotated[tuple[str, ...], From(tuple[Annotated[str, From(str, without_secret)], ...], not_empty)]
Environment = dict[Annotated[str, From(str, variable_name)], str]
Message = Annotated[str, From(str, message)]
