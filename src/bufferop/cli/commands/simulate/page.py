"""`bufferop simulate --report`: one page, with no script and nothing to fetch."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from itertools import pairwise
from string import Template

from bufferop.cli.commands.simulate.charts import Axis, Chart, Point
from bufferop.cli.commands.simulate.output import figure, sections, summary, table
from bufferop.cli.commands.simulate.report import Result, SimulationReport
from bufferop.simulation.measurements import SLICES, Timeline

_SHADED = "<p>The shaded start is the warm-up, which no figure above includes.</p>"
_STEPS = 8
_UNITS = (("days", 24), ("hours", 1), ("minutes", 1 / 60))
_LEGENDS = {
    "config": "your configs, dashed to any fixed buffer of the same share",
    "fixed": "fixed sizes, in pods",
    "watermark": "watermarks, in percent",
}


def page(report: SimulationReport, timelines: Sequence[Timeline]) -> str:
    """There is a timeline for each result."""
    kinds = {each.kind for each in report.results}
    return Template(files(__package__).joinpath("page.html").read_text("utf-8")).substitute(
        summary=escape(" ".join(summary(report))),
        notes="".join(f"<p>{escape(note)}</p>" for note in report.notes),
        advice="".join(f"<li>{escape(each)}</li>" for each in report.advice),
        legend=" ".join(
            f'<span class="{kind}">&#9679;&nbsp;{words}</span>'
            for kind, words in _LEGENDS.items()
            if kind in kinds
        ),
        warmup=_SHADED if report.warmup_hours else "",
        curve=_curve(report.results),
        tables="\n".join(_table(*each) for each in sections(report)),
        timelines="\n".join(_timelines(report, timelines)),
    )


def _table(title: str, results: list[Result]) -> str:
    head, *rows = table(results)
    body = "\n".join(
        f'<tr class="{result.kind}">{_cells("td", row)}</tr>'
        for result, row in zip(results, rows, strict=True)
    )
    heading = f"<h3>{escape(title)}</h3>" if title else ""
    return f'{heading}<div class="wide"><table><tr>{_cells("th", head)}</tr>\n{body}</table></div>'


def _cells(tag: str, row: list[str]) -> str:
    return "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)


def _curve(results: Sequence[Result]) -> str:
    costs = [each.extra_node_hours for each in results]
    least = min(each.instant_start_percent for each in results)
    shares = Axis.linear("% of pods that start at once", min(least, 99), 100)
    chart = Chart(_cost_axis("node-hours over no buffer", costs), shares, 420)
    dots = [((x, each.instant_start_percent), each) for x, each in zip(costs, results, strict=True)]
    for kind in ("fixed", "watermark"):
        chart.line(_interpolated([at for at, each in dots if each.kind in ("none", kind)]), kind)
    for (cost, share), each in dots:
        if each.kind == "config" and each.fixed_extra_node_hours is not None:
            chart.line([(cost, share), (each.fixed_extra_node_hours, share)], "config gap")
    for at, each in reversed(dots):
        label = each.name.removeprefix(f"{each.kind} ")[:40]
        hint = f"{each.name}: {at[1]:g}% for {figure(at[0])} node-hours"
        chart.dot(at, each.kind, label, hint, above=each.kind == "watermark")
    return chart.svg()


def _interpolated(points: Sequence[Point]) -> Iterator[Point]:
    """What lies between two sizes is linear, which on a log scale is a curve."""
    for (x, y), (next_x, next_y) in pairwise(points):
        for part in (step / _STEPS for step in range(_STEPS + 1)):
            yield x + part * (next_x - x), y + part * (next_y - y)


def _cost_axis(title: str, costs: Sequence[float]) -> Axis:
    """A sweep spans powers of ten, and what matters is at its cheap end."""
    positive = sorted(cost for cost in costs if cost > 0)
    if len(positive) < 3 or positive[-1] < 30 * positive[1]:
        return Axis.linear(title, min(costs), max(costs))
    low, high = math.floor(math.log10(positive[1])), math.ceil(math.log10(positive[-1]))
    ticks = [0, *(10.0**power for power in range(low, high + 1))]
    if (saving := -min(costs)) > 0:
        ticks.insert(0, -(10.0 ** max(low, math.ceil(math.log10(saving)))))
    return Axis(f"{title}, on a log scale", ticks, lambda cost: math.asinh(cost / 10**low))


def _timelines(report: SimulationReport, timelines: Sequence[Timeline]) -> Iterator[str]:
    hours = report.hours + report.warmup_hours
    unit, size = next((each for each in _UNITS if hours >= 3 * each[1]), _UNITS[-1])
    length, warmup = hours / size, report.warmup_hours / size
    ticks = Axis.linear(unit, 0, length, ticks=10).ticks
    time = Axis(unit, [*(at for at in ticks if at < 0.96 * length), round(length, 1) or length])
    edges = [length * index / SLICES for index in range(SLICES + 1)]
    played = zip(report.results, timelines, strict=True)
    shown = [(result, each) for result, each in played if result.kind in ("config", "none")]

    def chart(title: str, low: float, high: float, least_step: float = 0) -> Chart:
        made = Chart(time, Axis.linear(title, low, high, ticks=3, least_step=least_step), 170)
        if warmup:
            made.box((0, -math.inf), (warmup, math.inf), "warmup", "warm-up")
        return made

    demand = timelines[0].demand
    load = chart("cores that workload pods request", min(demand), max(demand))
    load.line(zip(edges, demand, strict=False), "demand")
    yield load.svg()
    most_waiting = max(max(each.waited) for _, each in shown)
    for result, timeline in shown:
        yield f"<h3>{escape(result.name)}</h3>"
        if result.kind == "config":
            held = chart("cores in the buffer", 0, max(timeline.buffer))
            held.line(zip(edges, timeline.buffer, strict=False), "config")
            yield held.svg()
        misses = chart("pods that waited", 0, most_waiting, least_step=1)
        for index, waited in enumerate(timeline.waited):
            if waited:
                hint = f"{waited} of {timeline.started[index]}"
                misses.box((edges[index], 0), (edges[index + 1], waited), "waited", hint)
        yield misses.svg()
