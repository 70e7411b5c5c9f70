"""Findings about spare nodes. Anchors fill their nodes by themselves, so each of these is left only
where something keeps them from it."""

from collections.abc import Collection, Iterator

from bufferop.cluster.node_size import gets_the_smallest_node
from bufferop.cluster.quantity import CPU
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.group_plan import GroupPlan
from bufferop.planning.finding import Finding, some
from bufferop.planning.groups.group import Group
from bufferop.planning.groups.plain_anchors import delay_first_pods
from bufferop.planning.reasons import Effective


def about_spares(plans: Collection[GroupPlan], snapshot: Snapshot) -> Iterator[Finding]:
    spares = [each for each in plans if each.group.key.anchor == "spare"]
    if unsized := [e.group for e in spares if e.status.desired and _is_unsized(e.group, snapshot)]:
        yield Effective.SpareNodeUnsized(
            f"Karpenter buys the cheapest node that fits, and no size is known for the"
            f" {_names(unsized)}, so real pods may not fit their nodes.",
            _how_to_fill(unsized[0])
            or "They will take the size of the first busy nodes. To have it sooner, select an"
            " instance type.",
        )
    yield from _shared(spares, snapshot)
    ready = [each.group for each in spares if each.status.ready]
    if slow := [each for each in ready if delay_first_pods(each.template, snapshot)]:
        yield Effective.SchedulerMayDelayFirstPods(
            f"Every usable node in the scope of the {_names(slow)} is spare. There, the scheduler"
            " of Kubernetes 1.32 to 1.35 can leave a pod Pending for 5 minutes after it preempts an"
            " anchor that does not fill its node.",
            _how_to_fill(slow[0]) or _ONE_GROUP,
        )


_ONE_GROUP = "The nodes that came for them are larger than asked for. Select a single node group."


def _is_unsized(group: Group, snapshot: Snapshot) -> bool:
    variant, template = group.variant, group.template
    if variant.fill and not variant.is_guessed:
        return False
    return gets_the_smallest_node(
        template.scope, {} if variant.fill else template.requests, snapshot
    )


def _shared(spares: Collection[GroupPlan], snapshot: Snapshot) -> Iterator[Finding]:
    intruders = [
        (plan.group, pod)
        for plan in spares
        for member in plan.members
        if not member.outdated
        for pod in snapshot.info(member.pod.node).workloads.values()
    ]
    if intruders:
        names = sorted(f"{pod.namespace}/{pod.name} on {pod.node}" for _, pod in intruders)
        other = next((_how_to_fill(group) for group, pod in intruders if pod.requests.get(CPU)), "")
        yield Effective.SpareNodeShared(
            f"A spare node is not empty: {some(names)}.",
            f"Add a label key of such pods to nodeBuffer.workloadLabels. {other}",
        )


def _how_to_fill(group: Group) -> str:
    """Empty if its anchors do, as far as they can."""
    if (section := group.variant.section) is None or section.fills:
        return ""
    if section.fill is False:
        return f"Remove {section.field}.fill, which keeps them from filling their nodes."
    return (
        "Give the namespace's ResourceQuota and LimitRange, and the operator's --max-requests, room"
        " for anchors that fill their nodes."
    )


def _names(groups: Collection[Group]) -> str:
    return some([str(group.key) for group in groups])
