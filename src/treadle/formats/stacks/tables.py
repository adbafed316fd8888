"""What is known about each kind of project. Globs and names have spaces between them."""

from typing import NamedTuple


class Rule(NamedTuple):
    """`value` holds for a folder that has one of `files`, with the regular expression `text` in it."""

    value: str
    files: str
    text: str = ""
    #: How a CI file shows that this check is the one in use.
    in_ci: str = ""


class Stack(NamedTuple):
    name: str
    #: The files that make a folder a part of this stack, and the endings of its sources.
    manifests: str
    sources: str
    roles: str
    #: Patterns for its tests, the usual one first, and for what else goes with its sources.
    tests: str
    extras: str
    #: The first that CI uses, or else the first that holds.
    checks: tuple[Rule, ...]
    #: The nearest that holds, here or above, is a command's `{tool}`. With it, `{run}` starts a script of
    #: package.json, and `{python}` starts Python.
    tools: tuple[Rule, ...] = ()
    usual_tool: str = ""
    #: The first that holds prepares a new worktree.
    setups: tuple[Rule, ...] = ()
    linters: tuple[Rule, ...] = ()
    technology: tuple[Rule, ...] = ()
    #: Where one holds, the folder's check covers the parts below it.
    workspaces: tuple[Rule, ...] = ()
    #: Where there are any, one must hold. The first stack that fits takes the manifest.
    only_if: tuple[Rule, ...] = ()


def _named(files: str, names: str) -> tuple[Rule, ...]:
    """Technologies that a manifest mentions by their own names."""
    return tuple(Rule(name, files, rf"(?i)\b{name}\b") for name in names.split())


def _script(name: str) -> Rule:
    real = rf'"scripts"\s*:\s*\{{(?:"(?:\\.|[^"\\])*"|[^"}}])*?"{name}"\s*:\s*"(?!echo |exit |")'
    command = "{tool} test" if name == "test" else f"{{run}} {name}"
    return Rule(command, "package.json", real, rf"\b(npm|pnpm|yarn|bun) (run )?{name}(?![\w:-])")


def _targets(program: str, files: str, text: str) -> tuple[Rule, ...]:
    return tuple(
        Rule(f"{program} {name}", files, text.format(name), rf"\b{program}\b.* {name}(?![\w:-])")
        for name in ("test", "tests", "check")
    )


#: A project's own way in. It comes before a stack's checks, and covers all that is below it.
RUNNERS = (
    *_targets("make", "Makefile GNUmakefile makefile", r"(?m)^(?:[\w-]+ +)*{}(?: +[\w-]+)* *:(?!=)"),
    *_targets("just", "justfile Justfile .justfile", r"(?m)^@?{}(?: +(?:\*\w+|\S+=\S+))* *:(?!=)"),
    *_targets("task", "Taskfile.y*ml", r"(?m)^  {}:"),
)

_PY = "pyproject.toml setup.py setup.cfg requirements*.txt Pipfile"
_PY_CONFIG = f"{_PY} tox.ini noxfile.py *requirements.txt requirements/*"
_PY_TESTS = "tests/*.py test/*.py test*.py"
_PYTHON = Stack(
    "Python", _PY, ".py .pyi", "python-feature python-test",
    tests="tests/** test/** testing/** **/tests/** **/test_*.py **/*_test.py **/tests.py **/conftest.py",
    extras="uv.lock poetry.lock pdm.lock Pipfile.lock requirements/** templates/** static/**",
    checks=(
        Rule("{tool} pytest", "pytest.ini pytest.toml conftest.py tests/conftest.py", in_ci=r"\bpytest\b"),
        Rule("{tool} pytest", _PY_CONFIG, r"\bpytest\b", r"\bpytest\b"),
        Rule("{tool} pytest", _PY_TESTS, r"(?m)^(import pytest|from pytest|def test_)", r"\bpytest\b"),
        Rule("{python} manage.py test", "manage.py", in_ci=r"manage\.py test"),
        # Even where CI uses tox, pytest comes first: with factors, `-e py` may run nothing, and pass.
        Rule("tox -e py", "tox.ini tox.toml pyproject.toml", r"\[(testenv|env_run_base|tool\.tox)"),
        Rule("nox -s tests", "noxfile.py", r"def tests\(", r"\bnox\b"),
        Rule("nox -s test", "noxfile.py", r"def test\(", r"\bnox\b"),
        Rule("{python} -m unittest", "tests/__init__.py test/__init__.py test*.py", in_ci="-m unittest"),
        Rule("{python} -m unittest discover -s tests", "tests/test*.py", in_ci="-m unittest"),
    ),
    tools=(
        Rule("uv run", "uv.lock"),
        Rule("poetry run", "poetry.lock"),
        Rule("pdm run", "pdm.lock"),
        Rule("pipenv run", "Pipfile"),
    ),
    usual_tool="python -m",
    setups=(
        Rule("uv sync --locked --all-packages", "uv.lock", r"(?m)^members = \["),
        Rule("uv sync --locked", "uv.lock"),
        Rule("poetry install", "poetry.lock"),
        Rule("pdm sync", "pdm.lock"),
        Rule("pipenv sync --dev", "Pipfile.lock"),
    ),
    linters=(
        Rule("{tool} ruff check", "ruff.toml .ruff.toml"),
        Rule("{tool} ruff check", "pyproject.toml", r"\[tool\.ruff"),
        Rule("{tool} flake8", ".flake8 setup.cfg tox.ini", r"\[flake8\]"),
        Rule("{tool} mypy .", "mypy.ini setup.cfg pyproject.toml", r"\[(tool\.)?mypy\]"),
    ),
    technology=_named(_PY, "Django Flask FastAPI SQLAlchemy NumPy pandas pytest"),
    workspaces=(Rule("", "pyproject.toml", r"\[tool\.uv\.workspace"),),
)  # fmt: skip

_UI = _named("package.json", "React Vue Svelte Angular Astro Preact")
_NODE = Stack(
    "JavaScript", "package.json", ".js .jsx .mjs .cjs .ts .tsx .mts .vue .svelte .astro",
    "node-feature node-test",
    tests="test/** tests/** e2e/** cypress/** **/__tests__/** **/*.test.* **/*.spec.* test.*",
    extras="package-lock.json pnpm-lock.yaml yarn.lock bun.lock* tsconfig*.json index.html public/**",
    checks=(
        *map(_script, ("test", "test:ci", "test:unit")),
        Rule("pnpm --recursive --if-present run test", "pnpm-workspace.yaml", "(?m)^packages:"),
        *map(_script, ("check", "typecheck", "build")),
    ),
    tools=(
        Rule("pnpm", "pnpm-lock.yaml pnpm-workspace.yaml"),
        Rule("yarn", "yarn.lock"),
        Rule("bun run", "bun.lock bun.lockb"),
        Rule("pnpm", "package.json", r'"packageManager"\s*:\s*"pnpm'),
        Rule("yarn", "package.json", r'"packageManager"\s*:\s*"yarn'),
    ),
    usual_tool="npm",
    setups=(
        Rule("pnpm install --frozen-lockfile", "pnpm-lock.yaml"),
        Rule("yarn install --immutable", "yarn.lock", "__metadata:"),
        Rule("yarn install --frozen-lockfile", "yarn.lock"),
        Rule("bun install --frozen-lockfile", "bun.lock bun.lockb"),
        Rule("npm ci", "package-lock.json npm-shrinkwrap.json"),
        Rule("{tool} install --no-lockfile", "package.json", r'"packageManager"\s*:\s*"(pnpm|yarn@1)'),
        Rule("npm install --no-package-lock", "package.json", r'"(devD|d)ependencies"'),
    ),
    linters=tuple(map(_script, ("lint", "typecheck"))),
    technology=(Rule("TypeScript", "tsconfig.json"), *_UI, *_named("package.json", "Express Jest Vitest")),
    workspaces=(Rule("", "pnpm-workspace.yaml lerna.json"), Rule("", "package.json", '"workspaces"')),
)  # fmt: skip

_GRADLE = "build.gradle build.gradle.kts settings.gradle settings.gradle.kts"
_JVM = Stack(
    "JVM", f"pom.xml {_GRADLE} build.sbt", ".java .kt .scala .groovy",
    "backend-feature backend-sonar backend-test",
    tests="src/test/** src/*Test/** src/it/** test/**",
    extras="gradle.properties gradle/libs.versions.toml",
    checks=(
        Rule("./gradlew test", "gradlew", in_ci=r"gradlew?\b.* test\b"),
        Rule("./gradlew check", "gradlew", in_ci=r"gradlew?\b.* (check|build)\b"),
        Rule("./mvnw test", "mvnw", in_ci=r"mvnw\b.* test\b"),
        Rule("./mvnw verify", "mvnw", in_ci=r"mvnw\b.* (verify|install)\b"),
        Rule("mvn test", "pom.xml", in_ci=r"mvn\b.* test\b"),
        Rule("mvn verify", "pom.xml", in_ci=r"mvn\b.* (verify|install)\b"),
        Rule("gradle test", _GRADLE),
        Rule("sbt test", "build.sbt"),
    ),
    technology=(
        Rule("Maven", "pom.xml"),
        Rule("Gradle", _GRADLE),
        Rule("Spring", f"pom.xml {_GRADLE}", "springframework"),
        *_named(f"pom.xml {_GRADLE}", "Kotlin Quarkus JUnit"),
    ),
    workspaces=(Rule("", "settings.gradle settings.gradle.kts"), Rule("", "pom.xml", "<module>")),
)  # fmt: skip

#: Without `--workspace`, Cargo tests only the package at a workspace's root.
_WORKSPACE = r"(?m)^[ \t]*(\[ *workspace\b|workspace\.members)"

STACKS = (
    _PYTHON,
    _NODE._replace(roles="frontend-feature frontend-test", only_if=(*_UI, Rule("", "index.html"))),
    _NODE,
    Stack(
        "Go", "go.mod", ".go", "go-feature go-test",
        tests="**/*_test.go **/testdata/**",
        extras="go.sum testdata/**",
        checks=(Rule("go test ./...", "go.mod", in_ci=r"\bgo test\b"),),
        linters=(Rule("go vet ./...", "go.mod"), Rule("golangci-lint run", ".golangci.*")),
    ),
    Stack(
        "Rust", "Cargo.toml", ".rs", "rust-feature rust-test",
        tests="tests/** benches/** **/tests.rs **/tests/**",
        extras="Cargo.lock",
        checks=(
            Rule("cargo test --workspace", "Cargo.toml", _WORKSPACE, r"\bcargo\b.* test\b"),
            Rule("cargo test", "Cargo.toml", in_ci=r"\bcargo\b.* test\b"),
            Rule("cargo nextest run --workspace", "Cargo.toml", _WORKSPACE, "nextest run"),
            Rule("cargo nextest run", "Cargo.toml", in_ci="nextest run"),
        ),
        linters=(Rule("cargo clippy", "Cargo.toml"), Rule("cargo fmt --check", "Cargo.toml")),
        technology=_named("Cargo.toml", "Tokio Serde Axum"),
        workspaces=(Rule("", "Cargo.toml", _WORKSPACE),),
    ),
    _JVM._replace(
        name="Android",
        roles="android-ui android-test",
        linters=(Rule("./gradlew lint", "gradlew"),),
        only_if=(Rule("", "src/main/AndroidManifest.xml"), Rule("", _GRADLE, r"(com|plugins)\.android")),
    ),
    _JVM,
    Stack(
        "Elixir", "mix.exs", ".ex .exs .heex", "elixir-feature elixir-test",
        tests="test/**",
        extras="mix.lock priv/**",
        checks=(Rule("mix test", "mix.exs", in_ci=r"\bmix test\b"),),
        setups=(Rule("mix deps.get", "mix.exs", r"\{:\w+,"),),
        linters=(
            Rule("mix format --check-formatted", ".formatter.exs"),
            Rule("mix credo", "mix.exs", ":credo"),
        ),
        technology=_named("mix.exs", "Phoenix Ecto"),
        workspaces=(Rule("", "mix.exs", "apps_path:"),),
    ),
)  # fmt: skip


class Sign(NamedTuple):
    """Patterns for the files of a role that has no stack, and what it means to find one."""

    patterns: str
    technology: str = ""
    gate: str = ""


AREAS = {
    "infrastructure": (
        Sign("infra/** infrastructure/** terraform/** deploy/** deployment/** docker/**"),
        Sign("**/*.tf **/*.tfvars", "Terraform", "terraform fmt -check -recursive"),
        Sign("**/Dockerfile* **/Containerfile **/*compose*.y*ml .dockerignore", "Docker"),
        Sign("k8s/** kubernetes/** **/kustomization.yaml", "Kubernetes"),
        Sign("helm/** charts/** **/Chart.yaml", "Helm"),
        Sign("ansible/** playbooks/** ansible.cfg", "Ansible"),
    ),
    "ci": (
        Sign(".github/workflows/** .github/actions/**", "GitHub Actions"),
        Sign(".gitlab-ci.yml .gitlab/ci/**", "GitLab CI"),
        Sign(".circleci/**", "CircleCI"),
        Sign(".buildkite/**", "Buildkite"),
        Sign("Jenkinsfile", "Jenkins"),
        Sign("azure-pipelines.yml", "Azure Pipelines"),
        Sign(".travis.yml", "Travis CI"),
        Sign(".ci/** ci/**"),
    ),
    "documentation": (
        Sign("docs/** doc/** documentation/** *.md *.rst *.adoc README*"),
        Sign("mkdocs.yml", "MkDocs", "mkdocs build --strict"),
        Sign("book.toml", "mdBook", "mdbook build"),
        Sign("docs/**/conf.py doc/**/conf.py", "Sphinx"),
    ),
}

#: Checks for a project that has no code of any stack above.
LAST_RESORTS = (
    Rule("make check", "Makefile.am"),
    Rule("terraform init -backend=false && terraform validate", "*.tf"),
    Rule("helm lint", "Chart.yaml"),
    Rule("mkdocs build --strict", "mkdocs.yml"),
    Rule("mdbook build", "book.toml"),
)

#: A manifest below one of these is a sample or a helper, and no part of the project.
ASIDES = r"(?i)(^|/)(\.[^/]*|_*(tests?|testdata|fixtures?|examples?|samples?|demos?|bench(es|marks?)?|fuzz|docs?|templates?|dist|build|target)_*)(/|$)"  # noqa: E501

#: Ignored files that a new worktree needs, and no command can make.
LOCAL_FILES = (
    ".env .env.local .env.test .env.*.local .npmrc local.properties google-services.json *.secret.exs"
)
