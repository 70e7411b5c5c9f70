"""What `status` reports. As JSON, in camel case, every field here is public.

Each config is planned anew, so the report is right although no operator runs. Credentials that do
not show the whole cluster get the operator's stored figures instead.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import structs

from bufferop.api.config import BufferConfig
from bufferop.api.status import Status
from bufferop.cache.state import ClusterState, Installed
from bufferop.cli.commands.status.leader import Leader
from bufferop.cli.output.report import (
    BudgetReport,
    FindingReport,
    GroupReport,
    LeftOut,
    ObservedReport,
    PrePullReport,
    Report,
    Window,
    budget_of,
    finding_reports,
    group_reports,
    observed_of,
    pre_pull_of,
    windows_of,
)
from bufferop.cli.output.stored_groups import stored_groups
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.finding import Finding
from bufferop.planning.plan import Plan
from bufferop.planning.reasons import OnlyInCommands, Ready
from bufferop.status.conditions import INACTIVE, findings_in, gravest_first
from bufferop.status.effective.surroundings import orphans
from bufferop.status.report import full_plan

_UNSEEN = OnlyInCommands.NotObserved("No operator has acted on this version of the spec yet.")
_LATE = "The operator has not said why yet. If that lasts, check that it runs."
_COSTS = ("costPerMonth", "nodeCostPerMonth")
# Only the operator knows how long a CapacityBuffer has lacked room, and what was said of it.
_OF_THE_BACKEND = (Ready.BackendUnavailable, Ready.AutoscalerDeclined, Ready.NoAutoscalerResponse)


class Learning(Report, kw_only=True):
    goal_percent: float
    """The share of pods that should start at once."""
    achieved_percent: float | None
    """The share that did. A start counts half as much after each week."""
    learning: bool
    """True until the buffer has seen a day, and enough starts to judge its goal by."""
    starts: int
    """How many starts it has seen."""
    node_ready_seconds: int | None
    """How long a new node takes to come, once it has seen one."""
    better_shape: dict[str, str] | None
    """The shape that it would learn, if that is far from the one in the spec."""


class BufferStatus(Report, kw_only=True):
    namespace: str
    """The namespace of the config."""
    name: str
    """The name of the config."""
    ready: bool
    """Whether the condition Ready is True."""
    reason: str
    """The reason of that condition. It is NotObserved if `source` is `status` and no status is
    stored for this version of the spec."""
    groups: list[GroupReport]
    """The placeholders that are sized together."""
    room_for_pods: int | None
    """How many more pods could start at once now."""
    adaptive: Learning | None
    """How an adaptive buffer is doing."""
    cost_per_month: float | None
    """What the room that is held now costs in a month."""
    node_cost_per_month: float | None
    """What the nodes that exist only for this buffer cost in a month."""
    currency: str | None
    """As in spec.pricing."""
    observed: ObservedReport | None = None
    """Under observeOnly, what the config would do if it were live."""
    budget: BudgetReport | None = None
    """What has been spent of pricing.monthlyBudget."""
    pre_pull: PrePullReport | None
    """How far the pulling of images has got."""
    windows: list[Window]
    """One entry for each schedule."""
    findings: list[FindingReport]
    """Everything that needs attention, with the gravest first."""
    left_out: list[LeftOut]
    """The figures that your credentials cannot show. It is empty if you have all rights."""


class Orphans(Report, kw_only=True):
    namespace: str
    """The namespace that has them."""
    pods: int
    """How many there are."""
    message: str
    """A sentence with the command that removes them."""


class Total(Report, kw_only=True):
    currency: str | None
    """As in spec.pricing."""
    configs: int
    """How many configs have prices in this currency."""
    cost_per_month: float
    """The sum of their costPerMonth."""
    node_cost_per_month: float
    """The sum of their nodeCostPerMonth."""


class StatusReport(Report, kw_only=True):
    time: datetime
    """When the report was made. With --watch, a whole report is printed for each change."""
    leader: Leader
    """Whether an operator is at work."""
    source: Literal["cluster", "status"]
    """It is `cluster` if the figures were worked out anew, and `status` if any are those that the
    operator stored."""
    missing_rights: list[str]
    """The rights that you would need to have every figure worked out anew."""
    items: list[BufferStatus]
    """One entry for each config."""
    totals: list[Total]
    """The costs of all configs, for each currency."""
    orphans: list[Orphans]
    """Placeholders that have no owner, for each namespace in view."""


def status_report(
    chosen: Iterable[Installed],
    cluster: ClusterState,
    now: datetime,
    leader: Leader,
    with_orphans: Iterable[str],
) -> StatusReport:
    memories = cluster.memories(now) if cluster.visibility.is_whole else {}
    cluster.share_out(memories.values(), now)
    items, missing = [], cluster.visibility.lacks(*cluster.visibility.required)
    for each in chosen:
        if rights := cluster.rights_to_plan(each.config):
            items.append(_as_stored(each, cluster, leader, now))
            missing += [right for right in rights if right not in missing]
        else:
            memory = memories[each.config.namespace, each.config.name]
            planned = full_plan(cluster.inputs(memory, memories.values(), now))
            items.append(_status(each, planned, cluster.snapshot, now))
    orphaned = [
        Orphans(namespace=each, pods=len(cluster.snapshot.orphans_in(each)), message=found.message)
        for each in with_orphans
        for found in orphans(each, cluster.snapshot)
    ]
    return StatusReport(
        time=now,
        leader=leader,
        source="status" if missing else "cluster",
        missing_rights=missing,
        items=items,
        totals=_totals(items),
        orphans=orphaned,
    )


def _totals(items: Iterable[BufferStatus]) -> list[Total]:
    by_currency: dict[str | None, list[BufferStatus]] = {}
    for item in items:
        if item.cost_per_month is not None:
            by_currency.setdefault(item.currency, []).append(item)
    return [
        Total(
            currency=currency,
            configs=len(priced),
            cost_per_month=round(sum(each.cost_per_month or 0 for each in priced), 2),
            node_cost_per_month=round(sum(each.node_cost_per_month or 0 for each in priced), 2),
        )
        for currency, priced in by_currency.items()
    ]


def _status(installed: Installed, planned: Plan, snapshot: Snapshot, now: datetime) -> BufferStatus:
    unfilled = [each for each in planned.findings if each.reason.severity == "unfilled"]
    others = [each for each in planned.findings if each not in unfilled]
    unfilled = (unfilled and installed.stored(Ready.CreateRefused)) or unfilled
    if any(each.group.is_virtual for each in planned.groups.values()):
        unfilled = installed.stored(*_OF_THE_BACKEND) or unfilled
    if planned.deletes or planned.unused_objects:
        unfilled = installed.stored(Ready.DeleteRefused) or unfilled
    return _item(installed, planned.status, group_reports(planned), unfilled, others, snapshot, now)


def _as_stored(
    installed: Installed, cluster: ClusterState, leader: Leader, now: datetime
) -> BufferStatus:
    config, status = installed
    groups, found = list(stored_groups(installed, cluster, now)), list(findings_in(status))
    unfilled = [each for each in found if each.reason.severity == "unfilled"]
    others = [each for each in found if each not in unfilled]
    if not any(each.reason in INACTIVE for each in found):
        unfilled = unfilled or [
            Ready.WaitingForNodes(f"{each.ready} of {each.desired} {each.key} are running. {_LATE}")
            for each in groups
            if each.ready < each.desired
        ]
    left_out, needs = [], cluster.rights_to_plan(config)
    if not installed.is_observed:
        keys = ("groups", "findings", "roomForPods", *_COSTS)
        left_out.append(LeftOut(keys, "All figures for this version of the spec", needs))
        status = status.model_copy(update={"conditions": [], "statistics": None})
        unfilled, others = [], []
    elif leader.is_missing or [e.ready for e in groups] != [e.ready for e in status.groups]:
        figure = "The room and the cost, as the stored ones may be out of date"
        left_out.append(LeftOut(("roomForPods", *_COSTS), figure, needs))
        status = status.model_copy(update={"statistics": None})
    if any(not (each.anchor or each.requests) for each in groups) and (
        rights := cluster.rights_to_workload(config)
    ):
        left_out.append(LeftOut(("groups.requests",), "The requests of the buffer pods", rights))
    return structs.replace(
        _item(installed, status, groups, unfilled, others, cluster.snapshot, now), left_out=left_out
    )


def _item(
    installed: Installed,
    status: Status,
    groups: list[GroupReport],
    unfilled: list[Finding],
    others: list[Finding],
    snapshot: Snapshot,
    now: datetime,
) -> BufferStatus:
    config, unseen = installed.config, [] if installed.is_observed else [_UNSEEN]
    ready, statistics = status.condition("Ready"), status.statistics
    reason = ready.reason if ready else _UNSEEN.reason.name
    cost, pricing = statistics.cost if statistics else None, config.spec and config.spec.pricing
    return BufferStatus(
        namespace=config.namespace,
        name=config.name,
        ready=ready is not None and ready.status == "True" and not unfilled,
        reason=unfilled[0].reason.name if unfilled else reason,
        groups=groups,
        room_for_pods=statistics.room_for_pods if statistics else None,
        adaptive=_learning(config, status),
        cost_per_month=cost.per_month if cost else None,
        node_cost_per_month=cost.nodes_per_month if cost else None,
        currency=cost.currency if cost else pricing.currency if pricing else None,
        observed=observed_of(status),
        budget=budget_of(status),
        pre_pull=pre_pull_of(status),
        windows=windows_of(config, snapshot, now),
        findings=finding_reports(gravest_first(unfilled + others) + unseen),
        left_out=[],
    )


def _learning(config: BufferConfig, status: Status) -> Learning | None:
    if config.spec is None or (learned := status.adaptive) is None:
        return None
    return Learning(
        goal_percent=config.spec.buffer_pods.goal_percent,
        achieved_percent=learned.achieved_percent,
        learning=bool(learned.learning),
        starts=learned.starts or 0,
        node_ready_seconds=learned.node_ready_seconds,
        better_shape=learned.better_shape,
    )
