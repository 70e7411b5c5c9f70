"""The cluster cache: an informer for each kind, and the snapshot that they keep current."""

import asyncio
import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

from bufferop.adaptive.starts import Start, StartTracker
from bufferop.cache import configs
from bufferop.cluster import capacity_buffer as virtual
from bufferop.cluster import decode, node_pool, wire
from bufferop.cluster.images import listed_images
from bufferop.cluster.limit_range import limit_range
from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod, Pod
from bufferop.cluster.scope import Scope
from bufferop.cluster.snapshot import Snapshot
from bufferop.kube.client import Client
from bufferop.kube.errors import has_status
from bufferop.runtime.clock import monotonic
from bufferop.runtime.codec import Codec
from bufferop.runtime.informer import Informer
from bufferop.runtime.turns import give_way
from bufferop.runtime.watchdog import Watchdog
from bufferop.runtime.watcher import WatchTiming

T = TypeVar("T")
Handler = Callable[[T | None, T | None], None]

_USUAL = WatchTiming()
_OPTIONAL = WatchTiming(optional_retry=30.0)
# Each may be as large as etcd allows.
_LARGE_OBJECTS = WatchTiming(page_size=10)


class ClusterCache:
    """Handlers may be added to any informer before `run`. The snapshot's come first."""

    def __init__(self, client: Client, snapshot: Snapshot, watchdog: Watchdog) -> None:
        self.snapshot = snapshot
        self.informers: dict[str, Informer[Any]] = {}
        """By resource."""
        self.run_handlers: list[Callable[[str], None]] = []
        """Each is told a pod's UID whenever the pod is read and runs, or has run to its end."""
        self.start_handlers: list[Callable[[Pod | None, Pod | None, Start | None], None]] = []
        """Each is told of a pod that changes, and of its start if that is the change."""
        self.fresh_handlers: list[Callable[[], None]] = []
        """Each is told when an informer has caught up."""
        self._starts = StartTracker()
        self.images: dict[str, tuple[str, ...]] = {}
        """By the node's UID. They are not in its record, so that a pull causes no plan."""
        self.image_handlers: list[Callable[[str], None]] = []
        """Each is told the UID of a node whose images have changed."""

        def informer(
            path: str | list[str],
            codec: Codec[T],
            *handlers: Handler[T],
            timing: WatchTiming = _USUAL,
        ) -> Informer[T]:
            made = Informer(client, path, codec, list(handlers), watchdog, timing)
            made.fresh_handlers = self.fresh_handlers
            self.informers[made.path.rpartition("/")[2]] = made
            return made

        self.configs = informer(configs.PATH, configs.CODEC, timing=_LARGE_OBJECTS)
        self.pods = informer("/api/v1/pods", Codec(wire.Pod, self._pod), self._pod_changed)
        self.nodes = informer("/api/v1/nodes", Codec(wire.Node, self._node), self._node_changed)
        self.classes = informer(
            "/apis/scheduling.k8s.io/v1/priorityclasses",
            Codec(wire.PriorityClass, decode.priority_class),
            snapshot.change_priority_class,
        )
        self.quotas = informer(
            "/api/v1/resourcequotas", Codec(wire.Quota, decode.quota), snapshot.change_quota
        )
        self.limit_ranges = informer(
            "/api/v1/limitranges",
            Codec(wire.CustomObject, limit_range),
            snapshot.change_limit_range,
            timing=_OPTIONAL,
        )
        self.budgets = informer(
            "/apis/policy/v1/poddisruptionbudgets",
            Codec(wire.DisruptionBudget, decode.disruption_budget),
            snapshot.change_budget,
            timing=_OPTIONAL,
        )
        self.device_classes = informer(
            "/apis/resource.k8s.io/v1/deviceclasses",
            Codec(wire.DeviceClass, decode.device_class),
            snapshot.devices.change_class,
            timing=_OPTIONAL,
        )
        self.node_pools = informer(
            node_pool.PATH,
            Codec(wire.CustomObject, node_pool.node_pool),
            snapshot.change_node_pool,
            timing=_OPTIONAL,
        )
        self.capacity_buffers = informer(
            [f"/apis/{virtual.GROUP}/{version}/capacitybuffers" for version in virtual.VERSIONS],
            Codec(virtual.WireCapacityBuffer, virtual.capacity_buffer),
            snapshot.capacity.change_buffer,
            timing=_OPTIONAL,
        )
        self.pod_templates = informer(
            "/api/v1/podtemplates",
            Codec(virtual.WirePodTemplate, virtual.pod_template),
            snapshot.capacity.change_template,
            timing=_OPTIONAL,
        )
        self.workloads = [
            informer(
                f"/apis/apps/v1/{kind.lower()}s",
                Codec(wire.Workload, partial(decode.workload, kind)),
                snapshot.change_workload,
            )
            for kind in ("Deployment", "StatefulSet")
        ]

    @property
    def fresh(self) -> bool:
        return all(informer.fresh for informer in self.informers.values())

    @property
    def capacity_buffers_problem(self) -> str | None:
        """Why that backend cannot be used, and what to do."""
        if (error := self.capacity_buffers.unavailable or self.pod_templates.unavailable) is None:
            return None
        if has_status(error, HTTPStatus.NOT_FOUND):
            return (
                f"The CRD capacitybuffers.{virtual.GROUP} is not installed. Install it from your"
                " autoscaler's release, or set bufferPods.backend to pods."
            )
        return (
            "A right is missing. Grant the rules of manifests/rbac.yaml on capacitybuffers and"
            " podtemplates."
        )

    @property
    def ages(self) -> dict[str, float]:
        return {resource: informer.age for resource, informer in self.informers.items()}

    async def consistent(self) -> None:
        """Wait until no informer is without a list, or halfway through handing one over."""
        while waiting := [each for each in self.informers.values() if not each.synced.is_set()]:
            await waiting[0].synced.wait()

    async def in_steps(self, steps: Iterable[None]) -> None:
        """Take each step on a consistent snapshot, and end on one."""
        await self.consistent()
        for _ in steps:
            await give_way()
            await self.consistent()

    async def prepared(self, scopes: Collection[Scope]) -> None:
        await self.in_steps(self.snapshot.prepare(scopes))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for informer in self.informers.values():
                tasks.create_task(informer.run())

    def _node(self, raw: wire.Node) -> Node:
        uid, images = raw.metadata.uid, listed_images(bytes(raw.status.images))
        if images != self.images.get(uid, ()):
            self.images[uid] = images
            for handler in self.image_handlers:
                handler(uid)
        return decode.node(raw)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        self.snapshot.change_node(old, new)
        self._starts.node_changed(old, new, monotonic())
        if old is not None and new is None:
            self.images.pop(old.uid, None)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        self.snapshot.change_pod(old, new)
        # Most of a first list is real pods that are bound already, and have no start.
        if old or not (new and new.node) or isinstance(new, FullPod):
            start = self._starts.pod_changed(old, new, monotonic())
            for handler in self.start_handlers:
                handler(old, new, start)

    def _pod(self, raw: wire.Pod) -> Pod | None:
        if raw.status.phase in ("Running", "Succeeded"):
            for handler in self.run_handlers:
                handler(raw.metadata.uid)
        return decode.pod(raw)


async def server_version(client: Client) -> tuple[int, int] | None:
    # Not from the `minor` field, which on a cloud reads like "34+".
    found = re.search(rb'"gitVersion":\s*"v(\d+)\.(\d+)', await client.request("GET", "/version"))
    return (int(found[1]), int(found[2])) if found else None
