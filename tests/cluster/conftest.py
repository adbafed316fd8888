import shutil

import pytest
from farm import Farm, Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    if not (program := shutil.which("temporal")):
        pytest.fail("these tests need `temporal` on PATH: the package temporalio-cli, from conda-forge")
    made = Server(program, tmp_path_factory.mktemp("temporal"))
    made.start()
    yield made
    made.kill()


@pytest.fixture
def farm(project, server):
    made = Farm(project, server)
    yield made
    made.close()
