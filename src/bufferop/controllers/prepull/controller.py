"""The controller that gives each config with images to pull, or with pull pods, its puller."""

from bufferop.cluster.pod import FullPod, Pod, Role
from bufferop.controllers.controller import Controller
from bufferop.controllers.prepull.puller import PAUSE, Puller
from bufferop.controllers.result import Result
from bufferop.controllers.shared import Pulls, Shared
from bufferop.runtime.published import Publisher


class PrePullController(Controller[str]):
    """Its keys are the UIDs of configs."""

    name = "prepull"

    def __init__(self, shared: Shared, pulls: Publisher[Pulls]) -> None:
        super().__init__(shared)
        self._pulls = pulls
        self._pullers: dict[str, Puller] = {}

    async def start(self) -> None:
        self.watch(self.shared.planned.handlers, self._wake)
        self.watch(self.shared.cache.pods.handlers, self._pod_changed)
        self.watch(self.shared.cache.image_handlers, self._images_changed)
        for uid in self.shared.planned.by_uid:
            self._wake(uid)

    async def reconcile(self, uid: str, result: Result) -> None:
        await self.shared.cache.consistent()
        if (planned := self.shared.planned.by_uid.get(uid)) is not None:
            if uid not in self._pullers:
                self._pullers[uid] = Puller(self.shared, planned)
            if (delay := await self._pullers[uid].step(planned)) is not None:
                result.again_in.append(delay)
                self._pulls.put(uid, self._pullers[uid].results or None)
                return
        self._pullers.pop(uid, None)
        self._pulls.put(uid, None)

    def _wake(self, uid: str) -> None:
        self.queue.add_after(uid, PAUSE)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if isinstance(pod := new or old, FullPod) and pod.role is Role.PULL:
            if puller := self._pullers.get(pod.owner_uid):
                puller.expectations.seen(pod)
            self._wake(pod.owner_uid)

    def _images_changed(self, node_uid: str) -> None:
        for uid, puller in self._pullers.items():
            if node_uid in puller.nodes:
                self._wake(uid)
