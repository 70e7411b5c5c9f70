"""What tells one group of placeholders from another, in labels and in status."""

from typing import Literal, NamedTuple, Self

from bufferop.api.status import GroupStatus
from bufferop.cluster import well_known


class GroupKey(NamedTuple):
    type: Literal["buffer-pod", "node-anchor"]
    anchor: Literal["spare", "hold"] | None = None
    pool: str | None = None
    domain: str | None = None
    """A label's value, which may be empty."""
    shape: int | None = None
    """The number of a learned shape. Shape 1 has none, like a shape that is given."""

    @classmethod
    def of(cls, status: GroupStatus) -> Self:
        return cls(status.type, status.anchor, status.pool, status.domain, status.shape)

    @property
    def is_buffer(self) -> bool:
        return self.anchor is None

    @property
    def family(self) -> "GroupKey":
        """The same for all the groups that `per` and learned shapes make of one."""
        return GroupKey(self.type, self.anchor, self.pool)

    def in_domain(self, domain: str | None) -> "GroupKey":
        return GroupKey(self.type, self.anchor, self.pool, domain, self.shape)

    def of_shape(self, number: int) -> "GroupKey":
        return self._replace(shape=number if number > 1 else None)

    def labels(self) -> dict[str, str]:
        labels = {
            well_known.TYPE_LABEL: self.type,
            well_known.ANCHOR_LABEL: self.anchor,
            well_known.POOL_LABEL: self.pool,
            well_known.DOMAIN_LABEL: self.domain,
            well_known.SHAPE_LABEL: str(self.shape) if self.shape else None,
        }
        return {key: value for key, value in labels.items() if value is not None}

    def __str__(self) -> str:
        kind = f"{self.anchor} anchors" if self.anchor else "buffer pods"
        kind += f" of shape {self.shape}" if self.shape else ""
        return kind + (f" of pool {self.pool}" if self.pool else "") + in_domain(self.domain)


def in_domain(domain: str | None) -> str:
    """What follows the name of a group."""
    return "" if domain is None else " in domain " + (domain or '""')


BUFFER_PODS = GroupKey("buffer-pod")
HOLD_ANCHORS = GroupKey("node-anchor", "hold")


def spare_anchors(pool: str | None = None) -> GroupKey:
    return GroupKey("node-anchor", "spare", pool)
