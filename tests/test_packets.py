"""Prompt Runner's packets, from their files to their commits."""

import json

import pytest
from harness import script
from inprocess import refusal
from packets import FAST, fails, writes

import treadle

pytest_plugins = ["inprocess"]

BAD, GOOD = writes("out", "bad"), writes("out", "good")
DISCONNECT = fails("transport_disconnect")
ONLY_B = {"trigger_on_retry_exhaustion_with_workspace_changes": False}
ONCE = {"retry": {"base_delay_ms": 0, "max_attempts": 1}}
STUBBORN = {"error": {"recovery": {"class": "odd", "repairable?": True}}}
#: Each row: the script, more keys, the kinds of its attempts, and whether it passes.
TABLE = [
    ([GOOD], {}, "run", True),
    ([BAD, BAD, GOOD], {}, "run repair repair", True),
    ([BAD], {}, "run repair repair", False),
    (
        [BAD],
        {"recovery": {"repair": {"trigger_on_nominal_success_with_failed_verifier": False}}},
        "run",
        False,
    ),
    ([GOOD | fails("provider_capacity")], {}, "run", True),
    ([GOOD | fails("approval_denied")], {}, "run", False),
    ([GOOD | fails("guardrail_blocked")], {}, "run", False),
    ([BAD | fails("user_cancelled")], {}, "run", False),
    ([fails("provider_capacity"), BAD, GOOD], {}, "run retry repair", True),
    ([fails("rate_limit")] * 9, {}, "run" + " retry" * 5, False),
    ([fails("auth_error")] * 3 + [GOOD], {}, "run retry retry retry", True),
    ([fails("provider_capacity")] * 9, {"recovery": {"retry": {"max_attempts": 0}}}, "run", False),
    ([DISCONNECT], {"simulate": {"resume": GOOD}}, "run resume", True),
    ([DISCONNECT, GOOD], {"simulate": {"resume": DISCONNECT}}, "run resume resume retry", True),
    ([BAD | fails("x"), fails("x"), GOOD], {"recovery": ONCE}, "run retry repair", True),
    ([BAD | fails("x"), fails("x"), GOOD], {"recovery": ONCE | {"repair": ONLY_B}}, "run retry", False),
    ([BAD | STUBBORN, GOOD], {}, "run repair", True),
    ([STUBBORN, GOOD], {}, "run", False),
    ([GOOD], {"verify": {"commands": [{"exec": "no-such-program"}]}}, "run", False),
]


def test_every_row_of_the_recovery_table(packet):
    for number, (attempts, keys, _, _) in enumerate(TABLE, 1):
        name = f"{number:02}"
        attempts, keys = json.loads(json.dumps([attempts, keys]).replace('"out"', f'"{name}"'))
        packet.prompt(name, *attempts, **{"verify": {"contains": {"path": name, "text": "good"}}} | keys)
    packet.prompt("99")
    run = packet.run("--keep-going", code=1)
    found = [(" ".join(a["kind"] for a in s["attempts"]), s["state"] == "passed") for s in run.json["steps"]]
    assert found == [row[2:] for row in TABLE] + [("", False)]  # a fault stops even --keep-going
    assert not (packet.folder / ".prompt_runner").exists()


def test_a_step_commits_in_each_target_and_checks_each(packet):
    both = {"writes": [{"path": "beds.html", "text": "Tomato"}, {"repo": "data", "path": "beds.csv"}]}
    checks = {
        "files_exist": ["data:beds.csv", "packet:prompts"],
        "changed_paths_only": ["beds.html", "data:beds.csv"],
    }
    checks["commands"] = [{"exec": "test", "args": ["-f", "@repo:site/beds.html"], "repo": "data"}]
    packet.prompt(
        "01", both, targets=["site", "data"], verify=checks, body="# Beds\n## Mission\n\nList the beds\n"
    )
    run = packet.run()
    assert run.step()["commits"] == [repo.git("rev-parse", "HEAD") for repo in (packet.site, packet.data)]
    for repo, file in ((packet.site, "beds.html"), (packet.data, "beds.csv")):
        assert (repo.files(), repo.git("log", "-1", "--format=%s"), repo.dirt) == (
            [file],
            "feat: List the beds",
            [],
        )
    assert "b/data/beds.csv" in packet.treadle("diff").out
    assert packet.data.status().json["id"] == packet.treadle("status", "--json").json["id"] == run.json["id"]
    packet.site.treadle("audit", "--recheck")
    packet.treadle("rm")
    assert packet.site.kept() == packet.data.kept() == []


def test_scope_is_per_repository(packet):
    both = {"writes": [{"path": "a"}, {"repo": "data", "path": "a"}, {"repo": "data", "path": "b"}]}
    packet.prompt("01", both, targets=["site", "data"], allowed_paths=["a", "data:b"])
    assert "changed data:a, outside" in packet.run(code=1).json["reason"]
    assert packet.site.landed() == packet.data.landed() == []


def test_a_kill_between_two_commits_resumes_to_a_whole_step(packet):
    project = packet.site
    kill = 'case "$*" in *"treadle: 01"*) kill -9 "$(cat "$OUT/pid")"; rm "$OUT/bin/git";; esac'
    script(project.bin / "git", f'{project.env["PATH"].split(":")[1]}/git "$@"; code=$?; {kill}; exit $code')
    packet.prompt("01", targets=["site", "data"], does="touch a ../data/b")
    runner = project.start("run", packet.folder, "--provider", project.agent)
    (project.outside / "pid").write_text(str(runner.pid))
    project.finish(runner, -9)
    assert (project.landed(), packet.data.landed()) == (["01"], [])
    assert len(packet.treadle("resume", "--json").step()["commits"]) == 2
    assert project.calls == project.landed() == packet.data.landed() == ["01"] and packet.data.dirt == []


def test_a_packet_with_no_repos_works_in_its_own_folder_of_a_repository(project):
    project.write("plans/p/prompt_runner_packet.md", "---\nprovider: simulated\n---\n")
    front = "simulate: {attempts: [{writes: [{path: made}]}]}\nverify: {files_exist: made}"
    project.write("plans/p/prompts/01_make.prompt.md", f"---\n{front}\n---\nMake it.\n")
    project.treadle("run", cwd=project.root / "plans/p")
    assert project.files() == ["plans/p/made"] and project.git("log", "-1", "--format=%s") == "feat: Make"


def test_only_the_body_is_sent_and_an_empty_answer_is_fine(packet):
    packet.prompt(
        "01", body="Only this.", does="[ $TREADLE_ATTEMPT = 1 ] || touch a; exit", validation=["test -f a"]
    )
    packet.run("--provider", packet.site.agent)
    assert packet.site.prompt("01") == "Only this.\n"
    assert packet.site.prompt("01", 2).startswith(
        "Only this.\n"
    ) and "## Repair Instructions" in packet.site.prompt("01", 2)


def test_selection(packet):
    for number, keys in {
        "01": {},
        "02": {"depends_on": [3], "phase": 2},
        "03": {"phase": 2},
        "10": {},
    }.items():
        packet.prompt(number, does="", **keys)

    def ran(*flags, code=0):
        before = len(packet.site.calls)
        packet.run(*flags, "--provider", packet.site.agent, code=code)
        return packet.site.calls[before:]

    assert "blocked_by_dependency" in packet.run("2", code=2).err
    assert ran("--phase", "2") == ["03", "02"]
    assert ran("10", "2", "001") == ["10", "02", "01"]
    assert ran() == ran("--new-run") == []
    assert ran("--all", "--from", "02", "--through", "3") == ["03", "02"]
    assert "no step is named '7'" in packet.run("7", code=2).err


def test_remaining_verifies_first(packet):
    packet.site.commit({"there": ""})
    packet.site.write("loose", "")
    packet.prompt("01", verify={"files_exist": "there"})
    packet.prompt("02", verify={"files_exist": "loose"})
    packet.prompt("03", verify={"files_exist": "03.txt"})
    packet.prompt("04")
    run = packet.run("--remaining")
    assert [len(step["attempts"]) for step in run.json["steps"]] == [0, 1, 1, 1]
    assert run.step("01")["proof"] == "checked" and packet.site.landed() == ["02", "03", "04"]


def test_the_first_run_imports_progress_log(packet):
    log = "01:completed:2026-05-01T10:00:00Z:abc\n02:completed:2026-05-01T10:00:00Z\n"
    log += "02:failed:2026-05-02T10:00:00Z\n"
    packet.write(".prompt_runner/progress.log", log)
    packet.prompt("01")
    packet.prompt("02", depends_on=["01"])
    assert "[x] 01" in packet.treadle("list", ".").out
    assert packet.run().states == packet.run().states == ["passed", "passed"]
    assert (
        packet.site.landed() == ["02"] and (packet.folder / ".prompt_runner/progress.log").read_text() == log
    )
    packet.write(".prompt_runner/progress.log", "01:compl")
    assert "progress.log:1: this line is damaged" in packet.run(code=2).err


@pytest.mark.parametrize(
    ("front", "cause"),
    [
        ("verify: {files_exist: [a}", "bad YAML"),
        ("verify:\n  file_exist: [a]", "did you mean 'files_exist'"),
        ("verfy:\n  files_exist: [a]", "did you mean 'verify'"),
        ("verify:\nfiles_exist: [a]", "outside 'verify'"),
        ("id: one", "not a prompt's id"),
        ("targets: [nowhere]", "not one of the packet's repositories"),
        ("depends_on: [1]", "cycle"),
        ("depends_on: [9]", "no prompt has that id"),
        ("provider: gemeni", "did you mean 'gemini'"),
        ("provider: codex\ncodex_opts: {modle: x}", "did you mean 'model'"),
        ("agent_control: {max_iterations: 2}", "completion_verify"),
        ("execution: {completion: agent_owned}", "goes with"),
    ],
)
def test_a_broken_prompt_never_runs_without_its_contract(here, packet, front, cause):
    packet.write("prompts/01_a.prompt.md", f"---\n{front}\n---\nWork.\n")
    assert cause in refusal(packet.folder) and "01_a.prompt.md:" in refusal(packet.folder)


def test_crlf_and_a_bom_keep_the_contract(packet):
    packet.write("prompts/01_a.prompt.md", "\ufeff---\r\nverify:\r\n  files_exist: [a]\r\n---\r\nWork.\r\n")
    assert "files_exist: a" in packet.run(code=1).json["reason"]


def test_an_old_prompt_says_it_all_in_its_body(here, packet):
    body = "## Mission\nfix: the beds\n## Repository Root\n- `/home/me/data`\n"
    body += "## Validation Commands\n- `make test`\n"
    packet.write("prompts/7_old_style.md", body)
    packet.write("prompts/later.md", "---\nnum: '010'\nsp: 3\nwhatever: &a [1]\n---\n# Later\n")
    first, second = treadle.load(packet.folder).steps
    assert (first.id, first.title, first.repos, first.commit) == (
        "07",
        "Old Style",
        ("data",),
        "fix: the beds",
    )
    assert list(map(str, first.checks)) == ["make test"]
    assert (second.id, second.repos, second.commit) == ("10", ("site",), "feat: Later")


def test_precedence(here, packet, monkeypatch):
    def step(**options):
        return treadle.load(packet.folder, **options).steps[0]

    packet.write("prompt_runner_packet.md", "---\nrepos: [{name: site, path: ../my repo}]\n---\n")
    packet.prompt("01")
    assert (str(step().agent), step().timeout) == ("claude:haiku", 7 * 86400)
    monkeypatch.setenv("PROMPT_RUNNER_MODEL", "gpt-9")
    assert str(step().agent) == "codex:gpt-9"
    treadle.init()
    agent = step().agent
    assert (agent.model, agent.effort, agent.sandbox, agent.confirm) == (
        "gpt-5.6-luna",
        "xhigh",
        "danger-full-access",
        "require",
    )
    treadle.new_profile("p", provider="claude_sdk", timeout=90000, recovery={"resume_attempts": 7})
    packet.manifest(
        profile="p", provider="claude", model="opus", permission_mode="acceptEdits", recovery=FAST
    )
    assert (str(step().agent), step().agent.sandbox, step().timeout) == ("claude:opus", "workspace-write", 90)
    assert step().recovery.resume_attempts == 2  # the manifest's key replaces the profile's whole
    options = {"cli_path": "./bin/codex", "env": {"A": 1}, "additional_directories": ["docs"]}
    packet.prompt("01", provider="codex", codex_opts=options, recovery={"retry": {"jitter": False}})
    assert (step().agent.model, step().agent.program, step().env) == (
        None,
        str(packet.folder / "bin/codex"),
        {"A": "1"},
    )
    assert (step().recovery.retry.base_delay_ms, step().recovery.retry.jitter) == (0, False)
    assert str(step(agent="simulated").agent) == "simulated"
    packet.manifest(profile="missing")
    assert "counts as empty" in str(treadle.load(packet.folder).warnings)


def test_agent_owned_completion_repeats_within_a_bound(packet):
    packet.manifest(execution={"completion": "agent_owned", "incomplete": "repeat"})
    packet.prompt("01", {}, {}, {}, {}, writes("a"), verify={"files_exist": "a"})
    packet.prompt("02", writes("b") | fails("x"), {}, verify={"files_exist": "b"})
    packet.prompt("03", {}, verify={"files_exist": "c"})
    run = packet.run(code=1)
    assert [len(step["attempts"]) for step in run.json["steps"]] == [5, 2, 20]


def test_repair_starts_from_the_failed_checks(packet):
    packet.prompt(
        "01", does="grep -q Repair $OUT/prompt-01-$TREADLE_ATTEMPT && touch a", verify={"files_exist": "a"}
    )
    repaired = packet.treadle("repair", "01", "--provider", packet.site.agent, "--json")
    assert repaired.attempts() == [("repair", "passed", None)]
    packet.treadle("repair", "01", "--provider", packet.site.agent)
    assert packet.site.calls == ["01"]


def test_a_memory_store_and_no_committer_leave_no_state(packet):
    packet.prompt("01")
    assert packet.run("--runtime-store", "memory", "--committer", "noop", "--skip-preflight").states == [
        "passed"
    ]
    assert packet.site.dirt == ["?? 01.txt"] and not packet.site.state.exists()


def test_a_rehearsal_does_not_use_up_the_real_run(packet):
    packet.prompt("01", does="")
    packet.prompt("02", does="")
    packet.write(".prompt_runner/progress.log", "02:completed:2026-05-01T10:00:00Z\n")
    assert packet.treadle("plan", "--remaining", "--json").json["todo"] == ["01"]
    packet.run()
    assert packet.treadle("plan", "--remaining", "--json").json["todo"] == []
    packet.run("--provider", packet.site.agent)
    packet.run("--provider", packet.site.agent)
    assert packet.site.calls == ["01"]


def test_what_has_passed_still_counts_under_another_default_repository(packet):
    packet.prompt("01", targets=["site"], verify={"files_exist": "01.txt"})
    assert "has no run yet" in packet.treadle("status", code=2).err
    first = packet.run().step()["commits"]
    packet.manifest(repos={"site": {"path": "../my repo"}, "data": {"path": "../data", "default": True}})
    step = packet.run().step()
    assert (step["state"], step["commits"], step["attempts"]) == ("passed", first, [])
    assert "01: passed" in packet.treadle("verify", "1").out


def test_a_prompt_that_is_only_checked_again_keeps_its_commit(packet):
    packet.prompt("01", verify={"files_exist": "01.txt"})
    commits = packet.run().step("01")["commits"]
    assert packet.run("--all", "--verify-first").step("01")["commits"] == commits != []
    assert packet.site.calls == ["01"] and "+++ b/01.txt" in packet.site.treadle("diff").out
