"""From a plan's files to its steps, or to everything that is wrong with them."""

import fnmatch
import os
import random
import subprocess
import sys
import time

import pytest
from inprocess import problems, refusal, warnings

import treadle
from treadle.checks.patterns import matcher
from treadle.checks.report import read_failure_report, read_report

pytest_plugins = ["inprocess"]


def names(project, *files):
    for name in files:
        project.write(f"plan/{name}", "Do it.\n")


def front(project, text, name="10-a.md", body="Do it.\n"):
    project.write(f"plan/{name}", f"---\n{text}\n---\n{body}")


def ids(plan="plan", **options):
    return [step.id for step in treadle.load(plan, **options).steps]


def only(plan="plan", **options):
    [step] = treadle.load(plan, **options).steps
    return step


def role(project, text, name="lending"):
    project.write(".promptgrinder/project.yaml", f"name: library\nroles: [{name}]\n")
    project.write(f".promptgrinder/roles/{name}.yaml", text)


@pytest.mark.parametrize(
    "order",
    [
        ["2-a", "08-b", "08A-c", "08AA-d", "08B-e", "09-f", "10-a", "10-b", "100-g"],
        ["1-a", "1.2-b", "1.10-c", "2-d"],
        ["1. First step", "2_second", "3 café au lait", "4"],
    ],
)
def test_numbers_sort_as_numbers(here, order):
    names(here, *(f"{name}.md" for name in order))
    assert ids() == order


def test_only_numbered_markdown_at_the_top_is_a_step(here):
    names(here, "10-a.md", "20-b.pg", "30-c.MD", ".40-hidden.md", "50-sub.md/60-d.md", "70-e.md~", "80-f.png")
    names(here, "README.md", "90-g.md.txt")
    assert ids() == ["10-a", "20-b", "30-c"]
    assert [text.rpartition(": ")[2] for text in warnings()] == ["README.md", "90-g.md.txt"]


@pytest.mark.parametrize("date", ["2024-01-15", "20240115", "2024-01", "2024-1-5", "15.01.2024", "1-5-2024"])
def test_a_date_is_not_a_number(here, date):
    names(here, "10-a.md", f"{date}-notes.md")
    assert ids() == ["10-a"] and date in warnings()[0]


def test_the_name_gives_the_type_the_subject_and_whether_a_change_is_due(here):
    names(here, "1-implement-fines.md", "2-test-fines.md", "3-review-it.md", "4-final-verify.md")
    front(here, "type: verify", "5-look.md", "# Look at the API\n")
    assert [(step.commit, step.allow_empty) for step in treadle.load("plan").steps] == [
        ("feat: fines", False),
        ("test: test fines", True),
        ("chore: review it", True),
        ("chore: final verify", True),
        ("chore: look at the API", True),
    ]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["10-implement-a.md", "20-notes.md"], "plan/20-notes.md:1: this file may be a note"),
        (["10-implement-a.md", "20-notes.md"], "(1 of 2 files are steps)"),
        (["notes.md"], "plan: the folder has no steps"),
        (["00-specification.md"], "plan: the folder has no steps"),
        (["10-a.md", "10-a.pg"], "plan/10-a.pg: the id '10-a' is also that of 10-a.md"),
    ],
)
def test_a_doubtful_folder_is_refused(here, files, expected):
    names(here, *files)
    assert expected in refusal()


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("plna", "did you mean 'plan'?"),
        ("~nobody-at-all/x", "no such file"),
        ("x.yaml", "a pipeline has 'stages:'"),
    ],
)
def test_a_wrong_path_is_refused(here, path, expected):
    names(here, "10-a.md", "../x.yaml")
    assert expected in refusal(path)


def test_work_orders_have_any_name_and_distinct_ids(here):
    names(here, "a-3.md", "a.md", "x/a.md", "y/z/a.pg")
    plan = treadle.load(["plan/*.md", "plan/x", "plan/y", "plan/a.md"])
    assert [step.id for step in plan.steps] == ["a-3", "a", "a-4", "a-5"]
    assert plan.keep_going and not plan.continues
    assert {(step.shared, step.allow_empty, step.report) for step in plan.steps} == {
        (False, True, "optional")
    }
    together = treadle.load(["plan/x", "plan/a.md"], shared_context=True)
    assert [(str(step.source.parent.name), step.shared) for step in together.steps] == [
        ("plan", True),
        ("x", True),
    ]


def test_every_key_reaches_the_step(here):
    here.write("plan/shot.png", "")
    front(here, "id: base", "05-base.md")
    front(
        here,
        """id: fines
type: test
depends_on: [base]
context_mode: fresh
allowed_paths: [./lending/**]
forbidden_paths: ["lending/**/*.sql"]
engine: {name: codex, model: wren, effort: high, profile: p, sandbox: read-only, approval: untrusted,
  web_search: true, images: [shot.png]}
sandbox: danger-full-access
approval: on-request
web_search: false
images: [absent.png]
working_directory: lending/
timeout: 1h30m
idle_timeout: 90s
check_timeout: 500ms
labels: [a, 010]
env: {PORT: 08, DEBUG: no, NULL: ""}
gate_outcome: BLOCKED
network: yes
allow_empty: false
commit: "fix: fines"
recovery: {repair: {max_attempts: 1}}""",
    )
    base, step = treadle.load("plan").steps
    agent = step.agent
    assert (base.needs, base.shared, base.report, base.timeout) == (None, True, "required", None)
    assert (step.id, step.needs, step.shared, step.report) == ("fines", ("base",), False, "gate")
    assert (step.scope.allowed, step.scope.forbidden) == ((("lending/**",),), ("lending/**/*.sql",))
    assert (str(agent), agent.effort, agent.profile) == ("codex:wren", "high", "p")
    assert (agent.sandbox, agent.approval, agent.web_search) == ("read-only", "untrusted", True)
    assert (agent.images, agent.network) == ((here.root / "plan/shot.png",), True)
    assert (step.cwd, step.timeout, step.idle_timeout, step.check_timeout) == ("lending", 5400, 90, 0.5)
    assert (step.labels, step.env) == (("a", "010"), {"PORT": "08", "DEBUG": "no", "NULL": ""})
    assert (step.commit, step.allow_empty, step.recovery.repair.max_attempts) == ("fix: fines", False, 1)


BAD_KEYS = [
    ("alowed_paths: [a]", 2, "unknown key 'alowed_paths'\n  did you mean 'allowed_paths'?"),
    ("engine:\n  modle: x", 3, "did you mean 'model'?"),
    ("engine: codx", 2, "did you mean 'codex'?"),
    ("engine: codex\nagent: claude", 3, "another spelling of 'engine'"),
    ("id: a\nid: b", 3, "duplicate key 'id', first on line 2"),
    ("id: &x a", 2, "anchors and aliases"),
    ("allowed_paths:\n  - *.py", 3, "quote"),
    ("id: Café Menu", 2, "did you mean 'cafe-menu'?"),
    (f"id: {'a' * 101}", 2, "at most 100"),
    ("id: [a]", 2, "must be a single value, not a list"),
    ("type: tset", 2, "did you mean 'test'?"),
    ("type: review", 2, "the file's name says test"),
    ("context_mode: new", 2, "choose from: shared, fresh"),
    ("depends_on: a", 2, "write it as [a]"),
    ("depends_on: [10-test-a]", 2, "does not sort earlier"),
    ("depends_on: [05-test-firts]", 2, "did you mean '05-test-first'?"),
    ("depends_on: [05-test-first, 05-test-first]", 2, "names a step twice"),
    ("acceptance_criteria: []", 2, "the list is empty"),
    ("validation: ''", 2, "it is blank"),
    ("validation: API_KEY=abc make", 2, "looks like a secret"),
    ("acceptance_criteria: [use sk-abcdefghij]", 2, "looks like a secret"),
    ("allowed_paths: []", 2, "the list is empty"),
    ("allowed_paths:\n  - a\n  - /etc/x", 4, "is absolute"),
    ("allowed_paths: [a/../../b]", 2, "by '..'"),
    ("allowed_paths: [src\\a]", 2, "did you mean 'src/a'?"),
    ("allowed_paths: [src/]", 2, "did you mean 'src/**'?"),
    ("allowed_paths: ['*.{c,h}']", 2, "no negation or braces"),
    ("allowed_paths: ['!a']", 2, "no negation or braces"),
    ("forbidden_paths: [“secrets/**”]", 2, "curly quotes"),
    ("allowed_paths: [a]\nforbidden_paths: [./a]", 3, "both allowed and forbidden"),
    ("expected_paths: ['*.py']", 2, "is a pattern"),
    ("allowed_paths: [a]\nexpected_paths: [b]", 3, "outside what the step may change"),
    ("sandbox: readonly", 2, "did you mean 'read-only'?"),
    ("approval: always", 2, "cannot be 'always'"),
    ("web_search: maybe", 2, "true or false"),
    ("images: [a.png]", 2, "does not exist"),
    ("images: [~nobody-at-all/a.png]", 2, "does not exist"),
    ("working_directory: ../x", 2, "by '..'"),
    ("working_directory: README.md", 2, "must be a folder"),
    ("timeout: 90", 2, "like 90s or 1h30m"),
    ("timeout: 721h", 2, "at most 720h"),
    ("check_timeout: 0s", 2, "more than 0"),
    ("env:\n  1A: x", 3, "not the name of a variable"),
    ("env: [A]", 2, "must be a mapping"),
    ("gate_outcome: blocked", 2, "did you mean 'BLOCKED'?"),
    ("commit: false", 2, "--no-commit"),
    ("commit: fix: it", 2, "put quotes around"),
    ("recovery:\n  retry:\n    max_attempts: -1", 4, "a whole number"),
    ("engine:\n\tname: codex", 3, "tabs"),
    ("id:a", 2, "needs a space"),
    ("id:a\nlabels: []", 2, "needs a space"),
    ("labels: []\nid:\xa0a\nrole: b", 3, "no-break space"),
    ("labels: [a\nid: b", 2, "bad YAML"),
    ("id: a\nlabels: [é]\nrole: \x1b", 4, "bad YAML"),
]


def test_each_mistake_has_its_file_line_and_cause(here):
    names(here, "05-test-first.md")
    for text, line, expected in BAD_KEYS:
        front(here, text, "10-test-a.md")
        assert [(p.file, p.line, expected in str(p)) for p in problems()] == [
            ("plan/10-test-a.md", line, True)
        ], (text, refusal())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"---\nid: a\nDo it.\n", ":1: the front matter has no closing line"),
        (b"---\nid: a\n---\n \n", ":4: the body is blank"),
        (b"", ":1: the body is blank"),
        (b"# Title\n---\nverify: make\n---\nDo it.\n", ":3: 'verify' is outside front matter"),
        (b"```markdown\n---\nverify: make\n---\nDo it.\n```\n", ":3: 'verify' is outside front matter"),
        ("—\nverify: make\n—\nDo it.\n".encode(), ":2: 'verify' is outside front matter"),
        (b"Do it,\ncaf\xe9.\n", ":2: this is not UTF-8"),
        ("Do it.\n".encode("utf-16"), ":1: this is not UTF-8"),
        (b"---\nallowed_paths: [a]\n---\n```yaml\nexpected_paths: [b]\n```\n", "expected path 'b'"),
    ],
)
def test_a_malformed_file_is_refused(here, text, expected):
    here.write("plan/10-a.md", text)
    assert expected in refusal()


def test_a_pipe_or_a_broken_link_is_refused(here):
    names(here, "10-a.md")
    os.mkfifo("plan/20-b.md")
    os.symlink("gone", "plan/30-c.md")
    assert [problem.file for problem in problems()] == ["plan/20-b.md", "plan/30-c.md"]


def test_all_problems_come_together_and_nothing_starts(project):
    front(project, "tpye: test\ntimeout: soon\nverify: {file_exist: a}")
    front(project, "role: ghost\ndepends_on: [nobody]", "20-b.md")
    project.config(notfy="echo")
    run = project.run(code=2)
    assert sorted((p["file"], p["line"]) for p in run.json["error"]["problems"]) == [
        (".treadle/config.yaml", 1),
        *(("plan/10-a.md", line) for line in (2, 3, 4)),
        *(("plan/20-b.md", line) for line in (2, 3)),
    ]
    assert "plan/10-a.md:2: unknown key 'tpye'\n  did you mean 'type'?" in run.err
    assert project.calls == [] and project.treadle("list", "--json").json == []


CLEAN = "---\nid: a\nallowed_paths:\n  - café/**\nverify: |\n  make\n---\n# Café\n\nDo it.\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        "\ufeff\r\n \r\n" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("---\n", "--- \t\n"),
    ],
)
def test_a_file_as_editors_save_it_is_the_same_step(here, text):
    here.write("plan/10-é b.MD", CLEAN)
    clean = only()
    here.write("plan/10-é b.MD", text)
    assert only() == clean and clean.checks and clean.body == "# Café\n\nDo it.\n"


def test_large_front_matter_over_a_small_prompt_is_a_warning(here):
    front(here, f"labels: [{'x' * 2100}]")
    assert "instructions belong in the body" in warnings()[0]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
LIMITS = {
    "4 MiB": ("plan/20-b.md", "x" * (4 << 20) + "x"),
    "64 levels": ("plan/20-b.md", f"---\nlabels: {'[' * 1_000_000}\n---\nx"),
    "100,000 YAML nodes": ("plan/20-b.md", f"---\nlabels: [{'a,' * 1_000_000}]\n---\nx"),
    "counting what aliases repeat": (".treadle/config.yaml", BOMB),
    "no closing line": ("plan/20-b.md", "\n" * 1_000_000 + "---\n" + " \n" * 1_000_000),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_a_limit_is_refused_quickly_and_by_name(here, limit):
    front(here, "id: a")
    here.write(*LIMITS[limit])
    start = time.process_time()
    assert limit in refusal()
    assert time.process_time() - start < 3


def test_too_many_steps_are_refused_unread(here):
    names(here, "0.md")
    for number in range(1, 10_001):
        os.link("plan/0.md", f"plan/{number}.md")
    assert refusal() == "plan: 10,001 steps are over the limit of 10,000"


def test_no_mangled_file_crashes_the_loader(here):
    samples = {
        "plan/10-a.md": "---\nid: a\nrole: lending\nengine: {name: codex, images: []}\ntimeout: 1h\n"
        "allowed_paths: ['src/**', '[a-z]*']\nexpected_paths: [src/a]\nworking_directory: src\nenv: {A: b}\n"
        "verify:\n  matches: [{path: a, pattern: '(?a)x'}]\n"
        "  commands: [make, {exec: '@repo:./x', env: {}}]\n"
        "  json: {path: a, array_none_match: [{path: a, field: b, equals: 1}]}\n  repos_clean: true\n"
        "simulate: {attempts: [{error: {kind: x, recovery: {class: y}}}]}\n---\n# Title\n",
        ".treadle/config.yaml": "agent: claude:opus\nverify: &v [make]\n"
        "recovery: {<<: {retry: {jitter: no}}}\n",
        ".ai/config.yaml": "engine: {default: codex}\nworker: {timeout: 1m}\n"
        "runtime: {a: [1]}\nrun: {engine: codex}",
        ".promptgrinder/project.yaml": "roles: [lending]\n",
        ".promptgrinder/roles/lending.yaml": "id: lending\nallowed_paths: [src/]\nruntime: {model: m}\n",
    }
    bits = [
        *"[]{}:,-*&!?|>#'\"\\~/\n\t\0 é",
        ": ",
        "\n- ",
        "\n---\n",
        "<<: ",
        "*v",
        "null",
        '"\\0"',
        "x" * 300,
    ]
    for path, text in samples.items():
        here.write(path, text)
    assert problems() == ()
    dice, outcomes = random.Random(1), set()
    for _ in range(1000):
        path = dice.choice([*samples, *["plan/10-a.md"] * 4])
        text = samples[path]
        for _ in range(dice.randint(1, 3)):
            at = dice.randrange(len(text))
            text = text[:at] + dice.choice([*bits, ""]) + text[at + dice.choice((0, 0, 1, 5)) :]
        here.write(path, text)
        found = problems()
        assert all(problem.file for problem in found), text
        outcomes.add(bool(found))
        here.write(path, samples[path])
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("pattern", "matched", "missed"),
    [
        ("src", ["src"], ["src/a", "srcs"]),
        ("*.py", ["a.py", ".a.py"], ["d/a.py", "a.PY", "a.py\n"]),
        ("src/**", ["src", "src/.a/b"], ["srcs/a"]),
        ("a/**/b", ["a/b", "a/x/y/b"], ["a/xb"]),
        ("[^a]?", ["bc"], ["ac", "b/"]),
        ("app/[id]/**", ["app/[id]/page.tsx", "app/i/x"], ["app/id/x"]),
        ("app/[id]/*.tsx", ["app/[id]/page.tsx"], ["app/[id]/x/page.tsx"]),
    ],
)
def test_patterns_match_whole_paths(pattern, matched, missed):
    assert list(filter(matcher((pattern,)), matched + missed)) == matched


def reference(pattern, path):
    if not pattern:
        return not path
    if pattern[0] == "**":
        return any(reference(pattern[1:], path[skip:]) for skip in range(len(path) + 1))
    here_too = bool(path) and fnmatch.fnmatchcase(path[0], pattern[0].replace("[^", "[!"))
    return here_too and reference(pattern[1:], path[1:])


def test_patterns_agree_with_a_segment_by_segment_matcher():
    dice, hits = random.Random(2), 0
    segments = [
        "**",
        "**",
        "*",
        "a",
        "b",
        "?",
        "a*",
        "*b",
        "a**b",
        ".*",
        "[a-b]",
        "[^a]",
        "a[^a]b",
        "(a|b)",
        "é",
    ]
    words = ["a", "b", "ab", "abb", ".a", "A", "(a|b)", "é", "a b", "a\n"]
    for _ in range(300):
        pattern = dice.choices(segments, k=dice.randint(1, 4))
        match = matcher(("/".join(pattern),))
        for path in (dice.choices(words, k=dice.randint(1, 4)) for _ in range(60)):
            assert match("/".join(path)) == reference(pattern, path), (pattern, path)
            hits += reference(pattern, path)
    assert hits > 500


def test_a_role_gives_a_boundary_and_a_model(here):
    here.write("lending/a.py", "")
    role(here, "id: lending\ntechnology: [x]\nallowed_paths: [lending, docs/, a.txt]\nruntime: {model: wren}")
    front(here, "role: lending\nallowed_paths: ['**/*.py']")
    assert only().scope.allowed == (("**/*.py",), ("lending/**", "docs/**", "a.txt"))
    assert only().agent.model == "wren" and warnings() == []
    front(here, "role: lending\nengine: {model: kite}")
    assert only().agent.model == "kite"


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("roles/lending.yaml", "id: loans", "lending.yaml:1: 'id' must be 'lending'"),
        ("roles/lending.yaml", "id: lending\nallowed_paths: [../x]", "lending.yaml:2: 'allowed_paths'"),
        ("roles/lending.yaml", "```yaml\nid: lending\n```", "remove the lines of backticks"),
        ("project.yaml", "roles: [other]", "10-a.md:2: the role 'lending' is not listed"),
        ("project.yaml", None, "the role 'lending' is not listed"),
        ("roles/lending.yaml", None, "the role 'lending' has no file"),
    ],
)
def test_a_bad_role_is_one_problem(here, path, text, expected):
    role(here, "id: lending")
    front(here, "role: lending")
    file = here.write(f".promptgrinder/{path}", text or "")
    if text is None:
        file.unlink()
    assert [expected in str(problem) for problem in problems()] == [True]


def test_a_misspelt_boundary_is_not_dropped_in_silence(here):
    role(here, "id: lending\nallowed_path: [lending/**]")
    front(here, "role: lending")
    assert "did you mean 'allowed_paths'?" in warnings()[0]


def test_a_change_must_suit_both_the_role_and_the_step(project):
    role(project, "id: lending\nallowed_paths: [a.txt, b.txt]")
    project.step("10-a", "touch a.txt b.txt c.txt", role="lending", allowed_paths=["a.txt", "c.txt"])
    assert "it changed b.txt, c.txt, outside" in project.run(code=1).step()["reason"]


def headings(text):
    return [line[2:] for line in text.splitlines() if line.startswith("# ")]


def test_the_prompt_has_its_parts_in_order_and_render_shows_it(project):
    role(project, "id: lending\ndescription: Owns loans.\nquality_gates: [make lint]")
    front(project, "acceptance_criteria: Be fair.", "00-specification.md", "Loans last 21 days.\n")
    names(project, "00A-specification-terms.md")
    body = "# Fines\n\n  {{name}} $HOME\t\n\n\n"
    keys = {"type": "implement", "role": "lending", "context_mode": "fresh", "validation": ["pytest"]}
    project.step("10-a", body=body, verify="true", expected_paths=["a.txt"], **keys)
    assert project.run().states == ["skipped", "skipped", "passed"]
    prompt = project.prompt("a")
    semantics = "Task Semantics (v3)"
    assert headings(prompt) == [
        *(semantics, "Shared Context", semantics, "Active Prompt", "Effective Role Policy"),
        *("Fines", "Checks", "Commit Ownership", "Required Completion Report"),
    ]
    for part in (
        body,
        "## Task ID\n\n- a\n",
        "- Be fair.\n\nLoans last 21 days.",
        "Owns loans.",
        "- make lint",
    ):
        assert part in prompt
    render = ("validate", "--render", "--agent", project.agent)
    assert project.treadle(*render, "plan").out == prompt
    assert headings(project.treadle(*render, "plan/10-a.md").out) == [semantics, "Fines"]


def test_the_prompt_leaves_out_what_does_not_apply(here):
    names(here, "00-specification.md")
    front(here, "gate_outcome: BLOCKED")
    found = treadle.validate("plan", agent="simulated", no_commit=True, include_specification=True)
    assert found.todo == ["00-specification", "10-a"]
    assert headings(found.prompt("00")) == ["Required Completion Report"]
    assert headings(found.prompt("10"))[2:] == ["Required Completion Report", "Capability-Gate Outcome"]


@pytest.mark.parametrize(
    ("message", "passes", "bad"),
    [
        ("NEXT_PROMPT_SAFE : YES\r\nDone.\r\n  STATUS:pass ", True, False),
        ("```\nSTATUS: PASS\n```\n`NEXT_PROMPT_SAFE: yes`", True, False),
        ("status: PASS\nNEXT_PROMPT_SAFE: yes", False, False),
        ("- STATUS: PASS\nNEXT_PROMPT_SAFE: yes", False, False),
        ("STATUS: PASS, mostly\nNEXT_PROMPT_SAFE: yes", False, False),
        ("STATUS: PASS\nSTATUS: PASS\nNEXT_PROMPT_SAFE: yes", False, False),
        ("STATUS: **BLOCKED**", False, True),
        ("STATUS: PASS\nNEXT_PROMPT_SAFE: `no`", False, True),
        ("BAIL: other: no\nOn second thoughts, done.", False, False),
    ],
)
def test_the_completion_report(message, passes, bad):
    report = read_report(message)
    assert (report.passes, report.bad_news is not None) == (passes, bad)


def test_the_failure_report():
    text = "Feature evidence:\n- a\n\n- b: ok\nEvidence report: notes/x.md\nProse.\n- no evidence"
    assert read_failure_report(text) == {"feature_evidence": ["a", "b: ok"], "evidence_report": "notes/x.md"}


def test_a_folder_of_slices_is_loaded_without_the_other_formats(project):
    project.step("10-a", allowed_paths=["src/**"], verify="make test")
    code = "import sys, treadle; treadle.load('plan'); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code], cwd=project.root, env=project.env, text=True
    )
    formats = {name.split(".")[2] for name in loaded.split() if name.startswith("treadle.formats.")}
    assert "slice" in formats
    assert not formats & {"packets", "pipelines", "lists", "roles", "workers", "stacks", "model_policy"}


@pytest.mark.parametrize(("around", "refused"), [(31, False), (32, True)])
def test_an_alias_adds_its_levels_to_those_around_it(here, around, refused):
    inner, outer = "[" * 32 + "]" * 32, "[" * around + "*a" + "]" * around
    here.write("plan/01_a.prompt.md", f"---\nx: &a {inner}\ny: {outer}\n---\nWork.\n")
    assert ("more than 64 levels" in refusal()) == refused
