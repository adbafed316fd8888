"""A workspace from `prepare` to `stop`, through the real CLIs."""

from harness import eventually
from workspaces import Workspace


def test_the_sources_stay_byte_for_byte_the_same(rig):
    garden = Workspace(rig, provider=rig.cli, model="opus" if rig.cli == "claude" else None)
    # The prompt names the source, as one that was written before the workspace would.
    work = f"@stub write a.txt one\n@stub shell touch {garden.data.root}/b.txt"
    garden.prompt("01", work, targets=["site", "data"], verify={"files_exist": ["a.txt", "data:b.txt"]})
    garden.prompt("02", "@stub shell touch started; sleep 100")
    # Even where there is one, the user's own systemd is left out of this.
    (rig.bin / "systemd-run").symlink_to("/bin/false")
    before = garden.sources()

    garden.treadle("workspace", "prepare", garden.file)
    assert garden.treadle("workspace", "doctor", garden.file, "--json").json["ready"]
    garden.treadle("start", "garden")
    eventually((garden.clone() / "started").exists, 120)
    status = garden.treadle("status", "garden", "--json")
    assert (status.states, status.step("01")["proof"]) == (["passed", "running"], "checked")
    assert "runner=UP prompt=02" in garden.treadle("watch", "garden", "--once", "--require-running").out
    assert garden.treadle("stop", "garden", "--json").json["state"] == "stopped"

    eventually(lambda: not rig.processes())
    assert (garden.landed("site"), garden.landed("data")) == (["01"], ["01"])
    assert garden.sources() == before
