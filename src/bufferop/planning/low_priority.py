"""Workload pods that rank no higher than a group's placeholders, and so cannot preempt them."""

from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.templates.template import Template


def outranked_priorities(template: Template, snapshot: Snapshot) -> list[int]:
    """Of the pods that run in the template's scope, or wait and could run where it holds room."""
    if (chosen := snapshot.priority_classes.get(template.priority_class)) is None:
        return []
    ours = template.admitted.priority if template.admitted else chosen.value
    found = {each for each in snapshot.totals(template.scope).low_priorities if each <= ours}
    if waiting := [each for each in snapshot.waiting_low_priorities if each[0] <= ours]:
        pods = snapshot.owned_by(template.metadata["namespace"], template.owner_uid)
        names = {pod.node for pod in pods if pod.template_hash == template.hash}
        nodes = [snapshot.nodes[name] for name in names if name in snapshot.nodes]
        for priority, scope in waiting:
            if priority not in found and any(map(scope.admits, nodes)):
                found.add(priority)
    return sorted(found)
