"""The bundled GitHub pipelines and recipes, and landing by a pull request."""

from pathlib import Path

import pytest
from hub import has_worktree
from pipelines import stages

OPENS = """
    github_integration: true
    stages:
      - type: exec
        options: {cmds: ['echo "# Add hello" > {artifact_dir}/plan.md', echo hello > hello.txt]}
      - type: git-commit
      - type: github-open-pr
"""
GATE = OPENS + "      - {type: github-wait-ci, prompt: gremlins:ci_fix.md, options: {%s}}\n"
COMMITS = "stages: [{type: exec, options: {cmds: [echo x > hello.txt]}}, {type: git-commit}]"


def test_gh_from_instructions_to_land_with_a_ci_failure_that_gets_fixed(hub):
    hub.config(verify="test -e README.md")
    hub.ci('git cat-file -e "$1:fixed.txt" 2>/dev/null && echo SUCCESS || echo FAILURE')
    hub.stage(
        "review", 'gh pr diff 2 | grep -q hello && echo "nit: shout" | gh pr review 2 --comment --body-file -'
    )
    hub.stage("address", "gh pr view 2 --comments > answers.txt")
    hub.stage("fix", "echo x > fixed.txt")
    run = hub.fly("gh", "--instructions", "Greet.")
    assert hub.calls == ["plan", "implement", "open-pr", "review", "address", "ci-gate/1/fix"]
    assert "the log of run 77" in hub.sent("fix") and hub.pulls[0]["url"] in hub.sent("review")
    assert stages(run)["ci-gate/2/poll"] == "passed" and "warning" not in run.err
    hub.treadle("land")
    assert hub.tree() == ["answers", "fixed", "hello"] and hub.origin("branch") == "* main"
    assert hub.read("answers.txt").strip() == "Copilot has looked.\nnit: shout"
    assert hub.git("log", "--format=%s").splitlines() == ["Add hello (#2)", "Set up"]
    assert not has_worktree(run) and hub.git("branch") == "* main"


def test_gh_from_an_issue(hub):
    hub.issue("Add hello", "It's `$(wanted)`.\r\n")
    hub.ci("echo SUCCESS")
    assert "Could not resolve" in hub.fly("gh", "--plan", "#9", code=1).json["reason"]
    run = hub.fly("gh", "--plan", "#1")
    assert "plan" not in hub.calls and "It's `$(wanted)`." in hub.sent("implement")
    assert len(hub.items) == 2 and "Closes #1" in hub.pulls[0]["body"]
    assert run.json["description"] == "Add hello"
    hub.treadle("land")
    assert hub.read("hello.txt") == "hello\n"


def test_pr_extend(hub):
    hub.ci("echo SUCCESS")
    hub.go(OPENS)
    (hub.outside / "more.md").write_text("# Add more\n")
    run = hub.fly("pr-extend", "--pr", hub.pulls[0]["url"], "--plan", hub.outside / "more.md")
    assert hub.tree("topic") == ["hello", "more"] and len(hub.pulls) == 1
    hub.treadle("land", run.json["id"])
    assert hub.tree() == ["hello", "more"]
    assert "is merged" in hub.fly("pr-extend", "--pr=1", "--instructions=More.", code=1).json["reason"]
    assert "cannot be fetched" in hub.fly("pr-extend", "--pr=9", "--instructions=More.", code=2).err


def test_the_ci_gate_passes_only_what_has_passed(hub):
    hub.ci("echo PENDING")
    run = hub.go(GATE % "timeout: 0.3, interval: 0.1, grace: 0, max_iterations: 2", code=3)
    assert "have not finished: tests" in run.json["bail_detail"]
    assert "have not finished" in hub.treadle("land", code=1).err
    (hub.outside / "ci").unlink()
    assert "no check has started" in hub.resume(code=3).json["bail_detail"]
    hub.ci("echo TIMED_OUT")
    assert "exhausted" in hub.resume(code=3).json["bail_detail"]
    hub.ci("echo SUCCESS")
    hub.alter(reviewDecision="REVIEW_REQUIRED")
    assert "a person's review" in hub.resume(code=3).json["bail_detail"]
    hub.alter(reviewDecision="APPROVED")
    assert hub.resume().json["state"] == "passed" and len(hub.pulls) == 1


def test_a_repository_with_no_ci(hub):
    assert "has no checks" in hub.go(GATE % "grace: 0").err


def test_a_worktree_stays_until_its_pull_request_is_merged(hub):
    run = hub.go(OPENS)

    def refused(*flags, code=1):
        said = hub.treadle("land", *flags, code=code).err
        assert has_worktree(run) and hub.pulls[0]["state"] != "MERGED"
        return said

    assert all("does not apply" in refused(flag, code=2) for flag in ("--ff", "--squash"))
    assert "already" in refused("--pr", code=2)
    hub.alter(reviewDecision="CHANGES_REQUESTED")
    hub.ci("echo CANCELLED")
    hub.commit({"hello.txt": "another"})
    hub.git("push", "origin", "main")
    said = refused("--force")
    assert all(text in said for text in ("changes are requested", "have failed: tests", "conflicts"))
    hub.git("revert", "--no-edit", "HEAD")
    hub.git("push", "origin", "main")
    hub.ci("echo SUCCESS")
    hub.alter("refused", reviewDecision="")
    assert "policy prohibits" in refused()
    hub.alter("queued")
    assert "merge queue" in refused()
    (hub.outside / "hub.json").rename(hub.outside / "away")
    (hub.outside / "hub.json").write_text('{"items": []}')
    assert "gh pr view failed" in hub.treadle("land", code=1).err
    (hub.outside / "away").rename(hub.outside / "hub.json")
    Path(run.json["workdir"], "late.txt").touch()
    assert "uncommitted" in refused(code=2)
    hub.git("-C", run.json["workdir"], "add", ".")
    hub.git("-C", run.json["workdir"], "commit", "-m", "Late")
    assert "never pushed" in refused()
    hub.git("-C", run.json["workdir"], "push", "origin", "HEAD:topic")
    hub.alter("undeletable")
    hub.commit({"mine.txt": "x"})
    assert "commits of its own" in hub.treadle("land").out
    assert hub.tree() == ["hello", "late"] and not has_worktree(run) and hub.files() == ["mine.txt"]


@pytest.mark.parametrize("state", ["MERGED", "CLOSED"])
def test_a_pull_request_that_has_ended_elsewhere(hub, state):
    run = hub.go(OPENS)
    hub.git("-C", run.json["workdir"], "commit", "--allow-empty", "-m", "Never pushed")
    hub.alter(state=state)
    if state == "CLOSED":
        assert "--force" in hub.treadle("land", code=1).err and has_worktree(run)
    said = hub.treadle("land", *["--force"] * (state == "CLOSED")).out
    (ref,) = [word for word in said.split() if word.startswith("refs/")]
    assert state.lower() in said and not has_worktree(run)
    assert hub.git("log", "-1", "--format=%s", ref) == "Never pushed"


def test_a_land_block_replaces_the_merge(hub):
    run = hub.go(OPENS + "    land: {in: {url: pr-url}, options: {cmds: ['echo shipping {url}']}}")
    assert f"shipping {hub.pulls[0]['url']}" in hub.treadle("land").out
    assert hub.pulls[0]["state"] == "OPEN" and not has_worktree(run)


def test_land_into(hub):
    run = hub.go(COMMITS)
    hub.git("worktree", "add", "-b", "side", str(side := hub.outside / "side"))
    assert "not a checkout" in hub.treadle("land", "--into", hub.outside / "tmp", code=2).err
    assert "on side" in hub.treadle("land", "--into", side).out
    assert (side / "hello.txt").exists() and not (hub.root / "hello.txt").exists() and not has_worktree(run)


@pytest.mark.parametrize("kind", ["pipeline", "worktree", "checkout"])
def test_land_pr(hub, kind):
    hub.git("checkout", "-b", "feature")
    hub.step("10-hello")
    hub.commit()
    hub.git("push", "origin", "feature")
    hub.does("hello", "echo x > hello.txt")
    (hub.bin / "agent").unlink()
    run = (
        hub.go(COMMITS, "--agent", hub.agent)
        if kind == "pipeline"
        else hub.run(*["--worktree"] * (kind == "worktree"))
    )
    url = hub.treadle("land", "--pr").out.strip()
    assert hub.treadle("land", "--pr", "--json").json["url"] == url
    (pull,) = hub.pulls
    assert (pull["url"], pull["baseRefName"]) == (url, "feature") and run.json["id"] in pull["body"]
    assert hub.tree(pull["headRefName"]) == ["hello"] and not hub.tree("feature")
    if kind != "checkout":
        hub.treadle("land")
        assert hub.tree("feature") == ["hello"] and hub.read("hello.txt") == "x\n" and not has_worktree(run)


@pytest.mark.parametrize("head", ["", "bootstrap: {cmds: ['true']}"], ids=["older", "newer"])
def test_the_verify_recipe(hub, head):
    hub.stage("fix", "echo x >> tries")
    text = f"""
        {head}
        stages:
          - {{type: exec, options: {{cmds: [echo edited >> README.md]}}}}
          - type: gremlins:verify
            prompt: gremlins:verify_fix.md
            options: {{cmds: [echo counting, 'test "$(wc -l < tries)" = 2'], max_iterations: 2}}
    """
    assert "exhausted 2" in hub.go(text, code=3).json["bail_detail"]
    assert "counting" in hub.sent("fix") and "+edited" in hub.sent("fix")
    run = hub.resume()
    assert hub.git("show", f"{run.json['branch']}:tries") == "x\nx" and "warning" not in run.err


@pytest.mark.parametrize("given", ["#1", "acme/widgets#1"])
def test_bind_artifact_fetches_an_issue(hub, given):
    hub.issue("A title", "The body.")
    text = """
        bootstrap:
          source: {plan: {type: [filepath, string]}}
          launch_cmds: ['gremlins:bind_artifact(plan, "plan-document", "file://session/plan.md")']
        stages: [{type: agent, interpolation: {p: plan-document}, prompt: "{p}\\n"}]
    """
    hub.go(text, "--plan", given)
    assert hub.sent("agent").strip() == "The body."
