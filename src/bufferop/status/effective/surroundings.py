"""Findings for the Effective condition about what the rest of the cluster does to placeholders."""

from collections.abc import Collection, Iterable, Iterator

from bufferop.api.spec import Spec
from bufferop.cluster.quantity import Resources, format_amount
from bufferop.cluster.selectors import matches
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.group_plan import GroupPlan
from bufferop.planning.finding import Finding, some
from bufferop.planning.reasons import Effective
from bufferop.planning.templates.harm import orphan_advice
from bufferop.scheduling.resources import insufficient


def changed_requests(plan: GroupPlan, spec: Spec) -> Iterator[Finding]:
    template = plan.group.template
    pods = (each.pod for each in plan.members if each.pod.template_hash == template.hash)
    distinct = {id(pod.requests): pod.requests for pod in pods}
    for requests in (template.requests, *distinct.values()):
        if plan.group.can_have_pods and (names := insufficient(template.stated_requests, requests)):
            yield Effective.RequestsCut(
                f"The {plan.group.key} ask for {_amounts(template.stated_requests, names)}, but"
                f" admission or a resize leaves them {_amounts(requests, names)}, so they hold less"
                " room."
            )
            break
    # A copy of a workload's pod leaves out what admission will add, and zero states nothing.
    is_copy = plan.group.key.is_buffer and spec.copies_shape
    is_stated = plan.status.desired and template.shape and not is_copy
    if is_stated and (names := insufficient(template.requests, template.stated_requests)):
        yield Effective.RequestsRaised(
            f"Admission raises the requests of the {plan.group.key} from"
            f" {_amounts(template.stated_requests, names)} to {_amounts(template.requests, names)}."
        )


def orphans(namespace: str, snapshot: Snapshot) -> Iterator[Finding]:
    messages, cause = [], "as after --cascade=orphan or a restore"
    if pods := snapshot.orphans_in(namespace):
        messages.append(
            f"Placeholders in {namespace} have no owner, {cause}: {len(pods)}. They hold nodes, and"
            f" no config counts or deletes them. {orphan_advice(namespace, pods)}"
        )
    buffers = [each.name for each in snapshot.capacity.orphans() if each.namespace == namespace]
    if buffers:
        command = f"kubectl delete capacitybuffer,podtemplate -n {namespace}"
        messages.append(
            f"CapacityBuffers in {namespace} have no owner, {cause}, and still hold nodes. Remove"
            f" them with `{command} {' '.join(sorted(buffers))}`."
        )
    if messages:
        yield Effective.Orphaned(" ".join(messages))


def blocked_evictions(
    namespace: str, plans: Collection[GroupPlan], snapshot: Snapshot
) -> Iterator[Finding]:
    templates = {plan.group.key: plan.group.template for plan in plans if plan.status.desired}
    if pinned := [str(key) for key, template in templates.items() if not template.evictable]:
        yield Effective.BlocksScaleDown(
            f"An annotation, such as karpenter.sh/do-not-disrupt, stops autoscalers from evicting"
            f" the {some(pinned)}, so their nodes are never consolidated or replaced."
        )
    # A budget rightly allows no eviction while pods are missing.
    full = [plan.group.template for plan in plans if 0 < plan.status.desired <= plan.status.ready]
    budgets = [
        budget.name
        for budget in snapshot.budgets_in(namespace)
        if not budget.allows_evictions
        and any(matches(budget.selector, each.labels) for each in full)
    ]
    if budgets:
        yield Effective.BlocksDrains(
            f"PodDisruptionBudget {some(sorted(budgets))} lets no placeholder be evicted, so their"
            " nodes cannot be drained or scaled down. Percentages and maxUnavailable count from"
            " bufferPods.number, and not from a computed size."
        )
    protecting = [
        budget.name
        for budget in snapshot.budgets_in(namespace)
        if budget.selector and any(matches(budget.selector, e.labels) for e in templates.values())
    ]
    if protecting and (classes := _classes_that_preempt_real_pods(snapshot)):
        yield Effective.SparedInPreemption(
            f"PodDisruptionBudget {some(sorted(protecting))} covers placeholders, so for a pod of"
            f" PriorityClass {some(classes)} the scheduler may evict a real pod and spare them."
        )


def _classes_that_preempt_real_pods(snapshot: Snapshot) -> list[str]:
    return sorted(
        each.name
        for each in snapshot.priority_classes.values()
        if each.preempts and each.value > 0 and not each.name.startswith("system-")
    )


def _amounts(requests: Resources, names: Iterable[str]) -> str:
    return " and ".join(f"{format_amount(name, requests.get(name, 0))} {name}" for name in names)
