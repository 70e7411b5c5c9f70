"""Upstream's CapacityBuffers, ours and others', and the PodTemplates that they name."""

import re
from datetime import UTC, datetime, timedelta

from msgspec import Struct, field, structs

from bufferop.cluster import decode, wire
from bufferop.cluster.pod import Pod

GROUP = "autoscaling.x-k8s.io"
VERSIONS = ("v1beta1", "v1alpha1")
"""The second is Cluster Autoscaler 1.34's."""

ACCEPTED = "ReadyForProvisioning"
PROVISIONING = "Provisioning"

# Several of Cluster Autoscaler's loops, each of which writes the Provisioning condition anew.
_REWRITTEN_WITHIN = timedelta(minutes=2)
_KARPENTERS_REASONS = ("FitsExistingCapacity", "RequiresNewCapacity", "Infeasible")
_KARPENTERS_COUNTS = re.compile(r"(\d+)/(\d+) virtual pods required new capacity, (\d+) failed")


class Condition(wire.Condition, frozen=True):
    last_transition_time: datetime = datetime.fromtimestamp(0, UTC)


class KarpenterAnswer(Struct, frozen=True):
    """Karpenter says in a condition whether the virtual pods fit."""

    message: str
    fitting: int
    """How many fit the nodes that it has, or has ordered."""
    is_refusal: bool
    """For some it can add no node."""


class Reference(Struct, frozen=True):
    name: str = ""


class _Part(Struct, frozen=True, rename="camel"):
    pod_template_ref: Reference = Reference()
    replicas: int = 0
    conditions: tuple[Condition, ...] = ()


class WireCapacityBuffer(Struct, frozen=True, rename="camel"):
    metadata: wire.Metadata
    api_version: str = ""
    spec: _Part = field(default_factory=_Part)
    status: _Part = field(default_factory=_Part)


class WirePodTemplate(Struct, frozen=True):
    metadata: wire.Metadata
    template: wire.PodTemplate = field(default_factory=wire.PodTemplate)


class CapacityBuffer(Struct, frozen=True):
    uid: str
    namespace: str
    name: str
    owner_uid: str
    """Of a BufferConfig. Empty if it is not ours."""
    created: datetime
    template: str
    replicas: int
    accepted_template: str
    accepted_replicas: int
    """What the autoscaler makes virtual pods of. A ResourceQuota can cut the number."""
    conditions: tuple[Condition, ...]
    is_orphan: bool = False
    """It was a BufferConfig's, and has no owner now."""
    gets_events: bool = True
    """Cluster Autoscaler 1.34 says nothing of the nodes that it adds for a buffer."""

    def condition(self, name: str) -> Condition | None:
        return next((each for each in self.conditions if each.type == name), None)

    @property
    def karpenter_answer(self) -> KarpenterAnswer | None:
        said = self.condition(PROVISIONING)
        if said is None or said.reason not in _KARPENTERS_REASONS:
            return None
        if said.status == "True":
            return KarpenterAnswer(said.message, self.accepted_replicas, is_refusal=False)
        counts = _KARPENTERS_COUNTS.search(said.message)
        new, total, failed = map(int, counts.groups()) if counts else (1, self.accepted_replicas, 0)
        is_refusal = failed > 0 or said.reason == "Infeasible"
        return KarpenterAnswer(said.message, max(0, total - new - failed), is_refusal)


class PodTemplate(Struct, frozen=True):
    uid: str
    namespace: str
    name: str
    owner_uid: str
    template_hash: str
    pod: Pod


def capacity_buffer(raw: WireCapacityBuffer) -> CapacityBuffer:
    metadata, spec, status = raw.metadata, raw.spec, raw.status
    return CapacityBuffer(
        metadata.uid,
        metadata.namespace,
        metadata.name,
        decode.owning_config(metadata),
        metadata.creation_timestamp,
        spec.pod_template_ref.name,
        spec.replicas,
        status.pod_template_ref.name,
        status.replicas,
        status.conditions,
        decode.has_lost_its_config(metadata),
        gets_events=raw.api_version != f"{GROUP}/{VERSIONS[1]}",
    )


def pod_template(raw: WirePodTemplate) -> PodTemplate:
    metadata = raw.metadata
    return PodTemplate(
        metadata.uid,
        metadata.namespace,
        metadata.name,
        decode.owning_config(metadata),
        metadata.annotations.template_hash,
        decode.template_pod(metadata, raw.template),
    )


def _still_provisioning(old: CapacityBuffer | None, new: CapacityBuffer) -> CapacityBuffer:
    """Up to Cluster Autoscaler 1.35.0, a write of either condition drops the other.

    It accepts a buffer again after each edit and every five minutes, and holds the room meanwhile.
    """
    accepted = new.condition(ACCEPTED)
    last = old.condition(PROVISIONING) if old and old.uid == new.uid else None
    if accepted is None or last is None or new.condition(PROVISIONING):
        return new
    if accepted.last_transition_time - last.last_transition_time > _REWRITTEN_WITHIN:
        return new
    return structs.replace(new, conditions=(*new.conditions, last))


class CapacityBuffers:
    """The snapshot's part for these two kinds. Both are by namespace and name."""

    def __init__(self) -> None:
        self.buffers: dict[tuple[str, str], CapacityBuffer] = {}
        self.templates: dict[tuple[str, str], PodTemplate] = {}

    def change_buffer(self, old: CapacityBuffer | None, new: CapacityBuffer | None) -> None:
        before = old and self.buffers.pop((old.namespace, old.name), None)
        if new is not None:
            self.buffers[new.namespace, new.name] = _still_provisioning(before, new)

    def change_template(self, old: PodTemplate | None, new: PodTemplate | None) -> None:
        if old is not None:
            self.templates.pop((old.namespace, old.name), None)
        if new is not None:
            self.templates[new.namespace, new.name] = new

    def orphans(self) -> list[CapacityBuffer]:
        return [each for each in self.buffers.values() if each.is_orphan]

    def held_by(self, namespace: str, uid: str, name: str | None) -> int:
        """The replicas of that buffer, if the config owns it."""
        buffer = self.buffers.get((namespace, name or ""))
        return buffer.replicas if buffer and buffer.owner_uid == uid else 0

    def owned_by(self, namespace: str, uid: str) -> list[CapacityBuffer | PodTemplate]:
        objects: list[CapacityBuffer | PodTemplate] = [
            *self.buffers.values(),
            *self.templates.values(),
        ]
        return [each for each in objects if (each.namespace, each.owner_uid) == (namespace, uid)]
