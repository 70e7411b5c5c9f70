"""Proportional sizes, workload shapes, limits, selectors and cost."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from bufferop.cluster import decode, wire
from bufferop.cluster.node import Taint
from bufferop.cluster.pod import Role
from bufferop.cluster.quantity import parse_resources
from bufferop.cluster.scope import Scope
from bufferop.planning.key import BUFFER_PODS
from tests.support import specs
from tests.support.records import container, from_wire, node, workload
from tests.support.world import World

GPU = "nvidia.com/gpu"


def nodes(count, cpu=16, prefix="n", **fields):
    return [node(f"{prefix}{index}", cpu, **fields) for index in range(count)]


def wanted(spec, *cluster):
    return World(spec, *cluster).plan().status.groups[0].wanted


def proportional(**settings):
    return specs.computed("proportional", {"basis": "all", **settings})


@given(st.integers(0, 60), st.integers(1, 5000))
def test_linear_is_the_exact_quotient_rounded_up(count, thousandths):
    size = wanted(specs.linear(cap=10_000, nodesPerReplica=thousandths / 1000), *nodes(count))
    ratio = Fraction(thousandths, 1000)
    assert size == 10_000 or (size - 1) * ratio < count <= size * ratio


@pytest.mark.parametrize(
    ("count", "ratios", "size"),
    [
        (10, {"nodesPerReplica": 10, "coresPerReplica": 40}, 4),
        (10, {"nodesPerReplica": 2, "coresPerReplica": 0}, 5),
        (2, {"nodesPerReplica": 10, "preventSinglePointFailure": True}, 2),
        (1, {"nodesPerReplica": 10, "preventSinglePointFailure": True}, 1),
    ],
)
def test_linear_takes_the_larger_result(count, ratios, size):
    assert wanted(specs.linear(**ratios), *nodes(count)) == size


@pytest.mark.parametrize(
    ("count", "size"), [(0, 1), (1, 1), (3, 1), (4, 2), (9, 2), (10, 3), (50, 3)]
)
def test_a_ladder_takes_the_last_step_at_or_below_the_count_else_the_first(count, size):
    ladder = {"nodesToReplicas": [[10, 3], [2, 1]], "coresToReplicas": [[1, 0], [64, 2]]}
    assert wanted(proportional(ladder=ladder), *nodes(count)) == size


@pytest.mark.parametrize(
    ("settings", "size"),
    [
        ({}, 3),
        ({"includeUnschedulableNodes": True}, 7),
        ({"nodeSelector": {}}, 11),
        ({"nodeSelector": {"gpu": "yes"}}, 8),
    ],
)
def test_which_nodes_are_counted(settings, size):
    cluster = [
        *nodes(1),
        *nodes(2, prefix="departing", usable=False),
        *nodes(4, prefix="cordoned", usable=False, schedulable=False),
        *nodes(8, prefix="gpu", labels={"gpu": "yes"}, taints=(Taint("gpu", "NoSchedule"),)),
    ]
    assert wanted(proportional(linear={"nodesPerReplica": 1}, **settings), *cluster) == size


@pytest.mark.parametrize(
    ("settings", "feeds"),
    [
        ({"linear": {"nodesPerReplica": 0.0625}}, True),
        ({"linear": {"nodesPerReplica": 0.07}}, False),
        ({"linear": {"coresPerReplica": 1}, "basis": "busy"}, True),
        ({"linear": {"coresPerReplica": 1}, "nodeSelector": {"other": "pool"}}, False),
        ({"ladder": {"nodesToReplicas": [[0, 1], [2, 32]]}}, True),
        ({"ladder": {"nodesToReplicas": [[0, 99], [20, 100]]}}, False),
    ],
)
def test_a_ratio_is_reported_if_it_can_feed_on_itself(settings, feeds):
    reason = World(proportional(**settings), *nodes(2)).plan().status.condition("Effective").reason
    assert (reason == "SizeFeedsOnItself") is feeds


def test_daemon_sets_count_against_the_pods_that_fit_a_node():
    world = World(specs.linear(nodesPerReplica=0.3), node("a", 4))
    assert world.plan().status.condition("Effective").reason == "GivesRoom"
    world.put(workload("a", "DaemonSet", cpu="100m"))
    assert world.plan().status.condition("Effective").reason == "SizeFeedsOnItself"


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (specs.with_pods(specs.fixed(1), limits={"cpu": 9, "a.b/gpus": 1}), "names a.b/gpus"),
        (proportional(linear={"nodesPerReplica": 1}, nodeSelector={"ty": "po"}), "matches no node"),
        (
            specs.fixed(1) | {"schedules": [specs.window("w", "0 0 * * *", "1h", bufferPods={})]},
            "sets no size",
        ),
    ],
)
def test_a_setting_that_names_nothing_is_reported(spec, words):
    assert words in World(spec, node("a")).plan().status.condition("Effective").message


def test_a_shape_beyond_the_limits_is_taken_for_a_typo_but_a_lowered_limit_is_not():
    def spec(cpu, limit):
        return specs.with_pods(specs.fixed(8, {"cpu": cpu}), limits={"cpu": limit})

    world = World(spec("500m", 8), node("a"))
    world.converge()

    world.edit(spec("500", 8))
    assert not world.reconcile()
    assert "in case this edit is a mistake" in world.status.condition("Effective").message
    world.edit(spec("500", "100m"))
    world.converge()
    assert world.pods == {}


def test_auto_refuses_a_memory_typo_that_comes_from_the_workload():
    (obstacle,) = template_following_web({"cpu": "1", "memory": "128m"}, "auto")
    assert "under 1Mi" in obstacle.message


def template_following_web(requests, strategy="fixed", **pod):
    spec = {"containers": [container(**requests)], "nodeSelector": {"from": "workload"}}
    manifest = {
        "metadata": {"uid": "w", "name": "web", "namespace": "buffers"},
        "spec": {"template": {"spec": spec}},
    }
    world = World(
        {
            "bufferPods": {"number": 1, "strategy": strategy, "workload": {"name": "web"}},
            "placeholderPod": pod,
        }
    )
    world.snapshot.change_workload(
        None, decode.workload("Deployment", from_wire(manifest, wire.Workload))
    )
    planned = world.plan()
    return planned.groups[BUFFER_PODS].group.template if planned.groups else planned.findings[:1]


def test_each_field_is_buffer_pods_else_the_workloads_else_the_top_levels():
    top = {
        "resources": {"requests": {"cpu": 9}},
        "nodeSelector": {"from": "top"},
        "tolerations": [{"key": "top"}],
    }
    own = {"resources": {"requests": {"cpu": 5}}, "nodeSelector": {}}

    copied = template_following_web({"cpu": "2", GPU: "1"}, **top)
    assert (copied.requests, copied.spec["nodeSelector"]) == (
        {"cpu": 2000, GPU: 1},
        {"from": "workload"},
    )
    assert copied.spec["tolerations"] == [{"key": "top"}]
    assert copied.spec["containers"][0]["resources"]["limits"] == {GPU: "1"}
    stated = template_following_web({"cpu": "2"}, **top, bufferPod=own)
    assert (stated.requests, stated.scope) == ({"cpu": 5000}, Scope())
    assert template_following_web({}, **top).requests == {"cpu": 9000}


def test_a_workload_that_requests_nothing_gives_no_shape():
    (obstacle,) = template_following_web({})
    assert "buffers/web requests nothing" in obstacle.message


def test_limits_beat_number_for_any_resource_and_do_not_wait_for_the_cooldown():
    spec = specs.fixed(9, {"cpu": 1, GPU: 2})
    world = World(spec)
    world.plan()

    world.edit(specs.with_pods(spec, limits={"cpu": 8, GPU: 7, "memory": "1"}))

    assert world.plan().status.groups[0].target == 3
    assert world.status.groups[0].explanation == f"Fixed at 9, cut to 3 by the limit of 7 {GPU}."
    assert world.status.condition("Limited").reason == "Limits"


@given(st.integers(1, 6), st.integers(1, 6), st.integers(6, 40))
def test_limits_hold_at_every_step_of_a_roll_to_another_shape(old, new, limit):
    def spec(cpu):
        return specs.with_pods(
            specs.fixed(99, {"cpu": cpu}, control=specs.NO_COOLDOWN), limits={"cpu": limit}
        )

    world = World(spec(old), node("a", 200))
    world.converge()
    world.edit(spec(new))

    while world.reconcile() | world.schedule():
        assert sum(pod.requests["cpu"] for pod in world.pods.values()) <= 1000 * limit
    assert [pod.requests["cpu"] for pod in world.pods.values()] == [1000 * new] * (limit // new)


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xy"), st.booleans()), max_size=30)
)
def test_selected_demand_equals_a_count_from_scratch(events):
    spec = specs.with_pods(
        specs.auto(50, nodeSelector={"in": "scope"}), podSelector={"matchLabels": {"app": "x"}}
    )
    world = World(spec, node("a", labels={"in": "scope"}), node("b"))
    for on, app, remove in events:
        if remove and world.pods:
            world.remove(next(iter(world.pods.values())))
        elif on == "c" and remove is False and app == "y":
            world.snapshot.change_node(
                world.snapshot.nodes.get("c"), node("c", labels={"in": "scope"})
            )
        else:
            world.put(replace(workload(on), labels={"app": app}))
        inside = {"a", "c"} & world.snapshot.nodes.keys()
        expected = sum(
            pod.node in inside and pod.labels["app"] == "x" for pod in world.pods.values()
        )
        assert world.plan().status.groups[0].wanted == expected


def test_a_spare_node_costs_its_allocatable_and_a_pending_pod_nothing():
    gpu = replace(
        node("gpu", labels={"node-pool": "gpu"}),
        allocatable=parse_resources({"cpu": 8, "memory": "32Gi", GPU: 2, "pods": 9}),
    )
    spec = specs.fixed(3, nodeSelector={"node-pool": "web"})
    spec["nodeBuffer"] = {"nodePools": [specs.pool("gpu", specs.absolute(1))]}
    spec["pricing"] = {"perHour": {"cpu": 0.1, "memory": 0.01, GPU: 1}}
    world = World(spec, gpu, node("web", 2, labels={"node-pool": "web"}))

    world.converge()

    assert len(world.having(Role.BUFFER)) == 3
    assert world.status.statistics.cost.per_month == round(730 * (10 * 0.1 + 34 * 0.01 + 2), 2)
