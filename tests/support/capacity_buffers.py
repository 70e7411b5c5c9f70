"""The stand-in autoscaler's part for CapacityBuffers: it reports on each, and makes its pods."""

import json
from collections.abc import AsyncIterator
from http import HTTPStatus

import msgspec

from bufferop.api.install import Manifest
from bufferop.cluster import decode, wire
from bufferop.cluster.capacity_buffer import GROUP, VERSIONS
from bufferop.cluster.pod import FullPod
from bufferop.kube.client import MERGE_PATCH, Client
from bufferop.kube.errors import KubeError, has_status
from bufferop.sandbox import objects
from bufferop.sandbox.autoscaler import StandInAutoscaler

API_VERSION = f"{GROUP}/{VERSIONS[0]}"


class AutoscalerWithBuffers(StandInAutoscaler):
    async def virtual_pods(self):
        return {pod.uid: pod async for pod in _virtual_pods(self._client)}


async def _virtual_pods(client: Client) -> AsyncIterator[FullPod]:
    """Each has its buffer's name, and its buffer's UID as the owner's."""
    for buffer in await _listed(client, objects.collection_path(API_VERSION, "CapacityBuffer")):
        metadata, spec = buffer["metadata"], buffer["spec"]
        templates = objects.collection_path("v1", "PodTemplate", metadata["namespace"])
        name = spec["podTemplateRef"]["name"]
        for stored in await _listed(client, templates, fieldSelector=f"metadata.name={name}"):
            await _accept(client, buffer)
            template = stored["template"]
            identity = {key: metadata[key] for key in ("uid", "name", "namespace")}
            manifest = template | {"metadata": template["metadata"] | identity}
            pod = decode.full_pod(msgspec.json.decode(json.dumps(manifest), type=wire.Pod))
            pod = msgspec.structs.replace(pod, unschedulable=True, owner_uid=pod.uid)
            for index in range(spec["replicas"]):
                yield msgspec.structs.replace(pod, uid=f"{pod.uid} {index}")


async def _listed(client: Client, path: str, **params: str) -> list[Manifest]:
    try:
        return list(json.loads(await client.request("GET", path, params=params))["items"])
    except KubeError as error:
        if has_status(error, HTTPStatus.NOT_FOUND):
            return []
        raise


async def _accept(client: Client, buffer: Manifest) -> None:
    conditions = [
        {"type": "ReadyForProvisioning", "status": "True", "reason": "AttributesSetSuccessfully"},
        {"type": "Provisioning", "status": "True", "reason": "FakePodsInjected"},
    ]
    status = {key: buffer["spec"][key] for key in ("podTemplateRef", "replicas")}
    if (status := status | {"conditions": conditions}) != buffer.get("status"):
        path = f"{objects.path_of(buffer)}/status"
        await client.request("PATCH", path, {"status": status}, content_type=MERGE_PATCH)
