"""Which pods have large images. Only the status of a node that has an image tells its size."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct, field

from bufferop.cluster import wire
from bufferop.cluster.images import Image, full_name

# Half a minute, for a node that pulls and unpacks 30 MB a second.
LARGE_IMAGE = 10**9


class _NodeStatus(Struct):
    images: tuple[Image, ...] = ()


class WireNode(Struct):
    metadata: wire.Metadata
    status: _NodeStatus = field(default_factory=_NodeStatus)


class _Secret(Struct):
    name: str = ""


class _PodSpec(Struct, rename="camel"):
    containers: tuple[wire.Container, ...] = ()
    init_containers: tuple[wire.Container, ...] = ()
    image_pull_secrets: tuple[_Secret, ...] = ()


class WirePod(Struct):
    metadata: wire.Metadata
    spec: _PodSpec


class LargeImages(NamedTuple):
    """Of one pod."""

    sizes: Mapping[str, int]
    """In bytes, by the name that the pod gives the image."""
    pull_secrets: tuple[str, ...] = ()


def large_on_node(raw: WireNode) -> dict[str, int] | None:
    large = [each for each in raw.status.images if each.size_bytes >= LARGE_IMAGE]
    return {full_name(name): each.size_bytes for each in large for name in each.names or ()} or None


def large_of_pod(known: Mapping[str, int], raw: WirePod) -> LargeImages | None:
    images = [each.image for each in raw.spec.init_containers + raw.spec.containers]
    sizes = {image: size for image in images if (size := known.get(full_name(image)))}
    secrets = tuple(each.name for each in raw.spec.image_pull_secrets if each.name)
    return LargeImages(sizes, secrets) if sizes else None
