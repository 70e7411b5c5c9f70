"""What a learner must know of its buffer."""

from typing import NamedTuple

from bufferop.api.status import MAX_SHAPES
from bufferop.cluster.placement import Placement
from bufferop.cluster.quantity import Resources
from bufferop.cluster.scope import Scope
from bufferop.cluster.selectors import Selector

# GKE gives these names to pods that name no scheduler. They are profiles of the default one.
_GIVEN_BY_ADMISSION = "gke.io/"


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
    scheduler: str | None = None
    """That of its pods, or None if they are virtual and so are in no pod's way."""
    yields: bool = True
    """Whether its pods are deleted for one that does not preempt."""

    def blocks(self, placement: Placement) -> bool:
        """Whether its pods would keep their room from such a pod, whatever its priority."""
        name = placement.scheduler_name
        is_same = name == self.scheduler or name.startswith(_GIVEN_BY_ADMISSION)
        return self.scheduler is not None and not (is_same and (placement.preempts or self.yields))
