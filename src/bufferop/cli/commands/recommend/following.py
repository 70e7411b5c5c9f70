"""`bufferPods.workload`: whether buffer pods should copy one workload, and follow its changes."""

from collections import Counter

from bufferop.cli.commands.recommend.buffer import Buffer
from bufferop.cli.commands.recommend.domains import Domains
from bufferop.cli.commands.recommend.evidence import Evidence
from bufferop.cluster.node import HOSTNAME_LABEL
from bufferop.cluster.workload import Workload
from bufferop.planning.templates.workload_pod import Shape, next_pod
from bufferop.scheduling.room import unmodelled

_KINDS_BY_OWNER = {"ReplicaSet": "Deployment", "StatefulSet": "StatefulSet"}


def workload_to_follow(buffer: Buffer, domains: Domains, evidence: Evidence) -> Workload | None:
    """One that has most of the pods, and an HPA or a large image to keep up with.

    Copies of its pod must be the buffer that the pool would have had anyway: of the same shape, in
    this pool alone, and with no constraint that placeholders cannot match.
    """
    snapshot = evidence.cluster.snapshot
    ((key, pods),) = Counter(
        (_KINDS_BY_OWNER.get(pod.owner_kind, ""), pod.namespace, pod.owner) for pod in buffer.pods
    ).most_common(1)
    if not buffer.is_most(pods) or (workload := snapshot.workloads.get(key)) is None:
        return None
    pod, own_nodes = next_pod(workload, snapshot), {node.name for node in buffer.pool.nodes}
    has_reason = pod.uid in evidence.large_images or evidence.hpa_of(workload)
    can_be_copied = (
        Shape.of(pod, is_admitted=True).requests == buffer.shape
        and all(node.name in own_nodes for node in snapshot.nodes_in(pod.scope))
        and not (workload.template.node or any(unmodelled(pod)))
        and not any(term.is_wider_than_a_node for term in pod.anti_affinity)
        and all(each.topology_key in (HOSTNAME_LABEL, domains.key) for each in pod.placement.spread)
    )
    return workload if has_reason and can_be_copied else None


def write_workload(buffer: Buffer, workload: Workload) -> None:
    kind = {} if workload.kind == "Deployment" else {"kind": workload.kind}
    buffer.write(
        "bufferPods.workload",
        kind | {"namespace": workload.namespace, "name": workload.name},
        f"Most of the pods are of {workload}. Buffer pods copy its requests and placement, and"
        " follow their changes.",
    )
