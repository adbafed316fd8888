"""Task lists: how each kind is read, and how its items are ticked."""

import json
import random

import pytest
from inprocess import refusal, warnings

import treadle

pytest_plugins = ["inprocess"]

CHECKLIST = """# Café

Keep it small.

- [ ] One
  - [ ] a detail
- [x] Two

```
- [ ] in a fence
```
<!--
- [ ] in a comment
-->
1. [ ] Three
"""
SPEC_KIT = """---
description: "Tasks for lending"
---
# Tasks: Lending

## Phase 1: Setup
- [X] T001 Make the project

## Phase 2: User Story 1 - Lend a book (Priority: P1)

**Goal**: a book can be lent

### Tests for User Story 1
- [ ] T002 [P] [US1] Contract test in tests/test_lend.py

### Implementation for User Story 1
- [ ] T003 [P] [US1] [FR-001] Add Book in src/book.py
  - with a title
- [~] T004a [P] [US1] Add Loan in src/loan.py
  **Verification**: `test -e T004a.txt`
- [ ] T005 [US1] Add lend() (depends on T003, T004a)

## Phase 3: Polish
- [ ] T006/T007 Tidy up

## Validation Checklist
- [ ] All contracts have tests
"""
RALPHEX = """# Plan: Loans
## Overview
Members borrow books.
## Validation Commands
- `test -e README.md`
- look at it
### Task 2: Store loans
- [x] add the table
#### Tests
- [ ] cover it
- [ ] a box looks like `[ ]`
### Notes
- [ ] still inside
### Iteration 1a: Done before
- [x] yes
## Afterwards
- [ ] not a step
"""
RALPH = """{ "project": "Shelf", "extra": 1.10,
  "userStories": [
    {"id": "US-1", "title": "Late \\u00e9", "priority": 10, "notes": "\\"passes\\": false", "passes":false},
    {"id": "US-2", "title": "Early", "acceptanceCriteria": ["It survives"], "priority": 2, "passes": "true"},
    {"id": "US-3", "title": "Done", "priority": 1, "passes": true}
]}"""


def task(id, status="pending", needs=(), **more):
    return {"id": id, "title": f"Task {id}", "status": status, "dependencies": needs, **more}


TASK_MASTER = [
    task(1, details="Use SQLite", subtasks=[task(1, "done"), task(2, needs=[1]), task(2, "in-progress")]),
    task("2", needs=["1"], priority="high"),
    task(3, "deferred"),
    task(4, needs=[3]),
    task(5, priority="critical"),
]


def steps(here, name, text, **options):
    here.write(name, text if isinstance(text, str | bytes) else json.dumps(text))
    return {step.id: step for step in treadle.load(name, **options).steps}


def todo(found):
    return {name: step.needs for name, step in found.items() if not step.skip}


def saved(text, ending="\r\n", bom="\ufeff"):
    return (bom + text.replace("\n", ending)).encode()


def ready(project, name, text, ids):
    project.commit({name: text})
    for step in ids.split():
        project.does(step, f"echo {step} > {step}.txt")


def run(project, name, *args, code=0):
    return project.treadle("run", name, "--agent", project.agent, "--json", *args, code=code)


@pytest.mark.parametrize(
    ("name", "text", "id", "old", "new"),
    [
        ("TODO.md", CHECKLIST, "three", "1. [ ]", "1. [x]"),
        ("TODO.md", CHECKLIST, "one", "[ ] One", "[x] One"),
        ("tasks.md", SPEC_KIT, "T004a", "[~]", "[x]"),
        ("loans.md", RALPHEX.replace("- [ ] still", "-"), "task-2", "[ ] cover", "[x] cover"),
        ("prd.json", RALPH, "US-1", '"passes":false', '"passes":true'),
        ("prd.json", '[{"description": "A"}\n]', "a", '"A"', '"A", "passes": true'),
        (
            "prd.json",
            '{"stories": [{"id": 7, "title": "A", "status": "pending"}]}',
            "7",
            "pending",
            "completed",
        ),
        (
            "tasks.json",
            json.dumps({"tasks": [task(1, subtasks=[task(1)])]}, indent=1),
            "1.1",
            "pending",
            "done",
        ),
    ],
    ids=range(8),
)
def test_however_it_is_saved_the_steps_are_the_same_and_a_tick_changes_no_other_byte(
    here, name, text, id, old, new
):
    def facts(found):
        return [(s.id, s.skip, s.needs, s.preamble, s.body, s.fingerprint) for s in found.values()]

    clean = steps(here, name, text)
    for way in [("\n", ""), ("\r\n", ""), ("\r\n", "\ufeff")]:
        assert facts(steps(here, name, saved(text, *way))) == facts(clean)
        ticked = clean[id].tick(saved(text, *way))
        assert ticked == saved(text.replace(old, new), *way) == clean[id].tick(ticked)
        after = steps(here, name, ticked)
        assert after[id].skip and after[id].fingerprint == clean[id].fingerprint


def test_any_order_of_ticks_ends_the_same(here):
    chance = random.Random(8)
    words = ["Fix", "fix", "é", "2", "[x]", "<b>", "`-->`", "<!--", "?"]
    for _ in range(30):
        titles = [" ".join(chance.choices(words, k=2)) for _ in range(8)]
        text = "".join(f"- [ ] {title}\n" for title in titles)
        found, data = list(steps(here, "TODO.md", text).values()), text.encode()
        for count, step in enumerate(chance.sample(found, 8), 1):
            data = step.tick(data)
            assert sum(line.startswith(b"- [x]") for line in data.splitlines()) == count


def test_a_checklist(here):
    found = steps(here, "TODO.md", CHECKLIST)
    assert todo(found) == {"one": None, "three": None} and "a detail" in found["one"].body
    assert "Keep it small." in "".join(found["one"].preamble) and found["one"].commit == "feat: one"
    found = steps(here, "TODO.md", "- [ ] 1.1 A\n- [x] B\n- [ ] C (P)\n- [ ] D (P)\n- [ ] [VERIFY] E\n")
    assert todo(found) == {"a": (), "c": ("b", "a"), "d": ("b", "a"), "e": ("c", "d")}
    assert [step.id for step in found.values() if step.allow_empty] == ["e"]


def test_spec_kit(here):
    found = steps(here, "tasks.md", SPEC_KIT, verify="make test")
    assert todo(found) == {
        "T002": ("T001",),
        "T003": ("T002",),
        "T004a": ("T002",),
        "T005": ("T003", "T004a"),
        "T006": ("T005",),
    }
    checks = [[str(check) for check in found[name].checks] for name in todo(found)]
    assert checks == [[], [], ["test -e T004a.txt"], ["make test"], ["make test"]]
    assert "a book can be lent" in "".join(found["T003"].preamble)


@pytest.mark.parametrize("later", ["- [ ] T{} [P] Item\n", "- [x] T{} Item\n"])
def test_what_follows_a_wide_group_waits_for_all_of_it_through_one_item(here, later):
    first = "".join(f"- [ ] T{n:03} [P] Item\n" for n in range(1, 100)) + "- [x] T100 [P] Item\n"
    second = "".join(map(later.format, range(101, 200)))
    found = steps(here, "tasks.md", f"## One\n{first}## Two\n{second}## Three\n- [ ] T200 Last\n")
    assert all(found[f"T{n:03}"].needs == () for n in range(1, 99))
    assert found["T099"].needs == tuple(f"T{n:03}" for n in range(1, 99))
    assert all("T099" in found[f"T{n}"].needs and len(found[f"T{n}"].needs) <= 2 for n in range(101, 200))
    assert found["T200"].needs == (
        tuple(f"T{n}" for n in range(101, 200)) if "[P]" in later else ("T199", "T099")
    )


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_blank_lines_in_an_item_are_kept(here, ending):
    text = "- [ ] One\n  ```\n  a\n\n \t\n\n  b\n  ```\n\n\n- [ ] Two\n".replace("\n", ending)
    assert steps(here, "TODO.md", text)["one"].body == "# One\n\n```\na\n\n\n\nb\n```\n"


def test_older_spec_kit_and_a_dependency_that_points_forward(here):
    text = """## Phase 3.2: Tests First (TDD)
- [ ] T001 [P] A
- [ ] T002 [P] B
- [ ] T003 [P] C
## Phase 3.3: Core
- [ ] T004 D
- [ ] T005 E
## Dependencies
- T001-T003 blocks T005
- T005 blocks T004
"""
    found = steps(here, "tasks.md", text, verify="make test")
    assert list(found)[3:] == ["T005", "T004"] and found["T005"].needs == ("T001", "T002", "T003")
    assert [name for name, step in found.items() if step.checks] == ["T004"]
    assert "T004 depends on the later T005" in "".join(warnings("tasks.md"))


@pytest.mark.parametrize(
    ("title", "held"),
    [
        ("Write a failing test for X", False),
        ("Fix the failing tests", True),
        ("Add a failing test, then fix it", True),
    ],
)
def test_only_a_tests_first_item_is_excused(here, title, held):
    first, second = steps(here, "TODO.md", f"- [ ] {title}\n- [ ] Next\n", verify="make").values()
    assert bool(first.checks) == held and second.checks


def test_the_item_that_mends_the_suite_runs_alone(here):
    text = "- [ ] (P) Write a failing test\n- [ ] (P) Code\n- [ ] (P) A\n- [ ] (P) B\n"
    assert list(todo(steps(here, "TODO.md", text)).values())[2:] == [("code",), ("code",)]
    tasks = [task(1, "done", title="Write failing tests"), task(2), task(3, "done", [1]), task(4)]
    assert todo(steps(here, "tasks.json", {"tasks": tasks})) == {"2": (), "4": ()}


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("- [ ] A\n- [ ] T1000 printers\n- [ ] 404 page\n", ["a", "t1000-printers", "404-page"]),
        ("### Task 1: A\n- [ ] T100 overflows\n- [ ] B\n", ["task-1"]),
        ("- [ ] T001 A\n## Validation Checklist\n- [ ] T001 comes first\n", ["T001"]),
    ],
)
def test_a_box_may_start_with_what_looks_like_a_task_id(here, text, ids):
    assert list(steps(here, "TODO.md", text)) == ids


def test_what_is_nearly_a_box_is_pointed_out(here):
    steps(here, "TODO.md", "- [ ] A\n- [] B\n- [](x.md)\n-[ ] C\n")
    assert [said[:9] for said in warnings("TODO.md") if "not a box" in said] == ["TODO.md:2", "TODO.md:4"]


def test_no_validation_command_is_dropped_in_silence(here):
    text = "## Validation Commands\n- `a` and `b`\n- Run `c` in `src`\n- make d\n"
    [step] = steps(here, "x.md", text + "### Task 1: Verify acceptance criteria\n- [ ] all\n").values()
    assert list(map(str, step.checks)) == ["a", "b", "c"] and step.allow_empty
    assert "x.md:4: this is not a bullet" in "".join(warnings("x.md"))


def test_ralphex(here):
    found = steps(here, "loans.md", RALPHEX)
    assert list(found) == ["task-2", "task-1a"] and todo(found) == {"task-2": None}
    step = found["task-2"]
    assert list(map(str, step.checks)) == ["test -e README.md"] and "Members borrow" in "".join(step.preamble)
    assert step.tick(RALPHEX.encode()).decode().count("- [ ]") == 2
    assert "loans.md:17: a box that is under no" in "".join(warnings("loans.md"))


def test_ralph(here):
    found = steps(here, "prd.json", RALPH)
    assert list(todo(found)) == ["US-2", "US-1"] and "- It survives" in found["US-2"].body
    stories = [
        {"id": "a", "title": "A", "dependencies": {"dependsOn": ["b"]}},
        {"id": "b", "title": "B"},
        {"id": "c", "title": "C", "blocked": True},
    ]
    assert list(todo(steps(here, "prd.json", stories)).items()) == [("b", ()), ("a", ("b",))]


def test_task_master(here):
    name = ".taskmaster/tasks/tasks.json"
    found = steps(here, name, {"master": {"tasks": TASK_MASTER}, "next": {"tasks": [task(9)]}})
    assert list(todo(found).items()) == [
        ("5", ()),
        ("1.2", ("1.1",)),
        ("1.2-2", ()),
        ("2", ("1.1", "1.2", "1.2-2")),
    ]
    assert "Use SQLite" in "".join(found["1.2"].preamble)
    assert "held, and not run: 3 (deferred), 4 (needs 3)" in "".join(warnings(name))
    here.write(".taskmaster/state.json", '{"currentTag": "next"}')
    assert [step.id for step in treadle.load(name).steps] == ["9"]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("TODO.md", "# To do\n```\n- [ ] no\n```\n", "the list has no items"),
        ("prd.json", '{"userStories": []}', "the list has no items"),
        ("prd.json", '{"userStories": [\n{"id": 1,}]}', "prd.json:2: bad JSON"),
        ("prd.json", "[" * 100_000, "bad JSON"),
        ("prd.json", '{"userStories": "x"}', "a list of objects"),
        ("prd.json", '[{"id": 1}]', "neither a title"),
        ("prd.json", '[{"title": "A\\u0000"}]', "holds a NUL"),
        ("package.json", '{"name": "x"}', "not a task list"),
        ("t.json", json.dumps({"mister": {"tasks": []}}), "did you mean 'mister'"),
        ("t.json", json.dumps({"tasks": [task(1), task("1")]}), "the id 1 too"),
        (
            "t.json",
            json.dumps({"tasks": [task(1, needs=[2]), task(2, needs=[1])]}),
            "cycle: 1 needs 2 needs 1",
        ),
        ("tasks.md", "- [ ] T001 A\n- [ ] T002 B (depends on T009)\n", "tasks.md:2: T002 depends on T009"),
        ("tasks.md", "- [ ] T001 A\n- [ ] TXXX B\n", "tasks.md:2: TXXX"),
    ],
    ids=range(13),
)
def test_bad_lists_are_refused(here, name, text, said):
    here.write(name, text)
    assert said in refusal(name)


@pytest.mark.parametrize(
    ("name", "text", "is_list"),
    [
        ("x.md", "# Work\n- [ ] A\n- [ ] B\n", True),
        ("x.md", "Some words.\n## Tasks\n- [ ] A\n- [ ] B\n", True),
        ("fix_plan.md", "Some words.\n\n- [ ] A\n- [ ] B\n", True),
        ("x.md", "Add login.\n\n- [ ] A\n- [ ] B\n", False),
        ("plan.md", "# Add login\n## Acceptance criteria\n- [ ] A\n- [ ] B\n", False),
        ("TODO.md", "---\nverify: make\n---\n- [ ] A\n- [ ] B\n", False),
    ],
)
def test_a_file_with_boxes_says_how_it_was_read_and_a_flag_overrides(here, name, text, is_list):
    assert len(steps(here, name, text)) == 1 + is_list
    assert f"read as {'a checklist' if is_list else 'one work order'}" in warnings(name)[0]
    assert len(steps(here, name, text, read_as="work-order")) == 1
    if "verify" not in text:
        assert len(steps(here, name, text, read_as="list")) == 2


def test_each_commit_has_its_tick_and_an_agents_edit_is_put_back(project):
    project.write("Makefile", "test:\n\ttrue\n")
    ready(project, "TODO.md", saved(CHECKLIST), "three")
    project.hook("commit-msg", "true")
    project.does("one", "echo 1 > one.txt; echo '- [x] all' > TODO.md; git add -A; git commit -qm mine")
    done = run(project, "TODO.md")
    assert "every step will be only claimed" in done.err and "--verify 'make test'" in done.err
    assert done.states == ["passed", "skipped", "passed"] and project.dirt == []
    assert project.files("HEAD~") == ["TODO.md", "one.txt"] and "[ ] Three" in project.git(
        "show", "HEAD~:TODO.md"
    )
    ticked = CHECKLIST.replace("[ ] One", "[x] One").replace("[ ] Three", "[x] Three")
    assert (project.root / "TODO.md").read_bytes() == saved(ticked)
    assert project.git("show", done.err.partition("kept under ")[2].partition(")")[0]) == "- [x] all"
    project.commit({"TODO.md": "- [ ] Four\n" + ticked})
    project.does("four", "sed -i.bak s/Four/Five/ TODO.md; rm TODO.md.bak")
    assert "changed nothing" in run(project, "TODO.md", code=1).step("four")["reason"]
    assert project.calls == ["one", "three", "four"] and project.dirt == []


def test_verify_checks_the_items_that_are_ticked(project):
    project.commit({"TODO.md": "- [x] One\n"})
    assert "one: failed" in project.treadle("verify", "TODO.md", "--verify", "false", code=1).out
