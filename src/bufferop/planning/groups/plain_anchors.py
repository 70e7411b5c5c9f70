"""Where a spare anchor that does not fill its node is known to fail.

There it fills its node without being asked to. It then goes on doing so, as the other form would
bring the fault back.
"""

from collections.abc import Iterable

from bufferop.api.status import Fill
from bufferop.cluster.node_size import gets_the_smallest_node
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import CPU, MEMORY
from bufferop.cluster.quota import LIMITS
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.groups.fill import requests_to_fill
from bufferop.planning.groups.group import Group
from bufferop.planning.templates.template import Template


def fail(group: Group, anchors: Iterable[FullPod], snapshot: Snapshot) -> bool:
    template = group.template
    beside = (real for pod in anchors for real in snapshot.info(pod.node).workloads.values())
    return (
        gets_the_smallest_node(template.scope, template.stated_requests, snapshot)
        or delay_first_pods(template, snapshot)
        or any(pod.requests.get(CPU) for pod in beside)
    )


def delay_first_pods(template: Template, snapshot: Snapshot) -> bool:
    """These schedulers do not retry a pod when the pod whose anti-affinity kept it out is deleted.

    They do retry one that some node refused for lack of room, so any full node hides the fault, as
    does an anchor that fills its own. See https://github.com/kubernetes/kubernetes/pull/135325.
    """
    if not (1, 32) <= (snapshot.version or ()) <= (1, 35):
        return False
    totals = snapshot.totals(template.scope)
    fills_its_node = any(
        2 * request * totals.usable > totals.allocatable.get(resource, 0)
        for resource, request in template.requests.items()
    )
    return totals.usable > 0 and totals.unanchored == 0 and not fills_its_node


def may_fill(group: Group, fill: Fill, snapshot: Snapshot) -> bool:
    """Not if a quota, a LimitRange or the operator's cap could leave fewer spares in any window."""
    requests, section = requests_to_fill(fill) or {}, group.variant.section
    rules = (group.rule, *(rule for _, rule in group.windows))
    anchors = max(1, *(rule.size(snapshot).wanted for rule in rules))
    caps = [*(section.most_requests if section else ()), *left_in_quotas(group.template, snapshot)]
    ranges = snapshot.limit_ranges_in(group.template.metadata["namespace"])
    caps += [(name, anchors * most) for each in ranges for name, most in each.most.items()]
    # With nothing measured, no cap can be checked.
    return all(requests and anchors * requests.get(name, 0) <= most for name, most in caps)


def left_in_quotas(template: Template, snapshot: Snapshot) -> list[tuple[str, int]]:
    """By resource, in those that would count such pods if they filled a node."""
    return [
        (name, amount)
        for quota in snapshot.quotas_in(template.metadata["namespace"])
        if quota.covers(template.priority_class, {CPU: 1})
        for key, amount in quota.left.items()
        if (name := key.removeprefix(LIMITS)) in (CPU, MEMORY) or "/" in name
    ]
