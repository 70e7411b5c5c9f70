"""Merging node groups that differ only in their zone, as Cluster Autoscaler wants them set up.

Names are no guide, as some clouds give only IDs. Groups are one pool if each lies in one zone, they
have the same machines and taints, and most pods of each could run in the others.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from math import isclose

from bufferop.cli.commands.recommend.pools import NodePool
from bufferop.cluster.karpenter import CAPACITY_TYPE_LABEL
from bufferop.cluster.node import ZONE_LABEL, Node
from bufferop.cluster.scope import alternatives
from bufferop.cluster.selectors import matches

_ZONE_LABELS = (ZONE_LABEL, "failure-domain.beta.kubernetes.io/zone")
# Machines of one size still differ by their processor, and by whether they are spot capacity.
_MACHINE_LABELS = (
    "kubernetes.io/arch",
    CAPACITY_TYPE_LABEL,
    "eks.amazonaws.com/capacityType",
    "cloud.google.com/gke-spot",
    "kubernetes.azure.com/scalesetpriority",
)
_SIZE_TOLERANCE = 0.1


def is_zone_label(key: str) -> bool:
    """Clouds and storage drivers have their own, as in topology.ebs.csi.aws.com/zone."""
    return key.endswith(("/zone", "/zone-id"))


def merge_zonal_groups(groups: Iterable[NodePool], nodes: Collection[Node]) -> list[NodePool]:
    """`nodes` are all of the cluster's."""
    sets: list[list[NodePool]] = []
    for group in groups:
        if home := next((each for each in sets if _are_alike(each[0], group)), None):
            home.append(group)
        else:
            sets.append([group])
    pools: list[NodePool] = []
    for each in sets:
        pools += [_merged(each, nodes)] if len(set(map(_zone_of, each))) > 1 else each
    return sorted(pools, key=lambda pool: pool.name)


def _zone_of(group: NodePool) -> str:
    """Empty unless all its nodes are in one."""
    zones = {
        next((node.labels[key] for key in _ZONE_LABELS if key in node.labels), "")
        for node in group.nodes
    }
    return zones.pop() if len(zones) == 1 else ""


def _are_alike(one: NodePool, other: NodePool) -> bool:
    def kind(group: NodePool) -> object:
        machines = [{node.labels.get(key) for node in group.nodes} for key in _MACHINE_LABELS]
        return set(group.selector), set(group.taints), set(group.usual_size.allocatable), machines

    return (
        bool(_zone_of(one) and _zone_of(other))
        and kind(one) == kind(other)
        and all(
            isclose(amount, other.usual_size.allocatable[name], rel_tol=_SIZE_TOLERANCE)
            for name, amount in one.usual_size.allocatable.items()
        )
        and _could_move(one, other)
        and _could_move(other, one)
    )


def _could_move(source: NodePool, target: NodePool) -> bool:
    """Whether most of the source's pods select the target's nodes too, their zone aside."""
    labels = target.nodes[0].labels
    movable = sum(
        count
        for scope, count in Counter(pod.scope for pod in source.pods).items()
        if any(
            matches(tuple(each for each in selector if not is_zone_label(each.key)), labels)
            for selector in alternatives(scope)
        )
    )
    return 2 * movable >= len(source.pods)


def _merged(groups: list[NodePool], nodes: Collection[Node]) -> NodePool:
    infos = [info for group in groups for info in group.infos]
    own = {info.node.name for info in infos}
    # A label that pods select lasts, and it will be on the nodes of a group that is now at zero.
    selected = Counter(
        (each.key, each.values[0])
        for group in groups
        for pod in group.pods
        for each in pod.scope.selector
        if not each.key.startswith(("kubernetes.io/", "beta.kubernetes.io/"))
    )
    labels = (
        {key: value}
        for key, value in sorted(selected, key=lambda each: (-selected[each], each))
        if {node.name for node in nodes if node.labels.get(key) == value} == own
    )
    return NodePool(_common_name(groups), next(labels, {}), infos, tuple(groups))


def _common_name(groups: list[NodePool]) -> str:
    """For web-us-east-1a and web-us-east-1b it is web. With no word in common, it is the first."""

    def words(text: str) -> list[str]:
        return re.findall("[a-z0-9]+", text.lower())

    names = [group.name for group in groups]
    shared = [
        word
        for word in words(names[0])
        if all(word in words(name) for name in names) and word not in words(_zone_of(groups[0]))
    ]
    return "-".join(shared) or names[0]
