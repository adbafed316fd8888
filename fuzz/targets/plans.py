"""A slice, a packet or a pipeline, through the loader. The first line says which file the rest is."""

from contextlib import suppress
from pathlib import Path

import treadle.formats.folders
import treadle.formats.packets.packet
import treadle.formats.pipelines.pipeline  # noqa: F401  (the loader would import them too late to be traced)
from treadle.api.lint import review
from treadle.formats.front_matter import FrontMatter
from treadle.formats.packets.keys import PromptKeys
from treadle.formats.schema import keys_of
from treadle.plan.errors import Refused

#: The plan, its fuzzed file, and another that it needs.
KINDS = {
    b"slice": ("plan", "plan/20-implement-b.md", "plan/10-implement-a.md"),
    b"prompt": ("packet", "packet/prompts/01_a.prompt.md", "packet/prompt_runner_packet.md"),
    b"manifest": ("packet", "packet/prompt_runner_packet.md", "packet/prompts/01_a.prompt.md"),
    b"pipeline": (".gremlins/p.yaml", ".gremlins/p.yaml", ".gremlins/respell.md"),
}
PIECES = [
    "[]",
    "{}",
    "~",
    "''",
    '"\\0"',
    "-1",
    "0",
    "1e999",
    "nan",
    "9" * 30,
    "²",
    "&a ",
    "*a",
    "<<: ",
    "!!x ",
]
PIECES += [
    "\n---\n",
    "\r",
    "\x85",
    "\u2028",
    "\ufeff",
    "~nobody/",
    "../",
    "**",
    "{{",
    "}}",
    "${",
    "@",
    "x" * 300,
]
PIECES += [f"\n{key}: " for key in (*keys_of(FrontMatter), *keys_of(PromptKeys))]


def check(data):
    kind, _, text = data.partition(b"\n")
    plan, fuzzed, other = map(Path, KINDS.get(kind, KINDS[b"slice"]))
    fuzzed.parent.mkdir(parents=True, exist_ok=True)
    other.parent.mkdir(parents=True, exist_ok=True)
    fuzzed.write_bytes(text)
    other.write_text("---\nprovider: claude\n---\nWork.\n" if "packet" in other.parts else "Work.\n")
    with suppress(Refused):
        review(plan)
