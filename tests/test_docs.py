"""The docs' commands parse, their examples load, their lists are whole, and their links lead somewhere."""

import re
import shlex
import typing
from pathlib import Path

import pytest

import treadle
from treadle.cli.main import COMMANDS, GROUPS, dispatch
from treadle.cli.parser import Parser
from treadle.formats.packets.workspace import read_workspace
from treadle.formats.workers import read_roster
from treadle.journal.records import EventType

pytest_plugins = ["inprocess"]

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "examples/README.md"])
FENCE = r"(?ms)^```(\w*)\n(.*?)^```"
NAMED = r"(?:#|<!--) (\S+)(?: -->)?\n"
#: For the placeholders that a parser would not take as they are.
SAMPLES = {
    "N": "1",
    "POSITION": "1",
    "SECONDS": "1",
    "COMMAND": "status",
    "TOOL": "gremlins",
    "STATE": "done",
    "NAME": "config",
}
#: Another program's, a run's id, and two rows that each stand for several commands.
NOT_ONE_COMMAND = ("rm -rf", "ID", "queue clear [", "task queue list\\|")
#: Where a page's YAML belongs, if it names no file and is neither a pipeline nor a step's keys.
SETTINGS = {"scheduler": ".treadle/config.yaml", "runtime": ".ai/config.yaml"}


def blocks(page, *languages):
    return [text for kind, text in re.findall(FENCE, (ROOT / "docs" / page).read_text()) if kind in languages]


def write_named(project, texts, edit=str):
    """Save each example that starts with its file's name."""
    for text in texts:
        if named := re.match(NAMED, text):
            project.write(named[1].replace("~", project.env["HOME"]), edit(text[named.end() :]))


def test_the_guide_works_as_it_is_written(project):
    project.commit({"tests/test_nothing.py": "def test_nothing(): pass\n"})
    write_named(project, blocks("guide.md", "yaml", "markdown"))
    project.does("slugify", """echo 'def slugify(t): return "-".join(t.lower().split())' > slug.py""")
    project.does("document", "echo slugify >> README.md")
    for line in "".join(blocks("guide.md", "sh")).splitlines():
        project.treadle(
            *shlex.split(line)[1:], TREADLE_AGENT=project.agent, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"
        )
    assert project.landed() == ["slugify", "document"]


class Parsed(BaseException):
    """The command has read its words, and would now act."""


@pytest.fixture
def refusal(here, monkeypatch):
    """Why the real parsers refuse a command line, if they do. Nothing is carried out."""

    def parse_only(parser, argv, read=Parser.read):
        read(parser, argv)
        raise Parsed

    def parse(line):
        words = shlex.split(re.split(r" (?:\||>>?) ", line)[0], comments=True)
        try:
            assert dispatch([SAMPLES.get(word, word) for word in words]) == 0, line  # help, or the version
        except treadle.Refused as error:
            return error.problems[0].cause
        except (Parsed, SystemExit):
            return None

    monkeypatch.setattr(Parser, "read", parse_only)
    return parse


def spelt_out(synopsis):
    """One command line for a synopsis: all that is optional, and the first of each choice."""
    line = re.sub(r"(?<=\w)\\?\|[^\s\]]+", "", synopsis.replace(" \\| ", " | "))
    return re.sub(r"[][…]|\.\.\.", "", line)


def test_every_command_in_the_docs_is_parsed(here, refusal):
    here.write(".gremlins/docs.yaml", blocks("pipelines.md", "yaml")[0])
    here.write(".gremlins/respell.md", "Mend it.")
    typed, mentioned = [], []
    for page in PAGES:
        text = page.read_text()
        for kind, block in re.findall(FENCE, text):
            start = r"(?:\w+=\S+ )*" if kind == "sh" else r"\$ "
            typed += [(page.name, line) for line in re.findall(rf"(?m)^{start}treadle\b(.*)", block)]
        for span in re.findall(r"`([^`]+)`", re.sub(FENCE, "", text)):
            if found := re.search(r"(?:^|\()treadle ([^)]+)", span):
                mentioned.append((page.name, found[1]))
            elif " " in span and span.split()[0] in COMMANDS:
                mentioned.append((page.name, span))
    refused = [(*row, why) for row in typed if (why := refusal(spelt_out(row[1])))]
    # A sentence may name a command without all that it needs.
    refused += [
        (*row, why)
        for row in mentioned
        if not row[1].startswith(NOT_ONE_COMMAND)
        and (why := refusal(spelt_out(row[1])))
        and not re.search("required|expected one argument", why)
    ]
    assert not refused, "\n".join(map(str, refused))
    assert len(typed) > 50 and len(mentioned) > 100


def test_every_command_has_an_example_that_is_parsed(refusal, capsys):
    names = [*COMMANDS]
    for name in names:
        refusal(f"{name} --help")
        text = capsys.readouterr().out
        if "ACTION [ARGS]" in text:
            names += [f"{name} {action}" for action in re.findall(r"(?m)^  ([\w-]+)  +[A-Z]", text)]
        examples = re.findall(r"example: treadle (.*)", text)
        assert examples, name
        assert [refusal(example) for example in examples] == [None] * len(examples), examples
    assert {"worker start", "task queue reorder"} < {*names}


def test_a_wrong_command_would_be_caught(refusal):
    assert all(map(refusal, ["run tasks/slug --fersh", "launch local --plann x", "queue lst", "stauts"]))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if re.search("```(yaml|markdown)", p.read_text())], ids=lambda p: p.name
)
def test_every_example_of_a_file_loads(here, page):
    """A page's examples go into one project. Keys on their own are a step's front matter."""
    plans = {"plan"}
    here.step("0-first")
    for number, text in enumerate(blocks(page, "yaml", "markdown"), 1):
        if named := re.match(NAMED, text):
            path, text = named[1].replace("~", here.env["HOME"]), text[named.end() :]
        elif re.search(r"(?m)^stages:", text):
            plans.add(path := f"{number}.yaml")
        elif not (path := SETTINGS.get(text.partition(":")[0])):
            path = f"plan/{number}.md"
            text = text if text.startswith("---") else f"---\n{text}---\nWork.\n"
        here.write(path, text)
        if path.endswith(".md"):
            plans.add(path.removesuffix(f"/{Path(path).name}").removesuffix("/prompts"))

    # What the examples refer to, and do not show.
    here.write("respell.md", "Mend it.")
    if "garden" in plans:
        here.write("garden/prompts/01_first.prompt.md", "Work.")
        for name in ("site", "data"):
            here.git("init", name)
    if (here.root / ".promptgrinder/roles").exists():
        here.write("lending/loans.py", "")
        here.step("99-last", role="lending")

    assert [warning for plan in plans for warning in treadle.load(plan).warnings] == []
    if (here.root / ".ai/workers.yaml").exists():
        assert read_roster(here.root).workers
    if (manifest := here.root / "garden.yaml").exists():
        assert read_workspace(manifest)[0].id == "garden"


def test_the_reference_leaves_no_name_out():
    def missing(page, names):
        code = " ".join(re.findall(r"`([^`]+)`", re.sub(FENCE, "", (ROOT / "docs" / page).read_text())))
        return {*names} - {*re.findall(r"\w+", code)}

    functions = re.findall(r" as ([a-z]\w+)", Path(f"{treadle.__file__}i").read_text())
    assert not missing("runs.md", (name for group in GROUPS.values() for name in group))
    assert not missing("runs.md", treadle.RunStatus._fields + treadle.StepStatus._fields)
    assert not missing("api.md", functions)
    assert not missing("api.md", (part for kind in typing.get_args(EventType) for part in kind.split(".")))
    assert not missing(
        "architecture.md", (path.parent.name for path in ROOT.glob("src/treadle/*/__init__.py"))
    )
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"](docs/{page.name}) |" not in readme] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / target if target else page).read_text()
            headings = [
                re.sub(r"[^\w -]", "", line.lower()).strip() for line in re.findall(r"(?m)^#+ .*", text)
            ]
            assert not anchor or anchor.replace("-", " ") in [
                heading.replace("-", " ") for heading in headings
            ], (page.name, anchor)
