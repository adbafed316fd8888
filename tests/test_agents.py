"""The adapters of the CLIs, against stand-ins that replay what the real CLIs printed."""

import asyncio
import csv
import re
import shlex
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from contract import call
from harness import eventually, script

from treadle.agents.base import Stalled

TRANSCRIPTS = Path(__file__).parent / "kit/transcripts"
REPORT = r"STATUS: PASS\nNEXT_PROMPT_SAFE: yes"
HELP = """--json --sandbox --cd --add-dir --config resume --model
stream-json --permission-mode --resume --settings"""

#: The kind of failure in each transcript. `None` is no failure, and `stalled` never ends.
EITHER = {
    "auth": "provider_auth_claim",
    "context": "context_full",
    "cut": "transport_disconnect",
    "overloaded": "overloaded",
    "quota": "quota",
    "rate_limit": "provider_rate_limit",
    "server_error": "provider_runtime_claim",
    "sigterm": "provider_runtime_claim",
    "unknown_model": "unknown_model",
    "unknown_resume_id": "lost_conversation",
    "usage_limit": "usage_limit",
    **dict.fromkeys(
        ["fork", "recovers_after_retry", "resume", "resume_after_sigint", "success", "tool_fails"]
    ),
}
UNRECORDED = ("quota", "fork", "recovers_after_retry", "resume_after_sigint", "tool_fails")
OTHERS = {case: kind for case, kind in EITHER.items() if case not in UNRECORDED}
KINDS = {
    "codex": {
        **EITHER,
        "sigint": "provider_runtime_claim",
        "unreachable": "stalled",
        **dict.fromkeys(["read_only_default", "sandbox_blocks_git", "unknown_resume_name"]),
    },
    "claude": {
        **EITHER,
        "auto_mode_unavailable": "approval_denied",
        "max_budget": "limit_reached",
        "max_turns": "limit_reached",
        "not_logged_in": "provider_auth_claim",
        "sigint": "user_cancelled",
        "unreachable": "unreachable",
        **dict.fromkeys(["json_schema", "permission_denied", "sandbox"]),
    },
    "gemini": {**OTHERS, "sigint": "provider_runtime_claim"},
    "opencode": {
        **OTHERS,
        **dict.fromkeys(["sigint", "permission_rejected", "unknown_model"], "provider_runtime_claim"),
        "fork": None,
    },
    "copilot": {**OTHERS, "sigint": "user_cancelled", "permission_denied": None},
}


class StandIn:
    """A program with a CLI's name, which runs the next piece of shell code at each call."""

    def __init__(self, project, name):
        self.project, self.name, self.out = project, name, project.outside
        self.heard = []
        self.install(HELP)
        for program in ("bwrap", "socat"):
            script(project.bin / program, "true")
        project.step("10-a", allow_empty=True, recovery={"retry": {"base_delay_ms": 0}})

    def install(self, usage):
        code = f"""
            case "$*" in *--help) echo "$*" >> "$OUT/probes"; echo {shlex.quote(usage)}; exit;; esac
            echo "$*" >> "$OUT/argv"
            exec "$OUT/turn-$(($(wc -l < "$OUT/argv")))"
        """
        script(self.project.bin / self.name, code)

    def plays(self, *turns):
        for number, turn in enumerate(turns, 1):
            script(self.out / f"turn-{number}", turn)

    def says(self, case, changes=None):
        """Code that prints what the CLI did, with some text replaced."""
        text = (TRANSCRIPTS / self.name / f"{case}.jsonl").read_text()
        for old, new in (changes or {}).items():
            assert old in text
            text = text.replace(old, new)
        return f"printf %s {shlex.quote(text)}"

    def replays(self, case, changes=None):
        """The same, with its complaint and its exit status."""
        row = self.index[case]
        status = row["exit"].removeprefix("signal ")
        return f"{self.says(case, changes)}; echo {shlex.quote(row['stderr'])} >&2; exit {status}"

    @property
    def index(self):
        with (TRANSCRIPTS / self.name / "index.tsv").open() as rows:
            return {row["case"]: row for row in csv.DictReader(rows, delimiter="\t")}

    @property
    def passes(self):
        return self.says("success", {"hello.txt is in place.": REPORT})

    def lines(self, name):
        return (self.out / name).read_text().splitlines() if (self.out / name).exists() else []

    @property
    def resumed(self):
        """For each call, whether it went on in a conversation."""
        return ["resume" in line for line in self.lines("argv")]

    def run(self, *args, **options):
        return self.project.run("--agent", self.name, *args, **options)

    def launch(self, **env):
        return self.project.launch("--agent", self.name, **env)

    def waiting(self):
        """The run's status, once it waits."""
        eventually(lambda: self.lines("argv"))
        return eventually(lambda: (run := self.project.status().json)["state"] == "waiting" and run)


@pytest.fixture(params=["codex", "claude"])
def name(request):
    return request.param


@pytest.fixture
def cli(project, name):
    return StandIn(project, name)


@pytest.fixture
def ask(project, cli):
    """One call of the adapter, with no run around it."""

    def play(code):
        cli.plays(code)
        one = call(project, cli.name, program=str(cli.out / "turn-1"))
        one.heard = cli.heard
        return asyncio.run(one.run()).reply

    return play


@pytest.mark.parametrize("name", KINDS)
def test_every_transcript_is_classified(cli, ask):
    def kind(case):
        if cli.index[case]["exit"].isdigit() or cli.name == "opencode":
            error = ask(cli.replays(case)).error
            return error and error.kind
        cli.heard.clear()
        ask(cli.says(case))
        return "stalled" if Stalled("the service is unreachable") in cli.heard else "unnoticed"

    cases = [path.stem for path in (TRANSCRIPTS / cli.name).glob("*.jsonl")]
    assert {case: kind(case) for case in cases} == KINDS[cli.name]


@pytest.mark.parametrize("name", ["codex"])
def test_codex_gives_its_reset_in_local_time(cli, ask):
    today = datetime.now().replace(second=0, microsecond=0)
    for said, meant in {
        "1:03 PM": today.replace(hour=13, minute=3).timestamp(),
        "12:00 AM": today.replace(hour=0, minute=0).timestamp(),
        "Jan 5th, 2031 11:26 PM": datetime(2031, 1, 5, 23, 26).timestamp(),
        "Mar 22nd, 2031 9:05 AM": datetime(2031, 3, 22, 9, 5).timestamp(),
        "Feb 30th, 2031 9:05 AM": None,
        "some time": None,
    }.items():
        error = ask(cli.replays("usage_limit", {"1:03 PM": said})).error
        assert (error.kind, error.until) == ("usage_limit", meant)


def test_each_step_of_a_shared_conversation_has_its_own_usage(project, cli):
    project.step("20-b", allow_empty=True)
    cli.plays(cli.passes, cli.replays("resume", {"Resumed.": REPORT}))
    run = cli.run()
    assert cli.resumed == [False, True]
    usages = [run.step("a")["usage"], run.step("b")["usage"], run.json["usage"]]
    for usage, replies in zip(usages, (3, 1, 4), strict=True):
        cost = pytest.approx(0.00212 * replies) if cli.name == "claude" else None
        assert list(usage.values()) == [1000 * replies, 200 * replies, 50 * replies, 0, cost]


def test_the_probe_is_cached_per_binary_and_names_what_is_missing(project, cli):
    project.state.mkdir()
    validate = ("validate", "plan", "--agent", cli.name)
    project.treadle(*validate)
    probes = cli.lines("probes")
    project.treadle(*validate)
    assert probes and cli.lines("probes") == probes
    cli.install("--json stream-json --config --settings")
    refused = cli.run(code=2).err
    assert ("lacks --sandbox" if cli.name == "codex" else "lacks --permission-mode") in refused
    assert "upgrade it" in refused and cli.resumed == []


@pytest.mark.parametrize("name", ["claude"])
def test_a_missing_sandbox_program_is_named(project, cli):
    (project.bin / "socat").unlink()
    refused = cli.run(code=2).err
    assert "cannot start without socat" in refused and "--sandbox danger-full-access" in refused


@pytest.mark.parametrize("name", ["codex"])
def test_what_codex_cannot_take_is_refused_before_the_run(project, cli):
    project.write("plan/a,b.png", "x")
    project.step("20-b", body="x" * 1_048_576, images=["a,b.png"])
    refused = cli.run(code=2).err
    assert "over codex's limit of 1,048,576" in refused and "at its comma" in refused
    assert cli.resumed == []


@pytest.mark.parametrize("form", ["text", "events"])
def test_not_signed_in_and_exit_0_stops_the_run(project, cli, form):
    words = "Not logged in · Please run /login"
    project.step("20-b")
    cli.plays(f"echo {words}" if form == "text" else cli.says("resume", {"Resumed.": words}))
    run = cli.run(code=1)
    assert "not signed in" in run.json["reason"] and run.states == ["failed", "pending"]
    assert cli.resumed == [False]


@pytest.mark.parametrize("name", ["claude"])
def test_a_usage_limit_is_waited_out_until_its_reset(project, cli):
    # The reset is counted from the call, so that a slow machine cannot miss it.
    limit = 'sed "s/1798895010/$(($(date +%s) + 2))/" | tee "$OUT/said"'
    cli.plays(f"{cli.says('usage_limit')} | {limit}; exit 1", f'date +%s > "$OUT/again"; {cli.passes}')
    run = cli.run()
    reset = int(re.search(r'"resetsAt":(\d+)', (cli.out / "said").read_text())[1])
    assert int(cli.lines("again")[0]) >= reset and run.attempts() == [("run", "passed", None)]


def test_a_waiting_run_shows_until_when(project, cli):
    reset = datetime.now(UTC).replace(second=0, microsecond=0) + timedelta(days=2)
    said = {
        "codex": {"1:03 PM": reset.strftime("%b %dth, %Y %I:%M %p")},
        "claude": {"1798895010": str(int(reset.timestamp()))},
    }
    cli.plays(cli.replays("usage_limit", said[cli.name]))
    runner = cli.launch(TZ="UTC")
    run = cli.waiting()
    assert f"until {reset:%Y-%m-%d %H:%M}" in run["reason"] and "usage limit" in run["reason"]
    assert run["waiting_until"].startswith(f"{reset:%Y-%m-%dT%H:%M}")
    project.treadle("stop")
    project.finish(runner, 130)


@pytest.mark.parametrize("name", ["codex"])
def test_a_usage_limit_with_no_time_is_tried_at_growing_intervals(cli):
    limited = cli.replays("usage_limit", {" or try again at 1:03 PM": ""})
    cli.plays(*(f'date +%s >> "$OUT/times"; {turn}' for turn in (limited, limited, cli.passes)))
    run = cli.run()
    first, second, third = map(int, cli.lines("times"))
    assert second - first >= 2 and third - second >= 4
    assert run.attempts() == [("run", "passed", None)] and run.err.count("waiting: until") == 2


def test_an_unreachable_service_is_waited_for(project, cli):
    retries = f"{cli.says('unreachable')} | head -n 8"
    cli.plays(f'{retries}; until [ -e "$OUT/back" ]; do sleep 0.1; done; {cli.passes}')
    runner = cli.launch()
    assert "the service is unreachable" in cli.waiting()["reason"]
    (cli.out / "back").touch()
    assert project.finish(runner, 0).attempts() == [("run", "passed", None)]


@pytest.mark.parametrize("name", ["codex"])
def test_an_agent_that_stays_alive_after_its_final_event_is_ended(project, cli):
    project.step("10-a", verify="test -e a.txt")
    cli.plays(f"touch a.txt; {cli.passes}; sleep 300")
    assert cli.run().step()["proof"] == "checked" and project.processes() == []


@pytest.mark.parametrize("name", ["claude"])
def test_100_mb_with_no_newline_and_then_a_result(project, cli):
    cli.plays(f"head -c 100000000 /dev/zero | tr '\\0' x; {cli.passes}")
    # A small parent, since a child's peak memory starts at that of the process it was forked from.
    measure = "import os, sys; print(os.wait4(os.spawnvp(os.P_NOWAIT, 'treadle', sys.argv), 0)[2].ru_maxrss)"
    argv = [sys.executable, "-c", measure, "run", "plan", "--agent", cli.name]
    out = subprocess.check_output(argv, cwd=project.root, env=project.env, stdin=subprocess.DEVNULL)
    assert int(out.split()[-1]) * (1 if sys.platform == "darwin" else 1024) < 80e6
    step = project.status().step()
    log = Path(step["log"]).with_suffix(".jsonl").read_bytes()
    assert step["state"] == "passed" and len(log) < 20e6 and b"bytes cut here]" in log


def test_a_full_context_is_retried_in_a_fresh_conversation(project, cli):
    project.step("20-b", allow_empty=True, recovery={"retry": {"base_delay_ms": 0}})
    cli.plays(cli.passes, cli.replays("context"), cli.passes)
    assert cli.run().attempts("b") == [("run", "failed", "context_full"), ("retry", "passed", None)]
    assert cli.resumed == [False, True, False]


def test_a_lost_conversation_is_started_anew(project, cli):
    project.step("20-b", allow_empty=True)
    cli.plays(cli.passes, cli.replays("unknown_resume_id"), cli.passes)
    run = cli.run()
    assert run.attempts("b") == [("run", "passed", None)] and "no longer has its conversation" in run.err
    assert cli.resumed == [False, True, False]


@pytest.mark.parametrize("name", ["claude"])
@pytest.mark.parametrize(
    ("case", "denied"),
    [
        ("permission_denied", "$ python3 -m unittest"),
        ("sandbox", "touch: cannot touch '../outside.txt': Read-only file system"),
    ],
)
def test_a_failure_lists_the_denied_actions(project, cli, case, denied):
    project.step("10-a")
    cli.plays(cli.replays(case, {"Done.": REPORT}))
    assert f"(denied to the agent: {denied})" in cli.run(code=1).json["reason"]


def test_a_sandboxs_placeholders_are_removed_and_the_users_files_are_not(project, cli):
    made = {
        "codex": "mkdir .codex .agents",
        "claude": "mkdir .claude; (umask 222; touch .bashrc .claude/hooks .git/config.lock)",
    }
    project.step("10-a", allowed_paths=["a.txt", ".keep"])
    project.commit({".aws/config": "mine"})
    cli.plays(f"{made[cli.name]}; touch a.txt .keep; {cli.passes}")
    cli.run()
    assert project.files() == [".keep", "a.txt"] and not (project.root / ".git/config.lock").exists()
    assert sorted(path.name for path in project.root.glob(".*")) == [".aws", ".git", ".keep"]
