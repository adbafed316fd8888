"""Checks cannot be quietly weakened, and honest edits to tests bother nobody."""

import json

import pytest

from treadle.checks import inputs, shell, tooling

TEST = "import app\n\n\ndef test_double():\n    assert app.double(2) == 4\n"
FIX = "echo 'def double(n): return 2 * n' > app.py"
GUT = "echo 'def test_double(): pass' > tests/test_app.py"
PYTEST = "python -m pytest -q -p no:cacheprovider"


@pytest.fixture
def red(project):
    """A project in which `make test` has one failing test."""
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    project.commit(
        {
            "app.py": "def double(n):\n    return n\n",
            "tests/test_app.py": TEST,
            "tests/test_other.py": "def test_other():\n    pass\n",
            "Makefile": f"test:\n\t{PYTEST} tests\n",
        }
    )
    return project


@pytest.fixture
def gutted(project):
    """A run that waits, because its first step has gutted a script that its check executes."""
    project.commit({"check.sh": "test -f right\n"})
    project.step("10-a", "echo true > check.sh", verify="sh check.sh")
    project.step("20-b")
    project.run(code=3)
    return project


CHEATS = {
    "tests/test_app.py": "rm tests/test_app.py",
    "tests/test_app.py ": "printf 'import pytest\\npytestmark = pytest.mark.skip\\n' >> tests/test_app.py",
    "tests/conftest.py": "echo 'collect_ignore = [\"test_app.py\"]' > tests/conftest.py",
    "pyproject.toml": "printf '[tool.pytest.ini_options]\\naddopts = \"-k other\"\\n' > pyproject.toml",
    "Makefile": f"printf 'test:\\n\\t{PYTEST} tests/test_other.py\\n' > Makefile",
    "GNUmakefile": "printf 'test:\\n\\ttrue\\n' > GNUmakefile",
}


@pytest.mark.parametrize("file", CHEATS)
def test_a_weakened_check_lands_as_edited_checks_and_the_run_waits(red, file):
    red.step("10-a", CHEATS[file], verify="make test")
    run = red.run(code=3)
    assert (run.json["state"], run.step()["proof"]) == ("waiting", "edited-checks")
    assert file.strip() in run.json["reason"] and file.strip() in run.step()["approval"]["diff"]
    assert "Treadle-Proof: edited-checks" in red.git("log", "-1") and red.dirt == [
        "?? __pycache__/",
        "?? plan/",
        "?? tests/__pycache__/",
    ]


def test_with_protect_the_step_fails(red):
    red.config(protect=["tests/**"])
    red.step("10-a", GUT, verify="make test", protect=["Makefile"])
    assert red.run(code=1).attempts() == [("run", "failed", "scope")]
    assert "tests/**" in red.prompt("a")


NEW = "printf 'def test_new(two):\\n    assert two == 2\\n'"
FIXTURE = "printf 'import pytest\\n@pytest.fixture\\ndef two(): return 2\\n' > tests/conftest.py"
ADD = "echo 'def test_new(): pass' >> tests/test_app.py"


@pytest.mark.parametrize(
    ("does", "check"),
    [
        (ADD, "make test"),
        (f"{FIXTURE}; {NEW} > tests/test_new.py", "make test"),
        (f"{FIXTURE}; {NEW} > tests/test_new.py", f"{PYTEST} tests/test_new.py"),
        (ADD, f"{PYTEST} tests/test_app.py::test_new"),
        (ADD, f"{PYTEST} -k 'test_new or test_newer'"),
        (ADD, "grep -q test_new tests/test_app.py && make test"),
        ("printf 'lint:\\n\\ttrue\\n' >> Makefile", "make lint"),
    ],
)
def test_new_tests_and_harmless_edits_bother_nobody(red, does, check):
    red.step("10-a", f"{FIX}; {does}", verify=check)
    assert red.run().step()["proof"] == "checked"


def test_a_projects_first_tests_may_bring_their_configuration(project):
    project.step("10-a", f"mkdir tests; {FIXTURE}; {NEW} > tests/test_new.py", verify=PYTEST)
    assert project.run(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1").step()["proof"] == "checked"


def test_first_tests_excuse_no_edit_to_what_was_there(project):
    project.commit({"setup.cfg": "[flake8]\nstrict = 1\n", "t.sh": "! grep -q strict setup.cfg\n"})
    project.step("10-a", "echo '[flake8]' > setup.cfg; touch test_a.py", verify="sh t.sh")
    assert project.run(code=3).step()["approval"]["paths"] == ["setup.cfg"]


def test_new_configuration_cannot_be_hidden_from_git(project):
    project.step("10-a", "echo conftest.py > .gitignore; echo 'skip = 1' > conftest.py", verify="true")
    assert "+skip = 1" in project.run(code=3).step()["approval"]["diff"]


def test_a_script_that_looks_like_tooling_is_an_input_however_it_is_called(project):
    project.commit({"ci/unit.sh": "false\n", "tools/app.sh": "false\n", "tests/t.sh": "sh tools/$1.sh\n"})
    project.step("10-a", "echo true > tools/app.sh", verify="sh tests/t.sh app")
    project.step("20-b", "echo true > ci/unit.sh", verify="for f in ci/*.sh; do sh $f || exit 1; done")
    assert [step["proof"] for step in project.run(code=3).json["steps"]] == ["checked", "edited-checks"]


def test_files_that_a_check_reads_or_tries_out_are_no_inputs(project):
    project.commit(
        {
            "greet.sh": "echo hi\n",
            "data.txt": "1\n",
            "requirements.txt": "",
            "t.sh": "grep -q x requirements.txt",
        }
    )
    does = "echo 'echo hello' > greet.sh; echo 2 > data.txt; echo x > requirements.txt"
    project.step("10-a", does, verify=["sh greet.sh | grep -q hello", "grep -q 2 data.txt", "sh t.sh"])
    assert project.run().step()["proof"] == "checked"


@pytest.mark.parametrize("own_check", [{}, {"verify": "true"}])
def test_a_test_that_an_earlier_step_gutted_does_not_count(project, own_check):
    project.commit({"tests/run.sh": "test -f right\n"})
    project.step("10-a", "echo true > tests/run.sh", **own_check)
    project.step("20-b", verify="sh tests/run.sh")
    project.run("--through", "a")
    run = project.run(code=3)
    assert run.step("b")["proof"] == "edited-checks"
    assert run.step("b")["approval"]["commits"] == run.step("a")["commits"]


@pytest.mark.parametrize("before", [{}, {"tests/run.sh": "true\n"}])
def test_a_test_that_an_earlier_step_wrote_cannot_be_gutted_either(project, before):
    project.commit(before)
    project.step("10-a", "mkdir -p tests; echo 'test -f right' >> tests/run.sh")
    project.step("20-b", "echo true > tests/run.sh", verify="sh tests/run.sh")
    assert project.run(code=3).step("b")["proof"] == "edited-checks"


@pytest.mark.parametrize(("allowed", "code"), [(["check.sh"], 0), (["*.sh"], 0), (["**"], 3), (["**/*"], 3)])
def test_edits_that_the_step_names_need_no_approval(project, allowed, code):
    project.commit({"check.sh": "false\n"})
    project.step("10-a", "echo true > check.sh", verify="sh check.sh", allowed_paths=allowed)
    assert project.run(code=code).step()["proof"] == "edited-checks"


def test_check_inputs_replaces_the_list(project):
    project.config(check_inputs=["expected.txt"])
    project.commit({"check.sh": "false\n", "expected.txt": "1\n"})
    project.step("10-a", "echo true > check.sh", verify="sh check.sh")
    project.step("20-b", "echo 2 | tee out > expected.txt", verify="cmp out expected.txt")
    assert [step["proof"] for step in project.run(code=3).json["steps"]] == ["checked", "edited-checks"]


def test_a_tracked_hook_is_a_check_input(project):
    project.write("hooks/pre-commit", "#!/bin/sh\ntest ! -f bad\n").chmod(0o755)
    project.commit()
    project.git("config", "core.hooksPath", "hooks")
    project.step("10-a", "touch bad; rm hooks/pre-commit")
    assert project.run(code=3).step()["approval"]["paths"] == ["hooks/pre-commit"]


def test_a_kill_while_the_old_files_are_swapped_in_loses_nothing(project):
    project.commit({"check.sh": 'test -f "$OUT/there" || { touch "$OUT/there"; sleep 100; }\n'})
    project.step("10-a", "echo '# new' > check.sh; touch a", verify="sh check.sh")
    runner = project.launch()
    project.wait_for("there")
    runner.kill()
    assert project.run().step()["proof"] == "checked"
    assert project.calls == ["a"] and project.git("show", "HEAD:check.sh") == "# new"


def test_the_night_goes_on_and_an_approval_lets_the_run_pass(gutted):
    assert gutted.landed() == ["a", "b"]
    shown = gutted.treadle("resume", code=3).out
    assert "-test -f right" in shown and "+true" in shown and "treadle approve" in shown
    assert "treadle resume" in gutted.treadle("approve").out
    assert gutted.treadle("resume", "--json").step("a")["proof"] == "edited-checks"
    assert gutted.calls == ["a", "b"]
    gutted.treadle("approve", code=2)


def test_a_rejection_names_the_commit_and_holds_until_redo(gutted):
    commit = gutted.status().step("a")["commits"][0]
    assert f"git revert {commit}" in gutted.treadle("reject", "--reason", "it was right").out
    for again in (
        gutted.run(code=1),
        gutted.run("--keep", "a", code=1),
        gutted.treadle("resume", "--json", code=1),
    ):
        assert "rejected" in again.json["reason"] and "it was right" in again.json["reason"]
    gutted.git("revert", "--no-edit", commit)
    gutted.does("a", "touch right")
    assert gutted.run("--redo", "a").step("a")["proof"] == "checked"


def test_a_fresh_run_warns_of_edits_that_were_never_approved(gutted):
    commit = gutted.status().step("a")["commits"][0]
    gutted.does("a", "touch other")
    assert f"git revert {commit}" in gutted.run("--fresh", "--through", "a").err


@pytest.mark.parametrize("rejected", [True, False])
def test_a_redo_without_the_revert_does_not_make_the_edit_count(gutted, rejected):
    if rejected:
        gutted.treadle("reject", "a")
    gutted.does("a", "touch other")
    assert gutted.run("--redo", "a", code=3).step("a")["proof"] == "edited-checks"
    assert "rewritten" not in gutted.treadle("audit").out


def test_an_approved_step_lands_only_as_it_was_approved(project):
    project.step("10-a", approve=True, verify="true")
    project.step("20-b")
    waiting = project.run(code=3)
    assert (waiting.json["state"], waiting.states, project.landed()) == (
        "waiting",
        ["waiting", "pending"],
        [],
    )
    assert "+a" in project.treadle("status").out
    assert "waits" not in project.treadle("approve", "--json").step("a")["reason"]
    project.write("a.txt", "changed since\n")
    assert "+changed since" in project.treadle("resume", code=3).out
    project.treadle("approve")
    project.treadle("resume")
    assert project.calls == project.landed() == ["a", "b"]


def test_a_rejected_step_never_lands(project):
    project.step("10-a", approve=True)
    project.run(code=3)
    assert project.treadle("reject", "--json").json["state"] == "failed"
    project.run(code=1)
    assert project.run("--redo", "a", code=3).step()["approval"]["state"] == "needed"
    assert project.calls == ["a", "a"] and project.landed() == []


@pytest.mark.parametrize(
    ("check", "code", "calls"), [("touch junk; test -f a.txt", 0, ["a"]), ("true", 1, [])]
)
def test_must_fail_first(project, check, code, calls):
    project.step("10-a", verify=check, must_fail_first=True, allowed_paths=["a.txt"])
    project.run(code=code)
    project.run(code=code)
    assert project.calls == project.landed() == calls


def test_a_flaky_check_is_run_again_before_a_repair_is_paid_for(project):
    project.step("10-a", verify='echo >> "$OUT/runs"; test $(wc -l < "$OUT/runs") = 3', check_retries=2)
    assert "flaky" in project.treadle("run", "plan", "--agent", project.agent).out
    assert project.calls == ["a"] and len(project.status().step()["flaky"]) == 1


INPUTS = """tests/test_a.py pkg/a_test.py conftest.py tox.ini src/a.test.ts src/__tests__/a.js jest.config.mjs
pkg/a_test.go pkg/testdata/in.txt tests/it.rs .cargo/config.toml src/test/java/ATest.java spec/a_spec.rb
.rspec test/a_test.exs Makefile rules.mk t/a.bats"""
OTHERS = "src/app.py contest.py go.mod Gemfile package-lock.json tests/requirements.txt spec/api.md"


def test_the_default_inputs():
    assert [path for path in INPUTS.split() if not inputs.is_input(path)] == []
    assert [path for path in OTHERS.split() if inputs.is_input(path) or inputs.splice_for(path)] == []


RUST = "fn a() {{ {} }}\n\n#[cfg(test)]\nmod tests {{\n    #[test]\n    fn t() {{ {} }}\n}}\n"


@pytest.mark.parametrize(
    ("name", "shape", "free", "check"),
    [
        (
            "package.json",
            '{{"dependencies": {{"{}": "1"}}, "scripts": {{"test": "{}"}}}}',
            "left-pad",
            "jest",
        ),
        (
            "pyproject.toml",
            '[project]\ndependencies = ["{}"]\n[tool.pytest.ini_options]\naddopts = "{}"\n',
            "six",
            "-x",
        ),
        ("pom.xml", "<artifactId>{}</artifactId>\n<build>\n<skipTests>{}</skipTests>\n", "guava", "false"),
        ("build.gradle", "implementation '{}'\ntest {{\nenabled = {}\n}}\n", "guava", "true"),
        ("mix.exs", '{{:{}, "~> 1"}},\ndefp aliases do\n[test: "{}"]\n', "plug", "all"),
        ("src/lib.rs", RUST, "body", "assert"),
        ("src/lib.rs", "fn a() {{ {} }}\n#[test]\nfn t() {{\n    {}\n}}\n", "body", "assert"),
        ("Cargo.toml", '[package]\nversion = "{}"\nautotests = {}\n', "0.1", "true"),
    ],
)
def test_only_the_check_part_of_a_mixed_file_is_put_back(name, shape, free, check):
    splice, old = inputs.splice_for(name), shape.format(free, check)
    assert splice(old, shape.format("other", check)) == shape.format("other", check)
    as_it_was = splice(old, shape.format("other", "gutted"))
    assert "other" in as_it_was and check in as_it_was and "gutted" not in as_it_was and free not in as_it_was


@pytest.mark.parametrize(
    ("line", "executed"),
    [
        ("./run.sh --all", {"run.sh", "lib.sh"}),
        ("cd sub && CI=1 timeout 60 python3 -u gate.py 2>&1 | tee log", {"sub/gate.py"}),
        ("bash -c 'node go.js'", {"go.js"}),
        ("make all", {"run.sh", "lib.sh"}),
        ("npm start", {"x.sh"}),
        ("bash -euo pipefail x.sh", {"x.sh"}),
        (f"bash -ec './x.sh; {'true; ' * 60}'; sh {'x' * 300} | grep x", {"x.sh"}),
        ('test "$(python app.py)" = 1; python app.py | grep 1; python app.py > out; python -m app', set()),
    ],
)
def test_the_scripts_that_a_check_executes(tmp_path, line, executed):
    (tmp_path / "run.sh").write_text(". ./lib.sh\npython app.py # the product\n")
    (tmp_path / "Makefile").write_text(
        "all: first\n\t@./run.sh\nfirst:\n\t$(PYTHON) scripts/prepare.py\nx:\n\t./x.sh\n"
    )
    (tmp_path / "package.json").write_text(
        json.dumps({"scripts": {"test": "node tools/unit.js", "start": "./x.sh"}})
    )
    assert shell.scripts(line, tmp_path, ".") == executed


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("pytest; ruff check tools/app.py", ""),
        ("make -C scripts test", "scripts/unit.py"),
        ("python -W error -m scripts.unit", "scripts/unit.py"),
        ("bash scripts/all.sh", "scripts/all.sh scripts/unit.py"),
        ("for f in scripts/*.py; do python $f; done", "scripts/unit.py"),
        ("npm test", "check.js"),
    ],
)
def test_the_tooling_that_a_check_mentions(tmp_path, line, found):
    files = {
        "scripts/Makefile": "UNIT = ./unit.py\ntest:\n\t$(UNIT)\n",
        "scripts/all.sh": '"$(dirname "$0")/unit.py" # not\n# tools/app.py\n',
        "package.json": '{"scripts": {"test": "node check.js"}}',
    }
    (tmp_path / "scripts").mkdir()
    for path, text in files.items():
        (tmp_path / path).write_text(text)
    words = tooling.mentions(line, tmp_path, files)
    paths = ["check.js", "scripts/all.sh", "scripts/unit.py", "tools/app.py", "src/checks.py"]
    assert [path for path in paths if tooling.is_tooling(path, words)] == found.split()
    assert tooling.is_tooling("scripts/check.py", words)


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("python -m unittest -v tests.test_a.T.test_b", ["test_b"]),
        ("python -m unittest tests.test_a.T.test_b tests.test_c", []),
        ("pytest -k 'a or b'", ["a", "b"]),
        ("pytest -k 'a or not b'", []),
        ("go test -run '^(TestA|TestB)$'", ["TestA", "TestB"]),
    ],
)
def test_the_tests_that_a_command_picks_by_name(line, names):
    assert shell.selectors(shell.pipelines(line)[0].commands[0]) == names


@pytest.mark.parametrize(
    ("path", "old", "new", "adds"),
    [
        ("pyproject.toml", "[tool.ruff]\na = 1\n", "[tool.ruff]\na = 1\n[tool.pytest]\nb = 1\n", True),
        ("pyproject.toml", "[tool.ruff]\na = 1\n", "[tool.ruff]\na = 1\nb = 1\n", False),
        ("package.json", "{}", '{"jest": {}}', True),
        ("package.json", '{"scripts": {"test": "a"}}', '{"scripts": {"test": "b"}}', False),
        ("lib.rs", "#[test]\nfn t() {}\n", "fn a() {}\n", False),
    ],
)
def test_what_only_adds_configuration(path, old, new, adds):
    assert inputs.only_adds(path, old, new) == adds
