"""What admission makes of a placeholder."""

from typing import Self

from msgspec import Struct, field, structs

from bufferop.cluster import well_known
from bufferop.cluster.anti_affinity import AntiAffinityTerm
from bufferop.cluster.placement import Placement, SpreadConstraint
from bufferop.cluster.pod import FullPod, Role
from bufferop.cluster.quantity import PODS, Resources
from bufferop.cluster.scope import Scope


class Admitted(Struct, frozen=True):
    """The parts that are the same for all pods of one template."""

    requests: Resources
    """Without the pod slot."""
    scope: Scope
    anti_affinity: tuple[AntiAffinityTerm, ...]
    priority: int
    owner_uid: str
    evictable: bool
    has_resource_claims: bool = False
    preempts: bool = True
    spread: tuple[SpreadConstraint, ...] = ()
    placement: Placement | None = None
    """Only of buffer pods, whose virtual pods copy it."""
    limits: Resources = field(default_factory=dict)
    injected: Resources = field(default_factory=dict)

    @classmethod
    def of(cls, pod: FullPod) -> Self:
        requests = {name: amount for name, amount in pod.requests.items() if name != PODS}
        scope, terms = pod.scope, pod.anti_affinity
        if pod.labels.get(well_known.ANCHOR_LABEL) == well_known.HOLD:
            # Less what pins it to its node.
            scope = structs.replace(scope, terms=())
            terms = tuple(each for each in terms if each.is_wider_than_a_node)
        owner_uid = pod.owner_uid if pod.is_placeholder else ""
        return cls(
            requests,
            scope,
            terms,
            pod.priority,
            owner_uid,
            pod.evictable,
            pod.placement.has_resource_claims,
            pod.placement.preempts,
            pod.placement.spread,
            pod.placement if pod.role is Role.BUFFER else None,
            pod.limits,
            pod.injected,
        )
