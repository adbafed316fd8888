"""What a report says of each kind of run."""

import re
import shutil
from pathlib import Path

import night
from harness import PASS, script
from night import Parsed


def read(project, *args):
    """The text of each section of the report, by its heading."""
    parts = re.split("<h2>(.*?)</h2>", project.treadle("report", "-o", "-", *args).out)
    return {name: Parsed(part).text for name, part in zip(parts[1::2], parts[2::2], strict=True)}


def test_a_report_opens_with_what_needs_a_person_and_then_has_everything(project):
    run = night.mixed(project)
    html = Path(project.treadle("report").out.strip()).read_text()
    assert project.dirt == []
    assert re.findall("<h2>(.*?)<", html) == ["Needs your eye", "Timeline", "Dependencies", "Steps"]
    top = Parsed(html[html.index("<main>") : html.index("<h2>Timeline")]).text
    wanted = [
        "deploy waits for approval",
        "broken failed",
        "expected 3 got 4",
        "1 step passed on the agent's",
    ]
    assert [top.index(text) for text in wanted] == sorted(top.index(text) for text in wanted)
    page = Parsed(html)
    for text in ("lane 1", "lane 2", "12 tests passed", "+ok", run["steps"][0]["commits"][0][:10]):
        assert text in page.text
    bars = [title for title in page.values("title") if title.startswith("parse: ")]
    assert [bar.rpartition(",")[0] for bar in bars] == [
        "parse: attempt 1 (run), failed (checks)",
        "parse: attempt 2 (repair), passed",
    ]
    assert sum(tag == "path" for tag, _ in page.tags) == 4
    assert set(page.values("href")) == {f"#{name}" for name in page.values("id")}
    assert not page.values("src") and "url(" not in html

    text = project.treadle("report", "--markdown").out
    assert re.search(r"\| `parse`.* \| ✓ passed \| checked \| \w{10} \| 2 \|", text)
    assert "**claimed**" in text and "s1 --> s2" in text and str(project.outside) not in text
    written = project.treadle("report", "-o", "../out/é.md", "--json").json
    assert written["format"] == "markdown" and Path(written["path"]).read_text() == text

    shutil.rmtree(project.root / ".git")
    assert "no diff: the checkout of run" in project.treadle("report", run["id"], "-o", "-").out


def test_an_edited_check_is_shown_with_the_edit(project):
    project.write("tests/test_it.sh", "false\n")
    project.step("10-a", "echo true > tests/test_it.sh", verify="sh tests/test_it.sh")
    project.commit()
    project.run(code=3)
    top = Parsed(project.treadle("report", "-o", "-").out.partition("<h2>Timeline")[0]).text
    assert "a needs its edited checks approved" in top and "The run is waiting" not in top
    assert re.search(r"would approve.*tests/test_it.sh\n.*\n-false\n\+true", top)


def test_a_pipeline_has_its_passes_its_groups_and_its_commands_exits(pipes):
    night.pipeline(pipes)
    seen = read(pipes)
    assert "ship waits for approval" in seen["Needs your eye"]
    assert "3 steps passed on the agent's word" in seen["Needs your eye"]
    assert re.search("(?s)check/1/test exit 1.*testing.*check/2/test exit 0", seen["Steps"])
    assert seen["Steps"].count("Needscheck/2/test ") == 2 and "+stray" in seen["Steps"]
    graph = pipes.treadle("report", "--markdown").out
    assert all(edge in graph for edge in ("s3 --> s4", "s3 --> s5", "s4 --> s6", "s5 --> s6"))
    patch = pipes.treadle("diff").out
    assert "+mended" in patch and "stray" not in patch


def test_a_boss_is_the_latest_run_and_says_how_to_answer_for_its_child(pipes):
    pipes.pipeline('stages: [{name: work, type: agent, prompt: "Go.\\n"}]', "small")
    pipes.stage("work", "echo 'BAIL: security: not that way'")
    boss = pipes.go("stages: [{type: child, options: {pipeline: small}}]", code=3).json["id"]
    for text in (read(pipes)["Needs your eye"], pipes.treadle("report", "--markdown").out):
        assert "not that way" in text and f"treadle ack {boss}-1" in text


def test_it_says_who_did_and_reviewed_each_attempt_and_what_the_reviewer_found(project):
    script(project.bin / "big", f"echo ok > a.txt; {PASS}")
    script(project.bin / "critic", "echo The example is wrong.; echo VERDICT: FAIL")
    project.step("10-a", verify="grep ok a.txt", escalate=["cmd:big"], review="cmd:critic")
    project.commit()
    project.run(code=1)
    steps = read(project)["Steps"]
    assert "failed: checksby cmd:agent" in steps and "failed: reviewby cmd:big, review by cmd:critic" in steps
    assert "The example is wrong." in steps.partition("The end of its log")[0]


def test_a_task_list_shows_its_items_as_text_and_what_was_done_before(project):
    project.commit({"TODO.md": "- [x] Old one\n- [ ] Parse <b>dates</b>\n- [ ] Write docs\n"})
    script(project.bin / "doer", f"echo $TREADLE_STEP >> done.txt; {PASS}")
    project.treadle("run", "TODO.md", "--agent", "cmd:doer", "--verify", "true")
    steps = read(project)["Steps"]
    assert "skipped: done in its list" in steps and "+- [x] Parse <b>dates</b>" in steps
    assert "mermaid" not in project.treadle("report", "--markdown").out


def test_a_queued_run_has_not_ended(project):
    project.step("10-a")
    project.commit()
    project.run("--queue")
    assert "The run is queued" in read(project)["Needs your eye"]
    watcher = project.start("watch", "--interval", "1", "--for", "3600")
    assert all(watcher.stdout.readline().startswith(b"WATCH") for _ in range(2))


def test_a_commit_that_git_has_lost_costs_only_its_own_diff(project):
    for name in ("10-a", "20-b"):
        project.step(name, f"echo 'work of {name}' > {name}.txt")
    project.run()
    project.git("reset", "--hard", "HEAD~")
    project.git("update-ref", "-d", "ORIG_HEAD")
    for ref in project.git("for-each-ref", "--format=%(refname)", "refs/treadle").split():
        project.git("update-ref", "-d", ref)
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "--prune=now")
    page = project.treadle("report", "-o", "-").out
    assert "+work of 10-a" in page and page.count("git no longer has the commits") == 1
    assert "git no longer has" in project.treadle("diff", code=2).err
