"""`fill`: what a spare anchor must request so that no real pod fits beside it.

It is the least that any node of one size has left after its DaemonSets. That size is first the
commonest among the busy nodes, and is never exceeded afterwards: a larger node may be one that the
anchor caused, and each would cause a larger one still.

Take nodes of 16 cores with DaemonSets of 0.5 and 0.7: the anchor asks for 15.3. If that gets it a
node of 32, it still asks for 15.3. If a DaemonSet grows by 0.1, it asks for 15.2 at once.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from bufferop.api.status import Fill
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.quantity import CPU, MEMORY, Resources, format_amount, minus, parse_resources
from bufferop.scheduling.resources import insufficient

# A new node, or one whose DaemonSet is being rolled, has more room only for a moment.
GROWS_AFTER = timedelta(seconds=30)
# An anchor that has had no node for this long settles for the nodes that there are.
GIVES_UP_AFTER = timedelta(minutes=10)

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
    nodes: int = 0
    busy: int = 0


def sizes_of(nodes: Iterable[NodeInfo]) -> list[NodeSize]:
    sizes: dict[object, NodeSize] = {}
    for info in nodes:
        if (size := sizes.get(key := tuple(info.node.allocatable.items()))) is None:
            size = sizes[key] = NodeSize(own := _fillable(info.node.allocatable), own)
        size.room = _least(size.room, info.capacity)
        size.nodes += 1
        size.busy += bool(info.workloads)
    return [each for each in sizes.values() if each.allocatable]


def requests_to_fill(fill: Fill | None) -> Resources | None:
    return _fillable(parse_resources(fill.requests)) or None if fill else None


def measure(
    sizes: Sequence[NodeSize], last: Fill | None, added: Resources, now: datetime, *, gives_up: bool
) -> Fill:
    """`last` is None at the first look. `added` is what admission adds to an anchor's requests."""
    requests = requests_to_fill(last) or {}
    largest: Resources = _fillable(parse_resources(last.largest_node)) if last else {}
    provisional = not largest or bool(last and last.provisional)
    busy = any(each.busy for each in sizes)
    if sizes and (not largest or (provisional and busy)):
        largest, provisional = commonest(sizes).allocatable, not busy

    node, room = _best_within(largest, sizes)
    room = _fillable(minus(room, added))
    fitting = _fillable(minus(room, {MEMORY: _MEMORY_MARGIN + room.get(MEMORY, 0) % _MIB}))
    since = None
    if last is None or not _is_within(requests, largest):
        requests = fitting
    elif not _is_within(requests, node):
        # Nodes of its size may only be on their way, as when the pool is at zero.
        requests = fitting if gives_up else requests
    elif short := insufficient(requests, room):
        requests = {**requests, **{name: fitting.get(name, 0) for name in short}}
    elif any(amount > requests.get(name, 0) * _WORTH_A_ROLL for name, amount in fitting.items()):
        since = min(last.roomier_since or now, now)
        if since + GROWS_AFTER <= now:
            requests, since = fitting, None
    return Fill(
        requests=_quantities(_fillable(requests)),
        largest_node=_quantities(largest),
        provisional=provisional or None,
        roomier_since=since,
    )


def commonest(sizes: Sequence[NodeSize]) -> NodeSize:
    """Among the busy nodes, if there are any. Of equally common sizes it is the smallest."""

    def kind(size: NodeSize) -> object:
        return frozenset(
            {**size.allocatable, MEMORY: round(size.allocatable.get(MEMORY, 0) / 2**30)}.items()
        )

    busy, nodes = Counter[object](), Counter[object]()
    for each in sizes:
        busy[kind(each)] += each.busy
        nodes[kind(each)] += each.nodes
    votes = busy if busy.total() else nodes
    return min(sizes, key=lambda each: (-votes[kind(each)], _rank(each.allocatable)))


def is_outgrown(fill: Fill, node: Resources) -> bool:
    """Whether a node has more than the largest that anchors fill."""
    return not _is_within(_fillable(node), parse_resources(fill.largest_node))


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


def _quantities(amounts: Resources) -> dict[str, str]:
    return {name: format_amount(name, amount) for name, amount in amounts.items()}
