"""Running the user's commit hooks and signing, as `git commit` would.

`git commit` itself would scan the tree again, and commit whatever a hook had restaged, unchecked.
"""

import asyncio
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from treadle.git.repo import Repo
from treadle.process.output import Text, last_lines
from treadle.process.pool import Job

#: Long enough to touch a security key, too short to wait all night at a passphrase prompt.
SIGNING_SECONDS = 60


class Refusal(Exception):
    """A hook, or the signing program, said no."""

    def __init__(self, who: str, output: str) -> None:
        super().__init__(who)
        self.who = who
        self.output = last_lines(output)


def hooks_dir(repo: Repo) -> Path:
    return repo.root / Path(repo.config.get("core.hookspath", repo.common_dir / "hooks")).expanduser()


def has_hook(repo: Repo, name: str) -> bool:
    return os.access(hooks_dir(repo) / name, os.X_OK)


def has_message_hook(repo: Repo) -> bool:
    return has_hook(repo, "prepare-commit-msg") or has_hook(repo, "commit-msg")


async def run_hook(
    repo: Repo, name: str, *args: str, index: Path | None, seconds: float, marks: Mapping[str, str] = {}
) -> None:
    if has_hook(repo, name):
        env = {**marks, "GIT_EDITOR": ":"} | ({"GIT_INDEX_FILE": str(index)} if index else {})
        await _run(
            repo, f"{name} hook", Job(["git", "hook", "run", name, "--", *args], repo.root, env), seconds
        )


async def hooked_message(
    repo: Repo, message: str, index: Path | None, seconds: float, marks: Mapping[str, str] = {}
) -> str:
    """The message as the two message hooks leave it."""
    if not has_message_hook(repo):
        return message
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "COMMIT_EDITMSG")
        file.write_bytes(os.fsencode(message))
        for name, *args in (("prepare-commit-msg", "message"), ("commit-msg",)):
            await run_hook(repo, name, str(file), *args, index=index, seconds=seconds, marks=marks)
        return os.fsdecode(file.read_bytes()).strip() + "\n"


async def make_commit(
    repo: Repo, tree: str, parent: str, message: str, author: Mapping[str, str] = {}
) -> str:
    """A commit that is on no branch yet, signed if the user's commits are."""
    sign = ["-S"] if repo.enabled("commit.gpgsign") else []
    if not sign and not author:
        return await repo.commit_tree(tree, [parent], message)
    argv = ["git", "-c", "core.fsync=committed", "commit-tree", *sign, "-p", parent, tree]
    job = Job(argv, repo.root, author, os.fsencode(message))
    return (await _run(repo, "commit signing", job, SIGNING_SECONDS)).split()[-1]


async def _run(repo: Repo, who: str, job: Job, seconds: float) -> str:
    output = Text()
    try:
        async with asyncio.timeout(seconds):
            status = await repo.pool.stream(job, output)
    except TimeoutError:
        raise Refusal(who, f"{output.result()}\nno answer after {seconds:g} s") from None
    if status:
        raise Refusal(who, output.result())
    return output.result()
