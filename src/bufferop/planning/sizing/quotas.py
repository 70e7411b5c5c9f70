"""What a namespace's ResourceQuotas leave to placeholders.

A quota is checked before preemption, so the scheduler never sees a pod that it refuses. Part of the
quota is therefore *reserved*: what the pods need that it has just refused. Only the built-in
controllers report a refusal, so for all other pods there is always enough for one more.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import Resources, accumulate, minus, parse_resources, raise_to
from bufferop.cluster.quota import Quota, Refused, usage
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.templates.template import Template
from bufferop.scheduling.resources import count_fitting


class QuotaRoom(NamedTuple):
    pods: int
    quota: str
    is_reserved: bool
    """Whether the quota would admit more pods than it leaves to placeholders."""


def room_for_template(
    template: Template, snapshot: Snapshot, changes: Collection[tuple[FullPod, int]] = ()
) -> QuotaRoom | None:
    """Under the tightest quota, if each of the `changes` were added (1) or removed (-1)."""
    rooms = []
    for quota in snapshot.quotas_in(template.metadata["namespace"]):
        stated = (template.spec | template.guards)["containers"][0]["resources"].get("limits", {})
        limits = template.admitted.limits if template.admitted else parse_resources(stated)
        one = {k: v for k, v in usage(template.requests, limits).items() if v and k in quota.left}
        name = template.guards.get("priorityClassName", template.priority_class)
        if one and quota.covers(name, template.requests):
            left = dict(quota.left)
            for pod, sign in changes:
                accumulate(left, usage(pod.requests, pod.limits), -sign)
            pods = count_fitting(one, [minus(left, reserved(quota, snapshot))])
            rooms.append(QuotaRoom(pods, quota.name, pods < count_fitting(one, [left])))
    return min(rooms, default=None)


def reserved(quota: Quota, snapshot: Snapshot) -> Resources:
    """Pods that the quota would refuse even with no placeholder get nothing."""
    refused = [
        e for e in snapshot.refused.get(quota.namespace, {}).values() if e.quota == quota.name
    ]
    unmanaged = list(_unmanaged(quota, snapshot))
    if not (refused or unmanaged):
        return {}
    left = attainable(quota, snapshot)
    total, largest = dict[str, int](), dict[str, int]()
    for each in refused:
        accumulate(total, each.each, _fitting(each, minus(left, total)))
    for each in unmanaged:
        raise_to(largest, each.each if _fitting(each, left) else {})
    raise_to(total, largest)
    return total


def attainable(quota: Quota, snapshot: Snapshot) -> Resources:
    """What would be left with no placeholder."""
    left = dict(quota.left)
    for pod in placeholders_under(quota, snapshot):
        accumulate(left, usage(pod.requests, pod.limits))
    return left


def placeholders_under(quota: Quota, snapshot: Snapshot) -> list[FullPod]:
    pods = snapshot.placeholders(quota.namespace)
    return [e for e in pods if not e.finished and quota.covers(e.priority_class, e.requests)]


def _unmanaged(quota: Quota, snapshot: Snapshot) -> Iterator[Refused]:
    """Their class is not kept, and is taken to be none."""
    for used in map(dict, snapshot.unmanaged.get(quota.namespace, ())):
        if quota.covers("", used):
            one = {k: v for k, v in used.items() if k in quota.left}
            yield Refused(quota.name, one, 1)


def _fitting(refused: Refused, left: Resources) -> int:
    return min(refused.pods, count_fitting(refused.each, [left]))
