"""Reading the files of a plan: their text, their YAML, and their front matter."""

import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from treadle.formats.schema import Invalid, Reader
from treadle.plan.digest import digest
from treadle.plan.errors import Problem
from treadle.plan.nodes import BadYaml, Node, parse

MAX_BYTES = 4 << 20

_FRONT = re.compile(r"\A(\s*?)^[ \t]*---[ \t]*\n(?:(.*?)^---[ \t]*(?:\n|\Z))?", re.DOTALL | re.MULTILINE)
_CONTRACT_KEY = re.compile(r"^(verify|allowed_paths|forbidden_paths|protect|depends_on):", re.MULTILINE)
#: What `treadle new` leaves for a person to write. In backticks, it is only spoken of.
_PLACEHOLDER = re.compile(r"<(?<!`<)FILL-IN [^>\n]{0,500}>")
#: A line of dashes, also as a word processor leaves it.
_RULE = re.compile(r"^[ \t]*(-{2,}|-*[–—][-–—]*)\s*?$", re.MULTILINE)


class Document(NamedTuple):
    reader: Reader
    #: `None` if the file has no front matter.
    front: Node | None
    front_text: str
    body: str
    body_line: int


class Files:
    """One load's view of the disk. It remembers what was read, and what was wrong."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.sources: dict[str, str | None] = {}
        self._here = os.path.join(os.getcwd(), "")

    def reader(self, where: Path | str) -> Reader:
        return Reader(str(where).removeprefix(self._here), self.problems, self.warnings)

    def text(self, path: Path) -> str:
        reader = self.reader(path)
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):  # a pipe or a device might never end
                raise reader.problem(0, "cannot read it: it is not a regular file")
            if status.st_size > MAX_BYTES:
                raise reader.problem(0, f"the file is over the limit of {MAX_BYTES >> 20} MiB")
            data = path.read_bytes()
            self.sources[str(path)] = digest(data)
            text = data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        except OSError as error:
            raise reader.problem(0, f"cannot read it: {error.strerror}") from None
        except UnicodeDecodeError as error:
            raise reader.problem(
                data.count(b"\n", 0, error.start) + 1, "this is not UTF-8", "save it as UTF-8"
            ) from None
        line, counted = 1, 0
        for left in _PLACEHOLDER.finditer(text):
            line, counted = line + text.count("\n", counted, left.start()), left.start()
            reader.problem(line, f"a placeholder was left in: {left[0]}", kind="placeholder")
        return text

    def yaml(self, path: Path) -> Node | None:
        """`None` where the file is absent or empty, or has been reported as bad."""
        self.sources[str(path)] = None
        if not os.path.lexists(path):
            return None
        try:
            return read_yaml(self.reader(path), self.text(path), 1, aliases=True)
        except Invalid:
            return None

    def document(self, path: Path, *, aliases: bool = False) -> Document:
        reader, text = self.reader(path), self.text(path)
        if not (found := _FRONT.match(text)):
            # A contract that is taken for prose would be dropped without a word.
            start = text[:4096].removeprefix("```").partition("```")[0]
            if (key := _CONTRACT_KEY.search(start)) and _RULE.search(start, key.end()):
                hint = "front matter must come first in the file, between two --- lines"
                raise reader.problem(
                    start.count("\n", 0, key.start()) + 1, f"{key[1]!r} is outside front matter", hint
                )
            return Document(reader, None, "", text, 1)
        line = found[1].count("\n") + 1
        if found[2] is None:
            raise reader.problem(
                line, "the front matter has no closing line", "end it with a line that is just ---"
            )
        front = read_yaml(reader, found[2], line + 1, aliases=aliases) or Node({}, line)
        return Document(reader, front, found[2], text[found.end() :], found[0].count("\n") + 1)


def read_yaml(reader: Reader, text: str, first_line: int, *, aliases: bool) -> Node | None:
    try:
        documents = [
            node for node in parse(text, aliases=aliases, first_line=first_line) if node.value is not None
        ]
    except BadYaml as error:
        raise reader.problem(error.line, error.cause, error.hint) from None
    if len(documents) > 1:
        raise reader.problem(
            documents[1].line, "a second YAML document starts here", "remove the --- line above it"
        )
    return documents[0] if documents else None
