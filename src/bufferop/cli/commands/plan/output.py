"""`bufferop plan`, for people."""

from collections.abc import Collection
from datetime import datetime, timedelta

from rich.console import Console
from rich.text import Text

from bufferop.cli.commands.plan.report import (
    BufferForecast,
    CostForecast,
    CostRange,
    CostTotal,
    GroupForecast,
    PlanReport,
)
from bufferop.cli.output.sheet import Sheet, node_cost, shape_and_pool, span
from bufferop.cli.output.text import counted
from bufferop.status.statistics import money


def plan_text(report: PlanReport, console: Console) -> Text:
    sheet = Sheet(console)
    for each in report.items:
        _add_buffer(sheet, each, report.time)
    if len(report.items) > 1 and report.totals:
        _add_totals(sheet, report)
    for note in report.notes:
        sheet.heading(note)
    return sheet.text


def _add_buffer(sheet: Sheet, buffer: BufferForecast, now: datetime) -> None:
    verdict = ("invalid", "red") if buffer.valid is False else (buffer.action, "green")
    sheet.heading((f"{buffer.namespace}/{buffer.name}", "bold"), "  ", verdict)
    for group in buffer.groups:
        if not (group.is_idle and len(buffer.groups) > 1):
            _add_group(sheet, group, now)
    if buffer.valid and buffer.learns_up_to is not None:
        follows = "this is only its start; it follows the pods that come"
        bound = ", and no budget bounds its cost" * (not (buffer.budget or buffer.observed))
        sheet.row("learning", f"{follows}, up to {counted(buffer.learns_up_to, 'pod')}{bound}")
    currency = buffer.cost.currency if buffer.cost else None
    sheet.observed(buffer.observed, currency, now)
    if buffer.valid and not (buffer.observed and buffer.cost):
        if buffer.extra_nodes is not None:
            sheet.row("nodes", _nodes(buffer))
        if not any("cost" in each.keys for each in buffer.left_out):
            _add_cost(sheet, buffer)
    sheet.budget(buffer.budget, currency, observes=buffer.observed is not None)
    sheet.images(buffer.pre_pull)
    sheet.windows(buffer.windows, now)
    sheet.findings(buffer.findings)
    sheet.left_out(buffer.left_out)


def _add_group(sheet: Sheet, group: GroupForecast, now: datetime) -> None:
    if group.create is None or group.delete is None or group.settles_at is None:
        sizes = f"{group.current} now, {group.wanted} wanted", "bold"
        sheet.group(group, sizes, shape_and_pool(group))
        return
    writes = {"delete": group.delete, "create": group.create}
    steps = ", ".join(f"{verb} {pods}" for verb, pods in writes.items() if pods)
    after = group.current + group.create - group.delete
    if group.would_hold is not None:
        steps = ", and ".join(filter(None, [steps, f"if live it would hold {group.would_hold}"]))
    change = (f"{group.current} -> {after}", "bold")
    sheet.group(group, change, f"{shape_and_pool(group)}: {steps or 'no change'}")
    if group.cooldown is not None:
        length = span(group.cooldown.until - now)
        sheet.row("cooldown", f"for {length}, and then {group.settles_at}")
    elif group.create and group.settles_at > group.wanted:
        sheet.row("", f"It ends at {group.settles_at}, as the extra nodes are counted too.")


def _nodes(buffer: BufferForecast) -> str:
    words = [f"about {counted(buffer.extra_nodes, 'extra node')}"] if buffer.extra_nodes else []
    if words and buffer.node_size_chosen_by:
        words[0] += ", if like today's"
    if buffer.freed_nodes:
        words.append(
            f"about {counted(buffer.freed_nodes, 'node')} left empty, for the autoscaler to remove"
        )
    if buffer.pods_without_node:
        words.append(f"unknown for {counted(buffer.pods_without_node, 'pod')}")
    words = words or ["no extra node"]
    if buffer.node_size_chosen_by:
        words.append(f"the size is {buffer.node_size_chosen_by}'s choice")
    return "; ".join(words)


def _add_cost(sheet: Sheet, buffer: BufferForecast) -> None:
    if (cost := buffer.cost) is None:
        sheet.row(
            "cost", ("unknown; set spec.pricing, or pass --price cpu=0.05,memory=0.005", "dim")
        )
        return

    def monthly(amount: float, within: CostRange | None = None) -> str:
        if within is None or within.low == within.high:
            return f"{money(amount, cost.currency)} a month"
        if within.high is None:
            return f"at least {monthly(within.low)}"
        return f"{money(within.low, None)} to about {monthly(within.high)}"

    before = f", from {money(cost.per_month_before, None)}" if cost.per_month_before else ""
    sheet.row(
        "cost",
        (monthly(cost.per_month, cost.per_month_range), "bold"),
        f" for the room that is held{before}",
    )
    if cost.per_month_over_schedules is not None:
        sheet.row("", f"{monthly(cost.per_month_over_schedules)}, averaged over the schedules")
    if cost.extra_nodes_per_month or cost.extra_nodes_per_month_range:
        extra = monthly(cost.extra_nodes_per_month or 0, cost.extra_nodes_per_month_range)
        sheet.row("", f"{extra} for the extra nodes in full")
    _add_node_cost(sheet, cost, [buffer])
    for window in cost.one_date_windows:
        length = span(timedelta(seconds=window.seconds))
        sheet.row("", f"{_once(window.extra, cost.currency)}, for the {length} of {window.name}")


def _add_node_cost(
    sheet: Sheet, cost: CostForecast | CostTotal, buffers: Collection[BufferForecast]
) -> None:
    """Left out where it would repeat the extra nodes, or where some pods' nodes are unknown."""
    if cost.nodes_per_month is None:
        return
    repeats = cost.nodes_per_month and cost.nodes_per_month == cost.extra_nodes_per_month
    if not (repeats or any(each.pods_without_node for each in buffers)):
        words = node_cost(cost.nodes_per_month, cost.currency)
        sheet.row("", f"in all, {words}" if cost.extra_nodes_per_month else words)


def _add_totals(sheet: Sheet, report: PlanReport) -> None:
    sheet.heading(("Total", "bold"))
    for total in report.totals:
        priced = [
            each for each in report.items if each.cost and each.cost.currency == total.currency
        ]
        _add_total(sheet, total, priced)
    if left_out := len(report.items) - sum(each.configs for each in report.totals):
        sheet.row("left out", f"{counted(left_out, 'config')}, invalid or with no cost")
    if any(each.cost and each.node_size_chosen_by for each in report.items):
        sheet.row("", "This is for new nodes like today's.")


def _add_total(sheet: Sheet, total: CostTotal, buffers: Collection[BufferForecast]) -> None:
    def monthly(amount: float) -> str:
        return f"{money(amount, total.currency)} a month"

    before = f", from {money(total.per_month_before, None)}" if total.per_month_before else ""
    held = f" for the room of {counted(total.configs, 'config')}{before}"
    sheet.row("cost", (monthly(total.per_month), "bold"), held)
    if total.per_month_over_schedules is not None:
        sheet.row("", f"{monthly(total.per_month_over_schedules)}, averaged over the schedules")
    if total.extra_nodes_per_month:
        sheet.row("", f"{monthly(total.extra_nodes_per_month)} for the extra nodes in full")
    _add_node_cost(sheet, total, buffers)
    if total.one_date_windows:
        sheet.row("", f"{_once(total.one_date_windows, total.currency)}, for windows on one date")


def _once(extra: float, currency: str | None) -> str:
    return f"{money(abs(extra), currency)} {'less' if extra < 0 else 'more'}, once"
