"""The flags that say how to run a plan, or whom to ask. Several commands share them."""

import os
from argparse import SUPPRESS, BooleanOptionalAction, Namespace
from functools import partial
from pathlib import Path
from typing import Any, cast

from treadle.api.options import Options
from treadle.cli.parser import Parser
from treadle.cli.workspace_words import in_workspace
from treadle.plan.errors import Problem, Refused
from treadle.plan.naming import is_packet


def add_plan(parser: Parser) -> None:
    help = "a folder or a packet, and then any steps to run alone; a task list; a pipeline; or work orders"
    parser.add_argument("plan", nargs="*", metavar="PLAN", help=help)
    parser.option("--packet DIR", "where PLAN is a workspace: the packet to run in it")
    parser.repo()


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
    """One that is left out is `None`, so that a setting, or what a run remembers, holds."""
    option, switch = parser.option, partial(parser.switch, default=None)
    either = partial(parser.option, action=BooleanOptionalAction)
    many = partial(parser.option, action="append")
    parser.switch("--dry-run", "show what would run, and start nothing")
    parser.switch("--detach", "run in the background")
    parser.switch("--queue", "put the run in the queue, for a scheduler to start")
    parser.switch("--embedded", SUPPRESS)
    option(
        "--terminal", "open a window that follows the run", choices=("headless", "tmux", "terminal", "iterm")
    )

    parser.section("the agent")
    option("--agent NAME[:MODEL]", "codex, claude, simulated, or 'cmd:COMMAND'")
    option("--model")
    option("--effort", "the model's reasoning effort")
    option("--sandbox MODE", "read-only, workspace-write (default) or danger-full-access")
    option("--cli-confirmation MODE", "off, warn or require, if codex runs another model")
    either("--network", "let the agent's commands use the network")

    parser.section("which steps")
    option("--phase N", "only a packet's prompts in this phase")
    switch("--all", "run the steps that have passed again")
    switch("--remaining", "first see whether a step's checks pass already")
    either("--verify-first", "the same, turned on or off")
    switch("--new-run", "like --fresh, but passed steps still count")
    option("--from STEP", "skip the steps before this one", dest="from_step")
    option("--through STEP", "skip the steps after this one")
    switch("--fresh", "start over, and clear what an unfinished step left")
    many("--redo STEP", "run a step again from its start")
    many("--keep STEP", "count a passed step, though its text or commit has changed")
    switch("--resume", SUPPRESS, dest="must_continue")
    either("--include-specification", "run specifications as steps too")
    option("--read-as", "what one Markdown file with boxes is", choices=("list", "work-order"))
    switch("--shared-context", "run work orders in one conversation")

    parser.section("checks and commits")
    many("--verify COMMAND", "a check for every step, in place of the project's")
    switch("--run-validation", "run each step's 'validation' lines as checks")
    option("--recovery-attempts N", "try again up to N times (0-3) after bad news or an error")
    switch("--no-commit", "leave the work uncommitted")
    option("--commit", "commit each step (default)", dest="no_commit", action="store_false")
    switch("--require-clean-git", "refuse untracked files too")
    switch("--rollback-on-failure", "clear a failed step's changes")
    switch("--allow-red", "go on though the project's checks fail already")

    parser.section("where and how much")
    option("-j --jobs N", "run up to N independent steps at once, each in a worktree")
    switch("--keep-going", "after a failure, run the steps that do not need it")
    switch("--worktree", "run on a branch of its own, and leave the checkout free")
    switch("--parallel-worktrees", SUPPRESS)
    option("--cluster HOST:PORT", "run agents and checks on this Temporal server's workers")
    option("--remote NAME_OR_URL", "with --cluster: the git remote that carries the code")
    option("--max-tokens N", "start nothing new once the run has used this many, like 2M")
    option("--max-cost USD", "the same, for what the agent reports in dollars")
    option("--max-time DURATION", "the same, for time, like 8h")
    option("--id --gremlin-id", "the new run's id")
    option("--description TEXT", "what the run is for")

    parser.section("pipelines")
    many("--input KEY=VALUE", "an input; --KEY VALUE does the same")
    option("--client PROVIDER:MODEL", "--agent, as gremlins spells it")
    option("--base-ref REF", "where the run's branch starts")
    option("--graft PIPELINE", "on resume: go on with this pipeline's stages")
    switch("--bypass", "run the agents with no sandbox")
    option("--permissions-file FILE", "one with bypass_permissions", type=os.path.abspath)
    switch("--trust-env", "accept .gremlins/env as it now is")
    option("--parent RUN", "its boss")
    switch("-v --telemetry", SUPPRESS)
    add_detail(parser)


def add_detail(parser: Parser) -> None:
    parser.section("how much is shown")
    parser.option("--log-mode MODE", "compact, studio (what the agent says and does) or verbose")
    parser.option("--tool-output LEVEL", "summary, preview, full or none")
    parser.option("--thinking LEVEL", "show or hide")
    parser.option("--diff LEVEL", "none, stat or full, after each step")
    parser.option("--log-meta LEVEL", "none, or full for the agent's standard error")
    parser.option("--events-mode MODE", "compact, full, or off to keep no raw events")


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


def add_advisor(parser: Parser) -> None:
    """For a command that asks an agent, and lets it change nothing."""
    parser.option("--agent NAME[:MODEL]", "(default: as for run)")
    parser.option("--model")
    parser.option("--effort", "the model's reasoning effort")
    parser.option("--sandbox", "where no sandbox can start", choices=["danger-full-access"])


def advisor(args: Namespace) -> dict[str, Any]:
    return {key: value for key in ("agent", "model", "effort", "sandbox") if (value := getattr(args, key))}
