"""A graph of thirty steps on three workers, in fair weather and in foul."""

import random
import signal

from farm import PATIENCE
from harness import Project, eventually

STEPS = [f"s{number}" for number in range(30)]
#: Only so many steps may finish as the file `allowed` says. The agent of a later one waits, and says where.
HOLD = """
turn=$(awk '!seen[$0]++' "$OUT/calls" | grep -nx "$TREADLE_STEP" | cut -d: -f1)
echo "$TREADLE_STEP $turn" > "$OUT/at-$TREADLE_WORKER"
while [ -e "$OUT/allowed" ] && [ "$turn" -gt "$(cat "$OUT/allowed")" ]; do sleep 0.2; done
"""


def write_graph(project):
    """Each step's file is made from those of the steps that it needs, so a wrong base shows in the tree."""
    chance = random.Random(9)
    for number, name in enumerate(STEPS):
        needs = sorted(chance.sample(STEPS[: number // 2], min(2, number // 6)))
        files = "".join(f" {need}.txt" for need in needs)
        does = f"{HOLD}\n(echo {name}; cat README.md{files}) >> {name}.txt"
        checks = {"verify": f"grep -qx {name} {name}.txt"} if number % 2 else {}
        project.step(f"{number + 10}-{name}", does, depends_on=needs, allowed_paths=[f"{name}.txt"], **checks)
    project.commit()


def local_tree(tmp_path, tools):
    local = Project(tmp_path / "local", tools)
    write_graph(local)
    local.run("-j", "3")
    return local.git("rev-parse", "HEAD^{tree}")


def test_three_workers_make_the_tree_that_a_local_run_does(farm, project, tmp_path, tools):
    write_graph(project)
    for name in ("ash", "elm", "oak"):
        farm.worker(name)
    run = farm.run("-j", "3")
    assert project.git("rev-parse", "HEAD^{tree}") == local_tree(tmp_path, tools)
    assert sorted(project.landed()) == sorted(project.calls) == sorted(STEPS)
    assert {call["worker"] for step in run.json["steps"] for call in step["calls"]} == {"ash", "elm", "oak"}
    assert [step["proof"] for step in run.json["steps"]] == ["claimed", "checked"] * 15
    assert project.dirt == [] and all(
        ref.startswith(f"refs/treadle/{run.json['id']}/") for ref in farm.refs()
    )
    assert "refs on" in project.treadle("clean").text and farm.refs() == []


def test_each_step_lands_once_whatever_is_killed_or_frozen(farm, project, server, tmp_path, tools):
    def allow(count):
        (project.outside / "next").write_text(str(count))
        (project.outside / "next").replace(project.outside / "allowed")

    def held(name, count):
        """Once `count` steps have landed, the step that a worker is in the middle of."""

        def step():
            at = project.outside / f"at-{name}"
            step, turn = (at.exists() and at.read_text().split()) or (None, 0)
            return len(project.landed()) == count and int(turn) > count and step

        return eventually(step, 300)

    write_graph(project)
    allow(5)
    project.env["TREADLE_WORKER_TIMEOUT"] = PATIENCE
    ash, elm, _ = (farm.worker(name) for name in ("ash", "elm", "oak"))
    run = farm.launch("-j", "3")

    killed = held("ash", 5)
    ash.kill()
    farm.worker("ash")
    eventually(lambda: project.calls.count(killed) == 2, 300)

    allow(11)
    outlasting = [held(name, 11) for name in farm.workers]
    run.kill()
    project.finish(run)
    allow(12)  # one of them ends while there is no coordinator
    run = project.start("resume", "--json")

    allow(17)
    frozen = held("elm", 17)
    assert [project.calls.count(step) for step in outlasting] == [1, 1, 1]
    elm.send_signal(signal.SIGSTOP)
    farm.worker("fir")  # the others will be held at later steps
    allow(23)  # its agent finishes, so that it has work to push when it wakes
    eventually(lambda: frozen in project.landed(), 300)
    elm.send_signal(signal.SIGCONT)

    eventually(lambda: len(project.landed()) == 23, 300)
    server.kill()
    allow(30)
    server.start()

    ended = project.finish(run, 0)
    assert sorted(project.landed()) == sorted(STEPS) and project.calls.count(frozen) == 2
    assert project.git("rev-parse", "HEAD^{tree}") == local_tree(tmp_path, tools)
    assert ended.states == ["passed"] * 30 and project.dirt == [] and elm.poll() is None
    assert all(ended.attempts(step) == [("run", "passed", None)] for step in STEPS)
