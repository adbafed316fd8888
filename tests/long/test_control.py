"""An agent's control of its step, and a person's control of a live run."""

import re

import pytest
from harness import eventually
from staff import gate, let_through

DONE = {"completion_verify": {"files_exist": ["done"]}}
N = "$PROMPT_RUNNER_PROMPT_ITERATION"
HOLD = 'touch "$OUT/there"; until [ -f "$OUT/go" ]; do sleep 0.02; done'


def controlled(packet, *does, **control):
    packet.manifest(agent_control=DONE | control)
    for number, code in enumerate(does, 1):
        packet.prompt(f"{number:02}", does=code)
    return ("--provider", packet.site.agent)


def test_each_iteration_commits_and_a_finish_must_be_proved(packet):
    does = f"""
        echo {N} > n
        case {N} in
            1) prompt_runner agent-control progress --cursor row-9 --summary going
               treadle agent-control repeat;;
            2) prompt_runner agent-control finish --reason "too soon";;
            3) touch done; prompt_runner agent-control finish --reason "all there";;
        esac
    """
    flags = controlled(packet, does, "")
    run = packet.run(*flags)
    assert run.states == ["passed", "skipped"] and packet.site.landed() == ["01"] * 3
    assert len(run.step()["commits"]) == 3 and "+3" in packet.treadle("diff").out
    assert "iteration 3 of at most 20" in packet.site.prompt(
        "01", 3
    ) and "files_exist: site:done" in packet.site.prompt("01", 3)
    progress = run.json["agent_control"]["progress"]
    assert (progress["cursor"], progress["iteration"], progress["stale"]) == ("row-9", 1, True)
    assert "row-9" in packet.treadle("status").out
    assert packet.run(*flags).states == ["passed", "skipped"] and len(packet.site.calls) == 3


@pytest.mark.parametrize(
    ("does", "control", "code", "reason", "calls"),
    [
        ("", {}, 0, None, 1),
        ("", {"default_action": "repeat"}, 1, "iteration_limit", 2),
        ("treadle agent-control finish --reason x", {}, 1, "finish_rejected", 2),
        ("treadle agent-control stop-blocked --reason 'no key'", {}, 3, "no key", 1),
        (
            'echo \'{"action": "finish", "token": "x"}\' > "$PROMPT_RUNNER_AGENT_CONTROL_FILE"',
            {},
            1,
            "invalid_request",
            1,
        ),
    ],
)
def test_how_a_controlled_step_ends(packet, does, control, code, reason, calls):
    run = packet.run(*controlled(packet, does, max_iterations=2, **control), code=code)
    assert reason is None or reason in run.json["reason"]
    assert len(packet.site.calls) == calls


def test_a_second_wrong_or_stale_request_is_refused(packet):
    does = f"""
        try() {{ "$@" > /dev/null 2>&1; echo $? >> "$OUT/exits"; }}
        if [ {N} = 1 ]; then
            echo $PROMPT_RUNNER_AGENT_CONTROL_TOKEN > "$OUT/token"
            try env PROMPT_RUNNER_AGENT_CONTROL_TOKEN=wrong treadle agent-control continue
            try treadle agent-control finish
            try treadle agent-control repeat
            try treadle agent-control continue
        else
            try env PROMPT_RUNNER_AGENT_CONTROL_TOKEN=$(cat "$OUT/token") treadle agent-control repeat
        fi
    """
    packet.run(*controlled(packet, does))
    assert (packet.site.outside / "exits").read_text().split() == ["1", "1", "0", "1", "1"]
    assert len(packet.site.calls) == 2
    packet.treadle("agent-control", "continue", code=1)


def test_a_slice_iterates_too_across_a_kill_and_a_repair_discards_the_directive(project):
    does = f"""
        echo {N} > n
        case {N}-$TREADLE_ATTEMPT in
            1-1) treadle agent-control blocked --reason x; echo bad > n;;
            1-2) treadle agent-control repeat;;
            2-3) {HOLD};;
        esac
    """
    project.step("10-a", does, agent_control=DONE, verify="grep -q '[12]' n")
    runner = project.launch()
    project.wait_for("there")
    runner.kill()
    runner.wait()
    assert len(project.run().step()["commits"]) == 2 and project.read("n") == "2\n"


def test_a_steer_interrupts_and_is_recorded_and_bounded(project):
    does = f'grep -q "use tabs" "$OUT/prompt-a-1" && touch a && exec "$OUT/does/b"; {HOLD}'
    project.step("10-a", does, recovery={"max_steers": 1})
    project.does("b", 'touch "$OUT/steered"; until [ -f "$OUT/go" ]; do sleep 0.02; done')
    runner = project.launch()
    project.wait_for("there")
    project.treadle("control", "steer", "plan", "use tabs", "--author", "Ada")
    project.wait_for("steered")
    assert "max_steers" in project.treadle("steer", "again", code=2).err
    (project.outside / "go").touch()
    run = project.finish(runner, 0)
    assert run.attempts() == [("run", "passed", None)] and run.step()["steer_count"] == 1
    assert "not live" in project.treadle("steer", "late", code=2).err
    log = project.treadle("control", "log").out.splitlines()
    assert len(log) == 3 and "steer by Ada: use tabs" in log[0] and "refused" in log[1]


@pytest.mark.parametrize("persist", [[], ["--persist"]])
def test_an_amendment_applies_at_the_next_verify(project, persist):
    text = "---\nid: a\n# mine\nverify:\n  files_exist:  # both\n    - a\n---\nWork.\n"
    project.commit({"plan/10-a.md": text})
    project.does("a", f"touch a; [ $TREADLE_ATTEMPT = 1 ] || touch b; {HOLD}")
    runner = project.launch()
    project.wait_for("there")
    project.treadle("amend", "a", "--add-file", "b", "--reason", "forgot", "--author", "Ada", *persist)
    (project.outside / "go").touch()
    assert [kind for kind, _, _ in project.finish(runner, 0).attempts()] == ["run", "repair"]
    assert project.files() == ["a", "b"]
    assert project.read("plan/10-a.md") == (text.replace("- a\n", "- a\n    - b\n") if persist else text)
    (made,) = project.treadle("control", "contract", "plan", "a", "--json").json["amendments"]
    assert (made["author"], made["reason"], made["timing"]) == ("Ada", "forgot", "pre_verify")
    project.run()


def test_a_relaxed_contract_gives_edited_checks_and_does_not_outlive_its_run(packet):
    packet.prompt("01", verify={"files_exist": "01.txt", "commands": ["false"]})
    packet.treadle("control", "amend", ".", "1", "--add-command", "true", "--reason", "before any run")
    packet.run(code=1)
    relax = ("control", "relax", ".", "01", "--drop", "commands", "--reason", "flaky")
    assert "--confirm" in packet.treadle(*relax, code=2).err
    assert "- false" in packet.treadle(*relax, "--confirm").out
    packet.treadle("verify")
    assert packet.run().step()["proof"] == "edited-checks"
    assert len(packet.treadle("control", "log", "--json").json) == 2
    packet.run("--fresh", code=1)


def test_watch_prints_one_line_and_its_flags_set_the_exit(packet):
    packet.prompt("01", does=f"touch a; {HOLD}")
    assert "runner=DOWN prompt=none" in packet.treadle("watch", "--once").out
    runner = packet.site.start("run", packet.folder, "--provider", packet.site.agent)
    packet.site.wait_for("there")
    line = packet.treadle("watch", "--once", "--require-running", "--require-progress").out
    assert re.fullmatch(r"\S+ \S+ runner=UP prompt=01 quiet=\d+min repos=2 dirty=1 commits=2\n", line)
    assert (
        "progress_stale"
        in packet.treadle("watch", "--require-progress", "--progress-timeout", "0", code=1).out
    )
    runner.kill()
    runner.wait()
    assert packet.treadle("watch", "--once", "--json", "--require-running", code=1).json["flags"] == [
        "runtime_unhealthy",
        "not_running",
    ]


def test_levels_of_detail(packet):
    packet.prompt("01", {"writes": [{"path": "a", "text": "new line"}], "messages": ["thinking aloud"]})
    compact = packet.treadle("run", "--all").out
    assert "1 file changed" in compact and "thinking aloud" not in compact
    packet.prompt("01", {"writes": [{"path": "b", "text": "new line"}], "messages": ["thinking aloud"]})
    studio = packet.treadle("run", "--all", "--log-mode", "studio", "--diff", "full").out
    assert "│ thinking aloud" in studio and "▸ write b" in studio and "+new line" in studio
    assert "01: tool: write b" in packet.treadle("run", "--all", "--log-mode", "verbose").out
    assert "cannot be 'loud'" in packet.run("--log-mode", "loud", code=2).err


def test_view_changes_the_detail_of_a_live_run(project):
    project.step("10-a", f"echo early; {HOLD}; touch a; echo late; {gate('late')}")
    runner = project.launch()
    project.wait_for("there")
    eventually(lambda: project.status().step()["activity"] == "early")
    project.treadle("control", "view", "--log-mode", "studio")
    (project.outside / "go").touch()
    eventually(lambda: project.status().step()["activity"] == "late")
    let_through(project, "late")
    shown = project.finish(runner, 0).err
    assert "│ late" in shown and "early" not in shown


def test_widening_the_changed_paths_is_a_relaxation_and_persisting_keeps_comments(packet):
    front = "verify:\n  changed_paths_only: 'a # b' # the page\nsimulate: {attempts: [{writes: [{path: b}]}]}"
    packet.write("prompts/01_a.prompt.md", f"---\n{front}\n---\nWork.\n")
    packet.run(code=1)
    packet.treadle("amend", "1", "--add-path", "b", "--reason", "needed", "--persist")
    assert packet.run().step()["proof"] == "edited-checks"
    edited = "  # the page\n  changed_paths_only:\n  - 'a # b'\n  - b\n"
    assert edited in (packet.folder / "prompts/01_a.prompt.md").read_text()
