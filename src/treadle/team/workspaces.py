"""Workspaces: private clones in which a packet runs, so that nobody's own checkout is touched."""

import os
import re
import shutil
import tempfile
import time
from pathlib import Path
from sqlite3 import Connection

from treadle.engine.start.hold import Hold
from treadle.formats.files import Files
from treadle.formats.packets.packet import PROGRESS_LOG, completed
from treadle.formats.packets.workspace import Artifact, Repository, Workspace
from treadle.git.locate import find_root
from treadle.git.repo import Repo
from treadle.git.worktrees import remove_folder
from treadle.journal import queries, workspaces
from treadle.journal.workspaces import Prepared
from treadle.plan.digest import file_digest
from treadle.plan.errors import Problem, Refused, Trouble, some
from treadle.plan.naming import is_packet
from treadle.process import locks
from treadle.process.output import last_lines
from treadle.process.pool import Job, Pool

#: A checkout's own settings that say who commits in it.
_IDENTITY = ("user.name", "user.email", "user.signingkey", "commit.gpgsign", "gpg.format")


async def prepare(db: Connection, keys: Workspace, space: Prepared) -> Prepared:
    _refuse_clash(db, space)
    if keys.contracts.artifacts and not shutil.which("mix"):
        cause = f"the artifact {keys.contracts.artifacts[0].id!r} is an escript, and mix is not installed"
        raise Refused(Problem(cause, "install Elixir, or take it out of 'contracts.artifacts'"))
    root = Path(space.root)
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    if (lock := locks.acquire(root / "prepare.lock")) is None:
        raise Refused(Problem(f"the workspace {space.id} is being prepared already"))
    with open(lock), Pool() as pool, Hold(pool) as hold:
        pool.locks.append(lock)  # a clone that outlives us is still ours
        (root / "repos").mkdir(exist_ok=True)
        old = {name: Repo(at, pool) for name in space.sources if find_root(at := space.clone(name)) == at}
        await hold.take(repo.root for repo in old.values())
        if problems := [p for name, repo in old.items() for p in await _unfit(repo, keys.repositories[name])]:
            raise Refused(*problems)
        commits = {}
        for name, wanted in keys.repositories.items():
            repo = old.get(name) or await _clone(pool, wanted, space.clone(name))
            if name in old:
                await _advance(repo, wanted)
            await repo.git("config", "remote.origin.url", wanted.remote)
            await repo.git("config", "treadle.ref", wanted.ref)
            commits[name] = await repo.git("rev-parse", "HEAD")
        built = {one.id: await _build(pool, space, one) for one in keys.contracts.artifacts}
        space = space._replace(commits=commits, artifacts=built)
        # Before the packet is judged: from now on, whatever runs in these clones must be bound to them.
        workspaces.register(db, space)
    if space.packet:
        packet_of(space, None)
    return space


def _refuse_clash(db: Connection, space: Prepared) -> None:
    for other in filter(None, (workspaces.named(db, space.id), workspaces.read(Path(space.root)))):
        if other.manifest != space.manifest and os.path.exists(other.manifest):
            cause = f"the workspace {other.id}, in {other.root}, belongs to {other.manifest}"
            raise Refused(Problem(cause, "give this one an id and a root of its own", space.manifest))


def cloned_from(wanted: Repository) -> str:
    """A manifest may come from a machine that has a source which this one lacks."""
    return wanted.source if wanted.source and os.path.exists(wanted.source) else wanted.remote


def shown(text: str) -> str:
    """Without the passwords in its URLs."""
    return re.sub(r"(?<=://)[^/@\s]+@", "***@", text)


async def _clone(pool: Pool, wanted: Repository, place: Path) -> Repo:
    if os.path.lexists(place):
        raise Refused(Problem(f"{place} is in the way, and is not a clone", "move it away"))
    source, new = cloned_from(wanted), place.parents[1] / "cloning"
    remove_folder(new)
    is_commit = re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", wanted.ref)
    # A local clone would share its objects, as hard links.
    argv = ["git", "clone", "--quiet", "--no-local", "--origin=origin"]
    argv += [] if is_commit else [f"--branch={wanted.ref}"]
    await _must(pool, [*argv, "--", source, str(new)], place.parent, f"{place.name} cannot be cloned")
    repo = Repo(new, pool)
    if is_commit:
        await repo.git("checkout", "--quiet", "--detach", wanted.ref)
    for key in _IDENTITY if source == wanted.source else ():
        if value := (await repo.run("-C", source, "config", "--local", key)).out.strip():
            await repo.git("config", "--", key, os.fsdecode(value))
    return Repo(new.rename(place), pool)


async def _unfit(repo: Repo, wanted: Repository) -> list[Problem]:
    if dirt := await repo.status():
        hint = "finish the run that left them, or commit or remove them"
        return [Problem(f"the clone {repo.root} has uncommitted changes: {some(sorted(dirt))}", hint)]
    if (head := await repo.head()) and head.branch not in (None, wanted.ref):
        hint = f"check out {wanted.ref} there, or move the clone away"
        return [
            Problem(f"the clone {repo.root} is on {head.branch}, and the manifest says {wanted.ref}", hint)
        ]
    return []


async def _advance(repo: Repo, wanted: Repository) -> None:
    """What runs have committed stays. If the source has moved too, a person must join the two."""
    source = cloned_from(wanted)
    fetch = ["git", "fetch", "--quiet", "--refmap=+refs/heads/*:refs/remotes/origin/*", "--", source]
    await _must(repo.pool, [*fetch, wanted.ref], repo.root, f"{repo.root.name} cannot be fetched")
    head, was = await repo.head(), (await repo.run("config", "treadle.ref")).out.strip()
    if await repo.is_ancestor("HEAD", "FETCH_HEAD"):
        await repo.git("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "FETCH_HEAD")
    elif head and not head.branch and os.fsdecode(was) != wanted.ref:
        cause = f"the manifest now says {wanted.ref}, and the clone {repo.root} has commits that it lacks"
        raise Refused(Problem(cause, "to leave them, in the clone: git checkout --detach FETCH_HEAD"))
    elif not await repo.is_ancestor("FETCH_HEAD", "HEAD"):
        cause = f"the clone {repo.root} and {shown(source)} each have commits that the other lacks"
        raise Refused(Problem(cause, "join them in the clone: git rebase FETCH_HEAD"))


async def _build(pool: Pool, space: Prepared, artifact: Artifact) -> str:
    """In copies of the clones, since mix writes beside the code; of all of them, for path dependencies."""
    failure = f"the artifact {artifact.id!r} cannot be built"
    with tempfile.TemporaryDirectory(prefix="building-", dir=space.root) as scratch:
        for name in space.sources:
            await _must(
                pool, ["git", "clone", "--quiet", "--", str(space.clone(name)), name], Path(scratch), failure
            )
        project = Path(scratch, artifact.repo, artifact.project)
        if not (project / "mix.exs").exists():
            raise Refused(Problem(f"{failure}: {artifact.repo} has no mix.exs in {artifact.project}"))
        await _must(pool, ["mix", "deps.get"], project, failure)
        said = await _must(pool, ["mix", "escript.build"], project, failure)
        if not (made := re.search(r"Generated escript (.+) with MIX_ENV=", said)):
            raise Trouble(f"{failure}: mix did not say where it put it:\n{last_lines(said)}")
        space.artifact(artifact.id).parent.mkdir(exist_ok=True)
        shutil.move(project / made[1], space.artifact(artifact.id))
    return str(file_digest(space.artifact(artifact.id)))


async def _must(pool: Pool, argv: list[str], cwd: Path, failure: str) -> str:
    said = bytearray()
    if await pool.stream(Job(argv, cwd, {"MIX_ENV": "prod"}), said.extend):
        raise Refused(Problem(f"{failure}:\n{shown(last_lines(os.fsdecode(bytes(said)))).rstrip()}"))
    return os.fsdecode(bytes(said))


def packet_of(space: Prepared, given: str | os.PathLike[str] | None) -> Path:
    """The packet to run: the one that is given, or the manifest's. One in a source is read from the clone."""
    again = f"treadle workspace prepare {space.manifest}"
    if file_digest(space.manifest) not in (None, space.manifest_digest):
        raise Refused(Problem("it has changed since it was prepared", f"next: {again}", space.manifest))
    if not (named := space.in_clone(Path(given).expanduser().resolve()) if given else space.packet):
        raise Refused(Problem(f"the workspace {space.id} names no packet", "name one with --packet DIR"))
    packet = Path(named)
    if packet.resolve() != packet:
        raise Refused(Problem(f"the way to the packet {packet} has a symbolic link", "name its real folder"))
    if not is_packet(packet):
        hint = f"a clone has only what is committed; after a commit: {again}"
        raise Refused(
            Problem(f"there is no packet in {packet}", hint if packet.is_relative_to(space.root) else None)
        )
    return packet


def import_state(db: Connection, space: Prepared, packet: Path, source: Path | None) -> list[str]:
    """Let what was completed outside the workspace count in its first run."""
    log, files = space.progress_log(packet_of(space, packet)), Files()
    run = workspaces.latest_run(db, space)
    if run or log.exists():
        cause = f"the workspace {space.id} has {f'the run {run}' if run else log} already"
        raise Refused(Problem(cause, "state can be imported only once, before its first run"))
    if not source and (ours := queries.latest_at(db, str(packet))):
        rows = queries.step_rows(db, ours).items()
        done = sorted(name for name, row in rows if row["state"] == "passed" and row["agent"] != "simulated")
    else:
        source = source or packet / PROGRESS_LOG
        if not source.exists():
            raise Refused(Problem("no such file", "name a progress.log with --source", str(source)))
        done = sorted(completed(files, source))
    if files.problems:
        raise Refused(*files.problems)
    if done:
        log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        log.write_text("".join(f"{name}:completed:{queries.utc(time.time())}\n" for name in done))
    return done
