"""Everything that can be found wrong before an agent is paid."""

from collections.abc import Mapping
from sqlite3 import Row

from treadle import agents
from treadle.agents.base import Readiness
from treadle.agents.fit import fit
from treadle.engine.homes.worktree import to_copy
from treadle.engine.start.continuation import Continuation
from treadle.engine.step.prompt import first_prompt
from treadle.git.hooks import Refusal, has_message_hook, hooked_message, make_commit
from treadle.git.ignore import caches_in
from treadle.git.marks import Mark
from treadle.git.repo import Head, Repo
from treadle.journal import queries
from treadle.plan.errors import Problem, some
from treadle.plan.model import Plan, Step

_STATUS_WORDS = {"?": "untracked", "U": "conflicted", "A": "added", "D": "deleted"}


def check_agents(steps: list[Step], found: Readiness) -> Readiness:
    """Adds to what the executor has `found` what is so of them on any machine."""
    for step in steps:
        traits = agents.agent(step.agent).TRAITS
        one = fit(step.agent, traits, str(step.source))
        found.problems += one.problems
        found.warnings += one.warnings
        limit = traits.max_prompt
        if limit and (size := len(first_prompt(step))) > limit:
            cause = f"the prompt has {size:,} characters, over {step.agent.name}'s limit of {limit:,}"
            found.problems.append(
                Problem(cause, "move the bulk to a file that the agent can read", str(step.source))
            )
    return Readiness(found.problems, list(dict.fromkeys(found.warnings)))


def check_tree(
    plan: Plan, repo: Repo, status: Mapping[str, str], past: Continuation, fresh: bool
) -> list[Problem]:
    """A run that commits needs the tracked files as HEAD has them."""
    if past.unfinished or (past.leftovers and (fresh or past.continues)):
        return []
    if not plan.require_clean and all(step.commit is None for step in past.todo):
        return []
    groups: dict[str, list[str]] = {}
    for path, code in sorted(status.items()):
        if code != "??" or (plan.require_clean and not caches_in(path)):
            word = next((word for letter, word in _STATUS_WORDS.items() if letter in code), "modified")
            groups.setdefault(word, []).append(path)
    if not groups:
        return []
    listed = "; ".join(f"{word}: {some(paths)}" for word, paths in groups.items())
    hint = "commit or stash them" if plan.require_clean else "commit or stash them, or use --worktree"
    if past.leftovers:
        hint = (
            f"if run {past.earlier} left them, go on: treadle resume {past.earlier}; or clear them: --fresh"
        )
    return [Problem(f"{repo.root} has uncommitted changes ({listed})", hint, kind="dirty")]


def check_copies(plan: Plan, in_worktree: bool) -> list[Problem]:
    patterns = plan.furnishing.copy if in_worktree or plan.jobs > 1 else ()
    return [
        Problem(f"'copy' names {p!r}, and nothing here matches it")
        for p in patterns
        if not to_copy(plan.root, p)
    ]


async def unapproved_edits(repo: Repo, rows: list[Row]) -> list[Problem]:
    """Warnings for a new run: the edits to checks that these steps left on the branch, and nobody allowed."""
    found = []
    for row in rows:
        asked = queries.approval(row)
        for commit in asked.commits if asked and asked.state != "approved" else ():
            if not asked or not await repo.is_ancestor(commit, "HEAD"):
                continue
            edited = {change.path for change in await repo.changes(f"{commit}^", commit)}
            differing = {change.path for change in await repo.changes(f"{commit}^", "HEAD")}
            if paths := sorted(edited & differing & {*asked.paths}):
                cause = (
                    f"commit {commit[:10]} has edits to {some(paths)} that were never approved in run "
                    f"{row['run']}, and this run takes those checks as they are"
                )
                found.append(Problem(cause, f"to undo them: git revert {commit}"))
    return found


async def check_commits(repo: Repo, head: Head | None, steps: list[Step], run: str) -> list[Problem]:
    """Try each commit's message on the hooks, and try signing."""
    if not head or not (steps := [step for step in steps if step.commit is not None]):
        return []
    problems = []
    for step in {step.commit: step for step in reversed(steps)}.values() if has_message_hook(repo) else ():
        try:
            message = f"{step.commit}\n\n{Mark(run, step.id, 'checked')}"
            await hooked_message(repo, message, None, step.check_timeout)
        except Refusal as refusal:
            subject = (step.commit or "").partition("\n")[0]
            cause = f"the {refusal.who} refuses the subject {subject!r}:\n{refusal.output}"
            problems.append(
                Problem(cause, "give the step a 'commit' message that it accepts", str(step.source))
            )
    if repo.enabled("commit.gpgsign"):
        try:
            await make_commit(repo, f"{head.commit}^{{tree}}", head.commit, "A trial of signing\n")
        except Refusal as refusal:
            hint = "unlock the key in gpg-agent or ssh-agent, so that it needs no passphrase"
            problems.append(Problem(f"commit signing does not work unattended:\n{refusal.output}", hint))
    return problems
