"""Finding the project that workers, tasks and limits belong to."""

from pathlib import Path

from treadle.api import StrPath
from treadle.api.find import checkout
from treadle.git.locate import checkout_id, common_dir
from treadle.journal import tasks
from treadle.journal.desk import Desk


def project_root(repo: StrPath | None) -> Path:
    """In a linked worktree, such as a worker's, it is the main checkout, if that has the workers."""
    common = common_dir(root := checkout(repo))
    return common.parent if common.name == ".git" and (common.parent / ".ai/workers.yaml").exists() else root


def project_of(desk: Desk, repo: StrPath | None) -> Path:
    """The project. If its checkout has moved, its tasks follow it now; those of a copy's original do not."""
    root = project_root(repo)
    for old in tasks.other_homes(desk.db, str(root), known := checkout_id(root)):
        if not Path(old, ".git").exists() or checkout_id(Path(old)) != known:
            desk.rehome(old, str(root))
            break
    return root
