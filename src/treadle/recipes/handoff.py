"""Acting on the `signal.json` that a handoff's agent has written."""

import shutil
from pathlib import Path
from typing import Literal

import msgspec


class _Signal(msgspec.Struct):
    exit_state: Literal["next-plan", "chain-done", "bail"]
    child_plan: str | None = None
    reason: str | None = None
    operator_followups: list[str] | None = None


def translate(folder: Path, done: Path, bail: Path) -> int:
    """1 if the loop has a plan to carry out. A bail is also `done`, so that nothing else in its pass runs."""
    try:
        signal = msgspec.json.decode((folder / "signal.json").read_text("utf-8-sig"), type=_Signal)
        print(": ".join(filter(None, (signal.exit_state, signal.reason))))
        if signal.operator_followups:
            print(tasks := "".join(f"- for a person: {task}\n" for task in signal.operator_followups), end="")
            (folder / "followups.md").write_text(tasks)
        if signal.exit_state == "next-plan":
            _hand_out(folder, signal)
            return 1
        if signal.exit_state == "bail":
            bail.write_text(signal.reason or "the handoff gave no reason")
        else:
            shutil.copyfile(folder / "boss-spec.md", folder / "plan.md")
    except (OSError, ValueError, msgspec.DecodeError) as error:
        bail.write_text(f"the handoff left no usable signal: {error}")
    done.write_text("done")
    return 0


def _hand_out(folder: Path, signal: _Signal) -> None:
    named = (folder / (signal.child_plan or "child-plan.md")).resolve()
    plan = named if named.is_relative_to(folder.resolve()) and named.is_file() else folder / "child-plan.md"
    if not (text := plan.read_bytes()).strip():
        raise ValueError(f"{plan.name} is empty")
    (folder / "plan.md").write_bytes(text)
    for name in ("plan-issue.txt", "plan-issue-number.txt"):  # they were the last plan's
        (folder / name).unlink(missing_ok=True)
    rolling = folder / "rolling-plan.md"
    (folder / "rolling-plan.before.md").write_bytes(rolling.read_bytes() if rolling.exists() else text)
