"""The docs' examples work, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page, *languages):
    return re.findall(rf"(?ms)^```(?:{'|'.join(languages)})\n(.*?)^```", (ROOT / "docs" / page).read_text())


def test_the_guide_works_as_it_is_written(project):
    project.commit({"tests/test_nothing.py": "def test_nothing(): pass\n"})
    for block in blocks("guide.md", "yaml", "markdown"):
        name, text = block.split("\n", 1)
        project.write(name.split()[1], text)
    project.does("slugify", """echo 'def slugify(t): return "-".join(t.lower().split())' > slug.py""")
    project.does("document", "echo slugify >> README.md")
    for line in "".join(blocks("guide.md", "sh")).splitlines():
        project.treadle(
            *shlex.split(line)[1:], TREADLE_AGENT=project.agent, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"
        )
    assert project.landed() == ["slugify", "document"]


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / target if target else page).read_text()
            headings = [
                re.sub(r"[^\w -]", "", line.lower()).strip() for line in re.findall(r"(?m)^#+ .*", text)
            ]
            assert not anchor or anchor in [heading.replace(" ", "-") for heading in headings], (
                page.name,
                anchor,
            )
