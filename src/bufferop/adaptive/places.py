"""Where a learned shape's buffer pods go: the part of a real pod's placement that they copy.

A place is made from a pod and the node that it ran on. It has the pod's node selector, the term of
its node affinity that the node met, its RuntimeClass, and a toleration for each of that node's
taints. No other toleration is copied, so a buffer pod never tolerates a node's ill health.
"""

from typing import Self

from msgspec import Struct, json, structs

from bufferop.cluster.node import (
    CONTROL_PLANE_ROLES,
    HEALTH_TAINTS,
    HOSTNAME_LABEL,
    OS_LABEL,
    SERVERLESS_TAINTS,
    SYSTEM_TAINTS,
    Node,
    Taint,
)
from bufferop.cluster.pod import Pod
from bufferop.cluster.scope import Scope, Toleration
from bufferop.cluster.selectors import Selector, selector_of
from bufferop.cluster.snapshot import Snapshot
from bufferop.scheduling.resources import insufficient

# In bytes of JSON. It bounds the status, which holds each place three times.
_LONGEST = 1000
_NEVER_TOLERATED = {"", *SYSTEM_TAINTS, *HEALTH_TAINTS, *SERVERLESS_TAINTS}


class Place(Struct, frozen=True, rename="camel", omit_defaults=True):
    node_selector: tuple[tuple[str, str], ...] = ()
    node_affinity: Selector = ()
    tolerations: tuple[Toleration, ...] = ()
    runtime_class: str = ""

    def __post_init__(self) -> None:
        """A stored history is held to this too."""
        if any(each.key in _NEVER_TOLERATED for each in self.tolerations):
            raise ValueError("a placeholder must not have this toleration")
        if len(json.encode(self)) > _LONGEST:
            raise ValueError("the placement is too long")

    @classmethod
    def of(cls, pod: Pod, node: Node, own: Scope, snapshot: Snapshot) -> Self | None:
        """None if no new node could take such a pod. `own` is the config's scope."""
        scope = pod.scope
        met = [term for term in scope.terms if term.admits(node)]
        affinity = met[0].labels if met else ()
        asked = [each for each in scope.selector + affinity if each.operator in ("In", "Exists")]
        if (
            not scope.admits(node)
            or any(each.operator == "In" for term in met[:1] for each in term.fields)
            or any(each.key == HOSTNAME_LABEL and each.values for each in asked)
            or any(each.key in CONTROL_PLANE_ROLES for each in asked)
        ):
            return None
        try:
            place = cls(
                tuple((each.key, each.values[0]) for each in scope.selector),
                tuple(each for each in affinity if each.key != HOSTNAME_LABEL),
                (),
                pod.placement.runtime_class,
            )
            return place._tolerating(pod, node, own, snapshot)
        except ValueError:
            return None

    def _tolerating(self, pod: Pod, node: Node, own: Scope, snapshot: Snapshot) -> Self:
        """A pod that tolerates everything may land anywhere. It gets a toleration only if it could
        not do without."""
        taints = [e for e in node.taints if not any(one.tolerates(e) for one in own.tolerations)]
        named = {each: _named_toleration(pod.scope, each) for each in taints}
        if not all(named.values()):
            scope = self.within(own)
            others = (snapshot.info(e.name) for e in snapshot.nodes.values() if scope.admits(e))
            if any(not insufficient(pod.requests, each.capacity) for each in others):
                return self
        tolerations = {
            toleration or Toleration(taint.key, "Equal", taint.value, taint.effect)
            for taint, toleration in named.items()
        }
        ordered = tuple(sorted(tolerations, key=structs.astuple))
        return type(self)(self.node_selector, self.node_affinity, ordered, self.runtime_class)

    def within(self, own: Scope) -> Scope:
        """The scope of its buffer pods, under a config that has this scope of its own."""
        selector = {*own.selector, *selector_of(dict(self.node_selector)), *self.node_affinity}
        return Scope(tuple(sorted(selector)), own.terms, own.tolerations + self.tolerations)

    def adds_to(self, own: Scope) -> bool:
        is_narrower = set(self.within(own).selector) != set(own.selector)
        return bool(is_narrower or self.tolerations or self.runtime_class)


ANYWHERE = Place()


def can_hold_room(node: Node) -> bool:
    """Whether a buffer pod may follow real pods onto it."""
    return (
        not node.serverless
        and node.labels.get(OS_LABEL, "linux") == "linux"
        and not any(taint.key in CONTROL_PLANE_ROLES for taint in node.taints)
    )


def _named_toleration(scope: Scope, taint: Taint) -> Toleration | None:
    """The pod's own, cut down to the taint's effect."""
    for each in scope.tolerations:
        if each.key and each.tolerates(taint):
            return Toleration(each.key, each.operator or "Equal", each.value, taint.effect)
    return None
