"""Telling of waits in Events and in the log, at a bounded rate.

Replicas with one reason share a log line, and an Event whose annotation names them all. A few more
of them get an Event of their own, for `kubectl describe`.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import structlog
from msgspec import json

from bufferop.cluster.pod import Pod
from bufferop.cluster.well_known import WAIT_ANNOTATION
from bufferop.diagnosis.verdict import Announcement, Verdict, replica_key
from bufferop.runtime.backoff import TokenBucket
from bufferop.runtime.events import EventRecorder

_PER_SECOND = 1.0
_AT_ONCE = 50
_EVENTS_PER_BURST = 10
_NAMES_PER_EVENT = 500
# Past these, waits are only counted.
_MAX_BURSTS = 200
_MAX_PODS_PER_BURST = 10_000

_log = structlog.get_logger()


@dataclass
class _Burst:
    verdict: Verdict
    pods: list[Pod] = field(default_factory=list)


class WaitReporter:
    def __init__(self, events: EventRecorder) -> None:
        self._events = events
        self._bursts: dict[Hashable, _Burst] = {}
        self._for_bursts = TokenBucket(_PER_SECOND, _AT_ONCE)
        self._for_other_pods = TokenBucket(_PER_SECOND, _AT_ONCE)

    def add(self, pods: Sequence[Pod], verdict: Verdict) -> None:
        if not pods:
            return
        key = replica_key(pods[0]), verdict.reason, verdict.config
        if key in self._bursts or len(self._bursts) < _MAX_BURSTS:
            burst = self._bursts.setdefault(key, _Burst(verdict))
            burst.verdict = verdict
            burst.pods += pods[: _MAX_PODS_PER_BURST - len(burst.pods)]

    def flush(self) -> None:
        """Tell of as many as the rate allows. The others keep their turn."""
        while self._bursts and self._for_bursts.take(1):
            burst = self._bursts.pop(key := next(iter(self._bursts)))
            self._tell(burst.pods[:_NAMES_PER_EVENT], burst.verdict)
            if rest := burst.pods[_NAMES_PER_EVENT:]:
                self._bursts[key] = _Burst(burst.verdict, rest)

    def _tell(self, pods: Sequence[Pod], verdict: Verdict) -> None:
        first, *others = pods
        _log.info(
            "pod waits",
            pod=f"{first.namespace}/{first.name}",
            pods=len(pods),
            reason=verdict.reason,
            config=verdict.config,
            cause=verdict.cause,
            fix=verdict.fix.message,
        )
        lead = f"One of {len(pods)} replicas that wait. " if others else ""
        message = f"{lead}{verdict.cause} {verdict.fix.message}"
        announcement = json.encode(Announcement(verdict, [pod.name for pod in pods])).decode()
        self._events.record(
            _reference(first), verdict.reason, message, annotations={WAIT_ANNOTATION: announcement}
        )
        for pod in others[: self._for_other_pods.take(min(len(others), _EVENTS_PER_BURST - 1))]:
            self._events.record(_reference(pod), verdict.reason, message)


def _reference(pod: Pod) -> dict[str, str]:
    identity = {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid}
    return {"apiVersion": "v1", "kind": "Pod", **identity}
