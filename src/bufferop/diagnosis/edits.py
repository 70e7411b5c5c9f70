"""Changing a buffer so that it holds room for some pods too, and no less for the others."""

import heapq
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from copy import deepcopy
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from bufferop.api.node_buffer import MAX_SPARE_NODES
from bufferop.api.placeholder import can_overcommit
from bufferop.api.sizing import MAX_BUFFER_PODS
from bufferop.cluster.node import HOSTNAME_LABEL
from bufferop.cluster.quantity import Resources, format_amount, parse_resources, raise_to
from bufferop.diagnosis.buffer import Buffer, Offer
from bufferop.diagnosis.reach import Reach
from bufferop.diagnosis.verdict import Fix, Reason, Waiting
from bufferop.loader.tree import FieldPath, dotted
from bufferop.planning.rules.adaptive import Adaptive
from bufferop.planning.rules.size import divide_rounding_up
from bufferop.scheduling.resources import count_fitting, insufficient
from bufferop.scheduling.topology import exclusive_keys
from bufferop.status.statistics import money, monthly

_Edits = dict[FieldPath, object]


class _Resized(NamedTuple):
    edits: _Edits
    number: int
    """For each group."""
    groups: int
    shape: Resources


def edit_for(
    waiting: Waiting, reach: Reach, reason: Reason, offer: Offer, now: datetime
) -> Fix | None:
    """None if the buffer is for other pods, or could not be made to suit these."""
    if not _can_suit(waiting, reach, offer):
        return None
    buffer, stored = offer.buffer, offer.buffer.spec.manifest()
    resized = _Sizing(waiting, reach, offer, is_exhausted=reason == "BufferExhausted").resized()
    edits = {path: to for path, to in resized.edits.items() if _value_at(stored, path) != to}
    would_hold = min(buffer.status_of(group).would_hold or 0 for group in offer.groups)
    if would_hold >= resized.number and edits.keys() == {("bufferPods", "number")}:
        edits = {}
    remarks = [*_remarks(waiting, buffer, resized)] if edits else []
    control = buffer.spec.control
    cooled = [group for group in offer.groups if not isinstance(group.rule, Adaptive)]
    rises = [buffer.status_of(group).last_rise_time for group in cooled]
    if edits and any(t and now < t + timedelta(seconds=control.scale_up_cooldown) for t in rises):
        edits["control", "scaleUpCooldown"] = 0
    if buffer.ignores(waiting.pod):
        edits["control", "yieldToNonPreempting"] = True
    if buffer.spec.suspend:
        edits["suspend",] = False
    if buffer.spec.observe_only:
        edits["observeOnly",] = False
    if not edits:
        return None
    *others, last = (f"{dotted(path)} to {_in_words(value)}" for path, value in edits.items())
    changes = f"{', '.join(others)} and {last}" if others else last
    message = " ".join([f"In {buffer.config}, set {changes}.", *remarks])
    return Fix(message, str(buffer.config), _merge_patch(stored, edits))


def _remarks(waiting: Waiting, buffer: Buffer, resized: _Resized) -> Iterator[str]:
    """What whoever pays should know before they make the change."""
    if waiting.burst > 1:
        yield f"That is for a burst of {waiting.burst:,} pods."
    pods = buffer.spec.buffer_pods
    if buffer.key.is_buffer and pods.strategy != "fixed" and resized.number > pods.max:
        yield f"It overrides bufferPods.max, which is {pods.max:,}."
    if pricing := buffer.spec.pricing:
        cost = resized.number * resized.groups * monthly([resized.shape], pricing)
        yield f"The room would cost at least {money(cost, pricing.currency)} a month."
        if pricing.monthly_budget is not None and cost > pricing.monthly_budget:
            yield "That is more than pricing.monthlyBudget, so raise that too."


def pods_per_domain(waiting: Waiting, reach: Reach, domains: int) -> tuple[int, int]:
    """The most that one domain must take: of the pods that wait, and of their whole burst."""
    if reach.wide_key in exclusive_keys(waiting.pod):
        return 1, 1
    most = divide_rounding_up(waiting.pods, max(1, domains))
    for spread in reach.closed.spreads:
        if spread.constraint.topology_key == reach.wide_key and spread.counts:
            most = _most_added(spread.counts, waiting.pods)
    return most, max(most, divide_rounding_up(waiting.burst, max(1, domains)))


def _most_added(counts: Mapping[str, int], pods: int) -> int:
    """To one domain, if each pod goes to the emptiest."""
    heap = sorted((count, domain) for domain, count in counts.items())
    added: Counter[str] = Counter()
    for _ in range(pods):
        count, domain = heap[0]
        heapq.heapreplace(heap, (count + 1, domain))
        added[domain] += 1
    return max(added.values())


def _can_suit(waiting: Waiting, reach: Reach, offer: Offer) -> bool:
    buffer, pod, is_for = offer.buffer, waiting.pod, offer.buffer.is_for(waiting)
    if is_for is False or not offer.groups or buffer.scheduler != pod.placement.scheduler_name:
        return False
    section = offer.groups[0].variant.section
    if reach.wide_key and (
        (section and section.per and section.per.topology_key != reach.wide_key)
        or reach.domains_of(offer.nodes) < reach.domains_of(reach.nodes.values())
    ):
        return False
    if offer.held.keys() - {None, reach.wide_key, HOSTNAME_LABEL}:
        return False
    if not buffer.key.is_buffer:
        return not insufficient(reach.requests, offer.shape)
    if buffer.spec.learns_shapes:
        return offer.groups[0].variant.is_first and not insufficient(reach.requests, offer.shape)
    if buffer.spec.copies_shape:
        return not insufficient(reach.requests, offer.shape)
    largest = reach.largest_of(offer.nodes)
    fits_a_node = largest is None or not insufficient(reach.requests, largest)
    return fits_a_node and not (_keeps_apart(reach) and not buffer.config.workload_key)


def _keeps_apart(reach: Reach) -> bool:
    """Whether a node with room may be closed to the pod because of the pods that are on it."""
    is_exclusive = HOSTNAME_LABEL in {*reach.closed.keys, *exclusive_keys(reach.pod)}
    return is_exclusive or bool(reach.pod.placement.host_ports)


class _Sizing:
    def __init__(self, waiting: Waiting, reach: Reach, offer: Offer, *, is_exhausted: bool) -> None:
        self._waiting, self._reach, self._offer = waiting, reach, offer
        self._is_exhausted = is_exhausted
        self._spec, self._key = offer.buffer.spec, offer.buffer.key
        statuses = [offer.buffer.status_of(group) for group in offer.groups]
        self._windows = {name for each in statuses for name in each.windows or ()}
        self._adds_per = bool(reach.wide_key) and offer.groups[0].key.domain is None
        self._domains = len(reach.domains_of(offer.nodes)) if reach.wide_key else len(offer.groups)
        self._groups = self._domains if self._adds_per else len(offer.buffer.groups)
        self._target = max(each.target for each in statuses)

    def resized(self) -> _Resized:
        return self._buffer_pods() if self._key.is_buffer else self._spare_nodes()

    def _number(self, present: int, shape: Resources) -> int:
        """For each group. More placeholders may land in room that was free and so add none, which
        is why they must hold the whole burst and not only the pods that waited."""
        requests, holds = self._reach.requests, 1
        if requests and not _keeps_apart(self._reach):
            holds = max(1, count_fitting(requests, [shape]))
        waiting, burst = pods_per_domain(self._waiting, self._reach, self._domains)
        if self._adds_per:
            present = divide_rounding_up(present, max(1, self._domains))
        more = divide_rounding_up(waiting, holds) if self._is_exhausted else 0
        return max(present + more, divide_rounding_up(burst, holds))

    def _per(self, section: FieldPath) -> _Edits:
        return {(*section, "per", "topologyKey"): self._reach.wide_key} if self._adds_per else {}

    def _buffer_pods(self) -> _Resized:
        spec, old = self._spec, self._offer.shape
        raise_to(shape := dict(old), self._reach.requests)
        field: FieldPath = ("bufferPods", "number")
        stated = spec.buffer_pods.number
        for index, each in enumerate(spec.schedules):
            sizes = each.buffer_pods
            if each.name in self._windows and sizes and sizes.number is not None:
                field, stated = ("schedules", index, *field), sizes.number
                break
        present = max(stated, self._target) if self._is_exhausted else stated
        # One larger placeholder stands in for several of the old ones.
        present = divide_rounding_up(present, count_fitting(old, [shape]))
        number = min(self._number(present, shape), MAX_BUFFER_PODS)
        edits = self._shape(shape) | self._per(("bufferPods",)) | {field: number}
        for name, most in parse_resources(spec.buffer_pods.limits or {}).items():
            if (total := number * self._groups * shape.get(name, 0)) > most:
                edits["bufferPods", "limits", name] = format_amount(name, total)
        return _Resized(edits, number, self._groups, shape)

    def _shape(self, shape: Resources) -> _Edits:
        given, field = self._spec.pod.buffer_resources, self._spec.shape_field
        limits = parse_resources(given.limits) if given else {}
        edits: _Edits = {}
        for name in insufficient(shape, self._offer.shape):
            edits[*field, "requests", name] = quantity = format_amount(name, shape[name])
            if name in limits and (limits[name] < shape[name] or not can_overcommit(name)):
                edits[*field, "limits", name] = quantity
        return edits

    def _spare_nodes(self) -> _Resized:
        def section(pools: list[str]) -> FieldPath:
            pool = self._key.pool
            return ("nodeBuffer", "nodePools", pools.index(pool)) if pool else ("nodeBuffer",)

        own = self._spec.node_buffer
        field = base = section([each.name for each in own.node_pools] if own else [])
        for index, each in enumerate(self._spec.schedules):
            if each.name in self._windows and each.node_buffer:
                pools = [pool.name for pool in each.node_buffer.node_pools]
                field = ("schedules", index, *section(pools))
        value = min(self._number(self._target, self._offer.shape), MAX_SPARE_NODES)
        count = {(*field, "count", "type"): "absolute", (*field, "count", "value"): value}
        return _Resized(self._per(base) | count, value, self._groups, self._offer.shape)


def _value_at(stored: Any, path: FieldPath) -> Any:
    for step in path:
        stored = stored[step] if isinstance(step, int) else (stored or {}).get(step)
    return stored


def _merge_patch(stored: Mapping[str, Any], edits: _Edits) -> dict[str, Any]:
    """A merge patch replaces a list whole, so a list that is edited is copied."""
    patch: dict[str, Any] = {}
    for path, value in edits.items():
        target: Any = patch
        for depth, step in enumerate(path[:-1], start=1):
            if isinstance(step, str):
                source = _value_at(stored, path[:depth])
                target.setdefault(step, deepcopy(source) if isinstance(source, list) else {})
            target = target[step]
        target[path[-1]] = value
    return patch


def _in_words(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
