"""Every node and pod of the sandbox, in full, for the stand-ins and the demo."""

import asyncio
from collections.abc import Callable, Collection

from bufferop.cluster import decode, wire
from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod
from bufferop.kube.client import Client
from bufferop.runtime.codec import Codec
from bufferop.runtime.informer import Informer
from bufferop.runtime.watchdog import Watchdog

PodHandler = Callable[[FullPod | None, FullPod | None], None]


class SandboxCache:
    def __init__(self, client: Client) -> None:
        self.pod_handlers: list[PodHandler] = []
        self.node_handlers: list[Callable[[Node | None, Node | None], None]] = []
        watchdog = Watchdog()
        self._pods = Informer(
            client, "/api/v1/pods", Codec(wire.Pod, decode.full_pod), self.pod_handlers, watchdog
        )
        self._nodes = Informer(
            client, "/api/v1/nodes", Codec(wire.Node, decode.node), self.node_handlers, watchdog
        )

    @property
    def pods(self) -> Collection[FullPod]:
        return self._pods.store.values()

    @property
    def nodes(self) -> Collection[Node]:
        return self._nodes.store.values()

    @property
    def fresh(self) -> bool:
        return self._pods.fresh and self._nodes.fresh

    def pod(self, uid: str) -> FullPod | None:
        return self._pods.store.get(uid)

    def node(self, name: str) -> Node | None:
        return next((each for each in self.nodes if each.name == name), None)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._pods.run())
            tasks.create_task(self._nodes.run())


def pod_path(pod: FullPod) -> str:
    return f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}"
