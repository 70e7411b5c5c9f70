"""Explaining one pod: from the cluster as it is while the pod waits, and from Events afterwards."""

from datetime import UTC, datetime, timedelta
from typing import Any

from bufferop.adaptive.starts import LONGEST_PREEMPTION
from bufferop.cli.commands.explain.record import Record
from bufferop.cli.commands.explain.report import Kubectl, PodReport, Stage
from bufferop.cli.commands.explain.timeline import timeline
from bufferop.cli.inputs.cluster import read_cluster
from bufferop.cli.inputs.connection import CannotRead
from bufferop.cluster.pod import FullPod, Role
from bufferop.diagnosis.diagnosis import Diagnosis
from bufferop.diagnosis.verdict import Fix, Verdict, Waiting, replica_key
from bufferop.kube.client import Client
from bufferop.planning.finding import quote
from bufferop.status.ready.causes import scheduler_says

_A_MOMENT = timedelta(seconds=LONGEST_PREEMPTION)


async def explain_pod(
    client: Client, namespace: str, name: str, flags: dict[str, Any], kubectl: Kubectl
) -> PodReport:
    record, now = await Record.read(client, namespace, name), datetime.now(UTC)
    pod, stages = record.pod, timeline(record, now)
    if not (pod or record.events or record.verdict):
        raise CannotRead(
            f"namespace {namespace} has no pod {name}, and no Event about one. Check the name and"
            " -n. Events last an hour on most clusters."
        )
    verdict: Verdict | str
    if pod is None or pod.node:
        verdict = record.verdict or _without_a_verdict(pod, stages)
    elif pod.role is Role.WORKLOAD and pod.unschedulable:
        verdict = await _while_it_waits(client, pod, record.verdict, flags, now)
    else:
        verdict = _not_for_room(pod, record, now)
    return PodReport(
        **kubectl.answer(verdict),
        namespace=namespace,
        name=name,
        phase=record.details.status.phase if record.details else None,
        node=(pod.node or None) if pod else None,
        timeline=stages,
    )


async def _while_it_waits(
    client: Client, pod: FullPod, stored: Verdict | None, flags: dict[str, Any], now: datetime
) -> Verdict | str:
    try:
        state = (await read_cluster(client, flags)).state()
    except CannotRead:
        if stored is None:
            raise
        return stored
    snapshot, replica, buffers = state.snapshot, replica_key(pod), state.buffers(now)
    others = [
        each
        for each in snapshot.unschedulable.values()
        if each.uid != pod.uid and replica_key(each) == replica
    ]
    bound = (each for each in state.pods if each.node)
    diagnosis = Diagnosis(Waiting.among([pod, *others], bound, snapshot), snapshot, state.policy)
    if not diagnosis.has_room(buffers):
        return diagnosis.among(buffers, now)
    if stored is None and now - pod.created < _A_MOMENT:
        return "There is room for it or for one of its replicas. Ask again in a few seconds."
    return stored or diagnosis.despite_room()


def _not_for_room(pod: FullPod, record: Record, now: datetime) -> Verdict | str:
    if pod.is_placeholder:
        return "It is a placeholder, and waits so that a node is added. See bufferop status."
    if record.details and (gates := record.details.spec.scheduling_gates):
        cause = f"It has the scheduling gate {gates[0].get('name')}."
        return Verdict("Other", None, cause, Fix("Ask the controller that owns that gate."))
    if pod.unschedulable:
        cause = f"It belongs on one node, so no buffer is for it. {scheduler_says(pod)}"
        return Verdict("Other", None, cause, Fix("Free that node, or raise the pod's priority."))
    if now - pod.created < _A_MOMENT:
        return "The scheduler has not answered yet. Ask again in a few seconds."
    fix = Fix(f"Check that the scheduler {pod.placement.scheduler_name} runs.")
    return Verdict("Other", None, "No scheduler has looked at it.", fix)


def _without_a_verdict(pod: FullPod | None, stages: list[Stage]) -> str:
    before_binding = [each for each in stages if each.waiting_for != "image"]
    if len(before_binding) > 1 or before_binding[0].seconds > LONGEST_PREEMPTION:
        words = "No Event says why it waited: they have expired, or the operator was not running."
    else:
        words = "It did not wait for a node."
    if pod and pod.status_message:
        words += f" The kubelet says: {quote(pod.status_message)}"
    return words
