"""Anchors, with the real scheduler and the stand-in autoscaler."""

import pytest

from bufferop.cluster.node import Taint
from bufferop.sandbox import objects
from bufferop.simulation.autoscaler import Pool
from tests.support import specs
from tests.support.cluster import pool
from tests.support.fixtures import on_both_versions, on_the_oldest_version
from tests.support.views import Role
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("operator")


async def settles(cluster, workload_pods, nodes):
    def state():
        return cluster.running(Role.WORKLOAD), cluster.node_counts()

    await eventually(state, equals=(workload_pods, nodes))


@on_both_versions
async def test_two_spare_nodes_follow_the_load_up_and_down(cluster):
    autoscaler = await cluster.start_autoscaler()
    web = await cluster.deploy("web", 16)
    await settles(cluster, 16, (2, 0))

    await cluster.add_config(specs.anchors(count=specs.absolute(2), control={}))
    await settles(cluster, 16, (4, 2))
    await cluster.scale(web, 22)
    await settles(cluster, 22, (4, 2))
    assert autoscaler.added == 4
    await cluster.scale(web, 44)
    await settles(cluster, 44, (6, 2))
    await cluster.scale(web, 10)
    await settles(cluster, 10, (3, 2))
    await cluster.scale(web, 0)
    await settles(cluster, 0, (2, 2))


@on_the_oldest_version
async def test_the_first_pods_in_an_empty_pool_take_a_spare_node(cluster):
    await cluster.start_autoscaler()
    config = await cluster.add_config(specs.anchors(count=specs.absolute(2)))
    await config.filled(2)
    await config.has("Effective", "GivesRoom")

    await cluster.deploy("web", 16)

    await settles(cluster, 16, (4, 2))


async def test_where_the_scheduler_would_forget_those_pods_the_anchors_fill_their_nodes(cluster):
    await cluster.start_autoscaler()
    config = await cluster.add_config(specs.anchors(count=specs.absolute(2)))

    await eventually(lambda: [pod.requests["cpu"] for pod in config.pods], equals=[12000] * 2)
    await config.filled(2)
    await config.has("Effective", "GivesRoom")
    await cluster.deploy("web", 16)

    await settles(cluster, 16, (4, 2))


@pytest.mark.parametrize(
    ("spec", "placeholders", "nodes"),
    [(specs.anchors(count=specs.absolute(2)), 2, (4, 2)), (specs.auto(20), 5, (2, 0))],
    ids=["spares", "auto"],
)
async def test_a_rolling_restart_leaves_no_extra_nodes(cluster, spec, placeholders, nodes):
    await cluster.start_autoscaler()
    await cluster.deploy("web", 18)
    await settles(cluster, 18, (2, 0))
    config = await cluster.add_config(spec)
    await settles(cluster, 18, nodes)
    await config.filled(placeholders)
    before = {pod.uid for pod in cluster.pods(Role.WORKLOAD)}

    await cluster.kubectl("rollout", "restart", "deployment/web")
    await cluster.kubectl("rollout", "status", "deployment/web")

    await config.filled(placeholders)
    await settles(cluster, 18, nodes)
    assert before.isdisjoint(pod.uid for pod in cluster.all_pods)


@on_both_versions
async def test_hold_anchors_keep_empty_nodes_and_cause_none(cluster):
    held = await cluster.add_nodes(2)
    (full,) = await cluster.add_nodes(
        1, Pool("general", {"cpu": "1", "memory": "1Gi", "pods": "1"})
    )
    await cluster.add_pod("tenant", nodeName=full)
    config = await cluster.add_config(
        specs.anchors(hold=True, pod={"nodeSelector": {"node-pool": "general"}})
    )
    await eventually(lambda: sorted(pod.unschedulable for pod in config.pods), equals=[0, 0, 1])
    (unheld,) = await cluster.add_nodes(1, pool("other"))

    # When the node without an anchor has gone, the autoscaler has had its chance at the others.
    autoscaler = await cluster.start_autoscaler(pool(), pool("other"))
    await eventually(lambda: unheld not in {node.name for node in cluster.nodes})

    assert {node.name for node in cluster.nodes if node.usable} == {*held, full}
    assert autoscaler.added == 0
    await config.edit({"nodeBuffer": {"hold": False}})
    await eventually(lambda: [node.name for node in cluster.nodes], equals=[full])


async def test_hold_anchors_follow_the_nodes_without_cooldown(cluster):
    cordoned, deleted = await cluster.add_nodes(2)
    config = await cluster.add_config(specs.anchors(hold=True, control={"reconcileInterval": 3600}))
    await config.filled(2)

    (added,) = await cluster.add_nodes(1)
    await config.filled(3)
    await cluster.kubectl("cordon", cordoned)
    await cluster.kubectl("delete", "node", deleted)

    assert [pod.node for pod in await config.filled(1)] == [added]


async def test_two_configs_put_one_hold_anchor_on_a_node(cluster):
    nodes = await cluster.add_nodes(3)
    first = await cluster.add_config(specs.anchors(hold=True), "first")
    second = await cluster.add_config(specs.anchors(hold=True), "second")

    async def targets():
        return sum([(await config.group(1))["target"] for config in (first, second)])

    await eventually(targets, equals=3)
    await eventually(lambda: sorted(pod.node for pod in cluster.all_pods), equals=sorted(nodes))
    await cluster.delete(first.manifest)
    await second.filled(3)


async def test_a_tainted_pool_grows_from_zero_beside_a_daemon_set(cluster):
    taint = {"key": "gpu", "effect": "NoSchedule"}
    agent = objects.deployment(cluster.namespace, "agent", 0, {"cpu": "100m"}, tolerations=[taint])
    del agent["spec"]["replicas"]
    await objects.create(cluster.client, agent | {"kind": "DaemonSet"})
    await cluster.start_autoscaler(pool(), pool("gpu", taints=(Taint(**taint),)))
    spec = specs.anchors(nodePools=[specs.pool("gpu", specs.absolute(2), tolerations=[taint])])
    config = await cluster.add_config(spec)

    await config.filled(2)

    await eventually(lambda: cluster.running(Role.DAEMON), equals=2)
    assert (await config.status())["statistics"]["nodes"] == {"total": 2, "busy": 0, "spare": 2}


async def test_real_pods_spend_buffer_pods_before_anchors(cluster):
    await cluster.add_nodes(2, pool(cpu=2))
    config = await cluster.add_config(specs.fixed(2) | {"nodeBuffer": {"count": specs.absolute(1)}})
    await cluster.start_autoscaler(pool(cpu=2))
    await config.filled(3)
    await settles(cluster, 0, (2, 1))
    (anchor,) = cluster.pods(Role.ANCHOR)

    await cluster.deploy("web", 1)

    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=1)
    assert cluster.pods(Role.ANCHOR) == [anchor]


async def test_a_bare_pod_on_a_spare_node_is_named_and_workload_labels_cure_it(cluster):
    (node,) = await cluster.add_nodes(1)
    config = await cluster.add_config(specs.anchors(count=specs.absolute(1), fill=False))
    await config.filled(1)

    await cluster.add_pod("driver", metadata={"labels": {"spark-role": "driver"}})

    message = (await config.has("Effective", "SpareNodeShared"))["message"]
    assert f"{cluster.namespace}/driver on {node}" in message
    assert "workloadLabels" in message
    assert (await config.status())["statistics"]["nodes"]["spare"] == 0
    assert len(cluster.created) == 1

    (other,) = await cluster.add_nodes(1)
    await config.edit({"nodeBuffer": {"workloadLabels": ["spark-role"]}})
    await eventually(lambda: [pod.node for pod in config.pods], equals=[other])
    await config.has("Effective", "GivesRoom")


async def test_switching_anchors_off_does_not_wait_for_the_cooldown(cluster):
    await cluster.add_nodes(2)
    config = await cluster.add_config(specs.anchors(count=specs.absolute(2), control={}))
    await config.filled(2)

    await config.edit({"control": {"enableNodeAnchor": False}})

    await config.filled(0)
    assert "enableNodeAnchor" in (await config.has("Effective", "SettingIgnored"))["message"]
