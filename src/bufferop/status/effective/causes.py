"""All findings for the Effective condition but those about the room for a workload."""

from collections.abc import Collection, Iterator, Sequence

from bufferop.api.spec import Spec
from bufferop.cluster.scope import Scope
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.group_plan import GroupPlan
from bufferop.planning.finding import Finding, some
from bufferop.planning.groups.group import Group
from bufferop.planning.inputs import Inputs
from bufferop.planning.reasons import Effective
from bufferop.planning.rules.auto import Auto
from bufferop.planning.rules.proportional import Proportional
from bufferop.status.effective.no_room import (
    admission_unknown,
    on_serverless_nodes,
    real_pods_outranked,
)
from bufferop.status.effective.soft_spread import overridden_spread
from bufferop.status.effective.spares import about_spares
from bufferop.status.effective.surroundings import blocked_evictions, changed_requests, orphans
from bufferop.status.ignored_settings import ignored_settings


def not_effective(spec: Spec, plans: Collection[GroupPlan], inputs: Inputs) -> Iterator[Finding]:
    config, snapshot = inputs.config, inputs.snapshot
    buffers = [plan.group for plan in plans if plan.group.key.is_buffer]
    real = [plan for plan in plans if not plan.group.is_virtual]
    for plan in plans:
        yield from changed_requests(plan, spec)
        yield from _counted_twice(plan, inputs)
    for group in buffers:
        yield from _feeding_on_itself(group, snapshot)
        if typo := group.template.memory_typo:
            yield Effective.TinyMemoryRequest(f"Buffer pods reserve almost no memory: {typo}.")
    yield from on_serverless_nodes(plans, snapshot)
    yield from _below_cutoff(plans, snapshot, inputs.policy.priority_cutoff)
    yield from about_spares(plans, snapshot)
    yield from (Effective.SettingIgnored(each.message) for each in ignored_settings(spec))
    yield from map(Effective.SettingIgnored, _matching_nothing(spec, buffers, snapshot))
    yield from _suspect_edits(plans)
    yield from admission_unknown(config, snapshot)
    yield from real_pods_outranked(real, snapshot)
    yield from overridden_spread(real, snapshot)
    yield from orphans(config.namespace, snapshot)
    yield from blocked_evictions(config.namespace, real, snapshot)


def _counted_twice(plan: GroupPlan, inputs: Inputs) -> Iterator[Finding]:
    if isinstance(rule := plan.group.rule, Auto):
        # Only where one selector includes the other. Others are assumed to pick different pods.
        ours = set(rule.selector)
        others = {
            name
            for scope in inputs.snapshot.sharing_busy_nodes(rule.scope, inputs.demand_counters)
            for name, selector in inputs.demand_counters[scope].items()
            if ours.issubset(selector) or ours.issuperset(selector)
        }
        if others := others - {str(inputs.config)}:
            yield Effective.DemandCountedTwice(
                f"The same workload pods are also counted by {some(sorted(others))}, so the"
                " buffers add up."
            )


def _feeding_on_itself(group: Group, snapshot: Snapshot) -> Iterator[Finding]:
    rule = group.rule
    if isinstance(rule, Proportional) and rule.feeds_on_itself(group.template.requests, snapshot):
        how = (
            "Those nodes are counted too, so the size runs to its cap and stays there."
            " Setting proportional.basis to busy ends that."
            if rule.settings.basis == "all"
            else "Each workload pod that lands on one of those nodes then asks for more."
        )
        yield Effective.SizeFeedsOnItself(
            "For each node that it counts, bufferPods.proportional asks for a node of buffer pods"
            f" or more. {how}"
        )


def _matching_nothing(spec: Spec, buffers: Sequence[Group], snapshot: Snapshot) -> Iterator[str]:
    # A shape that is yet to be learned may request anything.
    if not (group := buffers[0]).can_have_pods or spec.learns_shapes:
        return
    for name in sorted(spec.buffer_pods.limits or ()):
        if not (group.template.requests.get(name) or group.template.shape.get(name)):
            yield f"bufferPods.limits names {name}, which buffer pods do not request. Correct it."
    if all(
        isinstance(each.rule, Proportional)
        and each.rule.settings.node_selector
        and not snapshot.totals(each.rule.counted).nodes
        for each in buffers
    ):
        yield (
            "bufferPods.proportional.nodeSelector matches no node."
            " Unless that pool is at zero, correct it."
        )


def _only_karpenters(scope: Scope, snapshot: Snapshot) -> bool:
    totals = snapshot.totals(scope)
    return totals.of_karpenter == totals.nodes > 0


def _below_cutoff(
    plans: Collection[GroupPlan], snapshot: Snapshot, cutoff: int
) -> Iterator[Finding]:
    """Karpenter has no cut-off."""
    templates = [plan.group.template for plan in plans if plan.group.can_have_pods]
    used = {each.priority_class for each in templates if not _only_karpenters(each.scope, snapshot)}
    for name in sorted(used):
        if (value := snapshot.priority_classes[name].value) < cutoff:
            yield Effective.PriorityBelowCutoff(
                f"PriorityClass {name} has value {value}, and Cluster Autoscaler neither adds nor"
                f" keeps a node for pods below {cutoff}."
            )


def _suspect_edits(plans: Collection[GroupPlan]) -> Iterator[Finding]:
    for plan in plans:
        if plan.suspect_edit:
            yield Effective.SettingIgnored(
                f"Since an edit, the {plan.group.key} {plan.suspect_edit}. Existing pods are"
                " kept in case this edit is a mistake. Correct it, or suspend the config."
            )
