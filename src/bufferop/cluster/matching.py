"""The pods that a selector picks, kept node by node, so that no question visits them all."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from bufferop.cluster.pod import REAL_ROLES, Pod
from bufferop.cluster.selectors import Selector, matches
from bufferop.cluster.workload_kind import CRON_JOB

WAITING = ""
"""In place of a node's name, for the pods that the scheduler found none for."""

OWNER_KINDS = {"Deployment": "ReplicaSet", "StatefulSet": "StatefulSet", CRON_JOB: "Job"}


class Query(NamedTuple):
    """It never picks a placeholder."""

    namespace: str | None
    """None for all."""
    selector: Selector = ()
    owner: str | None = None
    kind: str | None = None
    """Of the workload whose replicas they must be."""

    def picks(self, pod: Pod) -> bool:
        return (
            self.namespace in (pod.namespace, None)
            and self.owner in (_cron_job_of(pod) if self.kind == CRON_JOB else pod.owner, None)
            and pod.role in REAL_ROLES
            and (self.kind is None or _can_own(self.kind, pod))
            and matches(self.selector, pod.labels)
        )


def _cron_job_of(pod: Pod) -> str:
    """It names each Job after itself and the minutes since 1970."""
    name, _, minutes = pod.owner.rpartition("-")
    return name if minutes.isdecimal() and len(minutes) >= 8 else ""


def _can_own(kind: str, pod: Pod) -> bool:
    """A chart often gives its Jobs and DaemonSets the name or the labels of its main workload."""
    if kind in OWNER_KINDS:
        return pod.owner_kind == OWNER_KINDS[kind]
    return pod.owner_kind not in ("Job", "DaemonSet")


class Matching:
    def __init__(self, query: Query, nodes: Iterable[str]) -> None:
        self.by_node: dict[str, list[Pod]] = {}
        self.changed_nodes = {*nodes, WAITING}
        """Those that `by_node` is out of date for."""
        self._query = query
        self._youngest: Pod | None = None

    @property
    def youngest(self) -> Pod | None:
        if self._youngest is None and self.by_node:
            pods = (pod for pods in self.by_node.values() for pod in pods)
            self._youngest = max(pods, key=_youth)
        return self._youngest

    def notice(self, pod: Pod) -> None:
        if self._query.picks(pod):
            self.changed_nodes.add(pod.node)

    def recount(self, name: str, pods: Iterable[Pod]) -> None:
        self.by_node.pop(name, None)
        namespace, picks = self._query.namespace, self._query.picks
        # The first test only saves calls.
        if picked := [pod for pod in pods if namespace in (pod.namespace, None) and picks(pod)]:
            self.by_node[name] = picked
        if self._youngest is not None:
            is_replaced = self._youngest.node == name
            self._youngest = None if is_replaced else max([self._youngest, *picked], key=_youth)


class Matchings:
    """One for each query that has been asked lately."""

    def __init__(self) -> None:
        self._by_namespace: dict[str | None, dict[Query, Matching]] = {}
        self._unused: set[Query] = set()

    def get(self, query: Query, nodes: Iterable[str]) -> Matching:
        self._unused.discard(query)
        known = self._by_namespace.setdefault(query.namespace, {})
        if query not in known:
            known[query] = Matching(query, nodes)
        return known[query]

    def notice(self, pod: Pod) -> None:
        for namespace in (pod.namespace, None):
            if namespace in self._by_namespace:
                for matching in self._by_namespace[namespace].values():
                    matching.notice(pod)

    @contextmanager
    def dropping_unused(self) -> Iterator[None]:
        self._unused = {query for known in self._by_namespace.values() for query in known}
        yield
        while self._unused:
            query = self._unused.pop()
            del self._by_namespace[query.namespace][query]
            if not self._by_namespace[query.namespace]:
                del self._by_namespace[query.namespace]


def _youth(pod: Pod) -> tuple[object, ...]:
    return not pod.terminating, pod.created, pod.name
