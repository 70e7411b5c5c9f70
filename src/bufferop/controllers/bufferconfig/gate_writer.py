"""The scheduling gate, which keeps a new placeholder from the scheduler until a plan approves it.

Admission can change between a dry run and a create, and the scheduler would preempt for a harmful
pod before we could delete it. Kubernetes drops the gate before 1.27.
"""

from collections.abc import Sequence
from functools import partial
from http import HTTPStatus
from math import inf

import structlog

from bufferop.cluster.pod import FullPod
from bufferop.cluster.well_known import SCHEDULING_GATE
from bufferop.controllers.pod_api import delete_pod, is_refusal, lift_gate
from bufferop.controllers.result import Lane, Result
from bufferop.kube.client import Client
from bufferop.kube.errors import KubeError, has_status
from bufferop.planning.templates.template import Manifest
from bufferop.runtime.clock import monotonic
from bufferop.runtime.slow_start import LARGEST_BATCH, slow_start_batch

_WITHOUT_GATES_FOR = 3600.0
# A patch that hangs holds up the next for no longer.
_PATIENCE = 0.5

_log = structlog.get_logger()


class GateWriter:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._lane = Lane(patience=_PATIENCE)
        self._sent: set[str] = set()
        self._refused_until = -inf

    def gated(self, pod: Manifest) -> Manifest:
        if monotonic() < self._refused_until:
            return pod
        return pod | {"spec": pod["spec"] | {"schedulingGates": [{"name": SCHEDULING_GATE}]}}

    def write(self, approved: Sequence[FullPod], result: Result) -> None:
        self._sent &= {pod.uid for pod in approved}
        pods = [pod for pod in approved if pod.uid not in self._sent]
        if pods and result.may_use(self._lane):
            self._sent.update(pod.uid for pod in pods)
            result.send(self._lane, partial(self._lift_all, pods))

    async def _lift_all(self, pods: list[FullPod]) -> bool:
        try:
            await slow_start_batch(pods, self._lift, first=LARGEST_BATCH)
        except KubeError:
            self._sent.difference_update(pod.uid for pod in pods)
            raise
        return False

    async def _lift(self, pod: FullPod) -> None:
        """Where a role or a policy forbids the patch, pods with no gate are better than none."""
        try:
            await lift_gate(self._client, pod)
        except KubeError as error:
            if has_status(error, HTTPStatus.NOT_FOUND):
                return
            if error.transient or not is_refusal(error):
                raise
            _log.warning("new placeholders get no scheduling gate for an hour", error=str(error))
            self._refused_until = monotonic() + _WITHOUT_GATES_FOR
            await delete_pod(self._client, pod)
