"""A command imports only what it uses, since imports are most of its time."""

import re

import pytest
from packets import Packet

RUNNING = {"asyncio", "rich", "treadle.engine"}


@pytest.mark.parametrize(
    ("command", "spared"),
    [
        ("list", RUNNING | {"msgspec", "yaml"}),
        ("packet lint", RUNNING),
        ("plan", {"rich", "treadle.engine", "treadle.team"}),
    ],
)
def test_what_a_command_does_without(project, command, spared):
    (packet := Packet(project)).prompt("01")
    done = project.treadle(*command.split(), cwd=packet.folder, PYTHONPROFILEIMPORTTIME="1")
    imported = {*re.findall(r"(?m)\| +(\S+)$", done.err)}
    assert "treadle.cli.main" in imported and not spared & imported
