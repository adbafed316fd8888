"""Many pipelines at once, in one repository."""

import json


def test_runs_that_make_and_remove_worktrees_at_once_all_pass(pipes):
    children = [{"name": f"c{number}", "type": "exec"} for number in range(8)]
    pipes.pipeline(json.dumps({"stages": [{"parallel": children}] * 3}))
    for process in [pipes.start("run", "p") for _ in range(5)]:
        pipes.finish(process, 0)
    assert len(pipes.git("worktree", "list").splitlines()) == 6
