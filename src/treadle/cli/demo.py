"""`demo`."""

import asyncio
import shlex

from treadle.api.demo import make_demo
from treadle.api.runs import arun
from treadle.cli import output
from treadle.cli.attend import attend
from treadle.cli.parser import Parser

_AFTERWARDS = """
One step passed at once. One claimed success, failed its check, and was
repaired. One met a capacity error, and was tried again.
Only checked work was committed:

{commits}

What to type next:

  cd {root}
  cat plan/20-shout.md              # a step is a Markdown file
  treadle diff shout --attempt 1    # the wrong work, never committed
  treadle logs shout                # the check that caught it

Then, in your own repository: treadle run FOLDER --agent codex (or claude)
"""


def demo_command(parser: Parser, argv: list[str]) -> int:
    """Run a real plan in a scratch repository, with a simulated agent. It needs no account.

    example: treadle demo
    """
    parser.set_defaults(embedded=False, terminal=None)
    args = parser.read(argv)
    demo = asyncio.run(make_demo())
    code = attend(
        lambda listener: arun(demo.root / "plan", repo=demo.root, agent="simulated", on_event=listener), args
    )
    if not args.json and code == 0:
        commits = "\n".join(f"  {line}" for line in asyncio.run(demo.commits()))
        output.write(_AFTERWARDS.format(commits=commits, root=shlex.quote(str(demo.root))))
    return code
