"""Finding the secrets in an environment, and masking them."""

import json
import os
import re
from collections.abc import Callable, Mapping


def _is_path(value: str) -> bool:
    if os.path.exists(value):
        return True
    # A base64 key may start with a slash too, but it is long and mixes cases and digits.
    encoded = re.fullmatch(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[A-Za-z\d+/=]{32,}", value)
    return value.startswith(("/", "~/", "./", "../")) and not encoded


class Secrets:
    def __init__(self, *environments: Mapping[str, str]) -> None:
        #: The name of each secret, by its value.
        self.names: dict[str, str] = {}
        self.learn(*environments)

    def learn(self, *environments: Mapping[str, str]) -> None:
        self.names |= {
            value.strip(): name
            for env in environments
            for name, value in env.items()
            if name.upper().endswith(("KEY", "TOKEN", "SECRET", "PASSWORD"))
            and len(value.strip()) >= 12
            and not _is_path(value)
        }
        # Agents print JSON, where a value may appear escaped.
        forms = {
            form: f"[masked:{name}]"
            for value, name in self.names.items()
            for form in (value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1])
        }
        self._masks = sorted(forms.items(), key=lambda pair: -len(pair[0]))

    def mask(self, text: str) -> str:
        for form, mask in self._masks:
            text = text.replace(form, mask)
        return text

    def unmask(self, text: str, *, in_json: bool = False) -> str:
        for value, name in self.names.items():
            text = text.replace(f"[masked:{name}]", json.dumps(value)[1:-1] if in_json else value)
        return text

    def stream(self, sink: Callable[[bytes], None]) -> "MaskedStream":
        return MaskedStream([(os.fsencode(form), mask.encode()) for form, mask in self._masks], sink)


class MaskedStream:
    """Masks output on its way to a sink, also where a secret is split between two chunks."""

    def __init__(self, masks: list[tuple[bytes, bytes]], sink: Callable[[bytes], None]) -> None:
        self._masks = masks
        self._sink = sink
        self._held = b""

    def __call__(self, chunk: bytes) -> None:
        data = self._held + chunk
        for form, mask in self._masks:
            data = data.replace(form, mask)
        cut = min((_start_of_part(data, form) for form, _ in self._masks), default=len(data))
        self._held = data[cut:]
        self._sink(data[:cut])

    def close(self) -> None:
        self._sink(self._held)


def _start_of_part(data: bytes, form: bytes) -> int:
    """Where the end of `data` starts to spell `form`; its length if it does not."""
    at = max(0, len(data) - len(form) + 1)
    while (at := data.find(form[:1], at)) >= 0:
        if form.startswith(data[at:]):
            return at
        at += 1
    return len(data)
