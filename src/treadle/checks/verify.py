"""Running a step's checks."""

from collections.abc import Iterable

from treadle.checks import commands, repos
from treadle.checks.site import Result, Site
from treadle.plan import clauses
from treadle.process.output import last_lines


async def run_checks(checks: Iterable[clauses.Clause], site: Site) -> list[Result]:
    """Every check runs, in order, even after one has failed."""
    results = []
    for check in checks:
        site.log.note(f"--- check: {check}")
        results.append(await _judge(check, site))
        last = (
            results[-1].output.rpartition("\n")[2]
            if isinstance(check, clauses.Command)
            else results[-1].output
        )
        site.log.note("--- passed" if results[-1].passed else f"--- failed: {last}")
    return results


async def _judge(check: clauses.Clause, site: Site) -> Result:
    match check:
        case clauses.Command():
            return await commands.judge(check, site)
        case clauses.ChangedPathsOnly():
            flaw = repos.changed_paths_only(check, site)
        case clauses.RepoClean():
            flaw = await repos.repo_clean(check, site)
        case _:
            from treadle.checks import files  # its libraries take a while to import

            assert isinstance(check, clauses.PathClause)
            flaw = files.judge(check, site.base(check), site.timeout)
    return Result(str(check), flaw is None, site.log.secrets.mask(last_lines(flaw or "")))
