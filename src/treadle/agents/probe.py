"""Asking an agent's program what it can do. The answers are cached for as long as it is unchanged."""

import asyncio
import json
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from treadle.agents.traits import Traits
from treadle.journal.home import home
from treadle.plan.agent import AgentSpec
from treadle.plan.digest import digest
from treadle.plan.errors import Problem
from treadle.process.files import replace_file
from treadle.process.output import Text, last_lines
from treadle.process.pool import CannotStart, Job, Pool

SECONDS = 30


def which(program: str, pool: Pool) -> str | None:
    return shutil.which(program, path=pool.env.get("PATH", os.defpath))


def program_of(spec: AgentSpec, traits: Traits, pool: Pool) -> str:
    """The one that the plan names, or else the agent's own."""
    usual = traits.program or spec.name
    places = map(os.path.expanduser, (usual, *traits.elsewhere))
    return spec.program or next((place for place in places if which(place, pool)), usual)


async def try_out(argv: list[str], pool: Pool, cwd: Path = Path("/")) -> tuple[bool, str]:
    """Whether a command works, and what it printed."""
    output = Text()
    try:
        async with asyncio.timeout(SECONDS):
            return await pool.stream(Job(argv, cwd), output) == 0, output.result()
    except TimeoutError:
        return False, f"no answer after {SECONDS} s"
    except CannotStart as error:
        return False, str(error)


def surroundings() -> str:
    """Changes with a reboot, a container or a user, as may whether a sandbox can start."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        return f"{boot} {os.readlink('/proc/self/ns/user')} {os.readlink('/proc/self/ns/mnt')} {os.geteuid()}"
    return ""


async def ask(
    program: str,
    args: list[str],
    pool: Pool,
    cwd: Path = Path("/"),
    depends: str = "",
    needs: Iterable[str] = (),
) -> tuple[bool, str]:
    """`try_out`, remembering a success. Nothing is written before the first run has made the state folder.

    An answer without all that it `needs` is asked for again, since a shim hides an upgrade.
    """
    real = os.path.realpath(which(program, pool) or program)
    status = os.stat(real)
    identity = json.dumps([real, status.st_mtime_ns, status.st_ctime_ns, status.st_size, args, depends])
    cached = home() / "probes" / digest(identity.encode())
    with suppress(FileNotFoundError):
        output = cached.read_text()
        if all(need in output for need in needs):
            return True, output
    works, output = await try_out([program, *args], pool, cwd)
    if works and home().exists():
        cached.parent.mkdir(exist_ok=True)
        replace_file(cached, output.encode())
    return works, output


async def lacks(spec: AgentSpec, traits: Traits, pool: Pool) -> list[Problem]:
    """Whether an agent's program is there, and its help shows all that it needs."""
    program, args, install = program_of(spec, traits, pool), [*traits.subcommand, "--help"], traits.install
    needs = [*traits.needs.split(), *(word for word, used in traits.needs_for(spec).items() if used)]
    if not which(program, pool):
        hint = f"install it ({install}), or choose another agent with --agent"
        return [Problem(f"the agent's program {program!r} was not found", hint)]
    works, text = await ask(program, args, pool, needs=needs)
    command = " ".join([program, *args])
    if not works:
        return [Problem(f"'{command}' failed: {last_lines(text, 5)}", f"install it again ({install})")]
    if missing := [need for need in needs if need not in text]:
        return [
            Problem(f"{program} lacks {', '.join(missing)}, going by '{command}'", f"upgrade it ({install})")
        ]
    return []
