"""A real agent on a worker."""

import shutil

from cluster.farm import Farm, Server


def test_a_step_passes_on_a_worker_with_its_usage_and_its_log(rig):
    (folder := rig.outside / "temporal").mkdir()
    server = Server(shutil.which("temporal"), folder)
    server.start()
    farm = Farm(rig, server)
    try:
        rig.scripted("10-a", "write a.txt one", "shell cp a.txt b.txt", verify="grep -q one b.txt")
        rig.commit()
        farm.worker("ash", HOME=rig.env["HOME"])
        step = farm.run().step()
    finally:
        farm.close()
        server.kill()
    assert step["proof"] == "checked" and rig.files() == ["a.txt", "b.txt"]
    assert step["usage"]["input_tokens"] == 3000 and step["calls"][0]["worker"] == "ash"
    assert "$ cp a.txt b.txt" in rig.treadle("logs").out
