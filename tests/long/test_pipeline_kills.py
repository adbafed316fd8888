"""A pipeline with a loop and a parallel group, killed at random moments."""

import random
import time

import pytest
from harness import eventually
from pipelines import stages

PIPELINE = """
    stages:
      - {name: first, type: agent, out: {note: file://session/note}, prompt: "Begin.\\n"}
      - name: grow
        type: loop
        max-iterations: 6
        body:
          - {name: test, type: exec, out: {status: file://session/s}, options: {cmds: [test -e grown-3]}}
          - type: sequence
            body:
              - {name: fix, type: agent, prompt: "{loop_iteration}\\n", verify: ls grown-*}
              - {type: git-commit}
          - name: looks
            parallel:
              - &look {name: a, type: agent, in: {n: note}, out: {seen: file://session/seen}, prompt: "{n}\\n"}
              - {<<: *look, name: b}
      - {name: last, type: exec, in: {a: seen/a, b: seen/b}, options: {cmds: ['echo {a} {b} > "$OUT/notes"']}}
"""
#: No stage runs once the journal has it as passed.
ONCE = """
python -c 'import os, sys, treadle
sys.exit(any(s.id == os.environ["TREADLE_STEP"] and s.state == "passed" for s in treadle.status("k").steps))' || touch "$OUT/again"
"""


@pytest.mark.parametrize("seed", range(3))
def test_random_kills(pipes, seed):
    dice = random.Random(seed)
    pipes.stage("first", ONCE + 'echo note > "$A/note"')
    pipes.stage("fix", ONCE + 'touch grown-$(head -n 1 "$OUT/prompt-fix")')
    for name in "ab":
        pipes.stage(name, ONCE + f'printf %s "$TREADLE_STEP" > "$A/seen"; touch code-{name}')
    pipes.pipeline(PIPELINE)
    runner = pipes.start("run", "p", "--agent=cmd:agent", "--json", "--id=k")
    for _ in range(15):
        runner.stderr.readline()
        time.sleep(dice.uniform(0, 0.5))
        runner.kill()
        assert pipes.finish(runner).code in (-9, 0)
        runner = pipes.start("resume", "k", "--json")
    run = pipes.finish(runner, 0)
    assert pipes.noted() == ["grow/3/looks/a", "grow/3/looks/b"]
    assert set(stages(run).values()) == {"passed"} and len(stages(run)) == 1 + 3 * 5 + 1 + 1
    assert not (pipes.outside / "again").exists()
    commits = pipes.git("rev-list", "--reverse", "main..treadle/k").split()
    assert [pipes.files(commit) for commit in commits] == [["grown-1"], ["grown-2"], ["grown-3"]]
    assert len([ref for ref in pipes.kept() if "rescued" in ref]) >= 6
    assert len(pipes.git("worktree", "list").splitlines()) == 2
    eventually(lambda: not pipes.processes())
