"""An API model's tools, and the fence around them."""

import asyncio
import os
import socket
from pathlib import Path

import pytest
from pydantic_ai.exceptions import ToolFailed

from treadle.agents import fence
from treadle.agents.api_tools import Tools

pytest_plugins = ["api_rig"]


@pytest.fixture
def use(rig):
    """Calls a tool as the model would. What a failure says comes after `FAILED`."""

    def call(name, step=None, **given):
        tools = Tools(rig.request(**step or {}), rig.events.append, rig.project.outside / "tmp")
        try:
            return asyncio.run(tools.offered()[name](**given))
        except ToolFailed as failed:
            return f"FAILED {failed.message}"

    return call


def test_read_shows_numbered_lines_and_says_what_is_left(project, use):
    project.write("café notes.txt", b"one\r\ntwo\xff\r\nthree\r\n")
    assert use("Read", file_path="café notes.txt", offset=2, limit=1) == "2\ttwo\ufffd\n[1 more lines]"
    os.mkfifo(project.root / "pipe")
    for name in ("pipe", "absent", ".", "nul\0"):
        assert use("Read", file_path=name).startswith("FAILED")
    assert use("Write", file_path="pipe", content="").startswith("FAILED")


def test_edit_changes_one_place_and_keeps_all_else(project, use):
    file = project.write("a.txt", b"\xef\xbb\xbfone\r\ntwo\r\ntwo\r\n\xff")
    file.chmod(0o755)
    assert "2 times" in use("Edit", file_path="a.txt", old_string="two", new_string="2")
    assert "0 times" in use("Edit", file_path="a.txt", old_string="", new_string="2")
    use("Edit", file_path="a.txt", old_string="one\ntwo", new_string="1\n1½\ntwo")
    use("Edit", file_path="a.txt", old_string="two", new_string="2", replace_all=True)
    assert file.read_bytes() == "\ufeff1\r\n1½\r\n2\r\n2\r\n".encode() + b"\xff"
    assert os.access(file, os.X_OK)


def test_a_files_secret_is_masked_for_the_model_and_stays_in_the_file(project, rig, use):
    rig.pool.env |= {"DEPLOY_TOKEN": "very-secret-value", "OTHER_KEY": "another-secret-value"}
    project.write(".env", "A=very-secret-value\n")
    assert use("Read", file_path=".env") == "1\tA=[masked:DEPLOY_TOKEN]"
    use("Edit", file_path=".env", old_string="A=[masked:DEPLOY_TOKEN]", new_string="B=[masked:DEPLOY_TOKEN]")
    assert project.read(".env") == "B=very-secret-value\n"
    use("Write", file_path=".env", content="C=[masked:DEPLOY_TOKEN] [masked:OTHER_KEY]")
    assert project.read(".env") == "C=very-secret-value [masked:OTHER_KEY]"


def test_grep_and_glob_find_files(project, use):
    project.commit({".gitignore": "built/\n", "src/a.py": "-x = 1\n", "src/b.txt": "-X = 2\n"})
    project.write("src/built/c.py", "-x = 3\n")
    project.write("src/é.py", "-x = 4\n")
    assert use("Grep", pattern="-x = [0-9]+") == "src/a.py:1:-x = 1\nsrc/é.py:1:-x = 4\n"
    assert use("Grep", pattern="x", path="src", glob="*.txt", ignore_case=True) == "b.txt:1:-X = 2\n"
    assert use("Grep", pattern="3", path="src") == "(nothing)"
    assert use("Grep", pattern="x", path="src/built/c.py") == "c.py:1:-x = 3\n"
    assert use("Grep", pattern="(").startswith("FAILED")
    assert use("Glob", pattern="*.{py,txt}", path="src").split() == ["src/a.py", "src/b.txt", "src/é.py"]


def test_file_tools_stay_inside_links_included(project, use):
    secret = project.outside / "private/key.txt"
    secret.parent.mkdir()
    secret.write_text("hush\n")
    for name, target in {
        "out": secret.parent,
        "key": secret,
        "new": secret.parent / "new",
        "loop": "loop",
    }.items():
        (project.root / name).symlink_to(target)
    for path in (str(secret), "../private/key.txt", "out/key.txt", "key", "new", "out/a/b", "loop/../key"):
        for said in (
            use("Read", file_path=path),
            use("Write", file_path=path, content="changed"),
            use("Edit", file_path=path, old_string="hush", new_string="changed"),
            use("Grep", pattern="hush", path=path),
            use("Glob", pattern="*", path=path),
        ):
            assert "outside this step's folders" in said, path
    for pattern in ("*", "out/*", "../private/*", f"{secret.parent}/*"):
        assert "hush" not in use("Grep", pattern="hush", glob=pattern)
        assert "key.txt" not in use("Glob", pattern=pattern)
    assert os.listdir(secret.parent) == ["key.txt"] and secret.read_text() == "hush\n"


@pytest.mark.parametrize("tool", ["Write", "Bash"])
def test_what_may_be_written(project, use, tool):
    artifacts, git = project.outside / "artifacts", project.root / ".git"
    artifacts.mkdir()
    (git / "treadle").mkdir()
    (project.root / "out").symlink_to(project.outside)

    def writes(path, **step):
        given = (
            {"command": f"echo x > '{path}'"} if tool == "Bash" else {"file_path": str(path), "content": "x"}
        )
        said = use(tool, step, **given)
        assert said.startswith("FAILED") != (project.root / path).exists()
        return not said.startswith("FAILED")

    assert not writes("a", sandbox="read-only")
    assert not writes(artifacts / "a", sandbox="read-only", writable=(artifacts,))
    assert not any(map(writes, (artifacts / "a", "../a", "out/a", ".git/a")))
    assert not writes(".git/treadle/a", writable=(git,))
    assert (
        writes(".git/a", writable=(git,)) and writes(artifacts / "a", writable=(artifacts,)) and writes("a")
    )
    assert writes(project.outside / "tmp/a", sandbox="read-only")
    assert writes("../a", sandbox="danger-full-access") == (tool == "Bash")


def test_denials_are_listed(rig):
    denied = rig.turn("write ../a x", "shell touch ../b").denied
    assert denied[0] == "Write ../a" and "Read-only file system" in denied[1]


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
def test_commands_have_the_network_only_if_the_step_has(use, family, tmp_path_factory):
    with socket.socket(family) as server:
        server.bind(("127.0.0.1", 0) if family == socket.AF_INET else str(tmp_path_factory.mktemp("s") / "s"))
        server.listen()
        command = f'python -c "import socket; socket.socket({family:d}).connect({server.getsockname()!r})"'
        assert "ConnectionRefusedError" in use("Bash", command=command)
        assert use("Bash", {"network": True}, command=command) == "(nothing)"


def test_a_command_is_bounded_and_its_failure_is_told(project, use):
    assert use("Bash", command="echo no; exit 3") == "FAILED no\n\n[exit status 3]"
    assert len(use("Bash", command="seq 1000000")) < 50_000
    assert "timeout" in use("Bash", command="sleep 600 & sleep 600", timeout=0)
    assert use("Bash", command="#" * 200_000).startswith("FAILED")
    assert use("Bash", command="grep CapEff /proc/self/status").split()[1] == "0" * 16
    assert project.processes() == []


def test_on_macos_a_path_is_never_part_of_the_profile():
    argv = fence.seatbelt({Path('/a ") b'): True, Path('/a ") b/.git'): False}, network=False)
    assert argv[1:5] == ["-D", 'P0=/a ") b', "-D", 'P1=/a ") b/.git']
    assert argv[-2].splitlines()[-3:] == [
        '(allow file-write* (subpath (param "P0")))',
        '(deny file-write* (subpath (param "P1")))',
        "(deny network*)",
    ]
