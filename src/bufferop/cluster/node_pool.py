"""Karpenter's NodePools: which nodes each can launch, and when it takes them away."""

import re
from datetime import timedelta

from msgspec import Struct, field, json

from bufferop.cluster import wire
from bufferop.cluster.karpenter import NODE_POOL_LABEL
from bufferop.cluster.node import Taint
from bufferop.cluster.scope import Scope, alternatives
from bufferop.cluster.selectors import Requirement, Selector, matches, selector_of

GROUP = "karpenter.sh"
PATH = f"/apis/{GROUP}/v1/nodepools"

# Labels that Karpenter or its provider gives a node, whether or not the NodePool names them.
_WELL_KNOWN = re.compile(r"([^/]*\.)?(kubernetes\.io|k8s\.aws|karpenter\.[^/]+)/|.*/instance-")
_SECONDS = {"h": 3600, "m": 60, "s": 1}
# A longer life is as good as none, and must not overflow a date.
_LONGEST_LIFE = timedelta(days=36500)


class NodePool(Struct, frozen=True):
    name: str
    requirements: Selector = ()
    """What holds for the labels of all its nodes."""
    taints: tuple[Taint, ...] = ()
    is_static: bool = False
    """It keeps a number of nodes, and launches none for a pod."""
    repacks: bool = True
    """Whether it evicts pods from nodes that are underutilized."""
    expire_after: timedelta | None = None

    def could_launch_in(self, scope: Scope) -> bool:
        tolerated = all(any(t.tolerates(each) for t in scope.tolerations) for each in self.taints)
        return (
            tolerated
            and not self.is_static
            and any(all(map(self._could_meet, each)) for each in alternatives(scope))
        )

    def values_of(self, key: str) -> set[str] | None:
        """Those that its nodes can have for a label. None unless it lists them."""
        own = tuple(each for each in self.requirements if each.key == key)
        listed = [value for each in own if each.operator == "In" for value in each.values]
        return {value for value in listed if matches(own, {key: value})} if listed else None

    def _could_meet(self, wanted: Requirement) -> bool:
        key = wanted.key
        if (values := self.values_of(key)) is not None:
            return any(wanted.holds_for({key: value}) for value in values)
        own = tuple(each for each in self.requirements if each.key == key)
        if not (own or _WELL_KNOWN.match(key)):
            return wanted.holds_for({})
        return wanted.operator != "In" or any(matches(own, {key: each}) for each in wanted.values)


class _Wire(Struct, rename="camel", frozen=True):
    pass


class _Budget(_Wire, frozen=True):
    nodes: str = ""
    reasons: tuple[str, ...] = ()
    schedule: str = ""


class _Disruption(_Wire, frozen=True):
    consolidation_policy: str = ""
    consolidate_after: str = ""
    budgets: tuple[_Budget, ...] = ()


class _NodeClaim(_Wire, frozen=True):
    requirements: Selector = ()
    taints: tuple[Taint, ...] = ()
    expire_after: str = "720h"


class _Metadata(_Wire, frozen=True):
    labels: dict[str, str] = field(default_factory=dict)


class _Template(_Wire, frozen=True):
    metadata: _Metadata = field(default_factory=_Metadata)
    spec: _NodeClaim = _NodeClaim()


class _Spec(_Wire, frozen=True):
    template: _Template = field(default_factory=_Template)
    disruption: _Disruption = _Disruption()
    replicas: int | None = None


_decode_spec = json.Decoder(_Spec | None).decode


def node_pool(raw: wire.CustomObject) -> NodePool:
    name, spec = raw.metadata.name, _decode_spec(raw.spec) or _Spec()
    claim, is_static = spec.template.spec, spec.replicas is not None
    return NodePool(
        name,
        selector_of(spec.template.metadata.labels | {NODE_POOL_LABEL: name}) + claim.requirements,
        tuple(each for each in claim.taints if each.effect != "PreferNoSchedule"),
        is_static,
        not is_static and _repacks(spec.disruption),
        _life(claim.expire_after),
    )


def _repacks(disruption: _Disruption) -> bool:
    is_forbidden = any(
        each.nodes in ("0", "0%") and (not each.reasons or "Underutilized" in each.reasons)
        for each in disruption.budgets
        if not each.schedule
    )
    is_off = disruption.consolidate_after == "Never"
    return not (is_forbidden or is_off or disruption.consolidation_policy == "WhenEmpty")


def _life(text: str) -> timedelta | None:
    """From a duration such as 1h30m, or Never."""
    parts = re.findall(r"([0-9]+)([hms])", text)
    seconds = sum(int(number) * _SECONDS[unit] for number, unit in parts)
    return timedelta(seconds=seconds) if 0 < seconds < _LONGEST_LIFE.total_seconds() else None
