"""`bufferop record` on a cluster of several pools, and the replay that it suggests."""

import json
import shlex
import signal

from bufferop.cluster.node import Taint
from bufferop.sandbox.processes import Process
from bufferop.simulation.trace_file import read_trace
from tests.support.cluster import pool, run_program
from tests.support.commands import BUFFEROP
from tests.support.specs import ZONE
from tests.support.views import Role
from tests.support.waiting import eventually


async def test_each_pod_has_its_pool_and_the_suggested_replay_runs(cluster, tmp_path):
    (web,) = await cluster.add_zones(["a"], pool("web-a"))
    await cluster.add_zones(["b"], pool("web-b"))
    await cluster.add_pod("early", "1", nodeName=web)
    path, kubeconfig = tmp_path / "my trace.csv", await cluster.plane.operator_kubeconfig()
    recorder = Process([*BUFFEROP, "record", path, f"--kubeconfig={kubeconfig}"], tmp_path / "log")
    cluster.cleanup.callback(recorder.kill)
    await eventually(lambda: "Recording from" in recorder.log.read_text())

    await cluster.add_pod("other-zone", "2", nodeSelector={ZONE: "b"})
    await cluster.add_pod("at-zero", "3", nodeSelector={"node-pool": "batch"})
    await cluster.add_pod("waits", "20", tolerations=[{"key": "gpu", "operator": "Exists"}])
    await cluster.add_nodes(1, pool("gpu", 32, 2, taints=(Taint("gpu", "NoSchedule"),)))
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=3)
    await eventually(lambda: ",gpu\n" in path.read_text())
    recorder.popen.send_signal(signal.SIGINT)
    await eventually(lambda: recorder.popen.poll() == 0)

    pods = read_trace("trace", path.read_bytes()).pods
    assert {pod.requests["cpu"]: (pod.pool, pod.constraints) for pod in pods} == {
        1000: ("web", ()),
        2000: ("web", ("nodeSelector",)),
        3000: ("batch", ()),
        20000: ("gpu", ()),
    }
    suggested = shlex.split(recorder.log.read_text().partition("To replay it: bufferop ")[2])
    report = json.loads((await run_program(*BUFFEROP, *suggested[:-1], "-ojson")).stdout)
    assert [(each["name"], each["node"].get("nvidia.com/gpu")) for each in report["pools"]] == [
        ("batch", None),
        ("gpu", "2"),
        ("web", None),
    ]
