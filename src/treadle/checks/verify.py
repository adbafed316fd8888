"""Running checks."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from treadle.checks import commands, junit, repos
from treadle.checks.site import Result, Site
from treadle.plan import clauses
from treadle.plan.check import Check
from treadle.process.output import last_lines


async def run_checks(
    checks: Iterable[Check], site: Site, red: Mapping[str, junit.Tests] = {}, *, vanished_count: bool = True
) -> list[Result]:
    """Every check runs, in order, even after one has failed.

    `red` has the last results of the checks that are allowed to fail as they did then.
    """
    results = []
    for check in checks:
        env = {**check.env, **site.env, "TREADLE_STEP": check.step}
        here = replace(
            site, cwd=site.places[check.repo] / check.cwd, repo=check.repo, env=env, timeout=check.timeout
        )
        result = await _once(check, here, red.get(check.key), vanished_count)
        for _ in range(check.retries if isinstance(check.clause, clauses.Command) else 0):
            if not result.passed and not result.fault:
                result = await _once(check, here, red.get(check.key), vanished_count)
                result = replace(result, flaky=result.passed)
        results.append(result)
    return results


async def _once(check: Check, site: Site, before: junit.Tests | None, vanished_count: bool) -> Result:
    clause = check.clause
    site.log.note(f"--- check: {clause}")
    name = junit.report_name(clause)
    folder = site.base(clause) / getattr(clause, "cwd", ".")
    report = junit.Report(name, folder, {**site.pool.env, **site.env}) if name else None
    result = await _judge(clause, site)
    if report and not result.fault and (tests := report.read()):
        result = replace(result, tests=tests)
        if before is not None and (worse := junit.regressions(before, tests, vanished_count=vanished_count)):
            result = replace(
                result, passed=False, output=site.log.secrets.mask(f"{result.output}\n[{worse}]".strip())
            )
        elif before is not None and "failed" in tests.values():
            site.log.note("--- only tests that failed before the run have failed")
            result = replace(result, passed=True, output="")
    why = result.output.rpartition("\n")[2] if isinstance(clause, clauses.Command) else result.output
    site.log.note("--- passed" if result.passed else f"--- failed: {why}")
    return result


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
