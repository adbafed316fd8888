"""Reading the files of a plan: their text, their YAML, and their front matter."""

import os
import re
import stat
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from msgspec import Struct

from treadle.formats.schema import Reader, unless_invalid
from treadle.plan.digest import digest
from treadle.plan.errors import Problem, suggest
from treadle.plan.nodes import BadYaml, Node, parse

MAX_BYTES = 4 << 20
MAX_STEPS = 10_000
#: Each hint about an unknown id compares it with all the others.
_MAX_HINTS = 20

_OPENING, _CLOSING = re.compile(r"(?m)\s*?^[ \t]*---[ \t]*\n"), re.compile(r"\n---[ \t]*(?:\n|\Z)")
_HEADING = re.compile(r"\n# +(.*\S)")


class Document(Struct, frozen=True):
    reader: Reader
    #: `None` if the file has no front matter.
    front: Node | None
    front_text: str
    body: str
    body_line: int

    @property
    def given(self) -> dict[str, Node]:
        return self.front.entries if self.front else {}

    @property
    def heading(self) -> str | None:
        """Its title, if that comes before any code."""
        found = _HEADING.search("\n" + self.body[:4096].partition("```")[0])
        return found[1] if found else None

    def line(self, *keys: str) -> int:
        return self.front.line_of(*keys) if self.front else 0

    def problem(self, key: str, cause: str, hint: str | None = None, kind: str | None = None) -> None:
        self.reader.problem(self.line(key), cause, hint, kind)

    def require_body(self) -> None:
        if not self.body or self.body.isspace():
            self.reader.problem(self.body_line, "the body is blank", "write the task below the front matter")


class Files:
    """One load's view of the disk. It remembers what was read, and what was wrong."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.sources: dict[str, str | None] = {}
        self._here = os.path.join(os.getcwd(), "")
        self._hints = count()

    def reader(self, where: Path | str) -> Reader:
        return Reader(str(where).removeprefix(self._here), self.problems, self.warnings)

    def nearest_id(self, word: str, ids: Iterable[str]) -> str | None:
        return suggest(word, ids) if next(self._hints) < _MAX_HINTS else None

    def text(self, path: Path) -> str:
        """Raises `Invalid`."""
        try:
            data = _content(name := str(path))
            self.sources[name] = digest(data)
            text = data.decode().removeprefix("\ufeff")
        except OSError as error:
            raise self.reader(path).problem(0, f"cannot read it: {error.strerror}") from None
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise self.reader(path).problem(line, "this is not UTF-8", "save it as UTF-8") from None
        except ValueError as error:
            raise self.reader(path).problem(0, str(error)) from None
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if "<FILL-IN " in text:
            _refuse_placeholders(self.reader(path), text)
        return text

    def yaml(self, path: Path) -> Node | None:
        """`None` where the file is absent or empty, or has been reported as bad."""
        self.sources[str(path)] = None
        text = unless_invalid(self.text, path) if os.path.lexists(path) else None
        return unless_invalid(read_yaml, self.reader(path), text) if text else None

    def document(self, path: Path, *, aliases: bool = False) -> Document:
        """Raises `Invalid`."""
        return read_document(self.reader(path), self.text(path), aliases)

    def documents(self, paths: Sequence[Path], *, aliases: bool = False) -> list[Document | None]:
        """With `None` for each that cannot be read at all, which has been reported.

        One kind of work is done for all files before the next, here and in the loaders: that saves a third.
        """
        texts = [unless_invalid(self.text, path) for path in paths]
        return [
            None if text is None else unless_invalid(read_document, self.reader(path), text, aliases)
            for path, text in zip(paths, texts, strict=True)
        ]


def read_document(reader: Reader, text: str, aliases: bool) -> Document:
    if not (opening := _OPENING.match(text)):
        _refuse_stray_contract(reader, text)
        return Document(reader, None, "", text, 1)
    line = opening[0].count("\n")
    if not (closing := _CLOSING.search(text, opening.end() - 1)):
        raise reader.problem(
            line, "the front matter has no closing line", "end it with a line that is just ---"
        )
    keys, end = text[opening.end() : closing.start() + 1], closing.end()
    front = read_yaml(reader, keys, line + 1, aliases) or Node({}, line)
    return Document(reader, front, keys, text[end:], text.count("\n", 0, end) + 1)


def read_yaml(reader: Reader, text: str, first_line: int = 1, aliases: bool = True) -> Node | None:
    try:
        documents = parse(text, aliases=aliases, first_line=first_line)
    except BadYaml as error:
        raise reader.problem(error.line, error.cause, error.hint) from None
    found = None
    for node in documents:
        if node.value is not None:
            if found:
                raise reader.problem(
                    node.line, "a second YAML document starts here", "remove the --- line above it"
                )
            found = node
    return found


def _content(path: str) -> bytes:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):  # a pipe or a device might never end
        raise ValueError("cannot read it: it is not a regular file")
    if status.st_size > MAX_BYTES:
        raise ValueError(f"the file is over the limit of {MAX_BYTES >> 20} MiB")
    file, data = os.open(path, os.O_RDONLY), b""  # a file object would double the system calls
    try:
        while more := os.read(file, status.st_size + 1):
            data += more
    finally:
        os.close(file)
    return data


def _refuse_placeholders(reader: Reader, text: str) -> None:
    """They are what `treadle new` leaves for a person to write. In backticks, one is only spoken of."""
    line, counted = 1, 0
    for left in re.finditer(r"<(?<!`<)FILL-IN [^>\n]{0,500}>", text):
        line, counted = line + text.count("\n", counted, left.start()), left.start()
        reader.problem(line, f"a placeholder was left in: {left[0]}", kind="placeholder")


def _refuse_stray_contract(reader: Reader, text: str) -> None:
    """One that is taken for prose would be dropped without a word."""
    start = text[:4096].removeprefix("```").partition("```")[0]
    key = re.search(r"(?m)^(verify|allowed_paths|forbidden_paths|protect|depends_on):", start)
    # A line of dashes follows it, perhaps as a word processor has left it.
    if key and re.search(r"(?m)\n[ \t]*(-{2,}|-*[–—][-–—]*)\s*?$", start[key.end() :]):
        hint = "front matter must come first in the file, between two --- lines"
        raise reader.problem(
            start.count("\n", 0, key.start()) + 1, f"{key[1]!r} is outside front matter", hint
        )
