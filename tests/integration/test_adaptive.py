"""The adaptive strategy and `record`, on the real control plane."""

import signal
import time

import pytest

from bufferop.sandbox.processes import Process
from bufferop.simulation.trace_file import read_trace
from tests.support import specs
from tests.support.cluster import pool
from tests.support.commands import BUFFEROP, Commands
from tests.support.operator import QUICK_LEASE
from tests.support.rig import injected
from tests.support.views import Role
from tests.support.waiting import eventually

CONTROL = specs.NO_COOLDOWN | {"reconcileInterval": 10}
ADAPTIVE = specs.computed("adaptive", {}, {"cpu": "6"}) | {"control": CONTROL}
SHAPELESS = {"bufferPods": {"strategy": "adaptive", "number": 0, "max": 4}, "control": CONTROL}


async def learned(config, field):
    return (await config.status())["adaptive"].get(field)


async def target(config):
    return (await config.group())["target"]


async def test_it_learns_a_shape_grows_keeps_both_in_a_failover_and_shrinks_in_quiet(
    cluster, tmp_path
):
    leader = await cluster.start_operator(*QUICK_LEASE)
    standby = await cluster.start_operator(*QUICK_LEASE, lead=False)
    await cluster.add_nodes(1)
    await cluster.start_autoscaler()
    config = await cluster.add_config(SHAPELESS)
    await config.has("Valid", "Accepted")
    await cluster.deploy("hopeless", 5, cpu="99")

    web = await cluster.deploy("web", 6, cpu="6")
    await eventually(lambda: learned(config, "starts"), equals=6)
    await eventually(lambda: target(config), equals=4)
    await config.filled(4)
    assert await learned(config, "shapes") == [{"requests": {"cpu": "6"}}]
    assert 1 <= await learned(config, "nodeReadySeconds") < 60
    placeholders = {pod.uid for pod in config.pods}

    leader.process.kill()
    await standby.leading()
    await config.edit({"control": {"reconcileInterval": 11}})
    assert {pod.uid for pod in config.pods} == placeholders
    await cluster.scale(web, 10)
    await eventually(lambda: learned(config, "starts"), equals=10)
    assert await standby.metric("workload_starts_total", start="instant") == 4
    shown = await Commands(cluster, cluster.plane.kubeconfig).run("status")
    assert "% of pods started at once, for a goal of 95%; still learning" in shown.stdout

    standby.process.kill()
    later = f"import time_machine; time_machine.travel({time.time() + 100 * 86400}).start()"
    await cluster.start_operator(*QUICK_LEASE, env=injected(tmp_path, later))
    await config.filled(1)


async def test_a_damaged_history_means_learning_again_with_an_event(cluster):
    await cluster.add_nodes(1)
    config = await cluster.add_config(ADAPTIVE)
    await cluster.patch(f"{config.path}/status", {"status": {"adaptive": {"history": '{"vers'}}})

    await cluster.start_operator()

    async def warnings():
        return [each["reason"] for each in await config.events() if each["type"] == "Warning"]

    await config.filled(1)
    await eventually(warnings, equals=["HistoryDiscarded"])
    assert await learned(config, "starts") == 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
async def test_record_writes_what_came_and_went_and_loses_nothing(
    cluster, operator, tmp_path, ending
):
    await cluster.add_nodes(1, pool(gpus=2))
    await cluster.add_nodes(1, pool("other"))
    here, there = ({"nodeSelector": {"node-pool": name}} for name in ("general", "other"))
    early = await cluster.add_pod("early", **here)
    await (await cluster.add_config(specs.fixed(1, **here))).filled(1)
    path, kubeconfig = tmp_path / "trace.csv", await cluster.plane.operator_kubeconfig()
    command = [
        *BUFFEROP,
        "record",
        path,
        "--node-selector=node-pool=general",
        f"--kubeconfig={kubeconfig}",
    ]
    recorder = Process(command, tmp_path / "record.log")
    cluster.cleanup.callback(recorder.kill)
    await eventually(lambda: "Recording from" in recorder.log.read_text())

    await cluster.add_pod("elsewhere", **there)
    await cluster.delete(early)
    gpu = {"name": "a", "image": "a", "resources": {"limits": {"nvidia.com/gpu": 1, "cpu": "250m"}}}
    await cluster.add_pod("late", containers=[gpu], **here)
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=2)
    if ending == signal.SIGKILL:
        await eventually(lambda: "late" in path.read_text())
    recorder.popen.send_signal(ending)
    await eventually(lambda: recorder.popen.poll() is not None)

    first, second = read_trace("trace", path.read_bytes()).pods
    assert (first.created, first.requests) == (None, {"cpu": 1000})
    assert (second.deleted, second.requests) == (None, {"cpu": 250, "nvidia.com/gpu": 1})
    assert 0 < first.deleted <= second.created
    assert first.constraints == second.constraints == (), "they select only the recorded pool"
    assert recorder.popen.returncode == (0 if ending == signal.SIGINT else -ending)


async def test_record_ends_after_its_duration_and_writes_to_a_pipe(cluster):
    await cluster.add_pod("pending", nodeSelector={"disk": "ssd"})
    done = await Commands(cluster, cluster.plane.kubeconfig).run("record", "--duration=1s")
    assert done.stdout.splitlines()[1:] == [f"{cluster.namespace}/pending,,,1,0,0,nodeSelector,"]
