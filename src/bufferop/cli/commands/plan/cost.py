"""What a planned buffer costs."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from bufferop.api.spec import Pricing
from bufferop.api.status import Cost
from bufferop.cli.commands.plan.karpenter import KarpentersChoice
from bufferop.cli.commands.plan.report import CostForecast, CostRange
from bufferop.cli.commands.plan.window_cost import ScheduleCosts
from bufferop.cluster.node import Node
from bufferop.cluster.quantity import Resources
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.members import Health
from bufferop.planning.finding import Finding
from bufferop.planning.plan import Plan
from bufferop.planning.reasons import OnlyInCommands
from bufferop.status.statistics import monthly


def cost_forecast(
    before: Plan | None,
    settled: Plan,
    new_nodes: Sequence[Node],
    choice: KarpentersChoice,
    pricing: Pricing,
    snapshot: Snapshot,
    now: datetime,
) -> CostForecast:
    """The plans must have been made with this pricing."""
    # Status prices what runs. These will run too, once their pool has grown from zero.
    waiting = [
        member.pod.requests
        for each in settled.groups.values()
        if each.group.key.is_buffer and not snapshot.totals(each.group.template.scope).nodes
        for member in each.members
    ]
    cost = _as_in_status(settled)
    per_month = cost.per_month + monthly(waiting + choice.larger_buffer_pods, pricing)
    extra = monthly([each.allocatable for each in new_nodes], pricing)
    larger = choice.larger_buffer_pods + choice.larger_anchors
    schedules = ScheduleCosts(settled, pricing, snapshot, now)
    change = schedules.average_change()
    return CostForecast(
        currency=pricing.currency,
        per_month=round(per_month, 2),
        per_month_before=_as_in_status(before).per_month if before else 0.0,
        per_month_over_schedules=None if change is None else round(max(0, per_month + change), 2),
        nodes_per_month=cost.nodes_per_month or 0.0,
        extra_nodes_per_month=round(extra, 2),
        per_month_range=_range(per_month, choice.spare_nodes, choice.larger_anchors, pricing),
        extra_nodes_per_month_range=_range(extra, choice.extra_nodes, larger, pricing),
        one_date_windows=list(schedules.one_date_windows()),
    )


def _range(
    like_today: float, unused: Sequence[Resources], larger: Sequence[Resources], pricing: Pricing
) -> CostRange | None:
    """`like_today` pays for the `unused` parts of nodes, and leaves the `larger` pods out."""
    if not (unused or larger):
        return None
    low = max(0.0, like_today - monthly(unused, pricing)) + monthly(larger, pricing)
    return CostRange(low=round(low, 2), high=None if larger else round(like_today, 2))


def unpriced(settled: Plan, pricing: Pricing | None) -> Iterator[Finding]:
    if pricing is None:
        return
    gaps = []
    for each in (each for each in settled.groups.values() if each.status.target):
        if each.group.key.is_buffer:
            requests = each.group.template.requests
            gaps += sorted(
                name for name in requests if "/" in name and name not in pricing.per_hour
            )
        elif any(member.health is Health.UNSCHEDULED for member in each.members):
            gaps.append(f"the nodes of the {each.group.key}, whose size is not known")
    if gaps:
        yield OnlyInCommands.CostIncomplete(f"The cost has no price for {', or for '.join(gaps)}.")


def _as_in_status(planned: Plan) -> Cost:
    statistics = planned.status.statistics
    return statistics.cost if statistics and statistics.cost else Cost(per_month=0.0)
