"""What a cluster refuses needs no server. The rest is in tests/cluster/."""

import socket

import pytest

import treadle


@pytest.fixture
def nobody():
    """An address of ours at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    ("plan", "keys", "options", "said"),
    [
        ("plan", {}, {"no_commit": True}, "--cluster does not go with --no-commit"),
        ("plan", {"verify": {"repos_clean": ["repo"]}}, {}, "--cluster does not go with 'repos_clean'"),
        ("treadle:local", {}, {"inputs": {"instructions": "Do it"}}, "--cluster does not go with a pipeline"),
        ("plan", {}, {"remote": None}, "give both"),
    ],
)
def test_what_cannot_be_spread_is_refused_by_name(project, monkeypatch, nobody, plan, keys, options, said):
    project.step("10-a", **keys)
    monkeypatch.chdir(project.root)
    monkeypatch.setattr("os.environ", project.env)
    options = {"agent": "simulated", "cluster": nobody, "remote": "origin"} | options
    with pytest.raises(treadle.Refused, match=said):
        treadle.load(plan, **{key: value for key, value in options.items() if value})


def test_an_unreachable_server_is_exit_2(project, nobody):
    project.step("10-a")
    run = project.run("--cluster", nobody, "--remote", f"http://me:hunter2@{nobody}/app.git", code=2)
    assert f"server at {nobody} cannot be used" in run.err and "the URL holds a login" in run.err
    assert "hunter2" not in run.text and project.calls == []
    assert "cannot be used" in project.treadle("serve", "--cluster", nobody, code=2).err


def test_without_the_extra_only_a_cluster_is_refused(project, nobody):
    (project.outside / "sitecustomize.py").write_text("import sys\nsys.modules['temporalio'] = None\n")
    project.env["PYTHONPATH"] = str(project.outside)
    project.step("10-a")
    assert "pip install '.[cluster]'" in project.run("--cluster", nobody, "--remote", ".", code=2).err
    assert "pip install '.[cluster]'" in project.treadle("serve", "--cluster", nobody, code=2).err
    assert project.run().states == ["passed"]
