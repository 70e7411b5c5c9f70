"""Karpenter's NodePools."""

from msgspec import Struct

from bufferop.cluster import wire

GROUP = "karpenter.sh"
PATH = f"/apis/{GROUP}/v1/nodepools"


class NodePool(Struct, frozen=True):
    name: str


def node_pool(raw: wire.CustomObject) -> NodePool:
    return NodePool(raw.metadata.name)
