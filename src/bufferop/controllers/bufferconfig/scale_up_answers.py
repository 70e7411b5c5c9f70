"""What the autoscaler says about those of a config's pods, real or virtual, that need a node."""

from functools import partial

from bufferop.cache.autoscaler_events import AutoscalerEvents
from bufferop.controllers.result import Lane, Result
from bufferop.kube.client import Client
from bufferop.planning.diff.virtual import short_since, without_room
from bufferop.planning.inputs import Inputs, ScaleUpEvent
from bufferop.planning.plan import Plan
from bufferop.runtime.backoff import Backoff


class ScaleUpAnswers:
    def __init__(self, client: Client, namespace: str) -> None:
        self._real = AutoscalerEvents(client, namespace)
        self._virtual = AutoscalerEvents(client, namespace, "CapacityBuffer")
        self._lane = Lane(Backoff(0, 0))
        """The lists have pauses of their own."""

    @property
    def by_uid(self) -> dict[str, ScaleUpEvent] | None:
        """None if nobody has looked."""
        real, virtual = self._real.by_pod, self._virtual.by_pod
        return real if virtual is None else (real or {}) | virtual

    def are_current(self, planned: Plan, inputs: Inputs, result: Result) -> bool:
        """If not, they are fetched, and there is another reconcile then."""
        owned = inputs.snapshot.owned_by(inputs.config.namespace, inputs.config.uid)
        buffers = [each.virtual for each in planned.groups.values() if each.virtual]
        since = short_since(planned.status, inputs.now)
        for events, waiting in (
            (self._real, [pod for pod in owned if pod.needs_a_new_node]),
            (self._virtual, [pod for each in buffers for pod in without_room(each, since)]),
        ):
            if not result.may_use(self._lane):
                return False
            if events.is_due(waiting):
                result.send(self._lane, partial(events.refresh, waiting))
                return result.may_use(self._lane)
            result.again_in += [events.next_refresh] if waiting else []
        return True
