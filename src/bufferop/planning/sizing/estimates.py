"""How the adaptive strategy's history reaches a plan: as an estimated size, and in status."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from bufferop.adaptive.buffer import LearnedBuffer
from bufferop.adaptive.demand import Demand
from bufferop.adaptive.history import Estimate, History
from bufferop.adaptive.shaper import better_shape, for_shape
from bufferop.adaptive.stored import UnreadableHistory, read_history
from bufferop.api.config import BufferConfig
from bufferop.api.spec import Spec
from bufferop.api.status import (
    AdaptiveStatus,
    LearnedRequirement,
    LearnedShape,
    LearnedToleration,
    Status,
)
from bufferop.cluster.placement import DEFAULT_SCHEDULER
from bufferop.cluster.quantity import Resources, format_amount
from bufferop.planning.finding import Finding
from bufferop.planning.groups.group import Group, Groups
from bufferop.planning.groups.learned import in_words, learns_placement, shapes_for_each
from bufferop.planning.key import GroupKey
from bufferop.planning.reasons import Effective
from bufferop.planning.rules.adaptive import Adaptive
from bufferop.planning.rules.size import Rule

# In points. Feedback keeps a buffer on either side of its goal.
_TOLERANCE = 1.5


Histories = Mapping[GroupKey, History]


def learned_buffers(config: BufferConfig, groups: Groups) -> dict[GroupKey, LearnedBuffer]:
    """One for each domain that is sized by learning, by the key that its shape 1 has."""
    domains: dict[GroupKey, list[Group]] = {}
    for key, group in groups.items():
        if isinstance(group.rule, Adaptive):
            domains.setdefault(key.of_shape(1), []).append(group)
    if (spec := config.spec) is None:
        return {}
    buffers = {}
    for key, own in domains.items():
        # Only what admission does to the pods of every shape narrows the scope.
        admitted = [each for each in own if each.template.admitted]
        group = min(admitted or own, key=lambda each: len(each.learned_scope.selector))
        scheduler = group.template.spec.get("schedulerName", DEFAULT_SCHEDULER)
        buffers[key] = LearnedBuffer(
            config.uid,
            group.learned_scope,
            group.pod_selector,
            None if spec.learns_shapes else group.template.shape,
            group.template.priority_class,
            spec.buffer_pods.goal_percent,
            key.domain,
            learns_placement=group.bounds is not None,
            most_shapes=shapes_for_each(spec, len(domains)),
            scheduler=None if group.is_virtual else scheduler,
            yields=spec.control.yield_to_non_preempting,
        )
    return buffers


def histories_for(
    buffers: Mapping[GroupKey, LearnedBuffer], status: Status, live: Histories, now: datetime
) -> dict[GroupKey, History]:
    """For each the live history, else the stored one, else a new one."""
    known = {key.domain: history for key, history in live.items()}
    if status.adaptive is not None and buffers.keys() - live.keys():
        sizes = {each.domain: each.target for each in status.groups if each.anchor is None}
        for domain, text in status.adaptive.histories.items():
            with suppress(UnreadableHistory):
                known[domain] = known.get(domain) or read_history(
                    text, sizes.get(domain, 0), now.timestamp()
                )
    # When `per` is turned on or off, the size carries over until more has been learned.
    if known and buffers and known.keys().isdisjoint(key.domain for key in buffers):
        busiest = max(known.values(), key=lambda history: history.starts)
        scale, starts = len(known) / len(buffers), sum(each.starts for each in known.values())
        known = {key.domain: busiest.scaled(scale) for key in buffers}
        for each in known.values():
            each.starts = starts // len(buffers)
    return {
        key: for_shape(known.get(key.domain) or History.new(buffer.shape), buffer.shape)
        for key, buffer in buffers.items()
    }


def with_estimate(
    config: BufferConfig, groups: Groups, status: Status, live: Histories, now: datetime
) -> Groups:
    """The groups, with the estimates of the live histories, or else of those in the status."""
    if not (buffers := learned_buffers(config, groups)):
        return groups
    held = {GroupKey.of(each): each.wanted for each in status.groups}
    estimated = dict(groups)
    for first, history in histories_for(buffers, status, live, now).items():
        for index, demand in enumerate(history.demands):
            if (group := groups.get(key := first.of_shape(demand.number))) and group.can_have_pods:
                percent, before = buffers[first].percent, held.get(key, 0)
                estimate = history.estimate(percent, now.timestamp(), index, before, status.markup)
                estimated[key] = _estimated(group, estimate)
    return estimated


def _estimated(group: Group, estimate: Estimate) -> Group:
    if group.is_unserved:
        estimate = estimate._replace(bids=((estimate.figure, 0),))
    if (shape := group.variant.learned) and shape.has_placement:
        said = estimate.arithmetic
        where = f"On nodes for pods with {in_words(shape)}: {said[0].lower()}{said[1:]}"
        estimate = estimate._replace(arithmetic=where)

    def updated(rule: Rule) -> Rule:
        return replace(rule, estimate=estimate) if isinstance(rule, Adaptive) else rule

    windows = tuple((schedule, updated(rule)) for schedule, rule in group.windows)
    return replace(group, rule=updated(group.rule), windows=windows)


def learned_shapes(histories: Histories) -> list[LearnedShape] | None:
    return [
        _learned_shape(key.of_shape(demand.number), demand)
        for key, history in histories.items()
        for demand in history.demands
    ] or None


def _learned_shape(key: GroupKey, demand: Demand) -> LearnedShape:
    place = demand.place
    affinity = [
        LearnedRequirement(key=each.key, operator=each.operator, values=list(each.values) or None)
        for each in place.node_affinity
    ]
    tolerations = [
        LearnedToleration(key=e.key, operator=e.operator, value=e.value or None, effect=e.effect)
        for e in place.tolerations
    ]
    return LearnedShape(
        domain=key.domain,
        shape=key.shape,
        requests=_quantities(demand.shape),
        node_selector=dict(place.node_selector) or None,
        node_affinity=affinity or None,
        tolerations=tolerations or None,
        runtime_class_name=place.runtime_class or None,
    )


def adaptive_status(
    spec: Spec, histories: Histories, last: AdaptiveStatus | None, now: datetime
) -> AdaptiveStatus:
    """Over all domains. It is learning until one of them has learned."""
    every, percent = histories.values(), spec.buffer_pods.goal_percent
    instant, starts = (sum(each.instant for each in every), sum(each.starts for each in every))
    weight = instant + sum(each.waited for each in every)
    busiest = max(every, key=lambda each: each.starts)
    better = None if spec.learns_shapes else better_shape(busiest)
    timed = [demand for each in every for demand in each.demands if demand.node_times]
    return AdaptiveStatus(
        learning=all(each.is_learning(percent, now.timestamp()) for each in every),
        achieved_percent=round(100 * instant / weight, 1) if weight else None,
        starts=starts,
        node_ready_seconds=max((round(each.node_seconds) for each in timed), default=None),
        shapes=last.shapes if last and spec.learns_shapes else None,
        learn_placement=learns_placement(spec, last),
        better_shape=_quantities(better) if better else None,
    ).with_histories({key.domain: each.text() for key, each in histories.items()})


def goal_missed(spec: Spec, adaptive: AdaptiveStatus) -> Iterator[Finding]:
    achieved, percent = adaptive.achieved_percent, spec.buffer_pods.goal_percent
    if adaptive.learning or achieved is None or achieved >= percent - _TOLERANCE:
        return
    fix = None
    if adaptive.better_shape:
        fix = "Give the buffer pods the shape in status.adaptive.betterShape, or none."
    yield Effective.GoalMissed(f"Fewer than {percent:g}% of pods have started at once.", fix)


def _quantities(shape: Resources) -> dict[str, str]:
    return {name: format_amount(name, amount) for name, amount in shape.items()}
