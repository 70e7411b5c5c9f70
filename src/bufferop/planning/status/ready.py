"""The Ready condition: why a group does not have its target running."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from bufferop.api.status import Status
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import format_amount
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.well_known import DOMAIN_LABEL
from bufferop.planning.context import Context
from bufferop.planning.finding import Finding, quote, some
from bufferop.planning.group_plan import GroupPlan
from bufferop.planning.key import in_domain
from bufferop.planning.members import Health
from bufferop.planning.node_size import is_karpenters, selects_a_size
from bufferop.planning.status.karpenter_refusal import explain_refusal
from bufferop.planning.status.no_room import on_serverless_nodes, under_pressure
from bufferop.planning.status.upcoming import upcoming_node
from bufferop.planning.status.virtual import backend_trouble
from bufferop.planning.template import Template
from bufferop.planning.virtual import short_since, without_room
from bufferop.scheduling.scale_up import too_large_in

# Cluster Autoscaler looks every 10 s and Karpenter sooner, and each says what it decided.
ANSWER_EXPECTED_WITHIN = timedelta(seconds=60)

# This half of the scheduler's message is left out, as a placeholder has nobody to preempt.
_ABOUT_PREEMPTION = re.compile(r" (no new claims to deallocate, )?preemption: .*")

_GRAVEST_FIRST = (
    "BackendUnavailable",
    "CreateRefused",
    "OnServerlessNodes",
    "NodeUnderPressure",
    "PodsFailing",
    "AutoscalerDeclined",
    "NoAutoscalerResponse",
    "WaitingForNodes",
)


def not_ready(
    plans: Iterable[GroupPlan], snapshot: Snapshot, last: Status, now: datetime, context: Context
) -> list[Finding]:
    findings = []
    for plan in plans:
        cause, state = None, "are running"
        if plan.group.is_virtual and plan.virtual is not None and plan.status.desired:
            cause, state = backend_trouble(plan.virtual, now, context), "have room"
            if cause is None and (pods := without_room(plan.virtual, short_since(last, now))):
                cause = _no_node(pods, plan, snapshot, now, context)
        is_short = plan.status.ready < plan.status.desired
        if is_short or (cause and cause.reason == "BackendUnavailable"):
            cause = cause or next(_causes(plan, snapshot, now, context))
            progress = f"{plan.status.ready} of {plan.status.desired} {plan.group.key} {state}."
            findings.append(Finding(cause.reason, f"{progress} {cause.message}", "unfilled"))
    return sorted(findings, key=lambda finding: _GRAVEST_FIRST.index(finding.reason))


def undeleted(deletes: Iterable[FullPod], context: Context) -> list[Finding]:
    refusals = context.delete_refusals
    if not (pods := sorted((pod.name, pod.uid) for pod in deletes if pod.uid in refusals)):
        return []
    names, why = some([name for name, _ in pods]), refusals[pods[0][1]]
    message = f"Cannot delete {names}. {why} Remove that cause; deletion is retried."
    return [Finding("DeleteRefused", message, "unfilled")]


def _causes(
    plan: GroupPlan, snapshot: Snapshot, now: datetime, context: Context
) -> Iterator[Finding]:
    refusal = context.refusals.get(plan.group.key)
    if refusal is not None and plan.status.current < plan.status.desired:
        yield Finding("CreateRefused", f"{refusal} Remove that cause; creation is retried.")
    yield from on_serverless_nodes([plan], snapshot)
    yield from under_pressure(plan, snapshot)
    # The oldest pod is quoted, so that the message does not change with the order of events.
    waiting = sorted(
        (member for member in plan.members if member.health is not Health.READY),
        key=lambda member: (member.pod.created, member.pod.name),
    )
    for member in waiting:
        pod = member.pod
        if pod.node and pod.status_message:
            fix = "It is replaced with back-off." if pod.finished else "Check placeholderPod.image."
            yield Finding(
                "PodsFailing", f"On {pod.node}, the kubelet says: {quote(pod.status_message)} {fix}"
            )
        elif member.health is Health.BROKEN:
            yield Finding(
                "PodsFailing",
                f"Node {pod.node} is gone or no longer usable. Its pods are replaced with back-off;"
                " if they return to it, remove the toleration that lets them.",
            )
    if unschedulable := [member.pod for member in waiting if member.pod.unschedulable]:
        yield _no_node(unschedulable, plan, snapshot, now, context)
    if starting := [
        each.pod.node for each in waiting if snapshot.info(each.pod.node).node.starting
    ]:
        fix = "If that lasts, look at its start-up taints and its device plugins."
        yield Finding("WaitingForNodes", f"Node {starting[0]} is still starting. {fix}")
    if plan.vacated:
        yield Finding("WaitingForNodes", "Some gave way to a pod that cannot preempt.")
    if waiting and now - (oldest := waiting[0].pod).created > ANSWER_EXPECTED_WITHIN:
        yield Finding("WaitingForNodes", _why_it_is_slow(oldest))
    if plan.writes.create and not waiting:
        yield Finding(
            "WaitingForNodes",
            "The others are still to be created. If that lasts, check that the operator runs.",
        )
    yield Finding("WaitingForNodes", "The others are being scheduled and started.")


def _why_it_is_slow(pod: FullPod) -> str:
    if not pod.node:
        return "No scheduler has looked at the others. Check placeholderPod.schedulerName."
    # A kubelet that cannot make a pod's sandbox, as for lack of an address, says so only in Events.
    return (
        f"The kubelet on {pod.node} has not started {pod.name}. If that lasts, see why with"
        f" `kubectl describe pod -n {pod.namespace} {pod.name}`."
    )


def _no_node(
    pods: list[FullPod], plan: GroupPlan, snapshot: Snapshot, now: datetime, context: Context
) -> Finding:
    oldest = pods[0]
    scheduler = (
        "No node has room for the others." if plan.group.is_virtual else scheduler_says(oldest)
    )
    if plan.group.key.anchor == "hold":
        fix = f"Its node, {oldest.scope.pinned_node}, needs room for one more pod."
        return Finding("WaitingForNodes", f"{scheduler} {fix}")

    answers = [answer for pod in pods if (answer := (context.scale_up_events or {}).get(pod.uid))]
    misfit = why_no_node_fits(plan.group.template, snapshot)
    if declined := next((answer for answer in answers if not answer.adds_a_node), None):
        if refusal := explain_refusal(declined.message, plan.group.template.scope, snapshot):
            return Finding("AutoscalerDeclined", f"{refusal} {scheduler}")
        fix = (
            f"{misfit} If a pool for such pods exists, check its maximum and the cloud's quota."
            if misfit
            else "Raise the pool's maximum size or the cloud's quota, or ask for less."
        )
        said = f"The autoscaler says: {quote(declined.message)}"
        return Finding("AutoscalerDeclined", f"{said} {fix} {scheduler}")
    if answers:
        said = f"The autoscaler says: {quote(answers[0].message)}"
        return Finding("WaitingForNodes", f"{said} A node is on its way.")
    if upcoming := upcoming_node(oldest, snapshot, now, context):
        return Finding("WaitingForNodes", f"{upcoming} {scheduler}")
    if context.scale_up_events is not None and now - oldest.created >= ANSWER_EXPECTED_WITHIN:
        fix = misfit or (
            "Check that Cluster Autoscaler or Karpenter runs, manages these nodes, and does not"
            " ignore pods of this priority."
        )
        silence = "No autoscaler has answered for over a minute."
        return Finding("NoAutoscalerResponse", f"{silence} {fix} {scheduler}")
    return Finding("WaitingForNodes", f"{scheduler} {misfit or 'An autoscaler should add a node.'}")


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
