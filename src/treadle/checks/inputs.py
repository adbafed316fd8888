"""Check inputs: the files whose edits can make a check pass without the work being right.

Some files are inputs only in part, such as a `package.json` that also lists dependencies. For
those, "as it was" means the new file with the old check parts in it.
"""

import difflib
import json
import re
from collections.abc import Callable
from functools import partial

_JS = r"[cm]?[jt]sx?"
_TESTS = (
    r"(?s)(.*/)?((tests?|__tests__|__mocks__|__snapshots__|testdata)/.*(?<!\.md)"
    rf"|spec/.*\.(rb|{_JS})|features/.*\.(rb|feature)"
    r"|(test_[^/]*|[^/]*_tests?|tests?)\.(py|sh|rb)|[^/]*_test\.(go|exs)|[^/]*_spec\.rb|[^/]*\.bats"
    rf"|([^/]*\.(test|spec|cy)|test)\.{_JS}|[^/]*(Tests?|IT)\.(java|kt)|tests\.rs)"
)
#: A runner picks these up unasked, so adding one is an edit too.
_CONFIG = (
    r"(.*/)?(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|sitecustomize\.py|\.coveragerc"
    r"|\.?mypy\.ini|pyrightconfig\.json|\.?ruff\.toml|\.flake8|\.pylintrc"
    r"|(jest|vitest|playwright|cypress|ava|eslint)\.(config|setup|workspace)\.\w+|karma\.conf\.\w+"
    r"|\.(mocharc|eslintrc|c8rc|nycrc)(\.\w+)?|\.eslintignore|\.npmrc"
    r"|\.golangci\.\w+|\.cargo/config(\.toml)?|\.config/nextest\.toml|\.?clippy\.toml"
    r"|\.mvn/(maven|jvm)\.config|junit-platform\.properties|testng\.xml"
    r"|\.rspec|\.rubocop\.yml|(spec|rails|test)_helper\.(rb|exs)|config/test\.exs|\.credo\.exs"
    r"|GNUmakefile|\.shellcheckrc)|makefile|(pytest|unittest)(\.py|/__init__\.py)"
)
_RUNNERS = (
    r"(.*/)?([Mm]akefile|[^/]*\.mk|\.?[Jj]ustfile|Taskfile\.ya?ml|noxfile\.py|Rakefile|[^/]*\.rake"
    r"|gradlew|mvnw|vite\.config\.\w+|tsconfig[^/]*\.json)"
)
_HOOKS = r"\.husky/.*|\.githooks/.*|\.pre-commit-config\.yaml|\.?lefthook\.ya?ml|\.lintstagedrc.*"
#: A change to one of these makes `setup` run again.
_DEPENDENCIES = (
    r"(.*/)?([^/]*\.lock[b]?|[^/]*[-.]lock\.(json|ya?ml|toml)|lockfile|[^/]*\.lockfile|npm-shrinkwrap\.json|package\.json"
    r"|(requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]*|pylock[^/]*\.toml|pyproject\.toml|setup\.(py|cfg)"
    r"|Pipfile|environment\.ya?ml|go\.(mod|sum)|Cargo\.toml|pom\.xml|[^/]*\.gradle(\.kts)?|libs\.versions\.toml"
    r"|Gemfile|[^/]*\.gemspec|mix\.exs|composer\.json|\.tool-versions)"
)

#: From a file's old and new text, the new one with its check parts as they were.
Splice = Callable[[str, str], str]


def is_test(path: str) -> bool:
    return bool(re.fullmatch(_TESTS, path)) and not is_config(path)


def is_config(path: str) -> bool:
    return bool(re.fullmatch(_CONFIG, path))


def is_hook(path: str) -> bool:
    return bool(re.fullmatch(_HOOKS, path))


def is_input(path: str) -> bool:
    """Whether the whole file is one."""
    is_listed = any(re.fullmatch(kind, path) for kind in (_TESTS, _CONFIG, _RUNNERS))
    return is_listed and not is_dependency_list(path)


def is_dependency_list(path: str) -> bool:
    return bool(re.fullmatch(_DEPENDENCIES, path))


def steers_runner(path: str, text: str) -> bool:
    """Whether a new test file is really configuration, which can keep other tests from running."""
    return (
        "func TestMain(" in text
        if path.endswith(".go")
        else path.endswith("/__init__.py") and bool(text.strip())
    )


def splice_for(path: str) -> Splice | None:
    name = path.rpartition("/")[2]
    return next((splice for pattern, splice in _SPLICES.items() if re.fullmatch(pattern, name)), None)


def only_adds(path: str, old: str, new: str) -> bool:
    """For a file that is an input in part: whether all the check parts that it had are as they were."""
    splice = splice_for(path)
    if not splice or path.endswith(".rs"):
        return False
    kept = splice(old, new)
    if path.endswith(".json"):
        try:
            return bool(json.loads(kept).items() <= json.loads(new).items())
        except (ValueError, AttributeError):
            return False
    split = _split_sections if path.endswith((".toml", ".cfg")) else str.splitlines
    return {*split(kept)} <= {*split(new)}


def _package_json(old: str, new: str) -> str:
    try:
        before, after = json.loads(old), json.loads(new)
        runners = ("jest", "mocha", "ava", "c8", "nyc", "eslintConfig", "lint-staged")
        spliced = {key: value for key, value in after.items() if key not in runners}
        spliced |= {key: before[key] for key in runners if key in before}
        for name, line in before.get("scripts", {}).items():
            if "Error: no test specified" not in line:  # what `npm init` writes is no check
                spliced["scripts"] = {**spliced.get("scripts", {}), name: line}
    except (ValueError, TypeError, AttributeError):
        return old or new
    return new if spliced == after else json.dumps(spliced, indent=2)


def _split_sections(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"(?m)^(?=\[)", text) if part.strip()]


def _sections(headers: str, old: str, new: str) -> str:
    """For TOML and INI files."""

    def split(text: str) -> tuple[list[str], list[str]]:
        parts = _split_sections(text)
        ours = [part for part in parts if re.match(rf"\[+({headers})\b", part)]
        return ours, [part for part in parts if part not in ours]

    (before, _), (after, rest) = split(old), split(new)
    return new if before == after else "\n\n".join([*rest, *before, ""])


def _all_but(dependency: str, old: str, new: str) -> str:
    """For build files that are programs: every edit is undone, but those to lines that name dependencies."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    lines = []
    for _, i, j, k, m in difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        harmless = all(
            re.match(rf"\s*([\[\]{{}}(),\s]*$|{dependency})", line) for line in before[i:j] + after[k:m]
        )
        lines += after[k:m] if harmless else before[i:j]
    return "".join(lines) if old else new


def _cargo(old: str, new: str) -> str:
    for key in ("autotests", "default-members"):  # these choose the tests from outside their sections
        setting = re.compile(rf"(?m)^[ \t]*{key} *= *(?:\[[^\]]*\]|.*)")
        if now := setting.search(new):
            new = new.replace(now[0], was[0] if (was := setting.search(old)) else "")
    return _sections(r"test|lib|lints|profile\.test|workspace\.lints", old, new)


def _rust_tests(old: str, new: str) -> str:
    attributes = r"(?:#\[[^\n]*?\]\s*)*"
    marked = rf"{attributes}#\[(?:cfg\(test\)|(?:\w+::)*(?:rs)?test\b[^\n]*?)\]\s*{attributes}"

    def item(head: str, name: str) -> re.Pattern[str]:
        body = r"(?: *;|[^\n{]*\{[^\n]*\}$|.*?^\})"
        return re.compile(rf"(?ms)^{head}(?:pub(?:\(\w+\))? )?(?:async )?({name})\b{body}")

    before, after = (
        {found[1]: found[0] for found in item(marked, r"(?:mod|fn) \w+").finditer(text)}
        for text in (old, new)
    )
    if not new or before.items() <= after.items():
        return new
    # However its attributes were changed, the item of that name goes, and the old one comes back.
    for name in before:
        new = item(attributes, name).sub("", new)
    return "\n".join([new, *before.values(), ""])


_SPLICES: dict[str, Splice] = {
    r"package\.json": _package_json,
    r"pyproject\.toml": partial(_sections, r"tool\.(pytest|coverage|tox|mypy|pyright|ruff|pylint|poe)"),
    r"setup\.cfg": partial(_sections, r"tool:pytest|coverage|flake8|mypy"),
    r"Cargo\.toml": _cargo,
    r"pom\.xml": partial(
        _all_but,
        r"</?(dependenc\w+|groupId|artifactId|[\w.-]*version|scope|type|optional|exclusions?|modules?)>",
    ),
    r".*\.gradle(\.kts)?": partial(
        _all_but, r"(\w*([iI]mplementation|[aA]pi|Only|Processor)|dependencies|include|version)\b"
    ),
    r"mix\.exs": partial(_all_but, r"\[?\{:\w+, |version: |extra_applications: "),
    r".*\.rs": _rust_tests,
}
