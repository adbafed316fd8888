"""A workspace's run in the background."""

import json

import pytest
from harness import eventually, script
from workspaces import PACKET

import treadle

pytest_plugins = ["inprocess"]


def test_from_prepare_to_stop_the_sources_are_untouched(garden):
    site, data = garden.site, garden.data
    check = {"commands": f"test -e '{data.root}/b.txt'"}
    garden.prompt("02", f"See {data.root}/b.txt, not {data.root}-old.", targets=["data"], verify=check)
    site.does("01", "touch a.txt")
    site.does("02", 'touch b.txt; test -e "$OUT/began" || { touch "$OUT/began"; sleep 100; }')
    site.write("README.md", "an edit that is not committed")
    before = garden.sources()

    assert garden.treadle("workspace", "plan", garden.file, "--json").json["root"] == str(garden.root)
    assert not garden.root.exists()
    assert "Next: treadle start garden" in garden.treadle("workspace", "prepare", garden.file).out
    assert garden.git("site", "remote", "get-url", "origin") == "git@example.com:site.git"
    run = garden.treadle("start", "garden", "--provider", site.agent, "--json").json["id"]
    site.wait_for("began")
    with pytest.raises(treadle.Refused, match=f"run {run} is running"):
        treadle.prepare_workspace("garden")
    assert garden.treadle("watch", "garden", "--once", "--require-running", "--json").json["runner"] == "UP"
    assert json.loads((garden.runtime / f"acceptance/{run}.jsonl").read_text())["prompt"] == "02"
    assert garden.treadle("stop", "--workspace", garden.file, "--json").json["state"] == "stopped"
    eventually(lambda: not site.processes())

    assert garden.treadle("resume", "garden", "--json").states == ["passed", "passed"]
    assert (garden.landed("site"), garden.landed("data")) == (["01"], ["02"])
    assert f"See {garden.clone('data')}/b.txt, not {data.root}-old." in site.prompt("02")
    for folder in (
        site.root / "plans",
        site.root / PACKET,
        data.root,
        garden.file.parent,
        garden.clone("data"),
    ):
        assert treadle.status(repo=folder).id == run
    assert garden.sources() == before


def test_where_systemd_answers_the_run_is_in_a_scope(garden):
    stand_in = """
        echo "$*" >> "$OUT/systemd"
        while test "$1" != --; do
            case "$1" in --user|--scope|--collect|--quiet|--unit=?*) shift;; *) exit 1;; esac
        done
        shift; IN_UNIT=yes exec "$@"
    """
    script(garden.site.bin / "systemd-run", "echo Failed to connect to bus >&2; exit 1")
    garden.prompt("02", verify='test "$IN_UNIT" = yes')
    treadle.prepare_workspace(garden.file)
    assert treadle.check_workspace().containment == "keeper"
    script(garden.site.bin / "systemd-run", stand_in)
    treadle.start_workspace()
    eventually(lambda: not treadle.status("garden").live)
    assert treadle.status("garden").state == "passed"
    treadle.detach(run="garden")
    eventually(lambda: not treadle.status("garden").live)
    said = (garden.site.outside / "systemd").read_text()
    assert said.count("--user --scope --collect --quiet --unit=treadle-garden-") == 2


def test_start_can_queue_some_prompts_of_the_workspace_that_you_are_in(garden):
    garden.prompt("02")
    treadle.prepare_workspace(garden.file)
    assert garden.site.treadle("start", "02", "--queue", "--json").json["state"] == "queued"
    assert garden.landed() == []
    garden.treadle("scheduler", "run", "--once")
    eventually(lambda: treadle.status("garden").state == "passed")
    assert garden.landed() == ["02"] and garden.site.landed() == []
