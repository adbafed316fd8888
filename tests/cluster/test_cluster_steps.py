"""A step on a worker is held to the same rules as one that runs here."""

import pytest
from harness import script
from staff import gate, let_through

SECRET = "the-workers-own-0123456789"


def test_checks_run_on_the_worker_and_a_failure_is_repaired(farm, project):
    project.config(setup='echo "$TREADLE_WORKER" >> "$OUT/set-up"')
    does = 'echo "try $TREADLE_ATTEMPT"; echo $TREADLE_ATTEMPT > "é a.txt"; git add -A; git commit -qm mine'
    project.step("10-a", does, verify='echo "checked on $TREADLE_WORKER"; echo junk > junk; grep 2 "é a.txt"')
    project.commit()
    farm.worker("ash")
    run = farm.run()
    assert run.attempts() == [("run", "failed", "checks"), ("repair", "passed", None)]
    assert project.files() == ["é a.txt"] and project.landed() == ["a"] and project.dirt == []
    assert "checked on ash" in project.prompt("a", 2)
    assert (project.outside / "set-up").read_text() == "ash\n"
    log = project.treadle("logs", run.json["id"], "a").out
    assert log.count("try 1\n") == 1 and "the agent runs on ash" in log and "checked on ash" in log
    assert "on ash" in project.treadle("status").out
    project.treadle("report", "--output", project.outside / "report.html")
    assert "<td>ash</td>" in (project.outside / "report.html").read_text()


@pytest.mark.parametrize(
    ("does", "keys", "said"),
    [
        ("echo x > b.txt", {"allowed_paths": ["a.txt"]}, "outside allowed_paths"),
        ("echo x >> plan/10-a.md", {}, "changed a protected file"),
        ("echo x > a.txt; echo x > .env", {"protect": [".env"]}, ".env (ignored by git"),
        ("git switch -qc other; echo x > a.txt", {}, "the branch changed"),
        ('echo "$DEPLOY_TOKEN" | tee a.txt', {}, "the value of DEPLOY_TOKEN"),
    ],
)
def test_work_out_of_bounds_does_not_land(farm, project, does, keys, said):
    project.step("10-a", does, **keys)
    project.step("20-b", verify="! test -e .env && ! test -e a.txt")
    project.commit({".gitignore": ".env\n"})
    farm.worker("ash", DEPLOY_TOKEN=SECRET)
    run = farm.run("--keep-going", code=1)
    assert said in run.step("a")["reason"] and project.landed() == ["b"]
    assert SECRET not in farm.sent() + run.text and not farm.server.has_seen(SECRET)


@pytest.mark.parametrize(
    ("does", "code"), [('cat "$OUT/ours" > a.txt', 1), ('cat "$OUT/ours"; touch a.txt', 0)]
)
def test_the_coordinators_secret_from_a_workers_disk_is_taken_off_the_remote(farm, project, does, code):
    (project.outside / "ours").write_text(ours := "the-coordinators-0123456789\n")
    project.step("10-a", does)
    farm.worker("ash")
    run = farm.run(code=code, OUR_TOKEN=ours)
    assert "ash does not know the value of OUR_TOKEN" in run.err and ours.strip() not in run.text
    assert [ref.rpartition("/")[2] for ref in farm.refs()] == ["order"]


@pytest.mark.parametrize("pushed", [False, True])
def test_a_secret_in_an_unpushed_commit_or_the_url_is_not_sent(farm, project, pushed):
    project.step("10-a")
    if pushed:
        project.git("push", "origin", "main")
    project.commit({"notes": SECRET})
    project.commit({"notes": "gone"})
    assert "the value of OUR_TOKEN in notes" in farm.run(code=2, OUR_TOKEN=SECRET).err
    project.git("remote", "set-url", "origin", str(project.outside / SECRET))
    assert "the URL holds a login" in farm.run(code=2, OUR_TOKEN=SECRET).err
    assert SECRET not in farm.sent()


def test_nor_is_one_that_a_person_commits_during_the_run(farm, project):
    project.step("10-a", f"{gate('a')}; touch a.txt")
    project.step("20-b")
    project.commit()
    farm.worker("ash")
    run = farm.launch(OUR_TOKEN=SECRET)
    project.wait_for("at-a")
    project.commit({"notes": SECRET})
    let_through(project, "a")
    assert "the value of OUR_TOKEN" in project.finish(run, 1).json["reason"] and SECRET not in farm.sent()


@pytest.mark.parametrize("keys", [{"verify": "true"}, {"review": "cmd:echo VERDICT: PASS"}])
def test_a_secret_that_a_hook_adds_is_not_sent(farm, project, keys):
    project.step("10-a", **keys)
    project.commit()
    project.hook("pre-commit", 'echo "$OUR_TOKEN" > a.txt')
    farm.worker("ash")
    assert "the value of OUR_TOKEN" in farm.run(code=1, OUR_TOKEN=SECRET).json["reason"]
    assert SECRET not in farm.sent() and project.landed() == []
    farm.run(code=1, OUR_TOKEN=SECRET)
    assert SECRET not in farm.sent()


def test_a_weakened_test_waits_for_a_person_and_a_hidden_helper_is_not_there(farm, project):
    project.step("10-a", "echo 'exit 0' > tests/test_a.sh", verify="sh tests/test_a.sh", depends_on=[])
    hides = "echo helper > .gitignore; touch helper"
    project.step(
        "20-b", hides, verify="test -e helper", depends_on=[], recovery={"repair": {"max_attempts": 0}}
    )
    project.commit({"tests/test_a.sh": "exit 1\n"})
    farm.worker("ash")
    run = farm.run("--keep-going", code=1)
    assert run.step("a")["proof"] == "edited-checks" and run.step("a")["approval"]["state"] == "needed"
    assert run.step("b")["state"] == "failed"


def test_approval_review_hooks_and_regenerated_files(farm, project):
    project.hook("pre-commit", 'echo "hook${TREADLE_WORKER}" > a.txt')
    reviewer = 'cmd:cat a.txt > "$OUT/reviewed-on-$TREADLE_WORKER"; echo "VERDICT: PASS"'
    command = {"run": "cp a.txt made.txt", "regenerates": ["made.txt"]}
    project.step("10-a", approve=True, review=reviewer, verify={"commands": [command]})
    project.commit()
    farm.worker("ash")
    farm.run(code=3)
    assert project.landed() == [] and (project.outside / "reviewed-on-ash").read_text() == "hook\n"
    project.treadle("approve")
    project.treadle("resume")
    assert project.read("made.txt") == "hook\n" and project.calls == ["a"] and project.dirt == []


def test_steps_that_break_each_other_do_not_both_land(farm, project):
    meet = 'touch "$OUT/$TREADLE_STEP"; until [ -e "$OUT/a" -a -e "$OUT/b" ]; do sleep 0.1; done'
    for name, other in ("ab", "ba"):
        project.step(
            f"{ord(name)}-{name}", f"{meet}; touch {name}.txt", verify=f"! test -e {other}.txt", depends_on=[]
        )
    project.commit()
    farm.worker("ash", "-j", "2")
    assert sorted(farm.run("-j", "2", code=1).states) == ["failed", "passed"] and len(project.landed()) == 1


def test_a_large_prompt_and_log_and_a_plans_secret_stay_out_of_temporal(farm, project):
    does = 'seq 500000; echo "$SERVICE_KEY" > "$OUT/seen"; echo "$SERVICE_KEY"; touch a.txt'
    project.step(
        "10-a", does, body="A long task.\n" * 230_000, env={"SERVICE_KEY": SECRET}
    )  # the plan is not committed
    worker = farm.worker("ash")
    assert "set it for the worker: SERVICE_KEY" in farm.run(code=1).json["reason"] and project.calls == []
    worker.terminate()
    assert worker.wait() == 130
    farm.worker("ash", SERVICE_KEY="another-value-0123456789")
    run = project.treadle("resume", "--json")
    assert (project.outside / "seen").read_text() == "another-value-0123456789\n"
    assert project.prompt("a", 2).count("A long task.") == 230_000
    lines = open(run.step()["log"]).read().split("\n")  # noqa: SIM115
    assert len({line for line in lines if line.isdigit()}) > 499_990 and "[masked:SERVICE_KEY]" in lines
    for secret in (SECRET, "another-value-0123456789"):
        assert secret not in farm.sent() and not farm.server.has_seen(secret)
    assert farm.server.has_seen("[masked:SERVICE_KEY]") and not farm.server.has_seen("A long task.")


def test_a_steps_timeout_holds_and_leaves_no_process(farm, project):
    script(project.bin / "nap", "sleep 600")
    project.step("10-a", "nap", timeout="1s")
    farm.worker("ash")
    assert "at its timeout of 1 s" in farm.run(code=1).json["reason"]
    assert not [process for process in project.processes() if process.name() == "sleep"]
