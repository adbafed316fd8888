"""The flags that `run`, `resume`, `validate`, `plan` and `verify` share."""

import os
from argparse import SUPPRESS, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import cast

from treadle.api.options import Options
from treadle.cli.parser import Parser
from treadle.cli.terminals import add_terminal_flag
from treadle.cli.workspace_words import in_workspace
from treadle.plan.errors import Problem, Refused
from treadle.plan.naming import is_packet


def add_plan(parser: Parser) -> None:
    help = "a folder or a packet, and then any steps to run alone; a task list; a pipeline; or work orders"
    parser.add_argument("plan", nargs="*", metavar="PLAN", help=help)
    parser.add_argument("--packet", metavar="DIR", help="where PLAN is a workspace: the packet to run in it")


def named_plan(args: Namespace) -> list[str]:
    """The plan's paths. Words after a folder that are not files are its steps, and go to `args.only`."""
    args.plan = in_workspace(args.plan, args)
    first, *rest = args.plan or ["."]
    if not args.plan and not is_packet(Path()):
        raise Refused(Problem("no plan was named", "name a folder of steps, a packet, or a Markdown file"))
    if rest and os.path.isdir(first) and (is_packet(Path(first)) or not any(map(os.path.exists, rest))):
        args.only, rest = rest, []
    elif first.isdigit() and not os.path.exists(first) and is_packet(Path()):
        args.only, first, rest = args.plan, ".", []
    return [first, *rest]


def add_run_flags(parser: Parser) -> None:
    parser.repo()
    agent = parser.add_argument_group("the agent").add_argument
    agent("--agent", metavar="NAME[:MODEL]", help="codex, claude, simulated, or 'cmd:COMMAND'")
    agent("--model")
    agent("--effort", help="the model's reasoning effort")
    agent("--sandbox", metavar="MODE", help="read-only, workspace-write (default) or danger-full-access")
    agent("--cli-confirmation", metavar="MODE", help="off, warn or require, if codex runs another model")
    agent("--network", action=BooleanOptionalAction, help="let the agent's commands use the network")

    steps = parser.add_argument_group("which steps").add_argument
    steps("--phase", metavar="N", help="only a packet's prompts in this phase")
    steps("--all", action="store_true", default=None, help="run the steps that have passed again")
    steps(
        "--remaining",
        action="store_true",
        default=None,
        help="first see whether a step's checks pass already",
    )
    steps("--verify-first", action=BooleanOptionalAction, help="the same, turned on or off")
    steps("--new-run", action="store_true", default=None, help="like --fresh, but passed steps still count")
    steps("--from", dest="from_step", metavar="STEP", help="skip the steps before this one")
    steps("--through", metavar="STEP", help="skip the steps after this one")
    steps(
        "--fresh",
        action="store_true",
        default=None,
        help="start over, and clear what an unfinished step left",
    )
    steps("--redo", action="append", metavar="STEP", help="run a step again from its start")
    steps(
        "--keep",
        action="append",
        metavar="STEP",
        help="count a passed step, though its text or commit has changed",
    )
    steps("--resume", dest="must_continue", action="store_true", default=None, help=SUPPRESS)
    steps("--include-specification", action=BooleanOptionalAction, help="run specifications as steps too")
    steps("--read-as", choices=("list", "work-order"), help="what one Markdown file with boxes is")
    steps("--shared-context", action="store_true", default=None, help="run work orders in one conversation")

    checks = parser.add_argument_group("checks and commits").add_argument
    checks(
        "--verify",
        action="append",
        metavar="COMMAND",
        help="a check for every step, in place of the project's",
    )
    checks(
        "--run-validation",
        action="store_true",
        default=None,
        help="run each step's 'validation' lines as checks",
    )
    checks(
        "--recovery-attempts", metavar="N", help="try again up to N times (0-3) after bad news or an error"
    )
    checks("--no-commit", action="store_true", default=None, help="leave the work uncommitted")
    checks("--commit", dest="no_commit", action="store_false", help="commit each step (default)")
    checks("--require-clean-git", action="store_true", default=None, help="refuse untracked files too")
    checks("--rollback-on-failure", action="store_true", default=None, help="clear a failed step's changes")
    checks(
        "--allow-red",
        action="store_true",
        default=None,
        help="go on though the project's checks fail already",
    )

    where = parser.add_argument_group("where and how much").add_argument
    where("-j", "--jobs", metavar="N", help="run up to N independent steps at once, each in a worktree")
    where(
        "--keep-going",
        action="store_true",
        default=None,
        help="after a failure, run the steps that do not need it",
    )
    where(
        "--worktree",
        action="store_true",
        default=None,
        help="run on a branch of its own, and leave the checkout free",
    )
    where("--parallel-worktrees", action="store_true", default=None, help=SUPPRESS)
    where("--cluster", metavar="HOST:PORT", help="run agents and checks on this Temporal server's workers")
    where("--remote", metavar="NAME_OR_URL", help="with --cluster: the git remote that carries the code")
    where("--max-tokens", metavar="N", help="start nothing new once the run has used this many, like 2M")
    where("--max-cost", metavar="USD", help="the same, for what the agent reports in dollars")
    where("--max-time", metavar="DURATION", help="the same, for time, like 8h")
    where("--id", "--gremlin-id", help="the new run's id")
    where("--description", metavar="TEXT", help="what the run is for")

    pipeline = parser.add_argument_group("pipelines").add_argument
    pipeline("--input", action="append", metavar="KEY=VALUE", help="an input; --KEY VALUE does the same")
    pipeline("--client", metavar="PROVIDER:MODEL", help="--agent, as gremlins spells it")
    pipeline("--base-ref", metavar="REF", help="where the run's branch starts")
    pipeline("--graft", metavar="PIPELINE", help="on resume: go on with this pipeline's stages")
    pipeline("--bypass", action="store_true", default=None, help="run the agents with no sandbox")
    pipeline("--permissions-file", type=os.path.abspath, metavar="FILE", help="one with bypass_permissions")
    pipeline("--trust-env", action="store_true", default=None, help="accept .gremlins/env as it now is")
    pipeline("--parent", metavar="RUN", help="its boss")
    pipeline("-v", "--telemetry", action="store_true", help=SUPPRESS)
    parser.add_argument("--embedded", action="store_true", help=SUPPRESS)
    add_terminal_flag(parser)
    parser.detail()
    parser.switch("--dry-run", "show what would run, and start nothing")
    parser.switch("--detach", "run in the background")
    parser.switch("--queue", "put the run in the queue, for a scheduler to start")


def run_options(args: Namespace) -> Options:
    given = {
        key: value
        for key, value in vars(args).items()
        if key in Options.__annotations__ and value is not None
    }
    if args.input:
        given["inputs"] = dict(pair.partition("=")[::2] for pair in args.input)
    if args.embedded:  # the flag is only about the journal
        given.setdefault("no_commit", False)
    return cast(Options, given)
