"""The entries of `status.groups`."""

from collections.abc import Sequence

from bufferop.api.config import BufferConfig
from bufferop.api.status import GroupStatus
from bufferop.cluster.pod import FullPod
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.members import Health, Member, health_of
from bufferop.planning.key import GroupKey
from bufferop.planning.sizing.cooldown import Target


def group_status(key: GroupKey, target: Target, members: Sequence[Member]) -> GroupStatus:
    ready = Health.READY
    return GroupStatus(
        **key._asdict(),
        wanted=target.size.wanted,
        target=target.count,
        current=sum(member.replicas for member in members if member.pod.uid),
        ready=sum(member.replicas for member in members if member.health is ready),
        outdated=sum(member.outdated for member in members) or None,
        last_rise_time=target.last_rise,
        last_fall_time=target.last_fall,
        peaks=list(target.peaks) or None,
        windows=list(target.windows) or None,
        used=target.size.used or None,
        explanation=target.size.explanation,
    )


def unsized(key: GroupKey, explanation: str) -> GroupStatus:
    return GroupStatus(
        **key._asdict(), wanted=0, target=0, current=0, ready=0, explanation=explanation
    )


def recounted(
    config: BufferConfig, group: GroupStatus, pods: Sequence[FullPod], snapshot: Snapshot
) -> GroupStatus:
    """With no template to place them by, virtual pods are counted but not as ready."""
    virtual = snapshot.capacity.held_by(config.namespace, config.uid, group.capacity_buffer)
    ready = sum(health_of(pod, snapshot) is Health.READY for pod in pods)
    return group.model_copy(update={"current": len(pods) or virtual, "ready": ready})
