"""`doctor`, `setup` and `defaults`."""

import os
import pty
import subprocess
import sys

import pytest
from harness import script

import treadle

pytest_plugins = ["inprocess"]

CLAUDE = """
case "$1" in
--version) echo "2.1.0 (Claude Code)"; echo "Check for updates." ;;
--help) echo stream-json --permission-mode --resume --settings ;;
auth) test -e "$OUT/signed-in" ;;
esac
"""


def install_claude(project, signed_in=True):
    for name, body in {"claude": CLAUDE, "bwrap": "true", "socat": "true"}.items():
        script(project.bin / name, body)
    if signed_in:
        (project.outside / "signed-in").touch()


def checks(**options):
    return {check.id: check for check in treadle.doctor(**options).checks}


def test_doctor_gives_each_problem_its_remedy_and_writes_nothing(project):
    install_claude(project, signed_in=False)
    project.write(".treadle/config.yaml", "sandbx: read-only\n")
    (project.outside / "home/.gitconfig").unlink()
    said = project.treadle("doctor", code=2).out
    for words in ("config.yaml:1", "'sandbox'?", "user.name", "2.1.0", "claude auth login", "@openai/codex"):
        assert words in said
    assert said.endswith("Not ready: config, repository, agent.claude.\n")
    assert not project.state.exists() and not (project.root / ".git/treadle").exists()


def test_only_the_default_agent_must_work(project):
    install_claude(project)
    script(project.bin / "codex", "exit 1")
    (project.outside / "home/.local/bin").mkdir(parents=True)
    script(project.outside / "home/.local/bin/agy", "exit 1")
    project.config(agent="claude")
    found = project.treadle("doctor", "--json", XAI_API_KEY="a-key-of-some-length").json
    states = {check["id"]: check["status"] for check in found["checks"]}
    assert found["ok"] and list(found["checks"][0]) == ["id", "status", "required", "summary", "remediation"]
    agents = [states[f"agent.{name}"] for name in ("claude", "codex", "antigravity", "xai", "openai")]
    assert agents == ["pass", "warn", "warn", "pass", "skip"]


def test_doctor_on_a_bare_machine(here, monkeypatch):
    here.state.write_text("")
    monkeypatch.setenv("PATH", str(here.bin))
    found = checks(terminal="tmux")
    failed = [name for name, check in found.items() if check.status == "fail"]
    assert failed == ["state", "git", "repository", "agent.codex", "terminal.tmux"]
    assert all(found[name].remediation for name in failed)


def test_doctor_finds_an_old_git_a_damaged_journal_and_a_missing_key(here):
    here.state.mkdir()
    (here.state / "journal.db").write_text("not a database, whatever its name says")
    script(here.bin / "git", "echo git version 2.20.1")
    (here.outside / ".treadle").mkdir()
    (here.outside / ".treadle/config.yaml").write_text("agent: openai:model\n")
    found = checks(repo=here.outside)
    assert "too old" in found["git"].summary and "cannot be read" in found["state"].summary
    assert "OPENAI_API_KEY is not set" in found["agent.openai"].summary
    assert (found["agent.openai"].status, found["repository"].status) == ("fail", "skip")


def test_setup_previews_writes_once_and_keeps_what_it_replaces(project):
    config = project.outside / "home/.config/treadle/config.yaml"
    install_claude(project)
    script(project.bin / "codex", "exit 1")
    preview = project.treadle("setup", "--dry-run", "--yes", "--json").json
    assert [one["action"] for one in preview["mutations"]] == ["make_folder", "write"]
    assert "--yes" in project.treadle("setup", code=2).err
    assert not (preview["changed"] or config.parent.exists() or project.state.exists())

    assert project.treadle("setup", "--yes", "--json").json == preview | {"changed": True}
    assert "\nagent: claude\n" in config.read_text() and project.state.stat().st_mode & 0o777 == 0o700

    config.write_text("jobs: 3\n")
    assert "nothing to set up" in project.treadle("setup").out
    assert "--backup" in project.treadle("setup", "--replace", "--yes", code=2).err
    project.treadle("setup", "--replace", "--backup", "--yes")
    assert config.with_name("config.yaml.backup-1").read_text() == "jobs: 3\n" != config.read_text()


@pytest.mark.parametrize("answer", ["y", ""])
def test_setup_asks_on_a_terminal(project, answer):
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    argv = [sys.executable, "-m", "treadle", "setup"]
    done = subprocess.run(
        argv, stdin=theirs, env=project.env, cwd=project.root, capture_output=True, text=True
    )
    os.close(ours)
    os.close(theirs)
    assert "Go ahead?" in done.stdout and project.state.exists() == bool(answer)


def test_defaults_names_the_source_that_wins(project):
    user = project.outside / "home/.config/treadle/config.yaml"
    user.parent.mkdir(parents=True)
    user.write_text("jobs: 2\nmodel: old\nverify: {commands: [a]}\nrecovery:\n  resume_attempts: 5\n")
    project.write(".ai/config.yaml", "engine: claude\nrun_folder: {commit_each: true}\n")
    ours = (
        "\ufeffjobs: 3\r\nverify: make test\r\nprograms: {codex: /opt/café}\r\nrecovery: {max_steers: 1}\r\n"
    )
    project.write(".treadle/config.yaml", ours)
    listed = project.treadle("defaults", "--json", TREADLE_TIMEOUT="5m").json["defaults"]
    found = {one["key"]: (one["value"], one["source"]) for one in listed}
    expected = {
        "agent": ("claude", ".ai/config.yaml:1"),
        "model": (None, "built-in"),
        "jobs": (3, ".treadle/config.yaml:1"),
        "verify": ("make test", ".treadle/config.yaml:2"),
        "programs.codex": ("/opt/café", ".treadle/config.yaml:3"),
        "recovery.resume_attempts": (5, f"{user}:5"),
        "recovery.max_steers": (1, ".treadle/config.yaml:4"),
        "timeout": ("5m", "TREADLE_TIMEOUT"),
        "check_timeout": ("1800s", "built-in"),
        "promptgrinder.run_folder.commit_each": (True, ".ai/config.yaml:2"),
    }
    assert {key: found[key] for key in expected} == expected
    shown = project.treadle("defaults").out
    assert "\n.treadle/config.yaml\n  jobs: 3\n" in shown and "\nbuilt-in\n  agent_control: -\n" in shown


def test_defaults_refuses_a_bad_file(here):
    here.config(jobs="many")
    with pytest.raises(treadle.Refused, match=r"config\.yaml:1"):
        treadle.defaults()


def test_doctor_does_not_start_a_program_that_the_repository_holds(here):
    script(here.root / "tools/codex", 'touch "$OUT/started"')
    here.config(programs={"codex": "tools/codex"})
    assert next(check for check in treadle.doctor().checks if check.id == "agent.codex").status == "skip"
    assert not (here.outside / "started").exists()


def test_engines_finds_the_program_that_the_settings_name(here):
    script(here.outside / "my-claude", "exit 1")
    here.config(programs={"claude": str(here.outside / "my-claude")})
    paths = {engine.name: engine.path for engine in treadle.engines()}
    assert (paths["claude"], paths["codex"]) == (str(here.outside / "my-claude"), None)
