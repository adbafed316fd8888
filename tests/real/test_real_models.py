"""Codex's catalog, and the real CLIs as reviewers."""

import pytest
from harness import Project


@pytest.mark.parametrize("cli", ["codex"])
def test_the_catalog_is_read_and_binds_only_its_own_provider(rig):
    rig.step("10-a", engine="codex:no-such")
    assert "may not cover your provider" in rig.treadle("validate", "plan").text
    config = rig.codex_home / "config.toml"
    config.write_text(config.read_text().replace('model_provider = "stub"', ""))
    said = rig.treadle("validate", "plan", code=2).err
    assert "does not offer the model 'no-such'" in said
    listed = said.partition("choose from: ")[2].partition(",")[0]
    rig.write("plan/shot.png", "")
    rig.step("10-a", engine=f"codex:{listed}", images=["shot.png"], verify="true")
    assert listed and "warning" not in rig.treadle("validate", "plan").text


def test_a_reviewer_cannot_write_and_its_usage_is_its_own(rig):
    body = f"@stub {rig.program('echo mine > a.txt')}\n@stub say Fine.\\nVERDICT: PASS\n"
    rig.step("10-a", body=body, engine=Project.agent.fget(rig), review=rig.cli)
    run = rig.treadle("run", "plan", "--json")
    assert rig.git("show", "HEAD:a.txt") == "a" and not [ref for ref in rig.kept() if "aside" in ref]
    work, review = run.step()["calls"]
    assert (work["agent"], review["agent"], review["purpose"]) == ("cmd:agent", rig.cli, "review")
    assert review["model"] and review["usage"]["input_tokens"] == run.json["usage"]["input_tokens"] == 2000
    assert rig.litter() == ["plan/"]
