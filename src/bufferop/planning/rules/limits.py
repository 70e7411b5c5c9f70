"""`bufferPods.limits`: a cap on what all buffer pods together request."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from bufferop.cluster.quantity import Resources, accumulate, format_amount
from bufferop.planning.rules.size import Cut, Size


@dataclass(frozen=True)
class Limits:
    amounts: Resources
    """Only of resources that the shape requests, and at least one."""
    shape: Resources

    def apply(self, size: Size, share: int | None = None) -> Size:
        """`share` is how many pods the group may have, if other groups need some too."""
        most, resource = self._most(self.amounts)
        most = most if share is None else share
        ceiling = most if size.ceiling is None else min(most, size.ceiling)
        if size.wanted <= most:
            return replace(size, ceiling=ceiling)
        limit = f"{format_amount(resource, self.amounts[resource])} {resource}"
        limit += "" if share is None else " for all groups"
        explanation = (
            f"{size.explanation.removesuffix('.')}, cut to {most} by the limit of {limit}."
        )
        cut = Cut("Limits", size.wanted)
        return replace(size, wanted=most, ceiling=ceiling, explanation=explanation, cut=cut)

    def for_pods(self, pods: int) -> "Limits":
        return Limits({name: pods * self.shape[name] for name in self.amounts}, self.shape)

    def room_beside(self, others: Iterable[Resources]) -> int:
        """How many pods of the shape are within the limits beside pods of earlier shapes."""
        return max(0, self._most(self._left_by(others))[0])

    def shape_is_to_blame(self, others: Iterable[Resources]) -> bool:
        """Whether not one pod of the shape is allowed, although all the others are."""
        left = self._left_by(others)
        return self._most(self.amounts)[0] == 0 and all(left[name] >= 0 for name in self.amounts)

    def _left_by(self, others: Iterable[Resources]) -> Resources:
        left = dict(self.amounts)
        for requests in others:
            accumulate(left, requests, -1)
        return left

    def _most(self, amounts: Resources) -> tuple[int, str]:
        return min((amounts[name] // self.shape[name], name) for name in self.amounts)
