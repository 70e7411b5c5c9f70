"""The plan for one group, in three parts.

How many it should have is its rule's size under `cooldown`. Which pod writes get there is
`diff`'s to say, and whether the room is there is told by its `members`.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from bufferop.api.status import GroupStatus
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quota import EXCEEDED
from bufferop.planning.diff.group_status import group_status
from bufferop.planning.diff.members import Member, members_of, suspect_edit
from bufferop.planning.diff.pod_writes import PodWrites, diff, rolling_as_one
from bufferop.planning.diff.virtual import (
    VirtualPlan,
    is_taken_up,
    plan_leaving,
    plan_virtual,
    template_growth,
)
from bufferop.planning.groups.group import Group
from bufferop.planning.inputs import Inputs
from bufferop.planning.key import GroupKey
from bufferop.planning.rules.size import Size
from bufferop.planning.sizing.caps import Allowance
from bufferop.planning.sizing.cooldown import Target, apply_cooldowns
from bufferop.planning.sizing.family import adopt, capped_sizes
from bufferop.planning.sizing.quotas import QuotaRoom, room_for_template
from bufferop.planning.templates.workload_pod import is_shape_in_doubt
from bufferop.planning.validity import may_render


@dataclass(frozen=True)
class GroupPlan:
    group: Group
    target: Target
    members: list[Member]
    writes: PodWrites
    status: GroupStatus
    suspect_edit: str | None
    """What an edit did that would empty the group. Its pods are kept in case that is a mistake."""
    withheld: bool
    """The group would shrink or replace pods, were the snapshot not stale."""
    vacated: int
    """Places that stay empty for real pods."""
    blocked_by: str | None
    """The flag of a cap under which it has a share that other pods still use."""
    quota: QuotaRoom | None = None
    virtual: VirtualPlan | None = None
    """Its CapacityBuffer, if it is to have one."""


def plan_family(
    family: Sequence[Group],
    limited: Sequence[Size],
    pods: Mapping[GroupKey, list[FullPod]],
    vacated: Mapping[GroupKey, list[FullPod]],
    allowance: Allowance,
    inputs: Inputs,
) -> list[GroupPlan]:
    """`pods` are all of the family's, by the group that their labels name."""
    snapshot, previous = inputs.snapshot, inputs.previous_groups
    sizes = capped_sizes(family, limited, allowance.share, previous, pods)
    keys = {group.key for group in family}
    if strays := [pod for key, own in pods.items() if key not in keys for pod in own]:
        pods = adopt(strays, family, sizes, pods, snapshot)
    count = sum(map(len, pods.values()))
    cap = allowance.share.most(family[0].key, family[0].template.requests)
    is_over_cap, plans = cap is not None and count > cap[0], []
    for group, size in zip(family, sizes, strict=True):
        key = group.key
        own, left, last = pods.get(key, []), vacated.get(key, []), previous.get(key)
        plans.append(_plan_group(group, size, own, left, last, allowance, is_over_cap, inputs))
    if len(plans) == 1:
        return plans
    paced = rolling_as_one([each.writes for each in plans], count)
    return [replace(each, writes=writes) for each, writes in zip(plans, paced, strict=True)]


def _plan_group(
    group: Group,
    size: Size,
    pods: list[FullPod],
    vacated: list[FullPod],
    previous: GroupStatus | None,
    allowance: Allowance,
    is_over_cap: bool,
    inputs: Inputs,
) -> GroupPlan:
    config, snapshot, key = inputs.config, inputs.snapshot, group.key
    # A group that is set to zero is valid with any template, but keeps pods through its cooldown.
    renders = group.can_have_pods or may_render(group, snapshot, inputs.policy)
    # Virtual pods pass no admission, so a dry run must show that the namespace may go there.
    if group.is_virtual and group.variant.has_learned_placement and not group.template.admitted:
        renders = renders and group.template.hash not in inputs.unchecked
    may_roll = renders and not (key.is_buffer and is_shape_in_doubt(config, snapshot))
    members = members_of(group, pods, snapshot, inputs.delete_refusals, replaceable=may_roll)
    suspect = None if is_over_cap else suspect_edit(group, members, snapshot)
    may_fall = not (inputs.stale or suspect)
    target = apply_cooldowns(size, previous, config.control, inputs.now, may_fall=may_fall)

    may_grow = allowance.free.try_to_take(template_growth(group, snapshot))
    free, flag = allowance.free.most(key, group.template.requests) or (sys.maxsize, None)
    in_flight = [(pod, 1) for pod in inputs.created]
    quota = None if group.is_virtual else room_for_template(group.template, snapshot, in_flight)
    places = min(free, quota.pods) if quota and quota.is_reserved else free
    own = group
    if group.limits and (group.variant.domain or group.variant.learned):
        own = replace(group, limits=group.limits.for_pods(target.count))
    if group.is_virtual and renders:
        may_roll &= may_grow
        virtual, needed = plan_virtual(group, target, members, free, inputs, may_roll=may_roll)
        members = list(virtual.members) if virtual and is_taken_up(virtual.found) else members
    else:
        kept = _until_cleared(group, members, inputs)
        needed = PodWrites() if suspect else diff(own, target, kept, vacated, places, snapshot)
        virtual, needed = plan_leaving(group, needed, inputs, is_short=len(pods) < target.count)
    needed = needed if renders else replace(needed, create=())
    writes = needed.while_stale() if inputs.stale else needed
    is_due_to_fall = size.wanted < target.count and target.wait is None
    withheld = inputs.stale and (writes != needed or is_due_to_fall)

    status = group_status(key, target, members)
    if virtual is not None and virtual.found is not None:
        status = status.model_copy(update={"capacity_buffer": virtual.name})
    added = len(writes.create) + (virtual.added if virtual else 0)
    allowance.share.take(key, group.template.requests, status.desired)
    allowance.free.take(key, group.template.requests, added)
    flag = flag if added == free < status.desired - status.current or not may_grow else None
    return GroupPlan(
        group,
        target,
        members,
        writes,
        status,
        suspect,
        withheld,
        len(vacated),
        flag,
        quota,
        virtual,
    )


def _until_cleared(group: Group, members: list[Member], inputs: Inputs) -> list[Member]:
    """No pod is rolled until a dry run of its successor has passed.

    Quota is checked last, so a dry run that lacks only what an old pod uses is as good as passed.
    """
    digest = group.template.hash
    if digest not in inputs.unchecked or not (old := [e.pod for e in members if e.outdated]):
        return members
    room = room_for_template(group.template, inputs.snapshot, [(old[0], -1)])
    if room and room.pods and EXCEEDED in inputs.refusals.get(digest, ""):
        return members
    return [structs.replace(each, outdated=False) for each in members]


def asked_for(group: Group, size: Size, inputs: Inputs) -> int:
    """The pods that it would have with no cap of the operator's."""
    last = inputs.previous_groups.get(group.key)
    count = apply_cooldowns(size, last, inputs.config.control, inputs.now, may_fall=True).count
    return min(count, max(size.wanted, last.current if last else 0))


def obtainable(plan: GroupPlan, asked: int, inputs: Inputs) -> int:
    """Pods that the API server would refuse hold no share of the caps."""
    template = plan.group.template
    if template.hash in inputs.refusals and not (template.admitted or plan.group.is_virtual):
        return min(asked, len(plan.members))
    return min(asked, len(plan.members) + plan.quota.pods) if plan.quota else asked
