"""Findings about spare nodes."""

from collections.abc import Collection, Iterable, Iterator

from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.group_plan import GroupPlan
from bufferop.planning.finding import Finding, some
from bufferop.planning.groups.group import Group
from bufferop.planning.reasons import Effective
from bufferop.status.node_size import is_karpenters, requests_a_size, selects_a_size


def about_spares(plans: Collection[GroupPlan], snapshot: Snapshot) -> Iterator[Finding]:
    yield from _unmeasured(plans)
    yield from _under_karpenter(plans, snapshot)
    yield from _shared_spares(plans, snapshot)
    if slow := [str(plan.group.key) for plan in plans if _delays_first_pods(plan, snapshot)]:
        yield Effective.SchedulerMayDelayFirstPods(
            f"Every usable node in the scope of the {some(slow)} is spare. There, the scheduler of"
            " Kubernetes 1.32 to 1.35 can leave a pod Pending for 5 minutes after it preempts an"
            " anchor."
        )


def _under_karpenter(plans: Iterable[GroupPlan], snapshot: Snapshot) -> Iterator[Finding]:
    spares = [one.group for one in plans if one.group.key.anchor == "spare" and one.status.desired]
    spares = [each for each in spares if is_karpenters(each.template.scope, snapshot)]
    if keys := [str(each.key) for each in spares if not _is_sized(each)]:
        yield Effective.SpareNodeUnsized(
            f"Karpenter buys the cheapest node that fits, and nothing asks for a size for the"
            f" {some(keys)}, so real pods may not fit their nodes."
        )
    if keys := [str(each.key) for each in spares if _is_sized(each)]:
        yield Effective.SpareMayCauseEvictions(
            f"When a few pods take the node of one of the {some(keys)}, Karpenter finds it"
            " underutilized, and evicts real pods to repack them."
        )


def _is_sized(group: Group) -> bool:
    section, template = group.variant.section, group.template
    fills = section is not None and section.fills
    return fills or selects_a_size(template.scope) or requests_a_size(template.requests)


def _unmeasured(plans: Collection[GroupPlan]) -> Iterator[Finding]:
    wanted = [plan.group for plan in plans if plan.status.desired]
    if keys := [str(group.key) for group in wanted if group.variant.awaits_fill]:
        yield Effective.FillUnknown(
            f"The {some(keys)} do not fill a node yet, as the size of their nodes is not known."
        )


def _shared_spares(plans: Collection[GroupPlan], snapshot: Snapshot) -> Iterator[Finding]:
    intruders = sorted(
        f"{pod.namespace}/{pod.name} on {pod.node}"
        for plan in plans
        if plan.group.key.anchor == "spare"
        for member in plan.members
        if not member.outdated
        for pod in snapshot.info(member.pod.node).workloads.values()
    )
    if intruders:
        yield Effective.SpareNodeShared(f"A spare node is not empty: {some(intruders)}.")


def _delays_first_pods(plan: GroupPlan, snapshot: Snapshot) -> bool:
    """These schedulers do not retry a pod when the pod whose anti-affinity kept it out is deleted.

    They do retry one that some node refused for lack of room, so any full node hides the fault, as
    does an anchor that fills its own. See https://github.com/kubernetes/kubernetes/pull/135325.
    """
    if plan.group.key.anchor != "spare" or not (1, 32) <= (snapshot.version or ()) <= (1, 35):
        return False
    template = plan.group.template
    totals = snapshot.totals(template.scope)
    fills_its_node = plan.group.variant.fill or any(
        2 * request * totals.nodes > totals.allocatable.get(resource, 0)
        for resource, request in template.requests.items()
    )
    return plan.status.ready > 0 and totals.unanchored == 0 and not fills_its_node
