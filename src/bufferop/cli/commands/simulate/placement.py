"""Moving a config from the cluster that it was written for into the pools of a replay.

A trace has the names of pools, and not their labels or taints. So a selector stands for the pools
whose names are among its values, whatever the key: `eks.amazonaws.com/nodegroup: gpu` is pool gpu.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from bufferop.cli.commands.simulate.layout import Layout, pool_in_words, pools_in_words
from bufferop.cli.commands.simulate.workloads import as_replayed
from bufferop.cli.inputs.configs import ValidConfig
from bufferop.cluster.quantity import Resources
from bufferop.cluster.scope import REQUIRED, Scope, alternatives
from bufferop.cluster.selectors import Selector
from bufferop.loader.document import Problem
from bufferop.loader.tree import FieldPath, dotted, value_at
from bufferop.scheduling.resources import insufficient
from bufferop.simulation.autoscaler import POOL_LABEL
from bufferop.simulation.scenario import pod_spec_for
from bufferop.simulation.trace import GPU
from bufferop.simulation.workloads import TracedWorkload

_HOLDERS = [("placeholderPod", *each) for each in ((), ("bufferPod",), ("nodeAnchor",))]
_SELECTORS = [(*holder, field) for holder in _HOLDERS for field in ("nodeSelector", "affinity")]
_NOT_REPLAYED: list[FieldPath] = [
    ("bufferPods", "podSelector"),
    ("bufferPods", "per"),
    ("nodeBuffer", "per"),
    ("bufferPods", "proportional", "nodeSelector"),
    *(
        (*holder, field)
        for holder in _HOLDERS
        for field in ("topologySpreadConstraints", "priorityClassName")
    ),
]
_OS_LABEL = "kubernetes.io/os"


class Placed:
    """A config's spec as it is replayed, and the pools that this puts its placeholders in."""

    def __init__(
        self, valid: ValidConfig, shape: Resources, layout: Layout, workload: TracedWorkload | None
    ) -> None:
        self.spec = valid.spec.manifest()
        self.pools: set[str] = set()
        self.buffer_pools = list(layout.pools)
        """Those in which buffer pods may run."""
        self.problems: list[Problem] = []
        self._valid, self._layout = valid, layout
        self._replicas = [layout.trace.pods[each] for each in workload.pods] if workload else []
        self._replicas_by_pool = Counter(pod.pool for pod in self._replicas)
        self.shape = shape
        """Of its buffer pods. For a copy, that of the last replica in the workload's main pool."""
        if self._replicas and valid.spec.copies_shape:
            last = max(reversed(self._replicas), key=lambda pod: self._replicas_by_pool[pod.pool])
            self.shape = last.requests or shape
        self._node_pools = value_at(self.spec, ("nodeBuffer", "nodePools")) or ()

        if workload:
            pods = self.spec["bufferPods"]
            pods["workload"] = as_replayed(pods["workload"], workload)
        # A replay pulls no images, and they may be those of a workload that it lacks.
        drop(self.spec, ("placeholderPod", "prePull"))
        paths = _NOT_REPLAYED if workload else [*_NOT_REPLAYED, ("bufferPods", "workload")]
        left_out = [dotted(path) for path in paths if drop(self.spec, path)]
        left_out += [f"the per of pool {p['name']}" for p in self._node_pools if p.pop("per", None)]
        selectors = [dotted(path) for path in _SELECTORS if drop(self.spec, path)]
        if len(layout.pools) > 1:
            self._place_buffer_pods()
            self._place_anchors()
        else:
            left_out += selectors
            for pool in self._node_pools:
                pool["nodeSelector"] = {}
        if left_out:
            self._warn(f"a replay leaves out {', '.join(left_out)}")

    def _place_buffer_pods(self) -> None:
        spec = self._valid.spec
        if not spec.can_have_buffer_pods:
            return
        given = (spec.pod.buffer_pod or spec.pod).manifest()
        path = ("placeholderPod", *["bufferPod"] * bool(spec.pod.buffer_pod))
        selected = self._selected(given, path) or self._pools_of_workload()
        stays = value_at(self.spec, ("bufferPods", "adaptive", "learnPlacement")) is False
        if selected is None and spec.learns_shapes and not stays:
            self.pools.update(self._layout.pools)
            return
        self.buffer_pools = selected or [self._busiest(self.shape, "buffer pods")]
        self._write("bufferPod", self._keep_in(self.buffer_pools))

    def _pools_of_workload(self) -> list[str] | None:
        """The one that has most of its pods."""
        if not self._replicas:
            return None
        (pool, _), *others = self._replicas_by_pool.most_common()
        if others:
            self._warn_of_guess("buffer pods follow a workload that is in several pools", pool)
        return [pool]

    def _place_anchors(self) -> None:
        if (anchors := self._valid.spec.anchors) is None:
            return
        pod = self._valid.spec.pod
        own = pod.node_anchor and pod.node_anchor.node_selector
        shared = (pod.node_selector if own is None else own) or {}
        for index, pool in enumerate(self._node_pools):
            given = {"nodeSelector": shared | pool["nodeSelector"]}
            selected = self._selected(given, ("nodeBuffer", "nodePools", index))
            pool |= self._keep_in(selected or [self._busiest({}, f"the spares of {pool['name']}")])
        scheduled = any(each.count_for(None) for each in self._valid.spec.schedules)
        if anchors.count or anchors.holds or scheduled:
            selected = self._selected({"nodeSelector": shared}, ("placeholderPod",))
            self._write("nodeAnchor", self._keep_in(selected or [self._busiest({}, "anchors")]))

    def _selected(self, pod_spec: Mapping[str, Any], path: FieldPath) -> list[str] | None:
        """None if it leaves the choice of pool open."""
        pools = self._layout.pools
        selectors = [
            tuple(each for each in selector if each.key != _OS_LABEL)
            for selector in alternatives(Scope.of(pod_spec))
        ]
        if not all(selectors):
            return None
        if selected := [
            pool for pool in pools if any(self._selects(each, pool) for each in selectors)
        ]:
            return selected
        problem = (
            f"selects no pool of the trace by its name; to replay it, set nodeSelector to"
            f" {{{POOL_LABEL}: NAME}}, with one of {pools_in_words(self._layout.names.values())}"
        )
        self.problems.append(self._valid.document.problem(("spec", *path), problem))
        return list(pools)

    def _selects(self, selector: Selector, pool: str) -> bool:
        """Requirements on other things, such as the zone, are taken to hold."""
        on_names = [each for each in selector if self._layout.pools.keys() & each.values]
        return bool(on_names) and all(each.holds_for({each.key: pool}) for each in on_names)

    def _busiest(self, shape: Resources, what: str) -> str:
        """Of the pools that suit the shape. GPU nodes are usually kept for the pods that ask."""
        pools, pods = self._layout.pools, self._layout.trace.pods
        starts = Counter(pod.pool for pod in pods if pod.created is not None)

        def rank(name: str) -> tuple[bool, bool, int]:
            node = pools[name].resources
            return not insufficient(shape, node), not node.get(GPU), starts[name]

        pool = max(pools, key=rank)
        self._warn_of_guess(f"{what} select no pool", pool)
        return pool

    def _keep_in(self, pools: list[str]) -> dict[str, Any]:
        self.pools.update(pools)
        if len(pools) == 1:
            return pod_spec_for(pools[0])
        term = {"matchExpressions": [{"key": POOL_LABEL, "operator": "In", "values": pools}]}
        return {
            "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}},
            "tolerations": [{"key": POOL_LABEL, "operator": "Exists"}],
        }

    def _write(self, holder: str, fields: dict[str, Any]) -> None:
        self.spec.setdefault("placeholderPod", {}).setdefault(holder, {}).update(fields)

    def _warn_of_guess(self, why: str, pool: str) -> None:
        self._warn(
            f"{why}, so a replay puts them in {pool_in_words(self._layout.names[pool])}; for"
            f" another, set nodeSelector to {{{POOL_LABEL}: NAME}}"
        )

    def _warn(self, words: str) -> None:
        self.problems.append(self._valid.document.problem((), words, "warning"))


def drop(spec: dict[str, Any], path: FieldPath) -> bool:
    holder = value_at(spec, path[:-1])
    return bool(holder and holder.pop(path[-1], None))
