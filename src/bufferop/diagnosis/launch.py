"""What would happen if a workload were scaled now."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import structs

from bufferop.cluster.matching import WAITING
from bufferop.cluster.pod import Pod
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.workload import Workload
from bufferop.diagnosis.buffer import Buffer
from bufferop.diagnosis.diagnosis import Diagnosis, immovable_for
from bufferop.diagnosis.verdict import Fix, Verdict, Waiting
from bufferop.planning.policy import Policy
from bufferop.planning.templates.workload_pod import failed_dry_run, next_pod, pods_of
from bufferop.scheduling.preemption import select_victims
from bufferop.scheduling.replicas import place_replicas
from bufferop.scheduling.room import unmodelled
from bufferop.status.effective.room import long_waiting


class Allowance(NamedTuple):
    """How many more pods the tightest ResourceQuota admits."""

    pods: int
    quota: str
    resource: str


class Launch(NamedTuple):
    placed: int
    """The replicas that have a node already."""
    starts: Counter[str]
    """By node, those that would start at once."""
    preempts: int
    waits: int
    verdict: Verdict | None


def plan_launch(
    workload: Workload,
    replicas: int,
    allowance: Allowance | None,
    snapshot: Snapshot,
    buffers: Callable[[], Sequence[Buffer]],
    policy: Policy,
    now: datetime,
) -> Launch:
    """The pods that would start are left in the snapshot, and their victims are taken out."""
    present = {
        node: sum(not pod.terminating for pod in pods)
        for node, pods in snapshot.matching(pods_of(workload)).by_node.items()
    }
    pending, placed = present.pop(WAITING, 0), sum(present.values())
    wanted, pod = max(0, replicas - placed), next_pod(workload, snapshot)
    if wanted and (verdict := _against_all(workload, pod, snapshot, buffers(), policy, now)):
        return Launch(placed, Counter(), 0, wanted, verdict)

    admitted = min(wanted, pending + allowance.pods) if allowance else wanted
    immovable = immovable_for(pod, buffers())
    starts = place_replicas(pod, admitted, snapshot, immovable)
    preempts = sum(
        _bind(structs.replace(pod, uid=f"next-{index}", node=node), snapshot)
        for index, node in enumerate(starts.elements())
    )
    started, verdict = starts.total(), None
    if started < admitted:
        waiting = Waiting(pod, wanted - started, started, workload.key)
        verdict = Diagnosis(waiting, snapshot, policy).among(buffers(), now)
        if started:
            cause = f"After the first {started:,}, {verdict.cause[0].lower()}{verdict.cause[1:]}"
            verdict = structs.replace(verdict, cause=cause)
    elif started < wanted and allowance:
        cause = f"ResourceQuota {allowance.quota} has {allowance.resource} for {started} more."
        verdict = Verdict("Other", None, cause, Fix("Raise that quota."))
    return Launch(placed, starts, preempts, wanted - started, verdict)


def _against_all(
    workload: Workload,
    pod: Pod,
    snapshot: Snapshot,
    buffers: Sequence[Buffer],
    policy: Policy,
    now: datetime,
) -> Verdict | None:
    """Why no start can be promised, however much room there is."""
    if (failure := failed_dry_run(workload, snapshot)) and failure.is_firm:
        cause = f"Admission refuses its pods: {failure.message}"
        return Verdict("Other", None, cause, Fix("Correct its pod template."))
    if constraints := " and ".join(unmodelled(pod)):
        cause = f"Its pods have {constraints}, which bufferop does not model."
        return Verdict("Other", None, cause, Fix("Try the launch, and explain a pod that waits."))
    if stuck := long_waiting(workload, snapshot, now):
        diagnosis = Diagnosis(Waiting(stuck), snapshot, policy)
        return diagnosis.despite_room() if diagnosis.has_room(buffers) else None
    return None


def _bind(pod: Pod, snapshot: Snapshot) -> int:
    """Return how many placeholders it preempts."""
    victims = select_victims(pod, snapshot.info(pod.node)) or []
    for victim in victims:
        snapshot.change_pod(victim, None)
    snapshot.change_pod(None, pod)
    return len(victims)
