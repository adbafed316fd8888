"""Chains: a boss and its child runs, and handoffs that run their steps inline."""

import json
import random
import signal
import subprocess

import pytest
from harness import eventually, script
from hub import has_worktree

BAILS = 'echo "BAIL: security: not that way"; exit'
WAITS = 'touch "$OUT/started"; until [ -e "$OUT/go" ]; do sleep 0.1; done'
CHAIN = """
    github_integration: %s
    stages:
      - name: chain
        type: loop
        max-iterations: 9
        body:
          - type: handoff
          - {type: child, in: {plan: file://session/plan.md}, options: {pipeline: %s}}
"""
SMALL = """
    stages:
      - type: resolve-plan-input
      - {type: implement, prompt: gremlins:implement_local.md}
"""
INLINE = {
    "older": """
        github_integration: true
        stages:
          - type: loop
            max-iterations: 5
            body:
              - type: gremlins:handoff
              - {type: sequence, body: [{include: gh-terse}]}
    """,
    "newer": """
        github_integration: true
        bootstrap:
          source: {plan: {type: [filepath, string]}}
          launch_cmds: ['gremlins:bind_artifact("artifact://plan.md", plan)']
        stages:
          - type: loop
            stop_when_exists: "artifact://{loop_iter}/done"
            body:
              - type: gremlins:handoff
              - {type: sequence, skip_if_exists: "artifact://{loop_iter}/done", body: [{include: gh-terse}]}
    """,
}


def goal(parts):
    return "--id=b", "--plan", f"# The goal\n\nParts: {parts}\n"


def outcomes(run):
    return [
        step["outcome"] for step in run.json["steps"] if step["id"].endswith("/child") and step["outcome"]
    ]


def small_chain(hub):
    hub.pipeline(SMALL, "small")
    hub.pipeline(CHAIN % ("false", "small"))


def test_three_children_bail_and_are_answered_by_resume_ack_and_skip(hub):
    hub.ci("echo SUCCESS")
    hub.config(verify="test -e README.md")
    hub.commit()
    hub.git("push", "origin", "main")
    hub.before("one", BAILS)
    hub.before("three", BAILS)
    hub.stage("review", '[ "$TREADLE_RUN" != b-2 ] || echo "BAIL: reviewer_requested_changes: ask"')
    hub.stage("address-chain", "echo x > polish.txt")
    run = hub.fly("boss", *goal("one two three"), code=3)
    assert run.json["bail_class"] == "security" and "not that way" in run.json["bail_detail"]

    calls, said = hub.calls, hub.treadle("resume", "b", code=3).text
    for verb in ("resume", "ack", "skip"):
        assert any(line.strip(" -").startswith(f"treadle {verb} b-1") for line in said.splitlines()), said
    assert hub.calls == calls and len(hub.treadle("list", "--json").json) == 2

    hub.before("one", "")
    assert hub.resume("b-1").json["parent_id"] == "b"
    assert hub.resume("b", code=3).json["bail_class"] == "reviewer_requested_changes"
    hub.origin("update-ref", "refs/heads/main", hub.pulls[-1]["headRefOid"])
    assert "treadle resume b" in hub.treadle("ack", "b-2").out
    assert "b-3" in hub.resume("b", code=3).json["bail_detail"]
    hub.treadle("skip", "b-3")
    run = hub.resume("b")
    assert outcomes(run) == ["landed", "landed-externally", "abandoned", "landed"]
    assert hub.tree() == ["one", "three-again", "two"] and "Parts: one" in hub.sent("review-chain")
    assert "set the key" in hub.artifact(run, "followups.md")
    hub.treadle("land", "b")
    assert hub.files() == ["polish.txt"] and hub.git("rev-parse", "HEAD^") == hub.origin("rev-parse", "main")
    assert not has_worktree(run)


def test_a_child_that_cannot_be_merged_halts_its_boss(hub):
    hub.ci('[ -e "$OUT/polled" ] && echo FAILURE || { touch "$OUT/polled"; echo SUCCESS; }')
    hub.pipeline(CHAIN % ("false", "gh-terse"))
    hub.git("checkout", "-b", "feature")
    assert "push it" in hub.go(None, *goal("one"), code=1).json["reason"]
    hub.git("push", "origin", "feature")
    run = hub.resume("b", code=3)
    assert "checks have failed" in run.json["bail_detail"] and "treadle resume b-1" not in run.text
    hub.ci("echo SUCCESS")
    hub.commit({".treadle/config.yaml": "jobs: 2\n"})
    hub.git("push", "origin", "feature")
    assert outcomes(hub.resume("b")) == ["landed"] and hub.tree("feature") == ["one"]


@pytest.mark.parametrize("how", ["stopped", "killed"])
def test_a_boss_that_ends_while_its_child_runs(hub, how):
    small_chain(hub)
    hub.before("one", WAITS)
    boss = hub.start("run", "p", "--agent=cmd:agent", *goal("one"))
    eventually((hub.outside / "started").exists, 120)
    hub.treadle("stop", "b") if how == "stopped" else boss.send_signal(signal.SIGKILL)
    boss.communicate()
    state = hub.treadle("status", "b-1", "--json").json["state"]
    assert state == ("stopped" if how == "stopped" else "running")
    again = hub.start("resume", "b", "--json")
    eventually(lambda: hub.treadle("status", "b", "--json").json["state"] == "running", 120)
    (hub.outside / "go").touch()
    assert outcomes(hub.finish(again, 0)) == ["landed"]
    assert hub.calls.count("implement") == (2 if how == "stopped" else 1)
    assert sorted(path.name for path in (hub.state / "runs").iterdir()) == ["b", "b-1"]


def test_a_boss_killed_again_and_again_starts_and_merges_each_child_once(hub):
    hub.ci("echo SUCCESS")
    hub.pipeline(CHAIN % ("true", "gh-terse"))
    chance, boss = random.Random(1), hub.start("run", "p", "--agent=cmd:agent", *goal("one two"))
    eventually(lambda: hub.calls, 120)
    for lap in range(60):
        try:
            boss.wait(chance.uniform(0.3, 1.5) + lap / 10)
        except subprocess.TimeoutExpired:
            boss.kill()
        if hub.finish(boss).code == 0:
            break
        boss = hub.start("resume", "b")
    else:
        hub.finish(boss, 0)
    assert [(pull["title"], pull["state"]) for pull in hub.pulls] == [
        ("Add one", "MERGED"),
        ("Add two", "MERGED"),
    ]
    assert outcomes(hub.treadle("status", "b", "--json")) == ["landed", "landed"] and len(hub.items) == 4


@pytest.mark.parametrize("answer", ["approve", "land"])
def test_a_person_takes_a_hand_in_a_child(hub, answer):
    hub.ci("echo SUCCESS")
    hub.pipeline("{github_integration: true, stages: [{include: gh-terse}, {type: approval}]}", "asks")
    run = hub.go(CHAIN % ("true", "asks"), *goal("one"), code=3)
    assert "treadle approve b-1" in run.step("chain/1/child")["failure_report"]["next_action"]
    hub.treadle("approve", "b-1")
    hub.resume("b-1")
    if answer == "land":
        hub.treadle("land", "b-1")
    assert outcomes(hub.resume("b")) == ["landed"] and hub.tree() == ["one"]
    hub.treadle("land", "b")
    assert hub.git("rev-parse", "HEAD") == hub.origin("rev-parse", "main")


def test_a_childs_spend_counts_toward_its_boss(hub):
    result = json.dumps({"type": "result", "result": "ok", "total_cost_usd": 1})
    script(hub.bin / "paid", f"agent >&2; echo '{result}'")
    hub.pipeline(SMALL + '      - {type: agent, prompt: "More.\\n"}', "small")
    hub.pipeline(CHAIN % ("false", "small"))
    paid = "--client=cmd:paid --output-format stream-json"
    run = hub.treadle("run", "p", paid, "--json", "--max-cost=3", *goal("one"), code=1)
    assert run.json["usage"]["cost_usd"] == 3 and "cost budget" in run.json["reason"]
    assert hub.calls[-1] == "implement"
    run = hub.resume("b", "--max-cost=9")
    assert run.json["usage"]["cost_usd"] == len(hub.calls) == 5 and outcomes(run) == ["landed"]


@pytest.mark.parametrize("github", ["false", "true"])
def test_local_children_build_on_each_other(hub, github):
    hub.before("two", "test -e one.txt || exit 1")
    run = hub.go(CHAIN % (github, "local"), *goal("one two"))
    assert outcomes(run) == ["landed", "landed"] and not (hub.root / "one.txt").exists()
    hub.treadle("land", "b")
    assert hub.git("log", "--format=%s").splitlines() == ["feat: Add two", "feat: Add one", "Set up"]
    assert hub.git("branch") == "* main" and not hub.items


@pytest.mark.parametrize("grammar", INLINE)
def test_an_inline_chain_stacks_its_pull_requests(hub, grammar):
    hub.ci("echo SUCCESS")
    run = hub.go(INLINE[grammar], *goal("one two"))
    found = [(pull["title"], pull["headRefName"], pull["baseRefName"]) for pull in hub.pulls]
    assert found == [("Add one", "topic", "main"), ("Add two", "topic-iter2", "topic")]
    assert "Closes #3" in hub.pulls[1]["body"] and hub.tree("topic") == ["one"]
    assert "Parts:" in hub.artifact(run, "plan.md")
    assert "2 stacked" in hub.treadle("land", code=2).err and has_worktree(run)


def test_a_handoff_with_no_usable_signal_bails(hub):
    small_chain(hub)
    assert "--plan" in hub.go(code=1).json["reason"]
    hub.stage("handoff", 'echo "{" > "$A/signal.json"')
    assert "no usable signal" in hub.go(None, *goal("one"), code=3).json["bail_detail"]
    hub.stage("handoff", """echo '{"exit_state": "bail", "reason": "ask Legal"}' > "$A/signal.json" """)
    assert hub.resume("b", code=3).json["bail_detail"] == "ask Legal" and "implement" not in hub.calls
