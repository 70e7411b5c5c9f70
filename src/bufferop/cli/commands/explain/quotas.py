"""How many more of a pod the ResourceQuotas of its namespace admit, once placeholders give way."""

from contextlib import suppress

from msgspec import json

from bufferop.cache.workload_admission import as_admitted
from bufferop.cache.workload_manifests import Manifest
from bufferop.cluster.pod import Pod
from bufferop.cluster.quota import usage
from bufferop.cluster.snapshot import Snapshot
from bufferop.diagnosis.launch import Allowance
from bufferop.kube.client import Client
from bufferop.kube.errors import KubeError
from bufferop.planning.sizing.quotas import attainable
from bufferop.planning.templates.template import record_of


async def allowance_for(
    client: Client, pod: Pod, manifest: Manifest, snapshot: Snapshot
) -> Allowance | None:
    """`manifest` is the pod as its controller would send it."""
    if not (quotas := snapshot.quotas_in(pod.namespace)):
        return None
    # A LimitRange may add limits. A quota that is full refuses the dry run too.
    with suppress(KubeError):
        manifest = json.decode(await as_admitted(client, manifest))
    sent = record_of(manifest | {"metadata": {"name": pod.name}})
    one = usage(pod.requests, sent.limits)
    allowances = (
        Allowance(max(0, left // one[name]), quota.name, name)
        for quota in quotas
        if quota.covers(sent.priority_class, pod.requests)
        for name, left in attainable(quota, snapshot).items()
        if one.get(name)
    )
    return min(allowances, default=None)
