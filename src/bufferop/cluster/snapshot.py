"""The cluster as the planner sees it.

A snapshot is kept current change by change and never copied. It holds still for a reader that
does not await. Changes may come in any order: a pod may name a node that is not known yet.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

from bufferop.cluster.anti_affinity import AntiAffinityTerm
from bufferop.cluster.capacity_buffer import CapacityBuffers
from bufferop.cluster.devices import Devices
from bufferop.cluster.limit_range import LimitRange
from bufferop.cluster.matching import WAITING, Matching, Matchings, Query
from bufferop.cluster.node import SERVERLESS_LABELS, Node
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.node_pool import NodePool
from bufferop.cluster.placement import Placement
from bufferop.cluster.pod import BUILT_IN_OWNERS, REAL_ROLES, FullPod, Pod, Role
from bufferop.cluster.quantity import Resources, tally
from bufferop.cluster.quota import Quota, Refused, usage
from bufferop.cluster.scope import Scope
from bufferop.cluster.selection import Selection
from bufferop.cluster.selectors import Selector
from bufferop.cluster.totals import Scopes, ScopeTotals, Totals
from bufferop.cluster.workload import DisruptionBudget, PriorityClass, Workload
from bufferop.cluster.workload_kind import FailedDryRun, WorkloadKey

K = TypeVar("K")
M = TypeVar("M")
V = TypeVar("V")

_NO_NODE = NodeInfo.unknown("")


class Snapshot:
    def __init__(self, version: tuple[int, int] | None = None) -> None:
        self.version = version
        """Kubernetes' major and minor version, if it is known."""
        self.nodes: dict[str, Node] = {}
        self.priority_classes: dict[str, PriorityClass] = {}
        self.workloads: dict[tuple[str, str, str], Workload] = {}
        """By kind, namespace and name."""
        self.unschedulable: dict[str, FullPod] = {}
        """The workload pods that the scheduler found no node for, by UID."""
        self.deferred: dict[str, FullPod] = {}
        """The real pods whose resize waits for room, by UID."""
        self.refused: dict[str, dict[object, Refused]] = {}
        """By namespace, and then by the workload or the Event that tells of them."""
        self.unmanaged: dict[str, dict[tuple[tuple[str, int], ...], int]] = {}
        """By namespace and use of a quota, how many workload pods have no built-in controller."""
        self.waiting_low_priorities: dict[tuple[int, Scope], int] = {}
        """How many unschedulable pods have each priority below 0, and each scope."""
        self.bound_low_priorities: dict[int, int] = {}
        """How many real pods with a node have each priority below 0."""
        self.admitted_workloads: dict[tuple[str, str, str], Pod] = {}
        """What a dry run last made of a workload's template."""
        self.failed_dry_runs: dict[WorkloadKey, FailedDryRun] = {}
        """For the workloads whose present template has had no dry run that succeeded."""
        self.unreadable_workloads: dict[WorkloadKey, str] = {}
        """Why one that a config names is not among `workloads`, and what to do."""
        self.serverless_labels: dict[tuple[str, str], int] = {}
        """How many nodes have each of those that mark a serverless one."""
        self.node_pools: dict[str, NodePool] = {}
        """Karpenter's, by name."""
        self.devices = Devices()
        self.anti_affinities: dict[tuple[str, AntiAffinityTerm], dict[str, str]] = {}
        """By namespace and term, the node of each pod that has it. Placeholders are left out."""
        self.softly_spread: dict[tuple[str, str, Placement], dict[str, int]] = {}
        """By namespace, owner and placement, how many such workload pods each node has."""
        self.capacity = CapacityBuffers()
        self._matchings = Matchings()
        self.node_listeners: list[Callable[[str], None]] = []
        """Each is told the name of a node that has changed, or whose pods have."""
        self.layout = object()
        """Replaced whenever a node, a NodePool or a DaemonSet pod changes."""
        self._quotas: dict[str, dict[str, Quota]] = {}
        self._limit_ranges: dict[str, dict[str, LimitRange]] = {}
        self._budgets: dict[str, dict[str, DisruptionBudget]] = {}
        self._infos: dict[str, NodeInfo] = {}
        """Of every node, and of every name that a bound pod gives for one."""
        self._owned: dict[tuple[str, str], dict[str, FullPod]] = {}
        self._pulling: dict[tuple[str, str], dict[str, FullPod]] = {}
        self._totals = ScopeTotals()
        self._changed_nodes: set[str] = set()
        self._starting: set[str] = set()
        self._selections: dict[tuple[Scope, Selector], Selection] = {}
        self._unused: set[Selection] = set()

    # Changes

    def change_node(self, old: Node | None, new: Node | None) -> None:
        if (node := new or old) is None:
            return
        for each, change in ((self.nodes.get(node.name), -1), (new, 1)):
            for label in each.labels.items() & SERVERLESS_LABELS if each else ():
                tally(self.serverless_labels, label, change)
        if new is None:
            self.nodes.pop(node.name, None)
        else:
            self.nodes[node.name] = new
            self.devices.see_node(new)
        (self._starting.add if new and new.starting else self._starting.discard)(node.name)
        self._info_to_change(node.name).set_node(new or NodeInfo.unknown(node.name).node)
        self._info_changed(node.name)
        self.layout = object()
        for selection in self._selections.values():
            selection.changed_nodes.add(node.name)

    def change_priority_class(self, old: PriorityClass | None, new: PriorityClass | None) -> None:
        if old is not None:
            self.priority_classes.pop(old.name, None)
        if new is not None:
            self.priority_classes[new.name] = new

    def change_node_pool(self, old: NodePool | None, new: NodePool | None) -> None:
        if old is not None:
            self.node_pools.pop(old.name, None)
        if new is not None:
            self.node_pools[new.name] = new
        self.layout = object()

    def change_workload(self, old: Workload | None, new: Workload | None) -> None:
        if old is not None:
            self.workloads.pop((old.kind, old.namespace, old.name), None)
            self.change_refused(old.namespace, old.key, None)
        if new is not None:
            self.workloads[new.kind, new.namespace, new.name] = new
            self.change_refused(new.namespace, new.key, new.refused)

    def change_refused(self, namespace: str, source: object, refused: Refused | None) -> None:
        if refused is None:
            _take_out(self.refused, namespace, source)
        else:
            self.refused.setdefault(namespace, {})[source] = refused

    def change_quota(self, old: Quota | None, new: Quota | None) -> None:
        if old is not None:
            _take_out(self._quotas, old.namespace, old.name)
        if new is not None:
            self._quotas.setdefault(new.namespace, {})[new.name] = new

    def change_limit_range(self, old: LimitRange | None, new: LimitRange | None) -> None:
        if old is not None:
            _take_out(self._limit_ranges, old.namespace, old.name)
        if new is not None:
            self._limit_ranges.setdefault(new.namespace, {})[new.name] = new

    def change_budget(self, old: DisruptionBudget | None, new: DisruptionBudget | None) -> None:
        if old is not None:
            _take_out(self._budgets, old.namespace, old.name)
        if new is not None:
            self._budgets.setdefault(new.namespace, {})[new.name] = new

    def change_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None:
            self._remove_pod(old)
        if new is not None:
            self._add_pod(new)

    # Questions about one thing

    def owned_by(self, namespace: str, uid: str) -> Collection[FullPod]:
        """The placeholders of one config. An owner in another namespace is no owner."""
        return self._owned.get((namespace, uid), {}).values()

    def placeholders(self, namespace: str | None = None) -> Iterator[FullPod]:
        """All that have an owner."""
        for (own_namespace, uid), pods in self._owned.items():
            yield from pods.values() if uid and namespace in (None, own_namespace) else ()

    def pull_pods_of(self, namespace: str, uid: str) -> Collection[FullPod]:
        return self._pulling.get((namespace, uid), {}).values()

    def orphans_in(self, namespace: str) -> list[FullPod]:
        return [pod for pod in self.owned_by(namespace, "") if not pod.terminating]

    def namespaces_with_orphans(self) -> list[str]:
        with_pods = {namespace for namespace, owner in self._owned if not owner}
        return sorted(with_pods | {each.namespace for each in self.capacity.orphans()})

    def budgets_in(self, namespace: str) -> Collection[DisruptionBudget]:
        return self._budgets.get(namespace, {}).values()

    def limit_ranges_in(self, namespace: str) -> Collection[LimitRange]:
        return self._limit_ranges.get(namespace, {}).values()

    def quotas_in(self, namespace: str) -> Collection[Quota]:
        return self._quotas.get(namespace, {}).values()

    def info(self, node: str) -> NodeInfo:
        """For a name that nothing is known of, an empty node that is not usable."""
        return self._infos.get(node, _NO_NODE)

    def starting_nodes(self) -> list[NodeInfo]:
        return [self._infos[name] for name in self._starting]

    def matching(self, query: Query) -> Matching:
        """Of the pods that are bound or unschedulable. Only the first question visits them all."""
        for _ in self.prepare_matching(query):
            pass
        return self._matchings.get(query, self._infos)

    def prepare_matching(self, query: Query) -> Iterator[None]:
        """As `prepare`."""
        matching = self._matchings.get(query, self._infos)
        for _ in range(len(matching.changed_nodes)):
            yield
            if matching.changed_nodes:
                name = matching.changed_nodes.pop()
                pods = self.unschedulable.values() if name == WAITING else self.info(name).pods
                matching.recount(name, pods)
        # A set keeps the size that it once had, and this one began with every node.
        matching.changed_nodes = set(matching.changed_nodes)

    # Questions about a scope

    def totals(self, *scopes: Scope) -> Totals:
        """Sum over the nodes that any of the scopes admits."""
        return self._current_totals().totals(scopes)

    def demand(self, scope: Scope, selector: Selector) -> Resources:
        """The requests of the selected workload pods that are bound to nodes in scope."""
        if not selector:
            return self._current_totals().demand(scope)
        selection = self._selection(scope, selector)
        self._reselect(selection, len(selection.changed_nodes))
        return selection.demand

    def known_to_admit(self, node: str) -> Scopes:
        """Of the scopes that were asked about before, those that admit the node."""
        if node in self._changed_nodes:
            self._changed_nodes.remove(node)
            self._count(node)
        return self._totals.known_to_admit(node)

    def nodes_under_pressure(self, scope: Scope) -> list[NodeInfo]:
        nodes = self._current_totals().nodes(scope)
        return [self._infos[node.name] for node in nodes if node.pressure]

    def admits(self, scope: Scope, node: Node) -> bool:
        """As `scope.admits`. For a scope that was asked about before, a yes is only looked up."""
        return scope in self.known_to_admit(node.name) or scope.admits(node)

    def nodes_in(self, scope: Scope) -> Iterator[Node]:
        return self._current_totals().nodes(scope)

    def usable_nodes(self, scope: Scope) -> list[NodeInfo]:
        nodes = self._current_totals().nodes(scope)
        return [self._infos[node.name] for node in nodes if node.usable]

    def sharing_busy_nodes(self, scope: Scope, others: Collection[Scope]) -> set[Scope]:
        """Those of `others` that count some of the same workload pods as `scope`."""
        return self._current_totals().sharing_busy_nodes(scope, others)

    def prepare(
        self, scopes: Collection[Scope], selections: Collection[tuple[Scope, Selector]] = ()
    ) -> Iterator[None]:
        """Bring the totals of these up to date in short steps, which a query would do all at once.

        It changes no answer. The snapshot may change between steps.
        """
        for _ in range(len(self._changed_nodes)):
            yield
            self._recount(min(1, len(self._changed_nodes)))
        yield from self._totals.learn(scopes)
        for selection in [self._selection(*each) for each in selections if each[1]]:
            for _ in range(len(selection.changed_nodes)):
                yield
                self._reselect(selection, min(1, len(selection.changed_nodes)))
        yield

    @contextmanager
    def dropping_unused(self) -> Iterator[None]:
        """Stop following the selectors that nobody asks about during the block."""
        self._unused = set(self._selections.values())
        with self._matchings.dropping_unused():
            yield
        self._selections = {k: v for k, v in self._selections.items() if v not in self._unused}
        self._unused = set()

    def _current_totals(self) -> ScopeTotals:
        self._recount(len(self._changed_nodes))
        return self._totals

    def _recount(self, nodes: int) -> None:
        for _ in range(nodes):
            self._count(self._changed_nodes.pop())

    def _count(self, name: str) -> None:
        if (node := self.nodes.get(name)) is None:
            self._totals.remove(name)
        else:
            self._totals.put(node, Totals.of(self._infos[name]))

    def _selection(self, scope: Scope, selector: Selector) -> Selection:
        if (selection := self._selections.get((scope, selector))) is None:
            selection = self._selections[scope, selector] = Selection(scope, selector, self.nodes)
        self._unused.discard(selection)
        return selection

    def _reselect(self, selection: Selection, nodes: int) -> None:
        for _ in range(nodes):
            name = selection.changed_nodes.pop()
            selection.recount(name, self.nodes.get(name), self.info(name).workloads.values())

    def _add_pod(self, pod: Pod) -> None:
        if isinstance(pod, FullPod):
            if pod.is_placeholder:
                self._owned.setdefault((pod.namespace, pod.owner_uid), {})[pod.uid] = pod
                self.devices.see_placeholder(pod, self.nodes.get(pod.node))
            elif pod.role is Role.PULL:
                self._pulling.setdefault((pod.namespace, pod.owner_uid), {})[pod.uid] = pod
            elif pod.unschedulable and pod.role is Role.WORKLOAD:
                self.unschedulable[pod.uid] = pod
                if pod.priority < 0:
                    tally(self.waiting_low_priorities, (pod.priority, pod.scope), 1)
            elif pod.deferred:
                self.deferred[pod.uid] = pod
        if pod.owner_kind not in BUILT_IN_OWNERS and pod.role is Role.WORKLOAD:
            _count_in(self.unmanaged, pod.namespace, _quota_usage(pod), 1)
        for term in pod.placement.anti_affinity if pod.node and pod.role in REAL_ROLES else ():
            self.anti_affinities.setdefault((pod.namespace, term), {})[pod.uid] = pod.node
        self._matchings.notice(pod)
        if _takes_room(pod):
            self._info_to_change(pod.node).add(pod)
            self._pods_changed(pod, 1)

    def _remove_pod(self, pod: Pod) -> None:
        if isinstance(pod, FullPod):
            _take_out(self._owned, (pod.namespace, pod.owner_uid), pod.uid)
            _take_out(self._pulling, (pod.namespace, pod.owner_uid), pod.uid)
            if self.unschedulable.pop(pod.uid, None) and pod.priority < 0:
                tally(self.waiting_low_priorities, (pod.priority, pod.scope), -1)
            self.deferred.pop(pod.uid, None)
        if pod.owner_kind not in BUILT_IN_OWNERS and pod.role is Role.WORKLOAD:
            _count_in(self.unmanaged, pod.namespace, _quota_usage(pod), -1)
        for term in pod.placement.anti_affinity:
            _take_out(self.anti_affinities, (pod.namespace, term), pod.uid)
        self._matchings.notice(pod)
        if _takes_room(pod):
            self._infos[pod.node].remove(pod)
            self._pods_changed(pod, -1)

    def _pods_changed(self, pod: Pod, change: int) -> None:
        if pod.placement.soft_spread and pod.role is Role.WORKLOAD:
            key = pod.namespace, pod.owner, pod.placement
            _count_in(self.softly_spread, key, pod.node, change)
        if pod.priority < 0 and pod.role in REAL_ROLES:
            tally(self.bound_low_priorities, pod.priority, change)
        self._info_changed(pod.node)
        if pod.role is Role.DAEMON:
            self.layout = object()
        for selection in self._selections.values():
            selection.notice(pod)

    def _info_to_change(self, name: str) -> NodeInfo:
        if name not in self._infos:
            self._infos[name] = NodeInfo.unknown(name)
        return self._infos[name]

    def _info_changed(self, name: str) -> None:
        if name not in self.nodes and not any(self._infos[name].pods):
            del self._infos[name]
        self._changed_nodes.add(name)
        for listener in self.node_listeners:
            listener(name)


def _takes_room(pod: Pod) -> bool:
    finished = isinstance(pod, FullPod) and pod.finished
    return bool(pod.node) and not finished and pod.role is not Role.PULL


def _quota_usage(pod: Pod) -> tuple[tuple[str, int], ...]:
    return tuple(usage(pod.requests, pod.limits).items())


def _count_in(groups: dict[K, dict[M, int]], group: K, member: M, change: int) -> None:
    tally(groups.setdefault(group, {}), member, change)
    if not groups[group]:
        del groups[group]


def _take_out(groups: dict[K, dict[M, V]], group: K, member: M) -> None:
    groups.get(group, {}).pop(member, None)
    if not groups.get(group):
        groups.pop(group, None)
