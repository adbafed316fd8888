import signal

import pytest
from harness import Project, make_tools
from hub import Hub
from packets import Packet
from pipelines import Pipelines
from workspaces import Workspace

# Under nohup, or in a shell's background, the processes that tests start would inherit deafness to these.
for number, handler in {signal.SIGHUP: signal.SIG_DFL, signal.SIGINT: signal.default_int_handler}.items():
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, handler)


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    return make_tools(tmp_path_factory.mktemp("tools"))


@pytest.fixture
def project(tmp_path, tools):
    made = Project(tmp_path, tools, "my repo")
    yield made
    made.close()


@pytest.fixture
def packet(project):
    return Packet(project)


@pytest.fixture
def pipes(tmp_path, tools):
    made = Pipelines(tmp_path, tools)
    yield made
    made.close()


@pytest.fixture
def hub(tmp_path, tools):
    made = Hub(tmp_path, tools)
    yield made
    made.close()


@pytest.fixture
def garden(here):
    made = Workspace(here)
    made.prompt("01")
    return made
