"""The learners of one config: one for each domain that is sized by learning."""

from collections.abc import Iterator
from datetime import datetime

from bufferop.adaptive.learner import Learner
from bufferop.adaptive.shapes import devices_of
from bufferop.api.config import BufferConfig
from bufferop.api.status import Status
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.groups.group import Group, Groups
from bufferop.planning.key import GroupKey
from bufferop.planning.sizing.estimates import (
    Histories,
    adaptive_status,
    histories_for,
    learned_buffers,
    learned_shapes,
)


class Learners:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._by_group: dict[GroupKey, Learner] = {}

    def __iter__(self) -> Iterator[Learner]:
        return iter(self._by_group.values())

    @property
    def histories(self) -> Histories:
        return {key: learner.history for key, learner in self._by_group.items()}

    def refresh(
        self, config: BufferConfig, groups: Groups, status: Status, now: datetime
    ) -> Iterator[None]:
        """In short steps. While there is no learner, the status keeps the history."""
        buffers, before = learned_buffers(config, groups), self._by_group
        if buffers != {key: learner.buffer for key, learner in before.items()}:
            self._by_group = {
                key: before[key]
                if key in before and before[key].buffer == buffers[key]
                else Learner(buffers[key], history, self._snapshot)
                for key, history in histories_for(buffers, status, self.histories, now).items()
            }
        unserved = [key for key, group in groups.items() if group.is_unserved]
        pods = {GroupKey.of(each): each.current for each in status.groups}
        for first, learner in self._by_group.items():
            pools = {
                key.shape or 1: (group.template.scope, pods.get(key, 0))
                for key, group in groups.items()
                if key.domain == first.domain and _has_a_learned_pool(group)
            }
            learner.dormancy.review(learner.history.demands, pools, now.timestamp())
            learner.unserved = {key.shape or 1 for key in unserved if key.domain == first.domain}
            yield from learner.recall(now.timestamp())

    def with_shapes(self, config: BufferConfig, status: Status, now: datetime) -> Status:
        """Review the shapes. Groups are made from those in the status, so this precedes a plan."""
        if not (self._by_group and config.spec and config.spec.learns_shapes):
            return status
        for learner in self:
            learner.review_shapes(now.timestamp())
        shapes = learned_shapes(self.histories)
        if shapes == (status.adaptive and status.adaptive.shapes):
            return status
        adaptive = adaptive_status(config.spec, self.histories, status.adaptive, now)
        return status.model_copy(
            update={"adaptive": adaptive.model_copy(update={"shapes": shapes})}
        )

    def figures(self, status: Status, now: float) -> list[int]:
        held = {GroupKey.of(each): each.wanted for each in status.groups}
        return [
            each.history.estimate(
                each.buffer.percent,
                now,
                at,
                held.get(key.of_shape(demand.number), 0),
                status.markup,
            ).figure
            for key, each in self._by_group.items()
            for at, demand in enumerate(each.history.demands)
        ]


def _has_a_learned_pool(group: Group) -> bool:
    """Rather than all of the config's own scope, which only its owner can correct."""
    has_devices = bool(group.variant.learned and devices_of(group.template.shape))
    return has_devices or group.variant.has_learned_placement
