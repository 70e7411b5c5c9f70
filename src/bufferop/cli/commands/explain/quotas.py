"""How many more of a pod the ResourceQuotas of its namespace admit."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import json

from bufferop.cache.workload_admission import as_admitted
from bufferop.cache.workload_kinds import Manifest
from bufferop.cluster import decode, wire
from bufferop.cluster.pod import Pod
from bufferop.cluster.quantity import PODS, Resources, parse_amount
from bufferop.cluster.snapshot import Snapshot
from bufferop.diagnosis.launch import Allowance
from bufferop.kube.client import Client
from bufferop.kube.errors import KubeError


async def allowance_for(
    client: Client, pod: Pod, manifest: Manifest, snapshot: Snapshot
) -> Allowance | None:
    """`manifest` is the pod as its controller would send it."""
    if not (quotas := snapshot.quotas_in(pod.namespace)):
        return None
    # A LimitRange may add limits. A quota that is full refuses the dry run too.
    with suppress(KubeError):
        manifest = json.decode(await as_admitted(client, manifest))
    priority_class = manifest["spec"].get("priorityClassName", "")
    covering = {each.name for each in quotas if each.covers(priority_class, pod.requests)}
    body = await client.request("GET", f"/api/v1/namespaces/{pod.namespace}/resourcequotas")
    allowances = (
        allowance
        for quota in json.decode(body)["items"]
        if quota["metadata"]["name"] in covering
        for allowance in _allowances(quota, pod.requests, _limits_of(manifest))
    )
    return min(allowances, default=None)


def _allowances(quota: Manifest, requests: Resources, limits: Resources) -> Iterator[Allowance]:
    used = quota.get("status", {}).get("used", {})
    for name, hard in quota["spec"].get("hard", {}).items():
        resource = name.removeprefix("limits.").removeprefix("requests.").removeprefix("count/")
        each = 1 if resource == PODS else (limits if "limits." in name else requests).get(resource)
        if each:
            left = parse_amount(resource, hard) - parse_amount(resource, used.get(name, 0))
            yield Allowance(max(0, left // each), quota["metadata"]["name"], name)


def _limits_of(pod: Manifest) -> Resources:
    """Limits add up over containers as requests do, so they are read in their place."""

    def swapped(part: Manifest) -> Manifest:
        return part | {"resources": {"requests": (part.get("resources") or {}).get("limits", {})}}

    spec = swapped(pod["spec"])
    for field in ("containers", "initContainers"):
        spec[field] = [swapped(each) for each in spec.get(field) or ()]
    return decode.full_pod(json.decode(json.encode(pod | {"spec": spec}), type=wire.Pod)).requests
