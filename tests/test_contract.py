"""The contract, for the agents that only imitations stand for. real/test_real_contract.py has the others."""

import pytest
from contract import Contract, Row, cases, imitate

ROWS = [
    Row("amp"),
    Row("cursor"),
    Row("antigravity"),
    Row("acp:speaker"),
    Row("cmd:plain", faults={"auth": "provider_auth_claim", "server_error": "command_failed"}),
]


def pytest_generate_tests(metafunc):
    cases(metafunc, ROWS)


class TestImitations(Contract):
    @pytest.fixture
    def stage(self, project):
        return imitate(project)
