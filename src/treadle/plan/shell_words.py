"""Putting values into a shell script, so that they arrive exactly and are never run.

No value enters the script's text. Each `{word}` becomes a reference to a variable, quoted to suit the place
where it stands, and the script reads those variables from its standard input.
"""

import re
from typing import NamedTuple

from treadle.plan.words import WORD, Words

_HERE = re.compile(r"""<<(-?)[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|<>()'"\\])+)""")
_SUBSTRING = re.compile(r":[^-=+?]")
_SETS_ELEMENT = re.compile(r"\w*\[[^\n=]{0,200}\]\+?=")
_COMPARES = re.compile(r"\s-(?:eq|ne|lt|le|gt|ge)\s")
#: A command may start after each of these. The reserved words count only where one could start already.
_OPERATORS = {*"\n;&|({)"}
_RESERVED = {" ", "\t", "\\\n", "!", "if", "then", "elif", "else", "while", "until", "do", "time"}
_BARE, _QUOTED = '"${%s}"', "${%s}"


class Script(NamedTuple):
    text: str
    #: For its standard input, each ended by a NUL.
    values: tuple[str, ...]


def with_values(text: str, words: Words) -> Script:
    """Raises `ValueError` for a value that cannot arrive as it is."""
    used: dict[str, str] = {}
    try:
        body = _Scanner(text, words, used).code()
    except RecursionError:
        raise ValueError("the command's brackets and quotes are nested too deeply") from None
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
        #: The words that were replaced, other than those in an inner command.
        self.direct: list[str] = []

    def code(self, end: str = "") -> str:
        """Outside quotes, up to `end`."""
        out: list[str] = []
        documents: list[tuple[int, re.Match[str]]] = []
        depth = cases = 0
        opener, closer = "[]" if end == "]" else "()"
        command = end != "}"  # whether one may start here
        while self.at < len(self.text):
            char, taken = self.text[self.at], ""
            starts_word = not out or self.text[self.at - 1] in " \t\n;&|("
            if char == end and not (char == closer and (depth or cases)):
                break
            if char == "#" and starts_word and end != "}" and not self.arithmetic:
                out.append(self._match(r"[^\n`]*" if end == "`" else r"[^\n]*"))
            elif self._sees("((") and starts_word:
                out.append(self._sum(1, ")"))
            elif command and self._sees(("[[ ", "[[\t", "[[\n")):
                out.append(self._test())
            elif command and _SETS_ELEMENT.match(self.text, self.at):
                out.append(self._match(r"\w*") + self._sum(1, "]"))
            elif not self.arithmetic and not self._sees("<<<") and (found := _HERE.match(self.text, self.at)):
                documents.append((len(out), found))
                out.append(self._take(len(found[0])))
            elif char == "\n":
                out.append(taken := self._take(1))
                for place, found in documents:
                    out[place], document = self._document(found)
                    out.append(document)
                documents.clear()
            else:
                out.append(taken := self._part())
                depth = max(0, depth + (taken == opener) - (taken == closer))
                if command and not self._sees("="):
                    opens = taken == "case" and self._sees((" ", "\t"))
                    cases = max(0, cases + opens - (taken == "esac"))
            command = taken in _OPERATORS or (command and taken in _RESERVED)
        return "".join(out)

    def _part(self) -> str:
        """The next piece of a word, outside quotes."""
        if self._sees(("'", "$'")):
            return self._literal()
        if self._sees('"'):
            return self._take(1) + self.quoted('"') + self._take(1)
        return self._word(_BARE) or self._expansion() or self._match(r"\\.|<<<|\w+|.")

    def _test(self) -> str:
        """In `[[ … ]]`, where both sides of `-eq` and its like are arithmetic."""
        out, compares, checked = [], False, len(self.direct)
        while self.at < len(self.text) and not (self._sees("]]") and self.text[self.at - 1] in " \t\n)"):
            if self._sees(("&&", "||")):
                compares, checked = False, len(self.direct)
            compares |= bool(_COMPARES.match(self.text, self.at))
            out.append(self._part())
            while compares and len(self.direct) > checked:
                _need_number(self.direct.pop(), self.words)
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
        if self._sees(("$((", "$[")):
            return self._sum(2, ")" if self._sees("$(") else "]")
        if self._sees("${"):
            return self._parameter(quoted)
        for opening, end in (("$(", ")"), ("`", "`")):
            if self._sees(opening):
                outer, self.arithmetic, self.direct = (self.arithmetic, self.direct), 0, []
                text = self._take(len(opening)) + self.code(end) + self._take(1)
                self.arithmetic, self.direct = outer
                return text
        return ""

    def _parameter(self, quoted: bool) -> str:
        """In `${…}`, where a subscript and a substring are arithmetic."""
        out = [self._match(r"\$\{[#!]?(\w+|[@*])?"), self._sum(1, "]") if self._sees("[") else ""]
        if _SUBSTRING.match(self.text, self.at):
            return "".join(out) + self._sum(1, "}")
        if not quoted:
            return "".join(out) + self.code("}") + self._take(1)
        while self.at < len(self.text) and not self._sees("}"):  # here a single quote is only a character
            inner = self._take(1) + self.quoted('"') + self._take(1) if self._sees('"') else ""
            out.append(inner or self._word(_BARE) or self._expansion(True) or self._match(r"\\.|."))
        return "".join(out) + self._take(1)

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
        self.direct.append(word)
        if self.arithmetic:
            _need_number(word, self.words)
        return (_QUOTED if self.arithmetic else form) % self.used.setdefault(
            word, f"_treadle{len(self.used)}"
        )

    def _known(self, at: int) -> str | None:
        found = WORD.match(self.text, at)
        return found[1] if found and self.words.get(found[1]) is not None else None

    def _sees(self, text: str | tuple[str, ...]) -> bool:
        return self.text.startswith(text, self.at)

    def _match(self, pattern: str) -> str:
        found = re.compile(pattern, re.DOTALL).match(self.text, self.at)
        return self._take(len(found[0]) if found else 0)

    def _take(self, count: int) -> str:
        taken = self.text[self.at : self.at + count]
        self.at += len(taken)
        return taken
