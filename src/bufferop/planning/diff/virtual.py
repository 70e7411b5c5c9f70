"""The `capacityBuffer` backend: a group's room is held by virtual pods inside the autoscaler.

A switch of backends leaves no gap and buys no node. The old holder goes only once the new one is
known to work, and the new one takes the room only once the old one has left it. The nodes stay in
between, since no autoscaler removes one within a second.
"""

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from bufferop.api.status import Status
from bufferop.cluster import well_known
from bufferop.cluster.capacity_buffer import ACCEPTED, PROVISIONING, CapacityBuffer
from bufferop.cluster.pod import FullPod, Pod
from bufferop.cluster.quantity import Resources, minus
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.members import Health, Member
from bufferop.planning.diff.pod_writes import PodWrites
from bufferop.planning.groups.group import Group
from bufferop.planning.inputs import Inputs
from bufferop.planning.sizing.cooldown import Target
from bufferop.planning.templates.template import Manifest, Template
from bufferop.planning.templates.virtual_pod import (
    admitted_fields,
    is_copied,
    takes_other_room,
    virtual_pod,
)
from bufferop.scheduling.virtual_pods import place_virtual_pods

_FAILED = ("Failed", "NotReady")


@dataclass(frozen=True)
class VirtualPlan:
    """One CapacityBuffer and its PodTemplate, which have the same name."""

    name: str
    replicas: int
    found: CapacityBuffer | None
    members: Sequence[Member] = ()
    """The virtual pods that the autoscaler has, on the nodes where the model puts them."""
    writes_template: bool = False
    writes_buffer: bool = False

    @property
    def added(self) -> int:
        return max(0, self.replicas - (self.found.replicas if self.found else 0))


def buffer_name(group: Group) -> str:
    """With the config's UID in it, so that it is the name of nothing that is not ours."""
    identity = f"{group.template.owner_uid}/{group.key.labels()}"
    return group.template.name_prefix + hashlib.sha256(identity.encode()).hexdigest()[:8]


def is_taken_up(buffer: CapacityBuffer | None) -> bool:
    """Whether the autoscaler makes virtual pods of it."""
    if buffer is None or (provisioning := buffer.condition(PROVISIONING)) is None:
        return False
    # Up to Cluster Autoscaler 1.35.0, the second condition takes the place of the first.
    accepted = buffer.condition(ACCEPTED) or provisioning
    return accepted.status == "True" and not provisioning.reason.startswith(_FAILED)


def plan_virtual(
    group: Group,
    target: Target,
    real: Sequence[Member],
    free: int,
    inputs: Inputs,
    *,
    may_roll: bool,
) -> tuple[VirtualPlan | None, PodWrites]:
    """For a group of this backend. `real` are the pods that it still has from the other."""
    snapshot, template = inputs.snapshot, group.template
    name, found = _find(group, snapshot)
    members, held = list(_members(template, found, snapshot)), found.replicas if found else 0
    # As with real pods, a fall that waits keeps the room that exists and asks for no more.
    placed = sum(each.replicas for each in (*real, *members) if each.health >= Health.STARTING)
    size = min(target.count, max(target.size.wanted, placed))
    useful = [each.pod for each in real if each.health is not Health.BROKEN]
    # With no replica the autoscaler could not show that it works. At a cap, one pod makes way.
    replicas = min(max(size - len(useful), min(size, 1)), held + free)
    kept = [] if is_taken_up(found) else useful[: size - 1 if size and not replicas else size]
    if found is not None and _is_still_deleting(inputs):
        replicas = min(replicas, held)
    if inputs.stale:
        replicas = max(replicas, held)
    names = {pod.name for pod in kept}
    writes = PodWrites(delete=tuple(each.pod for each in real if each.pod.name not in names))
    if found is None and not replicas:
        return None, writes
    is_stored = (inputs.config.namespace, name) in snapshot.capacity.templates
    writes_template = not is_stored or (may_roll and _outdated(group, snapshot) is not None)
    writes_buffer = found is None or (found.template, held) != (name, replicas)
    return VirtualPlan(name, replicas, found, members, writes_template, writes_buffer), writes


def template_growth(group: Group, snapshot: Snapshot) -> Resources:
    """How much more its virtual pods will request once their template is written anew."""
    found = _find(group, snapshot)[1] if group.is_virtual else None
    if found is None or (stored := _outdated(group, snapshot)) is None:
        return {}
    changes = minus(group.template.requests, stored.requests)
    return {name: found.replicas * change for name, change in changes.items() if change > 0}


def plan_leaving(
    group: Group, writes: PodWrites, inputs: Inputs, *, is_short: bool
) -> tuple[VirtualPlan | None, PodWrites]:
    """For a group of real pods. Its old CapacityBuffer stays until a dry run of one has passed."""
    if not (inputs.snapshot.capacity.buffers and group.key.is_buffer):
        return None, writes
    name, found = _find(group, inputs.snapshot)
    if found is None or found.owner_uid != group.template.owner_uid:
        return None, writes
    is_in_doubt = group.template.hash in inputs.unchecked
    kept = VirtualPlan(name, found.replicas, found) if is_short and is_in_doubt else None
    return kept, dataclasses.replace(writes, create=())


def manifests(plan: VirtualPlan, template: Template, any_user: bool) -> tuple[Manifest, Manifest]:
    """The PodTemplate, and the CapacityBuffer without its apiVersion."""
    pod = _pod(template, plan.found, any_user=any_user)
    metadata = {key: pod["metadata"][key] for key in ("namespace", "ownerReferences")}
    ours = {k: v for k, v in template.labels.items() if k.startswith(f"{well_known.GROUP}/")}
    metadata |= {"name": plan.name, "labels": ours}
    described = {key: pod["metadata"][key] for key in ("labels", "annotations")}
    pod_template = {
        "apiVersion": "v1",
        "kind": "PodTemplate",
        "metadata": metadata
        | {"annotations": {well_known.TEMPLATE_HASH_ANNOTATION: template.hash}},
        "template": {"metadata": described, "spec": pod["spec"]},
    }
    spec = {"podTemplateRef": {"name": plan.name}, "replicas": plan.replicas}
    return pod_template, {"kind": "CapacityBuffer", "metadata": metadata, "spec": spec}


def short_since(status: Status, now: datetime) -> datetime:
    ready = status.condition("Ready")
    return (ready.last_transition_time if ready and ready.status == "False" else None) or now


def without_room(plan: VirtualPlan, since: datetime) -> list[FullPod]:
    """One pod that stands for all that have no room, and that the autoscaler's Events are about."""
    waiting = [each.pod for each in plan.members if each.health is Health.UNSCHEDULED][:1]
    return [replace(pod, uid=plan.found.uid, created=since) for pod in waiting if plan.found]


def _find(group: Group, snapshot: Snapshot) -> tuple[str, CapacityBuffer | None]:
    name = buffer_name(group)
    return name, snapshot.capacity.buffers.get((group.template.metadata["namespace"], name))


def _pod(template: Template, found: CapacityBuffer | None, *, any_user: bool = False) -> Manifest:
    fields = {} if is_copied(found) else admitted_fields(template)
    return virtual_pod(template, fields, any_user=any_user)


def _outdated(group: Group, snapshot: Snapshot) -> Pod | None:
    """The pod of the group's PodTemplate, if that is to be written anew."""
    template, (name, found) = group.template, _find(group, snapshot)
    if (stored := snapshot.capacity.templates.get((template.metadata["namespace"], name))) is None:
        return None
    if stored.template_hash != template.hash:
        return stored.pod
    # Until a dry run has passed, the stored pod is all that is known of admission.
    if template.admitted is None and not is_copied(found):
        return None
    return stored.pod if takes_other_room(stored.pod, _pod(template, found), snapshot) else None


def _is_still_deleting(inputs: Inputs) -> bool:
    """One that is terminating is not waited for, as a finalizer may keep it for ever."""
    pods = inputs.snapshot.owned_by(inputs.config.namespace, inputs.config.uid)
    return any(pod.uid in inputs.deleted and not pod.terminating for pod in pods)


def _members(
    template: Template, found: CapacityBuffer | None, snapshot: Snapshot
) -> Iterator[Member]:
    if found is None or not is_taken_up(found):
        return
    priority = snapshot.priority_classes[template.priority_class].value
    one = replace(template.record(found.name), priority=priority)
    count = min(found.replicas, found.accepted_replicas)
    # Karpenter holds no room that it does not see, whatever the model finds.
    most = min(count, answer.fitting) if (answer := found.karpenter_answer) else count
    nodes = place_virtual_pods(one, most, _earlier_than(found, snapshot), snapshot)
    totals: dict[int, Resources] = {}
    for node, replicas in (Counter(nodes) + Counter({"": count - len(nodes)})).items():
        if replicas not in totals:
            totals[replicas] = {name: replicas * each for name, each in one.requests.items()}
        # The space keeps this apart from every real UID.
        pod = replace(one, uid=f"{found.name} {node}", node=node, running=bool(node))
        pod = replace(pod, requests=totals[replicas]) if node else replace(pod, unschedulable=True)
        yield Member(pod, Health.READY if node else Health.UNSCHEDULED, False, replicas=replicas)


def _earlier_than(own: CapacityBuffer, snapshot: Snapshot) -> Iterator[tuple[Pod, int]]:
    """Those of others come first, and then ours by age, so that the younger one shows a lack."""

    def rank(buffer: CapacityBuffer) -> tuple[bool, datetime, str]:
        return bool(buffer.owner_uid), buffer.created, buffer.uid

    for each in sorted(snapshot.capacity.buffers.values(), key=rank):
        template = snapshot.capacity.templates.get((each.namespace, each.accepted_template))
        if template is not None and rank(each) < rank(own) and is_taken_up(each):
            yield template.pod, each.accepted_replicas
