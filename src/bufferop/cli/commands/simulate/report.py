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
    """The name of the config, or of the size that was tried."""
    kind: Kind
    """A config of yours, no buffer, or a fixed size or watermark of the sweep."""
    instant_start_percent: float
    """The share of pods that started at once."""
    waited_pods: int
    """How many pods did not."""
    never_started_pods: int
    """Those of them that were deleted first, or that the trace ended for. Their waits are cut
    short."""
    wait_seconds: Waits
    """How long pods waited, over all pods of all seeds."""
    node_hours: float
    """The hours of all nodes."""
    extra_node_hours: float
    """The node-hours that the buffer adds to those of no buffer."""
    fixed_extra_node_hours: float | None
    """In a sweep, the node-hours that a fixed buffer adds for the same share. It is interpolated
    between the first size that reaches the share and the one before, and null if no size does."""
    ratio_to_fixed: float | None
    """extraNodeHours divided by fixedExtraNodeHours, or null if that is null or zero."""
    hit_node_cap: bool
    """Whether any replay, with its warm-up, reached 15,000 nodes. No more are added then, so the
    cost is too low."""
    buffer_core_hours: float
    """The core-hours of running buffer pods' requests and of spare nodes' allocatable."""
    currency: str | None
    """As in spec.pricing or --price."""
    cost: float | None
    """The cost of all nodes over the hours that were measured."""
    extra_cost_per_month: float | None
    """What the buffer adds to the cost of no buffer in a month."""


class SimulationReport(Struct, rename="camel", kw_only=True):
    start: datetime
    """When the trace starts."""
    hours: float
    """The hours that were measured. Every figure leaves out the warm-up, and is the mean over the
    seeds."""
    warmup_hours: float
    """The hours that were played but not measured."""
    node: dict[str, str]
    """What a node has for pods, as given by --node."""
    node_ready_seconds: float
    """How long a node takes to come."""
    pods: int
    """How many starts were measured."""
    oversized_pods: int
    """Pods of the whole trace that are larger than a node, and were left out."""
    constrained_percent: float | None
    """The share of measured pods with constraints that a replay leaves out, or null if the trace
    has no such column."""
    seeds: int
    """How many packings were played."""
    margin_node_hours: float | None
    """The largest difference in node-hours that is still a tie: `2 * sqrt(2 * variance / seeds)`,
    with the variance between seeds pooled over all results. It is null with one seed."""
    sweep_shape: dict[str, str] | None
    """The requests of the sweep's buffer pod."""
    results: list[Result]
    """The configs in their order, or one result for all with --together, then no buffer, and then
    any sweep."""
    advice: list[str] = []
    """Sentences about what the sweep shows."""
    notes: list[str]
    """Sentences about what limits the figures."""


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
