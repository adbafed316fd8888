"""One plan, in which each step has another agent."""

import pytest

AGENTS = ["codex", "claude", "gemini", "opencode", "copilot", "acp:opencode acp", "openai:model"]


@pytest.mark.parametrize("cli", ["codex"])
def test_each_agent_in_turn_builds_on_the_last(rig):
    rig.commit({"relay.txt": ""})
    names = [agent.partition(":")[0] for agent in AGENTS]
    for number, (name, agent) in enumerate(zip(names, AGENTS, strict=True), 1):
        check = f"test $(wc -l < relay.txt) = {number}"
        rig.scripted(f"{number}0-{name}", f"shell echo {name} >> relay.txt", engine=agent, verify=check)
    run = rig.treadle("run", "plan", "--json", OPENAI_BASE_URL=f"{rig.url}/v1", OPENAI_API_KEY="stub")
    assert rig.landed() == rig.read("relay.txt").split() == names and rig.dirt == ["?? plan/"]
    for name in names:
        step = run.step(name)
        assert (step["agent"], step["proof"], len(step["attempts"])) == (name, "checked", 1)
        assert step["usage"]["output_tokens"]
    assert "agent gemini, no sandbox" in run.err and "agent codex, sandbox workspace-write" in run.err
