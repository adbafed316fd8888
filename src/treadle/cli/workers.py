"""`worker`, and running a task in the foreground."""

from argparse import Namespace
from collections.abc import Callable

from treadle.api import workers
from treadle.api.workers import Claim
from treadle.cli import output
from treadle.cli.actions import act
from treadle.cli.parser import Parser, seconds
from treadle.journal.records import Event
from treadle.plan.detail import Detail
from treadle.process.secrets import Secrets
from treadle.views import team
from treadle.views.detail import shown

_EXITS = {"failed": 1, "blocked": 3, "paused": 130}


def worker_command(parser: Parser, argv: list[str]) -> int:
    """Named workers. Each takes one task at a time, on a branch of its own. They are in .ai/workers.yaml:

      version: 1
      project: {id: library, name: Library}
      workers:
        clerk:
          display_name: Clerk
          role: Keeps the loan rules right.
          runtime: codex
          branch: {prefix: work/clerk}
          worktree: {default: ../library-clerk}
          paths: {allowed: ["lending/**"]}

    example: treadle worker start clerk
    """
    looking = {"list": _list, "show": _show, "status": _status}
    acting = {"start": _start, "pause": _pause, "resume": _resume, "reset": _reset}
    return act(parser, looking | acting, argv)


def add_start_flags(parser: Parser) -> None:
    parser.option("--runtime --agent NAME[:MODEL]", "another agent for this task")
    parser.switch("--detach", "run in the background")


def add_timeout(parser: Parser) -> None:
    help = "from SIGTERM to SIGKILL (default: 10s)"
    parser.option("--timeout DURATION", help, type=seconds, default=10)


def attend(claim: Claim | None, args: Namespace) -> int:
    """Run a task, and return the exit for how it ended."""
    if not claim or args.detach:
        if claim:
            workers.detach(claim)
        return 0
    from treadle.api import look, served, tasks
    from treadle.process.signals import run_until_signal
    from treadle.views import runs

    def listener(event: Event) -> None:
        if (text := shown(event, Detail())) is not None:
            output.lines([text], output.aside(args))

    run_until_signal(served.serve(served.begin(claim.item.id), claim.lock, listener))
    task = tasks.show(str(claim.item.task), repo=claim.item.project).task
    if task.run and task.phase in ("failed", "blocked") and not args.json:
        output.lines(["", *runs.story(look.status(task.run)), ""])
    return _EXITS.get(task.phase, 0)


def _named(parser: Parser, argv: list[str]) -> Namespace:
    parser.add_argument("worker", metavar="WORKER")
    return parser.read(argv)


def _report(args: Namespace, view: Callable[[workers.WorkerStatus], list[str]] = team.worker_status) -> int:
    found = workers.status(args.worker, repo=args.repo)
    return output.show(args, team.worker_document(found), view(found))


def _list(parser: Parser, argv: list[str]) -> int:
    """List the workers, each with its state and its task.

    example: treadle worker list
    """
    args = parser.read(argv)
    found = workers.list_workers(repo=args.repo)
    return output.show(args, {"workers": list(map(team.worker_document, found))}, team.worker_list(found))


def _show(parser: Parser, argv: list[str]) -> int:
    """Show a worker's role, agent, branches and paths.

    example: treadle worker show clerk
    """
    return _report(_named(parser, argv), team.worker_detail)


def _status(parser: Parser, argv: list[str]) -> int:
    """Show a worker's state, and what to type next.

    example: treadle worker status clerk
    """
    return _report(_named(parser, argv))


def _start(parser: Parser, argv: list[str]) -> int:
    """Run the worker's task, or else the first in its queue.

    example: treadle worker start clerk --detach
    """
    add_start_flags(parser)
    parser.switch("--dry-run", "show the branch, the worktree and the prompt, and start nothing")
    args = _named(parser, argv)
    if args.dry_run:
        from treadle.engine.step.prompt import first_prompt

        plan, branch = workers.preview(args.worker, runtime=args.runtime, repo=args.repo)
        step = plan.steps[0]
        launch = {"task": step.id, "agent": str(step.agent), "branch": branch, "worktree": str(plan.root)}
        line = f"It would run {step.id} with {step.agent}, on {branch} in {plan.root}, with this prompt:"
        document = team.worker_document(workers.status(args.worker, repo=args.repo))
        prompt = Secrets(step.env).mask(first_prompt(step))
        return output.show(args, {**document, "launch": {**launch, "prompt": prompt}}, [line, "", prompt])
    code = attend(workers.start(args.worker, runtime=args.runtime, repo=args.repo), args)
    return _report(args) or code


def _resume(parser: Parser, argv: list[str]) -> int:
    """Go on with the worker's paused, blocked or failed task.

    example: treadle worker resume clerk
    """
    add_start_flags(parser)
    args = _named(parser, argv)
    code = attend(workers.resume(args.worker, runtime=args.runtime, repo=args.repo), args)
    return _report(args) or code


def _pause(parser: Parser, argv: list[str]) -> int:
    """Stop the worker's agent. Its work stays where it is.

    example: treadle worker pause clerk --timeout 30s
    """
    add_timeout(parser)
    args = _named(parser, argv)
    workers.pause(args.worker, timeout=args.timeout, repo=args.repo)
    return _report(args)


def _reset(parser: Parser, argv: list[str]) -> int:
    """Free the worker from a task that has ended. Unfinished work is cleared, and kept under a ref.

    example: treadle worker reset clerk
    """
    args = _named(parser, argv)
    if task := workers.reset(args.worker, repo=args.repo):
        output.note(team.task_line(task))
    return _report(args)
