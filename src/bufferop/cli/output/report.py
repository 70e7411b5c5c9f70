"""The parts that the commands' reports share. As JSON, every field is public."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import Struct

from bufferop.api.config import BufferConfig
from bufferop.api.runs import Runs
from bufferop.api.status import GroupStatus, Status
from bufferop.cluster.quantity import Resources, format_amount
from bufferop.cluster.snapshot import Snapshot
from bufferop.loader.document import Problem
from bufferop.planning.finding import Finding, Severity
from bufferop.planning.key import GroupKey
from bufferop.planning.plan import Plan
from bufferop.planning.rules.schedules import is_open, next_change
from bufferop.planning.sizing.cooldown import Wait
from bufferop.planning.templates.workload_pod import workload_of


class Report(Struct, rename="camel", kw_only=True):
    pass


class ValidationReport(Report, kw_only=True):
    configs: int
    """How many BufferConfigs were found."""
    valid: bool
    """Whether there is no error."""
    problems: list[Problem]
    """Every error and warning."""


class FindingReport(Report):
    reason: str
    """One of the reasons that a condition can have. Scripts can rely on it."""
    message: str
    """What is the case, and what to do about it."""
    severity: Severity
    """An `error` makes the config invalid, and `unfilled` keeps it from being Ready."""


def finding_reports(findings: Iterable[Finding]) -> list[FindingReport]:
    """Those that need attention."""
    told = dict.fromkeys(
        (each.reason.name, each.message, each.reason.severity) for each in findings
    )
    return [FindingReport(*each) for each in told if each[2] != "normal"]


class Window(Report, kw_only=True):
    name: str
    """The name of the schedule."""
    time_zone: str
    """The time zone of its start."""
    refill: bool
    """Whether the buffer refills while the window is open."""
    open: bool
    """Whether the window is open now."""
    until: datetime | None
    """When it next closes or opens, or null if that is not in sight."""


class Cooldown(Report, kw_only=True):
    direction: Literal["up", "down"]
    """Whether a rise or a fall is waiting."""
    until: datetime
    """When the cooldown ends."""


class GroupReport(Report, kw_only=True):
    type: Literal["buffer-pod", "node-anchor"]
    """The kind of placeholder."""
    anchor: Literal["spare", "hold"] | None
    """The kind of anchor."""
    pool: str | None
    """The entry of nodePools that the anchors are for."""
    domain: str | None
    """Under `per`, the zone or other domain that the group is in."""
    shape: int | None
    """The number of a learned shape. Shape 1 has none."""
    requests: dict[str, str]
    """What one placeholder requests, as quantities."""
    wanted: int
    """The size that the rules ask for now. In a plan, this and the next counts are as the operator
    would first see them."""
    target: int
    """The size that the cooldowns allow."""
    current: int
    """Pods that exist and are not terminating, Pending ones included."""
    ready: int
    """Pods that run on a usable node."""
    outdated: int
    """Pods of an earlier template that are still to be replaced."""
    used: int
    """Placeholders that real pods have used up, in a window that does not refill."""
    would_hold: int | None
    """Under observeOnly, the target that it would have if the config were live."""
    explanation: str
    """The arithmetic behind `wanted`."""
    cooldown: Cooldown | None
    """The cooldown that a change of size is waiting for."""

    @property
    def key(self) -> GroupKey:
        return GroupKey(self.type, self.anchor, self.pool, self.domain, self.shape)

    @property
    def desired(self) -> int:
        """As `GroupStatus.desired`."""
        return min(self.target, max(self.wanted, self.current))

    @property
    def is_idle(self) -> bool:
        """The buffer pods of a config that is all about anchors."""
        return not (self.anchor or self.requests or self.current)


def group_reports(planned: Plan) -> list[GroupReport]:
    unheld = {key: group.template.requests for key, group in planned.unheld.items()}
    return [
        group_report(status, plan.group.template.requests, plan.target.wait)
        if (plan := planned.groups.get(key := GroupKey.of(status)))
        else group_report(status, unheld.get(key, {}), None)
        for status in planned.status.groups
    ]


def group_report(status: GroupStatus, requests: Resources, wait: Wait | None) -> GroupReport:
    amounts = sorted(requests.items())
    return GroupReport(
        type=status.type,
        anchor=status.anchor,
        pool=status.pool,
        domain=status.domain,
        shape=status.shape,
        requests={name: format_amount(name, amount) for name, amount in amounts if amount},
        wanted=status.wanted,
        target=status.target,
        current=status.current,
        ready=status.ready,
        outdated=status.outdated or 0,
        used=status.used or 0,
        would_hold=status.would_hold,
        explanation=status.explanation,
        cooldown=Cooldown(direction=wait.direction, until=wait.until) if wait else None,
    )


class LeftOut(Report):
    """What cannot be told with these credentials."""

    keys: tuple[str, ...]
    """The keys of the item that are null or incomplete for this reason, such as extraNodes or
    groups.create. With `groups`, a whole group is missing."""
    figure: str
    """The missing figure, in words."""
    needs: list[str]
    """The rights that it needs."""


class PrePullReport(Report, kw_only=True):
    images: list[str]
    """The images that are pulled."""
    nodes: int
    """The nodes on which a placeholder runs."""
    warm_nodes: int
    """Those that had every image when the operator last reported."""
    failed_nodes: int
    """Those on which the last pull had failed by then."""


def pre_pull_of(of_config: Status) -> PrePullReport | None:
    if (status := of_config.pre_pull) is None:
        return None
    return PrePullReport(**status.model_dump(exclude={"failure"}, by_alias=False))


class ObservedReport(Report, kw_only=True):
    since: datetime
    """When these figures began."""
    starts: int
    """How many starts of workload pods they cover."""
    instant_percent: float | None
    """An estimate of the share of those that would have been instant."""
    actual_instant_percent: float | None
    """The share that was."""
    nodes_per_month: float | None
    """An estimate of what the buffer would add to the bill in a month."""


def observed_of(of_config: Status) -> ObservedReport | None:
    if (status := of_config.observed) is None:
        return None
    return ObservedReport(**status.model_dump(exclude={"spec_hash"}, by_alias=False))


class BudgetReport(Report, kw_only=True):
    monthly_budget: float
    """As in spec.pricing."""
    spent: float
    """What the buffer has added to the bill in the last 30 days. Under observeOnly it includes what
    the buffer would have added."""
    exhausted: bool
    """Whether too little is left for any placeholder."""
    unlimited_per_month: float | None
    """What the buffer would cost in a month with no budget."""


def budget_of(of_config: Status) -> BudgetReport | None:
    if (status := of_config.budget) is None or status.monthly_budget is None:
        return None
    return BudgetReport(
        monthly_budget=status.monthly_budget,
        spent=status.spent,
        exhausted=bool(status.exhausted),
        unlimited_per_month=status.unlimited.nodes_per_month if status.unlimited else None,
    )


def windows_of(config: BufferConfig, snapshot: Snapshot, now: datetime) -> list[Window]:
    schedules = list(config.spec.schedules if config.spec else ())
    job = config.spec.buffer_pods.workload if config.spec else None
    if job and (found := workload_of(config, snapshot)) and found.runs:
        schedules.append(Runs.of(*found.runs, job.lead_time))
    return [
        Window(
            name=each.name,
            time_zone=each.time_zone or "UTC",
            refill=each.refill is not False,
            open=is_open(each, now),
            until=next_change(each, now),
        )
        for each in schedules
    ]
