"""The twelve verify clauses, `regenerates`, and faults."""

import os

import pytest
from harness import script
from inprocess import problems, refusal, warnings

import treadle

pytest_plugins = ["inprocess"]

BACKUP = ".prompt-runner-verifier-backup"
PASS, FAIL, FAULT = "pass", "fail", "fault"


def judged(project, verify, **keys):
    project.step("10-a", verify=verify, **keys)
    return treadle.verify("plan").steps[0].checks


def outcome(check):
    return PASS if check.passed else FAULT if check.fault else FAIL


def expect(project, clause, rows, **keys):
    """A row is an entry, its outcome, and perhaps a part of its output."""
    checks = judged(project, {clause: [row[0] for row in rows]}, **keys)
    for check, (entry, wanted, *text) in zip(checks, rows, strict=True):
        assert outcome(check) == wanted and "".join(text) in check.output, (entry, check)


def files(project, **texts):
    for name, text in texts.items():
        project.write(name, text)


def test_files_exist_and_files_absent(here):
    files(here, **{"sub/empty": "", "a:b": "", "../home/mine": ""})
    there = [
        "empty",
        ".",
        "my repo:README.md",
        {"path": "sub", "repo": "."},
        "packet:10-a.md",
        "../a:b",
        "~/mine",
    ]
    gone = ["README.md", "other:README.md", "empty/x"]
    for clause, yes, no in (("files_exist", there, gone), ("files_absent", gone, there)):
        expect(here, clause, [(p, PASS) for p in yes] + [(p, FAIL) for p in no], working_directory="sub")


def test_contains_and_matches(here):
    files(here, a="\ufeffOne 1.10\r\ncafé\r\n", binary=b"\xff\0key", slow="a" * 60 + "!")
    os.mkfifo("pipe")
    rows = [
        ({"path": "a", "text": "1.10\ncafé"}, PASS),
        ({"path": "binary", "contains": "key"}, PASS),
        ({"path": "a", "text": "one"}, FAIL),
        *(({"path": path, "text": "x"}, FAIL, "cannot read it") for path in ("gone", "plan", "pipe")),
    ]
    expect(here, "contains", rows)
    rows = [
        ({"path": "a", "pattern": r"^One \d"}, PASS),
        ({"path": "a", "matches": r"(?mi)^CAF\p{L}$"}, PASS),
        ({"path": "a", "pattern": "^café"}, FAIL),
        *(({"path": "a", "pattern": bad}, FAIL, "bad regular expression") for bad in ("(", "(?au)x")),
        ({"path": "slow", "pattern": "^(a|aa)+$"}, FAIL, "took over"),
    ]
    expect(here, "matches", rows, check_timeout="100ms")


def test_doc(here):
    files(here, good="# Use\nA TODO list.\nTODOS\ntodo\n", blank=" \n")
    marked = ["TODO", "  - TBD: x", "## FIXME", "* XXX", "+ ...placeholder", "<fill in>", "LOREM ipsum"]
    files(here, **{f"m{at}": f"Text\n{line}\n" for at, line in enumerate(marked)})
    rows = [
        ({"path": "good", "requires_sections": ["# Use"], "min_lines": 99}, PASS),
        ({"path": "good", "requires_sections": "# Install"}, FAIL, "lacks '# Install'"),
        ({"path": "good", "forbids_markers": ["todo"]}, FAIL, "line 4"),
        ({"path": "m0", "forbids_markers": []}, PASS),
        ("blank", FAIL, "blank"),
        *((f"m{at}", FAIL, "line 2 starts with") for at in range(len(marked))),
    ]
    expect(here, "doc", rows)


@pytest.mark.parametrize("clause", ["json", "yaml"])
def test_the_rules_for_data(here, clause):
    text = (
        '{"a": {"b": 0, "no": false, "n": null, "s": "", "l": [], "m": {}}, "rows": [{"id": 1, "ok": true}]}'
    )
    files(here, data=text, items='[{"id": "1"}, 2]', bad='{"a": ')

    def none(path, field, equals):
        return {"array_none_match": [{"path": path, "field": field, "equals": equals}]}

    rules = [
        ({"root": "map", "required_paths": ["", "a.n"], "non_empty_paths": ["a.b", "a.no", "rows"]}, PASS),
        ({"root": "list"}, FAIL, "root is a map"),
        ({"required_paths": "rows.0"}, FAIL, "missing"),
        *(({"non_empty_paths": f"a.{key}"}, FAIL, "empty") for key in "nslmx"),
        ({"array_items_require": {"rows": ["id", "ok"], "a.l": ["id"]}}, PASS),
        ({"array_items_require": {"rows": ["name"]}}, FAIL, "lacks name"),
        ({"array_items_require": {"gone": ["id"]}}, FAIL, "not an array"),
        ({**none("rows", "id", 1), "root": "map"}, FAIL, "has id = 1"),
        (none("rows", "ok", True), FAIL),
        *((none(*rule), PASS) for rule in [("rows", "id", "1"), ("rows", "id", True), ("gone", "id", 1)]),
    ]
    rows = [({"path": "data", **rule}, *rest) for rule, *rest in rules]
    rows += [
        ({"path": "items", "root": "list", **none("", "id", "1")}, FAIL, "item 0"),
        ({"path": "items", "array_items_require": {"": "id"}}, FAIL, "item 1"),
        ("data", PASS),
        ("bad", FAIL, "does not parse"),
    ]
    expect(here, clause, rows)


def test_json_is_strict_and_yaml_takes_what_other_tools_write(here):
    files(here, nan="[NaN]", deep="[" * 100_000, word="off", twice="a: 1\na: 2")
    files(here, other="on: &x {k: !Ref v}\nb: {<<: *x}\nnull: 1\n? [a]\n: 2\n---\nsecond: 1\n")
    expect(here, "json", [("nan", FAIL, "NaN"), ("deep", FAIL), ("word", FAIL)])
    rows = [
        ({"path": "other", "required_paths": ["on.k", "b.k", "null"]}, PASS),
        ({"path": "word", "root": "scalar"}, PASS),
        ("twice", FAIL, "duplicate key"),
        ("deep", FAIL),
    ]
    expect(here, "yaml", rows)


def test_glob(here):
    files(here, **{"d/a.md": "x", "d/b.txt": "x", "d/.c.md": "x", "d/e/f.md": "", "g/h": "x"})

    def exactly(path, count):
        return {"path": path, "min_matches": count, "max_matches": count}, PASS

    rows = [
        *(exactly(*row) for row in [("d/*.md", 1), ("d/**/*.md", 2), ("d/?.{md,txt}", 2), ("d/[ab].*", 2)]),
        *(exactly(*row) for row in [("d/**", 4), ("*.none", 0), ("n{1..2000}", 0)]),
        ("*.none", FAIL, "at least 1"),
        ({"path": "d/*", "max_matches": 2}, FAIL, "at most 2"),
        ({"path": "g/**", "non_empty": True}, PASS),
        ({"path": "d/**/*.md", "non_empty": True}, FAIL, "d/e/f.md"),
        ({"path": "g*", "non_empty": True}, FAIL),
    ]
    expect(here, "glob", rows)


def test_source_absent(here):
    files(here, **{"s/a.py": "ok\f\r\nprint(1)\r\n", "s/b.txt": "legacy\n", "s/old/c.py": "legacy\n"})
    files(here, **{f"s/{name}/x.py": "hidden\n" for name in ("_build", "deps", "node_modules", "../linked")})
    os.symlink("../linked", "s/link")
    rows = [
        ({"path": "s", "patterns": ["hidden", "^$", r"ok\s+print"]}, PASS),
        ({"path": "s", "pattern": r"^print\(1\)$"}, FAIL, "s/a.py:2: print(1)"),
        ({"path": "s/b.txt", "pattern": "legacy"}, FAIL, "s/b.txt:1"),
        ({"path": "s", "pattern": "legacy", "extensions": [".py"]}, FAIL, "s/old/c.py:1"),
        ({"path": "s", "pattern": "legacy", "extensions": ".py", "prune": ["old"]}, PASS),
        ({"path": "s", "pattern": "legacy", "prune": ["old", "b.txt"]}, PASS),
        ({"path": "gone", "pattern": "x"}, FAIL, "does not exist"),
        ("s", FAIL, "no pattern"),
    ]
    expect(here, "source_absent", rows)


def test_programs(here):
    script(here.root / "sub/show", 'echo "$(basename "$PWD") $MINE $1"; echo Warned >&2; exit ${2:-0}')
    script(here.outside / "home/tool", "true")
    files(here, **{"sub/text": ""})
    show = {"exec": "sub/show"}
    rows = [
        ({**show, "args": ["$HOME; *"], "env": {"MINE": "m"}, "stdout_contains": "my repo m $HOME; *"}, PASS),
        ({"program": "./show", "argv": "x", "cwd": "sub", "stdout_contains": "sub  x"}, PASS),
        ({"exec": "@repo:my repo/sub/show", "repo": "packet", "stdout_contains": "plan"}, PASS),
        ({**show, "args": ["@repo:packet/x"], "stdout_contains": f"{here.root}/plan/x"}, PASS),
        ({"exec": "show", "env": {"PATH": f"{here.root}/sub"}}, PASS),
        ({"exec": "~/tool"}, PASS),
        ({**show, "stdout_matches": "warn.d"}, PASS),
        ({**show, "stdout_contains": "warned"}, FAIL, "lacks 'warned'"),
        ({**show, "stdout_contains": "Warned", "stdout_matches": "nope"}, FAIL, "does not match"),
        ({**show, "stdout_matches": "("}, FAIL, "bad regular expression"),
        ({**show, "args": ["", 127]}, FAIL, "Warned\n[exit 127]"),
        ({"exec": "./gone"}, FAIL, "does not exist"),
        ({**show, "args": ["", 3], "fault_exit_codes": [3]}, FAULT),
        ({"exec": "sleep", "args": [60], "timeout_ms": 50}, FAULT, "timed out"),
        *(({"exec": name}, FAULT) for name in ("gone", f"{here.root}/gone", "@repo:./gone", "sub/text")),
        ({"exec": "true", "cwd": "gone"}, FAULT),
    ]
    expect(here, "commands", rows)


def test_shell_lines(here):
    rows = [
        ('[[ $OWN == own && $(basename "$PWD") == "my repo" ]]', PASS),
        ({"command": "test -f 10-a.md", "cwd": "plan"}, PASS),
        ({"run": "test -e 10-a.md", "repo": "packet"}, PASS),
        ("echo why; exit 2", FAIL, "why\n[exit 2]"),
        ({"run": "echo so far; sleep 60", "timeout_ms": 200}, FAIL, "timed out"),
        *((f"exit {code}", FAULT) for code in (124, 126, 127)),
    ]
    expect(here, "commands", rows, env={"OWN": "own"})


def test_clauses_run_in_a_fixed_order_and_all_of_them(here):
    checks = judged(
        here, {"commands": ["false", "touch made"], "files_absent": "made", "files_exist": "gone"}
    )
    assert [(check.check, check.passed) for check in checks] == [
        ("files_exist: gone", False),
        ("files_absent: made", True),
        ("false", False),
        ("touch made", True),
    ]


def test_changed_paths_only(here):
    assert judged(here, {"changed_paths_only": "nothing"})[0].passed
    here.git("mv", "README.md", "é b.md")
    files(here, **{"new/a": "", "new/b": ""})
    for listed, unlisted in [
        (["README.md", "./é b.md", "new/"], ""),
        (["README.md", "my repo:é b.md", {"repo": ".", "path": "new/a"}, "new/b"], ""),
        (["é b.md", "new/a", "new/*"], "also changed: README.md, new/b (paths start at the root)"),
    ]:
        assert [check.output for check in judged(here, {"changed_paths_only": listed})] == [unlisted]


def test_repos_clean(here):
    here.write(".git/info/exclude", "plan\n")
    pushed, asked = {"pushed": True}, {"pushed": True, "network": True, "fetch_timeout_ms": 20_000}
    rows = [(True, PASS), ("my repo", PASS), ("packet", FAIL, "not a git"), (pushed, FAIL, "no upstream")]
    expect(here, "repos_clean", rows)
    remote = here.outside / "remote.git"
    here.git("init", "--bare", str(remote))
    here.git("remote", "add", "origin", str(remote))
    here.git("push", "--set-upstream", "origin", "main")
    expect(here, "repos_clean", [(pushed, PASS), (asked, PASS)])
    here.commit()
    here.git("push", str(remote), "main")  # by its path, which leaves the cached ref behind
    expect(here, "repos_clean", [(pushed, FAIL, "its upstream is"), (asked, PASS)])
    here.git("fetch")
    remote.rename(here.outside / "unreachable")
    expect(here, "repos_clean", [(asked, PASS)])
    here.write("stray", "")
    expect(here, "repos_clean", [(True, FAIL, "not committed: stray")])


@pytest.mark.parametrize(
    ("before", "line", "wanted", "after"),
    [
        ({"out": "old"}, "test ! -e out && printf new > out", PASS, {"out": "new"}),
        ({}, "printf new > out", PASS, {"out": "new"}),
        ({"out": "old"}, "true", FAIL, {"out": "old"}),
        ({"out": "old"}, "touch out", FAIL, {"out": "old"}),
        ({"out": "old"}, "ln -s ../README.md out", FAIL, {"out": "old"}),
        ({"out": "old"}, "mkdir -p out/x", FAIL, {"out": "old"}),
        ({"out": "old"}, "printf new > out; exit 127", FAULT, {"out": "old"}),
        ({}, "printf new > out; false", FAIL, {}),
        ({f"out{BACKUP}": "old"}, "false", FAIL, {"out": "old"}),
        ({f"out{BACKUP}": "older", "out": "old"}, "printf new > out", PASS, {"out": "new"}),
        ({"out/x": "old"}, "true", FAULT, {"out/x": "old"}),
    ],
)
def test_regenerates(here, before, line, wanted, after):
    folder = here.root / "gen"
    folder.mkdir()
    files(here, **{f"gen/{name}": text for name, text in before.items()})
    expect(here, "commands", [({"run": line, "cwd": "gen", "regenerates": ["gen/out", "./gen/out"]}, wanted)])
    assert {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()} == after


def test_a_regenerated_file_is_committed_with_the_step(project):
    project.commit({"out": "old\n"})
    project.write(f"extra{BACKUP}", "left by a crash\n")
    line = "cp a.txt out; cp a.txt extra; touch junk"
    project.step("10-a", verify=[{"run": line, "regenerates": ["out", "extra"]}])
    project.run()
    assert (project.files(), project.read("out")) == (["a.txt", "extra", "out"], "a\n")
    assert not {"junk", f"out{BACKUP}"} & {*os.listdir(project.root)}


@pytest.mark.parametrize("checks", [["cp a.txt out; false"], ["cp a.txt out", "false"]])
def test_a_regenerated_file_is_put_back_when_the_step_fails(project, checks):
    project.commit({"out": "old\n"})
    verify = [{"run": checks[0], "regenerates": "out"}, *checks[1:]]
    project.step("10-a", verify=verify, recovery={"repair": {"enabled": False}})
    project.run(code=1)
    assert (project.read("out"), project.dirt) == ("old\n", ["?? a.txt", "?? plan/"])


def test_a_fault_spends_no_repair_and_stops_independent_steps_too(project):
    project.step("x", verify=[{"exec": "false", "fault_exit_codes": 1}])
    project.step("y")
    run = project.treadle("run", "plan/x.md", "plan/y.md", "--agent", project.agent, "--json", code=1)
    assert (run.attempts("x"), project.calls) == ([("run", "failed", "fault")], ["x"])


def test_the_verify_command_shows_each_check_and_exits_by_them(project):
    project.step("10-a", verify="true")
    project.step("20-b", verify={"files_exist": "b.txt"})
    assert "it does not exist" in project.treadle("verify", "plan", code=1).out
    assert project.treadle("verify", "plan", "a", "--json").json["passed"]


def test_a_mistake_in_a_clause_is_refused_with_its_line(here):
    for text, expected in [
        ("file_exist: a", "did you mean 'files_exist'?"),
        ("exec: make", "go under 'commands'"),
        ("- files_exist: a", "directly under 'verify'"),
        ("contains: a", "needs 'text'"),
        ("contains: {path: a, txt: b}", "did you mean 'text'?"),
        ("files_exist: ''", "blank path"),
        ("files_exist: {path: a, repo: pakcet}", "did you mean 'packet'?"),
        ("json: {path: a, root: object}", "cannot be 'object'"),
        ("glob: {path: a, min_matches: many}", "a whole number"),
        ("commands: {run: a, exec: b}", "either 'run'"),
        ("commands: {run: a, command: b}", "another spelling"),
        ("commands: {run: a, args: [b]}", "goes with 'exec'"),
        ("commands: {exec: a, env: {A=B: c}}", "not the name of a variable"),
        ("commands: {exec: '@repo:other/x'}", "unknown repository 'other'"),
        ("commands: {exec: '@artifact:x'}", "nothing has built"),
        ("- echo done: yes", "reads this command as a mapping"),
        ("[ -f a.txt ]", "as a list"),
        ("- [ -f a.txt ]", "as a list"),
        ("- ! grep x a", "drops the !"),
    ]:
        here.write("plan/10-a.md", f"---\nverify:\n  {text}\n---\nDo it.\n")
        assert [(p.line in (2, 3), expected in str(p)) for p in problems()] == [(True, True)], refusal()


def test_a_check_that_cannot_mean_what_it_says_is_a_warning(here):
    for text, expected in [
        ("matches: {path: a, pattern: (}", "bad regular expression"),
        ("source_absent: src", "names no pattern"),
        ("glob: {path: '*.orig', max_matches: 0}", "'min_matches' is 1"),
        ("files_absent: '*.orig'", "literally"),
        ("changed_paths_only: [src/**]", "literally"),
        ('- grep -q "issue #1" a', "a quote is left open"),
    ]:
        here.write("plan/10-a.md", f"---\nverify:\n  {text}\n---\nDo it.\n")
        assert [expected in warning for warning in warnings()] == [True], text
