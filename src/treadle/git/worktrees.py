"""Making and removing linked worktrees that are as complete as the checkout they come from."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from treadle.git.hooks import hooks_dir
from treadle.git.locate import common_dir, git_dir
from treadle.git.repo import GITLINK, Repo
from treadle.plan.errors import Trouble
from treadle.process import locks


def exists(path: Path) -> bool:
    """Not if a kill has cut its removal short, which begins with `gitdir`."""
    if not (path / ".git").is_file():
        return False
    return (git_dir(path) / "gitdir").exists() and (common_dir(path) / "HEAD").exists()


async def register(origin: Repo, path: Path, commit: str, branch: str | None) -> None:
    """An empty worktree. Git cannot register two at once, but it can fill them side by side."""
    await remove(origin.root, path)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if branch and not await origin.resolve(f"refs/heads/{branch}"):
        await origin.git("branch", "--no-track", branch, commit)
    async with _turn(origin.common_dir):
        where = [str(path), branch] if branch else ["--detach", str(path), commit]
        await origin.git("worktree", "add", "--no-checkout", *where)


@asynccontextmanager
async def _turn(common: Path) -> AsyncIterator[None]:
    """`git worktree add` fails if another worktree comes or goes meanwhile, in this run or any other."""
    while (turn := locks.acquire(common / "treadle-worktrees.lock")) is None:
        await asyncio.sleep(0.005)
    try:
        yield
    finally:
        os.close(turn)


async def reset(repo: Repo) -> None:
    """Make a worktree what its HEAD is. Ignored files stay."""
    (repo.git_dir / "index.lock").unlink(missing_ok=True)
    was_empty = os.listdir(repo.root) == [".git"]
    await repo.git("read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD")
    if not was_empty:
        await repo.git("clean", "-ffdq")


async def remove(origin: Path, path: Path) -> None:
    await unregister(origin, path)
    if path.exists():
        await asyncio.to_thread(remove_folder, path)


async def unregister(origin: Path, path: Path) -> None:
    """Not with `git worktree prune`, which would also drop the user's worktrees on an unmounted disk."""
    common = common_dir(origin)
    for pointer in list(common.glob("worktrees/*/gitdir")):
        with suppress(FileNotFoundError):  # another lane or run is removing its own
            if (pointer.parent / pointer.read_text().strip()).resolve() == path / ".git":
                async with _turn(common):
                    pointer.unlink()  # first, so that git passes over what a kill leaves half removed
                    shutil.rmtree(pointer.parent)


def remove_folder(path: Path) -> None:
    if path.exists():
        shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # some tools leave folders that are read-only
        for folder, _, _ in os.walk(path):
            os.chmod(folder, 0o700)
        shutil.rmtree(path)


async def copy_hooks(origin: Repo, repo: Repo) -> None:
    """Hook managers such as husky keep part of their hooks in the working tree, untracked."""
    folder = hooks_dir(origin)
    if folder != hooks_dir(repo) and folder.is_relative_to(origin.root):
        copy(
            origin.root,
            repo.root,
            await origin.names("--literal-pathspecs", "ls-files", "-z", "-o", "--", str(folder)),
        )


def copy(source: Path, target: Path, paths: Iterable[str]) -> None:
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        if (source / path).is_dir() and not (source / path).is_symlink():
            remove_folder(target / path)
            shutil.copytree(source / path, target / path, symlinks=True)
        else:
            (target / path).unlink(missing_ok=True)
            shutil.copy2(source / path, target / path, follow_symlinks=False)


async def fill_submodules(origin: Path, repo: Repo, tree: str = "HEAD") -> None:
    """Check out each submodule at its pinned commit: from the checkout's own clone of it, if there is one."""
    if not (repo.root / ".gitmodules").exists():
        return
    for line in await repo.names("ls-tree", "-r", "-z", tree):
        if not line.startswith(GITLINK):
            continue
        header, path = line.split("\t", 1)
        commit, source, target = header.split()[2], origin / path, repo.root / path
        if not (source / ".git").exists():
            done = await repo.run("submodule", "update", "--init", "--recursive", "--", path)
            if done.status:
                hint = f"run 'git submodule update --init' in {origin}"
                raise Trouble(
                    f"the submodule {path} cannot be fetched; {hint}: {os.fsdecode(done.err).strip()}"
                )
            continue
        if not (target / ".git").exists():
            await repo.git("clone", "--quiet", "--shared", "--no-checkout", "--", str(source), str(target))
        inner = Repo(target, repo.pool)
        await inner.git("checkout", "--quiet", "--force", "--detach", commit)
        await fill_submodules(source, inner)
