"""The stand-in `gh`, and what treadle assumes, against the real one. Its API is a server on a local socket."""

import json
import os
import re
import shlex
import shutil
import socketserver
import subprocess
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import gh
import pytest

import treadle
from treadle.git import github

CHECKS = [
    {"__typename": "CheckRun", "name": "queued", "status": "QUEUED", "conclusion": None},
    {
        "__typename": "CheckRun",
        "name": "red",
        "status": "COMPLETED",
        "conclusion": "FAILURE",
        "detailsUrl": "d",
    },
    {"__typename": "CheckRun", "name": "skipped", "status": "COMPLETED", "conclusion": "SKIPPED"},
    {"__typename": "StatusContext", "context": "waits", "state": "PENDING"},
    {"__typename": "StatusContext", "context": "broke", "state": "ERROR", "targetUrl": "t"},
]


@pytest.fixture
def real(kit, project):
    program = shutil.which("gh")
    assert program, "not installed: gh"

    def call(*args, **env):
        env = project.env | {"GH_TOKEN": "dummy", "GH_NO_UPDATE_NOTIFIER": "1"} | env
        return subprocess.run([program, *args], cwd=project.root, env=env, capture_output=True, text=True)

    return call


@pytest.fixture
def asked(real, tmp_path_factory):
    """The variables of each query that gh makes. Every one is answered with the same pull request."""
    queries = []
    commits = {"nodes": [{"commit": {"statusCheckRollup": {"contexts": {"nodes": CHECKS}}}}]}
    pull = {"number": 7, "url": "u", "statusCheckRollup": commits}

    class Api(BaseHTTPRequestHandler):
        def do_POST(self):
            queries.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["variables"])
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": {"repository": {"pullRequest": pull}}}).encode())

    path = os.fspath(tmp_path_factory.mktemp("api") / "s")
    with socketserver.UnixStreamServer(path, Api) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            assert not real("config", "set", "http_unix_socket", path).returncode
            yield queries
        finally:
            server.shutdown()


@pytest.mark.parametrize("command", gh.FLAGS)
def test_the_stand_in_takes_only_real_flags(real, command):
    listed = re.findall(r"(?m)^ +(?:(-\w), )?(--[\w-]+)( \S)?", real(*command.split(), "--help").stdout)
    known = {flag + "=" * bool(value) for *flags, value in listed for flag in flags}
    assert known and set(gh.FLAGS[command].split()) <= known


@pytest.mark.parametrize("command", gh.FIELDS)
def test_the_stand_in_has_only_real_fields(real, command):
    listed = re.findall(r"(?m)^  (\w+)$", real(*command.split(), "--json").stderr)
    assert set(gh.FIELDS[command].split()) <= set(listed)


def test_the_prompts_teach_only_what_the_stand_in_takes():
    prompts = Path(treadle.__file__).parent.glob("formats/pipelines/bundled/prompts/**/*.md")
    taught = [found for path in prompts for found in re.findall(r"`gh ([^`]+)`", path.read_text())]
    assert {gh.parse(shlex.split(line))[0] for line in taught} == {"api", "pr diff", "pr review", "pr view"}


def test_checks_are_read_as_gh_prints_them(real, asked):
    said = real("pr", "view", "7", "--repo", gh.REPO, "--json", "statusCheckRollup")
    failed, pending = github.unpassed(json.loads(said.stdout))
    assert [github.check_name(check) for check in failed + pending] == ["red", "broke", "queued", "waits"]
    assert (failed[0]["detailsUrl"], failed[1]["targetUrl"]) == ("d", "t")


def test_gh_is_kept_on_origin_in_a_fork(real, asked, project):
    for remote in ("origin", "upstream"):
        project.git("remote", "add", remote, f"https://github.com/{remote}/widgets.git")
    for env in ({}, github.on_origin()):
        assert not real("pr", "view", "7", "--json", "url", **env).stderr
    assert [query["owner"] for query in asked] == ["upstream", "origin"]
