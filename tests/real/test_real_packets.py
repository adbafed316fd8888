"""Packets, agent control and steering through the real CLIs, inside their sandboxes."""

from harness import eventually
from packets import Packet


def prompts(rig, *directives, **keys):
    packet = Packet(rig, provider=rig.cli, model="opus" if rig.cli == "claude" else None)
    packet.prompt("01", body="".join(f"@stub {line}\n" for line in directives), **keys)
    return packet


def test_a_step_writes_and_commits_in_two_repositories(rig):
    checks = {"files_exist": ["a.txt", "data:b.txt"]}
    packet = prompts(
        rig, "write a.txt one", "shell touch ../data/b.txt", targets=["site", "data"], verify=checks
    )
    assert packet.run().attempts() == [("run", "passed", None)]
    assert (rig.files(), packet.data.files()) == (["a.txt"], ["b.txt"])


def test_an_agent_controls_its_loop_from_inside_the_sandbox(rig):
    code = """
        echo $PROMPT_RUNNER_PROMPT_ITERATION > n
        prompt_runner agent-control progress --cursor "row-$(cat n)" --summary going
        if grep -q 2 n; then treadle agent-control finish --reason done
        else prompt_runner agent-control repeat; fi
    """
    packet = prompts(
        rig, rig.program(code), agent_control={"completion_verify": {"contains": {"path": "n", "text": "2"}}}
    )
    run = packet.run()
    assert rig.landed() == ["01", "01"] and run.json["agent_control"]["progress"]["cursor"] == "row-2"


def test_a_steer_goes_on_in_the_same_conversation(rig):
    packet = prompts(
        rig, "say The first turn", "shell touch started; sleep 100", verify={"files_exist": "steered.txt"}
    )
    runner = rig.start("run", packet.folder, "--json")
    eventually((rig.root / "started").exists)
    packet.treadle("steer", "@stub write steered.txt yes")
    run = rig.finish(runner, 0)
    assert run.attempts() == [("run", "passed", None)] and rig.files() == ["started", "steered.txt"]
    assert "The first turn" in str(rig.requests("steered.txt")[0]) and rig.processes() == []


def test_a_packets_options_reach_the_model_and_the_view_shows_the_tools(rig):
    packet = prompts(
        rig,
        "shell echo seen-$((1 + 1))",
        system_prompt="Speak like a gardener",
        allowed_tools=["Read", "Write"],
    )
    shown = packet.treadle("run", "--log-mode", "studio", "--tool-output", "preview").out
    assert "▸ $ echo seen-" in shown and "seen-2" in shown
    assert "Speak like a gardener" in str(rig.requests()[0])
