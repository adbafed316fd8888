"""`draft`, and then `run`, through a real CLI."""

import json

from rig import DONE


def test_a_draft_is_made_read_only_and_then_runs(rig):
    task = f"Make hello.txt.\n@stub write hello.txt hello\n@stub {DONE}"
    step = {"id": "greet", "title": "Add a greeting", "task": task, "depends_on": []}
    step |= {"allowed_paths": ["hello.txt"], "verify": ["grep -q hello hello.txt"]}
    answer = json.dumps({"steps": [step]}).replace("\\", "\\\\")
    goal = f"Greet people.\n@stub shell touch meddled.txt\n@stub say {answer}"
    drafted = rig.treadle("draft", goal, "--agent", rig.agent, "--out", "plan", "--json").json
    assert drafted["rounds"] == 1 and drafted["usage"]["output_tokens"] > 0
    assert rig.dirt == ["?? plan/"] and rig.processes() == []
    rig.write("plan/00-specification.md", "Greet people.\n")  # the goal is the model's script too
    assert rig.run().step("greet")["proof"] == "checked" and rig.files() == ["hello.txt"]
