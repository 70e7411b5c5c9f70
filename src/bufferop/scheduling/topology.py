"""The constraints that depend on pods on other nodes: anti-affinity, and spread.

Placeholders are left out throughout. The question is what a pod can have once they are preempted.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from bufferop.cluster.anti_affinity import AntiAffinityTerm
from bufferop.cluster.matching import Query
from bufferop.cluster.node import HOSTNAME_LABEL, Node
from bufferop.cluster.placement import SpreadConstraint
from bufferop.cluster.pod import Pod
from bufferop.cluster.selectors import Labels
from bufferop.cluster.snapshot import Snapshot


@dataclass(frozen=True)
class Spread:
    """One constraint, and how the pods that it counts stand now."""

    constraint: SpreadConstraint
    counts: Mapping[str, int]
    """For every eligible domain, the empty ones too."""
    counts_itself: bool

    def floor(self, counts: Mapping[str, int]) -> int:
        """What the skew is measured from."""
        has_enough = len(counts) >= self.constraint.min_domains
        return min(counts.values(), default=0) if has_enough else 0

    def allows(self, domain: str, floor: int) -> int:
        """How many more such pods, while the emptiest domain has `floor`. It may be negative."""
        return floor + self.constraint.max_skew - self.counts[domain]

    def admits(self, labels: Labels) -> bool:
        """Whether such pods could ever go to the node. One without the key takes none, and a
        spread that counts only other pods keeps a domain closed."""
        domain = labels.get(self.constraint.topology_key)
        if domain is None or domain not in self.counts:
            return False
        return self.counts_itself or self.allows(domain, self._present_floor) >= 0

    @cached_property
    def _present_floor(self) -> int:
        return self.floor(self.counts)


class ClosedDomains:
    """Where the next such pod may not go, however much room there is."""

    def __init__(self, pod: Pod, snapshot: Snapshot) -> None:
        self.spreads = [spread_of(pod, each, snapshot) for each in pod.placement.spread]
        closed: dict[str, set[str | None]] = defaultdict(set)
        for key, domains in barred_domains(pod, snapshot).items():
            closed[key].update(domains)
        for spread in self.spreads:
            floor, needed = spread.floor(spread.counts), int(spread.counts_itself)
            full = [each for each in spread.counts if spread.allows(each, floor) < needed]
            # A node that lacks the key takes no pod.
            closed[spread.constraint.topology_key].update([None, *full])
        self.keys = sorted(closed, key=lambda key: (key == HOSTNAME_LABEL, key))
        self._closed = closed

    def key_against(self, labels: Labels) -> str | None:
        """The topology key that keeps the pod off such a node. A wide one comes first."""
        return next((key for key in self.keys if labels.get(key) in self._closed[key]), None)


def lost_domains(pod: Pod, snapshot: Snapshot) -> tuple[str, list[str]] | None:
    """A topology key, and its domains that have no working node and hold the others back."""
    for rule in (each for each in pod.placement.spread if each.topology_key != HOSTNAME_LABEL):
        spread, key = spread_of(pod, rule, snapshot), rule.topology_key
        nodes = (node for node in snapshot.nodes_in(pod.scope) if node.usable or node.starting)
        working = {node.labels.get(key) for node in nodes}
        lost = sorted(each for each in spread.counts if each not in working)
        if lost and working and spread.counts_itself:
            return key, lost
    return None


def queries_of(pod: Pod) -> Iterator[Query]:
    """All that the functions here ask the snapshot about the pod."""
    for term in pod.anti_affinity:
        yield _avoided(pod, term)
    for constraint in pod.placement.spread:
        if selector := constraint.selector_for(pod.labels):
            yield Query(pod.namespace, selector)


def barred_domains(pod: Pod, snapshot: Snapshot) -> dict[str, set[str]]:
    """By topology key, where its anti-affinity or that of another pod keeps it out."""
    barred: dict[str, set[str]] = defaultdict(set)

    def bar(key: str, name: str) -> None:
        if (domain := snapshot.info(name).node.labels.get(key)) is not None:
            barred[key].add(domain)

    for term in pod.anti_affinity:
        for name, others in snapshot.matching(_avoided(pod, term)).by_node.items():
            if any(term.selects(pod.namespace, each.namespace, each.labels) for each in others):
                bar(term.topology_key, name)
    for (namespace, term), nodes in snapshot.anti_affinities.items():
        if term.selects(namespace, pod.namespace, pod.labels):
            for name in set(nodes.values()):
                bar(term.topology_key, name)
    return barred


def exclusive_keys(pod: Pod) -> set[str]:
    """The topology keys of which each domain takes only one such pod."""
    terms = pod.anti_affinity
    return {t.topology_key for t in terms if t.selects(pod.namespace, pod.namespace, pod.labels)}


def wide_keys(pod: Pod) -> set[str]:
    """The topology keys other than the host's over which such pods must spread."""
    keys = exclusive_keys(pod) | {each.topology_key for each in pod.placement.spread}
    return keys - {HOSTNAME_LABEL}


def spread_of(pod: Pod, constraint: SpreadConstraint, snapshot: Snapshot) -> Spread:
    key, selector = constraint.topology_key, constraint.selector_for(pod.labels)
    query = Query(pod.namespace, selector)
    by_node = snapshot.matching(query).by_node if selector else {}
    eligible = _eligible_nodes(pod, constraint, snapshot)
    counts = dict.fromkeys([node.labels[key] for node in eligible.values()], 0)
    for name in by_node.keys() & eligible.keys():
        counts[eligible[name].labels[key]] += sum(not each.terminating for each in by_node[name])
    return Spread(constraint, counts, bool(selector) and query.picks(pod))


def _eligible_nodes(pod: Pod, constraint: SpreadConstraint, snapshot: Snapshot) -> dict[str, Node]:
    """By default a node counts although it is cordoned, not ready or tainted."""
    scope, keys = pod.scope, {each.topology_key for each in pod.placement.spread}
    nodes = [node for node in snapshot.nodes.values() if keys <= node.labels.keys()]
    if constraint.honors_affinity and (scope.selector or scope.terms):
        nodes = [node for node in nodes if scope.selects(node)]
    if constraint.honors_taints:
        nodes = [node for node in nodes if node.usable and scope.tolerates(node)]
    return {node.name: node for node in nodes}


def _avoided(pod: Pod, term: AntiAffinityTerm) -> Query:
    in_its_own = term.namespace_selector is None and not term.namespaces
    return Query(pod.namespace if in_its_own else None, term.selector)
