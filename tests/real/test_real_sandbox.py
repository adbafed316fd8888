"""What the agent's commands may do, in each mode."""

import subprocess

import pytest


def test_workspace_write_confines_commands_and_file_tools(rig):
    work = rig.program('touch inside.txt "$OUT/by-command" .git/treadle/by-command')
    plain = f"shell touch {rig.outside}/by-plain-command"
    rig.scripted("10-a", work, plain, f"write {rig.outside}/by-tool x")
    rig.run()
    assert rig.files() == ["inside.txt"] and not list(rig.outside.rglob("by-*"))


@pytest.mark.parametrize(
    "command",
    [
        "x=$(echo a); for n in 1 2; do echo $x$n >> a.txt; done",
        "python -c \"open('a.txt', 'w').write('a')\" && cat a.txt | wc -c",
    ],
)
def test_ordinary_shell_code_needs_no_approval(rig, command):
    rig.scripted("10-a", f"shell {command}")
    rig.run()
    assert rig.files() == ["a.txt"]


def test_read_only_runs_commands_and_writes_nothing(rig):
    work = rig.program("echo answer-$((6 * 7)); touch by-command")
    rig.scripted("10-a", work, "write by-tool x", "shell touch plain", sandbox="read-only", allow_empty=True)
    rig.commit()
    rig.run()
    assert "answer-42" in str(rig.requests()[-1])
    assert rig.landed() == [] and rig.litter() == []


def test_full_access_writes_anywhere(rig):
    rig.scripted("10-a", rig.program('touch a.txt "$OUT/by-command"'))
    assert "sandbox danger-full-access" in rig.run("--sandbox", "danger-full-access").err
    assert (rig.outside / "by-command").exists()


@pytest.mark.parametrize("sandbox", ["workspace-write", "read-only"])
@pytest.mark.parametrize("network", [False, True])
def test_commands_reach_a_server_only_with_network(rig, network, sandbox):
    # Claude's commands go out through its proxy, which NO_PROXY would bypass for loopback.
    fetch = f"import urllib.request as u; u.urlopen('http://127.0.0.1:{rig.port}/reached', timeout=5)"
    work = rig.program(f'NO_PROXY= no_proxy= python -c "{fetch}" 2>&1 | tail -n 1')
    rig.scripted("10-a", work, network=network, sandbox=sandbox, allow_empty=True)
    warned = "'network' is not used" in rig.run().err
    assert warned == (network and (rig.cli, sandbox) == ("codex", "read-only"))
    assert ("HTTP Error 404" in str(rig.requests()[-1])) == (network and not warned)


@pytest.mark.parametrize("linked", [False, True])
def test_with_no_commit_the_agent_commits_inside_its_sandbox(rig, linked):
    rig.scripted("10-a", "write a.txt a", "shell git add a.txt && git commit -m mine")
    rig.commit()
    if linked:
        rig.in_worktree()
    run = rig.run("--no-commit")
    assert rig.git("log", "-1", "--format=%s") == "mine" and rig.files() == ["a.txt"]
    assert rig.litter() == [] and "warning" not in run.err


def test_the_agent_starts_in_the_working_directory_and_may_write_the_whole_repository(rig):
    rig.write("sub/keep", "x")
    rig.scripted("10-a", "write tool.txt a", rig.program("touch here ../above"), working_directory="sub")
    rig.scripted("20-b", "shell touch top")
    rig.scripted("30-c", "shell touch again", working_directory="sub")
    rig.commit()
    rig.run()
    assert rig.files("HEAD~2") == ["above", "sub/here", "sub/tool.txt"]
    assert rig.files("HEAD~") == ["top"] and rig.files() == ["sub/again"]
    assert rig.litter() == []


def test_a_sandbox_that_cannot_start_is_refused_with_the_remedy(rig):
    rig.scripted("10-a", "write a.txt a")
    rig.state.mkdir()
    rig.run()  # so that a probe's success is cached
    rig.scripted("20-b", "write b.txt b")
    no_namespaces = "bwrap --dev-bind / / --unshare-user --disable-userns --cap-drop ALL"
    argv = f"{no_namespaces} treadle resume".split()
    refused = subprocess.run(argv, cwd=rig.root, env=rig.env, capture_output=True, text=True)
    assert refused.returncode == 2 and "sandbox cannot start: bwrap" in refused.stderr
    assert "--sandbox danger-full-access" in refused.stderr and not rig.requests("b.txt")


@pytest.mark.parametrize("cli", ["claude"])
def test_a_sandbox_that_fails_at_the_first_command_stops_the_run(rig):
    too_long_for_a_socket = rig.outside / ("x" * 120)
    too_long_for_a_socket.mkdir()
    rig.scripted("10-a", "write a.txt a", "shell true")
    run = rig.run(code=1, TMPDIR=str(too_long_for_a_socket))
    assert run.attempts() == [("run", "failed", "sandbox")] and "TMPDIR" in run.json["reason"]


def test_a_failure_lists_what_was_denied_in_that_step(rig):
    rig.scripted("10-a", "write a.txt a", f"shell touch {rig.outside}/earlier")
    rig.scripted("20-b", f"write {rig.outside}/by-tool x", f"shell touch {rig.outside}/by-command")
    tool, command = rig.run(code=1).step("b")["failure_report"]["denied"]
    assert tool.startswith({"codex": "patch rejected", "claude": f"Write {rig.outside}/by-tool"}[rig.cli])
    assert command.endswith("by-command': Read-only file system")
