"""The Ready condition: why a group does not have its target running."""

import re
from collections.abc import Iterable, Iterator
from datetime import timedelta

from bufferop.cluster.capacity_buffer import CapacityBuffer
from bufferop.cluster.node import UNAVAILABLE_TAINTS, Taint
from bufferop.cluster.node_size import is_karpenters, selects_a_size
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import format_amount
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.well_known import DOMAIN_LABEL
from bufferop.planning.diff.group_plan import GroupPlan
from bufferop.planning.diff.members import Health
from bufferop.planning.diff.virtual import short_since, without_room
from bufferop.planning.finding import Finding, quote, some
from bufferop.planning.inputs import Inputs
from bufferop.planning.key import in_domain
from bufferop.planning.plan import Plan
from bufferop.planning.reasons import Ready
from bufferop.planning.templates.template import Template
from bufferop.scheduling.scale_up import too_large_in
from bufferop.status.effective.no_room import on_serverless_nodes, under_pressure
from bufferop.status.ready.karpenter_refusal import explain_refusal
from bufferop.status.ready.upcoming import upcoming_node
from bufferop.status.ready.virtual import backend_trouble

# Cluster Autoscaler looks every 10 s and Karpenter sooner, and each says what it decided.
ANSWER_EXPECTED_WITHIN = timedelta(seconds=60)

# This half of the scheduler's message is left out, as a placeholder has nobody to preempt.
_ABOUT_PREEMPTION = re.compile(r" (no new claims to deallocate, )?preemption: .*")


def not_ready(plans: Iterable[GroupPlan], inputs: Inputs) -> Iterator[Finding]:
    for plan in plans:
        cause, state = None, "are running"
        if plan.group.is_virtual and plan.virtual is not None and plan.status.desired:
            cause, state = backend_trouble(plan.virtual, inputs), "have room"
            since = short_since(inputs.previous, inputs.now)
            if cause is None and (pods := without_room(plan.virtual, since)):
                cause = _no_node(pods, plan, inputs)
        is_short = plan.status.ready < plan.status.desired
        if is_short or (cause and cause.reason is Ready.BackendUnavailable):
            cause = cause or next(_causes(plan, inputs))
            progress = f"{plan.status.ready} of {plan.status.desired} {plan.group.key} {state}."
            yield cause._replace(message=f"{progress} {cause.message}")
        elif plan.status.outdated and (refusal := inputs.refusals.get(plan.group.template.hash)):
            kept = f"The outdated {plan.group.key} are kept, as their successors are refused."
            yield Ready.CreateRefused(f"{kept} {refusal}")


def undeleted(planned: Plan, inputs: Inputs) -> Iterator[Finding]:
    refusals = inputs.delete_refusals
    if pods := sorted((pod.name, pod.uid) for pod in planned.deletes if pod.uid in refusals):
        names = some([name for name, _ in pods])
        yield Ready.DeleteRefused(f"Cannot delete {names}. {refusals[pods[0][1]]}")
    buffers = sorted(one.name for one in planned.unused_objects if isinstance(one, CapacityBuffer))
    if buffers and (problem := inputs.backend_problem):
        yield Ready.DeleteRefused(f"CapacityBuffer {some(buffers)} is not deleted yet.", problem)


def _causes(plan: GroupPlan, inputs: Inputs) -> Iterator[Finding]:
    snapshot, refusal = inputs.snapshot, inputs.refusals.get(plan.group.template.hash)
    is_missing = plan.status.current < plan.status.desired
    if refusal is not None and is_missing:
        yield Ready.CreateRefused(refusal)
    if is_missing and plan.quota and not plan.quota.pods and not plan.writes.create:
        yield Ready.CreateRefused(
            f"Real pods come first in ResourceQuota {plan.quota.quota}, which has no more left.",
            "Raise it, or move this config to a namespace of its own.",
        )
    for each in on_serverless_nodes([plan], snapshot):
        yield Ready.OnServerlessNodes(each.message)
    yield from under_pressure(plan, snapshot)
    # The oldest pod is quoted, so that the message does not change with the order of events.
    waiting = sorted(
        (member for member in plan.members if member.health is not Health.READY),
        key=lambda member: (member.pod.created, member.pod.name),
    )
    for member in waiting:
        pod = member.pod
        if pod.node and pod.status_message:
            fix = "It is replaced with back-off." if pod.finished else None
            yield Ready.PodsFailing(
                f"On {pod.node}, the kubelet says: {quote(pod.status_message)}", fix
            )
        elif member.health is Health.BROKEN and _could_return(pod, snapshot):
            yield Ready.PodsFailing(
                f"Node {pod.node} is unusable. Its pods are replaced with back-off.",
                "Remove the toleration that lets them return to it.",
            )
    if unschedulable := [member.pod for member in waiting if member.pod.unschedulable]:
        yield _no_node(unschedulable, plan, inputs)
    yield Ready.WaitingForNodes(_why_it_waits(plan, [member.pod for member in waiting], inputs))


def _could_return(pod: FullPod, snapshot: Snapshot) -> bool:
    """Any other pod leaves a node that is being removed once, which is no failure."""
    taints = [Taint(key, "NoSchedule") for key in UNAVAILABLE_TAINTS]
    tolerations = pod.scope.tolerations if pod.node in snapshot.nodes else ()
    return any(each.tolerates(taint) for each in tolerations for taint in taints)


def _why_it_waits(plan: GroupPlan, waiting: list[FullPod], inputs: Inputs) -> str:
    if starting := [pod.node for pod in waiting if inputs.snapshot.info(pod.node).node.starting]:
        fix = "If that lasts, look at its start-up taints and its device plugins."
        return f"Node {starting[0]} is still starting. {fix}"
    if plan.writes.replace:
        return f"Node {plan.writes.replace[0].node} is gone or unusable, so its pods are moved."
    if plan.vacated:
        return "Some gave way to real pods, and are replaced after those."
    if plan.blocked_by:
        return f"The others wait until the pods that fill {plan.blocked_by} have gone."
    if plan.writes.create and not waiting:
        return "The others are still to be created. If that lasts, check that the operator runs."
    if not waiting or inputs.now - (pod := waiting[0]).created <= ANSWER_EXPECTED_WITHIN:
        return "The others are being scheduled and started."
    if pod.gated:
        return "Their scheduling gates could not be lifted yet. The operator's log says why."
    if not pod.node:
        return "No scheduler has looked at the others. Check placeholderPod.schedulerName."
    # A kubelet that cannot make a pod's sandbox, as for lack of an address, says so only in Events.
    return (
        f"The kubelet on {pod.node} has not started {pod.name}. If that lasts, see why with"
        f" `kubectl describe pod -n {pod.namespace} {pod.name}`."
    )


def _no_node(pods: list[FullPod], plan: GroupPlan, inputs: Inputs) -> Finding:
    oldest, snapshot, now = pods[0], inputs.snapshot, inputs.now
    scheduler = (
        "No node has room for the others." if plan.group.is_virtual else scheduler_says(oldest)
    )
    if plan.group.key.anchor == "hold" and oldest.scope.pinned_node:
        fix = f"Its node, {oldest.scope.pinned_node}, needs room for one more pod."
        return Ready.WaitingForNodes(f"{scheduler} {fix}")

    answers = [answer for pod in pods if (answer := (inputs.scale_up_events or {}).get(pod.uid))]
    misfit = why_no_node_fits(plan.group.template, snapshot)
    if declined := next((answer for answer in answers if not answer.adds_a_node), None):
        if refusal := explain_refusal(declined.message, plan.group.template.scope, snapshot):
            return Ready.AutoscalerDeclined(f"{refusal} {scheduler}")
        remedy = misfit and f"{misfit} If a pool for such pods exists, check its maximum and quota."
        said = f"The autoscaler says: {quote(declined.message)}"
        return Ready.AutoscalerDeclined(f"{said} {scheduler}", remedy)
    if answers:
        said = f"The autoscaler says: {quote(answers[0].message)}"
        return Ready.WaitingForNodes(f"{said} A node is on its way.")
    if upcoming := upcoming_node(oldest, inputs):
        return Ready.WaitingForNodes(f"{upcoming} {scheduler}")
    if inputs.scale_up_events is not None and now - oldest.created >= ANSWER_EXPECTED_WITHIN:
        silence = "No autoscaler has answered for over a minute."
        return Ready.NoAutoscalerResponse(f"{silence} {scheduler}", misfit)
    return Ready.WaitingForNodes(f"{scheduler} {misfit or 'An autoscaler should add a node.'}")


def scheduler_says(pod: FullPod) -> str:
    return f"The scheduler says: {quote(_ABOUT_PREEMPTION.sub('', pod.status_message))}"


def why_no_node_fits(template: Template, snapshot: Snapshot) -> str | None:
    """Why the autoscaler's next nodes would not help. Karpenter's may be of any size."""
    if snapshot.totals(template.scope).nodes == 0:
        wanted = ", ".join(f"{k}={v}" for k, v in template.spec.get("nodeSelector", {}).items())
        what = f"nodeSelector {wanted}, the affinity and" if wanted else "the affinity and"
        where = in_domain(template.labels.get(DOMAIN_LABEL))
        return (
            f"No node{where} matches {what} the tolerations."
            " Unless the pool is at zero nodes, correct those."
        )
    if is_karpenters(template.scope, snapshot) and not selects_a_size(template.scope):
        return None
    if not (resources := too_large_in(template.requests, snapshot.usable_nodes(template.scope))):
        return None
    shape = " and ".join(
        f"{format_amount(name, template.requests[name])} {name}" for name in resources
    )
    return (
        f"A pod of {shape} is larger than any node in scope, less its DaemonSets."
        " Request less, or add a pool of larger nodes."
    )
