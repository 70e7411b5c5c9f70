"""Why a pod waited, from the operator and from `bufferop explain`, and that each fix works."""

import os

import pytest

from tests.support import specs
from tests.support.cluster import pool, run_program
from tests.support.commands import Commands
from tests.support.views import Role
from tests.support.waiting import eventually

WEB = {"matchLabels": {"app": "web"}}


@pytest.fixture
def commands(cluster):
    return Commands(cluster, cluster.plane.kubeconfig)


async def test_each_wait_has_one_reason_while_it_lasts_and_afterwards(cluster, operator, commands):
    async def counts():
        reasons = ("BufferExhausted", "LargerThanBuffer", "NoBuffer", "Other")
        return [await operator.metric("workload_waits_total", reason=each) for each in reasons]

    await cluster.add_nodes(1, pool(cpu=4))
    await (await cluster.add_config(specs.fixed(2, {"cpu": "2"}))).filled(2)
    await cluster.add_pod("large", "6")
    await cluster.add_pod("elsewhere", nodeSelector={"node-pool": "other"})
    await cluster.deploy("web", 14, "2")
    await eventually(counts, equals=[12, 1, 1, 0])
    last = max(pod.name for pod in cluster.pods(Role.WORKLOAD) if not pod.node)

    live = await commands.json("explain", f"pod/{last}")
    assert (live["reason"], live["config"]) == ("BufferExhausted", f"{cluster.namespace}/buffer")
    assert live["fix"]["spec"]["bufferPods"] == {"number": 14}
    assert [(each["waitingFor"], each["until"]) for each in live["timeline"]] == [("room", None)]

    await cluster.kubectl("delete", "pod", "elsewhere", "-n", cluster.namespace)
    await cluster.add_nodes(1, pool(cpu=40))
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=15)

    afterwards = await commands.json("explain", "pod", last)
    assert (afterwards["reason"], afterwards["phase"]) == ("BufferExhausted", "Running")
    assert [each["waitingFor"] for each in afterwards["timeline"]] == ["room", "node"]
    gone = (await commands.run("explain", "elsewhere")).stdout
    assert "is gone" in gone
    assert "NoBuffer" in gone
    assert await counts() == [12, 1, 1, 0]
    assert len(operator.logged("pod waits")) <= 4


async def test_a_launch_is_foretold_and_its_fix_makes_it_start(cluster, operator, commands):
    zones = await cluster.add_zones("ab", pool(cpu=4))
    await cluster.add_pod("resident", "4", nodeName=next(n for n in zones if zones[n] == "b"))
    config = await cluster.add_config(specs.fixed(4, {"cpu": "1"}, control=specs.NO_COOLDOWN))
    await config.filled(4)
    web = await cluster.deploy(
        "web", 0, topologySpreadConstraints=[specs.spread(labelSelector=WEB)]
    )

    before = await commands.json("explain", "deploy/web", "--replicas=4", check=False)
    assert (before["wouldStart"], before["wouldWait"], before["reason"]) == (1, 3, "Topology")
    assert [each["zone"] for each in before["places"]] == ["a"]

    path = {"PATH": f"{cluster.plane.programs}:{os.environ['PATH']}", "HOME": cluster.directory}
    await run_program("sh", "-c", before["fix"]["command"], env=path)
    await cluster.add_zones("b", pool(cpu=2))
    await eventually(lambda: len({pod.node for pod in config.pods if pod.running}), equals=2)
    await config.filled(4)

    assert "4 would start" in (await commands.run("explain", "deploy/web", "--replicas=4")).stdout
    await cluster.scale(web, 4)
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=5)
    assert await operator.metric("workload_waits_total") == 0


async def test_a_quota_on_limits_fails_the_gate_and_a_wrong_name_is_an_error(cluster, commands):
    await cluster.add_nodes(1)
    defaults = [{"type": "Container", "default": {"cpu": "2"}}]
    await cluster.create("v1", "LimitRange", "defaults", spec={"limits": defaults})
    await cluster.add_quota("team", {"limits.cpu": "7"})
    await cluster.deploy("web", 1)
    await eventually(lambda: cluster.running(Role.WORKLOAD))

    gate = await commands.run("explain", "deployment.apps/web", "--replicas=5", check=False)
    assert gate.returncode == 1
    assert "ResourceQuota team has limits.cpu for 2 more" in gate.stdout

    for subject, words in [
        ("pod/wbe", "has no pod wbe"),
        ("sts/web", "not found"),
        ("deplyoment/web", "has no kind deplyoment"),
        ("secret/web", "no scale subresource"),
    ]:
        done = await commands.run("explain", subject, check=False)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert words in done.stderr
