"""A stand-in for `gh`, over a bare repository. It refuses any flag or field that is not listed here.

tests/real/test_real_gh.py holds these lists against the real one. CI is the script `$OUT/ci`: it is given a
pull request's head commit, and prints a conclusion, or PENDING. With no script there are no checks.
"""

import fcntl
import json
import os
import re
import subprocess
import sys

#: A flag that ends in `=` takes a value.
FLAGS = {
    "api": "--paginate -f=",
    "issue create": "--body-file= --title=",
    "issue view": "--repo= --json=",
    "pr create": "--head= --base= --title= --body-file=",
    "pr diff": "--repo=",
    "pr edit": "--repo= --add-reviewer=",
    "pr merge": "--repo= --squash --delete-branch --match-head-commit=",
    "pr review": "--repo= --comment --body-file=",
    "pr view": "--repo= --json= --comments",
    "run view": "--log-failed",
}
FIELDS = {
    "issue view": "title body",
    "pr view": "url number state mergeable reviewDecision statusCheckRollup headRefName headRefOid baseRefName",
}
REPO = "acme/widgets"
URL = f"https://github.example/{REPO}"


def parse(words):
    """The command, its arguments and its flags."""
    command = "api" if words[0] == "api" else " ".join(words[:2])
    if command not in FLAGS:
        sys.exit(f"unknown command {command!r}")
    known, rest, args, flags = FLAGS[command].split(), iter(words[len(command.split()) :]), [], {}
    for word in rest:
        if not word.startswith("-"):
            args.append(word)
        elif word in known or f"{word}=" in known:
            flags[word] = word in known or next(rest)
        else:
            sys.exit(f"unknown flag: {word}")
    if len(args) != (not command.endswith("create")):
        sys.exit(f"gh {command}: wrong number of arguments: {args}")
    for field in flags["--json"].split(",") if "--json" in flags else ():
        if field not in FIELDS[command].split():
            sys.exit(f"Unknown JSON field: {field!r}")
    return command, args, flags


def git(*args, check=True):
    bare = f"{os.environ['OUT']}/{REPO}.git"
    done = subprocess.run(["git", "--git-dir", bare, *args], capture_output=True, text=True, check=check)
    return None if done.returncode else done.stdout.strip()


def tip(branch):
    return git("rev-parse", "--verify", f"refs/heads/{branch}", check=False)


def show(found, flags):
    return json.dumps({field: found[field] for field in flags["--json"].split(",")})


def body_of(flags):
    with open(0 if flags["--body-file"] == "-" else flags["--body-file"]) as file:
        return file.read()


class Hub:
    def __init__(self, state):
        self.state, self.items = state, state["items"]

    def add(self, kind, flags, **more):
        number = len(self.items) + 1
        known = {"number": number, "url": f"{URL}/{kind}/{number}", "state": "OPEN"}
        self.items.append(known | {"title": flags["--title"], "body": body_of(flags)} | more)
        return self.items[-1]

    def find(self, kind, word):
        url = word if "/" in word else f"{URL}/{kind}/{word}"
        return next((one for one in self.items if one["url"] == url), None) or sys.exit(
            f"GraphQL: Could not resolve to {url}"
        )

    def pull(self, word):
        pull = self.find("pull", word)
        if pull["state"] == "OPEN":
            pull["headRefOid"] = tip(pull["headRefName"])
            git("update-ref", f"refs/pull/{pull['number']}/head", pull["headRefOid"])
        return pull

    def merged_tree(self, pull):
        return git("merge-tree", "--write-tree", pull["baseRefName"], pull["headRefOid"], check=False)

    def checks(self, pull):
        if not os.path.exists(ci := f"{os.environ['OUT']}/ci"):
            return []
        said = subprocess.check_output([ci, pull["headRefOid"]], text=True).strip()
        status, conclusion = ("IN_PROGRESS", "") if said == "PENDING" else ("COMPLETED", said)
        check = {"__typename": "CheckRun", "name": "tests", "detailsUrl": f"{URL}/actions/runs/77/job/5"}
        other = {"__typename": "StatusContext", "context": "lint", "state": "SUCCESS", "targetUrl": ""}
        return [check | {"status": status, "conclusion": conclusion}, other]

    def issue_create(self, flags):
        return self.add("issues", flags)["url"]

    def issue_view(self, flags, word):
        return show(self.find("issues", word), flags)

    def pr_create(self, flags):
        head, base = flags["--head"], flags["--base"]
        for one in self.items:
            if (one.get("headRefName"), one.get("baseRefName"), one["state"]) == (head, base, "OPEN"):
                sys.exit(
                    f'a pull request for branch "{head}" into branch "{base}" already exists:\n{one["url"]}'
                )
        if not tip(head) or not tip(base) or not git("rev-list", f"{tip(base)}..{tip(head)}"):
            sys.exit(f"pull request create failed: GraphQL: No commits between {base} and {head}")
        made = self.add("pull", flags, headRefName=head, baseRefName=base, reviewDecision="", reviews=[])
        return self.pull(made["url"])["url"]

    def pr_view(self, flags, word):
        pull = self.pull(word)
        if "--json" not in flags:
            return "\n".join(one["body"] for one in (pull["reviews"] if "--comments" in flags else [pull]))
        mergeable = "MERGEABLE" if self.merged_tree(pull) else "CONFLICTING"
        checks = self.checks(pull) if "statusCheckRollup" in flags["--json"] else None
        return show(pull | {"mergeable": mergeable, "statusCheckRollup": checks}, flags)

    def pr_diff(self, flags, word):
        return git("diff", "{baseRefName}...{headRefOid}".format(**self.pull(word)))

    def pr_edit(self, flags, word):
        return self.review(word, f"{flags['--add-reviewer']}[bot]", "Copilot has looked.")

    def pr_review(self, flags, word):
        return self.review(word, "someone", body_of(flags))

    def review(self, word, login, body):
        self.pull(word)["reviews"].append({"user": {"login": login}, "state": "COMMENTED", "body": body})
        return ""

    def pr_merge(self, flags, word):
        pull, trouble = self.pull(word), self.state.get("merging")
        if trouble == "refused" or flags["--match-head-commit"] != pull["headRefOid"]:
            sys.exit("the base branch policy prohibits the merge")
        if trouble == "queued":
            return ""
        subject, base = f"{pull['title']} (#{pull['number']})", pull["baseRefName"]
        commit = git("commit-tree", self.merged_tree(pull), "-p", tip(base), "-m", subject)
        git("update-ref", f"refs/heads/{base}", commit)
        pull["state"] = "MERGED"
        if trouble == "undeletable":
            sys.exit("failed to delete remote branch")
        return git("update-ref", "-d", f"refs/heads/{pull['headRefName']}")

    def run_view(self, flags, run):
        return f"tests\tRun\tthe log of run {run}"

    def api(self, flags, path):
        found = re.fullmatch(rf"repos/{REPO}/pulls/(\d+)/(reviews|comments)(\?per_page=\d+)?", path)
        return (
            json.dumps(self.pull(found[1]).get(found[2], []))
            if found
            else sys.exit("gh: Not Found (HTTP 404)")
        )


def main():
    command, args, flags = parse(sys.argv[1:])
    if flags.get("--repo", REPO) not in (REPO, URL.removeprefix("https://")):
        sys.exit(f"GraphQL: Could not resolve to a Repository with the name {flags['--repo']!r}")
    with open(f"{os.environ['OUT']}/hub.json", "r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        state = json.load(file)
        try:
            print(getattr(Hub(state), command.replace(" ", "_"))(flags, *args))
        finally:
            file.seek(0)
            file.truncate()
            json.dump(state, file)


if __name__ == "__main__":
    main()
