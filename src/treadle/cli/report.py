"""`report`."""

import os
from pathlib import Path

from treadle.api.history import history
from treadle.cli import output
from treadle.cli.parser import Parser
from treadle.journal.home import run_folder
from treadle.plan.errors import Problem, Refused
from treadle.process.secrets import Secrets
from treadle.views import markdown
from treadle.views.report.page import page


def report_command(parser: Parser, argv: list[str]) -> int:
    """Write a run's report as one HTML file, and print its path. With --markdown, print Markdown.

    example: treadle report k3f9x2 --output ~/night.html
    """
    parser.run()
    parser.switch("--markdown", "for a pull request or a CI summary; an output named *.md implies it")
    parser.option("-o --output FILE", "or - to print it (default for HTML: beside the run's logs)")
    args = parser.read(argv)
    found = history(args.run, repo=args.repo)
    is_markdown = args.markdown or (args.output or "").lower().endswith(".md")
    text = markdown.report(found) if is_markdown else page(found, args.repo)
    result = {"run": found.run.id, "format": "markdown" if is_markdown else "html"}
    if args.output == "-" or (is_markdown and not args.output):
        result["content"] = text
    else:
        # By default it stays out of the checkout, where a live run would take it for a step's work.
        path = Path(args.output or run_folder(found.run.id) / "report.html").expanduser().absolute()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(Secrets(os.environ).mask(text), encoding="utf-8")
        except OSError as error:
            cause = f"the report cannot be written: {error.strerror}"
            raise Refused(Problem(cause, "name a file with --output", error.filename)) from error
        result["path"], text = str(path), f"{path}\n"
    if args.json:
        output.document(result)
    else:
        output.write(text)
    return 0
