"""All that the advice goes by. Only nodes and pods must be readable."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

from msgspec import Struct

from bufferop.api import names
from bufferop.cache.state import ClusterState
from bufferop.cli.commands.recommend import autoscaling, images
from bufferop.cli.inputs.cluster import read_cluster
from bufferop.cli.inputs.connection import list_once
from bufferop.cluster import decode, wire
from bufferop.cluster.workload import Workload
from bufferop.kube.client import Client
from bufferop.kube.errors import has_status
from bufferop.runtime.codec import Codec
from bufferop.runtime.informer import Informer
from bufferop.runtime.watchdog import Watchdog
from bufferop.runtime.watcher import WatchTiming

T = TypeVar("T")

_NO_WORKLOADS = "no buffer follows one, and a pool at zero that one selects is not named"
_WITHOUT = {
    "horizontalpodautoscalers": "sizes do not go by their ranges",
    "deployments": _NO_WORKLOADS,
    "statefulsets": _NO_WORKLOADS,
    "cronjobs": "a pool at zero that one selects is not named",
    names.PLURAL: "buffers that exist are not named",
}
"""What the advice lacks without the right to list each. Other kinds make no difference to it."""


@dataclass(frozen=True)
class Evidence:
    cluster: ClusterState
    now: datetime
    hpas: Collection[autoscaling.Hpa] = ()
    cron_jobs: Collection[Workload] = ()
    large_images: Mapping[str, images.LargeImages] = field(default_factory=dict)
    """By the pod's UID."""
    forbidden: Collection[str] = ()
    """The resources that may not be listed."""

    def hpa_of(self, workload: Workload) -> autoscaling.Hpa | None:
        return min((each for each in self.hpas if each.target == workload.key), default=None)

    def gaps(self) -> list[str]:
        return [
            f"These credentials may not list {resource}, so {lack}."
            for resource, lack in _WITHOUT.items()
            if resource in self.forbidden
        ]


class _JobTemplate(Struct):
    spec: wire.WorkloadSpec


class _CronJobSpec(Struct, rename="camel"):
    job_template: _JobTemplate
    suspend: bool = False


class _CronJob(Struct):
    metadata: wire.Metadata
    spec: _CronJobSpec


def _cron_job(raw: _CronJob) -> Workload | None:
    job = wire.Workload(raw.metadata, raw.spec.job_template.spec)
    return None if raw.spec.suspend else decode.workload("CronJob", job)


async def gather(client: Client) -> Evidence:
    reader = await read_cluster(client, {}, needed=("nodes", "pods"))
    forbidden = set(reader.visibility.required)

    async def listed(path: str, codec: Codec[T]) -> dict[str, T]:
        resource, optional = path.rpartition("/")[2], WatchTiming(optional_retry=0)
        informer: Informer[Any] = Informer(client, path, codec, [], Watchdog(), optional)
        await list_once(resource, informer)
        if informer.unavailable and has_status(informer.unavailable, HTTPStatus.FORBIDDEN):
            forbidden.add(resource)
        return informer.store

    hpas = await listed(
        "/apis/autoscaling/v1/horizontalpodautoscalers", Codec(autoscaling.WireHpa, autoscaling.hpa)
    )
    cron_jobs = await listed("/apis/batch/v1/cronjobs", Codec(_CronJob, _cron_job))
    # The operator's records hold no images, so these are listed again: pods only if that can tell.
    on_nodes = await listed("/api/v1/nodes", Codec(images.WireNode, images.large_on_node))
    sizes = {name: size for each in on_nodes.values() for name, size in each.items()}
    of_pods = Codec(images.WirePod, partial(images.large_of_pod, sizes))
    large = await listed("/api/v1/pods", of_pods) if sizes else {}
    now = datetime.now(UTC)
    return Evidence(reader.state(), now, hpas.values(), cron_jobs.values(), large, forbidden)
