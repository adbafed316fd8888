"""The tools that an API model works with. Their docstrings are what the model reads."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic_ai.exceptions import ToolFailed
from wcmatch import glob as globbing

from treadle.agents import failures
from treadle.agents.base import Activity, Emit, Request
from treadle.agents.fence import Denied, Fence
from treadle.process.output import MIB, Text
from treadle.process.pool import Job
from treadle.process.secrets import Secrets

#: How much of a tool's output the model gets, in characters.
_ROOM = 40_000
_LARGEST_FILE = 8 * MIB
_MOST_MATCHES = 500

Tool = Callable[..., Awaitable[str]]


class Tools:
    def __init__(self, request: Request, emit: Emit, scratch: Path) -> None:
        self.request, self.emit, self.scratch = request, emit, scratch
        self.fence = Fence(request, scratch)
        #: What the fence has refused, in order, once each.
        self.denied: dict[str, None] = {}

    def offered(self) -> dict[str, Tool]:
        tools: list[Tool] = [self.read, self.edit, self.write, self.bash, self.grep, self.glob]
        return {tool.__name__.title(): self._reported(tool) for tool in tools}

    def _reported(self, tool: Tool) -> Tool:
        """A tool that fails tells the model, and the turn goes on."""

        @wraps(tool)
        async def call(**given: Any) -> str:
            subject = given.get("command") or given.get("pattern") or given.get("file_path")
            action = f"{'$' if 'command' in given else tool.__name__.title()} {subject}"
            self.emit(Activity(action, "tool"))
            try:
                output = await tool(**given)
            except (Denied, ValueError, OSError) as error:
                if isinstance(error, Denied):
                    self.denied[action] = None
                self.emit(Activity(str(error), "tool_failed"))
                raise ToolFailed(str(error).encode(errors="replace").decode()) from None
            self.emit(Activity(output, "tool_output"))
            return output.encode(errors="replace").decode() or "(nothing)"

        return call

    async def read(self, file_path: str, offset: int = 1, limit: int = 2000) -> str:
        """Read up to `limit` lines of a text file from line `offset`. Each is shown after its number."""
        text = _content(self.fence.reach(file_path)).decode(errors="replace")
        lines = self.request.log.secrets.mask(text).encode().splitlines()
        start, shown, size = max(offset, 1) - 1, list[str](), 0
        for number, line in enumerate(lines[start : start + limit], start + 1):
            shown.append(f"{number}\t{line[:2000].decode(errors='replace')}{' […]' * (len(line) > 2000)}")
            if (size := size + len(shown[-1])) > _ROOM:
                break
        end = start + len(shown)
        return "\n".join([*shown, f"[{len(lines) - end} more lines]"] if end < len(lines) else shown)

    async def edit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> str:
        """Replace exact text in a file. Without `replace_all`, `old_string` must occur just once."""
        path = self.fence.reach(file_path, write=True)
        content = _content(path)
        old, new = (self._unmasked(text, content) for text in (old_string, new_string))
        if content.count(b"\r\n") * 2 > content.count(b"\n"):  # Read does not show the line ends
            old, new = (text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (old, new))
        count = content.count(old) if old else 0
        if not count or (count > 1 and not replace_all):
            raise ValueError(f"old_string occurs {count} times in {file_path}, so nothing was changed")
        path.write_bytes(content.replace(old, new))
        return f"Edited {file_path}"

    async def write(self, file_path: str, content: str) -> str:
        """Create a file and its folders, or replace all that is in it."""
        path = self.fence.reach(file_path, write=True)
        before = _content(path) if path.exists() else b""
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self._unmasked(content, before))
        return f"Wrote {file_path}"

    def _unmasked(self, text: str, file: bytes) -> bytes:
        """The model saw the file's secrets masked, and must not put the masks in their place."""
        held = {
            name: value
            for value, name in self.request.log.secrets.names.items()
            if os.fsencode(value) in file
        }
        return Secrets(held).unmask(text).encode()

    async def bash(self, command: str, description: str = "", timeout: int = 600) -> str:
        """Run a command in a new bash, in the working directory, for at most `timeout` seconds.

        Whatever it leaves running in the background is ended with it. `description` is for the record.
        """
        status, output = await self._run(["bash", "-c", command], self.request.cwd, timeout)
        self.denied |= dict.fromkeys(failures.denials(output))
        if status:
            raise ValueError(f"{output}\n[exit status {status}]".lstrip())
        return output

    async def grep(self, pattern: str, path: str = ".", glob: str = "*", ignore_case: bool = False) -> str:
        """Search a file or a folder for a POSIX extended regular expression.

        In a folder, only the files that match `glob` (like `*.py`) and that git does not ignore are searched.
        """
        where = self.fence.reach(path)
        argv = ["git", "-c", "core.quotePath=false", "grep", "--no-index", "--no-color"]
        argv += ["-EIin" if ignore_case else "-EIn", "-e", pattern]
        if where.is_dir():
            argv += ["--exclude-standard", "--", f":(glob)**/{_downward(glob)}"]
        elif where.is_file():
            where, argv = where.parent, [*argv, "--", f":(literal){where.name}"]
        else:
            raise ValueError(f"there is no file or folder {path}")
        status, output = await self._run(argv, where, 120)
        if status and output:
            raise ValueError(output)
        return output

    async def glob(self, pattern: str, path: str = ".") -> str:
        """List the files in a folder that match a pattern like `src/**/*.py`. `*` skips a leading dot."""
        folder = self.fence.reach(path)
        flags = globbing.GLOBSTAR | globbing.BRACE | globbing.NODIR
        found = globbing.iglob(_downward(pattern), flags=flags, root_dir=folder)
        inside = (
            os.path.relpath(folder / n, self.request.cwd) for n in found if self.fence.holds(folder / n)
        )
        names = await asyncio.to_thread(sorted, islice(inside, _MOST_MATCHES))
        return "\n".join([*names, "[and maybe more]"] if len(names) == _MOST_MATCHES else names)

    async def _run(self, argv: list[str], cwd: Path, seconds: int) -> tuple[int, str]:
        if "\0" in "".join(argv):
            raise ValueError("an argument cannot hold a NUL character")
        if max(len(os.fsencode(word)) for word in argv) > 100_000:  # Linux takes no more than 128 KiB
            raise ValueError("that is too long: put it in a file first")
        request, output = self.request, Text(_ROOM // 2, _ROOM // 2)
        job = Job(self.fence.around(argv), cwd, {**request.env, "TMPDIR": str(self.scratch)})

        def heard(chunk: bytes) -> None:
            output(chunk)
            self.emit(Activity())

        masked = request.log.secrets.stream(heard)
        try:
            async with asyncio.timeout(seconds):
                status = await request.pool.stream(job, masked)
        except TimeoutError:
            status = 124
            masked(f"\n[ended at its timeout of {seconds} s]".encode())
        masked.close()
        return status, output.result()


def _content(path: Path) -> bytes:
    if not path.is_file():  # a pipe might never end
        raise ValueError(f"{path} is not a regular file" if path.exists() else f"there is no file {path}")
    if path.stat().st_size > _LARGEST_FILE:
        raise ValueError(f"{path} is over {_LARGEST_FILE // MIB} MiB: use Bash")
    return path.read_bytes()


def _downward(pattern: str) -> str:
    if pattern.startswith("/") or ".." in pattern.split("/"):
        raise ValueError("a pattern cannot start with / or hold '..': name the folder in `path`")
    return pattern
