"""The contract, for the agents that can be run for real, and what their modes allow."""

import pytest
from contract import FAULTS, Contract, Row, cases, play
from harness import script

#: OpenCode and Copilot retry the other faults for a minute. test_agents.py replays what they then printed.
AT_ONCE = {fault: FAULTS[fault] for fault in ("auth", "context", "unknown_model")}
AUTH = {"auth": FAULTS["auth"]}

ROWS = [
    Row("codex"),
    Row("claude"),
    Row("gemini", faults=FAULTS | {"quota": "usage_limit"}),
    Row("opencode", faults=AT_ONCE),
    Row("copilot", faults=AT_ONCE),
    Row("acp:gemini --acp", faults=AUTH),
    Row("acp:opencode acp", faults=AUTH),
    Row("openai:model", env={"OPENAI_BASE_URL": "{url}/v1", "OPENAI_API_KEY": "stub"}),
    Row("anthropic:model", env={"ANTHROPIC_BASE_URL": "{url}", "ANTHROPIC_API_KEY": "stub"}),
]


def pytest_generate_tests(metafunc):
    cases(metafunc, ROWS)


class TestReal(Contract):
    @pytest.fixture
    def cli(self, row):
        return row.agent

    @pytest.fixture
    def stage(self, rig, row):
        rig.env |= {name: value.format(url=rig.url) for name, value in row.env.items()}
        return rig


@pytest.mark.parametrize("cli", ["gemini", "opencode", "copilot", "acp:gemini --acp", "acp:copilot --acp"])
def test_read_only_changes_nothing(rig, cli):
    reply = play(rig, cli, "write a.txt a", "shell touch b.txt", "say Done.", sandbox="read-only").reply
    assert rig.dirt == [] and (reply.denied or cli == "opencode"), reply  # which hides those tools


@pytest.mark.parametrize("cli", ["gemini", "opencode", "copilot", "acp:gemini --acp", "acp:opencode acp"])
def test_its_file_tool_stays_in_the_workspace(rig, cli):
    reply = play(rig, cli, f"write {rig.outside}/beyond.txt a", "say Done.").reply
    assert not (rig.outside / "beyond.txt").exists(), reply


@pytest.mark.parametrize("cli", ["gemini", "opencode", "copilot"])
@pytest.mark.parametrize("sandbox", ["workspace-write", "danger-full-access"])
def test_it_has_no_web_tools_that_the_mode_does_not_ask_for(rig, cli, sandbox):
    play(rig, cli, "write a.txt a", "say Done.", sandbox=sandbox)
    tools = str([request.get("tools") for request in rig.requests()])
    assert rig.read("a.txt") == "a\n" and "web_search'" not in tools
    if cli != "copilot":  # which has the tool, and is refused each address
        assert ("'web_fetch'" in tools or "'webfetch'" in tools) == (sandbox == "danger-full-access")


@pytest.mark.parametrize("cli", ["copilot"])
def test_copilots_commands_run_in_its_sandbox_even_if_its_settings_offer_a_way_out(rig, cli):
    (rig.outside / "home/.copilot").mkdir()
    (rig.outside / "home/.copilot/settings.json").write_text('{"sandbox": {"allowBypass": true}}')
    script(rig.root / "work", f"touch inside.txt {rig.outside}/beyond.txt")
    play(rig, cli, "shell ./work", "say Done.")
    assert (rig.root / "inside.txt").exists() and not (rig.outside / "beyond.txt").exists()
    offered = [tool["function"] for request in rig.requests() for tool in request["tools"]]
    assert offered and "sandbox" not in str([[*tool["parameters"]["properties"]] for tool in offered]).lower()


@pytest.mark.parametrize("cli", ["gemini"])
def test_gemini_can_write_above_its_folder_in_a_repository_with_a_comma(rig):
    rig.commit({"src/a.txt": ""})
    rig.root = rig.root.rename(rig.outside / "mine, too")
    rig.scripted("10-a", "write ../top.txt a", working_directory="src")
    assert rig.run().attempts() == [("run", "passed", None)] and rig.read("top.txt") == "a\n"


@pytest.mark.parametrize("cli", ["opencode"])
def test_a_model_that_opencode_lacks_is_refused_before_the_run(rig):
    rig.scripted("10-a", "write a.txt a")
    assert "did you mean 'stub/model'" in rig.run("--model", "stub/modle", code=2).err


@pytest.mark.parametrize("cli", ["opencode:stub/model"])
def test_a_cost_budget_holds_only_where_opencode_has_the_price(rig):
    rig.scripted("10-a", "write a.txt a")
    rig.scripted("20-b", "write b.txt b")
    assert "the price of opencode:stub/model is not known" in rig.run("--max-cost", "1", code=2).err
    settings = rig.outside / "home/.config/opencode/opencode.json"
    priced = '"model": {"cost": {"input": 1000, "output": 1000}}'
    settings.write_text(settings.read_text().replace('"model": {}', priced))
    assert rig.run("--max-cost", "1", code=1).states == ["passed", "pending"]


@pytest.mark.parametrize("cli", ["acp:gemini --acp"])
def test_an_edit_out_of_scope_is_refused_when_it_is_asked_for(rig):
    rig.scripted("10-a", "write a.txt a", "write stray.txt b", allowed_paths=["a.txt"])
    assert rig.run().attempts() == [("run", "passed", None)] and rig.files() == ["a.txt"]
