"""Building HTML in which text is always escaped."""

from collections.abc import Iterable
from html import escape
from typing import TypeAlias
from urllib.parse import quote

from treadle.views.text import inert


class Html(str):
    """Markup of our own making. Any other string is text."""


Child: TypeAlias = "str | Iterable[Child] | None"


def tag(name: str, *children: Child, **attributes: object) -> Html:
    """`name` may carry classes, as in `div.card.failed`. An attribute that is `None` is left out."""
    name, *classes = name.split(".")
    attributes["class"] = " ".join(classes) or None
    given = "".join(f' {key}="{_markup(str(v))}"' for key, v in attributes.items() if v is not None)
    return Html(f"<{name}{given}>{_markup(children)}</{name}>")


def anchor(step: str) -> str:
    return f"step-{quote(step, safe='')}"


def link(step: str) -> Html:
    return tag("a", step, href=f"#{anchor(step)}")


def _markup(child: Child) -> str:
    if isinstance(child, str):
        return child if isinstance(child, Html) else escape(inert(child))
    return "".join(map(_markup, child or ()))
