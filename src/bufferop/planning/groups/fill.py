"""`fill`: what a spare anchor must request so that no real pod fits beside it.

It is the least that any node of one size has left after its DaemonSets. That size is the commonest
among the busy nodes. It follows them up, but the nodes that an anchor caused have no vote: each
would cause a larger one still.

Take nodes of 16 cores with DaemonSets of 0.5 and 0.7: the anchor asks for 15.3. If that gets it a
node of 32, it still asks for 15.3. If a DaemonSet grows by 0.1, it asks for 15.2 at once.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from bufferop.api.fields import MAX_ITEMS
from bufferop.api.status import Fill
from bufferop.cluster.karpenter import NODE_POOL_LABEL
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import CPU, MEMORY, Resources, format_amount, minus, parse_resources
from bufferop.scheduling.resources import insufficient

# A new node, or one whose DaemonSet is being rolled, has more room only for a moment.
GROWS_AFTER = timedelta(seconds=30)
# An anchor that has had no node for this long settles for the nodes that there are.
GIVES_UP_AFTER = timedelta(minutes=10)
# Longer than a night, after which the pool has its large nodes again.
SHRINKS_AFTER = timedelta(days=1)

_MIB = 2**20
# Nodes of one type differ by a few MiB, and each that is smaller would otherwise cause a roll.
_MEMORY_MARGIN = 32 * _MIB
_SAME_SIZE = 1.05
_WORTH_A_ROLL = 1.01
# Addresses and network interfaces. A request takes one from the cloud, and no pod needs only these.
_NOT_DEVICES = ("vpc.amazonaws.com/", "tke.cloud.tencent.com/", "networking.gke.io", "aliyun/")


@dataclass
class NodeSize:
    allocatable: Resources
    room: Resources
    """The least that one of these nodes has left after its daemons."""
    infos: list[NodeInfo] = field(default_factory=list)

    @property
    def is_busy(self) -> bool:
        return any(info.workloads for info in self.infos)


def sizes_of(nodes: Iterable[NodeInfo]) -> list[NodeSize]:
    sizes: dict[object, NodeSize] = {}
    for info in nodes:
        if (size := sizes.get(key := tuple(info.node.allocatable.items()))) is None:
            size = sizes[key] = NodeSize(own := _fillable(info.node.allocatable), own)
        size.room = _least(size.room, info.capacity)
        size.infos.append(info)
    return [each for each in sizes.values() if each.allocatable]


def requests_to_fill(fill: Fill | None) -> Resources | None:
    return _fillable(parse_resources(fill.requests)) or None if fill else None


def measure(
    sizes: Sequence[NodeSize],
    last: Fill,
    added: Resources,
    caused: Collection[str],
    now: datetime,
    *,
    at_once: bool,
    gives_up: bool,
) -> Fill:
    """`added` is what admission adds to an anchor's requests. `caused` is from `caused_nodes`."""
    requests = requests_to_fill(last) or {}
    largest: Resources = _fillable(parse_resources(last.largest_node))
    provisional = not largest or bool(last.provisional)
    busy = [each for each in sizes if each.is_busy]
    if sizes and (not largest or (provisional and busy)):
        largest, provisional = commonest(sizes).allocatable, not busy

    smaller_since = None
    if busy and all(_is_above(largest, each.allocatable) for each in busy):
        smaller_since = min(last.smaller_since or now, now)
        if smaller_since + SHRINKS_AFTER <= now:
            largest, smaller_since = commonest(busy).allocatable, None
    since = min(last.roomier_since or now, now)
    has_lasted = at_once or since + GROWS_AFTER <= now
    if (larger := _moved_up_to(largest, sizes, caused)) and has_lasted:
        largest, larger, at_once = larger, None, True

    node, room = _best_within(largest, sizes)
    room = _fillable(minus(room, added))
    fitting = _fillable(minus(room, {MEMORY: _MEMORY_MARGIN + room.get(MEMORY, 0) % _MIB}))
    waits = bool(larger)
    if at_once or not _is_within(requests, largest):
        requests = fitting
    elif not _is_within(requests, node):
        # Nodes of its size may only be on their way, as when the pool is at zero.
        requests = fitting if gives_up else requests
    elif short := insufficient(requests, room):
        requests = {**requests, **{name: fitting.get(name, 0) for name in short}}
    elif any(amount > requests.get(name, 0) * _WORTH_A_ROLL for name, amount in fitting.items()):
        requests, waits = (fitting, waits) if has_lasted else (requests, True)
    return Fill(
        requests=quantities(_fillable(requests)),
        largest_node=quantities(largest),
        provisional=provisional or None,
        roomier_since=since if waits else None,
        smaller_since=smaller_since,
        caused_nodes=sorted(caused)[:MAX_ITEMS] or None,
    )


def caused_nodes(sizes: Sequence[NodeSize], last: Fill, anchors: Iterable[FullPod]) -> set[str]:
    """Of the nodes that are larger than those filled, the ones that came for a spare anchor.

    Another config's counts too, or two configs would raise each other.
    """
    if not (largest := _fillable(parse_resources(last.largest_node))):
        return set()
    larger = [info for s in sizes if _is_above(s.allocatable, largest) for info in s.infos]
    caused = {
        info.node.name
        for info in larger
        if any(pod.created <= info.node.created for pod in info.spare_anchors)
    }
    # A real pod may have got there first. It did not cause a node that is older than itself.
    waiting = min((pod.created for pod in anchors if pod.unschedulable), default=None)
    if waiting and all(info.workloads for info in larger):
        caused |= {
            info.node.name
            for info in larger
            if waiting <= info.node.created <= min(pod.created for pod in info.workloads.values())
        }
    return caused


def commonest(sizes: Sequence[NodeSize]) -> NodeSize:
    """Among the busy nodes, if there are any. Of equally common sizes it is the smallest.

    Karpenter's nodes count by their cores, as it buys a small one for each pod that is left over.
    """

    def kind(size: NodeSize) -> object:
        return frozenset(
            {**size.allocatable, MEMORY: round(size.allocatable.get(MEMORY, 0) / 2**30)}.items()
        )

    busy, nodes = Counter[object](), Counter[object]()
    for each in sizes:
        cores, own = max(1, round(each.allocatable.get(CPU, 0) / 1000)), kind(each)
        for info in each.infos:
            weight = cores if NODE_POOL_LABEL in info.node.labels else 1
            busy[own] += weight * bool(info.workloads)
            nodes[own] += weight
    votes = busy if busy.total() else nodes
    return min(sizes, key=lambda each: (-votes[kind(each)], _rank(each.allocatable)))


def _moved_up_to(
    largest: Resources, sizes: Sequence[NodeSize], caused: Collection[str]
) -> Resources | None:
    """The larger size that the pool has moved to by itself, if it has."""
    # With more caused nodes than can be remembered, any node may be one.
    if len(caused) >= MAX_ITEMS or not any(_is_above(e.allocatable, largest) for e in sizes):
        return None
    voters = [
        replace(each, infos=infos)
        for each in sizes
        if (infos := [info for info in each.infos if info.node.name not in caused])
    ]
    if not any(each.is_busy for each in voters) and any(
        _are_alike(each.allocatable, largest) for each in sizes
    ):
        return None
    usual = commonest(voters).allocatable if voters else largest
    return usual if _is_above(usual, largest) else None


def _is_above(one: Resources, other: Resources) -> bool:
    """By CPU and then by memory, so that two shapes are never each above the other."""
    for name in (CPU, MEMORY):
        own, theirs = one.get(name, 0), other.get(name, 0)
        if max(own, theirs) > min(own, theirs) * _SAME_SIZE:
            return own > theirs
    return _is_within(other, one) and not _is_within(one, other)


def _best_within(largest: Resources, sizes: Sequence[NodeSize]) -> tuple[Resources, Resources]:
    """The allocatable and the room of the largest size, where none counts as above `largest`."""
    if not sizes:
        return {}, {}
    exact = [each for each in sizes if _are_alike(each.allocatable, largest)]
    best = max(
        exact or sizes,
        key=lambda each: (_rank(_least(largest, each.allocatable)), _rank(each.room)),
    )
    node = room = _least(largest, best.allocatable)
    for each in exact or [each for each in sizes if _are_alike(each.allocatable, best.allocatable)]:
        daemons = minus(each.allocatable, each.room)
        room = _least(room, minus(_least(largest, each.allocatable), daemons))
    return node, room


def _are_alike(one: Resources, other: Resources) -> bool:
    return _is_within(one, other) and _is_within(other, one)


def _is_within(amounts: Resources, node: Resources) -> bool:
    return all(amount <= node.get(name, 0) * _SAME_SIZE for name, amount in amounts.items())


def _least(amounts: Resources, others: Resources) -> dict[str, int]:
    return {name: min(amount, others.get(name, 0)) for name, amount in amounts.items()}


def _rank(amounts: Resources) -> tuple[object, ...]:
    return amounts.get(CPU, 0), amounts.get(MEMORY, 0), sorted(amounts.items())


def _fillable(amounts: Resources) -> dict[str, int]:
    return {
        name: amount
        for name, amount in sorted(amounts.items())
        if amount > 0
        if name in (CPU, MEMORY) or ("/" in name and not name.startswith(_NOT_DEVICES))
    }


def quantities(amounts: Resources) -> dict[str, str]:
    return {name: format_amount(name, amount) for name, amount in amounts.items()}
