"""The `proportional` strategy: cluster-proportional-autoscaler's rules, in exact fractions."""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil

from bufferop.api import sizing
from bufferop.api.sizing import Ladder, Linear
from bufferop.cluster.quantity import CPU, PODS, Resources
from bufferop.cluster.scope import EVERY_NODE, Scope
from bufferop.cluster.selectors import Selector, selector_of
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.rules.size import Size, bounded, divide_rounding_up
from bufferop.scheduling.resources import count_fitting


@dataclass(frozen=True)
class Proportional:
    settings: sizing.Proportional
    scope: Scope
    """Of the buffer pods."""
    counted: Scope
    floor: int = 0
    cap: int = 0

    @classmethod
    def of(cls, settings: sizing.Proportional, scope: Scope, domain: Selector) -> "Proportional":
        counted = scope
        if settings.node_selector is not None:
            selector = selector_of(settings.node_selector) + domain
            counted = Scope(selector, tolerations=EVERY_NODE.tolerations)
        return cls(settings, scope, counted)

    @property
    def follows_load(self) -> bool:
        return self.settings.basis == "busy"

    @property
    def follows_scope(self) -> bool:
        return self.counted is self.scope

    def size(self, snapshot: Snapshot) -> Size:
        nodes, cores = self._count(snapshot)
        if self.settings.linear is not None:
            figure, how = _linear(self.settings.linear, nodes, cores)
        else:
            figure, how = _ladder(self.settings.ladder or Ladder(), nodes, cores)
        which = "busy nodes" if self.settings.basis == "busy" else "nodes"
        arithmetic = f"For {nodes} {which} with {cores} cores, {how}"
        return bounded(figure, arithmetic, floor=self.floor, cap=self.cap)

    def feeds_on_itself(self, shape: Resources, snapshot: Snapshot) -> bool:
        """Whether the nodes that the buffer pods need are, once counted, enough to ask for them.

        Under `busy` that takes one workload pod on each, which the scheduler's spreading provides.
        """
        ours, counted = snapshot.totals(self.scope), snapshot.totals(self.counted)
        apart = ours.nodes + counted.nodes == snapshot.totals(self.scope, self.counted).nodes
        if apart or not ours.usable:
            return False
        node = {
            name: (amount - ours.daemons.get(name, 0)) // ours.usable
            for name, amount in ours.allocatable.items()
        }
        per_node = count_fitting({**shape, PODS: 1}, [node])
        cores = Fraction(ours.allocatable.get(CPU, 0), 1000 * ours.usable)
        if not per_node:
            return False
        if (linear := self.settings.linear) is not None:
            ratios = ((1, linear.nodes_per_replica), (cores, linear.cores_per_replica))
            return any(ratio and count / _exact(ratio) >= per_node for count, ratio in ratios)
        ladder = self.settings.ladder or Ladder()
        return any(
            count * Fraction(pods, per_node) >= threshold
            for count, steps in ((1, ladder.nodes_to_replicas), (cores, ladder.cores_to_replicas))
            for threshold, pods in sorted(steps)[1:]
            if pods > per_node
        )

    def _count(self, snapshot: Snapshot) -> tuple[int, int]:
        nodes = millicores = 0
        for (busy, schedulable), counts in snapshot.totals(self.counted).census.items():
            if (busy or self.settings.basis == "all") and (
                schedulable or self.settings.include_unschedulable_nodes
            ):
                nodes, millicores = nodes + counts[0], millicores + counts[1]
        return nodes, divide_rounding_up(millicores, 1000)


def _exact(ratio: float) -> Fraction:
    """The number as it was written: 21 / 0.7 is 30, where floats make it a little more."""
    return Fraction(repr(ratio))


def _linear(linear: Linear, nodes: int, cores: int) -> tuple[int, str]:
    ratios = (
        ("nodes", nodes, linear.nodes_per_replica),
        ("cores", cores, linear.cores_per_replica),
    )
    figure, unit, ratio = max(
        (ceil(count / _exact(ratio)), unit, ratio) for unit, count, ratio in ratios if ratio
    )
    if linear.prevent_single_point_failure and nodes > 1 and figure < 2:
        return 2, "preventSinglePointFailure gives 2"
    return figure, f"one pod to {ratio:g} {unit} rounds up to {figure}"


def _ladder(ladder: Ladder, nodes: int, cores: int) -> tuple[int, str]:
    rungs = []
    for unit, count, steps in (
        ("nodes", nodes, sorted(ladder.nodes_to_replicas)),
        ("cores", cores, sorted(ladder.cores_to_replicas)),
    ):
        if steps:
            threshold, pods = max((step for step in steps if step[0] <= count), default=steps[0])
            rungs.append((pods, f"the step at {threshold} {unit} gives {pods}"))
    return max(rungs)
