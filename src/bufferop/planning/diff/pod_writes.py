"""The pod writes that take a group from the placeholders that it has towards its target.

A pod is created only for a place that is empty already. Every replacement is therefore
delete-first, and takes two steps: the group never has more pods than its target.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import PODS
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.members import Health, Member
from bufferop.planning.diff.spread import keeping_spread
from bufferop.planning.groups.group import Group
from bufferop.planning.rules.size import divide_rounding_up
from bufferop.planning.sizing.cooldown import Target
from bufferop.scheduling.resources import insufficient

_ROLL_STEPS = 10


@dataclass(frozen=True)
class PodWrites:
    create: tuple[Node | None, ...] = ()
    """An entry for each new pod: the node that it is pinned to, or None."""
    delete: tuple[FullPod, ...] = ()
    replace: tuple[FullPod, ...] = ()
    """Broken pods. They are deleted too, but with back-off, as their successors may break alike."""
    rolled: tuple[FullPod, ...] = ()
    """Those in `delete` that run, and go only because they are outdated."""
    holds_up_a_roll: bool = False

    def while_stale(self) -> "PodWrites":
        """What is safe although the snapshot may be behind. A pod that has finished stays so."""
        finished = tuple(pod for pod in self.replace if pod.finished)
        return replace(self, delete=(), rolled=(), replace=finished)


def diff(
    group: Group,
    target: Target,
    members: list[Member],
    vacated: list[FullPod],
    free: int,
    snapshot: Snapshot,
) -> PodWrites:
    """A preempted pod is no longer among `members`, so this is where it gets its replacement.

    The `vacated` pods gave way to real ones, and get none yet. The caps have `free` places.
    """
    if (nodes := target.size.nodes) is not None:
        nodes -= {pod.node for pod in vacated}
        return _towards_nodes(group, members, nodes, free, snapshot)
    # While a fall waits for its cooldown, the pods that have a node are kept, and no others.
    placed = sum(member.health >= Health.STARTING for member in members)
    count = min(target.count, max(target.size.wanted, placed))
    # Broken pods that cannot be deleted are replaced all the same, up to `count` of them.
    stuck = [each for each in members if each.undeletable and each.health is Health.BROKEN][:count]
    others = [each for each in members if each not in stuck] if stuck else members
    count = min(_within_limits(group, others, count), len(others) + len(vacated) + free)
    writes = _towards_count(group, others, count, snapshot)
    retried = tuple(each.pod for each in stuck)
    return replace(writes, create=writes.create[len(vacated) :], delete=writes.delete + retried)


def _within_limits(group: Group, members: list[Member], target: int) -> int:
    """The target, less what would break the limits while larger pods are still to be rolled."""
    if group.limits is None:
        return target
    shape = {**group.limits.shape, PODS: 1}
    outdated = [
        each.pod.requests
        for each in members
        if each.outdated or insufficient(each.pod.requests, shape)
    ]
    if not outdated:
        return target
    return min(target, max(len(members), len(outdated) + group.limits.room_beside(outdated)))


def _towards_count(
    group: Group, members: list[Member], target: int, snapshot: Snapshot
) -> PodWrites:
    surplus = []
    if len(members) > target:
        ordered = _in_deletion_order(members, [], group, snapshot)
        surplus, members = ordered[: len(members) - target], ordered[len(members) - target :]
    return _writes(group, members, surplus, (None,) * (target - len(members)), snapshot)


def _towards_nodes(
    group: Group, members: list[Member], nodes: frozenset[str], free: int, snapshot: Snapshot
) -> PodWrites:
    kept: dict[str, Member] = {}
    surplus = []
    for member in sorted(
        members, key=lambda each: (-each.health, not each.undeletable, each.outdated)
    ):
        node = member.pod.node or member.pod.scope.pinned_node
        if node in nodes and node not in kept:
            kept[node] = member
        else:
            surplus.append(member)
    create = tuple(snapshot.nodes[name] for name in sorted(nodes - kept.keys())[:free])
    return _writes(group, list(kept.values()), surplus, create, snapshot)


def _writes(
    group: Group,
    kept: list[Member],
    surplus: list[Member],
    create: tuple[Node | None, ...],
    snapshot: Snapshot,
) -> PodWrites:
    # A pod that cannot be deleted is tried again, but the roll goes on without it.
    retried = [each for each in kept if each.outdated and each.undeletable]
    outdated = [each for each in kept if each.outdated and not each.undeletable]
    useless = [each for each in outdated if each.health is not Health.READY]
    # Running pods roll only while the group is whole, so a bad template costs one step of it.
    is_whole = not create and not any(_holds_up_a_roll(each, snapshot) for each in kept)
    rolled = []
    if is_whole and outdated and not useless:
        staying = [each for each in kept if each.undeletable or not each.outdated]
        share = divide_rounding_up(len(kept), _ROLL_STEPS)
        rolled = _in_deletion_order(outdated, staying, group, snapshot)[:share]
    return PodWrites(
        create,
        delete=tuple(each.pod for each in surplus + useless + rolled + retried),
        replace=tuple(
            each.pod for each in kept if each.health is Health.BROKEN and not each.outdated
        ),
        rolled=tuple(each.pod for each in rolled),
        holds_up_a_roll=not is_whole,
    )


def rolling_as_one(writes: Sequence[PodWrites], pods: int) -> list[PodWrites]:
    """Of a family's groups. Each alone would roll at least one pod, and may have no other."""
    if not any(each.rolled for each in writes):
        return list(writes)
    in_turn = chain.from_iterable(zip_longest(*(each.rolled for each in writes)))
    is_held_up = any(each.holds_up_a_roll for each in writes)
    share = 0 if is_held_up else divide_rounding_up(pods, _ROLL_STEPS)
    spared = set([pod.name for pod in in_turn if pod][share:])
    return [
        replace(
            each,
            delete=tuple(pod for pod in each.delete if pod.name not in spared),
            rolled=tuple(pod for pod in each.rolled if pod.name not in spared),
        )
        for each in writes
    ]


def _holds_up_a_roll(member: Member, snapshot: Snapshot) -> bool:
    """Any pod that does not run does, unless it is pinned to a node with no free pod slot."""
    if member.health is Health.READY or (member.outdated and member.undeletable):
        return False
    pinned = member.pod.scope.pinned_node
    return not (
        member.pod.unschedulable and pinned and snapshot.info(pinned).free.get(PODS, 1) <= 0
    )


def _in_deletion_order(
    members: list[Member], staying: list[Member], group: Group, snapshot: Snapshot
) -> list[Member]:
    """Among the pods that give room and can be deleted, a spread comes before all else."""
    ordered = sorted(members, key=_deletion_order(snapshot))
    useless = [each for each in ordered if each.health < Health.STARTING and not each.undeletable]
    stuck = [each for each in ordered if each.undeletable]
    placed = ordered[len(useless) : len(ordered) - len(stuck)]
    return [*useless, *keeping_spread(placed, staying + stuck, group.template, snapshot), *stuck]


def _deletion_order(snapshot: Snapshot) -> Callable[[Member], tuple[object, ...]]:
    """Unscheduled, not running, outdated, then node by node, the easiest to empty first.

    Those that cannot be deleted come last.
    """

    def key(member: Member) -> tuple[object, ...]:
        node = member.pod.node
        return (
            member.undeletable,
            member.health,
            not member.outdated,
            bool(snapshot.info(node).workloads),
            len(snapshot.info(node).placeholders),
            node,
            -member.pod.created.timestamp(),
            member.pod.name,
        )

    return key
