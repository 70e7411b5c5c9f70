"""What the autoscaler says about a config's Pending placeholders.

It says so in Events. We list those of one namespace, less the scheduler's and the kubelets', and
only while a placeholder waits for a node. Of virtual pods, Cluster Autoscaler writes on their
CapacityBuffer, and Karpenter on pods whose UID is the buffer's and a number.

Cluster Autoscaler says nothing about a pod that fits a node which it has ordered for another. So
when a placeholder has long had no answer, we also list the orders of all namespaces.
"""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta

from bufferop.cache.events import ADDS_A_NODE, Event, list_events
from bufferop.cluster.pod import FullPod
from bufferop.kube.client import Client
from bufferop.planning.inputs import ScaleUpEvent
from bufferop.runtime.backoff import Backoff

_SELECTOR = "involvedObject.kind={},source!=default-scheduler,source!=kubelet"
_ORDER = "TriggeredScaleUp"
# The status waits behind the request.
_TIMEOUT = 3.0
# No autoscaler answers sooner, and most pods find a node within it.
_TOO_YOUNG = timedelta(seconds=2)
# One refresh before status would report the silence.
_UNANSWERED = timedelta(seconds=40)
# Cluster Autoscaler does not say the same thing again sooner.
_REPEATED_AFTER = timedelta(minutes=5)


class AutoscalerEvents:
    def __init__(self, client: Client, namespace: str, *other_kinds: str) -> None:
        self.by_pod: dict[str, ScaleUpEvent] | None = None
        self._client = client
        self._namespace = namespace
        self._selectors = [_SELECTOR.format(kind) for kind in ("Pod", *other_kinds)]
        self._pause = Backoff(2, 15)

    def is_due(self, waiting: Collection[FullPod]) -> bool:
        if not waiting:
            self.by_pod = None
            self._pause.reset()
        created_by = datetime.now(UTC) - _TOO_YOUNG
        return not self._pause.remaining and any(pod.created <= created_by for pod in waiting)

    async def refresh(self, waiting: Collection[FullPod]) -> None:
        if not self.is_due(waiting):
            return
        self._pause.fail()
        # A CapacityBuffer still has the Events of its earlier waits.
        since = {pod.uid: pod.created - _REPEATED_AFTER for pod in waiting}
        events = [e for each in self._selectors for e in await self._list(self._namespace, each)]
        answers = _latest(
            (uid, each)
            for each in events
            for uid in (each.involved_object.uid, each.involved_object.uid.rpartition("-")[0])
            if uid in since and each.time >= since[uid]
        )
        due = datetime.now(UTC) - _UNANSWERED
        try:
            if any(pod.created < due and pod.uid not in answers for pod in waiting):
                orders = await self._list(None, f"reason={_ORDER}")
                answers = _latest((each.involved_object.uid, each) for each in orders) | answers
        finally:
            self.by_pod = answers

    @property
    def next_refresh(self) -> float:
        """In seconds, should pods still wait then."""
        return self._pause.remaining or _TOO_YOUNG.total_seconds()

    async def _list(self, namespace: str | None, selector: str) -> list[Event]:
        events = await list_events(self._client, namespace, selector, _TIMEOUT)
        return [each for each in events if each.is_an_autoscalers]


def _latest(events: Iterable[tuple[str, Event]]) -> dict[str, ScaleUpEvent]:
    return {
        uid: ScaleUpEvent(
            ADDS_A_NODE[each.reason], each.message, each.time if each.reason == _ORDER else None
        )
        for uid, each in sorted(events, key=lambda pair: pair[1].time)
    }
