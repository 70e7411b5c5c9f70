"""The arithmetic of a buffer pod's requests."""

from typing import Annotated

from msgspec import Meta

from bufferop.api.placeholder import can_overcommit
from bufferop.cluster.node import CORES_PER_DEVICE
from bufferop.cluster.quantity import CPU, MEMORY, Resources, is_tiny_memory

# In cores, as clouds roughly charge. Only the ratios between a config's shapes matter.
_COSTS = {CPU: 1 / 1000, MEMORY: 1 / 2**33}

Shape = dict[str, Annotated[int, Meta(gt=0, le=2**63 - 1)]]


def cost_of(shape: Resources) -> float:
    costs = (_COSTS.get(name, CORES_PER_DEVICE * ("/" in name)) * shape[name] for name in shape)
    return max(sum(costs), 0.001)


def size_in(shape: Resources, requests: Resources) -> float:
    """A pod's size in buffer pods."""
    return max(requests.get(name, 0) / amount for name, amount in shape.items())


def are_alike(one: Resources, other: Resources, within: float) -> bool:
    return (
        devices_of(one) == devices_of(other)
        and max(size_in(one, other), size_in(other, one)) <= within
    )


def devices_of(shape: Resources) -> frozenset[str]:
    return frozenset(name for name in shape if not can_overcommit(name))


def holdable(requests: Resources) -> Shape:
    """The part of a pod's requests that a buffer pod can have."""
    return {
        name: min(amount, 2**63 - 1)
        for name, amount in sorted(requests.items())
        if amount > 0
        and (can_overcommit(name) or "/" in name or name.startswith("hugepages-"))
        and not (name == MEMORY and is_tiny_memory(amount))
    }
