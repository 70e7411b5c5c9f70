"""Explaining a launch before it is made."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

from bufferop.cache.workload_kinds import kind_called
from bufferop.cache.workload_manifests import Manifest
from bufferop.cache.workload_reader import WorkloadReader
from bufferop.cli.commands.explain.quotas import allowance_for
from bufferop.cli.commands.explain.report import Kubectl, Place, WorkloadReport
from bufferop.cli.inputs.cluster import Reader, read_cluster
from bufferop.cli.inputs.connection import CannotRead
from bufferop.cluster.node import ZONE_LABEL
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.workload import Workload
from bufferop.diagnosis.launch import plan_launch
from bufferop.kube.client import Client
from bufferop.planning.templates.workload_pod import failed_dry_run, next_pod


async def read_workload(
    client: Client, word: str, namespace: str, name: str, flags: dict[str, Any]
) -> tuple[Reader, Workload, Manifest]:
    """The whole cluster, the workload in it, and the pod that its controller would send."""
    if (kind := await kind_called(client, word)) is None:
        raise CannotRead(f"the cluster has no kind {word}. kubectl api-resources lists its kinds.")
    cluster, key = await read_cluster(client, flags), (kind, namespace, name)
    snapshot = cluster.cache.snapshot
    reader = WorkloadReader(client, snapshot, key)
    manifest = await reader.read()
    if manifest is None or (workload := snapshot.workloads.get(key)) is None:
        why = snapshot.unreadable_workloads.get(key, "It was not found. Check the name and -n.")
        raise CannotRead(f"cannot read {kind} {namespace}/{name}. {why}")
    await reader.admit(manifest)
    return cluster, workload, manifest


async def explain_workload(
    client: Client,
    word: str,
    namespace: str,
    name: str,
    replicas: int | None,
    flags: dict[str, Any],
    kubectl: Kubectl,
) -> WorkloadReport:
    cluster, workload, manifest = await read_workload(client, word, namespace, name, flags)
    kind, snapshot = workload.kind, cluster.cache.snapshot
    replicas = workload.replicas if replicas is None else replicas
    allowance = await allowance_for(client, next_pod(workload, snapshot), manifest, snapshot)
    state, warnings = cluster.state(), list(_doubts(workload, snapshot))
    buffers = partial(state.buffers, now := datetime.now(UTC))
    launch = plan_launch(workload, replicas, allowance, snapshot, buffers, state.policy, now)
    return WorkloadReport(
        **kubectl.answer(launch.verdict or "None would wait."),
        kind=kind,
        namespace=namespace,
        name=name,
        replicas=replicas,
        placed=launch.placed,
        would_start=launch.starts.total(),
        would_wait=launch.waits,
        would_preempt=launch.preempts,
        places=[
            Place(node=node, zone=snapshot.nodes[node].labels.get(ZONE_LABEL), pods=pods)
            for node, pods in sorted(launch.starts.items())
        ],
        warnings=warnings,
    )


def _doubts(workload: Workload, snapshot: Snapshot) -> Iterator[str]:
    if (failure := failed_dry_run(workload, snapshot)) and not failure.is_firm:
        yield f"Its template is taken as written, since a dry run failed: {failure.message}"
    if next_pod(workload, snapshot).placement.has_volume_claims:
        yield "Its pods claim volumes. One that exists can tie a pod to a zone with no room."
