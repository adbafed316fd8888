"""The scratch repository of `treadle demo`."""

import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from treadle.git.repo import Repo
from treadle.process.pool import Job, Pool

# The demo must work whatever the user's git settings are, and with none.
_SETTINGS = {
    "user.name": "treadle demo",
    "user.email": "demo@example.invalid",
    "commit.gpgSign": "false",
    "core.hooksPath": ".git/hooks",
}


class Demo(NamedTuple):
    root: Path

    async def commits(self) -> list[str]:
        with Pool() as pool:
            shape = "--format=%h %s%x20%x20%(trailers:key=Treadle-Proof,separator=)"
            return [line.strip() for line in (await Repo(self.root, pool).git("log", shape)).splitlines()]


async def make_demo() -> Demo:
    root = Path(tempfile.mkdtemp(prefix="treadle-demo-")).resolve()
    shutil.copytree(Path(__file__).with_name("demo_plan"), root / "plan", copy_function=shutil.copyfile)
    with Pool() as pool:
        await pool.finish(Job(["git", "init", "--template=", "--initial-branch=main"], root))
        repo = Repo(root, pool)
        for key, value in _SETTINGS.items():
            await repo.git("config", key, value)
        await repo.git("add", "--force", "plan")
        await repo.git("commit", "--message", "Add the plan")
    return Demo(root)
