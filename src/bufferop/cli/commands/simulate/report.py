"""What `simulate` reports. As JSON, in camel case, every field here is public."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from bufferop.api.spec import HOURS_PER_MONTH, Pricing
from bufferop.cli.commands.simulate.candidates import Kind, as_quantities
from bufferop.cli.commands.simulate.layout import Layout
from bufferop.cli.commands.simulate.notes import constrained_percent, notes_on
from bufferop.cli.commands.simulate.workers import Played
from bufferop.simulation.comparison import fixed_extra_hours, margin_of
from bufferop.simulation.measurements import Waits
from bufferop.simulation.scenario import Scenario
from bufferop.status.statistics import monthly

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
    between the first size that reaches the share and the one before, and null if no size does.
    For several pools it is the sum of each pool's, at that pool's share."""
    ratio_to_fixed: float | None
    """extraNodeHours divided by fixedExtraNodeHours, or null if that is null or zero."""
    hit_node_cap: bool
    """Whether any replay, with its warm-up, reached 15,000 nodes in a pool. No more are added
    then, so the cost is too low."""
    buffer_core_hours: float
    """The core-hours of running buffer pods' requests and of spare nodes' allocatable."""
    currency: str | None
    """As in spec.pricing or --price."""
    cost: float | None
    """The cost of all nodes over the hours that were measured, each at the price of its size."""
    extra_cost_per_month: float | None
    """What the buffer adds to the cost of no buffer in a month."""


class PoolReport(Struct, rename="camel", kw_only=True):
    name: str
    """As the trace has it. It is empty for the pods that name no pool."""
    node: dict[str, str]
    """What one of its nodes has for pods."""
    pods: int
    """How many starts were measured in it."""
    oversized_pods: int
    """Its pods that are larger than its node, and were left out."""
    margin_node_hours: float | None
    """The largest difference in its node-hours that is still a tie, or null with one seed."""
    sweep_shape: dict[str, str] | None
    """The requests of the sweep's buffer pod in it."""
    results: list[Result]
    """Its part of each of the report's results, in their order."""


class SimulationReport(Struct, rename="camel", kw_only=True):
    start: datetime
    """When the trace starts."""
    hours: float
    """The hours that were measured. Every figure leaves out the warm-up, and is the mean over the
    seeds."""
    warmup_hours: float
    """The hours that were played but not measured."""
    node: dict[str, str] | None
    """What a node has for pods, as given by --node, or null if the pools differ in that."""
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
    """The requests of the sweep's buffer pod, or null if the pools differ in that."""
    results: list[Result]
    """The configs in their order, then no buffer, and then any sweep, each over all pools. Configs
    that are replayed together have one result."""
    pools: list[PoolReport]
    """The same for each pool alone. A trace that names none has one."""
    advice: list[str] = []
    """Sentences about what the sweep shows."""
    notes: list[str]
    """Sentences about what limits the figures."""


def report_of(
    scenario: Scenario, layout: Layout, played: list[Played], price: Pricing | None
) -> SimulationReport:
    """`played` includes no buffer. All have one pricing, so that they can be compared."""
    candidates = [each.candidate for each in played]
    pricing = price or next((each.pricing for each in candidates if each.pricing), None)
    shapes = next((each.shapes for each in candidates if each.kind == "fixed"), {})

    def pool_report(label: str) -> PoolReport:
        there = [each.pools[label] for each in played]
        return PoolReport(
            name=layout.names[label],
            node=dict(layout.pools[label].allocatable),
            pods=_starts(there),
            oversized_pods=layout.oversized[label],
            margin_node_hours=_rounded(margin_of([each.runs for each in there])),
            sweep_shape=as_quantities(shapes[label]) if label in shapes else None,
            results=_results(scenario, there, pricing),
        )

    pools = list(map(pool_report, layout.pools))
    return SimulationReport(
        start=scenario.trace.start,
        hours=round(_hours(scenario), 3),
        warmup_hours=round(scenario.warmup / _HOUR, 3),
        node=_if_all_equal([each.node for each in pools]),
        node_ready_seconds=scenario.node_ready,
        pods=_starts(played),
        oversized_pods=layout.oversized.total(),
        constrained_percent=_rounded(constrained_percent(scenario)),
        seeds=len(played[0].runs),
        margin_node_hours=_rounded(margin_of([each.runs for each in played])),
        sweep_shape=_if_all_equal([each.sweep_shape for each in pools]),
        results=_results(scenario, played, pricing),
        pools=pools,
        notes=notes_on(scenario, played, layout.oversized.total()),
    )


def _results(scenario: Scenario, played: list[Played], pricing: Pricing | None) -> list[Result]:
    none = _baseline(played)
    fixed = [each for each in played if each.candidate.kind == "fixed"]

    def cost(one: Played, pricing: Pricing) -> float:
        return (
            sum(
                there.outcome.node_hours * monthly([scenario.pools[pool].resources], pricing)
                for pool, there in one.pools.items()
            )
            / HOURS_PER_MONTH
        )

    def result(one: Played) -> Result:
        share, node_hours = one.outcome
        extra = node_hours - none.outcome.node_hours
        is_compared = fixed and one.candidate.kind in ("config", "watermark")
        fixed_extra = _fixed_extra_hours(one, none, fixed) if is_compared else None
        months = _hours(scenario) / HOURS_PER_MONTH
        return Result(
            name=one.candidate.name,
            kind=one.candidate.kind,
            instant_start_percent=round(share, 2),
            waited_pods=round(one.mean(lambda run: run.waited)),
            never_started_pods=round(one.mean(lambda run: run.never_started)),
            wait_seconds=Waits.of(wait for run in one.runs for wait in run.waits),
            node_hours=round(node_hours, 2),
            extra_node_hours=round(extra, 2) or 0.0,
            fixed_extra_node_hours=_rounded(fixed_extra),
            ratio_to_fixed=_rounded(extra / fixed_extra)
            if fixed_extra and fixed_extra > 0
            else None,
            hit_node_cap=one.hit_node_cap,
            buffer_core_hours=round(one.mean(lambda run: run.buffer_core_hours), 2),
            currency=pricing.currency if pricing else None,
            cost=round(cost(one, pricing), 2) if pricing else None,
            extra_cost_per_month=_rounded((cost(one, pricing) - cost(none, pricing)) / months)
            if pricing
            else None,
        )

    return list(map(result, played))


def _fixed_extra_hours(one: Played, none: Played, fixed: list[Played]) -> float | None:
    """Each pool has the size that reaches its own share, as one size for all is easy to beat."""
    extras = [
        fixed_extra_hours(
            there.outcome.instant_percent,
            none.pools[pool].outcome,
            [each.pools[pool].outcome for each in fixed],
        )
        for pool, there in one.pools.items()
    ]
    return None if None in extras else sum(filter(None, extras), 0.0)


def _baseline(played: list[Played]) -> Played:
    return next(each for each in played if each.candidate.kind == "none")


def _starts(played: list[Played]) -> int:
    return round(_baseline(played).mean(lambda run: len(run.waits)))


def _hours(scenario: Scenario) -> float:
    return (scenario.trace.length - scenario.warmup) / _HOUR


def _if_all_equal(values: Sequence[dict[str, str] | None]) -> dict[str, str] | None:
    return values[0] if all(each == values[0] for each in values) else None


def _rounded(figure: float | None) -> float | None:
    """One that is just below zero becomes 0.0, and not -0.0."""
    return None if figure is None else round(figure, 2) or 0.0
