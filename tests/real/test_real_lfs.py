"""Lanes in a repository that uses git-lfs."""

import shutil


def test_a_lane_has_the_real_content_and_the_commit_has_the_pointer(kit, project):
    assert shutil.which("git-lfs"), "git-lfs is not installed"
    (project.bin / "git-lfs").symlink_to(shutil.which("git-lfs"))
    project.git("lfs", "install")
    project.git("lfs", "track", "*.bin")
    project.commit({"old.bin": "real content\n"})
    for name in ("a", "b"):
        check = f"grep -qx 'real content' {name}.bin"
        project.step(f"10-{name}", f"cp old.bin {name}.bin", verify=check, depends_on=[])
    run = project.run("-j", "2")
    assert "warning" not in run.err
    for name in ("a.bin", "b.bin"):
        assert project.git("show", f"HEAD:{name}").startswith("version https://git-lfs")
        assert project.read(name) == "real content\n"
    assert project.dirt == ["?? plan/"]
