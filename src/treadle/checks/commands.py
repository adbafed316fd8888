"""The `commands` clause."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from treadle.checks.patterns import BadRegex, finder
from treadle.checks.site import Result, Site
from treadle.plan.clauses import Command
from treadle.process.output import MIB, Search, Text, last_lines
from treadle.process.pool import CannotStart, Job

BACKUP = ".prompt-runner-verifier-backup"
PROGRAM_SECONDS = 30
#: What a shell returns for a `timeout` that expired, and for a program that it cannot run or find.
SHELL_FAULTS = (124, 126, 127)


async def judge(command: Command, site: Site) -> Result:
    paths = (site.base(command) / os.path.expanduser(path) for path in command.regenerates)
    # A file that was set aside twice would be deleted when it is put back.
    files = tuple(dict.fromkeys(Path(os.path.realpath(path.parent), path.name) for path in paths))
    try:
        with _set_aside(files) as accept:
            result = await _run(command, site)
            lacking = [
                str(file)
                for file in files
                if file.is_symlink() or not file.is_file() or not file.stat().st_size
            ]
            if result.passed and lacking:
                return Result(str(command), False, f"it did not regenerate {', '.join(lacking)}")
            if result.passed:
                accept.append(True)
                return Result(str(command), True, regenerated=files, printed=result.printed)
            return result
    except _CannotSetAside as error:
        return Result(str(command), False, str(error), fault=True)


async def _run(command: Command, site: Site) -> Result:
    def failed(why: str, fault: bool = False) -> Result:
        return Result(str(command), False, last_lines(f"{text.rstrip()}\n[{why}]"), fault)

    text = ""
    cwd = site.base(command) / _expand(os.path.expanduser(command.cwd), site)
    if command.run:
        argv, seconds = ["bash", "-c", command.run], site.timeout
    else:
        words = (os.path.expanduser(command.exec or ""), *command.args)
        argv, seconds = [_expand(word, site) for word in words], PROGRAM_SECONDS
        if "/" in argv[0] and not os.path.isabs(argv[0]) and not os.path.exists(cwd / argv[0]):
            return failed(f"{argv[0]} does not exist")  # the step may have been meant to write it
    seconds = command.timeout_ms / 1000 if command.timeout_ms else seconds
    output = Text() if command.stdout_matches is None else Text(head=8 * MIB, tail=8 * MIB)
    try:
        with site.log.output(output) as logged:
            sink = Search(command.stdout_contains or "", logged)
            async with asyncio.timeout(seconds):
                status = await site.pool.stream(Job(argv, cwd, {**site.env, **(command.env or {})}), sink)
    except CannotStart as error:
        return failed(str(error), fault=True)
    except TimeoutError:
        text = output.result()
        return failed(f"timed out after {seconds:g} s", fault=not command.run)
    text = output.result()
    if status in command.fault_exit_codes or (command.run and status in SHELL_FAULTS):
        return failed(f"exit {status}", fault=True)
    if status:
        return failed(f"exit {status}")
    if not sink.found:
        return failed(f"the output lacks {command.stdout_contains!r}")
    flaw = _output_flaw(command, site.log.secrets.unmask(text), seconds)
    return failed(flaw) if flaw else Result(str(command), True, printed=last_lines(text))


def _output_flaw(command: Command, text: str, seconds: float) -> str | None:
    if command.stdout_matches is not None:
        try:
            if not finder(command.stdout_matches, seconds, ignore_case=True)(text):
                return f"the output does not match /{command.stdout_matches}/"
        except BadRegex as error:
            return str(error)
    return None


def _expand(word: str, site: Site) -> str:
    if not word.startswith("@repo:"):
        return word
    name, _, rest = word.removeprefix("@repo:").partition("/")
    return str(site.places[name] / rest)


class _CannotSetAside(Exception):
    pass


@contextmanager
def _set_aside(files: tuple[Path, ...]) -> Iterator[list[bool]]:
    """Move files out of the way. They come back unless something is put in the yielded list."""
    accepted: list[bool] = []
    moved: list[tuple[Path, Path]] = []
    try:
        for file in files:
            backup = Path(f"{file}{BACKUP}")
            try:
                if file.is_dir():
                    raise IsADirectoryError(0, "it is a folder")
                if os.path.lexists(file):  # if not, a backup that a crash left is the old state
                    file.replace(backup)
            except OSError as error:
                raise _CannotSetAside(f"cannot set {file} aside: {error.strerror}") from error
            moved.append((file, backup))
        yield accepted
    finally:
        for file, backup in moved:
            _remove(backup if accepted else file)
            if os.path.lexists(backup):
                backup.replace(file)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()
