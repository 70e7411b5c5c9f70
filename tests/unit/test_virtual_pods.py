"""Planning for the capacityBuffer backend."""

from dataclasses import replace as replace_config
from unittest.mock import patch

import pytest
from msgspec.structs import replace

from bufferop.cluster.admitted import Admitted
from bufferop.cluster.capacity_buffer import (
    CapacityBuffer,
    Condition,
    PodTemplate,
    WireCapacityBuffer,
    WirePodTemplate,
    capacity_buffer,
    pod_template,
)
from bufferop.cluster.pod import Role
from bufferop.cluster.well_known import PLACEHOLDER_LABEL
from bufferop.cluster.workload import DisruptionBudget
from bufferop.cluster.workload_kind import FailedDryRun
from bufferop.planning.diff.virtual import manifests
from bufferop.planning.inputs import ScaleUpEvent
from bufferop.planning.key import BUFFER_PODS
from bufferop.planning.policy import Policy
from bufferop.planning.sizing.caps import Claim, allowance_of
from bufferop.planning.stored_status import trusted
from bufferop.planning.templates.template import record_of
from bufferop.scheduling.virtual_pods import place_virtual_pods
from tests.support import records, specs
from tests.support.following import SIDECAR, following, replica
from tests.support.records import node, workload
from tests.support.scenes import ZONE
from tests.support.virtual_pods import virtual
from tests.support.world import World

READY = Condition("ReadyForProvisioning", "True")
INJECTED = Condition("Provisioning", "True", "FakePodsInjected")


def write(world, conditions=(READY, INJECTED), accepted=None, **context):
    """Carry out the plan's writes, and have the autoscaler answer. Return the plan after that."""
    for each in world.plan(**context).groups.values():
        if plan := each.virtual:
            count = plan.replicas if accepted is None else accepted
            identity = plan.name, "buffers", plan.name, world.config.uid
            spec, status = (plan.name, plan.replicas), (plan.name, count, conditions)
            capacity = world.snapshot.capacity
            old = capacity.buffers.get(("buffers", plan.name))
            capacity.change_buffer(old, CapacityBuffer(*identity, records.EPOCH, *spec, *status))
            if plan.writes_template:
                stored = manifests(plan, each.group.template, any_user=False)[0]
                stored["metadata"]["uid"] = plan.name
                capacity.change_template(
                    None, pod_template(records.from_wire(stored, WirePodTemplate))
                )
    return world.plan(**context)


def ready(world):
    condition = world.plan().status.condition("Ready")
    return world.status.groups[0].ready, condition.reason


def test_ready_counts_the_room_that_is_free_node_by_node():
    world = World(virtual(6), node("a", 4), node("b", 4))
    planned = write(world)
    assert (ready(world), planned.has_writes) == ((6, "Filled"), False)
    assert world.status.statistics.cpu.reserved == "6"

    world.put(workload("a", cpu="2500m"), workload("b", cpu="500m"))

    assert ready(world) == (4, "WaitingForNodes")


def test_room_that_another_capacity_buffer_has_is_not_ours_too():
    world = World(virtual(6), node("a", 8))
    identity, status = ("other", "apps", "other", ""), ("other", 5, (READY, INJECTED))
    capacity = world.snapshot.capacity
    capacity.change_buffer(None, CapacityBuffer(*identity, records.at(99), "other", 5, *status))
    capacity.change_template(None, PodTemplate(*identity, "", workload()))

    planned = write(world)

    assert (ready(world), planned.unused_objects) == ((3, "WaitingForNodes"), [])


def test_the_nodes_of_a_scope_are_listed_once_however_many_buffers_share_it():
    snapshot, pod = World(virtual(6), node("a", 8), node("b", 8)).snapshot, workload()

    with patch.object(snapshot, "usable_nodes", wraps=snapshot.usable_nodes) as listed:
        placed = place_virtual_pods(pod, 10, [(pod, 1)] * 13, snapshot)

    assert (len(placed), listed.call_count) == (3, 2)


def test_a_spare_node_is_not_room_for_virtual_pods():
    spec = virtual(6) | {"nodeBuffer": {"count": specs.absolute(1)}}
    world = World(spec, node("a", 4), node("b", 4))
    world.converge()
    write(world)
    assert (ready(world)[0], len(world.having(Role.ANCHOR))) == (4, 1)


@pytest.mark.parametrize(
    ("conditions", "reason", "words"),
    [
        ((), "BackendUnavailable", "controller-enabled and --capacity-buffer-pod-injection"),
        ((READY,), "BackendUnavailable", "with --capacity-buffer-pod-injection-enabled,"),
        (
            (Condition("ReadyForProvisioning", "False", "error", "no such template"),),
            "BackendUnavailable",
            "no such template",
        ),
        (
            (READY, INJECTED, Condition("LimitedByQuotas", "True", "", "by quota small")),
            "CreateRefused",
            "by quota small",
        ),
    ],
)
def test_free_room_that_no_autoscaler_holds_is_not_filled(conditions, reason, words):
    world = World(virtual(6), node("a"))
    world.seconds = 61

    condition = write(world, conditions, accepted=2).status.condition("Ready")

    assert (condition.status, condition.reason) == ("False", reason)
    assert words in condition.message


def alone(condition, seconds):
    return (replace(condition, last_transition_time=records.at(seconds)),)


def test_conditions_that_take_each_others_place_keep_the_buffer_filled():
    world = World(virtual(6), node("a"))
    for condition, seconds in ((INJECTED, 300), (READY, 305), (READY, 308), (INJECTED, 310)):
        world.seconds = seconds
        write(world, alone(condition, seconds))
        assert ready(world) == (6, "Filled")


def test_a_buffer_that_is_only_ever_accepted_again_is_not_held():
    world, reasons = World(virtual(6), node("a")), []
    write(world, alone(INJECTED, 0))
    for accepted, seconds in ((300, 301), (300, 361), (600, 601)):
        world.seconds = seconds
        write(world, alone(READY, accepted))
        reasons.append(ready(world))
    assert reasons == [(0, "WaitingForNodes"), *[(0, "BackendUnavailable")] * 2]


def test_an_autoscaler_that_writes_no_events_has_as_long_as_a_node_may_take():
    world, reasons = World(virtual(6), node("a", 4)), []
    found = write(world).groups[BUFFER_PODS].virtual.found
    alpha = {"apiVersion": "autoscaling.x-k8s.io/v1alpha1", "metadata": {"uid": "u", "name": "b"}}
    gets_events = capacity_buffer(records.from_wire(alpha, WireCapacityBuffer)).gets_events
    world.snapshot.capacity.change_buffer(found, replace(found, gets_events=gets_events))
    for world.seconds in (300, 1000):
        reasons.append(world.plan(scale_up_events={}).status.condition("Ready").reason)
    assert reasons == ["WaitingForNodes", "NoAutoscalerResponse"]


def lacking(new, failed):
    message = f"{new}/6 virtual pods required new capacity, {failed} failed"
    return Condition("Provisioning", "False", "RequiresNewCapacity", message)


FITS = Condition("Provisioning", "True", "FitsExistingCapacity", "All 6 virtual pods fit")


@pytest.mark.parametrize(
    ("said", "cpu", "expected"),
    [
        (FITS, 8, (6, "Filled")),
        (FITS, 4, (4, "WaitingForNodes")),
        (lacking(2, 0), 8, (4, "WaitingForNodes")),
        (lacking(1, 2), 8, (3, "AutoscalerDeclined")),
        (lacking(0, 2), 1, (1, "AutoscalerDeclined")),
        (Condition("Provisioning", "False", "Infeasible", "no type"), 8, (5, "AutoscalerDeclined")),
    ],
)
def test_karpenters_condition_is_its_answer(said, cpu, expected):
    world = World(virtual(6), node("a", cpu))
    write(world, (READY, said))
    world.seconds = 600

    condition = world.plan(scale_up_events={}).status.condition("Ready")

    assert (world.status.groups[0].ready, condition.reason) == expected
    assert condition.reason == "Filled" or said.message in condition.message


@pytest.mark.parametrize(("said", "is_quoted"), [(lacking(0, 2), True), (lacking(2, 0), False)])
def test_karpenters_event_is_quoted_only_while_it_still_refuses(said, is_quoted):
    world = World(virtual(6), node("a", 4))
    uid = write(world, (READY, said)).groups[BUFFER_PODS].virtual.found.uid
    words = "Failed to schedule pod, all available instance types exceed limits (NodePool=small)"

    planned = world.plan(scale_up_events={uid: ScaleUpEvent(False, words)})

    assert ("Raise the NodePool's" in planned.status.condition("Ready").message) == is_quoted


def admit(world, **fields):
    template = world.memory().groups[BUFFER_PODS].template
    pod = template.render("dry-run")
    pod["spec"] = pod["spec"] | fields
    world.admitted = {template.hash: Admitted.of(replace(record_of(pod), priority=-10))}


def stored_pod(world):
    (template,) = world.snapshot.capacity.templates.values()
    return template.pod


def rewrites(world):
    return world.plan().groups[BUFFER_PODS].virtual.writes_template


GPU = {"key": "nvidia.com/gpu", "operator": "Exists"}
PROXY = {"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "100m"}}}


def test_the_template_is_written_as_admitted_and_outlasts_a_restart():
    world = World(virtual(2), node("a"))
    write(world)
    admit(world, tolerations=[GPU], overhead={"cpu": "250m"}, initContainers=[PROXY])

    write(world)

    pod = stored_pod(world)
    assert (pod.requests["cpu"], pod.placement.as_written()["tolerations"]) == (1350, [GPU])
    assert not rewrites(world)
    world.admitted = {}
    assert not rewrites(world)


def test_an_autoscaler_that_admits_the_template_itself_gets_it_as_rendered():
    world = World(virtual(2), node("a"))
    admit(world, initContainers=[PROXY])
    found = write(world).groups[BUFFER_PODS].virtual.found
    world.snapshot.capacity.change_buffer(found, replace(found, accepted_template="its-copy"))

    group = world.plan().groups[BUFFER_PODS]

    spec = manifests(group.virtual, group.group.template, any_user=False)[0]["template"]["spec"]
    assert (group.virtual.writes_template, spec) == (True, group.group.template.spec)


def test_a_template_that_takes_the_right_room_is_not_written_again():
    world = World(virtual(2), node("a"))
    write(world)
    usual = {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute"}
    admit(world, tolerations=[usual])
    assert not rewrites(world)


@pytest.mark.parametrize("taints", [(), ("virtual-kubelet.io/provider",)])
def test_the_template_is_written_again_only_if_its_pods_could_go_to_a_serverless_node(taints):
    world = World(virtual(2), node("a"))
    write(world)
    serverless = records.decoded_node("s", labels={"type": "virtual-kubelet"}, taints=taints)
    world.add_node(serverless)
    admit(world)

    assert rewrites(world) == (not taints)
    write(world)
    assert (stored_pod(world).scope.admits(serverless), rewrites(world)) == (False, False)


def test_real_pods_stay_until_the_autoscaler_has_taken_the_buffer_up():
    world = World(virtual(4, "pods"), node("a"))
    world.converge()
    world.edit(virtual(4))

    waiting = write(world, conditions=())
    assert (waiting.deletes, waiting.groups[BUFFER_PODS].virtual.replicas) == ([], 1)
    taken_up = write(world)
    assert (len(taken_up.deletes), taken_up.groups[BUFFER_PODS].virtual.replicas) == (4, 1)
    world.converge()
    assert world.plan().groups[BUFFER_PODS].virtual.replicas == 4


def test_the_buffer_goes_before_real_pods_come_once_a_dry_run_has_passed():
    world = World(virtual(4), node("a"))
    write(world)
    world.edit(virtual(4, "pods"))

    assert (
        world.plan(unchecked=[world.memory().groups[BUFFER_PODS].template.hash]).unused_objects
        == []
    )
    assert world.plan(stale=True).unused_objects == []
    assert (len(world.plan().unused_objects), world.plan().has_writes) == (2, False)
    world.snapshot.capacity.buffers.clear()
    assert len(world.plan().groups[BUFFER_PODS].writes.create) == 4


def test_domains_caps_and_cooldowns_apply_to_virtual_pods():
    spec = specs.with_pods(virtual(4), per={"topologyKey": ZONE}) | {"control": {}}
    world = World(spec, node("a", 8, {ZONE: "a"}), node("b", 2, {ZONE: "b"}))

    def replicas(**context):
        return [each.virtual.replicas for each in write(world, **context).groups.values()]

    assert replicas() == [4, 4]
    world.edit(specs.with_pods(spec, number=1))
    assert replicas() == [4, 2]
    assert replicas(policy=Policy(max_placeholders=2)) == [1, 1]


def test_a_restart_does_not_cut_a_cooldown_short():
    world = World(virtual(6) | {"control": {}}, node("a"))
    write(world)
    world.edit(virtual(1) | {"control": {}})
    groups = {key: each.group for key, each in write(world).groups.items()}

    world.status = trusted(world.status, world.config, groups, world.snapshot, records.EPOCH)

    assert world.plan().groups[BUFFER_PODS].virtual.replicas == 6


def test_the_buffer_of_an_invalid_config_is_kept_and_counts_against_the_caps():
    world = World(virtual(6), node("a"))
    write(world)
    world.edit(virtual(6) | {"placeholderPod": {}})

    planned = world.plan()

    other, policy = records.config(virtual(6), "other"), Policy(max_placeholders=10)
    allowance = allowance_of(
        Claim(replace_config(other, uid="other"), []), [planned.claim], world.snapshot, policy
    )
    assert planned.unused_objects == []
    assert [each.most(BUFFER_PODS, {})[0] for each in allowance] == [4, 4]
    assert planned.status.groups[0].current == 6


def test_larger_virtual_pods_wait_until_the_cap_has_room_for_them():
    world, policy = World(virtual(2), node("a", 64)), Policy(max_requests=(("cpu", 8000),))
    template = write(world).groups[BUFFER_PODS].group.template
    others = [records.placeholder(template, owner_uid="other") for _ in range(6)]
    world.put(*others)
    world.edit(virtual(2) | {"placeholderPod": {"resources": {"requests": {"cpu": "4"}}}})

    assert not world.plan(policy=policy).groups[BUFFER_PODS].virtual.writes_template
    world.remove(*others)
    planned = world.plan(policy=policy)
    assert planned.groups[BUFFER_PODS].virtual.writes_template
    assert planned.claim.raised["cpu"] == 6000


def test_nothing_is_written_in_a_namespace_that_is_not_allowed():
    world = World(virtual(6), node("a"))
    planned = world.plan(policy=Policy(allowed_namespaces=("other",)))
    assert planned.groups[BUFFER_PODS].virtual is None


@pytest.mark.parametrize("edited", [virtual(4) | {"suspend": True}, virtual(4, "pods")])
def test_a_buffer_that_cannot_be_deleted_is_named(edited):
    world = World(virtual(4), node("a"))
    name = write(world).groups[BUFFER_PODS].virtual.name
    world.edit(edited)

    condition = world.plan(backend_problem="Forbidden.").status.condition("Ready")

    assert (condition.status, condition.reason) == ("False", "DeleteRefused")
    assert name in condition.message


def test_a_pod_that_a_finalizer_keeps_does_not_stop_the_buffer_from_growing():
    world = World(virtual(1, "pods"), node("a"))
    world.converge()
    world.edit(virtual(1))
    (pod,) = write(world).deletes
    world.edit(virtual(5))

    def replicas():
        return world.plan(deleted={pod.uid}).groups[BUFFER_PODS].virtual.replicas

    assert replicas() == 1
    world.put(replace(pod, terminating=True))
    assert replicas() == 5


def test_what_only_real_placeholders_suffer_from_is_not_reported():
    world = following({"priorityClassName": "buffer-priority-low", "preemptionPolicy": "Never"})
    pods = {"number": 1, "backend": "capacityBuffer"}
    pods["workload"] = {"name": "web", "namespace": "apps"}
    world.edit({"bufferPods": pods, "control": {"yieldToNonPreempting": False}})
    world.put(replace(workload("n"), namespace="buffers", priority=-20))
    world.snapshot.change_budget(None, DisruptionBudget("buffers", "all", (), False))

    status = write(world).status

    assert (status.condition("Effective").reason, status.statistics.room_for_pods) == (
        "GivesRoom",
        7,
    )


def test_the_template_stays_while_the_workloads_shape_is_in_doubt():
    world = following({})
    pods = {"number": 1, "backend": "capacityBuffer"}
    world.edit({"bufferPods": pods | {"workload": {"name": "web", "namespace": "apps"}}})
    world.put(real := replica(**SIDECAR))
    write(world)

    world.remove(real)
    (key,) = world.snapshot.workloads
    world.snapshot.failed_dry_runs[key] = FailedDryRun("The webhook is down.", is_firm=False)

    assert not world.plan().groups[BUFFER_PODS].virtual.writes_template


def test_a_buffer_that_lost_its_owner_is_named_and_keeps_no_pod_from_being_created():
    world = World(virtual(4), node("a"))
    name = write(world).groups[BUFFER_PODS].virtual.name
    metadata = {"uid": "u", "namespace": "buffers", "name": name}
    metadata["labels"] = {PLACEHOLDER_LABEL: "true"}
    stored = records.from_wire({"metadata": metadata, "spec": {"replicas": 4}}, WireCapacityBuffer)
    world.snapshot.capacity.change_buffer(None, orphan := capacity_buffer(stored))
    world.edit(virtual(4, "pods"))

    planned = world.plan()

    assert len(planned.groups[BUFFER_PODS].writes.create) == 4
    assert orphan not in planned.unused_objects
    condition = planned.status.condition("Effective")
    assert condition.reason == "Orphaned"
    assert f"kubectl delete capacitybuffer,podtemplate -n buffers {name}`" in condition.message
    assert world.snapshot.namespaces_with_orphans() == ["buffers"]
