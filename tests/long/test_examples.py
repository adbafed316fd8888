"""Each example runs as its README says, in a real shell."""

import shutil
import subprocess

import pytest
from test_docs import ROOT, blocks

#: What each prints last, and a line from before that.
SHOWN = {
    "lanes": ("2 lines, 7 words", "lines: attempt 2 (repair)"),
    "task-list": ("- [x] Add French\n- [x] Add Welsh", "2 checked, 0 edited-checks, 0 claimed"),
    "packet": ("Start the example", "chore: release 1.1"),
    "pipeline": ("And so the seam is made.", "has landed on main"),
}


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "examples").iterdir() if path.is_dir()))
def test_an_example_runs_with_an_empty_home(project, name):
    (project.outside / "home/.gitconfig").unlink()
    (project.bin / "mktemp").symlink_to(shutil.which("mktemp"))
    (script,) = (text for text in blocks("../examples/README.md", "sh") if f"copy.sh {name})" in text)
    done = subprocess.run(["sh", "-ec", script], cwd=ROOT, env=project.env, capture_output=True, text=True)
    last, earlier = SHOWN[name]
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.endswith(f"{last}\n") and earlier in done.stdout + done.stderr
