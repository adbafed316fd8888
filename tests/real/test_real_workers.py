"""A named worker whose agent is a real CLI, under a scheduler."""

from rig import DONE
from staff import Team


def test_a_task_is_checked_committed_and_submitted(rig):
    team = Team(rig, {"clerk": "../clerk", "auditor": "."}, paths={"allowed": ["*.txt"]})
    needs = "{sandbox: true, session_resume: true}"
    rig.commit({".ai/config.yaml": f"runtime: {{{rig.cli}: {{required_capabilities: {needs}}}}}"})
    front = "---\nverify: grep late fees.txt\n---\n"
    rig.write("tasks/fees.md", f"{front}@stub write fees.txt late\n@stub {DONE}\n")
    rig.treadle("task", "enqueue", "clerk", "tasks/fees.md")
    rig.treadle("scheduler", "run", "--drain")

    (evidence,) = team.ask("review", "show", "fees")["evidence"]
    assert (evidence["agent"], evidence["proof"]) == (rig.cli, "checked")
    assert evidence["changed_paths"] == ["fees.txt"] and evidence["usage"]["input_tokens"]
    assert rig.requests("Does what a clerk does.")
    rig.treadle("review", "accept", "fees", "auditor", "--reason", "Right")
    assert rig.landed("work/clerk/fees") == ["fees"] and not rig.landed("main")
    assert not rig.git("-C", "../clerk", "status", "--porcelain")
