"""Whether a step's work stays within its bounds."""

from pathlib import Path

from treadle.checks import scope
from treadle.checks.leaks import leaks
from treadle.checks.patterns import matcher
from treadle.checks.site import Result
from treadle.engine.step.decide import Failure
from treadle.engine.step.work import Work
from treadle.plan.errors import some


async def breach(work: Work) -> Failure | None:
    """What fails the step at once."""
    if (found := await leak(work)) or work.step.is_command:
        return found
    protected = [work.relative(path) for path in work.progress.touched_sources]
    forbidden, nested = await _ignored_changes(work), []
    plan = work.run.plan
    is_config = matcher(plan.protected)
    for name, (checkout, paths) in zip(work.step.repos, work.paths(), strict=True):
        # In a worktree, the plan's files are copies of those that the loader read.
        protected += work.shown(
            checkout, [p for p in paths if is_config(p) or f"{plan.repos[name]}/{p}" in plan.sources]
        )
        forbidden += work.shown(checkout, scope.forbidden(work.step.scope_in(name), paths))
        nested += work.shown(checkout, checkout.now.new_repositories)
    kinds = {
        "changed a protected file": protected,
        "changed a forbidden or protected path": forbidden,
        "made a nested repository": nested,
    }
    text = "; ".join(f"{what}: {some(dict.fromkeys(paths))}" for what, paths in kinds.items() if paths)
    return Failure("scope", f"out of scope: it {text}") if text else None


async def leak(work: Work) -> Failure | None:
    found, has_commits = [], False
    for checkout, tip in zip(work.home, work.progress.tips, strict=True):
        head = checkout.base.head
        found += await leaks(checkout.repo, head, checkout.now.changes, work.run.secrets, tip)
        has_commits |= tip != head
    if not found:
        return None
    await work.keep()
    cause = f"it adds a secret to the repository: the value of {some(found)}"
    if has_commits:
        return Failure("secret", f"{cause}. The step's commits are still on the branch: do not push them")
    return Failure(
        "secret", f"{cause}. Beside the working tree, the local ref {work.ref} is the one unmasked copy"
    )


def in_scope(work: Work, file: Path) -> bool:
    """Whether a change to this file would pass. Outside the step's repositories, scope has no say."""
    plan = work.run.plan
    for name, checkout in zip(work.step.repos, work.home, strict=True):
        if file.is_relative_to(checkout.repo.root):
            path, limits = file.relative_to(checkout.repo.root).as_posix(), work.step.scope_in(name)
            protected = matcher(plan.protected)(path) or f"{plan.repos[name]}/{path}" in plan.sources
            return not (protected or scope.forbidden(limits, [path]) or scope.strays(limits, [path]))
    return True


def strays(work: Work) -> list[Result]:
    found, lists = [], []
    for name, (checkout, paths) in zip(work.step.repos, work.paths(), strict=True):
        found += work.shown(checkout, scope.strays(work.step.scope_in(name), paths))
        lists += [", ".join(work.shown(checkout, patterns)) for patterns in work.step.scope_in(name).allowed]
    if not found:
        return []
    allowed = "; and also ".join(filter(None, lists))
    advice = f"Undo the changes to: {some(found, 100)}\nA changed path must match: {allowed}"
    return [Result(f"out of scope: it changed {some(found)}, outside allowed_paths", False, advice)]


async def submodule_edits(work: Work) -> list[Result]:
    """No commit of this repository can hold them, so checks that saw them would prove nothing."""
    found = []
    for checkout in work.home if work.step.commit is not None else ():
        found += work.shown(checkout, await checkout.edited_submodules())
    advice = "Undo the changes inside it: they cannot be committed with this step."
    return (
        [Result(f"out of scope: it changed files in the submodule {some(found)}", False, advice)]
        if found
        else []
    )


async def watch_ignored(work: Work) -> None:
    """Before an agent runs."""
    if work.progress.ignored is None:
        work.progress.ignored = await survey(work)
        for files, found in zip(work.ignored, work.progress.ignored, strict=True):
            files.copy_aside(found)


async def survey(work: Work) -> list[dict[str, str]]:
    """For each repository, the files that the step may not touch and that no snapshot shows."""
    if work.step.is_command:
        return [{} for _ in work.home]
    return [
        await files.survey(work.step.scope_in(name).forbidden, sorted({*c.base.unseen} - {*c.base.logs}))
        for name, c, files in zip(work.step.repos, work.home, work.ignored, strict=True)
    ]


async def _ignored_changes(work: Work) -> list[str]:
    """Once the ignored files are found untouched, they are forgotten: checks and people may change them."""
    progress, found = work.progress, []
    if progress.ignored is None:
        return []
    for checkout, files, before, now in zip(
        work.home, work.ignored, progress.ignored, await survey(work), strict=True
    ):
        for path in sorted(path for path in before.keys() | now.keys() if before.get(path) != now.get(path)):
            copy = files.copy_of(before[path]) if path in before else None
            found += work.shown(
                checkout, [f"{path} (ignored by git{f'; it was as in {copy}' if copy else ''})"]
            )
    if not found:
        for files, before in zip(work.ignored, progress.ignored, strict=True):
            files.drop_copies(before)
        progress.ignored = None
    return found
