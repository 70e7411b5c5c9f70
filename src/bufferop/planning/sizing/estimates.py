"""How the adaptive strategy's history reaches a plan: as an estimated size, and in status."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from bufferop.adaptive.history import Estimate, History
from bufferop.adaptive.learner import LearnedBuffer
from bufferop.adaptive.stored import UnreadableHistory, read_history
from bufferop.api.config import BufferConfig
from bufferop.api.spec import Spec
from bufferop.api.status import AdaptiveStatus, LearnedShape, Status
from bufferop.cluster.quantity import Resources, format_amount
from bufferop.planning.finding import Finding
from bufferop.planning.groups.group import Group, Groups
from bufferop.planning.key import GroupKey
from bufferop.planning.reasons import Effective
from bufferop.planning.rules.adaptive import Adaptive
from bufferop.planning.rules.size import Rule

# In points. Feedback keeps a buffer on either side of its goal.
_TOLERANCE = 1.5


Histories = Mapping[GroupKey, History]


def learned_buffers(config: BufferConfig, groups: Groups) -> dict[GroupKey, LearnedBuffer]:
    """The groups that are sized by learning. The first of a domain stands for all its shapes."""
    return {
        key: LearnedBuffer(
            config.uid,
            group.template.scope,
            group.pod_selector,
            None if config.spec.learns_shapes else group.template.shape,
            group.template.priority_class,
            config.spec.buffer_pods.goal_percent,
            key.domain,
        )
        for key, group in groups.items()
        if config.spec and isinstance(group.rule, Adaptive) and not key.shape
    }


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
    if known and known.keys().isdisjoint(key.domain for key in buffers):
        busiest = max(known.values(), key=lambda history: history.starts)
        scale, starts = len(known) / len(buffers), sum(each.starts for each in known.values())
        known = {key.domain: busiest.scaled(scale) for key in buffers}
        for each in known.values():
            each.starts = starts // len(buffers)
    return {
        key: (known.get(key.domain) or History.new(buffer.shape)).for_shape(buffer.shape)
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
        taken = 0
        for index in range(len(history.demands)):
            if (group := groups.get(key := first.of_shape(index))) and group.template.shape:
                percent, before = buffers[first].percent, held.get(key, 0)
                estimate = history.estimate(percent, now.timestamp(), index, before)
                estimated[key] = _estimated(group, estimate, taken)
                taken += estimate.figure
    return estimated


def _estimated(group: Group, estimate: Estimate, taken: int) -> Group:
    """`max` is for all shapes together, and earlier ones have `taken` some of it."""

    def updated(rule: Rule) -> Rule:
        if not isinstance(rule, Adaptive):
            return rule
        return Adaptive(rule.floor, max(0, rule.cap - taken), estimate)

    windows = tuple((schedule, updated(rule)) for schedule, rule in group.windows)
    return replace(group, rule=updated(group.rule), windows=windows)


def learned_shapes(histories: Histories) -> list[LearnedShape] | None:
    return [
        LearnedShape(domain=key.domain, requests=_quantities(shape))
        for key, history in histories.items()
        for shape in history.shapes
    ] or None


def adaptive_status(
    spec: Spec, histories: Histories, shapes: list[LearnedShape] | None, now: datetime
) -> AdaptiveStatus:
    """Over all domains. It is learning until one of them has learned."""
    every, percent = histories.values(), spec.buffer_pods.goal_percent
    instant, starts = (sum(each.instant for each in every), sum(each.starts for each in every))
    weight = instant + sum(each.waited for each in every)
    busiest = max(every, key=lambda each: each.starts)
    better = None if spec.learns_shapes else busiest.better_shape(percent)
    return (
        AdaptiveStatus(
            learning=all(each.is_learning(percent, now.timestamp()) for each in every),
            achieved_percent=round(100 * instant / weight, 1) if weight else None,
            starts=starts,
            node_ready_seconds=max(
                (round(each.node_seconds) for each in every if each.node_times), default=None
            ),
            better_shape=_quantities(better) if better else None,
        )
        .with_histories({key.domain: each.text() for key, each in histories.items()})
        .model_copy(update={"shapes": shapes if spec.learns_shapes else None})
    )


def goal_missed(spec: Spec, adaptive: AdaptiveStatus, histories: Histories) -> Iterator[Finding]:
    achieved, percent = adaptive.achieved_percent, spec.buffer_pods.goal_percent
    if adaptive.learning or achieved is None or achieved >= percent - _TOLERANCE:
        return
    every = histories.values()
    held_back = sum(each.held_back for each in every) / sum(e.instant + e.waited for e in every)
    fix = None
    if spec.control.scale_up_cooldown and achieved + 100 * held_back >= percent - _TOLERANCE:
        fix = "Enough waited while control.scaleUpCooldown held back a rise. Set that to 0."
    elif adaptive.better_shape:
        fix = "Give the buffer pods the shape in status.adaptive.betterShape, or none."
    yield Effective.GoalMissed(f"Fewer than {percent:g}% of pods have started at once.", fix)


def _quantities(shape: Resources) -> dict[str, str]:
    return {name: format_amount(name, amount) for name, amount in shape.items()}
