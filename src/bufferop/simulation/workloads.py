"""The workloads that configs name, in a replay. A workload is the pods of it that a trace has."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec import structs

from bufferop.cluster.matching import OWNER_KINDS
from bufferop.cluster.pod import FullPod
from bufferop.cluster.selectors import selector_of
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.workload import Workload
from bufferop.cluster.workload_kind import CRON_JOB

NAMESPACE = "trace"
"""Of all pods of a trace."""

_LABEL = "workload"


@dataclass(frozen=True)
class TracedWorkload:
    title: str
    pods: tuple[int, ...]
    """Their places in the trace, in order."""
    parallelism: int | None = None
    runs: tuple[str, str] | None = None

    @property
    def kind(self) -> str:
        """A CronJob if it has a parallelism. Any other kind is replayed as a Deployment."""
        return "Deployment" if self.parallelism is None else CRON_JOB

    @property
    def name(self) -> str:
        """Configs that mean the same pods get the same name, however they refer to them."""
        return f"of-pod-{self.pods[0]}"


class VirtualWorkloads:
    """Keeps them in the snapshot. The template is the latest pod, or before that the first."""

    def __init__(self, workloads: Iterable[TracedWorkload], snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._by_uid = {str(index): each for each in workloads for index in each.pods}
        self._stored: dict[str, Workload] = {}

    def owned(self, pod: FullPod) -> FullPod:
        """The pod as its workload's controller makes it."""
        if (traced := self._by_uid.get(pod.uid)) is None:
            return pod
        labels = {**pod.labels, _LABEL: traced.name}
        return structs.replace(pod, labels=labels, owner_kind=OWNER_KINDS[traced.kind])

    def add(self, traced: TracedWorkload, template: FullPod) -> None:
        self._stored[traced.name] = workload = Workload(
            traced.kind,
            NAMESPACE,
            traced.name,
            traced.parallelism or 0,
            template,
            selector=selector_of({_LABEL: traced.name}),
            runs=traced.runs,
        )
        self._snapshot.change_workload(None, workload)

    def created(self, pod: FullPod) -> None:
        self._scale(pod.uid, 1, pod)

    def deleted(self, uid: str) -> None:
        self._scale(uid, -1)

    def _scale(self, uid: str, by: int, template: FullPod | None = None) -> None:
        if (traced := self._by_uid.get(uid)) is None:
            return
        old = self._stored[traced.name]
        replicas = old.replicas if old.kind == CRON_JOB else old.replicas + by
        new = structs.replace(old, replicas=replicas, template=template or old.template)
        self._stored[traced.name] = new
        self._snapshot.change_workload(old, new)
