"""Agents, and plans of any size in each format. No two steps of a plan are alike."""

from typing import NamedTuple

REPORT = "printf 'STATUS: PASS\\nNEXT_PROMPT_SAFE: yes\\n'"
MAKE_BED = 'echo "$TREADLE_STEP" > "beds/$TREADLE_STEP"'
PLANTS = ("beans", "leeks", "kale", "squash", "peas", "chard", "garlic")


def agent(code):
    """It reads its prompt, does this, and reports a pass."""
    return f"#!/bin/sh\nwhile read -r line; do :; done\n{code}\n{REPORT}\n"


INSTANT_AGENT = agent(MAKE_BED)
FOUR_FILES_AGENT = agent('for n in 0 1 2 3; do echo "$TREADLE_STEP" >> "src/d0/f$n.txt"; done')
#: Without a NAP from its step, it sleeps until it is stopped.
SLEEPING_AGENT = agent(f'touch "$HOME/asleep"; sleep "${{NAP:-3600}}"; {MAKE_BED}')
UNTIL_ASLEEP = """timeout 600 sh -c 'until rm "$HOME/asleep"; do sleep 0.1; done'"""

SLICE = """---
id: bed-{n}
allowed_paths: [beds/bed-{n}, "src/d{part}/**"]
verify: test -s beds/bed-{n}
---
# Bed {n}

{text} Put it in `beds/bed-{n}`.
"""
PROMPT = """---
id: "{n:02}"
targets: [site]
depends_on: [{before}]
commit: "feat: add bed {n}"
verify:
  files_exist: [beds/{n:02}]
  commands: [{{exec: test, args: [-s, beds/{n:02}], timeout_ms: 60000}}]
---
# Bed {n}

{text}
"""
AGENT_STAGE = "  - name: bed-{n}\n    type: agent\n    prompt: |\n      {text}\n"
COMMAND_STAGE = "  - {{name: bed-{n}, type: exec, options: {{cmds: ['echo {n} > beds/bed-{n}']}}}}\n"
LANE_STEP = """---
id: {id}
depends_on: [{needs}]
allowed_paths: [beds/{id}]
env: {{NAP: "{nap}"}}
{more}---
{text}
"""


class Plan(NamedTuple):
    files: dict[str, str]
    path: str
    #: The id of its last step.
    last: str


def in_repository(files):
    return {"beds/.keep": ""} | {f"plan/{name}": text for name, text in files.items()}


def text(n):
    return f"Write the page of bed {n}. It has {n % 9 + 2} rows of {PLANTS[n % 7]}, sown in week {n % 52}."


def slices(size):
    files = {
        f"{n}-implement-bed-{n}.md": SLICE.format(n=n, part=n % 4, text=text(n)) for n in range(1, size + 1)
    }
    return Plan(in_repository(files), "plan", f"bed-{size}")


def packet(size):
    files = {"prompt_runner_packet.md": "---\nrepos: {site: {path: .., default: true}}\n---\n"}
    for n in range(1, size + 1):
        before = f'"{n - 1:02}"' if n > 1 else ""
        files[f"prompts/{n:02}_bed.prompt.md"] = PROMPT.format(n=n, before=before, text=text(n))
    return Plan(in_repository(files), "plan", f"{size:02}")


def task_list(size):
    items = "".join(f"- [ ] Add bed {n}\n  {text(n)}\n" for n in range(1, size + 1))
    return Plan(
        in_repository({"TODO.md": items}) | {".treadle/config.yaml": "verify: test -d beds\n"},
        "plan/TODO.md",
        f"add-bed-{size}",
    )


def pipeline(size):
    """Agents and commands take turns, and one more stage commits."""
    stages = ((AGENT_STAGE if n % 2 else COMMAND_STAGE).format(n=n, text=text(n)) for n in range(1, size + 1))
    whole = f"stages:\n{''.join(stages)}  - {{type: git-commit}}\n"
    return Plan(in_repository({"p.yaml": whole}), "plan/p.yaml", f"bed-{size}")


def lane_steps(steps, more=""):
    """Each step is an id, the id that it needs, and its seconds of sleep. `more` is front matter for all."""
    return in_repository(
        {
            f"{n}-{id}.md": LANE_STEP.format(id=id, needs=needs, nap=nap, more=more, text=text(n))
            for n, (id, needs, nap) in enumerate(steps, 1)
        }
    )
