"""Pods that we created or deleted, and that the watch does not show so yet.

Without these, a controller that acts faster than its watch creates the same pod twice. An
expectation never just expires. One that is overdue is settled by asking the server, because the pod
may exist behind a stalled watch, or may have come and gone between two lists.
"""

from collections.abc import Iterable
from math import inf

from bufferop.cluster.pod import FullPod
from bufferop.controllers.pod_api import WRITE_TIMEOUT, get_pod
from bufferop.kube.client import Client
from bufferop.runtime.clock import monotonic
from bufferop.runtime.slow_start import slow_start_batch

# By then the server, too, has given up on a create that we had no answer to.
_IN_DOUBT_FOR = WRITE_TIMEOUT + 2
_SEEN_WITHIN = 12.0


class Expectations:
    def __init__(self, client: Client) -> None:
        self.created: dict[str, FullPod] = {}
        """By name. A pod is taken out when it is seen, or is known not to exist."""
        self.deleted: set[str] = set()
        self._client = client
        self._due: dict[str, float] = {}

    @property
    def next_due(self) -> float:
        """In seconds, which are negative if one is overdue."""
        self._due = {name: self._due[name] for name in self.created}
        return min(self._due.values(), default=inf) - monotonic()

    def expect(self, pod: FullPod) -> None:
        """Call this before the request: the event can beat the reply."""
        self.created[pod.name], self._due[pod.name] = pod, monotonic() + _IN_DOUBT_FOR

    def confirm(self, pod: FullPod) -> None:
        """The server says that it exists. Wait on for it, unless it was seen already."""
        if pod.name in self.created:
            self.created[pod.name], self._due[pod.name] = pod, monotonic() + _SEEN_WITHIN

    def seen(self, pod: FullPod) -> None:
        """The event may be about an earlier pod of the same name."""
        uid = self.created[pod.name].uid if pod.name in self.created else None
        if uid == pod.uid or (uid == "" and pod.uid not in self.deleted):
            del self.created[pod.name]

    def forget_deleted(self, shown: Iterable[FullPod]) -> None:
        if self.deleted:
            self.deleted &= {pod.uid for pod in (*shown, *self.created.values())}

    async def look_up_overdue(self) -> bool:
        async def look_up(expected: FullPod) -> None:
            pod = await get_pod(self._client, expected)
            if pod is not None and pod.owner_uid == expected.owner_uid:
                self.confirm(pod)
            elif self.created.get(expected.name) is expected:  # It was not sent again meanwhile.
                del self.created[expected.name]

        overdue = [pod for name, pod in self.created.items() if self._due[name] <= monotonic()]
        await slow_start_batch(overdue, look_up)
        return bool(overdue)
