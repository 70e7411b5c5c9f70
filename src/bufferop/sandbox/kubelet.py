"""A stand-in for every node's kubelet.

It admits or refuses pods, pulls and lists images, starts pods and finishes deletions. It evicts no
pod, collects no image, and does not try a failed pull again.
"""

import asyncio
import json
from collections.abc import Collection
from datetime import UTC, datetime
from math import inf

from bufferop.api.install import Manifest
from bufferop.cluster.node import DISK_PRESSURE_TAINT, Node
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import CPU, MEMORY, PODS, Resources
from bufferop.kube.client import MERGE_PATCH, Client
from bufferop.kube.errors import KubeError
from bufferop.runtime.queue import WorkQueue
from bufferop.sandbox.cache import SandboxCache, pod_path
from bufferop.sandbox.objects import delete_now
from bufferop.sandbox.pulls import Images

_WORKERS = 8


class StandInKubelet:
    def __init__(self, client: Client, cache: SandboxCache) -> None:
        self.images = Images()
        self._client = client
        self._cache = cache
        self._queue: WorkQueue[str] = WorkQueue(longest_retry=2)
        self._admitted: dict[str, dict[str, Resources]] = {}
        """By node and then by UID, the requests of the pods that have room there."""
        self._refusals: dict[str, Manifest] = {}
        """By UID, the status that a pod is to get."""
        cache.pod_handlers.append(self._pod_changed)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(_WORKERS):
                tasks.create_task(self._work())

    def _pod_changed(self, old: FullPod | None, new: FullPod | None) -> None:
        if old is not None and (new is None or new.finished):
            self._admitted.get(old.node, {}).pop(old.uid, None)
            self._refusals.pop(old.uid, None)
        if new is not None and new.node:
            if not (new.finished or (old and old.node)):
                self._admit(new)
            self._queue.add(new.uid)

    def _admit(self, pod: FullPod) -> None:
        """In the order of the watch, and whatever the scheduler thought."""
        admitted, node = self._admitted.setdefault(pod.node, {}), self._cache.node(pod.node)
        if node and not pod.running and (refusal := _refusal(pod, node, admitted.values())):
            self._refusals[pod.uid] = refusal
        else:
            admitted[pod.uid] = pod.requests

    async def _work(self) -> None:
        while True:
            uid = await self._queue.get()
            try:
                if (pod := self._cache.pod(uid)) is not None:
                    await self._sync(pod)
                self._queue.forget(uid)
            except KubeError:
                self._queue.retry(uid)
            self._queue.done(uid)

    async def _sync(self, pod: FullPod) -> None:
        if pod.terminating:
            await delete_now(self._client, pod_path(pod), pod.uid)
        elif not (pod.running or pod.finished or pod.pulled or pod.status_message):
            if (refusal := self._refusals.get(pod.uid)) is not None:
                await self._report(pod_path(pod), pod.uid, refusal)
            else:
                await self._start(pod)

    async def _start(self, pod: FullPod) -> None:
        manifest = json.loads(await self._client.request("GET", pod_path(pod)))
        before = self.images.listed(pod.node)
        status = self.images.sync(manifest["spec"] | {"nodeName": pod.node})
        # Without it, the scheduler ranks victims anew for each pod of a burst, and evicts too many.
        status["startTime"] = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        has_pulled = self.images.listed(pod.node) != before
        await self._report(pod_path(pod), pod.uid, status)
        if has_pulled and (node := self._cache.node(pod.node)) is not None:
            await self._report(f"/api/v1/nodes/{node.name}", node.uid, self.images.listed(pod.node))

    async def _report(self, path: str, uid: str, status: Manifest) -> None:
        patch = {"metadata": {"uid": uid}, "status": status}
        await self._client.request("PATCH", f"{path}/status", patch, content_type=MERGE_PATCH)


def _refusal(pod: FullPod, node: Node, others: Collection[Resources]) -> Manifest | None:
    def failed(reason: str, why: str) -> Manifest:
        return {"phase": "Failed", "reason": reason, "message": f"Pod was rejected: {why}"}

    if any(taint.key == DISK_PRESSURE_TAINT for taint in node.pressure):
        return failed("Evicted", "The node had condition: [DiskPressure].")
    for name in (PODS, CPU, MEMORY):
        requested = sum(each.get(name, 0) for each in (pod.requests, *others))
        if requested > node.allocatable.get(name, inf):
            return failed(f"OutOf{name}", f"Node didn't have enough resource: {name}")
    return None
