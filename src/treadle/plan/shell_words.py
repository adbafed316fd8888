"""Putting values into a shell script, so that they arrive exactly and are never run.

No value enters the script's text. Each `{word}` becomes a reference to a variable, quoted to suit the place
where it stands, and the script reads those variables from its standard input.
"""

import re
from typing import NamedTuple

from treadle.plan.words import WORD, Words

_HERE = re.compile(r"""<<(-?)[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|<>()'"\\])+)""")
#: The start of a `${…}` in which bash does arithmetic: a subscript or a substring.
_INDEXED = re.compile(r"\$\{#?\w+(\[|:[^-=+?])")
_TEST = re.compile(r"\[\[\s.*?\s\]\]", re.DOTALL)
_COMPARED = re.compile(r"(\S+)\s+-(?:eq|ne|lt|le|gt|ge)\s+(?=(\S+))")
_BARE, _QUOTED = '"${%s}"', "${%s}"


class Script(NamedTuple):
    text: str
    #: For its standard input, each ended by a NUL.
    values: tuple[str, ...]


def with_values(text: str, words: Words) -> Script:
    """Raises `ValueError` for a value that cannot arrive as it is."""
    used: dict[str, str] = {}
    body = _Scanner(text, words, used).code()
    operands = (side for test in _TEST.findall(text) for pair in _COMPARED.findall(test) for side in pair)
    for word in (word for operand in operands for word in WORD.findall(operand)):
        _need_number(word, words)
    values = tuple(words.get(word) or "" for word in used)
    if binary := next((word for word, value in zip(used, values, strict=True) if "\0" in value), None):
        raise ValueError(f"{{{binary}}} holds a NUL, which no command can be given")
    reads = "".join(f"LC_ALL=C IFS= read -r -d '' {name}; " for name in used.values())
    return Script(f"{reads}exec </dev/null; {body}", values)


def _need_number(word: str, words: Words) -> None:
    """Bash evaluates any other text that it finds in arithmetic."""
    if (value := words.get(word)) is not None and not re.fullmatch(r"\s*(-?[0-9]+)?\s*", value):
        raise ValueError(f"{{{word}}} stands in arithmetic, and {value[:60]!r} is not a whole number")


class _Scanner:
    """Each method reads on from `at`, and returns what it has read, with its words replaced."""

    def __init__(self, text: str, words: Words, used: dict[str, str]) -> None:
        self.text, self.words, self.used = text, words, used
        self.at = self.arithmetic = 0

    def code(self, end: str = "") -> str:
        """Outside quotes, up to `end`."""
        out: list[str] = []
        documents: list[tuple[int, re.Match[str]]] = []
        depth = cases = 0
        while self.at < len(self.text):
            char = self.text[self.at]
            starts_word = not out or self.text[self.at - 1] in " \t\n;&|("
            if char == end and not (char == ")" and (depth or cases)):
                break
            if char == "#" and starts_word and end != "}" and not self.arithmetic:
                out.append(self._match(r"[^\n`]*" if end == "`" else r"[^\n]*"))
            elif char == "'" or self._sees("$'"):
                out.append(self._literal())
            elif char == '"':
                out.append(self._take(1) + self.quoted('"') + self._take(1))
            elif self._sees("((") and starts_word:
                out.append(self._sum(1, ")"))
            elif not self.arithmetic and not self._sees("<<<") and (found := _HERE.match(self.text, self.at)):
                documents.append((len(out), found))
                out.append(self._take(len(found[0])))
            elif char == "\n":
                out.append(self._take(1))
                while documents:
                    place, found = documents.pop(0)
                    out[place], document = self._document(found)
                    out.append(document)
            else:
                taken = self._word(_BARE) or self._expansion() or self._match(r"\\.|<<<|\w+|.")
                depth = max(0, depth + (taken == "(") - (taken == ")"))
                if starts_word and taken in ("case", "esac") and self._starts_command(out):
                    cases = max(0, cases + (1 if taken == "case" else -1))
                out.append(taken)
        return "".join(out)

    def quoted(self, end: str = "") -> str:
        """In double quotes, or in a here-document that expands."""
        out = []
        while self.at < len(self.text) and self.text[self.at] != end:
            if self._sees("\\") and self._known(self.at + 1):
                out.append(self._take(1) * 2)
            out.append(self._word(_QUOTED) or self._expansion(quoted=True) or self._match(r"\\.|."))
        return "".join(out)

    def _literal(self) -> str:
        """In single quotes, or in `$'…'`."""
        opening = self._match(r"\$?'")
        out = [opening]
        while self.at < len(self.text) and not self._sees("'"):
            out.append(self._word(f"'{_BARE}{opening}") or self._match(r"\\.|." if "$" in opening else "."))
        return "".join(out) + self._take(1)

    def _expansion(self, quoted: bool = False) -> str:
        if self._sees("$((") or self._sees("$["):
            return self._sum(2, ")" if self._sees("$(") else "]")
        if _INDEXED.match(self.text, self.at):
            return self._sum(2, "}")
        if self._sees("${") and quoted:  # where a single quote is only a character
            out = [self._take(2)]
            while self.at < len(self.text) and not self._sees("}"):
                inner = self._take(1) + self.quoted('"') + self._take(1) if self._sees('"') else ""
                out.append(inner or self._word(_BARE) or self._expansion(True) or self._match(r"\\.|."))
            return "".join(out) + self._take(1)
        for opening, end in (("$(", ")"), ("${", "}"), ("`", "`")):
            if self._sees(opening):
                outer, self.arithmetic = self.arithmetic, self.arithmetic if end == "}" else 0
                text = self._take(len(opening)) + self.code(end) + self._take(1)
                self.arithmetic = outer
                return text
        return ""

    def _sum(self, opening: int, end: str) -> str:
        self.arithmetic += 1
        text = self._take(opening) + self.code(end) + self._take(1)
        self.arithmetic -= 1
        return text

    def _document(self, opening: re.Match[str]) -> tuple[str, str]:
        """A here-document's operator, and its lines with the closing one."""
        dash, written = opening.groups()
        mark = re.sub(r"""['"\\]""", "", written)
        last = re.compile(rf"^\t{{0{',' * bool(dash)}}}{re.escape(mark)}$", re.MULTILINE)
        found = last.search(self.text, self.at)
        body = self._take((found.start() if found else len(self.text)) - self.at)
        closing = self._match(r"[^\n]*\n?")
        if mark == written:
            return opening[0], _Scanner(body, self.words, self.used).quoted() + closing
        if all(self.words.get(word) is None for word in WORD.findall(body)):
            return opening[0], body + closing
        # Nothing expands in a quoted one, so it becomes the other kind, with all else escaped.
        expanding = _Scanner(re.sub(r"[\\$`]", r"\\\g<0>", body), self.words, self.used)
        out = []
        while expanding.at < len(expanding.text):
            out.append(expanding._word(_QUOTED) or expanding._take(1))
        return f"<<{dash}_TREADLE_END", "".join(out) + "_TREADLE_END\n"

    def _word(self, form: str) -> str:
        if not (word := self._known(self.at)):
            return ""
        self.at += len(word) + 2
        if self.arithmetic:
            _need_number(word, self.words)
        return (_QUOTED if self.arithmetic else form) % self.used.setdefault(
            word, f"_treadle{len(self.used)}"
        )

    def _known(self, at: int) -> str | None:
        found = WORD.match(self.text, at)
        return found[1] if found and self.words.get(found[1]) is not None else None

    def _starts_command(self, before: list[str]) -> bool:
        return bool(re.search(r"(^|[\n;&|({)]|\b(then|do|else))\s*$", "".join(before[-20:])))

    def _sees(self, text: str) -> bool:
        return self.text.startswith(text, self.at)

    def _match(self, pattern: str) -> str:
        found = re.compile(pattern, re.DOTALL).match(self.text, self.at)
        return self._take(len(found[0]) if found else 0)

    def _take(self, count: int) -> str:
        taken = self.text[self.at : self.at + count]
        self.at += len(taken)
        return taken
