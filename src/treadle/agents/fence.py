"""What an API model's tools may touch: one set of rules, for a path and for a command's sandbox."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from treadle.agents import failures, probe
from treadle.agents.base import Request
from treadle.git.locate import private_dir
from treadle.plan.errors import Problem
from treadle.process.output import last_lines
from treadle.process.pool import Pool


class Denied(Exception):
    pass


class Fence:
    def __init__(self, request: Request, scratch: Path) -> None:
        self.cwd, self.spec = request.cwd, request.spec
        writes = self.spec.sandbox != "read-only"
        roots = [root for root in (*request.repos.values(), *request.writable) if (root / ".git").exists()]
        # A folder inside the repository could be swapped for a link, so it gets no rule of its own.
        nested = self.cwd not in roots and any(map(self.cwd.is_relative_to, {*roots} & {*request.writable}))
        rules = {
            **dict.fromkeys((*request.repos.values(), *(root / ".git" for root in roots)), False),
            **dict.fromkeys(request.writable if nested else (self.cwd, *request.writable), writes),
            **dict.fromkeys(map(private_dir, roots), False),
            scratch: True,
        }
        #: Whether each place may be written, outermost first. The innermost that holds a path decides.
        self.places = dict(sorted({path.resolve(): may for path, may in rules.items()}.items()))

    def holds(self, path: Path) -> bool:
        return any(map(Path(os.path.realpath(path)).is_relative_to, self.places))

    def reach(self, name: str, *, write: bool = False) -> Path:
        """The path with its links followed, if a tool may use it."""
        path = Path(os.path.realpath(self.cwd / name))
        rules = [may for place, may in self.places.items() if path.is_relative_to(place)]
        if not rules or path.is_symlink() or any(map(Path.is_symlink, path.parents)):  # a loop leaves links
            raise Denied(f"{name} is outside this step's folders")
        if write and not rules[-1]:
            raise Denied(f"{name} is read-only for this step")
        return path

    def around(self, argv: list[str]) -> list[str]:
        if self.spec.sandbox == "danger-full-access":
            return argv
        places = {place: may for place, may in self.places.items() if place.exists()}
        return [*_sandbox(places, self.spec.network), *argv]


async def problems(pool: Pool) -> list[Problem]:
    works, output = await probe.try_out([*_sandbox({}, network=False), "true"], pool)
    if works:
        return []
    remedy = "install bubblewrap and allow it user namespaces"
    if sys.platform == "darwin":
        remedy = "run treadle outside any other sandbox"
    cause = f"the sandbox for an API model's commands cannot start: {last_lines(output, 3)}"
    return [Problem(cause, f"{remedy}, {failures.NO_SANDBOX}")]


def _sandbox(places: Mapping[Path, bool], network: bool) -> list[str]:
    return (seatbelt if sys.platform == "darwin" else bubblewrap)(places, network)


def bubblewrap(places: Mapping[Path, bool], network: bool) -> list[str]:
    argv = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    # Root would otherwise keep the right to mount.
    argv += ["--cap-drop", "ALL", "--unshare-pid", "--unshare-ipc", "--new-session", "--die-with-parent"]
    for place, writable in places.items():
        argv += ["--bind" if writable else "--ro-bind", str(place), str(place)]
    if not network:
        argv += ["--unshare-net", *(w for path in _sockets() for w in ("--ro-bind", "/dev/null", path))]
    return [*argv, "--"]


def _sockets() -> set[str]:
    """A socket that is a file can be reached from any network namespace, and on a read-only mount."""
    rows = (line.split(maxsplit=7) for line in os.fsdecode(Path("/proc/net/unix").read_bytes()).split("\n"))
    # A container is often handed Docker's, and does not list it.
    names = {"/var/run/docker.sock", *(row[7] for row in rows if row[7:] and row[7].startswith("/"))}
    usable = {os.path.realpath(name) for name in names if os.access(name, os.W_OK)}
    return {name for name in usable if Path(name).is_socket() and not name.startswith("/dev/")}


def seatbelt(places: Mapping[Path, bool], network: bool) -> list[str]:
    """The last rule that matches wins. Paths go in as parameters, so that none is read as a rule."""
    rules = ["(version 1)", "(allow default)", "(deny appleevent-send)", "(deny file-write*)"]
    rules += ['(allow file-write* (subpath "/dev/fd") (literal "/dev/null") (literal "/dev/tty"))']
    argv = ["/usr/bin/sandbox-exec"]
    for number, (place, writable) in enumerate(places.items()):
        argv += ["-D", f"P{number}={place}"]
        rules.append(f'({"allow" if writable else "deny"} file-write* (subpath (param "P{number}")))')
    return [*argv, "-p", "\n".join(rules if network else [*rules, "(deny network*)"]), "--"]
