"""What `simulate` replays: configs made fit for the trace's pools, and a sweep around them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from bufferop.api.sizing import MAX_BUFFER_PODS
from bufferop.api.spec import Pricing, Spec
from bufferop.cli.commands.simulate.layout import Layout
from bufferop.cli.commands.simulate.placement import Placed, drop
from bufferop.cli.commands.simulate.workloads import workload_of
from bufferop.cli.inputs.configs import ValidConfig
from bufferop.cli.lifecycle import fail
from bufferop.cluster.quantity import Resources, format_amount
from bufferop.cluster.requests import requests_of
from bufferop.loader.document import Document, Problem, Unreadable
from bufferop.planning.shapes import choose_shapes
from bufferop.scheduling.resources import insufficient
from bufferop.simulation.scenario import Scenario, pod_spec_for
from bufferop.simulation.workloads import TracedWorkload

Kind = Literal["config", "none", "fixed", "watermark"]

_FIXED_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024)
_WATERMARKS = (1, 2, 5, 10, 20, 30, 50)


@dataclass(frozen=True)
class Candidate:
    name: str
    kind: Kind
    specs: tuple[Spec, ...] = ()
    pricing: Pricing | None = None
    shapes: dict[str, Resources] = field(default_factory=dict)
    """Of its buffer pods by pool, where they are given."""
    pools: frozenset[str] = frozenset()
    """Those that a config keeps room in, if the trace has several."""
    observed: tuple[str, ...] = ()
    """The names of its configs that only observe in a cluster, and are live here."""
    workloads: tuple[TracedWorkload, ...] = ()


NO_BUFFER = Candidate("no buffer", "none")


def candidate_of(
    valid: ValidConfig,
    layout: Layout,
    price: Pricing | None = None,
    documents: Sequence[Document] = (),
) -> tuple[Candidate, list[Problem]]:
    """A budget is spent at `price`, if that is given, as the costs are shown at it."""
    document, workload, problems = valid.document, None, list[Problem]()
    if reference := valid.spec.buffer_pods.workload:
        try:
            workload = workload_of(document, reference, layout, documents)
        except Unreadable as error:
            follows = valid.spec.copies_shape or valid.spec.strategy == "workload"
            if follows or reference.is_cron_job:
                return NO_BUFFER, list(error.problems)
            problems += [replace(each, severity="warning") for each in error.problems]
    placed = Placed(valid, _shape_of(valid.spec), layout, workload)
    spec, shape = placed.spec, placed.shape
    problems += placed.problems
    observed = (document.name,) if drop(spec, ("observeOnly",)) else ()
    if price and any(price.per_hour.values()) and "pricing" in spec:
        spec["pricing"] |= price.manifest()
    shapes = {
        pool: shape
        for pool in placed.buffer_pools
        if not insufficient(shape, layout.pools[pool].resources)
    }
    if valid.spec.can_have_buffer_pods and not shapes:
        problem = "a buffer pod is larger than --node; request less, or name a larger node"
        problems.append(document.problem(("spec", *valid.spec.shape_field), problem))
    if any(each.severity == "error" for each in problems):
        return NO_BUFFER, problems
    specs, pools = (Spec.model_validate(spec),), frozenset(placed.pools)
    given, pricing = shapes if shape else {}, valid.spec.pricing
    workloads = (workload,) if workload else ()
    made = Candidate(document.name, "config", specs, pricing, given, pools, observed, workloads)
    return made, problems


def combined(configs: Sequence[Candidate]) -> Candidate:
    specs = tuple(spec for each in configs for spec in each.specs)
    pricing = next((each.pricing for each in configs if each.pricing), None)
    name = " + ".join(each.name for each in configs)
    observed = tuple(name for each in configs for name in each.observed)
    workloads = tuple(workload for each in configs for workload in each.workloads)
    shapes = _first_shapes(configs)
    return Candidate(name, "config", specs, pricing, shapes, observed=observed, workloads=workloads)


def with_pools_joined(configs: Sequence[Candidate], layout: Layout) -> list[Candidate]:
    """Configs that divide the pools among them are one set-up, and not alternatives."""
    parts = [each for each in configs if 0 < len(each.pools) < len(layout.pools)]
    pools = [pool for each in parts for pool in each.pools]
    if len(parts) < 2 or len(set(pools)) < len(pools):
        return list(configs)
    return [
        combined(parts) if each is parts[0] else each for each in configs if each not in parts[1:]
    ]


def sweeps(configs: Sequence[Candidate], layout: Layout) -> list[list[Candidate]]:
    """Series of growing buffers, with one of that size in each pool.

    Its shape is that of the pool's first config, or else one that covers most of its pods.
    """
    shapes = _first_shapes(configs)
    for name in layout.pools.keys() - shapes.keys():
        pods = (pod for pod in layout.trace.pods if pod.created is not None and pod.pool == name)
        if chosen := choose_shapes((pod.requests for pod in pods), [layout.pools[name].resources]):
            shapes[name] = max(chosen, key=lambda each: each.pods).requests
    if not shapes:
        fail("no pod of the trace requests anything, so there is no shape to sweep.")
    shaped = (spec for each in configs for spec in each.specs if _shape_of(spec))
    control = next((spec.control.manifest() for spec in shaped), {})

    def spec_in(pool: str, pods: dict[str, Any]) -> Spec:
        pod = {"resources": {"requests": as_quantities(shapes[pool])}}
        pod |= pod_spec_for(pool) if len(layout.pools) > 1 else {}
        return Spec.model_validate({"bufferPods": pods, "placeholderPod": pod, "control": control})

    def candidate(kind: Kind, size: int, **pods: Any) -> Candidate:
        specs = tuple(spec_in(pool, pods) for pool in sorted(shapes))
        return Candidate(f"{kind} {size}", kind, specs, shapes=shapes)

    auto = {"strategy": "auto", "max": MAX_BUFFER_PODS}
    return [
        [candidate("fixed", size, number=size) for size in _FIXED_SIZES],
        [candidate("watermark", each, **auto, auto={"watermark": each}) for each in _WATERMARKS],
    ]


def check(scenario: Scenario, too_large: int) -> None:
    trace = scenario.trace
    if trace.length > scenario.warmup and any(
        pod.created is not None and pod.created >= scenario.warmup for pod in trace.pods
    ):
        return
    if too_large and all(pod.created is None for pod in trace.pods):
        fail("every new pod of the trace is larger than --node. Name a larger one.")
    fix = "Shorten --warmup" if scenario.warmup else "Record for longer"
    fail(f"the trace lasts {trace.length / 3600:.3g} h, and has no start to measure. {fix}.")


def as_quantities(shape: Resources) -> dict[str, str]:
    return {name: format_amount(name, amount) for name, amount in shape.items()}


def _first_shapes(configs: Sequence[Candidate]) -> dict[str, Resources]:
    return {pool: shape for each in reversed(configs) for pool, shape in each.shapes.items()}


def _shape_of(spec: Spec) -> Resources:
    resources = spec.pod.buffer_resources
    requests = requests_of(resources.manifest()) if resources else {}
    return {name: amount for name, amount in requests.items() if amount}
