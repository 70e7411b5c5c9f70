"""The images that a node says it has.

A kubelet lists only its 50 largest, and up to a minute late. So a name in the list is an image on
the node, and so was one that has left it, but a name that was never there proves nothing.
"""

from functools import lru_cache

from msgspec import Struct, json


class Image(Struct, rename="camel", gc=False):
    names: tuple[str, ...] | None = None
    size_bytes: int = 0


_decode = json.Decoder(tuple[Image, ...] | None).decode


def listed_images(raw: bytes) -> tuple[str, ...]:
    """From a node's `status.images`."""
    return tuple(full_name(name) for image in _decode(raw) or () for name in image.names or ())


# The cache also lets nodes share one copy of each name.
@lru_cache(maxsize=4096)
def full_name(image: str) -> str:
    """As a runtime reports it: python is docker.io/library/python:latest. A digest beats a tag."""
    name, _, digest = image.partition("@")
    folder, _, last = name.rpartition("/")
    repository, _, tag = last.partition(":")
    host = folder.partition("/")[0]
    if not ("." in host or ":" in host or host == "localhost"):
        folder = f"docker.io/{folder}".rstrip("/")
    if folder == "docker.io":
        folder += "/library"
    return f"{folder}/{repository}" + (f"@{digest}" if digest else f":{tag or 'latest'}")
