"""Codex's own record of a thread. It has what no event does: the model, and what the sandbox denied."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from treadle.agents import failures


def last_turn(thread: str, env: Mapping[str, str]) -> tuple[str | None, tuple[str, ...]]:
    """The model and the denials. Codex does not promise this format, so a surprise yields nothing."""
    model, denied = None, list[str]()
    sessions = Path(env.get("CODEX_HOME") or Path.home() / ".codex", "sessions")
    paths = sessions.glob(f"*/*/*/rollout-*{thread}.jsonl") if re.fullmatch(r"[\w-]+", thread) else ()
    for path in paths:
        with suppress(OSError, ValueError, LookupError, TypeError), path.open("rb") as lines:
            for line in lines:
                if b'"type":"turn_context"' in line[:200]:
                    model, denied = json.loads(line)["payload"]["model"], []
                elif b'_call_output"' in line[:200]:
                    output = json.loads(line)["payload"]["output"]
                    for text in [output] if isinstance(output, str) else (p.get("text", "") for p in output):
                        # A command's output may be quoted, as JSON, in the tool's.
                        denied += failures.denials(re.sub(r'\\n|"output":"', "\n", text))
    return model, tuple(dict.fromkeys(denied))
