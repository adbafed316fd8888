"""The entry point: find the command, run it, and turn what it raises into an exit code."""

import argparse
import atexit
import gc
import os
import sys
from importlib import import_module

from treadle import __version__
from treadle.cli import output, spellings
from treadle.cli.parser import Command, Parser
from treadle.plan.capabilities import CAPABILITIES, TOOLS
from treadle.plan.errors import Failed, Problem, Refused, TreadleError, suggest
from treadle.views import documents

#: Each command's module, by group. A module is imported only when one of its commands runs.
GROUPS = {
    "Run": {
        "run": ("run", "run a plan, or go on with it"),
        "resume": ("run", "go on with a run, with the options that it had"),
        "stop": ("look", "stop a run; it can be resumed"),
        "approve": ("answers", "say yes to what a run is waiting for"),
        "reject": ("answers", "say no to it"),
        "ack": ("answers", "say that you have landed a bailed run yourself"),
        "skip": ("answers", "give a bailed run up"),
        "steer": ("control", "interrupt the agent with a message"),
        "amend": ("control", "add checks to a step, or drop some"),
        "verify": ("validate", "run a plan's checks on the working tree"),
        "demo": ("demo", "watch a small plan run, with no account"),
    },
    "Look": {
        "status": ("look", "show a run and its steps"),
        "list": ("look", "list the runs"),
        "artifacts": ("look", "list what a pipeline's stages have made"),
        "logs": ("look", "show what the agents and checks printed"),
        "events": ("look", "show what happened, in order"),
        "watch": ("watch", "follow runs full-screen, and answer them"),
        "diff": ("look", "show the changes of a run, a step or an attempt"),
        "report": ("report", "write a run's report, as HTML or Markdown"),
        "audit": ("audit", "list commits with their proofs, and check them again"),
    },
    "Write": {
        "new": ("writing", "start a plan from a template"),
        "draft": ("draft", "have an agent propose a plan"),
        "validate": ("validate", "find everything that would stop a plan from starting"),
        "plan": ("plans", "show a plan's steps"),
        "discover": ("roles", "write roles that fit the repository, and propose its checks"),
        "roles": ("roles", "have an agent advise on the roles, and apply what you choose"),
    },
    "Finish": {
        "land": ("land", "bring a run into the current branch, or open its pull request"),
        "close": ("finish", "free a run's worktrees, and hide it"),
        "rm": ("finish", "delete a run"),
        "clean": ("finish", "free what ended runs hold"),
    },
    "Team": {
        "worker": ("workers", "list, start, pause or reset named workers"),
        "task": ("tasks", "give a worker a task, and follow it"),
        "review": ("reviews", "see a task's evidence, and accept or reject it"),
        "queue": ("queue", "add to the queue, and arrange it"),
        "scheduler": ("queue", "start what is in the queue"),
        "workspace": ("workspace", "prepare or check private clones for a packet"),
        "serve": ("serve", "make this machine a worker, for runs with --cluster"),
    },
    "Machine": {
        "setup": ("machine", "make the state folder and your config file"),
        "doctor": ("machine", "check git, the settings, the agents and the terminals"),
        "defaults": ("machine", "show each setting, and where it comes from"),
        "engines": ("engines", "list the agents, and what each can do"),
    },
}
#: `--help` only names these.
RARER = {
    "PromptGrinder's": {
        "prune": ("upkeep", "free what finished runs of slices hold, everywhere"),
        "reconcile": ("upkeep", "find the runs that died or went quiet"),
        "complete": ("upkeep", "mark a run as passed, by hand"),
        "fail": ("upkeep", "mark a run as failed, by hand"),
        "terminals": ("terminals", "list or close the windows that follow runs"),
    },
    "Prompt Runner's": {
        "init": ("authoring", "make the config home and its profiles"),
        "packet": ("packet", "make, lint, check or explain a packet"),
        "prompt": ("authoring", "add a prompt"),
        "repo": ("authoring", "add a repository"),
        "profile": ("authoring", "list or make profiles"),
        "template": ("authoring", "list the templates"),
        "checklist": ("authoring", "write each contract as a checklist"),
        "start": ("workspace", "run a workspace's packet in the background"),
        "repair": ("run", "have the agent repair one step"),
        "view": ("control", "change how much a live run shows"),
        "agent-control": ("agent_control", "for an agent: say what comes next"),
    },
    "gremlins'": {
        "launch": ("launch", "start a pipeline in the background"),
        "fleet": ("fleet", "show all runs, with their stages; bare treadle does too"),
        "log": ("look", "follow a run's logs"),
        "prompt-for-assistant": ("fleet", "print a guide for a coding assistant"),
    },
    "For your tools": {
        "schema": ("writing", "print a JSON Schema for an editor"),
        "completion": ("completion", "print a shell's completion script"),
    },
}
COMMANDS = {name: entry for group in (GROUPS | RARER).values() for name, entry in group.items()}


def usage() -> list[str]:
    lines = [
        "usage: treadle COMMAND [ARGS]",
        "",
        "Run a plan through coding agents, and commit only what passed its checks.",
    ]
    for group, commands in GROUPS.items():
        lines += ["", group, *(f"  {name:<10} {summary}" for name, (_, summary) in commands.items())]
    return [
        *lines,
        "",
        *(f"{group + ':':<17}{' '.join(commands)}" for group, commands in RARER.items()),
        f"With another tool's words and defaults: treadle as {'|'.join(TOOLS)} ...",
        "",
        "New here? Try: treadle demo",
        "For a command's flags: treadle COMMAND --help",
    ]


def dispatch(argv: list[str]) -> int:
    name, *rest = spellings.rewrite(argv) or ["fleet"]
    if name == "help" and rest and not rest[0].startswith("-"):
        return dispatch([*rest, "--help"])
    if name in ("help", "-h", "--help"):
        output.lines(usage())
        return 0
    if name in ("--version", "version", "capabilities"):
        listed = CAPABILITIES if name == "capabilities" else []
        if "--json" in rest:
            output.document({"version": __version__, **({"capabilities": listed} if listed else {})})
        else:
            output.lines(listed or [f"treadle {__version__}"])
        return 0
    if name not in COMMANDS:
        if not name.startswith("-") and not _is_run(name):
            near = suggest(name, COMMANDS)
            hint = near if near.endswith("?") else "see them all: treadle --help"
            raise Refused(Problem(f"unknown command {name!r}", hint))
        name, rest = "fleet", [name, *rest]
    module = import_module(f"treadle.cli.{COMMANDS[name][0]}")
    command: Command = getattr(module, f"{name.replace('-', '_')}_command")
    return command(Parser(f"treadle {name}", command.__doc__), rest)


def _is_run(word: str) -> bool:
    from treadle.journal import database, queries, workspaces

    with database.connect() as db:
        is_prefix = len(word) > 2 and queries.ids_with_prefix(db, word)
        return bool(is_prefix or queries.run_row(db, word) or workspaces.named(db, word))


def main(argv: list[str]) -> int:
    problems: tuple[Problem, ...] = ()
    try:
        return dispatch(argv)
    except Refused as refused:
        code, kind, message, problems = 2, "refused", str(refused), refused.problems
    except Failed as failure:
        code, kind, message = 1, type(failure).__name__.lower(), str(failure)
    except (TreadleError, OSError) as error:
        code, kind, message = 2, "not_ready", str(error)
    except KeyboardInterrupt:
        code, kind, message = 130, "interrupted", "interrupted"
    except Exception as error:
        from treadle.journal.crash import write_crash_report

        code, kind, message = 70, "bug", f"this is a bug of ours ({type(error).__name__})"
        message += f". The details are in {write_crash_report()}; a run can be resumed"
    output.lines((f"treadle: {text}" for text in problems or [message]), sys.stderr)
    if "--json" in argv:
        output.document(documents.error(kind, message, problems))
    return code


def console() -> None:
    def leave() -> None:
        """The last thing at exit, once threads have ended: freeing each object would only take time."""
        if code is not None:
            os._exit(code)

    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, as by `>&-`
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    code = None
    atexit.register(leave)
    gc.set_threshold(100_000)  # nearly all that start-up allocates lives to the end
    vars(argparse)["_"] = str  # nothing is translated, and looking for a translation would import locale
    sys.exit(code := main(spellings.invoked(sys.argv)))
