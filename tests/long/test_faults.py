"""Every workload under every fault. `FAULT_SEEDS=N` makes it N times as long; docs/faults.md has more."""

import json
import os
import shutil
import subprocess
import sys

import faults
import pytest
from workloads import WORKLOADS

#: Mounts that are made in here are seen by nobody else, and go with the last process.
NAMESPACE = ["unshare", "--map-root-user", "--mount"]


@pytest.mark.parametrize("workload", WORKLOADS)
@pytest.mark.parametrize("fault", faults.FAULTS)
@pytest.mark.parametrize("seed", range(int(os.environ.get("FAULT_SEEDS", 1))))
def test_the_rules_hold(seed, fault, workload, tmp_path, tools, record_property):
    kind = faults.FAULTS[fault]
    if kind.lacks:
        pytest.skip(f"it needs {kind.lacks}")
    if not kind.disks:
        met = faults.trial(fault, workload, seed, tmp_path, tools)
    elif not shutil.which("unshare") or subprocess.run([*NAMESPACE, "true"]).returncode:
        pytest.skip("it needs a mount namespace")
    else:
        command = [*NAMESPACE, sys.executable, faults.__file__, fault, workload, str(seed), tmp_path, tools]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        met = json.loads(subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout)
    record_property("faults", [fault, dict(met)])
