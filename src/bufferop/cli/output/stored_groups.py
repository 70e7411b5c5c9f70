"""A config's groups for someone who cannot see the whole cluster.

A plan from one namespace's pods would be wrong, so the figures are those that the operator stored.
The config's own pods are counted again, so that a buffer does not look full after it has emptied.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime

from bufferop.api.status import GroupStatus
from bufferop.cache.state import ClusterState, Installed
from bufferop.cli.output.report import GroupReport, group_report
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import PODS
from bufferop.planning.diff.members import Health, health_of
from bufferop.planning.groups.builder import GroupBuilder
from bufferop.planning.groups.group import Groups, by_group
from bufferop.planning.key import GroupKey
from bufferop.planning.rules.size import Size
from bufferop.planning.sizing.cooldown import apply_cooldowns


def stored_groups(
    installed: Installed, cluster: ClusterState, now: datetime
) -> Iterator[GroupReport]:
    config, status = installed
    groups, snapshot = _groups(installed, cluster), cluster.snapshot
    owned = snapshot.owned_by(config.namespace, config.uid)
    pods = by_group((pod for pod in owned if not pod.terminating), groups, snapshot)
    # After an edit of `per`, only the operator knows which group each pod has joined.
    can_count = pods.keys() <= set(map(GroupKey.of, status.groups))
    for stored in status.groups:
        key = GroupKey.of(stored)
        own, requests = pods.get(key, []), {}
        if own and not stored.outdated:
            youngest = max(own, key=lambda pod: pod.created)
            requests = {name: each for name, each in youngest.requests.items() if name != PODS}
        elif key in groups and not cluster.rights_to_workload(config):
            requests = dict(groups[key].template.requests)
        size = Size(stored.wanted, "", bool(stored.peaks), windows=tuple(stored.windows or ()))
        wait = apply_cooldowns(size, stored, config.control, now, may_fall=False).wait
        is_countable = can_count and not stored.capacity_buffer
        yield group_report(
            _recounted(stored, own, cluster) if is_countable else stored, requests, wait
        )


def _groups(installed: Installed, cluster: ClusterState) -> Groups:
    """With the domains and shapes that are stored: a `Memory` would learn them anew."""
    builder = GroupBuilder(installed.config, cluster.snapshot, cluster.policy)
    steps = builder.build(installed.status, {})
    while True:
        try:
            next(steps)
        except StopIteration as done:
            groups: Groups = done.value
            return groups


def _recounted(stored: GroupStatus, pods: Sequence[FullPod], cluster: ClusterState) -> GroupStatus:
    if cluster.visibility.lacks("nodes"):
        ready = min(stored.ready, sum(pod.running and not pod.finished for pod in pods))
    else:
        ready = sum(health_of(pod, cluster.snapshot) is Health.READY for pod in pods)
    return stored.model_copy(update={"current": len(pods), "ready": ready})
