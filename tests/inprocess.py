"""Calling treadle in the tests' own process, where a table has too many rows for a process each.

Test modules both import this and name it as a plugin, hence: PYTEST_DONT_REWRITE
"""

import os

import pytest

import treadle


@pytest.fixture
def here(project, monkeypatch):
    """The project, with its folder and its environment as this process's own."""
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(project.root)
    return project


def problems(plan="plan", **options):
    try:
        treadle.load(plan, **options)
    except treadle.Refused as refused:
        return refused.problems
    return ()


def refusal(plan="plan", **options):
    return "\n".join(map(str, problems(plan, **options)))


def warnings(plan="plan"):
    return list(map(str, treadle.load(plan).warnings))
