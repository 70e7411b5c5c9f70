"""What a sweep shows, in sentences. All of it goes by the node-hours added to no buffer's."""

from collections.abc import Iterator

from bufferop.cli.commands.simulate.layout import pool_in_words
from bufferop.cli.commands.simulate.output import figure, has_sweep
from bufferop.cli.commands.simulate.report import Result, SimulationReport

_GOALS = (90, 95, 99)


def advice_on(report: SimulationReport) -> list[str]:
    if not has_sweep(report.results):
        return []
    configs = [each for each in _trusted(report.results) if each.kind == "config"]
    advice = [_verdict(each, report) for each in configs]
    for pool in report.pools:
        where = f"Pool {pool_in_words(pool.name)}: " * (len(report.pools) > 1)
        advice += [where + each for each in _cheapest(_trusted(pool.results)) if pool.pods]
    return advice


def _trusted(results: list[Result]) -> list[Result]:
    """What reached the cap would have cost more than it shows."""
    return [each for each in results if not each.hit_node_cap]


def _verdict(config: Result, report: SimulationReport) -> str:
    in_each = " in each pool" * (len(report.pools) > 1)
    ours, fixed = config.extra_node_hours, config.fixed_extra_node_hours
    head = f"{config.name} adds {figure(ours)} node-hours for {config.instant_start_percent:.1f}%"
    if fixed is None:
        return f"{head}, which no fixed size of the sweep reaches{in_each}."
    if abs(ours - fixed) <= (report.margin_node_hours or 0):
        verdict = "a tie"
    else:
        verdict = f"{config.name if ours < fixed else 'the fixed buffer'} is cheaper"
    return f"{head}, and a fixed buffer {figure(fixed)} for the same share{in_each}: {verdict}."


def _cheapest(results: list[Result]) -> Iterator[str]:
    for goal in _GOALS:
        if reaching := [each for each in results if each.instant_start_percent >= goal]:
            best = min(reaching, key=lambda each: each.extra_node_hours)
            added = figure(best.extra_node_hours)
            yield f"The cheapest to reach {goal}% is {best.name}, which adds {added} node-hours."
        else:
            yield f"Nothing reaches {goal}%. Pods may be larger than the buffer pod."
            return
