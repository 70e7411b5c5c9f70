"""What `plan` reports. As JSON, in camel case, every field here is public."""

from datetime import datetime
from typing import Literal

from bufferop.cli.output.report import (
    FindingReport,
    GroupReport,
    LeftOut,
    PrePullReport,
    Report,
    Window,
)


class GroupForecast(GroupReport, kw_only=True):
    create: int | None = 0
    delete: int | None = 0
    settles_at: int | None = 0
    """The size once the cooldowns have ended and the nodes have come."""


class CostRange(Report, kw_only=True):
    low: float
    """With nodes that are no larger than their pods need."""
    high: float | None
    """With nodes like those that exist, or None if some pods fit none of those."""


class WindowCost(Report, kw_only=True):
    name: str
    seconds: float
    extra: float
    """What the whole window adds to the bill. It is negative for one that lowers a size."""


class CostForecast(Report, kw_only=True):
    currency: str | None
    per_month: float
    per_month_before: float
    per_month_over_schedules: float | None
    nodes_per_month: float | None
    """The nodes, new or not, that will exist only for its placeholders."""
    extra_nodes_per_month: float | None
    per_month_range: CostRange | None = None
    extra_nodes_per_month_range: CostRange | None = None
    """Each range is None unless Karpenter's choice of nodes bears on the figure."""
    one_date_windows: list[WindowCost]
    """Those that are not over. The average over the schedules leaves them out."""


class CostTotal(Report, kw_only=True):
    """The sums over the valid configs that have prices in one currency."""

    currency: str | None
    configs: int
    per_month: float
    per_month_before: float
    per_month_over_schedules: float | None
    nodes_per_month: float | None
    extra_nodes_per_month: float | None
    one_date_windows: float


class BufferForecast(Report, kw_only=True):
    namespace: str
    name: str
    action: Literal["create", "update", "unchanged"]
    valid: bool | None
    groups: list[GroupForecast]
    extra_nodes: int | None
    freed_nodes: int | None
    pods_without_node: int | None
    """Those for which no node like the existing ones would do. No estimate includes their nodes."""
    node_size_chosen_by: Literal["Karpenter"] | None = None
    """Set where the extra nodes need not be like those that exist."""
    cost: CostForecast | None
    pre_pull: PrePullReport | None
    windows: list[Window]
    findings: list[FindingReport]
    left_out: list[LeftOut] = []  # noqa: RUF012 (msgspec copies it)
    """Names each figure above that is None for lack of a right."""


class PlanReport(Report, kw_only=True):
    time: datetime
    items: list[BufferForecast]
    totals: list[CostTotal]
    notes: list[str]
