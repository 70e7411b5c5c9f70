"""How far the status that a new leader finds is believed.

Anybody with the right to can write a status, and a restore brings back an old one. Cooldowns go by
it, so it is cut down to what the spec could have asked for or the pods bear out.
"""

from contextlib import suppress
from datetime import UTC, datetime

from bufferop.adaptive.stored import UnreadableHistory, read_history
from bufferop.api.config import BufferConfig
from bufferop.api.status import AdaptiveStatus, GroupStatus, Peak, Status
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.groups.group import Groups, by_group
from bufferop.planning.key import GroupKey

_EPOCH = datetime.fromtimestamp(0, UTC)


def trusted(
    stored: Status, config: BufferConfig, groups: Groups, snapshot: Snapshot, now: datetime
) -> Status:
    """A group may have as many pods as it has: those may be of an earlier spec, in a cooldown."""
    pods = by_group(snapshot.owned_by(config.namespace, config.uid), groups, snapshot)
    kept = []
    for key, group in {GroupKey.of(each): each for each in stored.groups}.items():
        virtual = snapshot.capacity.held_by(config.namespace, config.uid, group.capacity_buffer)
        if key in groups or key in pods or virtual:
            most = groups[key].most(snapshot) if key in groups else 0
            kept.append(_bounded(group, max(most, len(pods.get(key, ())), virtual), now))
    fields = {
        "groups": kept,
        "last_scale_time": stored.last_scale_time and _past(stored.last_scale_time, now),
        "adaptive": stored.adaptive and _fading(stored.adaptive, now),
    }
    return stored.model_copy(update=fields)


def _bounded(group: GroupStatus, most: int, now: datetime) -> GroupStatus:
    peaks = [
        Peak(size=min(peak.size, most), until=_past(peak.until, now)) for peak in group.peaks or ()
    ]
    fields = {
        "wanted": min(group.wanted, most),
        "target": min(group.target, most),
        "peaks": peaks or None,
        "last_rise_time": group.last_rise_time and _past(group.last_rise_time, now),
        "last_fall_time": group.last_fall_time and _past(group.last_fall_time, now),
    }
    return group.model_copy(update=fields)


def _fading(adaptive: AdaptiveStatus, now: datetime) -> AdaptiveStatus:
    """A history that is dated in the future would hold the size up until then."""
    histories = adaptive.histories
    for domain, text in histories.items():
        with suppress(UnreadableHistory):
            history = read_history(text)
            if max(history.faded_at, history.inherited_at) > now.timestamp():
                history.not_after(now.timestamp())
                histories[domain] = history.text()
    return adaptive if histories == adaptive.histories else adaptive.with_histories(histories)


def _past(time: datetime, now: datetime) -> datetime:
    return max(_EPOCH, min(time, now))
