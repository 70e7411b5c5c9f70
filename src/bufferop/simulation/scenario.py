"""The cluster that a trace is replayed in: its pools, and which pods run in each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from msgspec import json

from bufferop.cluster import wire
from bufferop.cluster.node import Taint
from bufferop.cluster.placement import Placement, placement_of
from bufferop.simulation.autoscaler import POOL_LABEL, Pool, Rules
from bufferop.simulation.trace import Trace, TracePod
from bufferop.simulation.workloads import TracedWorkload

_EFFECT = "NoSchedule"


@dataclass(frozen=True)
class Scenario:
    """All that is the same for every config. Times are in seconds.

    One pool takes every pod. Among several, each pod runs in the one that it names: a pool has a
    taint, and its pods select and tolerate it. The pool named "" has none, and nor do its pods.
    """

    trace: Trace
    """Each of its pods fits a node of its pool."""
    nodes: Pool | Sequence[Pool]
    """The pools' names are label values."""
    node_ready: float
    warmup: float = 0
    rules: Rules = field(default_factory=Rules)
    seed: int = 0
    """Of the scheduler's choices among nodes that tie. Each gives another packing."""
    workloads: Sequence[TracedWorkload] = ()

    @cached_property
    def pools(self) -> dict[str, Pool]:
        given = [self.nodes] if isinstance(self.nodes, Pool) else self.nodes
        return {
            each.name: replace(each, taints=(Taint(POOL_LABEL, _EFFECT, each.name),))
            if each.name and len(given) > 1
            else each
            for each in given
        }

    def pool_of(self, pod: TracePod) -> str:
        return pod.pool if len(self.pools) > 1 else next(iter(self.pools))

    def placement_in(self, pool: str) -> Placement:
        """That of the pool's pods."""
        if not self.pools[pool].taints:
            return Placement()
        return placement_of(json.decode(json.encode(pod_spec_for(pool)), type=wire.PodSpec))


def pod_spec_for(pool: str) -> dict[str, Any]:
    """The fields that keep a pod in one of several pools."""
    toleration = {"key": POOL_LABEL, "value": pool, "effect": _EFFECT}
    return {"nodeSelector": {POOL_LABEL: pool}, "tolerations": [toleration] if pool else []}
