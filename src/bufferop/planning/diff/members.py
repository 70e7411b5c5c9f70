"""The placeholders that a group has, and whether each of them gives room."""

from collections.abc import Collection, Container, Iterable
from enum import IntEnum

from msgspec import Struct

from bufferop.cluster.karpenter import machine_labels
from bufferop.cluster.node import Node, Taint
from bufferop.cluster.pod import FullPod, Role
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.well_known import DOMAIN_LABEL
from bufferop.planning.groups.group import Group
from bufferop.planning.templates.template import Template
from bufferop.scheduling.resources import insufficient


class Health(IntEnum):
    """In the order in which surplus pods are deleted."""

    UNSCHEDULED = 0
    BROKEN = 1
    """It will never give room again."""
    STRANDED = 2
    """Its node gives no room, but it stays: a successor could land there too."""
    STARTING = 3
    READY = 4


class Member(Struct, frozen=True, gc=False):
    pod: FullPod
    health: Health
    outdated: bool
    undeletable: bool = False
    """The API server has refused to delete it."""
    replicas: int = 1
    """One member stands for all virtual pods on a node, and has the requests of them all."""


def members_of(
    group: Group,
    pods: Collection[FullPod],
    snapshot: Snapshot,
    undeletable: Container[str],
    *,
    replaceable: bool,
) -> list[Member]:
    """No pod is outdated unless it is `replaceable` by one of the group's template."""
    # Most pods differ from their neighbours only by name, so each kind is judged once.
    health: dict[object, Health] = {}
    outdated: dict[object, bool] = {}
    members = []
    for pod in pods:
        if (state := (pod.node, pod.running, pod.finished, id(pod.placement))) not in health:
            health[state] = health_of(pod, snapshot)
        kind = pod.template_hash, id(pod.requests), id(pod.placement), pod.priority, pod.created
        if kind not in outdated:
            outdated[kind] = replaceable and _is_outdated(pod, group.template, snapshot)
        is_old = outdated[kind] or (
            health[state] < Health.STARTING and replaceable and _lacks_a_guard(pod, group, snapshot)
        )
        members.append(Member(pod, health[state], is_old, pod.uid in undeletable))
    return members


def health_of(pod: FullPod, snapshot: Snapshot) -> Health:
    if pod.finished:
        return Health.BROKEN
    if not pod.node:
        return Health.UNSCHEDULED
    node = snapshot.nodes.get(pod.node)
    if node is not None and _is_stranded(pod, node):
        return Health.STRANDED
    if node is not None and node.starting and node.schedulable and pod.scope.admits(node):
        return Health.STARTING if _tolerates(pod, node.startup_taints) else Health.BROKEN
    # The pod's own scope, not its template's: admission may have added a toleration, and an
    # outdated pod is not broken just because the new template would go elsewhere.
    if node is None or not node.usable or not snapshot.admits(pod.scope, node):
        return Health.BROKEN
    return Health.READY if pod.running else Health.STARTING


def _is_stranded(pod: FullPod, node: Node) -> bool:
    if not node.pressure or not pod.scope.admits(node):
        return node.serverless
    return pod.scope.pinned_node is not None or _tolerates(pod, node.pressure)


def _tolerates(pod: FullPod, taints: Iterable[Taint]) -> bool:
    return all(any(each.tolerates(taint) for each in pod.scope.tolerations) for taint in taints)


def _is_outdated(pod: FullPod, template: Template, snapshot: Snapshot) -> bool:
    if pod.template_hash != template.hash or _holds_nothing(pod, snapshot):
        return True
    # Admission cut its requests, and would no longer cut those of a successor.
    if pod.uid and insufficient(template.stated_requests, pod.requests):
        return not insufficient(template.stated_requests, template.requests)
    # A pod keeps its priority when its class is made anew with another. One that is younger than
    # the class and differs was changed by admission, and its successor would be too.
    chosen = snapshot.priority_classes[template.priority_class]
    return pod.priority != chosen.value and bool(pod.uid) and pod.created <= chosen.created


def _lacks_a_guard(pod: FullPod, group: Group, snapshot: Snapshot) -> bool:
    """For a pod that gives no room: whether a successor, as admitted, would do better."""
    if not (group.template.guards and pod.uid and (admitted := group.template.admitted)):
        return False
    if node := snapshot.nodes.get(pod.node):
        return node.serverless and pod.scope.admits(node) and not admitted.scope.admits(node)
    skews = zip(pod.placement.spread, admitted.spread, strict=False)
    is_too_strict = any(old.max_skew < new.max_skew for old, new in skews)
    return not pod.node and (is_too_strict or pod.placement.preempts > admitted.preempts)


def _holds_nothing(pod: FullPod, snapshot: Snapshot) -> bool:
    """Whether it is pinned to a node of Karpenter's by name alone, which Karpenter ignores."""
    if (pinned := pod.scope.pinned_node) is None or pod.role is not Role.ANCHOR:
        return False
    asked = {each.key for each in pod.scope.terms[0].labels}
    return not asked.issuperset(machine_labels(snapshot.info(pinned).node.labels))


def suspect_edit(group: Group, members: list[Member], snapshot: Snapshot) -> str | None:
    """Describe the last edit if it would empty the group, in a way that is usually a typo."""
    running = [each.pod for each in members if each.outdated and each.health is Health.READY]
    if not running:
        return None
    if group.limits and group.limits.shape_is_to_blame(pod.requests for pod in running):
        return "each request more than bufferPods.limits allows for all"
    if group.rule.follows_scope and snapshot.totals(group.family_scope).nodes == 0:
        return "have a selector and tolerations that admit no node"
    if group.variant.awaits_domains and any(DOMAIN_LABEL in pod.labels for pod in running):
        return "have no node in scope with the label in per.topologyKey"
    return None
