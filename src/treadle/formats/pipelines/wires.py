"""A stage's inputs and outputs, as both grammars write them."""

import re

from treadle.formats.pipelines.keys import Wires
from treadle.plan.flow import Read, Wiring, Write

_CONTENT = re.compile(
    r"""content\(\s*(["']?)(.+?)\1\s*(?:,\s*(["'])(.*?)\3\s*)?\)\s*(?:\?(.*))?""", re.DOTALL
)
_BAIL_FILES = ("artifact://bail", "artifact://{loop_iter}/bail")


def wiring(name: str, keys: Wires, words: dict[str, str], *, command: bool, newer: bool) -> Wiring:
    """Raises `ValueError`."""
    reads = [_read(word, text, newer=False) for word, text in keys.reads.items()]
    reads += [_read(word, text, newer=True) for word, text in keys.interpolation.items()]
    outputs = {key.removesuffix("?"): (uri, key.endswith("?")) for key, uri in keys.out.items()}
    status, bail = (outputs.pop(key, None) if command else None for key in ("status", "bail"))
    writes = [Write(key, uri, optional) for key, (uri, optional) in outputs.items()]
    later = next((uri for uri in keys.bind.values() if uri.replace("-", "_") in _BAIL_FILES), None)
    writes += [
        Write(uri, uri, word.endswith("?") or uri == later, word.removesuffix("?"))
        for word, uri in keys.bind.items()
    ]
    for uri in [write.uri for write in writes] + ([bail[0]] if bail else []):
        if not re.match(r"(file://(session)?/|artifact://|git://|gh://|opaque://|\{read:).|git://range", uri):
            raise ValueError(
                f"the output {uri!r} is not a URI", "write file://session/NAME or artifact://NAME"
            )
    return Wiring(
        name=name,
        words=words,
        reads=tuple(reads),
        writes=tuple(writes),
        loose=newer,
        sets_status=bool(status),
        bail=later or (bail[0] if bail else None),
        bails_later=bool(later),
    )


def _read(name: str, text: str, newer: bool) -> Read:
    if found := _CONTENT.fullmatch(text.strip()):
        return Read(name, found[2], fields=tuple(filter(None, (found[4] or "").split("."))), default=found[5])
    if text.startswith("content("):
        hint = "in a { } map, put quotes around a value that holds a comma"
        raise ValueError(f"the input {name!r} cannot be read: {text!r}", hint)
    source, optional, default = text.partition("?")
    fallback = default if optional else None
    if "|" in source:
        return Read(name, source, default=fallback)
    if "://" in source:
        return Read(name, source, "path" if newer else "content", default=fallback, lenient=not newer)
    key, *fields = source.split(".")
    return Read(name, key, fields=tuple(fields), default=fallback, lenient=True)
