"""Reading the status of the chosen configs, once or under --watch."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NoReturn

from bufferop.cache.autoscaler_events import AutoscalerEvents
from bufferop.cache.state import ClusterState, Installed
from bufferop.cli.commands.status.leader import read_leader
from bufferop.cli.commands.status.report import StatusReport, status_report
from bufferop.cli.inputs.cluster import Reader
from bufferop.cli.inputs.connection import CannotRead
from bufferop.cluster.pod import FullPod
from bufferop.kube.errors import KubeError
from bufferop.planning.inputs import ScaleUpEvent

_FRAME_SECONDS = 1.0


@dataclass(frozen=True)
class ConfigFilter:
    namespace: str | None
    """None for all."""
    names: tuple[str, ...] = ()

    def of(self, cluster: ClusterState) -> list[Installed]:
        return [
            each
            for (namespace, name), each in sorted(cluster.installed.items())
            if self.namespace in (None, namespace) and (name in self.names or not self.names)
        ]

    def with_orphans(self, cluster: ClusterState) -> list[str]:
        """The namespaces in view that have placeholders with no owner."""
        named = {each.config.namespace for each in self.of(cluster)}
        return [
            each
            for each in cluster.snapshot.namespaces_with_orphans()
            if self.namespace in (None, each) and (each in named or not self.names)
        ]

    def check(self, cluster: ClusterState) -> None:
        if not cluster.has_crd:
            raise CannotRead(
                "the BufferConfig CRD is not installed, so there are no buffers. Install it with:"
                " bufferop manifests | kubectl apply -f -"
            )
        found = {each.config.name for each in self.of(cluster)}
        if missing := [name for name in self.names if name not in found]:
            where = f" in namespace {self.namespace}" if self.namespace else ""
            raise CannotRead(
                f"there is no BufferConfig {', '.join(missing)}{where}. See all with: bufferop"
                " status -A"
            )


async def status_now(
    reader: Reader, chosen: ConfigFilter, lease: str | None, events: dict[str, AutoscalerEvents]
) -> StatusReport:
    """`lease` is the Lease's namespace, if there is an election.

    `events` are by namespace. They are kept between calls, so that each paces its requests.
    """
    leader = await read_leader(reader.client, lease, reader.cache.snapshot.version)
    said = await _scale_up_events(reader, chosen, events) if reader.visibility.is_whole else None
    named = (each.config.workload_key for each in chosen.of(reader.state()))
    await reader.workloads.refresh(filter(None, named))
    await reader.cache.consistent()
    cluster = replace(reader.state(), scale_up_events=said)
    now = datetime.now(UTC).replace(microsecond=0)
    return status_report(chosen.of(cluster), cluster, now, leader, chosen.with_orphans(cluster))


async def _scale_up_events(
    reader: Reader, chosen: ConfigFilter, events: dict[str, AutoscalerEvents]
) -> dict[str, ScaleUpEvent] | None:
    """What the autoscaler said of the chosen configs' pods, or None if that cannot be known."""
    waiting: dict[str, list[FullPod]] = defaultdict(list)
    for config, _ in chosen.of(reader.state()):
        pods = reader.cache.snapshot.owned_by(config.namespace, config.uid)
        waiting[config.namespace] += [pod for pod in pods if pod.needs_a_new_node]
    said: dict[str, ScaleUpEvent] = {}
    for namespace, pods in waiting.items():
        ours = events.setdefault(namespace, AutoscalerEvents(reader.client, namespace))
        # Without them, status still has the scheduler's message.
        with suppress(KubeError):
            await ours.refresh(pods)
        if pods and ours.by_pod is None:
            return None
        said |= ours.by_pod or {}
    return said


async def follow(
    reader: Reader,
    chosen: ConfigFilter,
    lease: str | None,
    show: Callable[[StatusReport, bool], None],
) -> NoReturn:
    """`show` is also told whether the cache is keeping up with the cluster."""
    watching = asyncio.create_task(reader.cache.run())
    events: dict[str, AutoscalerEvents] = {}
    try:
        while not watching.done():
            show(await status_now(reader, chosen, lease, events), reader.cache.fresh)
            await asyncio.wait([watching], timeout=_FRAME_SECONDS)
        raise CannotRead(f"the watch has ended: {watching.exception()!r}")
    finally:
        watching.cancel()
