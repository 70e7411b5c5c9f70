"""Replacing the held nodes that reach their NodePool's `expireAfter`.

Karpenter launches no successor for such a node, and a pinned anchor can cause none. So the held
nodes of its kind are counted shortly before, and an anchor that is not pinned asks for each that
is missing afterwards. A node that goes at any other time is not replaced.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

from bufferop.api.fields import MAX_ITEMS
from bufferop.api.status import ExpiringNodes
from bufferop.cluster.karpenter import NODE_POOL_LABEL, machine_labels
from bufferop.cluster.node import ZONE_LABEL, Node
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.groups.group import Group
from bufferop.planning.rules.hold import holder_of

# A node's life counts from its NodeClaim, which Karpenter gives this long to become a node.
_LONGEST_LAUNCH = timedelta(minutes=15)
_GIVES_UP_AFTER = timedelta(days=1)

_Kind = tuple[tuple[str, str], ...]


def follow_expiry(
    hold: Group, last: Sequence[ExpiringNodes], snapshot: Snapshot, now: datetime
) -> tuple[list[ExpiringNodes], list[datetime]]:
    """The kinds of node that are watched, and when that may change by itself."""
    template, present, due, changes = hold.template, Counter[_Kind](), set[_Kind](), []
    for node in snapshot.nodes_in(template.scope) if snapshot.node_pools else ():
        pool = snapshot.node_pools.get(node.labels.get(NODE_POOL_LABEL, ""))
        holder = holder_of(snapshot.info(node.name))
        is_there = node.usable or node.starting or node.pressure
        if pool is None or pool.is_static or not is_there:
            continue
        present[kind := _kind_of(node)] += holder in (None, template.owner_uid)
        if pool.expire_after and holder == template.owner_uid:
            if (start := node.created + pool.expire_after - _LONGEST_LAUNCH) <= now:
                due.add(kind)
            else:
                changes.append(start)

    known, found = {tuple(sorted(each.labels.items())): each for each in last}, []
    for kind in sorted(due | known.keys()):
        was = known.get(kind)
        nodes = max(present[kind], was.nodes if was else 0)
        missing = nodes - present[kind]
        since = min(was.missing_since or now, now) if was and missing else None
        is_over = since + _GIVES_UP_AFTER <= now if since else kind not in due
        if not is_over and dict(kind).get(NODE_POOL_LABEL) in snapshot.node_pools:
            changes += [since + _GIVES_UP_AFTER] if since else []
            found.append(
                ExpiringNodes(labels=dict(kind), nodes=nodes, missing=missing, missing_since=since)
            )
    return found[:MAX_ITEMS], changes


def _kind_of(node: Node) -> _Kind:
    place = {key: node.labels[key] for key in (NODE_POOL_LABEL, ZONE_LABEL) if key in node.labels}
    return tuple(sorted((machine_labels(node.labels) | place).items()))
