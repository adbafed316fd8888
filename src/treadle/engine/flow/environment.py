"""Sourcing a project's own variables, once the user trusts the file."""

import asyncio
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from treadle.git.repo import Repo
from treadle.journal import queries
from treadle.journal.database import connect
from treadle.plan.digest import file_digest
from treadle.plan.errors import Problem, Refused
from treadle.plan.flow import Flow
from treadle.process.output import Text, last_lines
from treadle.process.pool import Job
from treadle.process.secrets import Secrets

UNTRUSTED = "untrusted_env"
_DUMP = """_treadle_dump=$1; shift; set -a
for _treadle_file; do source "$_treadle_file" || exit; done
for _treadle_name in $(compgen -e); do
  printf '%s=%s\\0' "$_treadle_name" "${!_treadle_name}"
done > "$_treadle_dump"
"""
_BASHS_OWN = ("PWD", "OLDPWD", "SHLVL", "_")


def trust_key(flow: Flow) -> str | None:
    return f"trusted {flow.env_file} {file_digest(flow.env_file)}" if flow.env_file else None


async def distrust(flow: Flow, repo: Repo) -> list[Problem]:
    """A file that may have come by a clone or a pull runs only once its text has been accepted."""
    if not (key := trust_key(flow)) or not any(name.startswith("remote.") for name in repo.config):
        return []
    with connect() as db:
        known = queries.is_green(db, key)
    if known or (await repo.run("ls-files", "--error-unmatch", "--", str(flow.env_file))).status:
        return []
    cause = "this script would run with your rights, and you have not yet trusted it as it now is"
    return [Problem(cause, "read it, and then say so once: --trust-env", str(flow.env_file), kind=UNTRUSTED)]


async def source(flow: Flow, repo: Repo, env: Mapping[str, str], seconds: float) -> dict[str, str]:
    """The variables that are new or changed. What the scripts start lives until the run ends."""
    if not flow.env_file and not flow.env_script:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        dump, script, output = Path(folder, "dump"), Path(folder, "bootstrap.env"), Text(head=0)
        script.write_text(flow.env_script or "")
        files = [script]
        if flow.env_file:  # a carriage return would end up in every value
            files.insert(0, copy := Path(folder, "env"))
            copy.write_bytes(flow.env_file.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))
            files[0] = flow.env_file if copy.stat().st_size == flow.env_file.stat().st_size else copy
        job = Job(["bash", "-c", _DUMP, "bash", str(dump), *map(str, files)], repo.root, env)
        try:
            async with asyncio.timeout(seconds):
                ending = f"exit {await repo.pool.linger(job, output)}"
        except TimeoutError:
            ending = f"timed out after {seconds:g} s"
        if not dump.exists():
            said = Secrets(os.environ).mask(last_lines(output.result(), 10))
            cause = f"sourcing it failed, or left the shell ({ending})\n{said}".strip()
            raise Refused(Problem(cause, file=str(flow.env_file or "bootstrap.env")))
        found = dict(entry.partition("=")[::2] for entry in os.fsdecode(dump.read_bytes()).split("\0")[:-1])
    before = {**repo.pool.env, **env}
    ours = (name for name in found if name in _BASHS_OWN or name.startswith("_treadle_"))
    return {name: found[name] for name in found.keys() - ours if found[name] != before.get(name)}
