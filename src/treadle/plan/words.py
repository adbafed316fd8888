"""`{words}` in a text, and the values that they stand for."""

import re
from collections.abc import Mapping

#: `${word}` is the shell's.
WORD = re.compile(r"(?<!\$)\{([\w-]+)\}", re.ASCII)
BUILT_IN = ("name", "model", "artifact_dir", "repo", "cwd", "base_ref", "loop_iteration", "loop_iter")


class Words:
    def __init__(self, values: Mapping[str, str], loose: bool = False) -> None:
        """With `loose`, `-` and `_` are alike."""
        self._loose = loose
        self._values = {self._key(word): value for word, value in values.items()}

    def get(self, word: str) -> str | None:
        return self._values.get(self._key(word))

    def fill(self, text: str) -> str:
        """Each word is replaced once. An unknown one stays as it is."""
        return WORD.sub(lambda found: self._values.get(self._key(found[1]), found[0]), text)

    def _key(self, word: str) -> str:
        return word.replace("-", "_") if self._loose else word
