"""Workspaces: a packet that runs in private clones."""

import json
import shutil

import pytest
from harness import script
from packets import Packet, writes
from workspaces import PACKET, Workspace

import treadle
from treadle.cli.main import main

pytest_plugins = ["inprocess"]


def errors(garden):
    return [check.summary for check in treadle.check_workspace(garden.file).checks if check.status == "error"]


def test_a_packet_in_a_clone_is_bound_however_it_is_named(garden):
    treadle.prepare_workspace(garden.file)
    assert treadle.run(garden.clone() / PACKET).state == "passed"
    assert (garden.clone() / "01.txt").exists() and not (garden.site.root / "01.txt").exists()


def test_a_packet_outside_every_repository_runs_in_the_clones_too(here):
    garden, packet = Workspace(here), Packet(here, codex_opts={"additional_directories": ["../data"]})
    garden.manifest(packet=None, failure_policy="continue_independent")
    packet.prompt("01", verify={"files_exist": "never"}, recovery={"repair": {"enabled": False}})
    packet.prompt("02", writes("b.txt"), targets=["data"])
    root = treadle.prepare_workspace(garden.file).root
    before = garden.sources()
    assert "names no packet" in garden.treadle("run", "garden", code=2).err
    run = garden.treadle("run", "--workspace", garden.file, "--packet", packet.folder, "--json", code=1)
    assert (run.states, garden.landed("data")) == (["failed", "passed"], ["02"])
    assert treadle.resume("garden").workdir == str(garden.clone()) and garden.sources() == before
    agent = treadle.load(packet.folder, workspace=root, agent="codex").steps[0].agent
    assert agent.writable == (garden.clone("data"),)


def test_prepare_again_fast_forwards_and_loses_nothing(garden):
    garden.site.git("config", "user.email", "work@example.com")
    treadle.prepare_workspace(garden.file)
    assert garden.git("site", "config", "user.email") == "work@example.com"
    garden.prompt("02")
    assert treadle.prepare_workspace("garden").commits["site"] == garden.site.git("rev-parse", "HEAD")
    (garden.clone() / "note").write_text("mine")
    with pytest.raises(treadle.Refused, match="uncommitted changes: note"):
        treadle.prepare_workspace("garden")
    assert errors(garden) == []
    garden.git("site", "add", "note")
    garden.git("site", "commit", "-m", "Note")
    ahead = treadle.prepare_workspace("garden").commits["site"]
    garden.prompt("03")
    with pytest.raises(treadle.Refused, match="each have commits"):
        treadle.prepare_workspace("garden")
    assert garden.git("site", "rev-parse", "HEAD") == ahead and (garden.clone() / "note").exists()


def test_a_ref_may_be_a_tag_or_a_commit_and_a_source_may_be_absent(garden):
    garden.site.git("tag", "-a", "v1", "-m", "One")
    old = garden.data.git("rev-parse", "HEAD")
    garden.data.commit()
    site = {"remote": "../my repo", "ref": "v1", "source": "../elsewhere"}
    garden.manifest(repositories={"site": site, "data": {"remote": "../data", "ref": old}})
    for _ in range(2):
        commits = treadle.prepare_workspace(garden.file).commits
        assert commits == {"site": garden.site.git("rev-parse", "HEAD"), "data": old}
    garden.site.commit()
    garden.site.git("tag", "v2")
    garden.manifest(repositories={"site": site | {"ref": "v2"}})
    assert treadle.prepare_workspace(garden.file).commits["site"] != commits["site"]
    garden.manifest(repositories={"site": site})
    with pytest.raises(treadle.Refused, match="the manifest now says v1"):
        treadle.prepare_workspace(garden.file)
    garden.git("site", "checkout", "--detach", "FETCH_HEAD")
    assert treadle.prepare_workspace(garden.file).commits["site"] == commits["site"]


def test_a_bad_manifest_makes_nothing(garden):
    inside = str(garden.site.root / "ws")
    for keys, expected in [
        ({"schema": "prompt_runner.workspace/v2"}, "'schema' cannot be"),
        ({"id": None}, "needs 'id'"),
        ({"id": ".."}, "is not a name"),
        ({"failure_polcy": "fail_fast"}, "did you mean 'failure_policy'"),
        ({"repositories": {"site": {"source": "x"}}}, "needs 'remote'"),
        ({"repositories": {"site": {"remote": "--bare"}}}, "start with -"),
        ({"repositories": {"a/b": {"remote": "x"}}}, "is not a name"),
        ({"packet": {"repo": "sight", "path": "p"}}, r"garden.yaml:\d+: unknown repository 'sight'"),
        ({"packet": {"repo": "site", "path": "/p"}}, "is absolute"),
        ({"packet": {"repo": "site", "path": "../p"}}, "may leave"),
        ({"operator": {"workspace_root": "here"}}, "not an absolute path"),
        ({"operator": {"workspace_root": inside}}, "overlaps"),
        ({"requires": {"prompt_runner": "newest"}}, "not part of a range"),
        ({"contracts": {"artifacts": [{"id": "t", "repo": "site", "type": "jar"}]}}, "cannot be 'jar'"),
        ({"contracts": {"artifacts": [{"id": "t", "repo": "site", "type": "escript"}]}}, "'t'.*mix is not"),
    ]:
        garden.manifest(**keys)
        with pytest.raises(treadle.Refused, match=expected):
            treadle.prepare_workspace(garden.file)
    assert not garden.root.exists() and garden.site.dirt == []


def test_a_manifest_as_windows_saves_it_means_the_same(garden):
    clean = treadle.plan_workspace(garden.file)
    garden.file.write_bytes(b"\xef\xbb\xbf" + garden.file.read_bytes().replace(b"\n", b"\r\n"))
    assert treadle.plan_workspace(garden.file) == clean


def test_the_way_to_the_packet_may_not_be_a_link(garden):
    (garden.site.root / "link").symlink_to(garden.site.root / PACKET)
    garden.site.commit()
    garden.manifest(packet={"repo": "site", "path": "link"})
    with pytest.raises(treadle.Refused, match="symbolic link"):
        treadle.prepare_workspace(garden.file)


def test_a_shell_check_never_gets_a_path_that_it_would_split(garden):
    garden.manifest(operator={"workspace_root": str(garden.site.outside / "my spaces")})
    garden.prompt("02", verify=f"ls {garden.data.root}/build")
    with pytest.raises(treadle.Refused, match="would split"):
        treadle.load(treadle.prepare_workspace(garden.file).packet)


def test_the_doctor_finds_what_would_stop_a_start(garden):
    assert "has not been prepared" in errors(garden)[0]
    for wanted, met in [
        (">= 0.12.0 and < 0.13.0", 1),
        ("~> 0.11", 1),
        ("~> 0.11.0", 0),
        ("> 1.0.0 or 0.13.0", 1),
    ]:
        garden.manifest(requires={"prompt_runner": wanted})
        assert len(errors(garden)) == 2 - met
    garden.manifest(requires={"capabilities": ["verifier.argv", "verifier.magic"]})
    garden.packet(repos={"site": {"path": "../.."}, "docs": {"path": "../.."}})
    garden.data.commit({".tool-versions": "erlang 27.1 # pinned\nelixir 1.17.3\n"})
    (garden.site.outside / "home/.asdf/installs/erlang/27.1").mkdir(parents=True)
    treadle.prepare_workspace(garden.file)
    garden.git("site", "remote", "set-url", "origin", "elsewhere")
    expected = ["'verifier.magic'", "elixir 1.17.3", "its origin is elsewhere", "no repository named 'docs'"]
    assert all(part in text for part, text in zip(expected, errors(garden), strict=True))
    assert "its origin is elsewhere" in garden.treadle("start", "garden", code=2).err
    assert garden.treadle("workspace", "doctor", "garden", "--json", code=2).json["ready"] is False


def test_a_name_that_could_mean_two_things_is_refused(garden):
    treadle.prepare_workspace(garden.file)
    with pytest.raises(treadle.Refused, match="garden has no run yet"):
        treadle.status()
    (unrelated := garden.file.parent / "unrelated").mkdir()
    garden.site.git("init", str(unrelated))
    with pytest.raises(treadle.Refused, match="no run in this repository"):
        treadle.status(repo=unrelated)
    other = shutil.copy(garden.file, garden.file.with_name("other.yaml"))
    with pytest.raises(treadle.Refused, match=r"belongs to .*garden\.yaml"):
        treadle.prepare_workspace(other)
    other.write_text(other.read_text().replace("id: garden", "id: orchard"))
    treadle.prepare_workspace(other)
    with pytest.raises(treadle.Refused, match="several workspaces: garden, orchard"):
        treadle.status()
    garden.site.write("garden/10-a.md", "Work.")
    assert "both a plan here and a workspace" in garden.site.treadle("run", "garden", code=2).err


def test_imported_completions_count_in_the_first_run(garden):
    garden.prompt("02")
    treadle.prepare_workspace(garden.file)
    log = "01:completed:2026-01-05T10:00:00Z:no_changes\n02:failed:2026-01-05T10:05:00Z\n"
    garden.site.write(f"{PACKET}/.prompt_runner/progress.log", log)
    command = ("workspace", "import-state", garden.file, garden.site.root / PACKET, "--json")
    assert garden.treadle(*command).json == {"imported": ["01"]}
    assert garden.treadle("run", "garden", "--json").states == ["passed", "passed"]
    assert garden.landed() == ["02"]
    with pytest.raises(treadle.Refused, match="only once"):
        treadle.import_state("garden", garden.site.root / PACKET)


def test_an_escript_is_built_with_mix_and_a_check_can_call_it(garden):
    mix = """
        test -e mix.exs && test "$MIX_ENV" = prod || exit 1
        case "$*" in
        deps.get) mkdir deps;;
        escript.build) printf '#!/bin/sh\\ntest -e "$1"\\n' > beds; chmod +x beds
            echo "Generated escript beds with MIX_ENV=prod";;
        *) exit 1;;
        esac
    """
    script(garden.site.bin / "mix", mix)
    garden.data.commit({"tool/mix.exs": ""})
    garden.prompt("02", verify={"commands": [{"exec": "@artifact:judge", "args": ["02.txt"]}]})
    assert "nothing has built" in str(treadle.load(PACKET).unready[0])
    garden.manifest(
        contracts={"artifacts": [{"id": "judge", "repo": "data", "project": "tool", "type": "escript"}]}
    )
    treadle.prepare_workspace(garden.file)
    assert garden.git("data", "status", "--porcelain") == "" and errors(garden) == []
    assert garden.treadle("run", "garden", "02", "--json").step("02")["proof"] == "checked"
    (garden.root / "artifacts/judge").write_text("#!/bin/sh\n")
    assert "not what was built" in errors(garden)[0]


def test_a_manifest_that_was_never_prepared_is_not_taken_for_a_pipeline(garden, capsys):
    for command in ("run", "start", "status", "verify"):
        assert main([command, str(garden.file)]) == 2
        assert "next: treadle workspace prepare" in capsys.readouterr().err


def test_list_and_repair_take_a_workspace(garden, capsys):
    def printed(*words):
        assert main([*words, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    garden.prompt("01", verify={"files_exist": "01.txt"})
    treadle.prepare_workspace(garden.file)
    assert [step["state"] for step in printed("list", "garden")] == ["pending"]
    run = printed("repair", "garden", "01")
    assert (run["state"], run["workdir"]) == ("passed", str(garden.clone()))
    assert printed("repair", "01", "--packet", "garden")["id"] == run["id"]
    assert [step["state"] for step in printed("list", "--workspace", str(garden.file))] == ["passed"]
    assert [one["id"] for one in printed("list", "--plan", "garden")] == [run["id"]]
    assert not (garden.site.root / "01.txt").exists()
