"""What a learner must know of its buffer."""

from typing import NamedTuple

from bufferop.api.status import MAX_SHAPES
from bufferop.cluster.quantity import Resources
from bufferop.cluster.scope import Scope
from bufferop.cluster.selectors import Selector


class LearnedBuffer(NamedTuple):
    uid: str
    scope: Scope
    """The config's own. If it learns placement, only the selector and the affinity bound it."""
    selector: Selector
    shape: Resources | None
    """Every request is above zero. None if the shapes are to be learned."""
    priority_class: str
    percent: float
    domain: str | None = None
    """Under `per`, each domain's group learns by itself."""
    learns_placement: bool = False
    most_shapes: int = MAX_SHAPES
