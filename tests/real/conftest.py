"""These tests drive the real agent CLIs, and so run only inside the offline kit."""

import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest
from rig import Rig

PROGRAMS = ("codex", "claude", "gemini", "opencode", "copilot", "node", "bwrap", "socat", "slirp4netns")


@pytest.fixture(scope="session")
def kit():
    """Outside the kit, the CLIs would reach the internet and the user's own account."""
    if "MODELSTUB_URL" not in os.environ or [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("run these in the offline kit: tests/kit/offline.sh .venv/bin/pytest tests/real", 2)
    missing = [name for name in PROGRAMS if not shutil.which(name)]
    assert not missing, f"not installed: {', '.join(missing)}; see docs/agents.md"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"a skip is a failure here: {report.longrepr}"
    return report


@pytest.fixture(params=["codex", "claude"])
def cli(request):
    return request.param


@pytest.fixture
def rig(kit, cli, tools):
    # Not in the system's temporary folder, which the sandboxes leave writable.
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="treadle-") as base:
        made = Rig(Path(base), tools, cli)
        yield made
        made.close()
