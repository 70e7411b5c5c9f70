"""What `status` reports. As JSON, in camel case, every field here is public.

Each config is planned anew, so the report is right although no operator runs.
"""

from collections.abc import Iterable
from datetime import datetime

from bufferop.api.config import BufferConfig
from bufferop.api.status import Status
from bufferop.cache.state import ClusterState, Installed
from bufferop.cli.commands.status.leader import Leader
from bufferop.cli.output.report import (
    FindingReport,
    GroupReport,
    PrePullReport,
    Report,
    Window,
    finding_reports,
    group_reports,
    pre_pull_of,
    windows_of,
)
from bufferop.planning.plan import Plan
from bufferop.planning.reasons import OnlyInCommands, Ready
from bufferop.status.conditions import gravest_first
from bufferop.status.effective.surroundings import orphans
from bufferop.status.report import full_plan

_UNSEEN = OnlyInCommands.NotObserved("No operator has acted on this version of the spec yet.")
# Only the operator knows how long a CapacityBuffer has lacked room, and what was said of it.
_OF_THE_BACKEND = (Ready.BackendUnavailable, Ready.AutoscalerDeclined, Ready.NoAutoscalerResponse)


class Learning(Report, kw_only=True):
    goal_percent: float
    achieved_percent: float | None
    learning: bool
    starts: int
    node_ready_seconds: int | None
    better_shape: dict[str, str] | None


class BufferStatus(Report, kw_only=True):
    namespace: str
    name: str
    ready: bool
    reason: str
    groups: list[GroupReport]
    room_for_pods: int | None
    adaptive: Learning | None
    cost_per_month: float | None
    node_cost_per_month: float | None
    currency: str | None
    pre_pull: PrePullReport | None
    windows: list[Window]
    findings: list[FindingReport]


class Orphans(Report, kw_only=True):
    namespace: str
    pods: int
    message: str


class Total(Report, kw_only=True):
    currency: str | None
    configs: int
    cost_per_month: float
    node_cost_per_month: float


class StatusReport(Report, kw_only=True):
    time: datetime
    leader: Leader
    items: list[BufferStatus]
    totals: list[Total]
    orphans: list[Orphans]


def status_report(
    chosen: Iterable[Installed],
    cluster: ClusterState,
    now: datetime,
    leader: Leader,
    with_orphans: Iterable[str],
) -> StatusReport:
    memories, items = cluster.memories(now), []
    cluster.share_out(memories.values(), now)
    for each in chosen:
        memory = memories[each.config.namespace, each.config.name]
        items.append(_status(each, full_plan(cluster.inputs(memory, memories.values(), now)), now))
    orphaned = [
        Orphans(namespace=each, pods=len(cluster.snapshot.orphans_in(each)), message=found.message)
        for each in with_orphans
        for found in orphans(each, cluster.snapshot)
    ]
    return StatusReport(
        time=now, leader=leader, items=items, totals=_totals(items), orphans=orphaned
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


def _status(installed: Installed, planned: Plan, now: datetime) -> BufferStatus:
    config, stored = installed
    unseen = [] if stored.observed_generation == config.generation else [_UNSEEN]
    unfilled = [each for each in planned.findings if each.reason.severity == "unfilled"]
    others = [each for each in planned.findings if each not in unfilled]
    unfilled = (unfilled and installed.stored(Ready.CreateRefused)) or unfilled
    if any(each.group.is_virtual for each in planned.groups.values()):
        unfilled = installed.stored(*_OF_THE_BACKEND) or unfilled
    if planned.deletes or planned.unused_objects:
        unfilled = installed.stored(Ready.DeleteRefused) or unfilled
    ready = planned.status.condition("Ready")
    assert ready is not None
    statistics = planned.status.statistics
    cost = statistics.cost if statistics else None
    return BufferStatus(
        namespace=config.namespace,
        name=config.name,
        ready=ready.status == "True" and not unfilled,
        reason=unfilled[0].reason.name if unfilled else ready.reason,
        groups=group_reports(planned),
        room_for_pods=statistics.room_for_pods if statistics else None,
        adaptive=_learning(config, planned.status),
        cost_per_month=cost.per_month if cost else None,
        node_cost_per_month=cost.nodes_per_month if cost else None,
        currency=cost.currency if cost else None,
        pre_pull=pre_pull_of(planned),
        windows=windows_of(config.spec.schedules if config.spec else (), now),
        findings=finding_reports(gravest_first(unfilled + others) + unseen),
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
