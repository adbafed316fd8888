"""`watch`, on a real terminal."""

import random
import sqlite3
from contextlib import closing

import night
import pytest
from harness import eventually
from terminal import Terminal


@pytest.fixture
def terminal(project):
    made = Terminal(project)
    yield made
    made.close()


def answer(terminal, key, text=""):
    terminal.press(key)
    terminal.shows("esc cancel")
    if text:
        terminal.press("-l", text)
        terminal.shows(text)
    terminal.press("Enter")


@pytest.mark.parametrize("size", [(80, 24), (160, 50)])
def test_it_shows_steps_lanes_checks_diffs_and_all_runs(project, terminal, size):
    run = night.mixed(project)
    terminal.open("watch", size=size)
    terminal.shows("2 of 5 passed (1 checked, 1 claimed)", "needs your approval", "── deploy", "q quit")
    terminal.shows("lane 2")
    eventually(lambda: ("▏parse" in terminal.screen) == (size[1] > 24))
    terminal.press("Home", "2")
    terminal.shows("12 tests passed")
    terminal.press("Right")
    terminal.shows("parse.txt", "+ok")
    terminal.press("4", "z")
    terminal.shows("Attempt 2  repair, passed")
    terminal.tmux("resize-window", "-x", 20, "-y", 5)
    terminal.press("1")
    terminal.tmux("resize-window", "-x", size[0], "-y", size[1])
    terminal.press("Escape")
    terminal.shows("1 run, 0 live", run["id"])
    terminal.press("Enter")
    terminal.shows("── deploy")
    project.treadle("rm", run["id"], "--force")
    terminal.shows("no run has the id")
    terminal.press("q")
    terminal.shows("exit 0")


def test_a_pipeline_shows_its_commands_exits_and_is_approved(pipes):
    night.pipeline(pipes)
    terminal = Terminal(pipes)
    try:
        terminal.open("watch")
        terminal.shows("exit 1", "exit 0", "reviews/style", "── ship", "a approve")
        answer(terminal, "a")
        terminal.shows("c resume")
        answer(terminal, "c")
        terminal.shows("6 of 6 passed", "approved", "Next:")
    finally:
        terminal.close()


def test_no_flurry_of_keys_breaks_it(project, terminal):
    night.mixed(project)
    terminal.open("watch")
    terminal.shows("q quit")
    keys = ["Up", "Down", "End", "Left", "Right", "Escape", "Enter", "Enter", "PageDown", *"z3arxs"]
    chance = random.Random(8)
    for _ in range(150):
        terminal.press(*chance.choices(keys, k=chance.randint(1, 4)))
        terminal.tmux("resize-window", "-x", chance.randint(5, 140), "-y", chance.randint(2, 50))
    terminal.tmux("resize-window", "-x", 80, "-y", 24)
    # After an Escape that is still unread, it would be another key.
    eventually(lambda: terminal.press("C-q") or "exit 0" in terminal.screen, 300)


def test_a_run_is_steered_outlives_the_view_and_is_stopped(project, terminal):
    project.step("10-a", 'echo "call $(wc -l < "$OUT/calls")"; sleep 600')
    project.commit()
    runner = project.launch()
    project.wait_for("calls")
    terminal.open("watch")
    terminal.shows("call 1", "s steer")
    answer(terminal, "s", "use [x] and quit early")
    terminal.shows("call 2")
    assert "use [x] and quit early" in project.prompt("a")
    terminal.press("C-c")
    terminal.shows("exit 0")
    assert project.status().json["state"] == "running"
    terminal.tmux("respawn-pane", "-k")
    terminal.shows("x stop")
    answer(terminal, "x")
    assert project.finish(runner, 130).json["state"] == "stopped"
    terminal.shows(" stopped ", "c resume")


def test_it_approves_resumes_and_rejects(project, terminal):
    project.step("10-a", approve=True)
    project.step("20-b", approve=True)
    project.commit()
    project.run(code=3)
    terminal.open("watch")
    terminal.shows("a approve")
    terminal.press("a")
    terminal.shows("Approve a?", "a.txt")
    terminal.press("Escape")
    terminal.shows("r reject")
    assert project.status().step("a")["approval"]["state"] == "needed"
    answer(terminal, "a")
    terminal.shows("c resume")
    answer(terminal, "c")
    terminal.shows("1 of 2 passed", "needs your approval", "Next:")
    terminal.press("End")
    terminal.shows("r reject")
    answer(terminal, "r", "not like this")
    eventually(lambda: project.status().json["state"] == "failed")
    assert project.landed() == ["a"] and project.status().step("b")["approval"]["note"] == "not like this"


def test_markup_and_escape_codes_are_text_and_new_rows_appear(project, terminal):
    night.nasty(project)
    project.run()
    terminal.open("watch", size=(160, 50))
    for key, sign in enumerate(["=== attempt 1", "✓ cat", "<b>[i]é.txt", "Attempt 1"], 1):
        terminal.shows("q quit")
        terminal.press(key)
        terminal.shows(sign, "[bold red]x[/] [/nope] **b**", "\\x1b]0;pwned\\x07")
    assert "pwned" not in terminal.tmux("display-message", "-p", "#{pane_title}")
    with closing(sqlite3.connect(project.state / "journal.db")) as db, db:
        db.execute(
            """INSERT INTO steps (run, id, position, title, fingerprint, agent)
            SELECT run, 'review/2/[/fix]', -1, title, '', agent FROM steps"""
        )
    terminal.shows("· review/2/[/fix]", "── odd")
    terminal.press("Up")
    terminal.shows("── review/2/[/fix]")


@pytest.mark.parametrize(
    ("args", "shown"),
    [
        (["--plain"], ["WATCH", "exit 0"]),
        (["--interval", "900"], ["WATCH", "exit 0"]),
        (["nope"], ["no run has the id", "exit 2"]),
        ([], ["No runs yet"]),
    ],
)
def test_flags_keep_the_health_lines_and_no_run_is_no_crash(project, terminal, args, shown):
    if args:
        project.step("10-a")
        project.commit()
        project.run()
    terminal.open("watch", *args)
    terminal.shows(*shown)
