"""The reason for a wait, and that the fix which comes with it works."""

import itertools
import random
from dataclasses import replace

import pytest
from msgspec import structs

from bufferop.api.status import Status
from bufferop.cache.state import Installed
from bufferop.cluster import decode
from bufferop.cluster.node import HOSTNAME_LABEL, Taint
from bufferop.cluster.workload import Workload
from bufferop.diagnosis.diagnosis import Diagnosis
from bufferop.diagnosis.launch import Allowance, plan_launch
from bufferop.diagnosis.verdict import Waiting
from tests.support import records, specs
from tests.support.specs import NO_COOLDOWN, ZONE
from tests.support.world import World

WEB = {"matchLabels": {"app": "web"}}
SPREAD = {"topologySpreadConstraints": [specs.spread(labelSelector=WEB)]}
_serial = itertools.count()


def node(zone="a", cpu=4, **fields):
    name = f"node-{next(_serial)}"
    return records.node(name, cpu, {ZONE: zone, HOSTNAME_LABEL: name}, **fields)


def web(cpu="1", status=(), **spec):
    containers = [records.container(cpu=cpu)]
    metadata = {"labels": {"app": "web"}}
    manifest = records.pod_manifest(None, metadata, status, containers=containers, **spec)
    return decode.full_pod(records.from_wire(manifest))


def refused(message):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    return {"conditions": [condition | {"message": message}]}


def buffer(number, cpu="1", **fields):
    spec = specs.fixed(number, {"cpu": cpu}, control=NO_COOLDOWN)
    return specs.with_pods(spec, **fields)


def filled(spec, *nodes):
    """With no room but what placeholders hold."""
    world = World(spec, *nodes)
    world.converge()
    for name in list(world.snapshot.nodes):
        info = world.snapshot.info(name)
        if not info.is_spare or not spec.get("nodeBuffer"):
            world.put(records.workload(name, cpu=f"{info.free['cpu']}m"))
    world.converge()
    return world


def launch(world, pod, replicas, allowance=None):
    workload = Workload("Deployment", pod.namespace, "web", 0, pod)
    world.snapshot.change_workload(None, workload)
    state = world.state()
    state.snapshot.admitted_workloads[workload.key] = pod
    return plan_launch(
        workload,
        replicas,
        allowance,
        state.snapshot,
        lambda: state.buffers(records.at(0)),
        state.policy,
        records.at(0),
    )


def verdict_on(world, pod):
    state = world.state()
    diagnosis = Diagnosis(Waiting(pod), state.snapshot, state.policy)
    if diagnosis.has_room(state.buffers(records.at(0))):
        return diagnosis.despite_room()
    return diagnosis.among(state.buffers(records.at(0)), records.at(0))


def merged(target, patch):
    if not isinstance(patch, dict):
        return patch
    return (target or {}) | {key: merged((target or {}).get(key), patch[key]) for key in patch}


@pytest.mark.parametrize(
    ("pod", "reason", "fix"),
    [
        (web("2"), "LargerThanBuffer", "requests.cpu to 2"),
        (web("64"), "LargerThanBuffer", "Lower its requests"),
        (web(nodeSelector={"pool": "other"}), "NoBuffer", "(pool=other)"),
        (web(nodeSelector={ZONE: "b"}), "Topology", "Create BufferConfig"),
        (web(preemptionPolicy="Never"), "CannotPreempt", "yieldToNonPreempting to true"),
        (web(priority=-10), "CannotPreempt", "a PriorityClass above -10"),
        (web(schedulerName="volcano"), "CannotPreempt", "Create BufferConfig"),
        (web(status=refused("unbound immediate PersistentVolumeClaims")), "Other", "No buffer"),
        (web(status=refused("1 had volume node affinity conflict")), "Topology", "zonal disks"),
    ],
)
def test_one_placeholder_beside_each_kind_of_pod(pod, reason, fix):
    world = filled(buffer(1) | {"control": {"yieldToNonPreempting": False}}, node("a"))
    world.add_node(other := node("b"))
    world.put(records.workload(other.name, cpu="4"))

    verdict = verdict_on(world, pod)

    assert verdict.reason == reason
    assert fix in verdict.fix.message


def test_a_used_up_buffer_must_grow_by_the_pods_that_wait():
    result = launch(filled(buffer(2), node()), web(), 5)

    assert (result.starts.total(), result.preempts, result.waits) == (2, 2, 3)
    assert (result.verdict.reason, result.verdict.config) == ("BufferExhausted", "buffers/buffer")
    assert result.verdict.cause.startswith("After the first 2, the buffer pods")
    assert result.verdict.fix.spec == {"bufferPods": {"number": 5}}


@pytest.mark.parametrize(("most", "is_overridden"), [(4, True), (5, False)])
def test_a_fix_gives_its_burst_its_price_and_the_cap_that_it_overrides(most, is_overridden):
    pricing = {"pricing": {"perHour": {"cpu": 0.1}, "currency": "EUR"}}
    world = filled(buffer(2, strategy="auto", max=most) | pricing, node())

    message = launch(world, web(), 5).verdict.fix.message

    assert "number to 5. That is for a burst of 5 pods." in message
    assert ("overrides bufferPods.max, which is 4" in message) == is_overridden
    assert "at least 365.00 EUR a month" in message


def test_a_buffer_that_cannot_fill_is_not_called_used_up():
    world = filled(buffer(0), node())
    world.edit(buffer(2))
    world.converge()
    state = world.state()
    declined = {"type": "Ready", "status": "False", "reason": "AutoscalerDeclined"}
    (only,) = state.buffers(records.at(0))
    conditions = [only.status.conditions[0].model_copy(update=declined)]
    stuck = replace(only, status=only.status.model_copy(update={"conditions": conditions}))

    verdict = Diagnosis(Waiting(web()), state.snapshot, state.policy).among([stuck], records.at(0))

    assert "kept from filling by AutoscalerDeclined: 0 of 2" in verdict.cause
    assert verdict.fix.message.startswith("Deal with AutoscalerDeclined")


def test_room_in_the_wrong_zone_asks_for_room_in_each():
    world = filled(buffer(4), node("a"))
    world.add_node(other := node("b"))
    world.put(records.workload(other.name, cpu="4"))

    result = launch(world, web(**SPREAD), 4)

    assert (result.starts.total(), result.verdict.reason) == (1, "Topology")
    assert result.verdict.fix.spec == {"bufferPods": {"per": {"topologyKey": ZONE}, "number": 2}}


def test_a_suspended_buffer_is_no_buffer():
    verdict = verdict_on(filled(buffer(2) | {"suspend": True}, node()), web())

    assert (verdict.reason, verdict.fix.spec) == ("NoBuffer", {"suspend": False})


def test_a_buffer_that_only_observes_is_told_to_go_live():
    verdict = verdict_on(filled(buffer(2) | {"observeOnly": True}, node()), web())

    assert (verdict.reason, verdict.fix.spec) == ("NoBuffer", {"observeOnly": False})


def test_going_live_is_the_whole_fix_if_what_it_would_hold_is_enough():
    spec = specs.auto(50, {"cpu": "1"}) | {"observeOnly": True}
    assert verdict_on(filled(spec, node()), web()).fix.spec == {"observeOnly": False}


def test_a_config_that_only_observes_is_not_blamed_in_place_of_a_live_one():
    state = filled(buffer(2), node()).state()
    spec = specs.with_pods(specs.auto(50), podSelector=WEB) | {"observeOnly": True}
    state.installed["buffers", "a"] = Installed(records.config(spec, "a"), Status())
    diagnosis = Diagnosis(Waiting(web("2")), state.snapshot, state.policy)

    verdict = diagnosis.among(state.buffers(records.at(0)), records.at(0))

    assert (verdict.reason, verdict.config) == ("LargerThanBuffer", "buffers/buffer")


def test_a_spent_budget_is_named_before_any_size():
    pricing = {"perHour": {"cpu": 1}, "monthlyBudget": 0}
    verdict = verdict_on(filled(buffer(2) | {"pricing": pricing}, node()), web())

    assert (verdict.reason, verdict.fix.spec) == ("NoBuffer", None)
    assert "Raise pricing.monthlyBudget" in verdict.fix.message


@pytest.mark.parametrize(("budget", "is_named"), [(100, True), (10**6, False)])
def test_a_fix_that_the_budget_could_not_pay_for_says_so(budget, is_named):
    pricing = {"perHour": {"cpu": 1}, "monthlyBudget": budget}
    verdict = verdict_on(filled(buffer(0) | {"pricing": pricing}, node()), web())

    assert verdict.fix.spec["bufferPods"]["number"] == 1
    assert ("pricing.monthlyBudget" in verdict.fix.message) == is_named


def test_a_taint_that_the_pod_does_not_tolerate_is_named():
    world = filled(buffer(0), node(taints=(Taint("gpu", "NoSchedule", ""),)))

    verdict = verdict_on(world, web())

    assert verdict.reason == "NoBuffer"
    assert "the taint gpu" in verdict.fix.message


def test_a_quota_stops_pods_that_have_room():
    result = launch(filled(buffer(4), node()), web(), 4, Allowance(1, "team", "requests.cpu"))

    assert (result.starts.total(), result.waits, result.verdict.reason) == (1, 3, "Other")
    assert "team has requests.cpu for 1 more" in result.verdict.cause


def test_replicas_that_have_a_node_are_not_started_again():
    world = filled(buffer(2), only := node())
    world.put(structs.replace(web("0"), owner="web", owner_kind="ReplicaSet", node=only.name))

    assert launch(world, web(), 1)[:4] == (1, {}, 0, 0)


def add_nodes_for_placeholders(world, zones):
    turns = itertools.cycle(zones)
    for _ in range(200):
        world.converge()
        if not (pending := [pod for pod in world.pods.values() if not pod.node]):
            return
        world.add_node(next(n for n in map(node, turns) if pending[0].scope.admits(n)))
    raise AssertionError("the buffer never filled")


@pytest.mark.parametrize("seed", range(80))
def test_after_the_fix_every_replica_starts_at_once(seed):
    dice = random.Random(seed)
    zones = "abc"[: dice.randint(1, 3)]
    per = {"per": specs.per_zone()} if dice.random() < 0.3 else {}
    spec = dice.choice(
        [
            buffer(dice.randint(0, 3), dice.choice(["500m", "1", "2"]), **per),
            specs.anchors(count=specs.absolute(1)),
        ]
    )
    world = filled(spec, *map(node, zones * 2))
    add_nodes_for_placeholders(world, zones)
    pod = web(dice.choice(["700m", "1", "3"]), **dice.choice([{}, SPREAD]))
    replicas = launch(world, pod, 1000).starts.total() + dice.randint(1, 6)

    fix = launch(world, pod, replicas).verdict.fix
    world.snapshot.admitted_workloads["Deployment", pod.namespace, "web"] = pod
    world.edit(fix.spec | {"control": NO_COOLDOWN} if fix.is_new else merged(spec, fix.spec))
    add_nodes_for_placeholders(world, zones)

    assert world.config.spec is not None
    assert launch(world, pod, replicas).waits == 0, fix


def test_a_lost_zone_is_the_cause_and_not_the_buffer():
    spec = buffer(4, per={"topologyKey": ZONE})
    world = filled(spec, node("a", 5), node("b", 5), node("c", usable=False))
    for each in list(world.snapshot.nodes.values())[:2]:
        world.put(web("0", nodeName=each.name, **SPREAD))

    verdict = verdict_on(world, web(**SPREAD))

    assert (verdict.reason, verdict.config) == ("Topology", None)
    assert "No node in c is usable" in verdict.cause


def test_a_buffer_that_larger_pods_used_up_is_told_of_their_shape():
    result = launch(filled(buffer(4), node()), web("3"), 3)

    assert "It requests 3 cpu, and each of them holds only 1 cpu" in result.verdict.cause
    assert "requests.cpu to 3" in result.verdict.fix.message
