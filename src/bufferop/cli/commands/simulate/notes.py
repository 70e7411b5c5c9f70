"""What a reader should know before trusting the figures of `simulate`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta

from bufferop.api.runs import Runs
from bufferop.api.schedule import Schedule
from bufferop.cli.commands.simulate.workers import Played
from bufferop.cli.output.text import counted
from bufferop.cluster.quantity import MEMORY, TINY_MEMORY
from bufferop.cluster.workload_kind import CRON_JOB
from bufferop.planning.rules.schedules import is_open
from bufferop.simulation.scenario import Scenario
from bufferop.simulation.trace import A_MONDAY, Trace
from bufferop.status.statistics import money

_HOUR = 3600
_DAY = 24 * _HOUR
# With fewer, a share of 99% rests on under five misses.
_ENOUGH_STARTS = 500
_LIKE_GPUS = re.compile(r"gpu|nvidia|accelerator|(?<![a-z])tpu")


def notes_on(scenario: Scenario, played: list[Played], oversized: int) -> list[str]:
    return [
        *_on_reading(scenario.trace, oversized),
        *_on_constraints(scenario),
        *_on_length(scenario),
        *_on_configs(scenario, played),
        *_on_workloads(scenario.trace, played),
        *_on_spending(scenario, played),
    ]


def _on_reading(trace: Trace, oversized: int) -> Iterator[str]:
    if oversized:
        yield f"Left out, as larger than the node: {counted(oversized, 'pod')}."
    if tiny := sum(0 < pod.requests.get(MEMORY, 0) < TINY_MEMORY for pod in trace.pods):
        yield f"Memory under 1Mi, as a number with no unit is bytes: {counted(tiny, 'pod')}."
    if ignored := [repr(name[:40]) for name in trace.ignored_columns if _LIKE_GPUS.search(name)]:
        yield (
            f"Ignored, although it looks like GPUs: {', '.join(ignored[:5])}. To replay GPUs, put"
            " their count in a column named gpu, and add gpu to --node."
        )


def _on_constraints(scenario: Scenario) -> Iterator[str]:
    if percent := constrained_percent(scenario):
        kinds = Counter(name for each in _constraints_of_starts(scenario) for name in each)
        counts = ", ".join(f"{name} {count:,}" for name, count in kinds.most_common())
        yield (
            f"{percent:.3g}% of the measured pods have constraints that a replay leaves out"
            f" ({counts}). In the cluster they may wait where they start at once here."
        )


def constrained_percent(scenario: Scenario) -> float | None:
    if not scenario.trace.marks_constraints:
        return None
    starts = _constraints_of_starts(scenario)
    return 100 * sum(map(bool, starts)) / len(starts)


def _constraints_of_starts(scenario: Scenario) -> list[tuple[str, ...]]:
    pods, warmup = scenario.trace.pods, scenario.warmup
    return [pod.constraints for pod in pods if pod.created is not None and pod.created >= warmup]


def _on_length(scenario: Scenario) -> Iterator[str]:
    seconds, starts = scenario.trace.length - scenario.warmup, len(_constraints_of_starts(scenario))
    if seconds < _DAY or starts < _ENOUGH_STARTS:
        yield (
            f"The trace is too short to size a buffer by: it measures {counted(starts, 'start')}"
            f" in {seconds / _HOUR:.3g} h. Record at least a day and {_ENOUGH_STARTS} starts after"
            " the warm-up, and better a week."
        )


def _on_configs(scenario: Scenario, played: list[Played]) -> Iterator[str]:
    specs = [spec for each in played for spec in each.candidate.specs]
    if scenario.trace.start == A_MONDAY and any(
        spec.schedules or spec.buffer_pods.has_runs for spec in specs
    ):
        yield "The trace has no dates, so schedules start on a Monday at 00:00 UTC. Pass --start."
    yield from _on_dates(scenario, (each for spec in specs for each in spec.schedules))
    if scenario.warmup < _DAY and any(spec.strategy == "adaptive" for spec in specs):
        yield "An adaptive buffer is measured here while it still learns. Pass --warmup 48h."
    if capped := [each.candidate.name for each in played if each.hit_node_cap]:
        yield (
            f"Reached the cap of {counted(played[0].node_cap, 'node')}: {', '.join(capped)}."
            " No more were added, so the cost is too low and pods may have waited for that."
            " Check --node, and any size that grows with the nodes."
        )
    baseline = next(each for each in played if each.candidate.kind == "none")
    if never_started := round(baseline.mean(lambda run: run.never_started)):
        yield (
            f"With no buffer, {counted(never_started, 'pod')} ended before a node came."
            " Such a pod has missed, and its wait is cut short."
        )


def _on_workloads(trace: Trace, played: list[Played]) -> Iterator[str]:
    for workload in dict.fromkeys(w for each in played for w in each.candidate.workloads):
        pods = [trace.pods[index] for index in workload.pods]
        yield f"Taken for {workload.title}, by their names: {counted(len(pods), 'pod')}."
        if workload.kind != CRON_JOB:
            continue
        if workload.runs is None:
            yield f"{workload.title} is suspended, so no room is made for it."
            continue
        runs = Runs.of(*workload.runs, lead_time="1m")
        times = (trace.start + timedelta(seconds=p.created) for p in pods if p.created is not None)
        if not any(is_open(runs, each) for each in times):
            yield (
                f"No pod of {workload.title} was created as a run was due. Check its schedule and"
                " timeZone, and --start."
            )


def _on_spending(scenario: Scenario, played: list[Played]) -> Iterator[str]:
    if observed := [name for each in played for name in each.candidate.observed]:
        yield f"Replayed as if live, although observeOnly is set: {', '.join(observed)}."
    budgets = [
        f"{each.candidate.name} ({money(spec.pricing.monthly_budget, spec.pricing.currency)})"
        for each in played
        for spec in each.candidate.specs
        if spec.pricing and spec.pricing.monthly_budget is not None
    ]
    if budgets:
        shorter = (
            " The trace is shorter than 30 days, so a month's budget may be spent in it, and the"
            " cost per month may then be above the budget."
        ) * (scenario.trace.length < 30 * _DAY)
        yield f"Kept to a monthlyBudget that starts unspent: {', '.join(budgets)}.{shorter}"


def _on_dates(scenario: Scenario, schedules: Iterable[Schedule]) -> Iterator[str]:
    trace = scenario.trace
    first, last = (trace.start + timedelta(seconds=s) for s in (scenario.warmup, trace.length))
    missed = {
        each.name
        for each in schedules
        if (window := each.only_window) and not (window[0] < last and first < window[1])
    }
    if missed:
        yield (
            f"Not open in the measured time, {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC:"
            f" window {', '.join(sorted(missed))}. Pass a --start before its date."
        )
