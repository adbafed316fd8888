"""The stages that talk to GitHub."""

import asyncio
import json
import os
import re
import time
from pathlib import Path

from treadle.git import github, remote
from treadle.git.repo import Repo
from treadle.plan.errors import Trouble, some

_LOG_SIZE = 10_000
_NO_CHECKS = "no check has started"


def _number(pull: str) -> str:
    """From a number, a URL or an artifact."""
    if not (found := re.findall("[0-9]+", pull)):
        raise Trouble("there is no pull request: no earlier stage has bound 'pr' or 'pr-number'")
    return str(found[-1])


class Stage:
    def __init__(self, repo: Repo, folder: Path) -> None:
        self._repo, self._folder = repo, folder

    async def plan_from_issue(self, name: str) -> None:
        issue = await self._issue(name)
        heading = "" if issue["body"].startswith("# ") else f"# {issue['title']}\n\n"
        (self._folder / "plan.md").write_text(f"{heading}{issue['body']}\n", "utf-8")
        self._note_issue(name)

    async def copy_issue(self, name: str, path: str) -> None:
        Path(path).write_text((await self._issue(name))["body"] + "\n", "utf-8")

    async def _issue(self, name: str) -> github.Json:
        """`#N` or `owner/repo#N`."""
        where, _, number = name.partition("#")
        flags = ("--repo", where) if where else ()
        said = await github.gh(self._repo, "issue", "view", number, *flags, "--json", "title,body")
        return dict(json.loads(said))

    async def publish(self, title: str) -> None:
        """The plan becomes an issue, unless it has one."""
        if not self._read("plan-issue-number.txt"):
            print(url := await github.create(self._repo, "issue", title, self._read("plan.md")))
            self._note_issue(f"#{_number(url)}")

    def _note_issue(self, name: str) -> None:
        (self._folder / "plan-issue.txt").write_text(name)
        (self._folder / "plan-issue-number.txt").write_text(_number(name))

    async def open_pr(self, base: str, lap: str, number: str) -> None:
        """Each pass of a loop has a branch of its own, on top of the last one's."""
        record = self._folder / "pr-branches.json"
        branches: dict[str, str] = json.loads(record.read_text()) if record.exists() else {}
        if lap not in branches:
            branches[lap] = await self._new_branch(f"-iter{number}" * (number != "1"))
            record.write_text(json.dumps(branches))
        base = next((branch for other, branch in reversed(branches.items()) if other != lap), base)
        title, body = (self._read(name) for name in ("pr-title.txt", "pr-body.md"))
        url = await github.open_pull(self._repo, "HEAD", branches[lap], base, title or branches[lap], body)
        self._note(url, branches[lap])

    async def _new_branch(self, suffix: str) -> str:
        """An agent has named it, so it may be no name at all, or that of somebody's branch."""
        run = os.environ["TREADLE_RUN"]
        name = (self._read("pr-branch.txt") or run) + suffix
        if name.startswith("-") or (await self._repo.run("check-ref-format", f"refs/heads/{name}")).status:
            name = run + suffix
        return f"{name}-{run}" if await remote.tip(self._repo, name) else name

    async def read_pr(self, pull: str) -> None:
        found = await github.view(self._repo, _number(pull), "url,headRefName,state")
        if found["state"] != "OPEN":
            raise Trouble(f"{found['url']} is {found['state'].lower()}, and only an open one can be extended")
        # A fork's branch may have the name of one of ours.
        if await remote.tip(self._repo, found["headRefName"]) != await self._repo.resolve("HEAD"):
            raise Trouble(
                f"the head of {found['url']} is not origin's {found['headRefName']}; is it a fork's?"
            )
        self._note(found["url"], found["headRefName"])

    async def push(self, pull: str, branch: str) -> None:
        await remote.talk(self._repo, "push", "origin", f"HEAD:refs/heads/{await self._branch(pull, branch)}")

    async def request_copilot(self, pull: str, repo: str) -> None:
        reviewer = ("--add-reviewer", "copilot-pull-request-reviewer")
        await github.gh(self._repo, "pr", "edit", _number(pull), "--repo", repo, *reviewer)

    async def wait_copilot(self, pull: str, repo: str, polls: str, every: str) -> None:
        address = f"repos/{repo}/pulls/{_number(pull)}/reviews?per_page=100"
        for poll in range(int(polls)):
            await asyncio.sleep(float(every) if poll else 0)
            reviews = json.loads(await github.gh(self._repo, "api", address))
            authors = ((one["user"] or {}).get("login", "") for one in reviews if one["state"] != "PENDING")
            if any("copilot" in author.lower() for author in authors):
                return
        raise Trouble(f"Copilot has not reviewed the pull request, after {polls} looks")

    async def wait_ci(self, pull: str, every: str, patience: str, grace: str) -> int:
        """1 if CI has failed. If it has not finished in time, that is a bail, and never a pass."""
        start, seen = time.monotonic(), self._folder / "ci-has-checks"
        tip = await remote.tip(self._repo, await self._branch(pull, self._read("pr-branch.txt")))
        while True:
            failed, awaited = await self._look_at_ci(pull, tip, seen)
            waited = time.monotonic() - start
            if awaited == _NO_CHECKS and waited >= float(grace) and not seen.exists():
                print("the pull request has no checks")
                return 0
            if not awaited or (failed and waited >= float(patience)):
                return await self._report(failed)
            if waited >= float(patience):
                raise Trouble(f"CI has not passed after {patience} s: {awaited}")
            print(awaited, flush=True)
            await asyncio.sleep(float(every))

    async def _look_at_ci(self, pull: str, tip: str | None, seen: Path) -> tuple[list[github.Json], str]:
        """The checks that have failed, and why there is more to wait for."""
        try:
            found = await github.view(
                self._repo, _number(pull), "statusCheckRollup,reviewDecision,headRefOid"
            )
        except Trouble as trouble:
            return [], str(trouble)
        if found["reviewDecision"] == "REVIEW_REQUIRED":
            raise Trouble("the pull request needs a person's review")
        if tip and found["headRefOid"] != tip:
            return [], "the pull request does not have the last push yet"
        if not found["statusCheckRollup"]:
            return [], _NO_CHECKS
        seen.touch()
        failed, pending = github.unpassed(found)
        return failed, f"these have not finished: {some(map(github.check_name, pending))}" if pending else ""

    async def _report(self, failed: list[github.Json]) -> int:
        links = [check.get("detailsUrl") or check.get("targetUrl") or "" for check in failed]
        lines = [
            f"failed: {github.check_name(check)} {link}" for check, link in zip(failed, links, strict=True)
        ]
        print("\n".join(lines) or "CI has passed")
        for run in dict.fromkeys(re.findall(r"/actions/runs/([0-9]+)", " ".join(links))):
            try:  # the cause is at the end of a log
                log = await github.gh(self._repo, "run", "view", run, "--log-failed")
                lines.append(
                    log if len(log) <= 2 * _LOG_SIZE else f"{log[:_LOG_SIZE]}\n[…]\n{log[-_LOG_SIZE:]}"
                )
            except Trouble as trouble:
                lines.append(str(trouble))
        (self._folder / "ci-failure.txt").write_text("\n".join(lines))
        return int(bool(failed))

    async def _branch(self, pull: str, known: str) -> str:
        return (
            known.strip()
            or (await github.view(self._repo, _number(pull), "url,headRefName,number"))["headRefName"]
        )

    def _read(self, name: str) -> str:
        path = self._folder / name
        return path.read_text(errors="replace").strip() if path.exists() else ""

    def _note(self, url: str, branch: str) -> None:
        print(url)
        for name, text in {"url": url, "number": _number(url), "branch": branch}.items():
            (self._folder / f"pr-{name}.txt").write_text(text)
