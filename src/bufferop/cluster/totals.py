"""Running totals over any scope, at a cost that does not grow with the cluster.

Nodes that the same scopes admit form a *cohort*, and sums are kept per cohort. A change on a node
touches one cohort however many scopes there are, and a scope's totals add up a few cohorts however
many nodes there are. Only the first question about a scope visits every node.

Scopes are held weakly: one that no config or pod has any more is forgotten.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from weakref import ref

from msgspec import Struct

from bufferop.cluster.karpenter import NODE_POOL_LABEL
from bufferop.cluster.node import Node
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.quantity import CPU, accumulate, minus, tally
from bufferop.cluster.scope import Scope

_Key = ref[Scope]


@dataclass(slots=True)
class Totals:
    nodes: int = 0
    busy: int = 0
    """Nodes with a workload pod."""
    shared: int = 0
    """Busy nodes on which a spare anchor runs as well."""
    usable: int = 0
    unanchored: int = 0
    """Usable nodes with no spare anchor."""
    of_karpenter: int = 0
    """Nodes that Karpenter manages."""
    demand: dict[str, int] = field(default_factory=dict)
    """Requests of workload pods."""
    allocatable: dict[str, int] = field(default_factory=dict)
    """Of usable nodes."""
    taken: dict[str, int] = field(default_factory=dict)
    """Requests of every pod on usable nodes but placeholders."""
    daemons: dict[str, int] = field(default_factory=dict)
    """The part of that which DaemonSet and static pods request."""
    census: dict[tuple[bool, bool], tuple[int, int]] = field(default_factory=dict)
    """Nodes and their allocatable millicores, by whether they are busy and schedulable."""
    low_priorities: dict[int, int] = field(default_factory=dict)
    """How many workload pods have each priority below 0."""

    @classmethod
    def of(cls, info: NodeInfo) -> "Totals":
        """What one node adds to the totals of a scope."""
        node, busy = info.node, bool(info.workloads)
        anchored = bool(info.spare_anchors)
        share = cls(nodes=1, busy=busy, shared=busy and anchored)
        share.of_karpenter = NODE_POOL_LABEL in node.labels
        share.demand = minus(info.capacity, info.available)
        share.census = {(busy, node.schedulable): (1, node.allocatable.get(CPU, 0))}
        share.low_priorities = dict(info.low_priorities)
        if node.usable:
            share.usable, share.unanchored = 1, not anchored
            share.allocatable = dict(node.allocatable)
            share.taken = minus(node.allocatable, info.available)
            share.daemons = minus(node.allocatable, info.capacity)
        return share

    def add(self, other: "Totals", sign: int = 1) -> None:
        self.nodes += sign * other.nodes
        self.busy += sign * other.busy
        self.shared += sign * other.shared
        self.usable += sign * other.usable
        self.unanchored += sign * other.unanchored
        self.of_karpenter += sign * other.of_karpenter
        accumulate(self.demand, other.demand, sign)
        accumulate(self.allocatable, other.allocatable, sign)
        accumulate(self.taken, other.taken, sign)
        accumulate(self.daemons, other.daemons, sign)
        for priority, pods in other.low_priorities.items():
            tally(self.low_priorities, priority, sign * pods)
        for kind, (nodes, millicores) in other.census.items():
            our_nodes, our_millicores = self.census.get(kind, (0, 0))
            self.census[kind] = (our_nodes + sign * nodes, our_millicores + sign * millicores)

    def available(self, resource: str) -> int:
        return max(0, self.allocatable.get(resource, 0) - self.taken.get(resource, 0))


@dataclass(slots=True, eq=False)
class _Cohort:
    scopes: frozenset[_Key]
    members: dict[str, tuple[Node, Totals]] = field(default_factory=dict)
    totals: Totals = field(default_factory=Totals)


class Scopes(Struct, frozen=True):
    """Those that admit one cohort."""

    keys: frozenset[_Key] = frozenset()

    def __contains__(self, scope: Scope) -> bool:
        return ref(scope.canonical) in self.keys


class ScopeTotals:
    def __init__(self) -> None:
        self._scopes: set[_Key] = set()
        self._cohorts: dict[frozenset[_Key], _Cohort] = {}
        self._cohort_of: dict[str, _Cohort] = {}

    def put(self, node: Node, share: Totals) -> None:
        """Set what a node contributes. `share` must not be changed afterwards."""
        cohort = self._cohort_of.get(node.name)
        if cohort is not None and cohort.members[node.name][0] is node:
            cohort.totals.add(cohort.members[node.name][1], -1)
            cohort.totals.add(share)
            cohort.members[node.name] = (node, share)
        else:
            self.remove(node.name)
            admitting = (key for key in self._scopes if (scope := key()) and scope.admits(node))
            self._join(frozenset(admitting), node, share)

    def remove(self, name: str) -> None:
        cohort = self._cohort_of.pop(name, None)
        if cohort is not None:
            cohort.totals.add(cohort.members.pop(name)[1], -1)
            if not cohort.members:
                del self._cohorts[cohort.scopes]

    def totals(self, scopes: Collection[Scope]) -> Totals:
        """Sum over the nodes that any of the scopes admits."""
        totals = Totals()
        for cohort in self._cohorts_in(scopes):
            totals.add(cohort.totals)
        return totals

    def demand(self, scope: Scope) -> dict[str, int]:
        """Of all the totals, the one that is asked for most often."""
        demand: dict[str, int] = {}
        for cohort in self._cohorts_in([scope]):
            accumulate(demand, cohort.totals.demand)
        return demand

    def nodes(self, scope: Scope) -> Iterator[Node]:
        for cohort in self._cohorts_in([scope]):
            for node, _ in cohort.members.values():
                yield node

    def known_to_admit(self, node: str) -> Scopes:
        return Scopes(cohort.scopes) if (cohort := self._cohort_of.get(node)) else Scopes()

    def sharing_busy_nodes(self, scope: Scope, others: Collection[Scope]) -> set[Scope]:
        self._learn_now(others)
        busy = [cohort.scopes for cohort in self._cohorts_in([scope]) if cohort.totals.busy]
        sharing = set().union(*busy)
        return {each for each in others if ref(each.canonical) in sharing}

    def learn(self, scopes: Collection[Scope]) -> Iterator[None]:
        """Visit the nodes for the scopes that are new, in short steps. Nodes may change between."""
        for scope in (each.canonical for each in scopes):
            if ref(scope) in self._scopes:
                continue
            # Every config may be here at once, so each keeps no more than a pointer to a node.
            judged: dict[bool, list[Node]] = {True: [], False: []}
            for name in list(self._cohort_of):
                yield
                if ref(scope) in self._scopes:
                    break
                if (cohort := self._cohort_of.get(name)) is not None:
                    node = cohort.members[name][0]
                    judged[scope.admits(node)].append(node)
            if ref(scope) not in self._scopes:
                self._forget_unused()
                self._scopes.add(ref(scope))
                verdicts = {id(node): admits for admits in judged for node in judged[admits]}
                for cohort in list(self._cohorts.values()):
                    self._split(cohort, scope, verdicts)

    def _learn_now(self, scopes: Collection[Scope]) -> None:
        for _ in self.learn(scopes):
            pass

    def _cohorts_in(self, scopes: Collection[Scope]) -> list[_Cohort]:
        if not self._scopes.issuperset(keys := {ref(scope.canonical) for scope in scopes}):
            self._learn_now(scopes)
        return [each for each in self._cohorts.values() if not each.scopes.isdisjoint(keys)]

    def _split(self, cohort: _Cohort, scope: Scope, verdicts: Mapping[int, bool]) -> None:
        """`verdicts` are by a record's identity, so a node that has changed since has none."""
        inside: list[tuple[Node, Totals]] = []
        outside: list[tuple[Node, Totals]] = []
        for member in cohort.members.values():
            if (admitted := verdicts.get(id(member[0]))) is None:
                admitted = scope.admits(member[0])
            (inside if admitted else outside).append(member)
        # The smaller part moves.
        moving, destination = inside, cohort.scopes | {ref(scope)}
        if len(inside) > len(outside):
            self._cohorts[destination] = self._cohorts.pop(cohort.scopes)
            moving, destination, cohort.scopes = outside, cohort.scopes, destination
        for node, share in moving:
            self.remove(node.name)
            self._join(destination, node, share)

    def _forget_unused(self) -> None:
        """Merge the cohorts that only scopes which are gone told apart."""
        if not (gone := {key for key in self._scopes if key() is None}):
            return
        self._scopes -= gone
        cohorts, self._cohorts = self._cohorts.values(), {}
        for cohort in sorted(cohorts, key=lambda each: -len(each.members)):
            cohort.scopes -= gone
            if (larger := self._cohorts.setdefault(cohort.scopes, cohort)) is not cohort:
                larger.members |= cohort.members
                larger.totals.add(cohort.totals)
                self._cohort_of |= dict.fromkeys(cohort.members, larger)

    def _join(self, scopes: frozenset[_Key], node: Node, share: Totals) -> None:
        cohort = self._cohorts.get(scopes)
        if cohort is None:
            cohort = self._cohorts[scopes] = _Cohort(scopes)
        cohort.members[node.name] = (node, share)
        cohort.totals.add(share)
        self._cohort_of[node.name] = cohort
