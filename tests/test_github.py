"""One way through GitHub. The others are in tests/long/."""

from hub import has_worktree


def test_gh_terse_on_a_default_branch_that_is_not_main(hub):
    hub.origin("branch", "-m", "main", "trunk")
    hub.origin("branch", "topic", "trunk")
    hub.commit({"unpushed.txt": "x"})
    hub.ci("echo SUCCESS")
    secret = "s3cr3t-value-of-ours"
    hub.stage("plan", 'printf "# Add hello\\n\\n$DEMO_TOKEN\\n" > "$A/plan.md"')
    run = hub.fly("gh-terse", "--instructions", "Greet.", DEMO_TOKEN=secret)
    issue, pull = hub.items
    assert (issue["title"], pull["baseRefName"]) == ("Add hello", "trunk")
    assert pull["headRefName"] == f"topic-{run.json['id']}" and "Closes #1" in pull["body"]
    assert secret not in str(hub.items)
    assert "is merged" in hub.treadle("land").out and not has_worktree(run)
    assert hub.tree("trunk") == ["hello"] and hub.git("rev-parse", "trunk") == hub.origin(
        "rev-parse", "trunk"
    )
