"""Output that is longer than a log keeps."""

import json

import pytest

FLOOD = "head -c 20000000 /dev/zero | tr '\\0' x; echo"


@pytest.mark.parametrize(("wanted", "code"), [("in the middle", 0), ("nowhere", 1)])
def test_all_of_a_checks_output_is_searched(project, wanted, code):
    check = {"run": f"{FLOOD}; echo in the middle; {FLOOD}", "stdout_contains": wanted}
    project.step("10-a", does="touch a", verify={"commands": [check]})
    project.treadle("run", "plan", "--agent", project.agent, code=code)


def test_a_command_shows_its_start_and_its_end(project):
    stage = {"name": "loud", "type": "exec", "options": {"cmds": [f"echo first; {FLOOD}; echo last"]}}
    project.commit({"p.yaml": json.dumps({"stages": [stage]})})
    shown = project.treadle("run", "p.yaml", "--agent", project.agent).out
    assert "loud │ first" in shown and "bytes cut here]" in shown and "loud │ last" in shown
    assert len(shown) < 18_000_000
