"""Timing workload pods from their creation until they run.

A pod's record does not show its phase, so that starting to run costs no handler any work. The cache
reports it apart, and before the handlers hear of the same event.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

from prometheus_client import Histogram

from bufferop.cluster.pod import Pod, Role
from bufferop.runtime.clock import monotonic


@dataclass(slots=True)
class _Starting:
    since: float
    start: str | None = None
    """Once it is bound: "instant" or "waited"."""
    has_run: bool = False


class StartupTimer:
    def __init__(self, is_watching: Callable[[], bool], durations: Histogram) -> None:
        self._is_watching = is_watching
        self._durations = durations
        self._pods: dict[str, _Starting] = {}

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old is None and new is not None and not new.node and new.role is Role.WORKLOAD:
            # A timestamp has whole seconds and another's clock, so it serves only for listed pods.
            age = 0 if self._is_watching() else max(0, time.time() - new.created.timestamp())
            self._pods[new.uid] = _Starting(monotonic() - age)
        elif new is None and old is not None:
            self._pods.pop(old.uid, None)

    def bound(self, uid: str, start: str) -> None:
        if (pod := self._pods.get(uid)) is not None:
            pod.start = start
            self._finish(uid, pod)

    def ran(self, uid: str) -> None:
        if (pod := self._pods.get(uid)) is not None:
            pod.has_run = True
            self._finish(uid, pod)

    def _finish(self, uid: str, pod: _Starting) -> None:
        if pod.has_run and pod.start is not None:
            del self._pods[uid]
            self._durations.labels(pod.start).observe(monotonic() - pod.since)
