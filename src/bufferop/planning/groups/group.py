"""A group is the placeholders of one template, with the rule that sizes them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from msgspec import structs

from bufferop.api.schedule import Schedule
from bufferop.cluster import well_known
from bufferop.cluster.pod import FullPod, Role
from bufferop.cluster.scope import Scope
from bufferop.cluster.selectors import Selector
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.groups.variants import Variant
from bufferop.planning.key import BUFFER_PODS, HOLD_ANCHORS, GroupKey, spare_anchors
from bufferop.planning.rules.limits import Limits
from bufferop.planning.rules.schedules import is_open, used_since
from bufferop.planning.rules.size import Rule, Size, Use
from bufferop.planning.rules.spare import SpareNodes
from bufferop.planning.templates.template import Template


@dataclass(frozen=True)
class Group:
    key: GroupKey
    template: Template
    rule: Rule
    can_have_pods: bool = True
    windows: tuple[tuple[Schedule, Rule], ...] = ()
    """The schedules that set a size for this group, each with the rule for while it is open."""
    limits: Limits | None = None
    pod_selector: Selector = ()
    """The workload pods in its scope that it is for."""
    variant: Variant = field(default_factory=Variant)
    is_virtual: bool = False
    """Whether a CapacityBuffer holds its room."""
    bounds: Scope | None = None
    """Where placement is learned, the config's own scope over all domains, as admitted."""
    is_unserved: bool = False
    """Whether it is of a learned shape of which not one pod can be had."""
    uses: Mapping[str, Use] = field(default_factory=dict)
    """By the window's name, for those that do not refill."""

    @cached_property
    def family_scope(self) -> Scope:
        """Its scope over all domains."""
        domain, scope = self.variant.domain, self.template.scope
        return domain.lifted_from(scope) if domain else scope

    @cached_property
    def learned_scope(self) -> Scope:
        """Its config's own scope in its domain, which an adaptive buffer learns from."""
        if self.bounds is None:
            return self.template.scope
        within = (domain.requirement,) if (domain := self.variant.domain) else ()
        return structs.replace(self.bounds, selector=self.bounds.selector + within)

    def size(self, snapshot: Snapshot, now: datetime) -> Size:
        """Before `limits`, which it shares with its family."""
        opened = [(each, rule) for each, rule in self.windows if is_open(each, now)]
        if rules := {each.name: rule for each, rule in opened if each.refill is not False}:
            sizes = {name: rules[name].size(snapshot) for name in _contenders(rules)}
            name = max(sizes, key=lambda name: sizes[name].wanted)
            explanation = f"In window {name}: {sizes[name].explanation}"
            size = replace(sizes[name], explanation=explanation, windows=tuple(sorted(rules)))
        else:
            size = self.rule.size(snapshot)
        for schedule, rule in opened:
            if since := used_since(schedule, now):
                use = self.uses.get(schedule.name)
                use = use if use and use.since == since else Use(since, 0, 0)
                size = _with_remainder(size, schedule.name, rule.size(snapshot), use)
        return size

    def most(self, snapshot: Snapshot) -> int:
        """The largest size that it could ask for, in any window and under any load."""
        rules = {"": self.rule} | {each.name: rule for each, rule in self.windows}
        sizes = [rules[name].size(snapshot) for name in _contenders(rules)]
        return max(size.wanted if size.ceiling is None else size.ceiling for size in sizes)


def _with_remainder(usual: Size, window: str, whole: Size, use: Use) -> Size:
    """The larger of the usual size and what is left of the window's."""
    used = min(use.used, whole.wanted)
    left, unclaimed = whole.wanted - used, max(0, whole.wanted - used - use.claimed)
    if left <= usual.wanted + usual.claimed:
        rest = f", and window {window} has {left} of {whole.wanted} left."
        explanation = usual.explanation.removesuffix(".") + rest
        return replace(usual, explanation=explanation, used=max(used, usual.used))
    wanted = max(unclaimed, usual.wanted)
    explanation = f"In window {window}: {whole.explanation.removesuffix('.')}"
    explanation += f", less {used} used up" * bool(used)
    explanation += f", less {left - wanted} for pods that have no node yet" * (left > wanted)
    windows = tuple(sorted({*usual.windows, window}))
    return Size(
        wanted,
        f"{explanation}.",
        cut=whole.cut,
        windows=windows,
        used=used,
        claimed=left - wanted,
        is_one_off=True,
    )


def _contenders(rules: Mapping[str, Rule]) -> list[str]:
    """The rules that may give the largest size. Of counts, that is the highest of each type."""
    counts = {
        name: rule.count
        for name, rule in rules.items()
        if isinstance(rule, SpareNodes) and rule.count
    }
    highest: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: -counts[name].value):
        highest.setdefault(counts[name].type, name)
    return [name for name in rules if name not in counts or name in highest.values()]


Groups = Mapping[GroupKey, Group]


def families_of(groups: Groups) -> dict[GroupKey, list[Group]]:
    """A family is the groups that `per` and learned shapes make of one, or else that one alone."""
    families: dict[GroupKey, list[Group]] = {}
    for key, group in groups.items():
        families.setdefault(key.family, []).append(group)
    return families


def by_group(
    pods: Iterable[FullPod], groups: Groups, snapshot: Snapshot
) -> dict[GroupKey, list[FullPod]]:
    """Sort pods into groups. Some keys may be of groups that no longer exist."""
    members: dict[GroupKey, list[FullPod]] = {}
    # Pods share their labels, and those alone decide the group of any pod that we made.
    keys: dict[int, GroupKey] = {}
    for pod in pods:
        if not (pod.template_hash and (key := keys.get(id(pod.labels)))):
            key = keys[id(pod.labels)] = key_of(pod, groups, snapshot)
        members.setdefault(key, []).append(pod)
    return members


def key_of(pod: FullPod, groups: Groups, snapshot: Snapshot) -> GroupKey:
    domain = pod.labels.get(well_known.DOMAIN_LABEL)
    if pod.role is Role.BUFFER:
        number = pod.labels.get(well_known.SHAPE_LABEL, "")
        return BUFFER_PODS.in_domain(domain).of_shape(int(number) if number.isdecimal() else 1)
    match pod.labels.get(well_known.ANCHOR_LABEL):
        case well_known.HOLD:
            return HOLD_ANCHORS.in_domain(domain)
        case well_known.SPARE:
            return spare_anchors(pod.labels.get(well_known.POOL_LABEL)).in_domain(domain)
    # Another implementation's anchor. Of the groups whose scope has its node, it joins
    # the hold anchors, else a pool's spare anchors, else the other spare anchors.
    if (node := snapshot.nodes.get(pod.node)) is not None:
        fitting = [key for key, each in groups.items() if each.template.scope.admits(node)]
        if anchors := [key for key in fitting if not key.is_buffer]:
            return max(reversed(anchors), key=lambda key: (key == HOLD_ANCHORS, bool(key.pool)))
    return spare_anchors()
