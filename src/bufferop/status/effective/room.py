"""`roomForPods`, and why the room that placeholders hold may be of no use to a workload's pods."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta

from bufferop.api.spec import Spec
from bufferop.cluster.matching import WAITING
from bufferop.cluster.node import ZONE_LABEL
from bufferop.cluster.placement import DEFAULT_SCHEDULER
from bufferop.cluster.pod import FullPod, Pod
from bufferop.cluster.quantity import PODS
from bufferop.cluster.selectors import matches
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.workload import Workload
from bufferop.planning.diff.group_plan import GroupPlan
from bufferop.planning.finding import Finding, some
from bufferop.planning.inputs import Inputs
from bufferop.planning.reasons import Effective
from bufferop.planning.templates.template import Template
from bufferop.planning.templates.workload_pod import next_pod, pods_of, workload_of
from bufferop.scheduling.resources import count_fitting
from bufferop.scheduling.room import not_retried_on, room_by_node, room_for, unmodelled
from bufferop.scheduling.topology import lost_domains, wide_keys
from bufferop.status.ready.causes import scheduler_says

# A pod that preempts starts at the scheduler's next try, which is at most 10 s away.
_LONGEST_START = timedelta(seconds=15)


def room_of(
    spec: Spec, plans: Collection[GroupPlan], inputs: Inputs, counted: int | None
) -> tuple[int | None, list[Finding]]:
    """None where there is no pod to count, or one whose constraints are not modelled.

    Counting visits every node, so a figure that was `counted` lately stands if it looks well.
    """
    snapshot = inputs.snapshot
    buffers = [plan for plan in plans if plan.group.key.is_buffer]
    if (workload := workload_of(inputs.config, snapshot)) is None:
        return _room_for_the_shape(buffers, snapshot) if counted is None else counted, []
    pod = next_pod(workload, snapshot)
    # Virtual pods need not be preempted.
    real = [plan.group for plan in plans if not plan.group.is_virtual]
    templates = [group.template for group in real if group.can_have_pods]
    if unmatched := list(_unmatched(workload, pod, spec, templates, snapshot)):
        return None, unmatched

    held = sum(_pods_held_by(plan, pod) for plan in buffers)
    waiting, warnings = (
        long_waiting(workload, snapshot, inputs.now),
        [*_volumes(workload, pod, spec, snapshot)],
    )
    room = room_for(pod, snapshot) if counted is None or counted < held or waiting else counted
    if waiting and room:
        message = (
            f"Pod {waiting.namespace}/{waiting.name} waits, although by all that bufferop models"
            f" there is room for it. {scheduler_says(waiting)}"
        )
        return 0, [Effective.PodsWait(message), *warnings]
    shortfall = [_unusable(workload, pod, spec, room, held, snapshot)] if room < held else []
    return room, shortfall + warnings


def _room_for_the_shape(plans: Collection[GroupPlan], snapshot: Snapshot) -> int | None:
    counts = [
        count_fitting(
            {**template.requests, PODS: 1},
            [info.available for info in snapshot.usable_nodes(template.scope)],
        )
        for plan in plans
        if any((template := plan.group.template).requests.values())
    ]
    return sum(counts) if counts else None


def _pods_held_by(plan: GroupPlan, pod: Pod) -> int:
    """As many as run, or if they are smaller than the real pod, as many as they add up to."""
    ready = plan.status.ready - (plan.status.outdated or 0)
    shape = {name: amount for name, amount in plan.group.template.requests.items() if amount}
    together = {**pod.requests, **{name: ready * each for name, each in shape.items()}}
    real = {name: amount for name, amount in pod.requests.items() if amount and name in shape}
    return max(0, min(ready, count_fitting(real, [together]) if real else ready))


def _unmatched(
    workload: Workload, pod: Pod, spec: Spec, templates: Sequence[Template], snapshot: Snapshot
) -> Iterator[Finding]:
    def finding(what: str, fix: str) -> Finding:
        return Effective.WorkloadNotMatched(f"Pods of {workload} {what}.", fix)

    for constraint in unmodelled(pod):
        if constraint == "resourceClaims":
            yield Effective.DevicesNotHeld(
                f"Pods of {workload} claim devices by DRA. No pod can be preempted for a device, so"
                " placeholders hold none, and these pods have no room held."
            )
        else:
            yield finding(
                f"have {constraint}, which bufferop cannot match",
                "To vouch for the room yourself, remove bufferPods.workload and state the shape"
                " and placement under placeholderPod.",
            )
    if workload.template.node:
        yield finding("name their node, so they never preempt", "Remove their nodeName.")
    classes = [snapshot.priority_classes[each.priority_class] for each in templates]
    if above := [each.name for each in classes if each.value >= pod.priority]:
        yield finding(
            f"have priority {pod.priority}, so they cannot preempt placeholders of {above[0]}",
            "Give them a higher class.",
        )
    if templates and not (pod.placement.preempts or spec.control.yield_to_non_preempting):
        yield finding("have preemptionPolicy Never", "Set control.yieldToNonPreempting to true.")
    scheduler = pod.placement.scheduler_name
    if any(each.spec.get("schedulerName", DEFAULT_SCHEDULER) != scheduler for each in templates):
        yield finding(
            f"use the scheduler {scheduler}, so a replacement takes back the room that they free",
            f"Set placeholderPod.schedulerName to {scheduler}.",
        )
    if any(_is_counted_with(each, pod) for each in templates):
        yield finding(
            "count placeholders in their spread", "Remove their labels from placeholderPod.labels."
        )


def _is_counted_with(template: Template, pod: Pod) -> bool:
    return template.metadata["namespace"] == pod.namespace and any(
        (selector := each.selector_for(pod.labels)) and matches(selector, template.labels)
        for each in pod.placement.spread
    )


def _unusable(
    workload: Workload, pod: Pod, spec: Spec, room: int, held: int, snapshot: Snapshot
) -> Finding:
    if not_retried_on(pod, snapshot):
        return Effective.SchedulerMayDelayFirstPods(
            f"Only anti-affinity keeps pods of {workload} off the nodes in scope. There, the"
            " scheduler of Kubernetes 1.32 to 1.35 leaves a pod Pending after it preempts a"
            " placeholder, until a node is added.",
            "Set placeholderPod.bufferPod.resources so high that no such pod fits beside one.",
        )._replace(status="False")
    if lost := lost_domains(pod, snapshot):
        why = " ".join(about_lost_domains(*lost))
    elif key := min(wide_keys(pod), default=None):
        full = _domains_without_room(pod, key, snapshot)
        why = f"They must spread over {key}, and " + (
            f"there is no room in {some(full)}." if full else "some domains have more than others."
        )
        if not (spec.buffer_pods.per and spec.buffer_pods.per.topology_key == key):
            why += " Set bufferPods.per to that key."
    elif pod.placement.spread or pod.anti_affinity or pod.placement.host_ports:
        why = "Their spread, anti-affinity or host ports rule out nodes that placeholders run on."
    else:
        why = (
            "Other pods' anti-affinity may keep them out, or placeholderPod.bufferPod overrides"
            " their requests or placement."
        )
    return Effective.RoomNotUsable(
        f"Buffer pods hold room for {held} pods of {workload}, but {room} could start. {why}"
    )


def about_lost_domains(key: str, domains: Sequence[str]) -> tuple[str, str]:
    """The cause and the fix."""
    return (
        f"No node in {some(domains)} is usable, but the spread over {key} still counts them, and so"
        " keeps pods out of the domains that have room.",
        "Bring those nodes back or delete them, or give the spread nodeTaintsPolicy: Honor.",
    )


def _domains_without_room(pod: Pod, key: str, snapshot: Snapshot) -> list[str]:
    with_room = {info.node.labels.get(key) for info in room_by_node(pod, snapshot)}
    labels = (node.labels for node in snapshot.nodes_in(pod.scope))
    return sorted({each[key] for each in labels if key in each} - with_room)


def long_waiting(workload: Workload, snapshot: Snapshot, now: datetime) -> FullPod | None:
    """The evidence that overrules the model."""
    waiting = snapshot.matching(pods_of(workload)).by_node.get(WAITING, ())
    overdue = [
        pod
        for pod in waiting
        if isinstance(pod, FullPod) and not pod.terminating and now - pod.created > _LONGEST_START
    ]
    return min(overdue, key=lambda pod: (pod.created, pod.name), default=None)


def _volumes(workload: Workload, pod: Pod, spec: Spec, snapshot: Snapshot) -> Iterator[Finding]:
    if pod.placement.has_volume_claims and (
        full := _domains_without_room(pod, ZONE_LABEL, snapshot)
    ):
        yield Effective.VolumesNotModelled(
            f"Pods of {workload} claim volumes. One that exists already can tie a pod to its zone,"
            f" and there is no room in {some(full)}.",
            "" if spec.buffer_pods.per else None,
        )
