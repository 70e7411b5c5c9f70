"""A BufferConfig as the informer keeps it: unparsed, as most events only echo our own writes."""

from dataclasses import replace
from datetime import datetime
from typing import Self

from msgspec import DecodeError, Struct, json

from bufferop.api import names
from bufferop.api.config import BufferConfig, read_config
from bufferop.cluster import well_known, wire
from bufferop.kube.client import Client
from bufferop.kube.errors import TransportError
from bufferop.runtime.codec import Codec

PATH = f"/apis/{names.API_VERSION}/{names.PLURAL}"


class StoredConfig(Struct, frozen=True, gc=False):
    uid: str
    namespace: str
    name: str
    generation: int
    created: datetime
    terminating: bool
    spec: bytes
    status: bytes
    is_reservation: bool = False

    @classmethod
    def of(cls, raw: wire.CustomObject) -> Self:
        metadata = raw.metadata
        return cls(
            metadata.uid,
            metadata.namespace,
            metadata.name,
            metadata.generation,
            metadata.creation_timestamp,
            metadata.deletion_timestamp is not None,
            bytes(raw.spec),
            bytes(raw.status),
            metadata.annotations.reservation == f"{metadata.namespace}/{metadata.name}",
        )

    def read(self) -> BufferConfig:
        spec = json.decode(self.spec)
        config = read_config(self.namespace, self.name, self.uid, self.generation, spec)
        return replace(config, created=self.created)

    @property
    def path(self) -> str:
        return f"{collection(self.namespace)}/{self.name}"

    @property
    def reference(self) -> dict[str, str]:
        return {
            "apiVersion": names.API_VERSION,
            "kind": well_known.KIND,
            "namespace": self.namespace,
            "name": self.name,
            "uid": self.uid,
        }


CODEC = Codec(wire.CustomObject, StoredConfig.of)


class _Items(Struct):
    items: list[wire.CustomObject]


async def fetch_config(
    client: Client, namespace: str, name: str
) -> tuple[StoredConfig, str] | None:
    """With its resourceVersion. It is a list of one, as the operator's roles have no `get`."""
    by_name = {"fieldSelector": f"metadata.name={name}"}
    body = await client.request("GET", collection(namespace), params=by_name)
    try:
        found = json.decode(body, type=_Items).items
    except DecodeError as error:
        raise TransportError(f"the answer about {namespace}/{name} is garbled: {error}") from None
    return (StoredConfig.of(found[0]), found[0].metadata.resource_version) if found else None


def collection(namespace: str) -> str:
    return f"/apis/{names.API_VERSION}/namespaces/{namespace}/{names.PLURAL}"
