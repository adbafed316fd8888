"""The simulated agent's script, and the recovery table as it plays out in a run."""

import json

import pytest

import treadle

pytest_plugins = ["inprocess"]

GOOD, WRONG = ({"writes": [{"path": path}]} for path in ("good", "wrong"))


def play(project, attempts, resume=(), retry=None, repair=None, verify="test -f good", **recovery):
    recovery |= {"retry": {"base_delay_ms": 0, **(retry or {})}, "repair": repair or {}}
    keys = {"verify": verify} if verify else {"allow_empty": True}
    keys |= {"id": "a", "simulate": {"attempts": attempts, "resume": resume}, "recovery": recovery}
    project.write("plan/10-a.md", f"---\n{json.dumps(keys)}\n---\nDo it.\n")  # YAML would use aliases
    [step] = treadle.run("plan", agent="simulated").steps
    return f"{' '.join(attempt.kind for attempt in step.attempts)}: {step.state}"


def error(kind="runtime_error", turn=None, **more):
    return {**(turn or {}), "error": {"kind": kind, **more}}


def test_writes_are_exact_and_land_even_when_the_turn_fails(here):
    writes = [
        {"path": "d/é", "text": "1"},
        {"path": "d/é", "text": "2\n", "append": True, "repo": "unknown"},
        {},
    ]
    attempts = [error(turn={"label": "Try", "writes": writes}, stderr="Oops"), {"writes": {"path": "good"}}]
    assert play(here, attempts) == "run retry: passed"
    assert (here.files(), here.read("d/é")) == (["d/é", "good", "simulated.out"], "12\n")
    log = "".join(text for _, text in treadle.logs())
    assert "Try" in log and "Oops" in log


NO_RETRY, NO_REPAIR = {"max_attempts": 0}, {"enabled": False}
SUCCESS, CHANGES, EXHAUSTION = (
    {f"trigger_on_{name}": False}
    for name in (
        "nominal_success_with_failed_verifier",
        "provider_failure_with_workspace_changes",
        "retry_exhaustion_with_workspace_changes",
    )
)
FINAL = {"class": "unknown", "retryable": True, "local_deterministic?": True}
TABLE = {
    "no script": ([], {"verify": None}, "run: passed"),
    "repair": ([WRONG, GOOD], {}, "run repair: passed"),
    "repairs run out": ([WRONG], {}, "run repair repair: failed"),
    "fewer repairs": ([WRONG], {"repair": {"max_attempts": 1}}, "run repair: failed"),
    "repair is off": ([WRONG, GOOD], {"repair": NO_REPAIR}, "run: failed"),
    "no repair after success": ([WRONG, GOOD], {"repair": SUCCESS}, "run: failed"),
    "retry, then repair": ([error("provider_capacity"), WRONG, GOOD], {}, "run retry repair: passed"),
    "retries run out": ([error("rate_limit")] * 9, {}, "run retry retry retry: failed"),
    "a class's limit": (
        [error("rate_limit")] * 9,
        {"retry": {"class_attempts": {"provider_rate_limit": 1}}},
        "run retry: failed",
    ),
    "the cap on every class": (
        [error("provider_capacity"), GOOD],
        {"retry": {**NO_RETRY, "class_attempts": {"provider_capacity": 5}}},
        "run: failed",
    ),
    "checks override an error": ([error(turn=GOOD)], {}, "run: passed"),
    "an error with no checks": ([error(turn=GOOD)], {"verify": None}, "run retry: passed"),
    "repair after the retries": ([error(turn=WRONG), GOOD], {"retry": NO_RETRY}, "run repair: passed"),
    "or not": ([error(turn=WRONG), GOOD], {"retry": NO_RETRY, "repair": EXHAUSTION}, "run: failed"),
    "repair in place of a retry": ([error(turn=WRONG, recovery=FINAL), GOOD], {}, "run repair: passed"),
    "or neither": ([error(turn=WRONG, recovery=FINAL), GOOD], {"repair": CHANGES}, "run: failed"),
    "a suggested limit": (
        [error(recovery={"retryable": True, "suggested_max_attempts": 1, "suggested_delay_ms": 1})] * 9,
        {},
        "run retry: failed",
    ),
    "resume": ([error("transport_disconnect")], {"resume": [GOOD, WRONG]}, "run resume: passed"),
    "a scripted resume": ([error(recovery={"resumeable": True})], {"resume": GOOD}, "run resume: passed"),
    "resumes run out": (
        [error("protocol_error"), GOOD],
        {"resume": error("transport_exit")},
        "run resume resume retry: passed",
    ),
    "no resumes": ([error("transport_timeout"), GOOD], {"resume_attempts": 0}, "run retry: passed"),
    "the message sets no class": ([error("odd", message="cancelled"), GOOD], {}, "run retry: passed"),
    **{
        kind: ([error(kind, GOOD), GOOD], {}, "run: failed")
        for kind in ("user_cancelled", "approval_denied", "guardrail_blocked", "auth_error")
    },
    "bad news": ([{**GOOD, "messages": ["STATUS: BLOCKED"]}], {}, "run: blocked"),
    "only the last message counts": (
        [{**GOOD, "messages": ["STATUS: BLOCKED", "STATUS: PASS\nNEXT_PROMPT_SAFE: yes", " "]}],
        {"verify": None},
        "run: passed",
    ),
    "a missing report": ([{"messages": ["Done."]}], {"verify": None}, "run retry: passed"),
}


@pytest.mark.parametrize("row", TABLE)
def test_the_recovery_table(here, row):
    attempts, keys, expected = TABLE[row]
    assert play(here, attempts, **keys) == expected


def test_retries_back_off_up_to_the_longest_delay(here):
    retry = {"base_delay_ms": 100, "max_delay_ms": 300, "jitter": False}
    assert play(here, [*[error()] * 3, GOOD], retry=retry) == "run retry retry retry: passed"
    events = [event for event in next(treadle.events()) if event.type == "prompt.recovering"]
    assert [event.text.rpartition(" in ")[2] for event in events] == ["0.1 s", "0.2 s", "0.3 s"]
