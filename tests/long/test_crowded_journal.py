"""Sixteen commands at once against one journal."""

import sqlite3
from contextlib import closing

from harness import Project

STEPS = ["a", "b", "c", "d"]


def test_sixteen_commands_at_once(project, tools):
    others = [Project(project.outside, tools, f"repo {number}") for number in range(12)]
    for repo in (project, *others):
        for number, name in enumerate(STEPS, 1):
            repo.step(f"{number}-{name}", verify=f"test -f {name}.txt")
    for number in range(4):
        project.git("worktree", "add", "--detach", f"../linked {number}")
        project.outside.joinpath(f"linked {number}/plan").symlink_to(project.root / "plan")
    run = ("run", "plan", "--agent", project.agent, "--json")

    # There is no journal yet, so they also race to make it.
    started = [repo.start(*run) for repo in others]
    started += [project.start(*run, cwd=project.outside / f"linked {number}") for number in range(4)]
    ids = [project.finish(process, 0).json["id"] for process in started]
    assert len(set(ids)) == 16 and all(repo.landed() == STEPS for repo in others)

    # Then writers, readers and removers together.
    started = []
    for repo in others[:6]:
        repo.step("5-e")
        started.append(repo.start(*run))
    started += [repo.start("rm", "--json") for repo in others[6:9]]
    started += [others[9].start("close", "--json"), others[10].start("audit", "--recheck")]
    for command in (("list", "--all"), ("fleet",), ("events", ids[0]), ("status", ids[1]), ("reconcile",)):
        started.append(project.start(*command))
    assert len([project.finish(process, 0) for process in started]) == 16

    assert all(repo.landed() == [*STEPS, "e"] for repo in others[:6])
    with closing(sqlite3.connect(project.state / "journal.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert dict(db.execute("SELECT id, state FROM runs")) == dict.fromkeys(ids[:6] + ids[9:], "passed")
        assert db.execute("SELECT count(*) FROM attempts").fetchone() == (13 * 4 + 6,)
    assert len(project.calls) == 16 * 4 + 6 and project.processes() == []
