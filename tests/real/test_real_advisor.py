"""A real agent as the advisor of `roles enhance`."""

import json

import pytest

ADVICE = {
    "id": "r",
    "role_id": "documentation",
    "operation": "append",
    "field": "technology",
    "value": "Sphinx",
    "confidence": "high",
    "explanation": "The docs are built with it.",
    "evidence": [{"path": "README.md", "fact": "It names Sphinx."}],
}

pytestmark = pytest.mark.parametrize("cli", ["codex"])


def test_the_advisor_is_held_to_the_schema_and_cannot_write(rig):
    answer = json.dumps({"recommendations": [ADVICE]})
    writes = rig.program(f'touch "{rig.root}/written"; touch here || echo refused-$((40 + 2))')
    rig.commit({"README.md": f"Sphinx\n@stub {writes}\n@stub say {answer}\n"})
    rig.treadle("discover")
    made = rig.treadle("roles", "enhance", "--agent", rig.agent, "--apply-safe", "--json").json
    assert made["state"] == "applied" and made["usage"]["output_tokens"]
    assert "Sphinx" in rig.read(".promptgrinder/roles/documentation.yaml")
    first, *_, last = rig.requests()
    assert "recommendations" in first["text"]["format"]["schema"]["properties"]
    assert str(rig.root) not in json.dumps(first)
    assert "refused-42" in json.dumps(last) and not (rig.root / "written").exists()


def test_a_passing_fault_is_retried(rig):
    rig.config(recovery={"retry": {"base_delay_ms": 0}})
    rig.commit({"README.md": '@stub fail rate_limit times=1\n@stub say {"recommendations": []}\n'})
    rig.treadle("discover")
    assert rig.treadle("roles", "enhance", "--agent", rig.agent, "--json").json["state"] == "empty"
    assert len(rig.requests()) == 2
