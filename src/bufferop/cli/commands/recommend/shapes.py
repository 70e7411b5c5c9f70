"""Dividing a pool's pods among the shapes that cover them."""

from typing import NamedTuple

from bufferop.api.placeholder import can_overcommit
from bufferop.cli.commands.recommend.buffer import Buffer
from bufferop.cli.commands.recommend.pools import NodePool
from bufferop.cluster.pod import Pod
from bufferop.cluster.quantity import MEMORY, PODS, TINY_MEMORY, Resources
from bufferop.planning.groups.fill import quantities
from bufferop.planning.shapes import choose_shapes
from bufferop.scheduling.resources import insufficient


class Part(NamedTuple):
    shape: Resources
    pods: list[Pod]
    traits: tuple[str, ...] = ()
    """What tells it from the pool's other parts, as in gpu and large."""


def parts_of(pool: NodePool) -> list[Part]:
    rooms = {tuple(info.capacity.items()) for info in pool.infos}
    shapes = choose_shapes((pod.requests for pod in pool.pods), [dict(room) for room in rooms])
    covered: list[list[Pod]] = [[] for _ in shapes]
    for pod in pool.pods:
        asked = {name: amount for name, amount in pod.requests.items() if amount and name != PODS}
        devices = tuple(sorted(name for name in asked if not can_overcommit(name)))
        for shape, own in zip(shapes, covered, strict=True):
            if not asked or (devices == shape.devices and not insufficient(asked, shape.requests)):
                own.append(pod)
                break
    return [
        Part(
            # Less memory is a pod's typo, such as 128m, which a config would be warned about.
            {k: max(v, TINY_MEMORY) if k == MEMORY else v for k, v in shape.requests.items()},
            own,
            (*(each.rpartition("/")[2] for each in shape.devices), *["large"] * shape.is_large),
        )
        for shape, own in zip(shapes, covered, strict=True)
        if own
    ]


def write_shape(buffer: Buffer, part: Part) -> None:
    why = f"This shape covers {buffer.percent}% of the pool's pods ({len(buffer.pods)})"
    why += ", which the smaller one does not." if "large" in part.traits else "."
    buffer.write("placeholderPod.resources", {"requests": quantities(buffer.shape)}, why)
