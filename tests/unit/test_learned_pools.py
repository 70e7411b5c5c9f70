"""Where an adaptive buffer with no shape holds its room."""

import json

import pytest
from msgspec.structs import replace

from bufferop.api.status import MAX_SHAPES, AdaptiveStatus, LearnedShape, Status
from bufferop.cluster.admitted import Admitted
from bufferop.cluster.devices import DeviceClass
from bufferop.cluster.node import HOSTNAME_LABEL, OS_LABEL
from bufferop.cluster.pod import Role
from bufferop.cluster.selectors import selector_of
from bufferop.planning.key import BUFFER_PODS
from tests.support import specs
from tests.support.cluster import ROOT
from tests.support.learning import DAY, HOUR
from tests.support.pools import (
    ARCH,
    ARM,
    GENERAL,
    GPU,
    GPUS,
    ON_ARM,
    ON_GENERAL,
    ON_GPU,
    TOLERATES_GPU,
    Pools,
    affinity,
    pool_node,
    shapeless,
    three_pools,
    wanted,
)

EVERYTHING = {"tolerations": [{"operator": "Exists"}]}
GPU_TOLERATION = {"key": "gpu", "operator": "Exists", "effect": "NoSchedule"}
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def test_one_config_holds_room_in_a_general_a_tainted_and_an_arm_pool():
    pools = three_pools(shapeless(adaptive={"instantStartPercent": 99}))
    assert pools.shapes == [
        {"requests": {"cpu": "1"}, **ON_GENERAL},
        {
            "shape": 2,
            "requests": {"cpu": "1", GPU: "1"},
            "nodeSelector": {"pool": "gpu"},
            "tolerations": [GPU_TOLERATION],
        },
        {"shape": 3, "requests": {"cpu": "1"}, **ON_ARM},
    ]
    assert pools.held_on == {"general", "gpu", "arm"}
    assert "pool=gpu, tolerating gpu" in pools.status.groups[1].explanation


def test_a_new_leader_has_the_same_shapes_and_replaces_no_pod():
    pools = three_pools()
    before = pools.shapes, pools.placeholders
    pools.restart()
    pools.converge()
    assert (pools.shapes, pools.placeholders) == before


def test_running_pods_give_a_new_config_its_places():
    pools = three_pools()
    shapes, pools.status = pools.shapes, Status()
    pools.restart()
    pools.converge()
    assert pools.shapes[0] == shapes[0]
    assert sorted(str(each["nodeSelector"]) for each in pools.shapes) == sorted(
        str(each["nodeSelector"]) for each in shapes
    )


# What is copied


def test_only_the_tolerations_that_the_node_called_for_are_copied():
    others = [
        {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "tolerationSeconds": 300},
        {"key": "node.kubernetes.io/unreachable", "operator": "Exists"},
        {"key": "spot", "operator": "Exists"},
        {"key": CONTROL_PLANE, "operator": "Exists"},
    ]
    pools = Pools()
    pools.start(GPUS, **ON_GPU | {"tolerations": others + TOLERATES_GPU})
    assert pools.shapes[0]["tolerations"] == [GPU_TOLERATION]


@pytest.mark.parametrize(
    ("pod", "tolerations"),
    [
        ({}, None),
        ({"requests": {GPU: "1"}}, [GPU_TOLERATION | {"operator": "Equal"}]),
        ({"nodeSelector": {"pool": "gpu"}}, [GPU_TOLERATION | {"operator": "Equal"}]),
    ],
)
def test_a_pod_that_tolerates_everything_gives_only_what_it_cannot_do_without(pod, tolerations):
    pools = Pools()
    pools.start(GPUS, **EVERYTHING, **pod)
    assert [each.get("tolerations") for each in pools.shapes] == [tolerations]


@pytest.mark.parametrize(
    ("node", "pod"),
    [
        (pool_node("control", CONTROL_PLANE), EVERYTHING),
        (
            pool_node("control", labels={CONTROL_PLANE: ""}),
            affinity((CONTROL_PLANE, "Exists")),
        ),
        (pool_node("virtual", "virtual-kubelet.io/provider", serverless=True), EVERYTHING),
        (pool_node("windows", labels={OS_LABEL: "windows"}), {}),
        *(
            (pool_node("system", key), {"tolerations": [{"key": key, "operator": "Exists"}]})
            for key in ("CriticalAddonsOnly", "node-role.kubernetes.io/etcd")
        ),
        (GENERAL, {"nodeSelector": {HOSTNAME_LABEL: "general"}}),
        (GENERAL, affinity((HOSTNAME_LABEL, "In", "general", "arm"))),
        (GENERAL, affinity(("pool", "NotIn", *map(str, range(300))))),
    ],
    ids=[
        *("control plane", "its label", "serverless", "Windows", "add-ons", "etcd"),
        *("host", "hosts", "too long"),
    ],
)
def test_pods_that_no_buffer_pod_should_follow_teach_nothing(node, pod):
    pools = Pools()
    pools.start(node, 10, **pod)
    assert (pools.shapes, pools.status.adaptive.starts, pools.held_on) == ([], 0, set())


VOLCANO, NEVER = {"schedulerName": "volcano"}, {"preemptionPolicy": "Never"}


@pytest.mark.parametrize(
    ("spec", "pod", "is_followed"),
    [
        (shapeless(), VOLCANO, False),
        (shapeless(VOLCANO), VOLCANO, True),
        (shapeless(backend="capacityBuffer"), VOLCANO, True),
        (shapeless(), {"schedulerName": "gke.io/optimize-utilization-scheduler"}, True),
        (shapeless(), NEVER, True),
        (shapeless() | {"control": {"yieldToNonPreempting": False}}, NEVER, False),
    ],
)
def test_it_does_not_follow_pods_that_its_placeholders_would_block(spec, pod, is_followed):
    pools = Pools(spec)
    pools.start(GPUS, 4, **ON_GPU, **pod)
    assert bool(pools.shapes) == is_followed


def test_the_term_that_the_node_met_is_added_to_the_configs_own_affinity():
    own = affinity((ARCH, "Exists"))
    pools = Pools(shapeless({"bufferPod": own}))
    pools.start(ARM, **affinity(("pool", "In", "other"), ("pool", "In", "arm")))
    (term,) = pools.having(Role.BUFFER)[0].scope.terms
    assert [(each.key, each.values) for each in term.labels] == [(ARCH, ()), ("pool", ("arm",))]


def test_a_runtime_class_is_copied_and_its_overhead_is_left_to_admission():
    pools = Pools()
    pools.start(GENERAL, runtimeClassName="sandbox", overhead={"cpu": "250m"})
    pools.start(GENERAL)
    assert pools.shapes == [
        {"requests": {"cpu": "1"}, "runtimeClassName": "sandbox"},
        {"shape": 2, "requests": {"cpu": "1"}},
    ]
    assert pools.memory().groups[BUFFER_PODS].template.spec["runtimeClassName"] == "sandbox"


# Which pods share a shape


def test_placements_that_admit_the_same_nodes_share_a_shape():
    pools = Pools()
    for pod in (
        ON_ARM,
        {"nodeSelector": {"pool": "arm"}, "tolerations": TOLERATES_GPU},
        affinity((ARCH, "NotIn", "amd64")),
    ):
        pools.start(ARM, **pod)
    assert pools.shapes == [{"requests": {"cpu": "1"}, **ON_ARM}]


def test_they_part_when_a_node_tells_them_apart():
    pools = Pools(None, GENERAL)
    pools.start(GENERAL)
    pools.start(GENERAL, **ON_GENERAL)
    assert len(pools.shapes) == 1
    pools.add_node(ARM)
    pools.start(GENERAL, **ON_GENERAL)
    assert [each.get("nodeSelector") for each in pools.shapes] == [None, {"pool": "general"}]


@pytest.mark.parametrize(
    ("pods", "shape"), [({1: 8, 2: 2}, "1"), ({1: 6, 2: 4}, "2"), ({1: 16, 8: 4}, "1")]
)
def test_one_shape_covers_three_in_four_of_a_pools_pods(pods, shape):
    pools = Pools()
    for cpu, count in pods.items():
        pools.start(GENERAL, count, {"cpu": str(cpu)})
    pools.seconds += 600
    pools.converge()
    assert pools.shapes == [{"requests": {"cpu": shape}}]


def test_a_shape_changes_at_most_daily_and_not_for_a_small_difference():
    pools, shapes = Pools(shapeless(max=1)), []
    for hours, cpu, count in ((0, 1, 1), (200, 1, 1), (1, 3, 9), (24, 3, 1), (25, 3.5, 60)):
        pools.seconds += hours * HOUR
        pools.converge()
        pools.start(GENERAL, count, {"cpu": str(cpu)})
        shapes.append(pools.shapes[0]["requests"]["cpu"])
    assert shapes == ["1", "1", "1", "3", "3"]


def own_node(pools, index, count):
    node = pool_node(f"job-{index}", labels={"job": str(index)})
    pools.start(node, count, nodeSelector={"job": str(index)})


def test_pods_with_a_selector_each_get_no_shape():
    pools = Pools()
    for index in range(50):
        own_node(pools, index, 1)
    pools.start(GPUS, **ON_GPU)
    assert [each["nodeSelector"] for each in pools.shapes] == [{"pool": "gpu"}]


def test_jobs_with_a_selector_each_crowd_out_no_pool_and_the_status_stays_small():
    pools = Pools(shapeless(max=0))
    pools.start(ARM, **ON_ARM)
    for index in range(3 * MAX_SHAPES):
        own_node(pools, index, 3)
    for _ in range(2):
        pools.seconds += HOUR
        pools.start(GPUS, 1, **ON_GPU)
    selectors = [each["nodeSelector"] for each in pools.shapes]
    assert (len(selectors), {"pool": "gpu"} in selectors) == (MAX_SHAPES, True)
    assert len(pools.status.model_dump_json(exclude_none=True)) < 25_000


def test_a_shape_keeps_its_number_and_its_pods_when_others_come_and_go():
    pools = Pools(shapeless(number=1, max=1))
    pools.start(ARM, **ON_ARM)
    pools.start(GPUS, 9, **ON_GPU)
    before = pools.placeholders
    pools.seconds += 40 * DAY
    pools.start(GPUS, 9, **ON_GPU)
    pools.start(GENERAL, **ON_GENERAL)
    assert [(each["shape"], each["nodeSelector"]["pool"]) for each in pools.shapes] == [
        (2, "gpu"),
        (3, "general"),
    ]
    assert (pools.placeholders, pools.held_on) == (before, {"gpu"})


# Pools


def test_a_pool_at_zero_is_learned_from_the_pods_that_wait_for_it_and_is_then_kept():
    pools = Pools(None, GENERAL)
    refusal = "1 node(s) didn't match Pod's node affinity/selector."
    pools.start(GPUS, 4, wait=300, refusal=refusal, **ON_GPU)
    pools.remove(*pools.pods.values())
    pools.remove_node("gpu")
    pools.restart()
    pools.converge()
    assert pools.held_on == {""}
    assert [each["nodeSelector"] for each in pools.shapes] == [{"pool": "gpu"}]


def test_each_pool_has_its_own_node_time_and_a_slow_one_is_no_outage():
    pools = Pools()
    for _ in range(3):
        pools.start(GENERAL, wait=40, **ON_GENERAL)
    pools.start(GPUS, wait=600, **ON_GPU)
    (learner,) = pools.learners
    assert [each.node_seconds for each in learner.history.demands] == [40, 600]
    assert pools.status.adaptive.node_ready_seconds == 600


def test_under_per_a_zone_with_only_a_tainted_pool_has_its_shape():
    general = pool_node("general", labels={specs.ZONE: "a"})
    gpus = pool_node("gpu", "gpu", labels={specs.ZONE: "b"}, gpus=99)
    control = pool_node("control", CONTROL_PLANE, labels={specs.ZONE: "c"})
    pools = Pools(shapeless(per=specs.per_zone()), general, gpus, control)
    pools.start(general)
    pools.start(gpus, **ON_GPU)
    assert [(each["domain"], "tolerations" in each) for each in pools.shapes] == [
        ("a", False),
        ("b", True),
    ]
    assert (len(pools.status.groups), pools.held_on) == (2, {"general", "gpu"})


# Bounds


@pytest.mark.parametrize("cap", [{"max": 8}, {"limits": {"cpu": "8"}}])
def test_a_cap_cuts_the_pods_that_are_worth_least_whichever_shape_came_first(cap):
    pools = Pools(shapeless(adaptive={"instantStartPercent": 99.9}))
    pools.start(GPUS, 8, **ON_GPU)
    pools.start(GENERAL, 8, **ON_GENERAL)
    assert min(wanted(pools)) >= 8
    pools.edit(specs.with_pods(pools.config.spec.manifest(), **cap))
    pools.converge()
    assert (wanted(pools), pools.held_on) == ([0, 8], {"general"})
    assert pools.status.condition("Limited").status == "True"


def test_number_is_for_the_shape_of_the_most_pods():
    pools = Pools(shapeless(number=50))
    pools.start(GPUS, 2, **ON_GPU)
    pools.start(GENERAL, 8, **ON_GENERAL)
    assert [(each.shape, each.wanted == 50) for each in pools.status.groups] == [
        (2, True),
        (None, False),
    ]


def test_the_configs_own_selector_bounds_it():
    assert three_pools(shapeless({"nodeSelector": {ARCH: "amd64"}})).held_on == {"general", "gpu"}


def test_an_edit_of_that_selector_drops_the_shapes_outside_it():
    pools = three_pools()
    pools.edit(shapeless({"nodeSelector": {"pool": "gpu"}}))
    pools.converge()
    assert (len(pools.shapes), pools.held_on) == (1, {"gpu"})


def test_a_selector_that_admission_gives_the_namespaces_pods_bounds_it():
    pools = Pools()
    pools.start(GENERAL)
    pod = pools.having(Role.BUFFER)[0]
    scope = replace(pod.scope, selector=selector_of({ARCH: "amd64"}))
    pools.admitted = {pod.template_hash: replace(Admitted.of(pod), scope=scope)}
    pools.start(ARM, 5, **ON_ARM)
    assert pools.shapes == [{"requests": {"cpu": "1"}}]


def test_no_capacity_buffer_goes_where_a_dry_run_has_not_shown_that_the_namespace_may():
    pools = Pools(shapeless(backend="capacityBuffer"))
    pools.start(GPUS, **ON_GPU)
    digest = pools.memory().groups[BUFFER_PODS].template.hash
    refused = pools.plan(unchecked=[digest], refusals={digest: "The API server says: no."})
    assert (refused.groups[BUFFER_PODS].virtual, refused.has_writes) == (None, False)
    assert refused.status.condition("Ready").reason == "CreateRefused"
    assert pools.plan().groups[BUFFER_PODS].virtual.replicas


def test_a_shape_that_is_refused_takes_no_part_of_max_and_is_not_made_up_for():
    pools = Pools(shapeless(max=4, adaptive={"instantStartPercent": 99.9}))
    pools.start(GENERAL, 8, **ON_GENERAL)
    pools.start(GPUS, 8, **ON_GPU)
    assert wanted(pools) == [4, 0]
    pools.remove(*pools.having(Role.BUFFER))
    pools.memory().refused = {pools.memory().groups[BUFFER_PODS].template.hash}
    pools.plan()
    assert wanted(pools) == [0, 4]

    (learner,) = pools.learners
    pools.start(GENERAL, wait=100, **ON_GENERAL)
    assert (learner.history.waited, sum(e.bids.missed for e in learner.history.demands)) == (2, 0)


def test_a_pod_whose_device_comes_by_dra_does_not_make_the_config_invalid():
    pools = Pools(None, GENERAL, without_plugin := pool_node("gpu", "gpu"))
    pools.snapshot.devices.change_class(None, DeviceClass("gpus", GPU))
    pools.start(GENERAL)
    pools.start(without_plugin, **ON_GPU)
    assert (pools.status.condition("Valid").status, pools.held_on) == ("True", {"general"})
    assert "DRA" in pools.status.groups[1].explanation


# Upgrades


def upgraded():
    """As a release with version 2 left it: three shapes, numbered by their order."""
    history = (ROOT / "tests/fixtures/history-2.json").read_text()
    shapes = [{"cpu": "1"}, {"cpu": "1", GPU: "1"}, {"cpu": "8"}]
    stored = AdaptiveStatus(history=history, shapes=[LearnedShape(requests=e) for e in shapes])
    pools = Pools(shapeless(number=0), pool_node("general", gpus=99), GPUS)
    pools.status = Status(adaptive=stored)
    pools.seconds = json.loads(history)["fadedAt"] - pools._now
    pools.restart()
    pools.converge()
    return pools


def test_an_upgrade_keeps_every_shape_and_its_template():
    groups = upgraded().memory().groups
    assert {key.shape: each.template.hash for key, each in groups.items()} == {
        None: "42703f43177970af",
        2: "6bb29d7d36c9d487",
        3: "17afca8592504802",
    }


def test_an_upgraded_config_keeps_its_scope_until_it_is_told_to_learn_placement():
    pools = upgraded()
    pools.restart()
    pools.start(GPUS, 20, **ON_GPU)
    assert (len(pools.shapes), pools.held_on) == (3, {"general"})

    before = pools.placeholders
    pools.edit(shapeless(adaptive={"learnPlacement": True}))
    pools.converge()
    assert pools.placeholders == before
    pools.start(GPUS, **ON_GPU)
    assert pools.shapes[3]["tolerations"] == [GPU_TOLERATION]


def test_with_learn_placement_false_it_goes_back_to_its_own_scope():
    pools = three_pools()
    pools.edit(shapeless(adaptive={"learnPlacement": False}))
    pools.start(GPUS, 9, **ON_GPU)
    pools.start(ARM, **ON_ARM)
    assert [each.keys() - {"shape"} for each in pools.shapes] == [{"requests"}]
    assert "gpu" not in pools.held_on


def test_learn_placement_beside_a_given_shape_is_reported_as_ignored():
    pools = Pools(specs.computed("adaptive", {"learnPlacement": True}))
    pools.start(GPUS, **ON_GPU)
    assert "learnPlacement" in pools.status.condition("Effective").message
    assert "gpu" not in pools.held_on
