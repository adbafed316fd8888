"""The prompt of an attempt. No line that is added here would be read as a completion marker."""

from collections.abc import Callable, Mapping, Sequence
from textwrap import indent

from treadle.checks.site import Result
from treadle.engine.decide import Failure
from treadle.engine.progress import Progress
from treadle.plan.model import Step

_OWNERSHIP = """# Commit Ownership

Leave your changes in the working tree. Do not commit, switch branch or otherwise move HEAD: \
the runner commits the work once it has passed."""

_REPORT = """# Required Completion Report

End your final message with two plain lines, each given once, without bullets or bold:

- STATUS: PASS if the task is complete, else PARTIAL or BLOCKED in place of PASS
- NEXT_PROMPT_SAFE: yes if later tasks can build on your work, else no in place of yes

If the task is not complete, say why above those lines. Use these labels, each at the start of a line, \
where they apply: "Failure category:" (product-test, environment-capability, path-policy, worker-crash or \
cancellation), "Failure summary:", "Feature evidence:" and "Blocking checks:" (both followed by bullets), \
"Evidence report:" (a path) and "Next action:"."""

_GATE = """# Capability-Gate Outcome

This task records that a capability is missing. When you have recorded it, give the status BLOCKED, and \
say no for the next prompt. No other report is accepted."""

_CONTINUE = (
    "# Continue\n\nYour last turn on this task was cut short. See what is done already, and finish it."
)


def first_prompt(step: Step, mask: Callable[[str], str] = str) -> str:
    """The user's own text goes as it is. What treadle adds to it is masked."""
    parts = [*step.preamble, step.body]
    if step.report != "optional":
        if step.checks:
            listed = "\n".join(indent(f"- {check}", "  ").lstrip() for check in step.checks)
            parts.append(
                f"# Checks\n\nWhen you are done, the runner runs these. All must pass.\n\n{mask(listed)}"
            )
        parts += [_OWNERSHIP] if step.commit is not None else []
        parts += [_REPORT, _GATE] if step.report == "gate" else [_REPORT]
    return _join(parts)


def prompt(step: Step, progress: Progress, reports: Mapping[str, str], mask: Callable[[str], str]) -> str:
    parts = [first_prompt(step, mask)]
    parts += [f"# Report of the Earlier Task {name}\n\n{_quoted(text)}" for name, text in reports.items()]
    parts += [mask(progress.advice)] if progress.advice else []
    parts += [_CONTINUE] if progress.kind == "resume" or progress.waited else []
    return _join(parts)


def retry_advice(count: int, failure: Failure) -> str:
    return (
        f"# Recovery Attempt\n\nThis is recovery attempt {count}. Any changes so far are still in the "
        f"working tree. The previous attempt ended with this failure:\n\n{_quoted(failure.text)}"
    )


def repair_advice(count: int, failure: Failure, failed: Sequence[Result]) -> str:
    parts = [
        "# Validation Repair Attempt\n\n## Repair Instructions\n\n"
        f"This is repair {count}. The work so far is in the "
        "working tree, and did not pass. Keep it, and fix only what is unmet. Do not weaken, skip or delete "
        f"a check to make it pass.\n\n{_quoted(failure.text)}"
    ]
    for result in failed:
        parts.append(f"Failed:\n\n{_quoted(result.check)}")
        parts += [f"The end of its output:\n\n{_quoted(result.output)}"] if result.output else []
    return "\n\n".join(parts)


def _quoted(text: str) -> str:
    return indent(text, "> ", lambda _: True)


def _join(parts: list[str]) -> str:
    """A blank line between parts, and each part as it is."""
    return "".join(part + "\n" * (2 - part.endswith("\n") - part.endswith("\n\n")) for part in parts[:-1]) + (
        parts[-1] if parts[-1].endswith("\n") else parts[-1] + "\n"
    )
