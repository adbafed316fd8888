"""A definition's `{{parameters}}`. They are source text, and are filled when the pipeline is loaded."""

import re

from treadle.plan.nodes import Node

_PARAMETER = re.compile(r"\{\{\s*(prompt|options\.[\w-]+)\s*((?:\|\s*default\(.*?\)\s*)*)\}\}")
_QUOTED = "'[^']*'|\"[^\"]*\""


class Parameters:
    def __init__(self, prompt: list[str], options: dict[str, Node]) -> None:
        self._given = {f"options.{key}": node for key, node in options.items() if node.value is not None}
        self._given |= {"prompt": Node.of(prompt)} if prompt else {}
        self.used: set[str] = set()
        #: Those inside a longer text that have neither a value nor a default.
        self.unfilled: set[str] = set()

    def fill(self, node: Node) -> Node:
        if isinstance(node.value, dict):
            filled = {key: self.fill(item) for key, item in node.entries.items()}
            kept = {k: v for k, v in filled.items() if v.value is not None or node.value[k].value is None}
            return Node(kept, node.line)
        if isinstance(node.value, list):
            return Node([one for item in node.value for one in self._spliced(item)], node.line)
        if node.value is None:
            return node
        if whole := _PARAMETER.fullmatch(node.value.strip()):
            return Node(self._value(whole).value, node.line)
        return Node(_PARAMETER.sub(self._text, node.value), node.line, node.bare)

    def _spliced(self, item: Node) -> list[Node]:
        filled = self.fill(item)
        if not isinstance(item.value, str):
            return [filled]
        return filled.value if isinstance(filled.value, list) else [filled] * (filled.value is not None)

    def _text(self, found: re.Match[str]) -> str:
        if (value := self._value(found).value) is None:
            self.unfilled.add(found[1])
        items = value if isinstance(value, list) else [Node(value)]
        return ("\n" if found[1] == "prompt" else " && ").join(str(item.value or "") for item in items)

    def _value(self, found: re.Match[str]) -> Node:
        """A default is a text, a list of quoted texts, or another option."""
        for choice in (
            found[1],
            *(text.strip() for text in re.findall(r"default\((.*?)\)\s*(?:\||$)", found[2])),
        ):
            self.used.add(choice)
            if choice in self._given:
                return self._given[choice]
            if re.fullmatch(rf"\[([\s,]|{_QUOTED})*\]", choice):
                return Node.of([text[1:-1] for text in re.findall(_QUOTED, choice)])
            if choice != "prompt" and not choice.startswith("options."):
                return Node(choice[1:-1] if choice[:1] in ("'", '"') else choice)
        return Node(None)
