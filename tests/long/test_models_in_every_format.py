"""`review` and `escalate` with task lists, pipelines and packets."""

import pytest
from harness import PASS, script
from packets import Packet

NOTE = 'echo {0} >> "$OUT/calls"; cat > "$OUT/to-{0}"\n'
FINE = "echo 'VERDICT: PASS'"


@pytest.fixture
def project(pipes):
    return pipes


def cast(project, name, code):
    script(project.bin / name, NOTE.format(name) + code)
    return f"cmd:{name}"


def told(project, name):
    return (project.outside / f"to-{name}").read_text()


def team(project):
    """Only the strong agent's work passes the critic."""
    cast(project, "weak", f"echo weak > $TREADLE_STEP.txt; {PASS}")
    strong = cast(project, "strong", f"echo strong > $TREADLE_STEP.txt; {PASS}")
    critic = f"grep -q +strong $OUT/to-critic && {FINE} || echo 'Too weak.\nVERDICT: FAIL'"
    return {"review": cast(project, "critic", critic), "escalate": [strong]}


ROUND = ["weak", "critic", "weak", "critic", "strong", "critic"]


@pytest.mark.parametrize("flags", [(), ("-j", "2"), ("--worktree",)])
def test_a_task_list(project, flags):
    project.config(**team(project))
    project.commit({"TODO.md": "- [ ] Lend\n- [ ] Fine\n"})
    run = project.treadle("run", "TODO.md", "--agent", "cmd:weak", "--json", *flags)
    assert project.calls == ROUND * 2 and "Too weak." in told(project, "strong")
    assert project.git("show", f"{run.json['branch']}:TODO.md") == "- [x] Lend\n- [x] Fine"


@pytest.mark.parametrize("kept", ["tracked", "ignored", "outside"])
def test_a_reviewers_edit_to_the_list_is_put_back(project, kept):
    path = "../TODO.md" if kept == "outside" else "TODO.md"
    team(project)
    project.config(review=cast(project, "critic", f"echo '- [x] Mine' > {path}; {FINE}"))
    project.commit({".gitignore": "TODO.md\n" * (kept == "ignored"), path: "- [ ] Lend\n- [ ] Fine\n"})
    project.treadle("run", path, "--agent", "cmd:weak")
    assert project.read(path) == "- [x] Lend\n- [x] Fine\n"


STAGES = """
stages:
  - name: one
    type: agent
    prompt: ["Write {artifact_dir}/notes.md as {name}.\\n"]
    out: {notes: "file://session/notes.md"}
  - {name: two, type: exec, options: {cmds: ["touch two.txt"]}}
"""


def test_a_pipeline(project):
    project.config(**team(project))
    for name in ("weak", "strong"):
        cast(project, name, f"echo {name} | tee one.txt > $GREMLINS_ARTIFACT_DIR/notes.md")
    project.pipeline(STAGES)
    run = project.treadle("run", "p", "--agent", "cmd:weak", "--json")
    assert project.calls == ROUND and project.artifact(run, "notes.md") == "strong\n"
    assert "notes.md as one" in told(project, "strong") and "notes.md as one" in told(project, "critic")


def test_a_stage_that_commits_keeps_its_commit(project):
    project.config(review=cast(project, "critic", f"touch mine; git add -A; git commit -qm Mine; {FINE}"))
    project.stage("one", "echo theirs | tee one.txt > $A/notes.md; git add -A; git commit -qm Theirs")
    run = project.go(STAGES)
    log = project.git("-C", run.json["workdir"], "log", "--format=%s")
    assert "+theirs" in told(project, "critic") and log.split("\n")[0] == "Theirs"


def test_a_packet_with_two_repositories(project):
    packet = Packet(project, provider="cmd:weak", **team(project))
    cast(project, "strong", f"echo strong | tee 01.txt > ../data/01.txt; {PASS}")
    packet.prompt("01", targets=["site", "data"])
    packet.run()
    assert project.calls == ROUND and "b/data/01.txt" in told(project, "critic")
    assert project.landed() == packet.data.landed() == ["01"]


def test_a_killed_pipeline_goes_on_with_the_agent_that_it_had_reached(project):
    project.config(**team(project))
    stall = '[ -e "$OUT/reached" ] || { touch "$OUT/reached"; sleep 600; }'
    cast(project, "strong", f"{stall}; echo strong > one.txt")
    project.pipeline('stages: [{name: one, type: agent, prompt: ["Write as {name}.\\n"]}]')
    runner = project.start("run", "p", "--agent", "cmd:weak")
    project.wait_for("reached")
    runner.kill()
    project.finish(runner)
    project.resume()
    assert project.calls[4:] == ["strong", "strong", "critic"] and "as one" in told(project, "strong")


def test_parallel_stages_are_each_reviewed(project):
    project.config(review=cast(project, "critic", FINE))
    stages = [f'{{name: {name}, type: agent, prompt: ["Do it.\\n"]}}' for name in "ab"]
    for name in "ab":
        project.stage(name, f"touch {name}")
    project.go(f"stages: [{{name: both, parallel: [{', '.join(stages)}]}}]")
    assert project.calls.count("critic") == 2
