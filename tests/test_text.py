"""Text stays text, secrets stay in, and size is no problem."""

import random

import psutil
import pytest
from harness import PASS

from treadle.checks.report import read_report
from treadle.process.secrets import Secrets

TOKEN = "tok-4f9a1c7e55d2b8"


@pytest.mark.parametrize("path", ["plan", "plan/10-a.md"])
def test_an_agent_that_repeats_its_prompt_has_reported_nothing(project, path):
    project.step("10-a", type="review", body="End with:\n\nSTATUS: PASS\nNEXT_PROMPT_SAFE: yes\n")
    run = project.treadle("run", path, "--agent", "cmd:cat", "--json", code=1)
    assert run.attempts() == [("run", "failed", "missing_report")] and project.landed() == []


def test_an_agent_that_is_not_signed_in_and_exits_0_stops_the_run(project):
    project.step("10-a", "echo 'Not logged in · Please run /login'; exit 0", verify="true")
    project.step("20-b")
    assert "not signed in" in project.run(code=1).json["reason"]
    assert project.calls == ["a"]


def test_a_3_mb_prompt_arrives_whole(project):
    body = "größe $(touch marker) `x`\n" * 120_000
    project.step("10-a", body=body)
    project.run()
    assert body in project.prompt("a") and not (project.root / "marker").exists()


def test_100_mb_with_no_newline_passes_in_bounded_memory(project):
    flood = "head -c 100000000 /dev/zero | tr '\\0' '\\377'"
    project.step("10-a", f"touch a; {flood}; echo; {PASS}; exit")
    runner = project.launch()
    peak = 0
    while runner.poll() is None:
        peak = max(peak, psutil.Process(runner.pid).memory_info().rss)
    with open(project.finish(runner, 0).step()["log"], "rb") as file:
        log = file.read()
    assert peak < 80 << 20
    assert len(log) < 20 << 20 and b"bytes cut here]" in log and b"STATUS: PASS" in log


def test_a_secret_is_in_no_log_journal_report_prompt_or_commit(project):
    check = "echo $DEMO_TOKEN; test $TREADLE_ATTEMPT = 9"
    project.step("10-a", 'touch a; echo "Failure summary: $DEMO_TOKEN"; echo $DEMO_TOKEN >&2', verify=check)
    shown = project.run("--verify", f"true {TOKEN}", code=1, DEMO_TOKEN=TOKEN).text
    shown += "".join(project.treadle(command).text for command in ("status", "logs", "events", "diff"))
    stored = b"".join(path.read_bytes() for path in project.state.rglob("*") if path.is_file())
    assert "[masked:DEMO_TOKEN]" in shown and "[masked:DEMO_TOKEN]" in project.prompt("a", 2)
    assert TOKEN not in shown + project.git("log", "--all", "-p") + stored.decode(errors="replace")
    assert TOKEN not in project.prompt("a", 2)


def test_a_change_that_adds_a_secret_fails_at_once(project):
    project.step("10-a", 'echo "key = $DEMO_TOKEN" > settings.py', verify="true")
    run = project.run(code=1, DEMO_TOKEN=TOKEN)
    assert run.attempts() == [("run", "failed", "secret")] and project.landed() == []
    assert run.step()["ref"] in run.json["reason"] and "unmasked copy" in run.json["reason"]
    assert TOKEN not in run.text + project.treadle("diff", DEMO_TOKEN=TOKEN).text


def test_paths_short_values_and_what_the_repository_has_already_are_no_leak(project):
    project.commit({"fixture.txt": f"{TOKEN}\n"})
    project.step("10-a", "echo $SSH_KEY $SHORT_TOKEN >> fixture.txt")
    project.run(DEMO_TOKEN=TOKEN, SSH_KEY="/home/me/.ssh/id_ed25519", SHORT_TOKEN="abc")


def test_masking_does_not_depend_on_where_a_stream_is_split():
    dice = random.Random(7)
    secrets = Secrets({"A_KEY": "aab" * 5, "B_TOKEN": 'quo"ted-secret'})
    for _ in range(300):
        text = "".join(dice.choices(["aab" * 5, 'quo\\"ted-secret', "aab", "a", "q", "\n"], k=12))
        out, data = bytearray(), text.encode()
        stream = secrets.stream(out.extend)
        while data:
            size = dice.randint(1, 20)
            stream(data[:size])
            data = data[size:]
        stream.close()
        assert out.decode() == secrets.mask(text)


def test_escape_codes_from_agents_and_checks_never_reach_the_terminal(project):
    hostile = "printf '\\033]0;title\\007\\033[2J[/x]'"
    project.step("10-a", f"touch a; {hostile}; echo", verify=f"{hostile}; false")
    shown = (
        project.treadle("run", "plan", "--agent", project.agent, code=1).text + project.treadle("logs").text
    )
    assert "\x1b" not in shown and "\x07" not in shown and "[/x]" in shown


@pytest.mark.parametrize("dress", ["**{}: {}**", "- **{}:** {}", "1. __{}__: _{}_", "## {}: {}"])
def test_a_dressed_up_report_counts_as_bad_news_but_not_as_a_pass(dress):
    assert read_report(dress.format("STATUS", "BLOCKED")).bad_news == "STATUS: BLOCKED"
    assert read_report(dress.format("NEXT_PROMPT_SAFE", "no")).bad_news == "NEXT_PROMPT_SAFE: no"
    assert read_report(dress.format("BAIL", "why")).bad_news
    good = read_report(f"{dress.format('STATUS', 'PASS')}\n{dress.format('NEXT_PROMPT_SAFE', 'yes')}")
    assert not good.passes and not good.bad_news
