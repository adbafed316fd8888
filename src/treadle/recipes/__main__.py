"""`python -m treadle.recipes COMMAND ARGS`, in a stage's worktree. Exit 2 is a bail."""

import asyncio
import os
import sys
from pathlib import Path

from treadle.git.repo import Repo
from treadle.plan.errors import TreadleError
from treadle.process.pool import Pool
from treadle.recipes import github, handoff


async def _main(command: str, *args: str) -> int:
    folder = Path(os.environ["GREMLINS_ARTIFACT_DIR"])
    if command == "signal":
        return handoff.translate(folder, *map(Path, args))
    with Pool() as pool:
        try:
            stage = github.Stage(await Repo.open(Path.cwd(), pool), folder)
            return int(await getattr(stage, command.replace("-", "_"))(*args) or 0)
        except (TreadleError, OSError, ValueError) as error:
            print(error)
            (folder / "bail").write_text(str(error))
            return 2


if __name__ == "__main__":
    sys.exit(asyncio.run(_main(*sys.argv[1:])))
