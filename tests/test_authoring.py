"""Writing packets, and asking what is wrong with them."""

import random

import pytest
import yaml

import treadle
from treadle.formats.editing import edit

pytest_plugins = ["inprocess"]


def test_from_nothing_to_a_run(project):
    out = project.outside
    project.treadle("init")
    project.treadle(
        "profile", "new", "quick", "--provider", "simulated", "--tools", "Read,Edit", "--no-retry-jitter"
    )
    assert project.treadle("profile", "list").out.split() == ["codex-default", "quick", "simulated-default"]
    flags = ("--profile", "quick", "--repo", "site=.", "--repo", "lib=lib", "--repair-attempts", "1")
    (project.root / "lib").mkdir()
    project.treadle("packet", "new", "garden", "--root", out, *flags)
    project.treadle("repo", "add", "again", ".", "--packet", out / "garden", "--default")
    made = project.treadle(
        "prompt", "new", "1", "--name", "List the beds", "--template", "from-adr", "--packet", out / "garden"
    )
    prompt = out / "garden/prompts/01_list_the_beds.prompt.md"
    assert str(prompt) in made.out and "## Architecture Context" in prompt.read_text()
    (step,) = project.treadle("packet", "explain", out / "garden").json["steps"]
    assert (step["agent"], step["commit"], step["recovery"]["repair"]["max_attempts"]) == (
        "simulated",
        "chore: list-the-beds",
        1,
    )
    doctor = project.treadle("packet", "doctor", out / "garden").json
    assert doctor["runtime_ready?"]
    assert {note["kind"] for note in doctor["authoring_warnings"]} == {
        "prompt_placeholder_body",
        "prompt_empty_verify",
    }
    assert "no verification items" in project.treadle("checklist", "sync", out / "garden").err
    assert project.treadle("template", "list").out.split() == ["default", "from-adr"]
    project.treadle("run", out / "garden", "--dry-run")
    project.treadle("run", out / "garden")
    assert "agent_control.linear" in project.treadle("capabilities", "--json").json["capabilities"]


def test_scaffolding_never_overwrites(here):
    folder = treadle.new_packet("p")
    files = [
        *treadle.init(),
        treadle.new_profile("mine"),
        treadle.new_prompt("1", folder),
        treadle.add_repo("a", ".", folder),
    ]
    before = [path.read_bytes() for path in files]
    assert treadle.init("other") == []
    for again in (
        lambda: treadle.new_packet("p", provider="claude"),
        lambda: treadle.new_profile("mine", model="x"),
        lambda: treadle.new_prompt("01", folder, name="Another"),
        lambda: treadle.add_repo("a", "elsewhere", folder),
    ):
        with pytest.raises(treadle.Refused, match="already"):
            again()
    assert [path.read_bytes() for path in files] == before
    mine = here.write("p/prompts/01_prompt_01.prompt.checklist.md", "My own notes\n")
    assert treadle.sync_checklists(folder).written == [] and mine.read_text() == "My own notes\n"


def test_a_checklist_has_a_line_for_each_entry(here, packet):
    packet.prompt("01", verify={"files_exist": ["beds.html"], "commands": ["make test"]})
    (path,) = treadle.sync_checklists(packet.folder).written
    expected = "# Checklist 01: Work 01\n\n## Verification Items\n\n"
    expected += "- [ ] command: make test\n- [ ] file exists: beds.html\n"
    assert path.read_text() == expected and len(treadle.load(packet.folder).steps) == 1


OWNED = (
    "execution: {completion: agent_owned, incomplete: repeat}\nverify: {commands: [{exec: a, timeout_ms: 9}]}"
)
FINDINGS = {
    "01_a": ("id: 2\nverify: {doc: a}", "prompt_id_filename_mismatch"),
    "02_a": ("verify: {doc: a}", "duplicate_prompt_id"),
    "03_a": ("targets: [x, '@all']\nverify: {doc: a}", "unknown_target_repo repo_group_in_targets"),
    "04_a": ("verify: {doc: {path: a, repo: x}, docs: a}", "unknown_verify_repo unknown_verify_clause"),
    "05_a": (
        "agent_control: {loops: 2}\nexecution: {incomplete: repeat}",
        "invalid_agent_control invalid_execution_policy prompt_without_verify",
    ),
    "06_a": (OWNED, "agent_owned_verify_commands agent_owned_structural_evidence_required"),
    "07_a": (
        "references: [a]\nverify: {changed_paths_only: a}",
        "inert_front_matter_key changed_paths_only_vacuous contract_without_commands",
    ),
    "08_a": ("verify: {commands: [make]}", "legacy_shell_command verify_command_without_timeout"),
    "09_a": ("verify: {commands: ['cd a && timeout 9 make']}", "legacy_shell_command"),
    "last": ("id: 99\nverify: {doc: a}", "prompt_filename_without_prefix"),
}


def test_lint_has_every_finding(here, packet):
    for name, (front, _) in FINDINGS.items():
        packet.write(f"prompts/{name}.prompt.md", f"---\n{front}\n---\nWork.\n")
    report = packet.treadle("packet", "lint", "--json", code=2).json
    found = {
        name: {f["kind"] for f in report["findings"] if f["file"].endswith(f"/{name}.prompt.md")}
        for name in FINDINGS
    }
    assert found == {name: set(kinds.split()) for name, (_, kinds) in FINDINGS.items()}
    assert not report["pass?"] and report["errors"] + report["warnings"] == len(report["findings"])


def test_lint_is_part_of_validate_for_slices_too(project):
    project.step("10-a")
    command = ("validate", "plan", "--agent", "simulated")
    assert "prompt_without_verify" in project.treadle(*command).err
    project.treadle(*command, "--strict", code=2)
    project.step("10-a", verify="make test")
    project.treadle(*command, "--strict")


def test_preflight_names_each_repository_that_is_not_ready(packet):
    packet.prompt("01")
    packet.site.write("README.md", "dirt is fine\n")
    assert packet.treadle("packet", "preflight").json == {"runtime_ready?": True, "readiness_errors": []}
    packet.manifest(
        repos={"a": {}, "b": {"path": "gone"}, "c": {"path": "prompt_runner_packet.md"}, "d": {"path": "."}}
    )
    errors = packet.treadle("packet", "preflight", code=2).json["readiness_errors"]
    assert [error["kind"] for error in errors] == [
        "missing_path",
        "path_not_found",
        "not_a_directory",
        "not_git_repo",
    ]
    assert not packet.treadle("packet", "doctor").json["runtime_ready?"]
    packet.treadle("plan")
    packet.run(code=2)


def test_an_edit_changes_one_key_and_keeps_the_other_lines():
    dice = random.Random(4)
    for _ in range(300):
        clauses = {
            key: dice.choice([["a"], ["a", "b: c"], "a"])
            for key in dice.sample(["doc", "files_exist"], dice.randint(0, 2))
        }
        data = {"id": "08", **({"verify": clauses} if clauses else {}), "name": "n"}
        front = yaml.safe_dump(
            data, default_flow_style=dice.choice([False, None]), indent=dice.choice([2, 4]), sort_keys=False
        )
        text = f"---\n# first\n{front if clauses else 'id: 08'}\n# last\n---\nBody: x\n".replace(
            "\n", dice.choice(["\n", "\r\n"])
        )
        add = dice.random() < 0.5
        edited = edit(text, ["verify", "files_exist"], append="new" if add else None)
        old = clauses.pop("files_exist", [])
        clauses |= {"files_exist": [*([old] if isinstance(old, str) else old), "new"]} if add else {}
        assert yaml.safe_load(edited.split("---")[1]).get("verify", {}) == clauses
        assert all(part in edited for part in ("# first", "# last", "08", "Body: x"))
        assert edited.count("\r") in (0, edited.count("\n"))
