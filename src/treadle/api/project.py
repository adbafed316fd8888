"""Finding the project that workers, tasks and limits belong to."""

from pathlib import Path

from treadle.api.find import repository
from treadle.api.options import StrPath
from treadle.git.locate import common_dir
from treadle.plan.errors import Problem, Refused


def project_root(repo: StrPath | None) -> Path:
    """In a linked worktree, such as a worker's, it is the main checkout, if that has the workers."""
    if not (root := repository(repo)):
        raise Refused(Problem("this is not a git repository", "go to one, or name one with --repo"))
    common = common_dir(root)
    return common.parent if common.name == ".git" and (common.parent / ".ai/workers.yaml").exists() else root
