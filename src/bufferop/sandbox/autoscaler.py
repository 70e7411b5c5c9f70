"""A stand-in for Cluster Autoscaler: the model of its rules, acting on the sandbox."""

import asyncio
import itertools
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from bufferop.cluster.node import AUTOSCALER_REMOVAL_TAINT
from bufferop.cluster.pod import FullPod, Role
from bufferop.kube.client import MERGE_PATCH, Client
from bufferop.kube.errors import KubeError
from bufferop.runtime.events import EventRecorder
from bufferop.sandbox import objects
from bufferop.sandbox.cache import SandboxCache, pod_path
from bufferop.simulation.autoscaler import Autoscaler, Pool, Rules, Scan

_serial = itertools.count(1)


@dataclass
class BootingNode:
    pool: Pool
    name: str
    ready_at: float
    registered: bool = False


class StandInAutoscaler:
    def __init__(
        self,
        client: Client,
        cache: SandboxCache,
        pools: Sequence[Pool],
        rules: Rules,
        boot_time: float,
    ) -> None:
        self.booting: list[BootingNode] = []
        self.boot_time = boot_time
        self.added = 0
        """How many nodes it has ordered."""
        self._client = client
        self._cache = cache
        self._pools = {pool.name: pool for pool in pools}
        self._rules = rules
        self._model = Autoscaler(pools, rules)
        self._removing: set[str] = set()
        self._events = EventRecorder(client, "cluster-autoscaler")
        self._said: dict[str, tuple[str, str]] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._events.run())
            while True:
                # Whatever fails is still to do at the next scan.
                with suppress(KubeError):
                    if self._cache.fresh:
                        await self._scan()
                await asyncio.sleep(self._rules.scan_interval)

    async def virtual_pods(self) -> Mapping[str, FullPod]:
        """By UID. The sandbox has no CapacityBuffers, so this is for a subclass."""
        return {}

    async def _scan(self) -> None:
        present = {node.name for node in self._cache.nodes}
        self.booting = [node for node in self.booting if node.name not in present]
        self._removing &= present
        if not self._removing:
            booting = Counter(node.pool.name for node in self.booting)
            virtual = await self.virtual_pods()
            pods = [*self._cache.pods, *virtual.values()]
            scan = self._model.scan(self._cache.nodes, pods, booting, time.time())
            self._removing.update(scan.remove)
            for pool in scan.add.elements():
                name, ready_at = new_node_name(pool), time.monotonic() + self.boot_time
                self.booting.append(BootingNode(self._pools[pool], name, ready_at))
                self.added += 1
            self._report(scan, virtual)

        for node in self.booting:
            if not node.registered and time.monotonic() >= node.ready_at:
                await objects.create(self._client, objects.node(node.pool, node.name))
                node.registered = True
        for name in self._removing:
            await self._remove(name)

    def _report(self, scan: Scan, virtual: Mapping[str, FullPod]) -> None:
        """Write the real autoscaler's Events, each once for a pod or a CapacityBuffer."""
        said = {
            uid: ("TriggeredScaleUp", f"pod triggered scale-up: [{pool}]")
            for uid, pool in scan.triggered.items()
        }
        for uid, obstacles in scan.declined.items():
            why = ", ".join(f"{pools} {obstacle}" for obstacle, pools in obstacles.items())
            said[uid] = ("NotTriggerScaleUp", f"pod didn't trigger scale-up: {why}")
        before, self._said = self._said, {}
        for uid, words in said.items():
            if (pod := virtual.get(uid) or self._cache.pod(uid)) is not None:
                kind, uid = ("CapacityBuffer", pod.owner_uid) if uid in virtual else ("Pod", uid)
                if words not in (before.get(uid), self._said.get(uid)):
                    subject = {"kind": kind, "namespace": pod.namespace, "name": pod.name}
                    self._events.record(subject | {"uid": uid}, *words)
                self._said[uid] = words

    async def _remove(self, name: str) -> None:
        """Taint the node, then drain it, then delete it: one step at each scan."""
        path = f"/api/v1/nodes/{name}"
        pods = [pod for pod in self._cache.pods if pod.node == name]
        if any(node.name == name and node.usable for node in self._cache.nodes):
            taint = {"key": AUTOSCALER_REMOVAL_TAINT, "effect": "NoSchedule"}
            patch = {"spec": {"taints": [taint]}}
            await self._client.request("PATCH", path, patch, content_type=MERGE_PATCH)
        elif tenants := [pod for pod in pods if pod.role is not Role.DAEMON]:
            for pod in tenants:
                await objects.delete_now(self._client, pod_path(pod), pod.uid)
        else:
            await objects.delete_now(self._client, path)


def new_node_name(pool: str) -> str:
    return f"{pool}-{next(_serial)}"
