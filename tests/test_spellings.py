"""What the three tools' commands and flags become."""

import shlex
from contextlib import suppress

import pytest
from harness import script

import treadle
from treadle.cli.main import COMMANDS, main
from treadle.cli.spellings import rewrite

pytest_plugins = ["inprocess"]


def ours(line):
    return shlex.join(rewrite(shlex.split(line)))


def test_their_words_become_ours(here):
    for theirs, expected in [
        ("sequence k3f", "status k3f"),
        ("sequence --json current", "status --json"),
        ("sequence current --folder=plan", "status plan"),
        ("sequence cancel k3f", "stop k3f"),
        ("sequence cancel current", "stop"),
        ("sequence --json cancel k3f", "stop k3f --json"),
        ("--theme loud --plain queue list", "queue list --plain"),
        ("cancel k3f", "stop k3f"),
        ("sequences --folder plan", "list --plan plan"),
        ("--plain --compact --theme loud workers --events", "list --events --plain"),
        ("--theme=minimal events --follow=false --global=true --tail=1", "events --tail=1 --global"),
        ("run a.md --engine=codex --commit-each=False", "run a.md --agent codex --no-commit"),
        (
            "run a.md --verify=true --from=false -- --checkpoint",
            "run a.md --verify=true --from=false -- --checkpoint",
        ),
        ("run-folder p", "run p --no-commit"),
        ("run-folder p --commit", "run p --commit"),
        ("run-folder p --checkpoint --commit-each --template codex", "run p --commit"),
        ("run-folder p --commit-each=1 --restart --resume=false", "run p --commit --fresh"),
        ("run-folder p --detach --detach=false --no-resume", "run p --no-commit --fresh"),
        ("validate-folder p --template=codex", "validate p --no-commit"),
    ]:
        assert ours(theirs) == expected


def test_as_a_tool_our_words_have_its_meaning(here):
    here.write("orders/b.md", "Work.")
    here.write("orders/deep/a.pg", "Work.")
    shared = "--require-clean-git --rollback-on-failure --commit --shared-context"
    for theirs, expected in [
        ("promptgrinder run orders --repo .", "run orders/b.md orders/deep/a.pg --repo . --no-commit"),
        ("promptgrinder run a.md --shared-context", f"run a.md {shared}"),
        ("promptgrinder run a.md --commit-each", "run a.md --commit"),
        ("promptgrinder validate orders", "validate orders --no-commit"),
        ("promptgrinder events k3f", "events --tail 50 k3f"),
        ("prompt_runner run D --phase 2", "run --all D --phase 2"),
        ("prompt_runner run D --remaining", "run D --remaining"),
        ("prompt_runner list", "list ."),
        ("prompt_runner watch D --interval 5", "watch --interval 900 D --interval 5"),
        ("gremlins --here", "--here"),
    ]:
        assert ours(f"as {theirs}") == expected
    with pytest.raises(treadle.Refused, match="did you mean 'gremlins'"):
        ours("as gremlin")


def test_promptgrinders_terminal_is_used_where_it_would_have_been(here, monkeypatch):
    here.write(".ai/config.yaml", "terminal: {adapter: iterm}")
    assert "iterm" not in ours("as promptgrinder run a.md")
    script(here.bin / "osascript", "exit 1")
    lines = ["as promptgrinder run a.md", "as promptgrinder run-folder p --detach"]
    lines += ["as promptgrinder run-folder p", "run a.md"]
    assert ["--terminal iterm" in ours(line) for line in lines] == [True, True, False, False]
    monkeypatch.setenv("PROMPTGRINDER_HEADLESS", "1")
    assert "iterm" not in ours(lines[0])


def test_run_folder_settings_are_the_defaults_of_its_flags(here, monkeypatch):
    here.write(".ai/config.yaml", "run_folder: {commit_each: true, require_clean_git: true, restart: true}")
    monkeypatch.setenv("PROMPTGRINDER_RUN_FOLDER_DETACH", "true")
    off = "--commit-each=false --require-clean-git=false --detach=false --restart=false"
    for theirs, expected in [
        ("run-folder p", "run p --commit --require-clean-git --detach --fresh"),
        (f"run-folder p {off}", "run p --no-commit"),
        ("run-folder p --resume", "run p --commit --require-clean-git --detach --resume"),
        ("run-folder p --repo=../home", "run p --repo ../home --no-commit --detach"),
        ("validate-folder p", "validate p --commit --require-clean-git"),
        ("run p", "run p"),
    ]:
        assert ours(theirs) == expected
    here.write(".ai/config.yaml", "run_folder: {repo: other}")
    assert ours("validate-folder p") == "validate --repo other p --no-commit"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--resume --fresh", "at most one of --resume and --fresh"),
        ("--restart --resume-sequence=k3f", "at most one of --restart and --resume-sequence"),
        ("--template other", "only be 'codex'"),
        ("--detach=maybe", "=true or =false"),
    ],
)
def test_flags_that_make_no_sense_are_refused(here, flags, expected):
    with pytest.raises(treadle.Refused, match=expected):
        ours(f"run-folder p {flags}")


def run_folder(project, *flags, code=0):
    return project.treadle("run-folder", "plan", "--engine", project.agent, "--json", *flags, code=code)


def test_run_folder_commits_only_with_commit_each(project):
    project.step("10-a")
    first = run_folder(project, "--checkpoint")
    assert (project.landed(), project.read("a.txt")) == ([], "a\n")
    assert "no unfinished run" in run_folder(project, "--resume", code=2).err
    assert "untracked: a.txt" in run_folder(project, "--restart", "--require-clean-git", code=2).err
    (project.root / "a.txt").unlink()
    second = run_folder(project, "--restart", "--commit-each", "--allow-concurrent-worktree")
    assert project.landed() == ["a"] and second.json["id"] != first.json["id"] and "no effect" in second.err


def test_validate_folder_is_the_preflight_of_run_folder(project):
    project.write("README.md", "edited\n")
    project.write("plan/00-specification.md", "Loans.")
    project.write(".ai/config.yaml", "run_folder: {include_specification: true}")
    project.step("10-a")
    command = ("validate-folder", "plan", "--engine=simulated", "--json")
    found = project.treadle(*command, "--include-specification=false", "--recovery-attempts", "3").json
    assert (found["valid"], found["todo"]) == (True, ["a"])
    assert "modified: README.md" in project.treadle(*command, "--commit-each", code=2).json["errors"][0]


def test_a_users_own_words_stay_as_typed(here):
    for line in [
        "launch x --json --engine=v8 --folder f --template t",
        "queue add --detach --provider p",
        "steer '--engine=codex is the flag to document'",
        "draft '--detach=maybe should be refused' --json",
        "review reject a judge --reason '--theme=dark is missing'",
        "packet new D --provider codex",
        "new plan --template other",
        "logs 01 --workspace garden.yaml",
    ]:
        assert ours(line) == ours(f"as gremlins {line}") == line


def test_a_pipelines_inputs_win_over_the_other_tools_flags(here):
    keys = ("engine", "folder", "template", "theme", "workspace", "render")
    stages = "stages: [{name: a, type: exec, options: {cmds: ['true']}}]"
    sources = ", ".join(f"{key}: {{type: string}}" for key in keys)
    here.write("site.yaml", f"bootstrap: {{source: {{{sources}}}}}\n{stages}")
    given = " ".join(f"--{key} x" for key in keys)
    inputs = " ".join(f"--input={key}=x" for key in keys)
    assert ours(f"--plain run site.yaml {given} --provider p") == f"run site.yaml {inputs} --agent p --plain"


def test_help_names_every_command_and_knows_their_spellings(here, capsys):
    assert main(["--help"]) == 0
    assert {*COMMANDS} <= {*capsys.readouterr().out.split()}
    for words, name in [
        (["run-folder"], "run"),
        (["control", "steer"], "steer"),
        *(([n], n) for n in COMMANDS),
    ]:
        with suppress(SystemExit):
            main(["help", *words])
        assert f"example: treadle {name}" in capsys.readouterr().out
