"""An agent's final message. Whatever surrounds bad news, it is never a pass."""

import json
import random

from treadle.checks.report import read_failure_report, read_report, without_echo
from treadle.checks.verdict import read_verdict

GOOD = "STATUS: PASS\nNEXT_PROMPT_SAFE: yes"
BAD = [("STATUS", "BLOCKED"), ("STATUS", "PARTIAL"), ("STATUS", "blocked"), ("NEXT_PROMPT_SAFE", "no")]
DRESS = ["{}: {}", "**{}:** {}", "- {}: `{}`", "1. **{}**: {}.", "## {}: {}", "`{}: {}`", "\t{} : {} (why)"]
PIECES = [GOOD, "STATUS:", "BAIL: ", "VERDICT: PASS", "Next action:", "Blocking checks:", "\n- ", "\n  * "]
PIECES += ["**", "`", "_", "\r", "\x85", "\u2028", "\xa0", "\ufeff", "1.", "\x1b[31m"]


def check(data):
    dice, text = random.Random(data), data.decode(errors="replace")
    report = read_report(text)
    assert not (report.passes and report.closes_gate) and report.flaw
    json.dumps(read_failure_report(text))
    at, bad = dice.randrange(len(text) + 1), dice.choice(DRESS).format(*dice.choice(BAD))
    message = f"{text[:at]}\n{bad}\n{text[at:]}\n{GOOD}"
    assert read_report(message).bad_news
    assert read_verdict(f"{message}\nVERDICT: PASS") != "pass"
    assert read_verdict(f"{text[:at]}\nVERDICT: FAIL\n{text[at:]}\nVERDICT: PASS") == "fail"
    assert read_report(f"{text}\nBAIL: other: why\n").bad_news
    # The text as a prompt, which the agent may repeat before it answers.
    for echo in ("", text):
        assert read_report(without_echo(f"{echo}\n{bad}\n", text)).bad_news or bad.strip() in text
