"""`bufferop status`, for people."""

from datetime import datetime

from rich.console import Console
from rich.text import Text

from bufferop.cli.commands.status.report import BufferStatus, Learning, StatusReport
from bufferop.cli.output.report import GroupReport
from bufferop.cli.output.sheet import Part, Sheet, node_cost, shape_and_pool, span
from bufferop.cli.output.text import counted, shape_in_words
from bufferop.status.statistics import money

_BAR_WIDTH = 20


def status_text(report: StatusReport, console: Console) -> Text:
    sheet = Sheet(console)
    if report.leader.is_missing:
        sheet.heading(("No leader", "bold red"), f": {report.leader.message}")
    elif report.leader.state == "Unknown":
        sheet.heading((f"Leader unknown: {report.leader.message}", "dim"))
    if report.items and report.missing_rights:
        rights = ", or ".join(report.missing_rights)
        sheet.heading((f"As the operator stored it: these credentials may not {rights}.", "dim"))
    for each in report.items:
        _add_buffer(sheet, each, report.time)
    if len(report.items) > 1 and report.totals:
        _add_totals(sheet, report)
    said = {finding.message for each in report.items for finding in each.findings}
    for orphans in report.orphans:
        if orphans.message not in said:
            sheet.heading((orphans.namespace, "bold"), "  ", ("Orphaned", "yellow"))
            sheet.row("warning", orphans.message)
    return sheet.text


def _add_buffer(sheet: Sheet, buffer: BufferStatus, now: datetime) -> None:
    is_well = buffer.ready and buffer.reason != "BudgetSpent"
    colour = "green" if is_well else "red" if buffer.reason == "Invalid" else "yellow"
    sheet.heading((f"{buffer.namespace}/{buffer.name}", "bold"), "  ", (buffer.reason, colour))
    for group in buffer.groups:
        if group.is_idle and len(buffer.groups) > 1:
            continue
        if group.would_hold is not None:
            sheet.group(group, (f"would hold {group.would_hold}", "bold"), shape_and_pool(group))
            continue
        outdated = f", {group.outdated} outdated" if group.outdated else ""
        figures = f"  {group.ready}/{group.desired}{shape_and_pool(group)}{outdated}"
        sheet.group(group, *_bar(group, sheet.console), figures)
        if (cooldown := group.cooldown) is not None:
            left, verb = span(cooldown.until - now), "is" if group.wanted == 1 else "are"
            sheet.row(
                "cooldown",
                f"stays at {group.desired} for {left}, although {group.wanted} {verb} wanted"
                if group.desired != group.wanted
                else f"{group.wanted} {verb} held, and a rise to {group.target} or fewer needs no"
                f" cooldown for {left}",
            )
    if buffer.adaptive is not None:
        sheet.row("achieved", _achieved(buffer.adaptive, observes=buffer.observed is not None))
        if better := buffer.adaptive.better_shape:
            sheet.row("shape", f"{shape_in_words(better)} would suit the pods that start better")
    if buffer.room_for_pods is not None:
        pods = counted(buffer.room_for_pods, "more pod")
        sheet.row("room", f"{pods} could start now")
    if buffer.cost_per_month is not None:
        _add_cost(sheet, buffer.cost_per_month, buffer.node_cost_per_month or 0, buffer.currency)
    sheet.observed(buffer.observed, buffer.currency, now)
    sheet.budget(buffer.budget, buffer.currency, observes=buffer.observed is not None)
    sheet.images(buffer.pre_pull)
    sheet.windows(buffer.windows, now)
    sheet.findings(buffer.findings)
    sheet.left_out(buffer.left_out)


def _add_totals(sheet: Sheet, report: StatusReport) -> None:
    priced = sum(total.configs for total in report.totals)
    lacking = (
        f", and {len(report.items) - priced} with no cost" if priced < len(report.items) else ""
    )
    sheet.heading(("Total", "bold"), f"  {counted(priced, 'config')}{lacking}")
    for total in report.totals:
        _add_cost(sheet, total.cost_per_month, total.node_cost_per_month, total.currency)


def _add_cost(sheet: Sheet, room: float, nodes: float, currency: str | None) -> None:
    sheet.row("cost", f"{money(room, currency)} a month")
    sheet.row("", node_cost(nodes, currency))


def _achieved(adaptive: Learning, *, observes: bool) -> str:
    share, started = adaptive.achieved_percent, "would have started" if observes else "started"
    so_far = "no pod has started yet" if share is None else f"{share:g}% of pods {started} at once"
    learning = "; still learning" if adaptive.learning else ""
    return f"{so_far}, for a goal of {adaptive.goal_percent:g}%{learning}"


def _bar(group: GroupReport, console: Console) -> list[Part]:
    """Running, on their way, and missing. It looks full or empty only when it is."""

    def cells(pods: int) -> int:
        if pods <= 0 or pods >= group.desired:
            return _BAR_WIDTH if pods > 0 else 0
        return min(max(round(_BAR_WIDTH * pods / group.desired), 1), _BAR_WIDTH - 1)

    is_plain = not console.is_terminal or console.options.ascii_only
    full, coming, missing = "#+." if is_plain else "█▒·"
    ready, current = cells(group.ready), cells(group.current)
    return [
        (full * ready, "green"),
        (coming * (current - ready), "yellow"),
        (missing * (_BAR_WIDTH - current), "dim"),
    ]
