"""The next pod of a config's workload, and what a buffer pod copies so as to hold room for it."""

from collections.abc import Iterator
from typing import Any, Self

from msgspec import Struct, structs

from bufferop.api.config import BufferConfig
from bufferop.cluster.admitted import Admitted
from bufferop.cluster.matching import Query
from bufferop.cluster.node import HEALTH_TAINTS, HOSTNAME_LABEL, SERVERLESS_LABELS
from bufferop.cluster.placement import DEFAULT_SCHEDULER, Placement, hard_spread
from bufferop.cluster.pod import Pod
from bufferop.cluster.quantity import (
    MEMORY,
    PODS,
    TINY_MEMORY,
    Resources,
    minus,
    raise_to,
)
from bufferop.cluster.scope import REQUIRED
from bufferop.cluster.selectors import Requirement
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.workload import Workload
from bufferop.cluster.workload_kind import FailedDryRun
from bufferop.scheduling.resources import insufficient
from bufferop.scheduling.topology import exclusive_keys, queries_of

Manifest = dict[str, Any]

# Admission gives every pod these for five minutes, and so it does placeholders.
_DEFAULT_TOLERATIONS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_LEAST = {MEMORY: TINY_MEMORY}
_OFF_SERVERLESS = {Requirement(key, "NotIn", (value,)) for key, value in SERVERLESS_LABELS}


def workload_of(config: BufferConfig, snapshot: Snapshot) -> Workload | None:
    return snapshot.workloads.get(key) if (key := config.workload_key) else None


def pods_of(workload: Workload) -> Query:
    owner = None if workload.selector else workload.name
    return Query(workload.namespace, workload.selector, owner, workload.kind)


def admitted_pod(workload: Workload, snapshot: Snapshot) -> Pod | None:
    """Its youngest pod, unless a dry run of its template shows that the next will be another.

    A pod comes first where it has more, since a webhook may leave dry runs alone.
    """
    youngest, tried = _youngest(workload, snapshot), snapshot.admitted_workloads.get(workload.key)
    if youngest is None:
        return tried
    if tried is None or workload.key in snapshot.failed_dry_runs:
        raise_to(requests := dict(youngest.requests), workload.template.requests)
        return structs.replace(youngest, requests=requests) if youngest.edited else youngest
    is_stale = (
        insufficient(tried.requests, youngest.requests)
        or (youngest.edited and tried.requests != youngest.requests)
        or not set(tried.scope.selector) <= set(youngest.scope.selector)
        or not _node_affinity(tried) <= _node_affinity(youngest)
    )
    # A dry run lacks the labels that the controller adds, which spare anchors go by.
    return (
        structs.replace(tried, labels={**youngest.labels, **tried.labels}) if is_stale else youngest
    )


def _node_affinity(pod: Pod) -> set[Requirement]:
    return {each for term in pod.scope.terms for each in term.labels}


def failed_dry_run(workload: Workload, snapshot: Snapshot) -> FailedDryRun | None:
    """None if a pod exists, as nothing then depends on the dry run."""
    failure = snapshot.failed_dry_runs.get(workload.key)
    return failure if failure and not _youngest(workload, snapshot) else None


def is_shape_in_doubt(config: BufferConfig, snapshot: Snapshot) -> bool:
    """Whether the placeholders that exist may be closer to the real pod than new ones would be."""
    if (workload := workload_of(config, snapshot)) is None or not workload.is_applied:
        return False
    failure = failed_dry_run(workload, snapshot)
    return failure is not None and not failure.is_firm


def _youngest(workload: Workload, snapshot: Snapshot) -> Pod | None:
    return snapshot.matching(pods_of(workload)).youngest if workload.is_applied else None


def next_pod(workload: Workload, snapshot: Snapshot) -> Pod:
    if (pod := admitted_pod(workload, snapshot)) is not None:
        return pod
    classes, name = snapshot.priority_classes.values(), workload.priority_class
    values = [
        each.value for each in classes if each.name == name or (each.global_default and not name)
    ]
    return structs.replace(workload.template, priority=min(values, default=0))


def prepare_workload(config: BufferConfig, snapshot: Snapshot) -> Iterator[None]:
    """Ask in short steps all that a plan will ask the snapshot about the config's workload."""
    if (workload := workload_of(config, snapshot)) is not None:
        yield from snapshot.prepare_matching(pods_of(workload))
        pod = next_pod(workload, snapshot)
        yield from snapshot.prepare([pod.scope])
        for query in queries_of(pod):
            yield from snapshot.prepare_matching(query)


def holds_room_for(placeholder: Pod | Admitted, pod: Pod) -> bool:
    """Whether the two, as admitted, request the same and may run on the same nodes."""

    def essence(each: Pod | Admitted) -> object:
        scope = each.scope
        tolerations = {one for one in scope.tolerations if one.key not in HEALTH_TAINTS}
        terms = [(set(term.labels) - _OFF_SERVERLESS, term.fields) for term in scope.terms]
        terms = [term for term in terms if any(term)]
        return _above_zero(each.requests), scope.selector, terms, tolerations

    return essence(placeholder) == essence(pod)


class Shape(Struct, frozen=True):
    """What is copied from a pod. It is equal for all replicas of one version."""

    requests: Resources
    placement: Placement
    namespace: str
    is_one_to_a_node: bool
    is_admitted: bool

    @classmethod
    def of(cls, pod: Pod, *, is_admitted: bool) -> Self:
        is_exclusive = HOSTNAME_LABEL in exclusive_keys(pod)
        return cls(
            _above_zero(pod.requests), pod.placement, pod.namespace, is_exclusive, is_admitted
        )

    def less(self, added: Resources) -> Self:
        """A resource keeps the least amount, so that it is still part of the shape."""
        requests = {k: max(_LEAST.get(k, 1), v - added.get(k, 0)) for k, v in self.requests.items()}
        return structs.replace(self, requests=requests) if added else self

    def less_overhead(self) -> Resources:
        """For a placeholder that has a RuntimeClass itself, and so is given the overhead again."""
        return _above_zero(minus(self.requests, self.placement.overhead))

    def pod_spec(self, own_pods: Manifest) -> Manifest:
        """The fields of a placeholder's spec. `own_pods` selects those that stand in for replicas.

        Preferences among pods are left out, as they keep no pod from starting.
        """
        written, scheduler = self.placement.as_written(), self.placement.scheduler_name
        affinity = written.get("affinity", {})
        terms = self._anti_affinity(affinity.get("podAntiAffinity") or {}, own_pods)
        copied = {
            "nodeAffinity": affinity.get("nodeAffinity"),
            "podAntiAffinity": terms and {REQUIRED: terms},
        }
        return {
            "nodeSelector": written.get("nodeSelector"),
            "tolerations": [
                each
                for each in written.get("tolerations", ())
                if not (self.is_admitted and _is_default(each))
            ],
            "affinity": {name: value for name, value in copied.items() if value},
            "topologySpreadConstraints": [
                _without(each, "matchLabelKeys") | {"labelSelector": own_pods}
                for each in hard_spread(written)
            ],
            "schedulerName": None if scheduler == DEFAULT_SCHEDULER else scheduler,
        }

    def ports(self) -> list[Manifest]:
        return [
            {"containerPort": port, "hostPort": port, "protocol": protocol, "hostIP": address}
            for port, protocol, address in self.placement.host_ports
        ]

    def _anti_affinity(self, given: Manifest, own_pods: Manifest) -> list[Manifest]:
        """Only terms on the host: preemption frees one node, so it could not lift a wider one."""
        terms = [
            self._from_any_namespace(term)
            for term in given.get(REQUIRED) or ()
            if term["topologyKey"] == HOSTNAME_LABEL and term.get("labelSelector") is not None
        ]
        own = {"labelSelector": own_pods, "topologyKey": HOSTNAME_LABEL}
        return [*terms, own] if self.is_one_to_a_node else terms

    def _from_any_namespace(self, term: Manifest) -> Manifest:
        """The term as it must read on a pod that has another namespace and other labels."""
        # Admission narrows the selector to one version. The room must suit the next one too.
        by_version = term.get("matchLabelKeys") or ()
        expressions = term["labelSelector"].get("matchExpressions") or ()
        kept = [each for each in expressions if each["key"] not in by_version]
        selector = _without(term["labelSelector"], "matchExpressions")
        copy = _without(term, "matchLabelKeys", "mismatchLabelKeys")
        copy["labelSelector"] = selector | ({"matchExpressions": kept} if kept else {})
        if term.get("namespaceSelector") is None and not term.get("namespaces"):
            copy["namespaces"] = [self.namespace]
        return copy


def _above_zero(requests: Resources) -> Resources:
    return {
        name: amount for name, amount in sorted(requests.items()) if amount > 0 and name != PODS
    }


def _is_default(toleration: Manifest) -> bool:
    return toleration.get("key") in _DEFAULT_TOLERATIONS and "tolerationSeconds" in toleration


def _without(fields: Manifest, *names: str) -> Manifest:
    return {name: value for name, value in fields.items() if name not in names}
