"""Whether a node is on its way for a pod that no autoscaler has said anything about.

Cluster Autoscaler writes no Event for a pod that fits a node which it has already ordered.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from bufferop.cluster.karpenter import is_uninitialized
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.pod import FullPod
from bufferop.planning.finding import quote
from bufferop.planning.inputs import Inputs
from bufferop.scheduling.resources import insufficient

# Both autoscalers give up on a node after this long, by default.
PROVISIONED_WITHIN = timedelta(minutes=15)


def upcoming_node(pod: FullPod, inputs: Inputs) -> str | None:
    """A sentence about the node that would take the pod."""
    snapshot, since = inputs.snapshot, inputs.now - PROVISIONED_WITHIN
    infos = snapshot.starting_nodes()
    if names := [i.node.name for i in infos if i.node.created > since and _would_take(i, pod)]:
        return f"Node {min(names)} is starting, and has room."
    if pod.priority < inputs.policy.priority_cutoff:
        return None
    orders = [
        (event.ordered_at, uid, event.message)
        for uid, event in (inputs.scale_up_events or {}).items()
        if event.ordered_at and event.ordered_at > since
    ]
    arrived = _latest_arrival(snapshot.usable_nodes(pod.scope), since) if orders else since
    for ordered_at, uid, message in sorted(orders):
        if uid in snapshot.unschedulable or ordered_at > arrived:
            return f"The autoscaler has ordered a node for another pod: {quote(message)}"
    return None


def _would_take(info: NodeInfo, pod: FullPod) -> bool:
    node = info.node
    # Only its known start-up taints are set apart, and Karpenter's may have any key.
    tolerates = pod.scope.tolerates(node) or is_uninitialized(node.labels)
    return tolerates and pod.scope.selects(node) and not insufficient(pod.requests, info.free)


def _latest_arrival(nodes: Iterable[NodeInfo], default: datetime) -> datetime:
    return max((info.node.created for info in nodes), default=default)
