"""Pools at zero. No node shows one, but a workload's selector does."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from bufferop.cli.commands.recommend.buffer import has_requests
from bufferop.cli.commands.recommend.evidence import Evidence
from bufferop.cli.commands.recommend.pools import OS_LABEL
from bufferop.cluster.node import HOSTNAME_LABEL, Node
from bufferop.cluster.scope import Scope, alternatives
from bufferop.cluster.selectors import Requirement
from bufferop.cluster.workload import Workload
from bufferop.cluster.workload_kind import WATCHED_KINDS
from bufferop.planning.finding import some

_NOT_LINUX = Requirement(OS_LABEL, "In", ("windows",))


def empty_pools(evidence: Evidence, pool_labels: Sequence[str]) -> Iterator[str]:
    """A note for each. It gets no config, as a mistyped selector looks just the same."""
    snapshot = evidence.cluster.snapshot
    workloads = [*snapshot.workloads.values(), *evidence.cron_jobs]
    users: dict[Scope, list[Workload | str]] = defaultdict(list)
    for workload in sorted(workloads, key=str):
        users[workload.template.scope].append(workload)
    owners = {(each.namespace, each.name) for each in workloads}
    for pod in sorted(snapshot.unschedulable.values(), key=lambda pod: (pod.namespace, pod.name)):
        if (pod.namespace, pod.owner) not in owners:
            users[pod.scope].append(f"Pod {pod.namespace}/{pod.name}")

    nodes = list(snapshot.nodes.values())
    by_pool: dict[str, list[Workload | str]] = defaultdict(list)
    for scope, own in users.items():
        for pool in _without_nodes(scope, nodes, pool_labels):
            by_pool[pool] += own
    for pool, own in sorted(by_pool.items()):
        yield (
            f"No node has {pool}, which is selected by {some(list(map(str, own)))}. If that is a"
            f" pool at zero, its first pod waits for a node. {_remedy(own)}"
        )


def _without_nodes(scope: Scope, nodes: Sequence[Node], pool_labels: Sequence[str]) -> set[str]:
    """The pools that it names and that have no node, or else its selector if that finds none."""
    selectors = [each for each in alternatives(scope) if _NOT_LINUX not in each]
    named = {
        f"{each.key}={value}"
        for selector in selectors
        for each in selector
        if each.key in pool_labels and each.operator == "In"
        for value in each.values
        if not any(node.labels.get(each.key) == value for node in nodes)
    }
    if named or any(map(scope.selects, nodes)):
        return named
    return {
        ",".join(map(_in_words, selector))
        for selector in selectors[:1]
        if selector and not scope.pinned_node
        if all(each.key != HOSTNAME_LABEL for each in selector)
    }


def _in_words(requirement: Requirement) -> str:
    key, operator, values = requirement.key, requirement.operator, requirement.values
    if operator == "In" and len(values) == 1:
        return f"{key}={values[0]}"
    return f"{key} {operator}" + (f" ({','.join(values)})" if values else "")


def _remedy(users: Sequence[Workload | str]) -> str:
    """Buffer pods can copy only a workload that requests something."""
    for each in users:
        if (
            isinstance(each, Workload)
            and each.kind in WATCHED_KINDS
            and has_requests(each.template)
        ):
            reference = f'kind: {each.kind}, namespace: "{each.namespace}", name: "{each.name}"'
            return (
                f"To keep room for one, set bufferPods: {{number: 1, workload: {{{reference}}}}}."
            )
    return "To keep room for one, start from manifests/examples/gpu-pool.yaml."
