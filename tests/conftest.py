import pytest
from harness import Project, make_tools
from packets import Packet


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
