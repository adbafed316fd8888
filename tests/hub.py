"""Pipelines with an `origin`, the stand-in `gh`, and an agent that plays each bundled stage."""

import json
import sys
from pathlib import Path

import gh
from harness import script
from pipelines import Pipelines

#: It hands out the first of the goal's files that is missing, and plans another way if one was abandoned.
HANDOFF = """
    for part in $(sed -n 's/^Parts: //p' "$A/boss-spec.md"); do
      ! grep -qs "Add $part: abandoned" "$A/children.md" || part=$part-again
      [ ! -e "$part.txt" ] || continue
      echo "# Add $part" > "$A/child-plan.md"
      echo '{"exit_state": "next-plan", "child_plan": "'"$A"'/child-plan.md"}' > "$A/signal.json"
      exit
    done
    echo '{"exit_state": "chain-done", "operator_followups": ["set the key"]}' > "$A/signal.json"
"""
#: `$OUT/before-PART` runs first, if it is there.
IMPLEMENT = """
    part=$(sed -n 's/^# Add //p' "$A/plan.md")
    [ ! -e "$OUT/before-$part" ] || . "$OUT/before-$part"
    echo "$part" > "$part.txt"
"""
COMPOSE = """
    echo topic > "$A/pr-branch.txt"
    sed -n 's/^# //p' "$A/plan.md" > "$A/pr-title.txt"
    echo "Closes $(cat "$A/plan-issue.txt") $DEMO_TOKEN" > "$A/pr-body.md"
"""


class Hub(Pipelines):
    def __init__(self, base, tools):
        super().__init__(base, tools)
        self.bare = base / f"{gh.REPO}.git"
        self.git("clone", "--quiet", "--bare", "--template=", ".", str(self.bare))
        self.git("remote", "add", "origin", str(self.bare))
        script(self.bin / "gh", f'exec "{sys.executable}" -IS "{gh.__file__}" "$@"')
        (base / "hub.json").write_text('{"items": []}')
        self.stage("plan", 'echo "# Add hello" > "$A/plan.md"')
        self.stage("implement", IMPLEMENT)
        self.stage("compose-pr", COMPOSE)
        self.stage("open-pr", COMPOSE)
        self.stage("handoff", HANDOFF)
        for name in ("review-code", "review-chain"):
            self.stage(name, f'echo "No findings." > "$A/{name}-cmd.md"')

    def fly(self, name, *args, code=0, **env):
        return self.treadle("run", name, "--agent=cmd:agent", "--json", *args, code=code, **env)

    def before(self, part, code):
        (self.outside / f"before-{part}").write_text(code)

    def ci(self, code):
        script(self.outside / "ci", f'cd "{self.bare}"\n{code}')

    def origin(self, *args):
        return self.git("--git-dir", str(self.bare), *args)

    def tree(self, branch="main"):
        """The text files on one of origin's branches."""
        names = self.origin("ls-tree", "--name-only", branch).split()
        return [name.removesuffix(".txt") for name in names if name.endswith(".txt")]

    @property
    def items(self):
        return json.loads((self.outside / "hub.json").read_text())["items"]

    @property
    def pulls(self):
        return [one for one in self.items if "/pull/" in one["url"]]

    def alter(self, merging=None, **last):
        """Change the newest issue or pull request, and how a merge goes."""
        items = self.items
        items[-1] |= last
        (self.outside / "hub.json").write_text(json.dumps({"items": items, "merging": merging}))

    def issue(self, title, body):
        issue = {"number": 1, "url": f"{gh.URL}/issues/1", "state": "OPEN", "title": title, "body": body}
        (self.outside / "hub.json").write_text(json.dumps({"items": [issue]}))


def has_worktree(run):
    return Path(run.json["workdir"]).exists()
