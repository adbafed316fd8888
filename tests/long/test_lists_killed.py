"""A list's run is killed at each git command of a landing, and still ticks every item once."""

import shutil

import pytest
from harness import script

LIST = "- [ ] A (P)\r\n- [ ] B (P)\r\n- [ ] C\r\n"
MOMENTS = ["hash-object -w", "update-ref -m treadle: a", "update-ref -m treadle: c"]


@pytest.mark.parametrize("tracked", [True, False])
@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("moment", [*MOMENTS, "commit-tree"])
def test_a_kill_in_a_landing_loses_no_tick_and_doubles_no_commit(project, moment, jobs, tracked):
    if moment == "hash-object -w" and not tracked:
        moment = "ls-tree -z"
    project.write("TODO.md", LIST)
    if tracked:
        project.commit()
    for step in "abc":
        project.does(step, f"echo {step} > {step}.txt")
    git = f"""
        {shutil.which("git")} "$@"; status=$?
        case "$*" in *"{moment}"*)
            mkdir "$OUT/reached" 2>/dev/null && until test -e "$OUT/killed"; do sleep 0.05; done;;
        esac
        exit $status
    """
    script(project.bin / "git", git)
    command = ("run", "TODO.md", "--agent", project.agent, "-j", jobs, "--verify", "true", "--json")
    process = project.start(*command)
    project.wait_for("reached")
    process.kill()
    (project.outside / "killed").touch()
    process.communicate()
    assert project.treadle(*command).states == ["passed"] * 3
    assert sorted(project.landed()) == ["a", "b", "c"]
    assert (project.root / "TODO.md").read_bytes() == LIST.replace("[ ]", "[x]").encode()
    assert project.dirt == ([] if tracked else ["?? TODO.md"])
    assert all(("TODO.md" in project.files(f"HEAD~{n}")) == tracked for n in range(3))
