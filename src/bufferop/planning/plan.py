"""`plan`: from a config and the cluster to the next writes. It depends on its inputs alone.

It returns one step. Carry that out and plan again, and the buffer converges. Planning again
without carrying anything out is harmless: the same plan comes back.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from bufferop.api.runs import RUNS
from bufferop.api.status import MAX_GROUPS, GroupStatus, Status
from bufferop.cluster.capacity_buffer import CapacityBuffer, PodTemplate
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import accumulate
from bufferop.planning.diff.group_plan import GroupPlan, asked_for, obtainable, plan_family
from bufferop.planning.diff.group_status import group_status, recounted, unsized
from bufferop.planning.diff.virtual import template_growth
from bufferop.planning.finding import Finding
from bufferop.planning.groups.group import Groups, by_group, families_of
from bufferop.planning.inputs import Inputs
from bufferop.planning.key import GroupKey
from bufferop.planning.reasons import Valid
from bufferop.planning.rules.schedules import is_open, next_edge
from bufferop.planning.sizing.caps import Ask, Claim, allowance_of, caps_of, used_by
from bufferop.planning.sizing.cooldown import Target
from bufferop.planning.sizing.family import limited_sizes
from bufferop.planning.templates.harm import harmful, orphaning_errors
from bufferop.planning.validity import validity_errors


@dataclass(frozen=True)
class Plan:
    status: Status
    """The previous one with the new groups, until `status.report` completes it."""
    claim: Claim
    groups: Mapping[GroupKey, GroupPlan] = field(default_factory=dict)
    """Empty while the config is invalid or suspended, only observes, or has spent its budget."""
    leftovers: Sequence[FullPod] = ()
    """Pods to delete that no group counts: harmful, giving way, or of no active group."""
    unused_objects: Sequence[CapacityBuffer | PodTemplate] = ()
    """To delete."""
    findings: Sequence[Finding] = ()
    """Why the config is invalid. `status.report` adds all the others."""
    next_change: datetime | None = None
    """When the plan may change although nothing else does."""
    unheld: Groups = field(default_factory=dict)
    """The groups of a config that only observes or has spent its budget. They have no pods."""

    @property
    def deletes(self) -> list[FullPod]:
        writes = [plan.writes for plan in self.groups.values()]
        return [*self.leftovers, *(pod for each in writes for pod in each.delete + each.replace)]

    @property
    def approved(self) -> list[FullPod]:
        """New pods that are harmless as admitted, and still have their scheduling gate."""
        gated = [e.pod for plan in self.groups.values() for e in plan.members if e.pod.gated]
        deleted = {pod.uid for pod in self.deletes} if gated else ()
        return [pod for pod in gated if pod.uid not in deleted]

    @property
    def is_capped(self) -> bool:
        """Whether it would do more if other configs had fewer pods."""
        cuts = (each.target.size.cut for each in self.groups.values())
        return any(e.blocked_by for e in self.groups.values()) or any(c and c.flag for c in cuts)

    @property
    def has_writes(self) -> bool:
        return bool(self.deletes) or any(plan.writes.create for plan in self.groups.values())


def plan(inputs: Inputs) -> Plan:
    config, snapshot, groups = inputs.config, inputs.snapshot, inputs.groups
    errors = list(validity_errors(config, groups, snapshot, inputs.policy))
    errors += orphaning_errors(config, inputs.previous, snapshot)
    errors = errors or [each for each in inputs.known if isinstance(each.reason, Valid)]
    live = {
        pod.uid or pod.name: pod
        for pod in (*snapshot.owned_by(config.namespace, config.uid), *inputs.created)
        if not pod.terminating and pod.uid not in inputs.deleted
    }
    removed = [live.pop(pod.uid) for pod in harmful(list(live.values()), snapshot)]
    # The scheduler deletes the pods that it has preempted.
    gone = [live.pop(pod.uid) for pod in inputs.vacated if pod.uid in live]
    removed += [pod for pod in gone if not pod.preempted]
    if config.spec is None or errors or _holds_nothing(inputs):
        removed += [live.pop(key) for key, pod in list(live.items()) if pod.gated]
        return _inactive(inputs, list(live.values()), removed, errors)

    vacated = by_group(inputs.vacated, groups, snapshot)
    families, previous = families_of(groups), inputs.previous_groups
    sizes = {k: limited_sizes(each, snapshot, previous, inputs.now) for k, each in families.items()}
    asks = {
        group.key: Ask(used_by(group.key, group.template.requests), asked_for(group, size, inputs))
        for key, family in families.items()
        for group, size in zip(family, sizes[key], strict=True)
        if caps_of(inputs.policy)
    }
    allowance = allowance_of(
        Claim(config, [*asks.values()]), inputs.claims, snapshot, inputs.policy
    )
    by_family: dict[GroupKey, dict[GroupKey, list[FullPod]]] = {}
    for key, own in by_group(live.values(), groups, snapshot).items():
        by_family.setdefault(key.family, {})[key] = own
    plans = {
        each.group.key: each
        for key, family in families.items()
        for each in plan_family(
            family, sizes[key], by_family.pop(key, {}), vacated, allowance, inputs
        )
    }
    if not inputs.stale:
        removed += [pod for each in by_family.values() for own in each.values() for pod in own]
    in_use = {each.virtual.name for each in plans.values() if each.virtual}
    owned = [] if inputs.stale else snapshot.capacity.owned_by(config.namespace, config.uid)

    wanted = [Ask(one, obtainable(plans[key], pods, inputs)) for key, (one, pods) in asks.items()]
    raised: dict[str, int] = {}
    for key, each in plans.items():
        one = used_by(key, each.group.template.requests)
        accumulate(raised, one, each.virtual.added if each.virtual else 0)
        accumulate(raised, template_growth(each.group, snapshot))
    changes = [each.target.wait.until for each in plans.values() if each.target.wait]
    changes += filter(None, [_next_edge(groups, inputs.now)])
    return Plan(
        _with_groups(inputs, [each.status for each in plans.values()]),
        Claim(config, wanted, raised=raised),
        plans,
        removed,
        unused_objects=[each for each in owned if each.name not in in_use],
        next_change=min(changes + inputs.node_sets.changes, default=None),
    )


def _holds_nothing(inputs: Inputs) -> bool:
    config = inputs.config
    return inputs.policy.suspends(config) or config.observes or inputs.previous.is_budget_spent


def _inactive(
    inputs: Inputs, live: list[FullPod], removed: list[FullPod], errors: list[Finding]
) -> Plan:
    """An invalid config keeps what it has, but for the room of an event that is over.

    One that is to hold nothing deletes all, valid or not, and forgets its cooldowns.
    """
    config, snapshot = inputs.config, inputs.snapshot
    pods, unused = by_group(live, inputs.groups, snapshot), []
    owned = snapshot.capacity.owned_by(config.namespace, config.uid)
    groups = dict(inputs.previous_groups)
    for key in pods:
        groups.setdefault(key, unsized(key, "Not sized until the config is valid."))
    unheld: Groups = {}
    if _holds_nothing(inputs):
        is_suspended = inputs.policy.suspends(config)
        why = "The config is suspended." if is_suspended else "Not sized."
        unheld = {} if is_suspended or errors else inputs.groups
        groups = {key: unsized(key, why) for key in (*inputs.groups, *pods)}
        groups |= _wanted(unheld, inputs)
        removed, unused = removed + live, owned
    elif not inputs.stale:
        for key, most in _after_events(inputs).items():
            removed = removed + sorted(pods.get(key, []), key=lambda e: not e.running)[most:]
            unused += [e for e in owned if not most and e.name == groups[key].capacity_buffer]
    kept = [recounted(config, each, pods.get(key, []), snapshot) for key, each in groups.items()]
    status = _with_groups(inputs, kept[:MAX_GROUPS])
    claim = Claim(config, can_shrink=False)
    return Plan(status, claim, {}, removed, unused, errors, _next_edge(unheld, inputs.now), unheld)


def _wanted(groups: Groups, inputs: Inputs) -> Iterator[tuple[GroupKey, GroupStatus]]:
    """What the rules ask for, with a target of 0."""
    for family in families_of(groups).values():
        sizes = limited_sizes(family, inputs.snapshot, inputs.previous_groups, inputs.now)
        for group, size in zip(family, sizes, strict=True):
            status = group_status(group.key, Target(size, 0, windows=size.windows), ())
            would_hold = inputs.would_hold.get(group.key)
            yield group.key, status.model_copy(update={"would_hold": would_hold})


def _next_edge(groups: Groups, now: datetime) -> datetime | None:
    schedules = {each.name: each for group in groups.values() for each, _ in group.windows}
    return min((next_edge(schedule, now) for schedule in schedules.values()), default=None)


def _after_events(inputs: Inputs) -> dict[GroupKey, int]:
    """The sizes of the groups that were last sized by a window that does not refill and is over."""
    if (spec := inputs.config.spec) is None:
        return {}
    over = {each.name for each in spec.schedules if each.refill is False}
    # A CronJob that cannot be read may still be about to run.
    is_read = inputs.config.workload_key not in inputs.snapshot.unreadable_workloads
    over |= {RUNS} if spec.buffer_pods.has_runs and is_read else set()
    groups, now = inputs.groups, inputs.now
    over -= {e.name for group in groups.values() for e, _ in group.windows if is_open(e, now)}
    return {
        key: groups[key].size(inputs.snapshot, now).wanted if key in groups else 0
        for key, last in inputs.previous_groups.items()
        if over.intersection(last.windows or ())
    }


def _with_groups(inputs: Inputs, groups: list[GroupStatus]) -> Status:
    moves = {key: -each.target for key, each in inputs.previous_groups.items()}
    for each in groups:
        moves[GroupKey.of(each)] = moves.get(GroupKey.of(each), 0) + each.target
    fields: dict[str, object] = {"groups": groups}
    if any(moves.values()):
        fields["last_scale_time"] = inputs.now.replace(microsecond=0)
        fields["last_scale_direction"] = "up" if max(moves.values()) > 0 else "down"
    return inputs.previous.model_copy(update=fields)
