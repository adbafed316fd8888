"""`discover`: the checks, the setup and the roles that it finds, and what it leaves alone."""

import json

import pytest
import yaml
from inprocess import problems

import treadle
from treadle.formats.stacks import proposed_checks

pytest_plugins = ["inprocess"]

CI = ".github/workflows/ci.yml"
PYTEST = {"pyproject.toml": "[tool.pytest.ini_options]\n", "src/app.py": "", "tests/test_app.py": ""}


def package(**keys):
    return json.dumps({"scripts": {"prepare": 'echo "${A}"', "test": "jest"}} | keys)


MONOREPO = {
    ".gitignore": ".env\n/generated/\n",
    ".env": "A=1\n",
    "generated/go.mod": "",
    "api/pyproject.toml": "dependencies = ['fastapi', 'pytest']\n",
    "api/uv.lock": "",
    "api/app.py": "",
    "api/tests/test_app.py": "",
    "my web/package.json": package(dependencies={"react": "19"}),
    "my web/pnpm-lock.yaml": "",
    "my web/src/App.tsx": "",
    "my web/src/App.test.tsx": "",
    "my web/node_modules/x/package.json": package(),
    "examples/one/go.mod": "",
    "infra/main.tf": "",
    "docs/índice.md": "",
    CI: "",
}


def fill(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())
    return folder


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({"README.md": ""}, []),
        (PYTEST, ["python -m pytest"]),
        (PYTEST | {"poetry.lock": ""}, ["poetry run pytest"]),
        (PYTEST | {"tox.ini": "[testenv]\n", CI: "run: tox"}, ["python -m pytest"]),
        (PYTEST | {"Makefile": "\ufefftest: lint\r\n\tpytest\r\n"}, ["make test"]),
        (PYTEST | {"Makefile": "test:\n", CI: "# make test\nrun: pytest -q"}, ["python -m pytest"]),
        (PYTEST | {"Makefile": "test := 1\ntest-all:\n"}, ["python -m pytest"]),
        ({"requirements.txt": "django", "manage.py": "", "uv.lock": ""}, ["uv run python manage.py test"]),
        ({"setup.py": "", "tests/test_a.py": "import unittest"}, ["python -m unittest discover -s tests"]),
        ({"package.json": package()}, ["npm test"]),
        ({"package.json": package(), "bun.lock": ""}, ["bun run test"]),
        ({"package.json": package(scripts={"test": 'echo "Error: no test specified" && exit 1'})}, []),
        ({"package.json": package(scripts={}, devDependencies={"test": "3"})}, []),
        ({"package.json": package(workspaces=["p/*"]), "p/a/package.json": package()}, ["npm test"]),
        (
            {"package.json": '{"workspaces": ["a"]}', "yarn.lock": "", "a/package.json": package()},
            ["cd a && yarn test"],
        ),
        ({"go.mod": "", "sub/go.mod": ""}, ["go test ./...", "cd sub && go test ./..."]),
        ({"Cargo.toml": "[workspace]\n", "crates/a/Cargo.toml": ""}, ["cargo test --workspace"]),
        (
            {"Cargo.toml": "[package]\n  [workspace]\n", CI: "cargo nextest run"},
            ["cargo nextest run --workspace"],
        ),
        ({".gitignore": "old/\n", "old/go.mod": "", "go.mod": ""}, ["go test ./..."]),
        ({"pom.xml": "<module>a</module>", "a/pom.xml": "", CI: "run: mvn -B verify"}, ["mvn verify"]),
        ({"settings.gradle": "", "gradlew": "", "app/build.gradle": "com.android.x"}, ["./gradlew test"]),
        ({"mix.exs": 'apps_path: "apps"', "apps/a/mix.exs": "", "deps/b/mix.exs": ""}, ["mix test"]),
        ({"justfile": "test *args:\n  cd api && go test", "api/go.mod": ""}, ["just test"]),
        ({"mkdocs.yml": ""}, ["mkdocs build --strict"]),
        (MONOREPO, ["cd api && uv run pytest", "cd 'my web' && pnpm test"]),
    ],
)
def test_the_proposed_check(tmp_path, files, checks):
    assert proposed_checks(fill(tmp_path, files)) == checks


@pytest.mark.parametrize(
    ("files", "roles"),
    [
        (
            {"go.mod": "", "main.go": "", "cmd/a/a.go": "", "vendor/b/b.go": ""},
            {"go-feature": ["*.go", "cmd/**", "go.mod"], "go-test": ["**/*_test.go"]},
        ),
        (
            {
                "settings.gradle.kts": "",
                "app/build.gradle.kts": "",
                "app/src/main/AndroidManifest.xml": "",
                "app/src/main/A.kt": "",
                "app/src/androidTest/ATest.kt": "",
                "server/build.gradle.kts": "",
                "server/src/main/B.java": "",
            },
            {
                "android-ui": ["app/**"],
                "android-test": ["app/src/*Test/**"],
                "backend-feature": ["server/**"],
                "backend-sonar": ["server/**"],
                "backend-test": ["server/src/test/**"],
            },
        ),
        ({"{a,b}/go.mod": "", "{a,b}/a.go": "", "package.json": "{}"}, {}),
    ],
)
def test_roles_and_their_paths(tmp_path, files, roles):
    found = treadle.discover(repo=fill(tmp_path, files), dry_run=True)
    assert {role.id: role.allowed_paths for role in found.roles} == roles
    assert not [*tmp_path.glob(".*")]


def test_a_worktree_gets_what_git_ignores_and_all_of_a_workspace(here):
    here.commit(PYTEST | {"uv.lock": "[manifest]\nmembers = [\n", ".npmrc": ""})
    fill(here.outside, {"home/.config/git/ignore": ".env\n.npmrc\n"})
    fill(here.root, {".env": "", "local/.env": ""})
    found = treadle.discover(dry_run=True).settings
    assert (found["copy"], found["setup"]) == ([".env", "local/.env"], ["uv sync --locked --all-packages"])


def test_a_discovered_role_bounds_a_step(project):
    project.commit(MONOREPO)
    found = project.treadle("discover", "--json", cwd=project.root / "api").json
    assert [role["id"] for role in found["roles"]] == [
        *("python-feature", "python-test", "frontend-feature", "frontend-test"),
        *("infrastructure", "ci", "documentation"),
    ]
    assert found["settings"]["setup"] == [
        "cd api && uv sync --locked",
        "cd 'my web' && pnpm install --frozen-lockfile",
    ]
    assert found["settings"]["copy"] == [".env"]
    assert project.dirt == ["?? .promptgrinder/"]
    project.step("10-inside", "echo 1 > api/tests/test_more.py", role="python-test")
    project.step("20-outside", "echo 1 > api/app.py", role="python-test")
    project.commit()
    assert project.run(code=1).states == ["passed", "failed"]


def test_the_template_is_a_valid_slice(here):
    here.commit(PYTEST)
    treadle.discover()
    here.write("plan/10-implement-a.pg", here.read(".promptgrinder/templates/parallel-slice-template.pg"))
    assert problems(parallel_worktrees=True) == ()
    assert not treadle.load("plan").warnings


def test_nothing_is_overwritten(project):
    project.commit(PYTEST)
    project.treadle("discover")
    role = ".promptgrinder/roles/python-test.yaml"
    project.write(role, "\ufeff" + project.read(role).replace("\n", "\r\n"))
    assert "Nothing to write" in project.treadle("discover").out
    project.write(role, "id: python-test\n")
    (project.root / ".promptgrinder/project.yaml").unlink()
    assert role in project.treadle("discover", code=2).err
    assert project.read(role) == "id: python-test\n"
    assert not (project.root / ".promptgrinder/project.yaml").exists()
    assert "python -m pytest" in project.treadle("discover", "--dry-run").out


def test_settings_adds_only_what_the_config_lacks(project):
    project.commit(MONOREPO | {".treadle/config.yaml": "# ours\nverify: make ci  # slow"})
    assert project.treadle("discover", "--settings", "--json").json["differing"] == ["verify"]
    text = project.read(".treadle/config.yaml")
    assert text.startswith("# ours\nverify: make ci  # slow\n")
    assert yaml.safe_load(text)["copy"] == [".env"]
    assert project.dirt == [" M .treadle/config.yaml"]


def test_settings_makes_the_config(tmp_path):
    treadle.discover(repo=fill(tmp_path, PYTEST), settings=True)
    assert (tmp_path / ".treadle/config.yaml").read_text() == "verify:\n- python -m pytest\n"
