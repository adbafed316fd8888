"""A disk that fills at one exact moment, which random ones seldom find."""

import shutil

import pytest
from harness import script


@pytest.mark.parametrize("killed", [False, True])
def test_half_written_files_of_a_landing_are_not_taken_for_a_persons(project, killed):
    project.step("10-a", "printf %9999s . | tee new > README.md", depends_on=[])
    project.commit()
    git = f"""
        case "$*" in *"read-tree -m -u"*)
            printf %4096s "" > README.md; : > new
            {'touch "$OUT/there"; until test -e "$OUT/killed"; do sleep 0.05; done' * killed}
            echo "error: unable to write file new" >&2; exit 128;;
        esac
        exec {shutil.which("git")} "$@"
    """
    script(project.bin / "git", git)
    runner = project.launch("-j", 2)
    if killed:
        project.wait_for("there")
        runner.kill()
        (project.outside / "killed").touch()
    run = project.finish(runner, -9 if killed else 1)
    assert killed or ("unable to write" in run.json["reason"] and project.dirt == [])
    (project.bin / "git").unlink()
    project.treadle("resume")
    assert project.calls == project.landed() == ["a"] and project.dirt == []
    assert len(project.read("new")) == len(project.read("README.md")) == 9999
