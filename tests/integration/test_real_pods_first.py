"""A buffer never costs a real pod its place, its quota, its resize or its spread."""

from collections import Counter

import pytest

from bufferop.sandbox import objects
from tests.support import specs
from tests.support.cluster import pool
from tests.support.scenes import spread
from tests.support.specs import NO_COOLDOWN, ZONE
from tests.support.views import Role
from tests.support.waiting import eventually
from tests.support.webhook import Denied, Webhook, set_field


def real(cluster):
    return {pod.uid for pod in cluster.pods(Role.WORKLOAD) if pod.running}


def gone(cluster):
    return [pod for pod in cluster.deleted if pod.namespace == cluster.namespace]


@pytest.mark.parametrize("own_class", [False, True])
async def test_buffer_pods_evict_no_pod_of_a_lower_priority(cluster, operator, own_class):
    await cluster.add_nodes(1, pool(cpu=8))
    await cluster.add_class("batch", -100)
    await cluster.add_class("own", -5)
    await cluster.deploy("train", 4, cpu="2", priorityClassName="batch")
    await eventually(lambda: len(real(cluster)), equals=4)
    before = real(cluster)

    pod = {"priorityClassName": "own"} if own_class else {}
    config = await cluster.add_config(specs.fixed(3, {"cpu": "2"}, **pod))

    if own_class:
        await config.says("Valid", "EvictsRealPods", "Create own-nonpreempting")
        await cluster.add_class("own-nonpreempting", -5, preemptionPolicy="Never")
    await eventually(lambda: sum(pod.unschedulable for pod in config.pods), equals=3)
    assert (real(cluster), gone(cluster)) == (before, [])


async def test_a_webhook_that_turns_harmful_evicts_no_real_pod(cluster, operator):
    await cluster.add_nodes(1, pool(cpu=8))
    await cluster.add_class("team", 1000)
    webhook = await Webhook(cluster).install()
    web = await cluster.deploy("web", 2, cpu="2")
    config = await cluster.add_config(specs.fixed(2, {"cpu": "2"}))
    await config.filled(2)
    webhook.on_create = lambda _: [
        set_field("/spec/priorityClassName", "team"),
        set_field("/spec/priority", 1000),
    ]

    await cluster.scale(web, 4)

    await config.has("Valid", "PriorityRaised")
    await eventually(lambda: (len(real(cluster)), config.pods), equals=(4, []))
    assert {pod.role for pod in gone(cluster)} == {Role.BUFFER}


async def test_a_roll_waits_until_its_successor_is_admitted(cluster, operator):
    def refuse(pod):
        if pod["spec"]["containers"][0]["image"] == "typo":
            raise Denied("no such image")

    await cluster.add_nodes(1)
    (await Webhook(cluster).install()).on_create = refuse
    config = await cluster.add_config(specs.fixed(2))
    await config.filled(2)

    await config.edit({"placeholderPod": {"image": "typo"}})

    await config.says("Ready", "CreateRefused", "no such image")
    assert gone(cluster) == []
    await config.edit({"placeholderPod": {"image": "other"}})
    await eventually(lambda: len(gone(cluster)), equals=2)
    await config.filled(2)


async def test_a_buffer_that_fills_its_quota_still_rolls(cluster, operator):
    await cluster.add_nodes(1)
    await cluster.add_quota("team", {"pods": "2"})
    config = await cluster.add_config(specs.fixed(2))
    await config.filled(2)

    await config.edit({"placeholderPod": {"image": "other"}})

    await eventually(lambda: len(gone(cluster)), equals=2)
    await config.filled(2)


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "Job"])
async def test_buffer_pods_leave_the_quota_to_real_pods(cluster, operator, kind):
    await cluster.add_nodes(1, pool(cpu=16))
    await cluster.add_quota("team", {"requests.cpu": "8"})
    config = await cluster.add_config(specs.fixed(8, {"cpu": "1"}))
    await config.filled(8)
    spec = objects.deployment(cluster.namespace, "web", 3, {"cpu": "1"})["spec"]
    if kind == "Job":
        spec["template"]["spec"]["restartPolicy"] = "Never"
        spec = {"parallelism": 3, "template": spec["template"]}

    workload = await cluster.create(
        "batch/v1" if kind == "Job" else "apps/v1", kind, "web", spec=spec
    )
    cluster.cleanup.push_async_callback(cluster.delete, workload)

    await eventually(lambda: len(real(cluster)), equals=3)
    await config.says("Ready", "CreateRefused", "team")
    assert kind != "Deployment" or len(config.pods) >= 4


async def test_there_is_always_quota_for_one_more_pod_with_no_controller(cluster, operator):
    await cluster.add_nodes(1, pool(cpu=16))
    await cluster.add_quota("team", {"cpu": "8"})
    await cluster.add_pod("task-0", cpu="2")
    config = await cluster.add_config(specs.fixed(8, {"cpu": "1"}))
    await config.says("Ready", "CreateRefused", "4 of 8 buffer pods are running. Real pods come")

    await cluster.add_pod("task-1", cpu="2")

    await config.says("Ready", "CreateRefused", "2 of 8 buffer pods are running")


async def test_the_quota_for_one_more_pod_covers_its_limits(cluster, operator):
    await cluster.add_nodes(1, pool(cpu=16))
    await cluster.add_quota("team", {"limits.cpu": "12"})
    resources = {"requests": {"cpu": "1"}, "limits": {"cpu": "3"}}
    spec = {"containers": [{"name": "app", "image": "app", "resources": resources}]}
    await cluster.create("v1", "Pod", "task-0", spec=spec)
    config = await cluster.add_config(specs.fixed(12, {"cpu": "1"}))
    await config.says("Ready", "CreateRefused", "6 of 12 buffer pods are running")

    await cluster.create("v1", "Pod", "task-1", spec=spec)

    await config.says("Ready", "CreateRefused", "3 of 12 buffer pods are running")


async def test_buffer_pods_give_way_to_a_deferred_resize(cluster, operator):
    await cluster.add_nodes(1, pool(cpu=8))
    path = objects.path_of(await cluster.add_pod("db", cpu="2"))
    config = await cluster.add_config(specs.fixed(3, {"cpu": "2"}))
    await config.filled(3)
    larger = {"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": "4"}
    deferred = {"type": "PodResizePending", "status": "True", "reason": "Deferred"}
    holding = {"name": "app", "resources": {"requests": {"cpu": "2"}}, "state": {"running": {}}}
    await cluster.patch(f"{path}/status", {"status": {"containerStatuses": [holding]}})

    await cluster.patch(f"{path}/resize", [larger])
    await cluster.patch(f"{path}/status", {"status": {"conditions": [deferred]}})

    await eventually(lambda: sum(pod.unschedulable for pod in config.pods), equals=1)
    assert (len(gone(cluster)), cluster.running(Role.BUFFER)) == (1, 2)


@pytest.mark.parametrize("when", ["ScheduleAnyway", "DoNotSchedule", None])
async def test_a_burst_spreads_over_zones_as_it_would_with_no_buffer(cluster, operator, when):
    zones = await cluster.add_zones("abc", pool(cpu=20))
    rules = [spread(whenUnsatisfiable=when)] if when else []
    web = await cluster.deploy("web", 0, topologySpreadConstraints=rules)
    spec = specs.with_pods(specs.fixed(20, control=NO_COOLDOWN), per={"topologyKey": ZONE})
    config = await cluster.add_config(spec)
    await config.filled(60)

    await cluster.scale(web, 24)

    await eventually(lambda: len(real(cluster)), equals=24)
    counts = Counter(zones[pod.node] for pod in cluster.pods(Role.WORKLOAD))
    assert min(counts[zone] for zone in "abc") >= 5, counts


async def test_a_soft_spread_that_buffer_pods_override_is_reported(cluster, operator):
    await cluster.add_zones("a", pool(cpu=100))
    await cluster.add_zones("bc", pool(cpu=2))
    rules = [spread(whenUnsatisfiable="ScheduleAnyway")]
    web = await cluster.deploy("web", 0, topologySpreadConstraints=rules)
    config = await cluster.add_config(specs.with_pods(specs.fixed(2), per={"topologyKey": ZONE}))
    await config.filled(6)

    await cluster.scale(web, 2)

    await config.says("Effective", "RoomNotUsable", "does not preempt for a preference")


async def test_placeholders_keep_off_a_serverless_node(cluster, operator):
    (node,) = await cluster.add_nodes(1, pool(cpu=1))
    (billed,) = await cluster.add_nodes(1, pool(cpu=1000))
    await cluster.patch(
        f"/api/v1/nodes/{billed}", {"metadata": {"labels": {"type": "virtual-kubelet"}}}
    )

    config = await cluster.add_config(specs.fixed(3))

    await eventually(lambda: sum(pod.unschedulable for pod in config.pods), equals=2)
    assert {pod.node for pod in config.pods} == {node, ""}


async def test_a_sidecar_that_placeholders_get_too_counts_once(cluster, operator):
    await cluster.add_nodes(1)
    webhook = await Webhook(cluster).install(objectSelector={})
    proxy = {"name": "proxy", "image": "proxy", "resources": {"requests": {"cpu": "500m"}}}
    webhook.on_create = lambda _: [set_field("/spec/containers/-", proxy)]
    await cluster.deploy("web", 1)

    config = await cluster.add_config({"bufferPods": {"number": 2, "workload": {"name": "web"}}})

    assert [pod.requests["cpu"] for pod in await config.filled(2)] == [1500, 1500]
    await config.has("Effective", "GivesRoom")
    assert len(cluster.created) == 2


async def test_a_workloads_buffer_follows_a_template_that_has_no_pod_yet(cluster, operator):
    await cluster.add_nodes(1)
    web = await cluster.deploy("web", 1)
    config = await cluster.add_config({"bufferPods": {"number": 1, "workload": {"name": "web"}}})
    await config.filled(1)
    cpu = "/spec/template/spec/containers/0/resources/requests/cpu"

    await cluster.patch(
        objects.path_of(web), [set_field("/spec/paused", True), set_field(cpu, "3")]
    )

    await eventually(lambda: [pod.requests["cpu"] for pod in config.pods], equals=[3000])


@pytest.mark.parametrize(
    "rule",
    [
        {"type": "Container", "min": {"cpu": "10m", "memory": "16Mi"}},
        {"type": "Container", "default": {"cpu": "500m", "memory": "128Mi"}},
        {"type": "Container", "max": {"cpu": "2"}},
        {"type": "Pod", "max": {"cpu": "2"}},
        {"type": "Container", "maxLimitRequestRatio": {"cpu": "2", "memory": "2"}},
        {
            "type": "Container",
            "default": {"cpu": "4"},
            "defaultRequest": {"cpu": "2"},
            "maxLimitRequestRatio": {"cpu": "2"},
        },
        None,
    ],
)
async def test_placeholders_meet_limit_ranges_and_quotas_on_limits(cluster, operator, rule):
    await cluster.add_nodes(2)
    if rule:
        await cluster.create("v1", "LimitRange", "rule", spec={"limits": [rule]})
    else:
        await cluster.add_quota("team", {"limits.cpu": "4", "limits.memory": "4Gi"})

    config = await cluster.add_config(specs.fixed(1) | {"nodeBuffer": {"count": specs.absolute(1)}})

    assert {pod.role for pod in await config.filled(2)} == {Role.BUFFER, Role.ANCHOR}


async def test_a_request_for_storage_may_pass_the_default_limit(cluster, operator):
    await cluster.add_nodes(1)
    rule = {"type": "Container", "default": {"ephemeral-storage": "1Gi"}}
    await cluster.create("v1", "LimitRange", "rule", spec={"limits": [rule]})

    config = await cluster.add_config(specs.fixed(1, {"cpu": "1", "ephemeral-storage": "2Gi"}))

    await eventually(lambda: len(config.pods), equals=1)
