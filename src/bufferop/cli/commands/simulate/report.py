"""What `simulate` reports. As JSON, in camel case, every field here is public."""

from datetime import datetime

from msgspec import Struct

from bufferop.api.spec import Pricing
from bufferop.cli.commands.simulate.candidates import Kind
from bufferop.cli.commands.simulate.notes import constrained_percent, notes_on
from bufferop.cli.commands.simulate.workers import Played
from bufferop.simulation.comparison import fixed_extra_hours, margin_of, ratio_to_fixed
from bufferop.simulation.measurements import Waits
from bufferop.simulation.replay import Scenario
from bufferop.status.statistics import HOURS_PER_MONTH, monthly

_HOUR = 3600


class Result(Struct, rename="camel", kw_only=True):
    name: str
    kind: Kind
    instant_start_percent: float
    waited_pods: int
    never_started_pods: int
    wait_seconds: Waits
    node_hours: float
    extra_node_hours: float
    fixed_extra_node_hours: float | None
    ratio_to_fixed: float | None
    hit_node_cap: bool
    buffer_core_hours: float
    currency: str | None
    cost: float | None
    extra_cost_per_month: float | None


class SimulationReport(Struct, rename="camel", kw_only=True):
    start: datetime
    hours: float
    """After the warm-up, as is every figure."""
    warmup_hours: float
    node: dict[str, str]
    node_ready_seconds: float
    pods: int
    oversized_pods: int
    constrained_percent: float | None
    seeds: int
    margin_node_hours: float | None
    sweep_shape: dict[str, str] | None
    results: list[Result]
    advice: list[str] = []
    notes: list[str]


def report_of(
    scenario: Scenario, played: list[Played], price: Pricing | None, oversized: int
) -> SimulationReport:
    """`played` includes no buffer. All have one pricing, so that they can be compared."""
    candidates = [each.candidate for each in played]
    pricing = price or next((each.pricing for each in candidates if each.pricing), None)
    baseline = next(each for each in played if each.candidate.kind == "none")
    none = baseline.outcome
    fixed = [each.outcome for each in played if each.candidate.kind == "fixed"]
    hours = (scenario.trace.length - scenario.warmup) / _HOUR
    node_month = monthly([scenario.pool.resources], pricing) if pricing else 0

    def result(one: Played) -> Result:
        share, node_hours = ours = one.outcome
        extra = node_hours - none.node_hours
        is_compared = fixed and one.candidate.kind in ("config", "watermark")
        return Result(
            name=one.candidate.name,
            kind=one.candidate.kind,
            instant_start_percent=round(share, 2),
            waited_pods=round(one.mean(lambda run: run.waited)),
            never_started_pods=round(one.mean(lambda run: run.never_started)),
            wait_seconds=Waits.of(wait for run in one.runs for wait in run.waits),
            node_hours=round(node_hours, 2),
            extra_node_hours=round(extra, 2),
            fixed_extra_node_hours=_rounded(fixed_extra_hours(share, none, fixed))
            if is_compared
            else None,
            ratio_to_fixed=_rounded(ratio_to_fixed(ours, none, fixed)) if is_compared else None,
            hit_node_cap=one.hit_node_cap,
            buffer_core_hours=round(one.mean(lambda run: run.buffer_core_hours), 2),
            currency=pricing.currency if pricing else None,
            cost=round(node_hours * node_month / HOURS_PER_MONTH, 2) if pricing else None,
            extra_cost_per_month=round(extra / hours * node_month, 2) if pricing else None,
        )

    return SimulationReport(
        start=scenario.trace.start,
        hours=round(hours, 3),
        warmup_hours=round(scenario.warmup / _HOUR, 3),
        node=dict(scenario.pool.allocatable),
        node_ready_seconds=scenario.node_ready,
        pods=round(baseline.mean(lambda run: len(run.waits))),
        oversized_pods=oversized,
        constrained_percent=_rounded(constrained_percent(scenario)),
        seeds=len(baseline.runs),
        margin_node_hours=_rounded(margin_of([each.runs for each in played])),
        sweep_shape=next((each.shape for each in candidates if each.shape), None),
        results=[result(each) for each in played],
        notes=notes_on(scenario, played, oversized),
    )


def _rounded(figure: float | None) -> float | None:
    return None if figure is None else round(figure, 2)
