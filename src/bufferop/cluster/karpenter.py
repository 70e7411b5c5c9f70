"""How Karpenter's nodes are recognised."""

from bufferop.cluster.selectors import Labels

NODE_POOL_LABEL = "karpenter.sh/nodepool"
CAPACITY_TYPE_LABEL = "karpenter.sh/capacity-type"
INSTANCE_TYPE_LABEL = "node.kubernetes.io/instance-type"


def is_uninitialized(labels: Labels) -> bool:
    """Its start-up taints may have any key, so only these labels tell when they have gone."""
    return "karpenter.sh/registered" in labels and "karpenter.sh/initialized" not in labels


def machine_labels(labels: Labels) -> dict[str, str]:
    """What a replacement must share with a node to be its equal. Empty unless it is Karpenter's."""
    keys = (INSTANCE_TYPE_LABEL, CAPACITY_TYPE_LABEL) if NODE_POOL_LABEL in labels else ()
    return {key: labels[key] for key in keys if key in labels}
