"""The figures in `status.statistics`."""

from collections import Counter
from collections.abc import Collection, Sequence

from bufferop.api.spec import Pricing
from bufferop.api.status import Cost, NodeStatistics, ResourceStatistics, Statistics
from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod, Role
from bufferop.cluster.quantity import CPU, MEMORY, Resources, accumulate, format_amount
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.cost.node_cost import nodes_only_for
from bufferop.planning.diff.group_plan import GroupPlan
from bufferop.planning.diff.members import Health


def statistics_of(
    plans: Collection[GroupPlan],
    snapshot: Snapshot,
    pricing: Pricing | None,
    room: int | None,
    last: Cost | None,
) -> Statistics:
    """`last` is as for `cost_of`."""
    in_use = [plan for plan in plans if plan.group.can_have_pods] or plans
    totals = snapshot.totals(*(plan.group.template.scope for plan in in_use))
    ready = [each.pod for plan in plans for each in plan.members if each.health is Health.READY]

    def of(resource: str) -> ResourceStatistics:
        return ResourceStatistics(
            total=format_amount(resource, totals.allocatable.get(resource, 0)),
            available=format_amount(resource, totals.available(resource)),
            reserved=format_amount(resource, sum(pod.requests.get(resource, 0) for pod in ready)),
        )

    return Statistics(
        nodes=NodeStatistics(
            total=totals.nodes, busy=totals.busy, spare=len(_spare(ready, snapshot))
        ),
        cpu=of(CPU),
        memory=of(MEMORY),
        room_for_pods=room,
        cost=pricing and cost_of(ready, snapshot, pricing, last),
    )


def cost_of(
    ready: Collection[FullPod], snapshot: Snapshot, pricing: Pricing, last: Cost | None = None
) -> Cost:
    """Of one config's running placeholders. While they cost the same as in `last`, the nodes are
    not estimated again."""
    held = [pod.requests for pod in ready if pod.role is Role.BUFFER]
    held += [node.allocatable for node in _spare(ready, snapshot)]
    per_month = round(monthly(held, pricing), 2)
    nodes = last.nodes_per_month if last and last.per_month == per_month else None
    if nodes is None:
        shares = nodes_only_for(ready, snapshot)
        nodes = round(
            sum(share * monthly([node.allocatable], pricing) for node, share in shares), 2
        )
    return Cost(per_month=per_month, nodes_per_month=nodes, currency=pricing.currency)


def _spare(ready: Collection[FullPod], snapshot: Snapshot) -> list[Node]:
    anchored = {pod.node for pod in ready if pod.role is Role.ANCHOR}
    return [snapshot.nodes[name] for name in anchored if snapshot.info(name).is_spare]


def monthly(held: Sequence[Resources], pricing: Pricing) -> float:
    # Pods share their requests, so each distinct mapping is added once.
    counts, total = Counter(map(id, held)), Counter[str]()
    for key, each in {id(each): each for each in held}.items():
        accumulate(total, each, counts[key])
    return pricing.per_month(total)


def money(amount: float, currency: str | None) -> str:
    return f"{amount:,.2f} {currency or ''}".rstrip()
