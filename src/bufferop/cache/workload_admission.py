"""What admission makes of a workload's next pod, found by a server-side dry run."""

import re
from datetime import UTC, datetime
from http import HTTPStatus

from msgspec import DecodeError, json, structs

from bufferop.cache.workload_manifests import Manifest
from bufferop.cluster import decode, wire
from bufferop.cluster.pod import Pod
from bufferop.cluster.workload_kind import FailedDryRun
from bufferop.kube.client import Client
from bufferop.kube.errors import ApiError, KubeError
from bufferop.planning.finding import quote

# A webhook may take 30 s, and the API server ends a write after 34.
_TIMEOUT = 35.0
_REFUSALS = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.FORBIDDEN,
    HTTPStatus.NOT_FOUND,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)
# These come as Forbidden too, and are about the moment or about us, and not about the pod.
_NOT_ABOUT_THE_POD = re.compile(
    'cannot create resource "pods"|exceeded quota|status unknown for quota|not yet ready'
)
# The API server cuts a longer generateName.
_PREFIX_LENGTH = 57


def pod_from(workload: Manifest) -> Manifest:
    """The pod that its controller would send."""
    identity, template = workload["metadata"], workload["spec"]["template"]
    name, given, spec = identity["name"], template.get("metadata") or {}, template["spec"]
    claims = [
        each["metadata"]["name"] for each in workload["spec"].get("volumeClaimTemplates") or ()
    ]
    volumes = [each for each in spec.get("volumes") or () if each["name"] not in claims] + [
        {"name": each, "persistentVolumeClaim": {"claimName": f"{each}-{name}-0"}}
        for each in claims
    ]
    # Policies may refuse a pod with no controller, and webhooks may look it up.
    owner = {"apiVersion": workload["apiVersion"], "kind": workload["kind"], "name": name}
    metadata = {
        "generateName": f"{name[:_PREFIX_LENGTH].rstrip('.')}-",
        "namespace": identity["namespace"],
        "labels": given.get("labels") or {},
        "annotations": given.get("annotations") or {},
        "ownerReferences": [owner | {"uid": identity["uid"], "controller": True}],
    }
    spec = spec | {"volumes": volumes}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


async def as_admitted(client: Client, pod: Manifest) -> bytes:
    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods"
    return await client.request("POST", path, pod, params={"dryRun": "All"}, timeout=_TIMEOUT)


async def dry_run(client: Client, pod: Manifest) -> Pod | FailedDryRun:
    """Both are the same for as long as admission does the same."""
    prefix = pod["metadata"]["generateName"]
    try:
        admitted = decode.full_pod(json.decode(await as_admitted(client, pod), type=wire.Pod))
    except KubeError as error:
        words = re.sub(rf"{re.escape(prefix)}[a-z0-9]{{5}}\b", f"{prefix}*", str(error))
        is_refusal = isinstance(error, ApiError) and error.status in _REFUSALS
        return FailedDryRun(quote(words), is_refusal and not _NOT_ABOUT_THE_POD.search(words))
    except DecodeError as error:
        return FailedDryRun(quote(f"the answer is garbled: {error}"))
    return structs.replace(admitted, uid="", name=prefix, created=datetime.fromtimestamp(0, UTC))
