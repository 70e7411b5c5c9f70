"""The requests about one placeholder."""

import random
from http import HTTPStatus

import msgspec

from bufferop.cluster import decode, wire
from bufferop.cluster.pod import FullPod
from bufferop.cluster.well_known import SCHEDULING_GATE
from bufferop.kube.client import Client
from bufferop.kube.errors import ApiError, TransportError, has_status
from bufferop.planning.templates.template import Manifest, Template
from bufferop.runtime.turns import give_way

# A webhook may take 30 s, and the API server ends a write after 34. A shorter timeout would fail
# the request even where the webhook's own failure is to be ignored.
WRITE_TIMEOUT = 35.0
# Kubernetes' own alphabet for generated names: no vowels, so no words.
_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"
_SUFFIX_LENGTH = 8
_STRATEGIC = "application/strategic-merge-patch+json"

_decode_pod = msgspec.json.Decoder(wire.Pod).decode


def new_name(template: Template) -> str:
    return template.name_prefix + "".join(random.choices(_ALPHABET, k=_SUFFIX_LENGTH))


async def create_pod(client: Client, manifest: Manifest, *, dry_run: bool = False) -> FullPod:
    """Return the pod as admitted."""
    return record_from(await post_pod(client, manifest, dry_run=dry_run))


async def post_pod(client: Client, manifest: Manifest, *, dry_run: bool) -> bytes:
    path = f"/api/v1/namespaces/{manifest['metadata']['namespace']}/pods"
    params = {"dryRun": "All"} if dry_run else None
    body = await client.request("POST", path, manifest, params=params, timeout=WRITE_TIMEOUT)
    await give_way()
    return body


async def delete_pod(client: Client, pod: FullPod) -> None:
    options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid}}
    try:
        await client.request("DELETE", _path(pod), options, timeout=WRITE_TIMEOUT)
    except ApiError as error:
        # A conflict means that the name is now another pod's. Either way ours is gone.
        if not has_status(error, HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
            raise


async def lift_gate(client: Client, pod: FullPod) -> None:
    """Gates that others have added stay."""
    patch = {"spec": {"schedulingGates": [{"name": SCHEDULING_GATE, "$patch": "delete"}]}}
    await client.request("PATCH", _path(pod), patch, content_type=_STRATEGIC, timeout=WRITE_TIMEOUT)


async def get_pod(client: Client, pod: FullPod) -> FullPod | None:
    try:
        return record_from(await client.request("GET", _path(pod)))
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return None


def is_refusal(error: Exception) -> bool:
    """Whether the server answered about this write, and did not just ask us to slow down."""
    return isinstance(error, ApiError) and error.status != HTTPStatus.TOO_MANY_REQUESTS


def _path(pod: FullPod) -> str:
    return f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}"


def record_from(body: bytes) -> FullPod:
    try:
        return decode.full_pod(_decode_pod(body))
    except msgspec.DecodeError as error:
        raise TransportError(f"the answer about a pod is garbled: {error}") from None
