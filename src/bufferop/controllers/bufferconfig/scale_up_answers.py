"""What the autoscaler says about those of a config's pods, real or virtual, that need a node."""

from bufferop.cache.autoscaler_events import AutoscalerEvents
from bufferop.controllers.result import Lane, Result
from bufferop.kube.client import Client
from bufferop.planning.diff.virtual import short_since, without_room
from bufferop.planning.inputs import Inputs, ScaleUpEvent
from bufferop.planning.plan import Plan
from bufferop.runtime.backoff import Backoff
from bufferop.runtime.clock import monotonic


class ScaleUpAnswers:
    def __init__(self, client: Client, namespace: str) -> None:
        self._real = AutoscalerEvents(client, namespace)
        self._virtual = AutoscalerEvents(client, namespace, "CapacityBuffer")
        self._lane = Lane(Backoff(0, 0))
        """The lists have pauses of their own."""
        self._has_asked = False

    @property
    def by_uid(self) -> dict[str, ScaleUpEvent] | None:
        """None if nobody has looked."""
        real, virtual = self._real.by_pod, self._virtual.by_pod
        return real if virtual is None else (real or {}) | virtual

    def are_current(self, planned: Plan, inputs: Inputs, result: Result) -> bool:
        """If not, they are fetched. The status waits for one attempt, however that ends."""
        owned = inputs.snapshot.owned_by(inputs.config.namespace, inputs.config.uid)
        buffers = [each.virtual for each in planned.groups.values() if each.virtual]
        since = short_since(planned.status, inputs.now)
        waiting = {
            self._real: [pod for pod in owned if pod.needs_a_new_node],
            self._virtual: [pod for each in buffers for pod in without_room(each, since)],
        }
        is_due = [each.is_due(pods) for each, pods in waiting.items()]
        result.again_in += [each.next_refresh for each, pods in waiting.items() if pods]

        async def refresh() -> bool:
            for each, pods in waiting.items():
                await each.refresh(pods)
            return True

        if any(is_due) and not self._has_asked and result.may_use(self._lane):
            result.send(self._lane, refresh)
            self._has_asked = True
        self._has_asked &= self._lane.busy_until > monotonic()
        return not self._has_asked
