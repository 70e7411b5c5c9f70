"""Placeholders that would hurt real pods. None is created, and any that exists is deleted."""

from collections.abc import Iterator, Sequence
from itertools import chain
from math import inf

from bufferop.api.config import BufferConfig
from bufferop.api.names import NONPREEMPTING, shorten
from bufferop.api.status import Status
from bufferop.cluster import well_known
from bufferop.cluster.anti_affinity import AntiAffinityTerm
from bufferop.cluster.devices import IMPLICIT_PREFIX
from bufferop.cluster.pod import FullPod, Pod
from bufferop.cluster.quantity import PODS, Resources
from bufferop.cluster.scope import EVERY_NODE, Scope
from bufferop.cluster.selectors import Labels, matches
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.finding import Finding
from bufferop.planning.reasons import Valid
from bufferop.planning.templates.guards import nonpreempting_class
from bufferop.planning.templates.template import Template

FOUND_BY_DRY_RUN = (
    Valid.PriorityRaised,
    Valid.OwnerRemoved,
    Valid.BlocksOtherPods,
    Valid.HoldsDevices,
)

# Removing the owner of a whole buffer once or twice is allowed for, and of this many pods always.
_ORPHANS_ALLOWED = 10


def priority_bound(snapshot: Snapshot) -> int:
    """Placeholders must rank below this. Of several default classes, the lowest applies."""
    classes = snapshot.priority_classes.values()
    return min([0, *(each.value for each in classes if each.global_default)])


def harm_errors(template: Template, snapshot: Snapshot) -> Iterator[Finding]:
    chosen = snapshot.priority_classes.get(template.priority_class)
    admitted = template.admitted
    lowest = min(snapshot.totals(template.scope).low_priorities, default=inf)
    bound = min(priority_bound(snapshot), lowest + 1 if admitted and admitted.preempts else inf)
    if (
        admitted
        and chosen
        and admitted.priority >= bound
        and chosen.value < min(admitted.priority, priority_bound(snapshot))
    ):
        yield Valid.PriorityRaised(
            f"An admission webhook or policy gives placeholders priority {admitted.priority}, so"
            " they would block or evict real pods."
        )
    if chosen and lowest < chosen.value and not nonpreempting_class(chosen.name, snapshot):
        yield Valid.EvictsRealPods(
            f"Placeholders of PriorityClass {chosen.name} would preempt pods of priority {lowest}.",
            twin=chosen.name + NONPREEMPTING,
        )
    if admitted and admitted.owner_uid != template.owner_uid:
        yield Valid.OwnerRemoved(
            "An admission webhook or policy removes or changes the owner of placeholders, so they"
            " could not be counted or deleted."
        )
    namespace = template.metadata["namespace"]
    if blocking := blocks_others(template.anti_affinity, namespace, template.labels, snapshot):
        yield blocking
    harm = "No pod can be preempted for a DRA device, so placeholders would block real pods."
    if admitted and admitted.has_resource_claims:
        yield Valid.HoldsDevices(f"Admission gives placeholders resourceClaims. {harm}")
    elif why := served_by_dra(template.requests, template.scope, snapshot):
        yield Valid.HoldsDevices(
            f"{why} {harm}",
            "Select only nodes that have a device plugin for it, or drop that request and keep"
            " whole nodes with nodeBuffer.nodePools.",
        )


def served_by_dra(requests: Resources, scope: Scope, snapshot: Snapshot) -> str | None:
    """Why such a pod would get a DRA device.

    Where only some nodes in scope have a device plugin, the others most likely have no such device,
    so it takes a placeholder that got one to tell.
    """
    for name in snapshot.devices.among(requests):
        if name.startswith(IMPLICIT_PREFIX):
            return f"The resource {name} is a DeviceClass."
        backing = snapshot.devices.class_of(name)
        if backing and not snapshot.totals(scope).allocatable.get(name):
            return f"DeviceClass {backing} backs {name}, which no node in scope has otherwise."
        if node := next(filter(scope.admits, snapshot.devices.nodes_that_served(name)), None):
            return f"On {node.name}, a DeviceClass backs {name}."
    return None


def orphaning_errors(config: BufferConfig, previous: Status, snapshot: Snapshot) -> list[Finding]:
    """Something that removes owners after admission would have us replace pods without end."""
    ours = [
        pod
        for pod in snapshot.orphans_in(config.namespace)
        if pod.labels.get(well_known.CONFIG_LABEL) == shorten(config.name)
        if config.created and pod.created > config.created
    ]
    if len(ours) <= max(_ORPHANS_ALLOWED, 2 * sum(group.target for group in previous.groups)):
        return []
    message = (
        f"{len(ours)} placeholders of this config have lost their owner since it was made, so no"
        " more are created. Stop what removes their ownerReferences."
    )
    return [Valid.OwnerRemoved(message, orphan_advice(config.namespace, ours))]


def orphan_advice(namespace: str, orphans: Sequence[FullPod]) -> str:
    names = " ".join(sorted(pod.name for pod in orphans))
    if len(orphans) > _ORPHANS_ALLOWED:
        template = (
            "{{range .items}}{{if and (not .metadata.ownerReferences) (lt .spec.priority 0)}}"
            "{{.metadata.name}} {{end}}{{end}}"
        )
        listing = f"kubectl get pod -n {namespace} -l {well_known.PLACEHOLDER_LABEL}=true"
        names = f"$({listing} -o go-template='{template}')"
    return f"Remove the orphaned pods with `kubectl delete pod -n {namespace} {names}`."


def harmful(pods: Sequence[FullPod], snapshot: Snapshot) -> list[FullPod]:
    """Those of a config's pods that would evict or block real pods."""
    blocking: dict[object, bool] = {}

    def blocks(pod: FullPod) -> bool:
        if (key := (pod.template_hash, id(pod.anti_affinity))) not in blocking:
            why = blocks_others(pod.anti_affinity, pod.namespace, pod.labels, snapshot)
            blocking[key] = why is not None
        return blocking[key]

    def holds_a_device(pod: FullPod) -> bool:
        if pod.node:
            return pod.placement.has_resource_claims or bool(pod.claimed_resources)
        return pod.placement.has_resource_claims or bool(
            served_by_dra(pod.requests, pod.scope, snapshot)
        )

    def would_evict(pod: FullPod) -> bool:
        if pod.node or not (pod.placement.preempts and snapshot.bound_low_priorities):
            return False
        return any(each < pod.priority for each in snapshot.totals(pod.scope).low_priorities)

    # Pods that another implementation made have no hash, and are rolled like outdated ones.
    return [
        pod
        for pod in pods
        if pod.uid and pod.template_hash
        if pod.priority >= 0
        or would_evict(pod)
        or holds_a_device(pod)
        or (pod.anti_affinity and blocks(pod))
    ]


def blocks_others(
    terms: Sequence[AntiAffinityTerm], namespace: str, labels: Labels, snapshot: Snapshot
) -> Finding | None:
    """Whether a placeholder with these terms keeps other pods out of more than its own node."""
    for term in (term for term in terms if term.is_wider_than_a_node):
        whom = "pods that are not this config's"
        if _names_own_pods(term, labels):
            if (pod := _selected_workload(term, namespace, snapshot)) is None:
                continue
            whom = f"pods such as {pod.namespace}/{pod.name}"
        return Valid.BlocksOtherPods(
            f"Required anti-affinity on {term.topology_key} keeps {whom} out of a placeholder's"
            " whole domain, and preemption cannot lift that."
        )
    return None


def _names_own_pods(term: AntiAffinityTerm, labels: Labels) -> bool:
    requires_a_label = any(each.operator in ("In", "Exists") for each in term.selector)
    names_others = any(each.operator == "In" and len(each.values) > 1 for each in term.selector)
    return requires_a_label and not names_others and matches(term.selector, labels)


def _selected_workload(term: AntiAffinityTerm, namespace: str, snapshot: Snapshot) -> Pod | None:
    """A label of the user's choice may be on real pods too."""
    pods: Iterator[Pod] = iter(snapshot.unschedulable.values())
    if snapshot.demand(EVERY_NODE, term.selector).get(PODS):
        bound = (pod for name in snapshot.nodes for pod in snapshot.info(name).workloads.values())
        pods = chain(bound, pods)
    return next((pod for pod in pods if term.selects(namespace, pod.namespace, pod.labels)), None)


def outranked_priorities(template: Template, snapshot: Snapshot) -> list[int]:
    """Those of real pods that cannot preempt its pods, and run or wait where they hold room."""
    if (chosen := snapshot.priority_classes.get(template.priority_class)) is None:
        return []
    ours = template.admitted.priority if template.admitted else chosen.value
    found = {each for each in snapshot.totals(template.scope).low_priorities if each <= ours}
    if waiting := [each for each in snapshot.waiting_low_priorities if each[0] <= ours]:
        pods = snapshot.owned_by(template.metadata["namespace"], template.owner_uid)
        names = {pod.node for pod in pods if pod.template_hash == template.hash}
        nodes = [snapshot.nodes[name] for name in names if name in snapshot.nodes]
        for priority, scope in waiting:
            if priority not in found and any(map(scope.admits, nodes)):
                found.add(priority)
    return sorted(found)
