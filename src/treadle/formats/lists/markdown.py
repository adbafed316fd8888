"""Markdown as lines, headings and boxes. Code fences, comments and front matter hold none of those."""

import re
from textwrap import dedent
from typing import NamedTuple

from msgspec import Struct

from treadle.formats.lists.items import Mark

_FRONT = re.compile(r"\ufeff?(\s*---[ \t]*[\r\n](?=\s*[\w-]+:).*?[\r\n]---[ \t]*(?=[\r\n]|\Z))?", re.DOTALL)
_LINE = re.compile(r"([ \t\r\n]*[\r\n])|([^\r\n]*)(?:\r\n?|\n|\Z)")
_FENCE = re.compile(r"\s*(?:[-*+] +)?(`{3,}+(?!.*`)|~{3,})")
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_BOX = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+\[([ \xa0xX~])\](?:\s+(.*)|$)")


class Line(Struct, frozen=True, gc=False):
    at: int
    text: str
    #: `text`, or nothing where it is code or a comment.
    live: str
    #: A heading's level, or 0.
    level: int
    #: The headings that it is under, or is.
    headings: tuple[tuple[int, str], ...]
    #: Blank lines that follow one another are one `Line`.
    count: int = 1

    @property
    def indent(self) -> int:
        text = self.text.expandtabs(4)
        return len(text) - len(text.lstrip())

    @property
    def box(self) -> re.Match[str] | None:
        return _BOX.match(self.live)

    @property
    def marks(self) -> list[Mark]:
        """What ticks it, if it is an open box."""
        box = self.box
        return [(self.at + box.start(1), self.at + box.end(1), "x")] if box and box[1] not in "xX" else []

    def under(self, level: int = 6) -> str:
        return " > ".join(title[:500] for its, title in self.headings if its <= level)


class Block(NamedTuple):
    """An outermost box, and the lines that belong to it."""

    first: Line
    words: str
    rest: list[Line]

    @property
    def details(self) -> str:
        return dedent(joined(self.rest, strip=False)).strip()


class Outline(NamedTuple):
    lines: list[Line]
    blocks: list[Block]
    #: The lines that are in no block.
    outside: list[Line]


def front_matter(text: str) -> str:
    """With the byte order mark."""
    found = _FRONT.match(text)
    return found[0] if found else ""


def outline(text: str) -> Outline:
    lines = _lines(text)
    return Outline(lines, *_split(lines))


def _lines(text: str) -> list[Line]:
    lines: list[Line] = []
    headings: tuple[tuple[int, str], ...] = ()
    fence, in_comment = "", False
    for found in _LINE.finditer(text, len(front_matter(text))):
        if blank := found[1]:
            count = blank.count("\n") + blank.count("\r") - blank.count("\r\n")
            lines.append(Line(found.start(), "", "", 0, headings, count))
            continue
        line, live = found[2], ""
        if fence:
            fence = "" if line.strip().startswith(fence) and not line.strip().strip(fence[0]) else fence
        elif not in_comment and (opened := _FENCE.match(line)):
            fence = opened[1]
        else:
            live = "" if in_comment or line.lstrip().startswith("<!--") else line
            for edge in re.findall(r"<!--|-->", line if in_comment else re.sub(r"`[^`]*`", "", line)):
                in_comment = edge == "<!--" and not _BOX.match(live)  # an item may speak of one
        level = len(heading[1]) if (heading := _HEADING.match(live)) else 0
        if heading:
            headings = (*(one for one in headings if one[0] < level), (level, heading[2].strip()))
        lines.append(Line(found.start(), line, live, level, headings))
    return lines


def _split(lines: list[Line]) -> tuple[list[Block], list[Line]]:
    blocks: list[Block] = []
    outside: list[Line] = []
    block = None
    for before, line in zip([None, *lines], lines, strict=False):
        # Markdown lets a paragraph go on in the next line, with no indent.
        runs_on = before and before.live.strip() and re.match(r"[^\W\d]|\*\*\w|[`(]", line.live)
        if (
            block
            and not line.level
            and (not line.text.strip() or line.indent > block.first.indent + 1 or runs_on)
        ):
            block.rest.append(line)
        elif box := line.box:
            blocks.append(block := Block(line, " ".join((box[2] or "").split()), []))
        else:
            block = None
            outside.append(line)
    return blocks, outside


def joined(lines: list[Line], strip: bool = True) -> str:
    text = "\n".join(line.text.rstrip() + "\n" * (line.count - 1) for line in lines)
    return text.strip() if strip else text
