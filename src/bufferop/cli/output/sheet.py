"""Labelled rows under headings: wrapped and coloured on a terminal, one to a line in a pipe."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from rich.console import Console
from rich.text import Text

from bufferop.cli.output.report import (
    BudgetReport,
    FindingReport,
    GroupReport,
    LeftOut,
    ObservedReport,
    PrePullReport,
    Window,
)
from bufferop.cli.output.text import counted, printable, shape_in_words
from bufferop.planning.finding import some
from bufferop.planning.key import in_domain
from bufferop.status.statistics import money

Part = str | tuple[str, str]
"""Text, or text and its style."""

_LABEL_WIDTH = 15
_WIDEST = 120
_SEVERITIES = {"error": "red", "unfilled": "yellow", "warning": "yellow"}
_LABELS = {None: "buffer pods", "spare": "spare nodes", "hold": "held nodes"}


class Sheet:
    def __init__(self, console: Console) -> None:
        self.console = console
        self._lines: list[Text] = []

    @property
    def text(self) -> Text:
        return Text("\n").join(self._lines)

    def heading(self, *parts: Part) -> None:
        if self._lines:
            self._lines.append(Text())
        self._add(Text(), parts)

    def row(self, label: str, *parts: Part) -> None:
        self._add(Text.assemble((f"  {label}".ljust(_LABEL_WIDTH), "dim")), parts)

    def group(self, group: GroupReport, *parts: Part) -> None:
        self.row(_LABELS[group.anchor], *parts)
        self.row("", (group.explanation, "dim"))

    def windows(self, windows: Iterable[Window], now: datetime) -> None:
        """Those that are open, and the next to open."""
        coming = []
        for each in windows:
            if each.open:
                until = f" until {moment(each.until, now, each.time_zone)}" if each.until else ""
                self.row(
                    "window",
                    f"{each.name} is open{until}",
                    ", and does not refill" * (not each.refill),
                )
            elif each.until is not None:
                coming.append((each.until, each.name, each.time_zone))
        if coming:
            start, name, zone = min(coming)
            self.row("next window", f"{name} opens {moment(start, now, zone)}")

    def images(self, pre_pull: PrePullReport | None) -> None:
        if pre_pull is not None and pre_pull.images:
            nodes = f"{pre_pull.warm_nodes} of {counted(pre_pull.nodes, 'node')}"
            self.row("images", f"{nodes} warm with {some(pre_pull.images)}")

    def observed(
        self, observed: ObservedReport | None, currency: str | None, now: datetime
    ) -> None:
        if observed is None:
            return
        would, did = observed.instant_percent, observed.actual_instant_percent
        if would is not None and did is not None:
            seen = f"{counted(observed.starts, 'pod')} in {span(now - observed.since)}"
            share = f"{would:.1f}% would have started at once", "bold"
            self.row("if live", share, f", and {did:.1f}% did, of {seen}")
        else:
            self.row("if live", "no pod has started yet to judge it by")
        if (cost := observed.nodes_per_month) is not None:
            self.row("", (f"about {money(cost, currency)} a month", "bold"), " for added nodes")

    def budget(self, budget: BudgetReport | None, currency: str | None, *, observes: bool) -> None:
        if budget is not None:
            spent = f"{money(budget.spent, None)} of {money(budget.monthly_budget, currency)}"
            self.row("budget", f"{spent} {'would have been ' * observes}spent in the last 30 days")
            if (cost := budget.unlimited_per_month or 0) > budget.monthly_budget:
                self.row(
                    "", f"without it, the buffer would cost about {money(cost, currency)} a month"
                )

    def findings(self, findings: Iterable[FindingReport]) -> None:
        for each in findings:
            self.row(each.severity, (each.reason, _SEVERITIES[each.severity]), f": {each.message}")

    def left_out(self, gaps: Iterable[LeftOut]) -> None:
        by_rights: dict[str, list[str]] = {}
        for each in gaps:
            by_rights.setdefault(", and to ".join(each.needs), []).append(each.figure)
        for rights, figures in by_rights.items():
            self.row("left out", f"For lack of the right to {rights}:")
            for figure in figures:
                self.row("", (f"{figure}.", "dim"))

    def _add(self, lead: Text, parts: Iterable[Part]) -> None:
        styled = (each if isinstance(each, tuple) else (each, "") for each in parts)
        body = Text.assemble(*((printable(words), style) for words, style in styled))
        width = max(20, min(self.console.width, _WIDEST) - len(lead))
        for line in body.wrap(self.console, width) if self.console.is_terminal else [body]:
            line.rstrip()
            self._lines.append(lead + line)
            lead = Text(" " * len(lead))


def shape_and_pool(group: GroupReport) -> str:
    """What follows the number of a group's pods."""
    shape = f" ({shape_in_words(group.requests)} each)" if group.requests else ""
    return shape + (f" in pool {group.pool}" if group.pool else "") + in_domain(group.domain)


def new_console() -> Console:
    return Console(highlight=False, markup=False, emoji=False, soft_wrap=True)


def node_cost(amount: float, currency: str | None) -> str:
    if not amount:
        return "no node exists only for placeholders"
    return f"about {money(amount, currency)} a month for nodes that exist only for placeholders"


def moment(time: datetime, now: datetime, zone: str = "UTC") -> str:
    """As in `Mon 08:30 Asia/Shanghai, in 2d 3h`."""
    day = "%a" if time - now < timedelta(days=6) else "%Y-%m-%d"
    return f"{time.astimezone(ZoneInfo(zone)):{day} %H:%M} {zone}, in {span(time - now)}"


def span(length: timedelta) -> str:
    """Its largest unit and the next."""
    left, figures = max(0, round(length.total_seconds())), list[str]()
    for unit, seconds in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        count, left = divmod(left, seconds)
        if count or figures:
            figures.append(f"{count}{unit}" if count else "")
    return " ".join(figures[:2]).strip() or "0s"
