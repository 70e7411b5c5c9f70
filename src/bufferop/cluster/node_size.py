"""Who chooses the size of a placeholder's next node.

Cluster Autoscaler adds nodes like those that exist. Karpenter buys the cheapest that fits.
"""

from bufferop.cluster.karpenter import NODE_POOL_LABEL
from bufferop.cluster.node_pool import NodePool
from bufferop.cluster.quantity import CPU, MEMORY, Resources
from bufferop.cluster.scope import Scope, alternatives
from bufferop.cluster.snapshot import Snapshot

NODE_GROUP_LABELS = (
    "tke.cloud.tencent.com/nodepool-id",
    "alibabacloud.com/nodepool-id",
    "eks.amazonaws.com/nodegroup",
    "kubernetes.azure.com/agentpool",
    "cloud.google.com/gke-nodepool",
    "alpha.eksctl.io/nodegroup-name",
    "kops.k8s.io/instancegroup",
)
"""Each names a group of nodes that Cluster Autoscaler scales as one."""

# The endings of labels that tell a size: Kubernetes' own, and those of AWS and Azure.
_SIZE_LABELS = (
    "/instance-type",
    "/instance-size",
    "/instance-cpu",
    "/instance-memory",
    "/instance-gpu-count",
    "/sku-name",
    "/sku-cpu",
    "/sku-memory",
    "/sku-gpu-count",
)
# Requests below these fit the smallest machines that clouds sell.
_TOKEN_REQUESTS = {CPU: 1000, MEMORY: 2 * 2**30}


def is_karpenters(scope: Scope, snapshot: Snapshot) -> bool:
    """Whether Karpenter manages a node in scope or could launch one, or the scope asks for one."""
    if snapshot.totals(scope).of_karpenter or _node_pools_in(scope, snapshot):
        return True
    return all(
        any(each.key == NODE_POOL_LABEL and each.operator in ("In", "Exists") for each in selector)
        for selector in alternatives(scope)
    )


def gets_the_smallest_node(scope: Scope, requests: Resources, snapshot: Snapshot) -> bool:
    """Whether Karpenter has a choice of sizes for such a pod, which asks for none."""
    if not is_karpenters(scope, snapshot) or selects_a_size(scope) or _requests_a_size(requests):
        return False
    sizes = {_only_size(each) for each in _node_pools_in(scope, snapshot)}
    return len(sizes) != 1 or not sizes.pop()


def is_one_node_group(scope: Scope, snapshot: Snapshot) -> bool:
    """If so, a pod's requests have no say in the size of the next node."""
    return not is_karpenters(scope, snapshot) and any(
        each.key in NODE_GROUP_LABELS and each.operator == "In" and len(each.values) == 1
        for each in scope.selector
    )


def selects_a_size(scope: Scope) -> bool:
    return all(
        any(each.key.endswith(_SIZE_LABELS) and each.operator in ("In", "Gt") for each in selector)
        for selector in alternatives(scope)
    )


def _requests_a_size(requests: Resources) -> bool:
    return any(
        amount >= _TOKEN_REQUESTS[name] if name in _TOKEN_REQUESTS else amount and "/" in name
        for name, amount in requests.items()
    )


def _node_pools_in(scope: Scope, snapshot: Snapshot) -> list[NodePool]:
    return [each for each in snapshot.node_pools.values() if each.could_launch_in(scope)]


def _only_size(pool: NodePool) -> frozenset[tuple[str, str]]:
    """The labels by which it allows a single size, if it does."""
    keys = {each.key for each in pool.requirements if each.key.endswith(_SIZE_LABELS)}
    return frozenset(
        (key, values.pop()) for key in keys if (values := pool.values_of(key)) and len(values) == 1
    )
