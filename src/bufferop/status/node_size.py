"""Who chooses the size of a placeholder's next node.

Cluster Autoscaler adds nodes like those that exist. Karpenter buys the cheapest that fits.
"""

from bufferop.cluster.karpenter import NODE_POOL_LABEL
from bufferop.cluster.quantity import CPU, MEMORY, Resources
from bufferop.cluster.scope import Scope
from bufferop.cluster.selectors import Selector
from bufferop.cluster.snapshot import Snapshot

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
    """Whether Karpenter manages a node in scope, or the scope asks for one of its nodes."""
    return snapshot.totals(scope).of_karpenter > 0 or all(
        any(each.key == NODE_POOL_LABEL and each.operator in ("In", "Exists") for each in selector)
        for selector in alternatives(scope)
    )


def selects_a_size(scope: Scope) -> bool:
    return all(
        any(each.key.endswith(_SIZE_LABELS) and each.operator in ("In", "Gt") for each in selector)
        for selector in alternatives(scope)
    )


def requests_a_size(requests: Resources) -> bool:
    return any(
        amount >= _TOKEN_REQUESTS[name] if name in _TOKEN_REQUESTS else amount and "/" in name
        for name, amount in requests.items()
    )


def alternatives(scope: Scope) -> list[Selector]:
    """A node's labels must match one of these."""
    return [scope.selector + term.labels for term in scope.terms] or [scope.selector]
