"""`bufferop simulate`, for people."""

from collections.abc import Iterator

from bufferop.cli.commands.simulate.layout import pool_in_words
from bufferop.cli.commands.simulate.report import PoolReport, Result, SimulationReport
from bufferop.cli.output.text import columns, counted, printable, shape_in_words


def simulation_table(report: SimulationReport) -> str:
    lines = summary(report)
    for title, results in sections(report):
        lines += ["", title] if title else [""]
        lines.append(columns(table(results), numbers_from=1).rstrip())
    if report.advice:
        lines += ["", *map(printable, report.advice)]
    return "\n".join([*lines, *(f"\n{printable(note)}" for note in report.notes)]) + "\n"


def summary(report: SimulationReport) -> list[str]:
    warmup = f", after a warm-up of {report.warmup_hours:g} h" if report.warmup_hours else ""
    size = f" of {shape_in_words(report.node)}" if report.node else ""
    sentences = [
        f"{counted(report.pods, 'pod')} in {figure(report.hours)} h{warmup}.",
        f"Nodes{size} take {report.node_ready_seconds:g} s.",
    ]
    if report.sweep_shape is not None:
        sentences.append(f"The sweep's pods have {shape_in_words(report.sweep_shape)}.")
    if report.margin_node_hours is not None:
        margin = figure(report.margin_node_hours)
        sentences.append(
            f"Means of {report.seeds} packings. A difference within {margin} node-hours is a tie."
        )
    return sentences


def sections(report: SimulationReport) -> Iterator[tuple[str, list[Result]]]:
    """The title and the results of each table."""
    if len(report.pools) == 1:
        yield "", report.results
        return
    in_each = " A size of the sweep is that of each pool's buffer." * has_sweep(report.results)
    yield f"All {len(report.pools)} pools.{in_each}", report.results
    for pool in report.pools:
        yield _title(pool), pool.results


def has_sweep(results: list[Result]) -> bool:
    return any(each.kind == "fixed" for each in results)


def _title(pool: PoolReport) -> str:
    name, pods = pool_in_words(pool.name), counted(pool.pods, "pod")
    shape = (
        f" The sweep's pods have {shape_in_words(pool.sweep_shape)}." if pool.sweep_shape else ""
    )
    return f"Pool {name}: {pods}, on nodes of {shape_in_words(pool.node)}.{shape}"


def table(results: list[Result]) -> list[list[str]]:
    """The head, and a row for each result."""
    head = ["NAME", "INSTANT", "WAIT P90", "P99", "MAX", "NODE H", "EXTRA"]
    is_compared = has_sweep(results)
    head += ["VS FIXED", "BUFFER CORE H"] if is_compared else ["BUFFER CORE H"]
    first = results[0]
    if first.cost is not None:
        head += [f"COST {first.currency or ''}".strip(), "EXTRA/MONTH"]
    return [head, *(_row(each, is_compared) for each in results)]


def _row(result: Result, is_compared: bool) -> list[str]:
    waits = result.wait_seconds
    row = [
        result.name,
        f"{result.instant_start_percent:.1f}%",
        *(f"{seconds:.0f} s" for seconds in (waits.p90, waits.p99, waits.max)),
        figure(result.node_hours),
        figure(result.extra_node_hours),
    ]
    if is_compared:
        row.append("-" if result.ratio_to_fixed is None else f"{result.ratio_to_fixed:.2f}")
    row.append(figure(result.buffer_core_hours))
    if result.cost is not None:
        row += [figure(result.cost), figure(result.extra_cost_per_month or 0)]
    return row


def figure(number: float) -> str:
    return f"{number:z,.0f}" if abs(number) >= 100 or not number else f"{number:.3g}"
