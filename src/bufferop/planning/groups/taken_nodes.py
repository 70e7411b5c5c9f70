"""Keeping Karpenter from repacking the real pods that have taken a spare node.

One pod of 3 cores on a spare of 16 leaves the node underutilized. Karpenter would evict that pod
for a smaller node, or evict others to fill this one. So a hold anchor requests the other 13 cores.
It ranks with buffer pods, so the next real pod preempts it and leaves the new spare alone.

The hold ends when the node is full, or when the load is back to what it was before. A group holds
no more of these nodes than it has spares, so they can at most double its cost.
"""

from collections.abc import Collection
from datetime import datetime

from bufferop.api.fields import MAX_ITEMS
from bufferop.api.status import NodeSet, TakenNode
from bufferop.cluster.karpenter import NODE_POOL_LABEL
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import CPU, MEMORY, minus, parse_resources
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.groups.fill import quantities
from bufferop.planning.groups.group import Group
from bufferop.planning.groups.plain_anchors import left_in_quotas
from bufferop.planning.rules.hold import HoldTaken
from bufferop.planning.templates.template import Template


def follow_spares(
    group: Group,
    anchors: Collection[FullPod],
    last: NodeSet | None,
    snapshot: Snapshot,
    now: datetime,
) -> tuple[list[str], list[TakenNode]]:
    """The nodes that are spare, and those that were and are to be held."""
    anchored = {pod.node for pod in anchors if not pod.terminating}
    names = anchored | set((last and last.spare_nodes) or ())
    spare, taken = [], {each.name: each for each in (last and last.taken_nodes) or ()}
    for name in sorted(each for each in names if _is_repacked(each, snapshot)):
        info = snapshot.info(name)
        # A node is empty for a moment between its anchor and the pod that preempts it.
        if name in anchored or not info.workloads:
            spare.append(name)
        else:
            own = minus(info.capacity, info.available)
            before = minus(snapshot.demand(group.template.scope, ()), own)
            devices = (each for each, amount in group.template.stated_requests.items() if amount)
            load = quantities({each: before.get(each, 0) for each in (CPU, MEMORY, *devices)})
            taken[name] = TakenNode(name=name, requests={}, load_before=load)

    held = []
    for each in taken.values():
        rule = rule_for(each, group.template)
        if _is_repacked(each.name, snapshot) and rule.is_needed(snapshot):
            # It must not use up a quota. With no requests it still keeps the node's size.
            is_free = not left_in_quotas(group.template, snapshot)
            requests = quantities(rule.to_request(snapshot) if is_free else {})
            held.append(each.model_copy(update={"requests": requests}))
    most = min(group.size(snapshot, now).wanted, MAX_ITEMS) if held else 0
    return spare[:MAX_ITEMS], held[-most:] if most else []


def rule_for(taken: TakenNode, spare: Template) -> HoldTaken:
    requests, before = parse_resources(taken.requests), parse_resources(taken.load_before)
    return HoldTaken(taken.name, requests, spare.scope, before, spare.owner_uid)


def _is_repacked(name: str, snapshot: Snapshot) -> bool:
    """A NodePool that cannot be read is taken to have the default settings."""
    node = snapshot.info(name).node
    if NODE_POOL_LABEL not in node.labels or not (node.usable or node.starting):
        return False
    pool = snapshot.node_pools.get(node.labels[NODE_POOL_LABEL])
    return pool is None or pool.repacks
