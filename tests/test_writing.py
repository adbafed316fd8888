"""`new`, `draft`, the warnings of weak plans, schemas and completion."""

import json

import jsonschema
import pytest
import yaml
from harness import script
from inprocess import problems

import treadle
from treadle.cli.main import COMMANDS, main
from treadle.formats.json_schema import SCHEMAS, json_schema
from treadle.formats.pipelines.shelf import BUNDLED

pytest_plugins = ["inprocess"]


def test_new_overwrites_nothing(here):
    path = treadle.new("pipeline", ".gremlins/fix")
    assert [stage["type"] for stage in yaml.safe_load(path.read_text())["stages"]] == ["agent", "git-commit"]
    assert "templates" not in next(treadle.new("packet", "p").glob("prompts/*")).read_text()
    for template, taken in [("pipeline", ".gremlins/fix"), ("baseline-train", ".gremlins")]:
        with pytest.raises(treadle.Refused, match="exists already"):
            treadle.new(template, taken)


def proposal(**changes):
    step = {"id": "greet", "title": "Add a greeting", "task": "Make hello.txt.", "depends_on": []}
    step |= {"allowed_paths": ["hello.txt"], "verify": ['touch "$OUT/checked" && test -e hello.txt # a: b']}
    return f"Here it is:\n```json\n{json.dumps({'steps': [step | changes]})}\n```"


def drafter(project, *answers):
    for number, answer in enumerate(answers):
        (project.outside / f"answer{number}").write_text(answer)
    code = 'n=$(ls "$OUT" | grep -c asked); cat > "$OUT/asked$n"; cat "$OUT/answer$n"'
    return f"cmd:{script(project.bin / 'drafter', code)}"


def test_a_draft_is_sent_back_until_it_is_valid_and_none_of_it_runs(project):
    project.config(verify='touch "$OUT/checked"')
    agent = drafter(
        project, "I would rather not.", proposal(depends_on=["gret"], verify=["true"]), proposal()
    )
    shown = project.treadle("draft", "Greet {people}!", "--agent", agent).out
    assert "test -e hello.txt # a: b" in shown and "Next: treadle run tasks/greet-people" in shown
    last = (project.outside / "asked2").read_text()
    assert "Greet {people}!" in last and "no step has that id" in last and "no real check" in last
    assert not (project.outside / "checked").exists() and project.treadle("list", "--json").json == []
    project.does("greet", "touch hello.txt")
    done = project.treadle("run", "tasks/greet-people", "--agent", project.agent, "--json")
    assert done.step("greet")["proof"] == "checked" and "Greet {people}!" in project.prompt("greet")


def test_a_draft_that_stays_bad_ends_and_stays_in_its_folder(project):
    project.write("my spec.md", "\ufeffBuild the café.\r\n")
    agent = drafter(project, *[proposal(id="../../out")] * 3)
    command = ("draft", "my spec.md", "--agent", agent, "--out", "plan", "--rounds", "2", "--json")
    done = project.treadle(*command, code=1).json
    assert not done["valid"] and done["rounds"] == 2 and "not a slug" in done["errors"][0]
    assert project.read("plan/00-specification.md") == "---\n---\n# The Goal\n\nBuild the café.\n"
    assert (project.root / "plan/10-implement-out.md").exists()
    assert "exists already" in project.treadle(*command, code=2).err
    assert not (project.outside / "asked2").exists()


def test_a_draft_whose_agent_fails_has_failed(project):
    done = project.treadle("draft", "Greet", "--agent", "cmd:false", "--json", code=1)
    assert done.json["error"]["code"] == "unanswered" and project.dirt == []


def findings(kind):
    return [f.prompt_id for f in treadle.validate("plan", agent="simulated").findings if f.kind == kind]


@pytest.mark.parametrize(
    ("one", "other", "needs", "overlap"),
    [
        ("src/**", "src/a.py", [], True),
        ("src/a.py", "**/*.py", [], True),
        ("**/*.py", "src/**", [], True),
        ("src/a.py", "src/a.py", [], True),
        ("src/*.py", "src/*.js", [], False),
        ("src/a/**", "src/ab/**", [], False),
        ("src/**", "src/**", ["between"], False),
    ],
)
def test_parallel_steps_whose_scopes_overlap(here, one, other, needs, overlap):
    here.step("10-a", allowed_paths=[one])
    here.step("20-between")
    here.step("30-b", allowed_paths=[other], depends_on=needs)
    assert findings("parallel_scopes_overlap") == ["b"] * overlap


def test_a_path_that_another_step_names_is_taken_to_be_new(here):
    here.step("10-make", body="Make (`./lib/new/a.py`), and nothing in old/lib/gone.")
    here.step("20-use", allowed_paths=["lib/new/**"])
    here.step("30-stale", allowed_paths=["lib/gone/**"])
    assert findings("pattern_matches_nothing") == ["stale"]


def test_validate_warns_of_a_pattern_that_matches_nothing_and_of_no_checks(here):
    here.commit({"src/a.py": ""})
    here.step(
        "10-fine", allowed_paths=["src/*.py", "docs/new.md"], protect=["README.md"], body="Write new.md."
    )
    here.step("20-typo", allowed_paths=["scr/**"])
    here.step("30-shallow", forbidden_paths=["*.py"])
    assert findings("pattern_matches_nothing") == ["typo", "shallow"]
    said = here.treadle("validate", "plan", "--agent", "simulated").err
    assert "'scr/**' matches no file" in said and "it has no checks" in said


@pytest.mark.parametrize("name", SCHEMAS)
def test_each_schema_is_one(project, name):
    jsonschema.Draft7Validator.check_schema(project.treadle("schema", name).json)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(
            ("front-matter", text)
            for text in [
                "{id: a, depends_on: [], agent: claude, timeout: 90s, network: yes, protect: a.txt}",
                "{engine: {name: codex, effort: high}, verify: [make, {exec: make, args: [test]}]}",
                "verify: {files_exist: [a], contains: {path: a, text: b}, changed_paths_only: [a]}",
                "{recovery: {retry: {max_attempts: 2}}, env: {A: 1}, commit: }",
                "verfy: make",
                "verify: {file_exist: a}",
                "sandbox: open",
                "allowed_paths: src/**",
                "check_retries: -1",
            ]
        ),
        ("config", "{jobs: 4, max_cost: 2.5, setup: make, verify: make}"),
        ("config", "jobs: many"),
        ("config", "id: a"),
    ],
)
def test_a_schema_agrees_with_the_loader(here, name, text):
    here.write("plan/10-a.md", f"---\n{text if name == 'front-matter' else 'id: a'}\n---\nWork.")
    here.write(".treadle/config.yaml", text if name == "config" else "")
    assert jsonschema.Draft7Validator(json_schema(name)).is_valid(yaml.safe_load(text)) == (not problems())


def test_the_bundled_pipelines_meet_their_schema():
    validator = jsonschema.Draft7Validator(json_schema("pipeline"))
    for path in (BUNDLED / "pipelines").iterdir():
        validator.validate(yaml.safe_load(path.read_text()))
    assert not validator.is_valid({"stages": [{"type": "loop", "body": [{"promt": "x"}]}]})


def complete(capsys, *words):
    assert main(["completion", "bash", "--", *words]) == 0
    return capsys.readouterr().out.split()


def test_every_command_completes_its_flags_and_does_nothing(here, capsys):
    assert complete(capsys, "") == list(COMMANDS)
    assert [name for name in COMMANDS if "--help" not in complete(capsys, name, "--")] == []
    for name in ("worker", "task", "review", "queue", "scheduler", "roles", "workspace", "packet"):
        assert (actions := complete(capsys, name, ""))
        assert [one for one in actions if "--help" not in complete(capsys, name, one, "--")] == []
    assert "--detach" in complete(capsys, "worker", "start", "clerk", "--")
    assert complete(capsys, "queue", "add", "make", "") == []
    assert complete(capsys, "run", "plan", "--read-as", "") == ["list", "work-order"]
    assert complete(capsys, "run", "--sandbox", "r") == ["read-only"]
    assert complete(capsys, "draft", "--agent", "cl") == ["claude"]
    assert complete(capsys, "new", "--json", "pa") == ["parallel-worktree-train", "packet"]
    assert complete(capsys, "run", "") == complete(capsys, "nonsense", "--") == []
    assert "--embedded" not in complete(capsys, "run", "--")
    assert here.dirt == [] and not here.state.exists()
    here.step("10-a")
    assert [here.run().json["id"]] == complete(capsys, "status", "")
