"""What `plan` reports. As JSON, in camel case, every field here is public."""

from datetime import datetime
from typing import Literal

from bufferop.cli.output.report import (
    BudgetReport,
    FindingReport,
    GroupReport,
    LeftOut,
    ObservedReport,
    PrePullReport,
    Report,
    Window,
)


class GroupForecast(GroupReport, kw_only=True):
    create: int | None = 0
    """The pods that would be created before any cooldown ends."""
    delete: int | None = 0
    """The pods that would be deleted before any cooldown ends."""
    settles_at: int | None = 0
    """The size once the cooldowns have ended and the nodes have come."""


class CostRange(Report, kw_only=True):
    low: float
    """The cost with nodes that are no larger than their pods need."""
    high: float | None
    """The cost with nodes like today's, or null if some pods fit none of those."""


class WindowCost(Report, kw_only=True):
    name: str
    """The name of the schedule."""
    seconds: float
    """How long the window is open."""
    extra: float
    """What the whole window adds to the bill. It is negative for one that lowers a size."""


class CostForecast(Report, kw_only=True):
    currency: str | None
    """As in spec.pricing or --price."""
    per_month: float
    """What the room would cost in a month once it is held. New nodes are taken to be like today's,
    here and below."""
    per_month_before: float
    """What the room that is held now costs in a month."""
    per_month_over_schedules: float | None
    """The mean of perMonth over the recurring windows of the next four weeks."""
    nodes_per_month: float | None
    """The monthly cost of the nodes, new or not, that would exist only for placeholders."""
    extra_nodes_per_month: float | None
    """The monthly cost of the nodes that would be added."""
    per_month_range: CostRange | None = None
    """The range of perMonth, where Karpenter chooses the size of spare nodes."""
    extra_nodes_per_month_range: CostRange | None = None
    """The range of extraNodesPerMonth, where Karpenter chooses the nodes."""
    one_date_windows: list[WindowCost]
    """The windows that open once and are not over. perMonthOverSchedules leaves them out."""


class CostTotal(Report, kw_only=True):
    """The sums over the valid configs that have prices in one currency."""

    currency: str | None
    """As in spec.pricing or --price."""
    configs: int
    """How many valid configs have prices in this currency."""
    per_month: float
    """The sum of their perMonth."""
    per_month_before: float
    """The sum of their perMonthBefore."""
    per_month_over_schedules: float | None
    """The sum of their means over the schedules, if any has one."""
    nodes_per_month: float | None
    """The sum of their nodesPerMonth, or null if one of those is null."""
    extra_nodes_per_month: float | None
    """The sum of their extraNodesPerMonth, or null if one of those is null."""
    one_date_windows: float
    """The sum of what their windows that open once add."""


class BufferForecast(Report, kw_only=True):
    namespace: str
    """The namespace of the config."""
    name: str
    """The name of the config."""
    action: Literal["create", "update", "unchanged"]
    """What kubectl apply would do to the config."""
    valid: bool | None
    """Whether the operator would carry it out."""
    groups: list[GroupForecast]
    """The placeholders that are sized together."""
    learns_up_to: int | None = None
    """For an adaptive buffer that is still learning, its bufferPods.max. The groups are then only
    what it starts with, going by the pods that run now."""
    extra_nodes: int | None
    """An estimate of the nodes that the config adds."""
    freed_nodes: int | None
    """An estimate of the nodes that it leaves empty."""
    pods_without_node: int | None
    """Placeholders that fit no node like today's. No estimate includes their nodes."""
    node_size_chosen_by: Literal["Karpenter"] | None = None
    """It is set where the extra nodes need not be like today's."""
    cost: CostForecast | None
    """The cost, if there are prices."""
    observed: ObservedReport | None = None
    """Under observeOnly, what the config would do if it were live."""
    budget: BudgetReport | None = None
    """What has been spent of pricing.monthlyBudget."""
    pre_pull: PrePullReport | None
    """The images that would be pulled."""
    windows: list[Window]
    """One entry for each schedule."""
    findings: list[FindingReport]
    """Everything that would need attention."""
    left_out: list[LeftOut] = []  # noqa: RUF012 (msgspec copies it)
    """The figures that your credentials cannot show. It is empty if you have all rights."""


class PlanReport(Report, kw_only=True):
    time: datetime
    """The time that the plan is for."""
    items: list[BufferForecast]
    """One entry for each config in the files."""
    totals: list[CostTotal]
    """The costs of all configs, for each currency. A config with no cost is left out."""
    notes: list[str]
    """Sentences about what limits the plan."""
