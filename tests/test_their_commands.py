"""Every command and flag of the three tools gets through the spelling tables and the real parsers."""

import shlex

import pytest
from workspaces import Workspace

import treadle
from treadle.cli.main import dispatch
from treadle.cli.parser import Parser

pytest_plugins = ["inprocess"]

# A row is a command. Each part after a | is tried with it, alone.
PROMPTGRINDER = """
| --version | --plain list | --compact list | --theme default list | --theme minimal list | --theme loud list
run a.md | b.md | *.md | plan | --engine codex | --sandbox read-only | --dry-run | --allow-concurrent-worktree
run a.md | --json | --shared-context | --commit-each | --require-clean-git | --rollback-on-failure=false
run-folder plan | --repo . | --template codex | --engine codex | --recovery-attempts 2 | --sandbox read-only
run-folder plan | --resume | --fresh | --restart | --no-resume | --resume-sequence k3f | --checkpoint
run-folder plan | --commit-each | --require-clean-git | --include-specification | --detach | --detach=false
run-folder plan | --resume=false | --fresh=false | --restart=false | --no-resume=false | --checkpoint=false
run-folder plan | --commit-each=false | --require-clean-git=false | --include-specification=false
run-folder plan | --allow-concurrent-worktree | --parallel-worktrees | --parallel-worktrees=false
validate a.md | --repo . | --engine codex | --render | --json
validate plan | --repo . | --engine codex | --template codex | --checkpoint | --commit-each
validate plan | --require-clean-git | --recovery-attempts 1 | --json
validate-folder plan | --repo . | --engine codex | --template codex | --checkpoint | --commit-each
validate-folder plan | --require-clean-git | --recovery-attempts 1 | --json
sequence k3f | --json
sequence current | --folder plan | --json
sequence cancel k3f
sequences | --folder plan | --json
list | --events | --json
workers | --events | --json
status k3f | --json
logs k3f | --json
events | k3f | --tail 5 | --type step.passed | --severity error | --follow | --global | --json
cancel k3f | --json
complete k3f | --json
fail k3f | --json
prune | --json
reconcile | --older-than 2h | --mark-failed | --json
doctor | --repo . | --terminal terminal | --terminal iterm | --terminal headless | --active | --json
setup | --dry-run | --yes | --non-interactive | --replace --backup | --json
defaults | --json
engines | describe codex | --json
terminals | kill 1 | kill --all | --all | --json
discover
roles enhance | --apply-all | --apply-selected r1 | --reject-all | --json
roles reviews | --json
roles review latest | --json
roles refine latest | --json
roles apply latest --safe | --json
roles apply latest --selected r1
roles reject latest | --json
worker list | --json
worker show clerk | --json
worker status clerk | --json
worker start clerk | --dry-run | --runtime codex | --json
worker pause clerk | --timeout 5s | --json
worker resume clerk | --json
worker reset clerk | --json
task assign clerk a.md | --json
task enqueue clerk a.md | --json
task list | --worker clerk | --json
task show a | --json
task retry a | --json
task cancel a | --json
task queue list clerk | --json
task queue reorder clerk a 1 | --json
task queue remove clerk a | --json
review submit a clerk --summary done --validation make=passed | --changed-path x | --commit abc123 | --json
review accept a judge --reason good | --json
review reject a judge --reason bad | --json
review show a | --json
review inspect a | --json
scheduler run | --once | --interval 1s
"""

KEYS = """--provider codex | --model m | --reasoning low | --permission bypass | --prompt-template t \
| --cli-confirmation warn | --resume-attempts 1 | --retry-attempts 1 | --retry-base-delay-ms 0 \
| --retry-max-delay-ms 0 | --retry-jitter | --no-retry-jitter | --auto-repair | --no-auto-repair \
| --repair-attempts 1"""
RUNS = """01 02 | --all | --remaining | --phase 1 | --from 01 | --through 02 | --new-run | --verify-first \
| --no-verify-first | --keep-going | --no-commit | --dry-run | --skip-preflight | --provider simulated \
| --model m | --log-mode studio | --log-meta full | --events-mode off | --tool-output full | --thinking hide \
| --diff full | --cli-confirmation off | --runtime-store file | --runtime-store memory \
| --runtime-store noop | --committer git | --committer noop"""
BY_FILE = "--workspace ../ops/garden.yaml | --workspace=../ops/garden.yaml --packet D"
PROMPT_RUNNER = f"""
init | --default-profile quick
profile list
profile new quick | {KEYS} | --tools Read,Edit
template list | D
version | --json
capabilities | --json
packet new D | {KEYS} | --root . | --profile quick | --repo a=x --repo b=y | --default-repo a
repo add site ../site | --packet D | --default
prompt new 01 | --packet D | --phase 1 | --name N | --targets a,b | --commit C | --template t
packet doctor | D
packet preflight | D
packet explain | D
packet lint | D | --strict | --json
checklist sync | D
list | D
plan D | {RUNS}
run D | {RUNS}
start garden | {RUNS}
plan | garden | {BY_FILE}
run | garden | {BY_FILE}
start | {BY_FILE}
verify | D | D 01 02 | garden | --json | {BY_FILE}
repair 01 | --packet D | --no-commit
status | D | garden | --json | {BY_FILE}
stop | garden | {BY_FILE}
watch D | --once | --json | --interval 60
watch garden | --once | --json | --for 5m | --every 1m | --require-running | --require-progress
watch | --progress-timeout 5m | {BY_FILE}
control status D | --json
control status | garden | {BY_FILE}
control log D | --json | --follow
control events D | --json | --from current
control view D | --json | --log-mode studio | --tool-output full | --diff stat
control steer D "Use the parser" | --json | --author me
control steer "Use the parser" | {BY_FILE}
control log | garden | {BY_FILE}
control events | garden | {BY_FILE}
control view --diff stat | garden | {BY_FILE}
control contract D 01 | --json
control contract 01 | {BY_FILE}
control amend 01 --add-file x --reason why | {BY_FILE}
control relax 01 --drop contains --confirm --reason why | {BY_FILE}
control amend D 01 --reason why | --add-file x | --add-command make | --add-path x | --persist | --json
control relax D 01 --drop contains --confirm --reason why | --persist | --json
workspace plan ../ops/garden.yaml
workspace prepare ../ops/garden.yaml
workspace doctor ../ops/garden.yaml
workspace import-state ../ops/garden.yaml D | --source progress.log
agent-control continue | --reason why
agent-control repeat
agent-control finish --reason why
agent-control blocked --reason why
agent-control stop-blocked --reason why
agent-control progress --cursor c --summary s | --unit u
"""

GREMLINS = """
| k3f | k3f --json | --here | --running | --dead | --stalled | --pipeline local | --since 5m
| --recent | --recent 2 | --watch | --watch 5 | --json
launch --list
launch --pipeline local
launch local | --description d | --gremlin-id g1 | --parent k3f | --print-id | --print-id-only | --wait
launch local | --base-ref main | --client claude:sonnet | --bypass | --permissions-file p.yaml | --telemetry
launch local | -v | --spec a.md | -c "Do it" | --instructions "Do it" | --plan a.md
launch pr-extend --pr 7
resume k3f | --graft local
stop k3f
land k3f | --squash | --ff | --force | --into .
rm k3f
close k3f
ack k3f
skip k3f
log k3f
artifacts k3f
artifacts local
clean | --all | --failed | --finished | --state | --dry-run | --yes
prompt-for-assistant
queue add "make all" | --run
queue list | --watch | --json
queue run | --once | --poll-interval 1 | --detach
queue requeue | --done
queue clear | --failed | --done | --pending | --purge | --item 1
queue set-state pending --item 1
queue stop
"""
TABLES = {"promptgrinder": PROMPTGRINDER, "prompt_runner": PROMPT_RUNNER, "gremlins": GREMLINS}


class Parsed(BaseException):
    """The command has read its words, and would now act."""


def lines(table):
    for command, *parts in (row.split("|") for row in table.strip().splitlines()):
        yield from (shlex.split(f"{command} {part}") for part in ("", *parts))


@pytest.mark.parametrize("tool", TABLES)
def test_every_command_and_flag_is_parsed(here, monkeypatch, tool):
    def stop_after(parse):
        def parse_only(*args, **keys):
            parse(*args, **keys)
            raise Parsed

        return parse_only

    here.write("a.md", "Work.")
    here.step("10-a")
    garden = Workspace(here)
    treadle.prepare_workspace(garden.file)
    treadle.run("plan", agent=here.agent, id="k3f")
    monkeypatch.setattr(Parser, "read", stop_after(Parser.read))
    refused = []
    for words in ([*start, *line] for line in lines(TABLES[tool]) for start in ([], ["as", tool])):
        try:
            assert dispatch(words) == 0  # help, a version or the like
        except Parsed:
            continue
        except treadle.Refused as error:
            refused.append(f"{shlex.join(words)}: {error.problems[0].cause}")
    assert not refused, "\n".join(refused)
