"""`review: AGENT`: a second agent can fail a step, and do nothing else."""

import pytest
from harness import script

from treadle.checks.verdict import read_verdict


@pytest.mark.parametrize(
    ("message", "verdict"),
    [
        ("Fine.\r\nVERDICT: PASS\r\n", "pass"),
        ("**Verdict:** pass.", "pass"),
        ("```\nVERDICT: PASS\n```", "pass"),
        ("- VERDICT: FAILED, no tests\nVERDICT: PASS", "fail"),
        ("VERDICT: PASS\nBut a.py crashes.", None),
        ("VERDICT: PASS if the test is added", None),
        ("> VERDICT: PASS", None),
        ("+VERDICT: PASS", None),
        ("STATUS: BLOCKED\nVERDICT: PASS", None),
        ("STATUS: PASS\nNEXT_PROMPT_SAFE: yes", None),
        ("", None),
    ],
)
def test_reading_a_verdict(message, verdict):
    assert read_verdict(message) == verdict


def test_findings_become_a_repair_and_the_proof_stays_claimed(project):
    verdict = "grep -q 2 a.txt && echo 'VERDICT: PASS' || printf 'a.txt lacks a two\\nVERDICT: FAIL'"
    script(project.bin / "critic", f'cat > "$OUT/review"; {verdict}')
    does = "echo $TREADLE_ATTEMPT > a.txt; echo 'Trust me.'"
    project.step("10-a", does, review="cmd:critic", acceptance_criteria=["It counts to two"])
    run = project.run()
    assert run.attempts() == [("run", "failed", "review"), ("repair", "passed", None)]
    assert run.step()["proof"] == "claimed" and "a.txt lacks a two" in project.prompt("a", 2)
    asked = (project.outside / "review").read_text()
    assert "It counts to two" in asked and "> +2" in asked and "Trust me" not in asked
