"""From a spec to its groups. Each step is kept with what it was built from, and is not repeated."""

from collections.abc import Container, Generator, Iterator, Mapping, Sequence
from dataclasses import replace

from bufferop.adaptive.history import Estimate
from bufferop.api.config import BufferConfig
from bufferop.api.fields import MAX_ITEMS
from bufferop.api.node_buffer import NodeBuffer
from bufferop.api.runs import Runs
from bufferop.api.spec import Spec
from bufferop.api.status import MAX_GROUPS, ExpiringNodes, LearnedShape, NodeSet, Status, TakenNode
from bufferop.cluster.admitted import Admitted
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import parse_resources
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.groups.group import Group, Groups
from bufferop.planning.groups.learned import bounds_of, learns_placement, shapes_for_each
from bufferop.planning.groups.taken_nodes import rule_for
from bufferop.planning.groups.variants import Section, Variant
from bufferop.planning.key import BUFFER_PODS, HOLD_ANCHORS, GroupKey
from bufferop.planning.policy import Policy
from bufferop.planning.rules.adaptive import NO_SHAPE, Adaptive
from bufferop.planning.rules.auto import Auto
from bufferop.planning.rules.hold import Hold, ReplaceExpired
from bufferop.planning.rules.limits import Limits
from bufferop.planning.rules.proportional import Proportional
from bufferop.planning.rules.size import Fixed, Rule
from bufferop.planning.rules.spare import SpareNodes
from bufferop.planning.rules.workload import Workload
from bufferop.planning.templates.copier import Copier
from bufferop.planning.templates.guards import guards_for
from bufferop.planning.templates.harm import harm_errors, priority_bound, served_by_dra
from bufferop.planning.templates.template import Manifest, Template, Templates
from bufferop.planning.templates.workload_pod import (
    Shape,
    next_pod,
    workload_of,
)


class GroupBuilder:
    def __init__(self, config: BufferConfig, snapshot: Snapshot, policy: Policy) -> None:
        self.config = config
        self._snapshot, self._policy = snapshot, policy
        self.copier = Copier(config, snapshot, policy)
        self._runs: tuple[str, str] | None = None
        self._learns_placement = False
        self._shape: Shape | None = None
        self._sections: dict[GroupKey, tuple[Template, Section | None]] = {}
        self._varied_by: object = None
        self._templates: dict[GroupKey, tuple[Template, Variant]] = {}
        self._taken_from: dict[str, GroupKey] = {}
        """By a taken node's name, the spare anchors that it had."""
        self._groups: Groups = {}

    def build(
        self, status: Status, dry_runs: Mapping[str, Admitted], refused: Container[str] = ()
    ) -> Generator[None, None, Groups]:
        """In short steps. `per`, `fill` and learned shapes go by the status."""
        if (spec := self.config.spec) is None:
            return {}
        if (shape := self.copier.shape(dry_runs)) != self._shape or not self._sections:
            sections = {}
            for key, render in Templates(self.config, spec, self._policy).renderers(shape).items():
                yield
                sections[key] = (
                    (template := render()),
                    Section.of(key, spec, template, self._policy),
                )
            self._shape, self._sections, self._varied_by = shape, sections, None
            self._templates, self._groups = {}, {}
        shapes = status.adaptive.shapes if spec.learns_shapes and status.adaptive else None
        if self._varied_by != (status.node_sets, shapes):
            yield from self._vary(spec, status.node_sets or (), shapes or ())
            self._varied_by = status.node_sets, shapes
        admitted, groups = self._admitted(dry_runs), dict[GroupKey, Group]()
        workload = workload_of(self.config, self._snapshot)
        runs = workload.runs if workload else None
        learns = spec.learns_shapes and learns_placement(spec, status.adaptive)
        if (runs, learns) != (self._runs, self._learns_placement):
            self._runs, self._learns_placement, self._groups = runs, learns, {}
        replica = next_pod(workload, self._snapshot) if workload else None
        for key, (template, variant) in self._templates.items():
            as_admitted, group = admitted.get(template.hash), self._groups.get(key)
            guards = guards_for(
                self.config.namespace,
                template.spec,
                self._snapshot,
                replica if key.is_buffer else None,
            )
            was = group and (group.variant, group.template.admitted, group.template.guards)
            if not group or was != (variant, as_admitted, guards):
                yield
                guarded = replace(template.as_admitted(as_admitted), guards=guards)
                group = self._group(key, guarded, variant, spec, groups)
            if not isinstance(variant.held, TakenNode) or self._is_valid(template, guards):
                groups[key] = group
        if groups != self._groups:
            self._groups = groups
        return self._as_far_as_served(self._groups, refused)

    def _as_far_as_served(self, groups: Groups, refused: Container[str]) -> Groups:
        """A learned shape that can hold no room must not be the undoing of the others."""
        unfit = {}
        for key, group in groups.items():
            if not group.variant.learned:
                continue
            template = group.template
            if why := served_by_dra(template.requests, template.scope, self._snapshot):
                nothing = Estimate(0, f"{why} No pod can be preempted for a DRA device")
                idle = replace(group, rule=Adaptive(0, 0, nothing), windows=())
                unfit[key] = replace(idle, can_have_pods=False, is_unserved=True)
            elif template.hash in refused and not template.admitted:
                unfit[key] = replace(group, is_unserved=True)
        return {**groups, **unfit} if unfit else groups

    def _vary(
        self, spec: Spec, node_sets: Sequence[NodeSet], shapes: Sequence[LearnedShape]
    ) -> Iterator[None]:
        templates = {}
        for family, (template, section) in self._sections.items():
            variants = section.variants(node_sets) if section else [Variant()]
            if family.is_buffer:
                most = shapes_for_each(spec, len(variants))
                variants = [each for one in variants for each in one.for_shapes(shapes, most)]
            for variant in variants:
                key = variant.key(family)
                if (known := self._templates.get(key)) is None or known[1] != variant:
                    yield
                    known = variant.of(template), variant
                templates[key] = known
        for template, variant in self._held(spec, node_sets, templates):
            if len(templates) < MAX_GROUPS:
                yield
                templates[variant.key(HOLD_ANCHORS)] = variant.of(template), variant
        self._templates = templates

    def _held(
        self,
        spec: Spec,
        node_sets: Sequence[NodeSet],
        templates: Mapping[GroupKey, tuple[Template, Variant]],
    ) -> list[tuple[Template, Variant]]:
        """The hold anchors for expired nodes if all nodes are held, and else for taken ones."""
        if hold := self._sections.get(HOLD_ANCHORS):
            expired = [each for one in node_sets for each in one.expiring or () if each.missing]
            return [(hold[0], Variant(held=each)) for each in expired]
        held, self._taken_from = [], {}
        for key, (_, variant) in templates.items():
            known = variant.section.remembered(node_sets) if variant.section else {}
            if key.domain in known and (taken := known[key.domain].taken_nodes):
                template = Templates(self.config, spec, self._policy).for_taken_nodes(key)
                held += [(template, Variant(held=each)) for each in taken]
                self._taken_from |= {each.name: key for each in taken}
        return held

    def _is_valid(self, template: Template, guards: Manifest) -> bool:
        """An anchor that the spec does not ask for must not make the config invalid."""
        snapshot = self._snapshot
        chosen = snapshot.priority_classes.get(template.priority_class)
        if chosen is None or chosen.value >= priority_bound(snapshot):
            return False
        return not any(harm_errors(replace(template, guards=guards), snapshot))

    def _group(
        self, key: GroupKey, template: Template, variant: Variant, spec: Spec, earlier: Groups
    ) -> Group:
        if isinstance(held := variant.held, TakenNode):
            group = Group(
                key, template, rule_for(held, earlier[self._taken_from[held.name]].template)
            )
        elif isinstance(held, ExpiringNodes):
            group = Group(key, template, ReplaceExpired(min(held.missing, MAX_ITEMS)))
        elif key == HOLD_ANCHORS:
            group = Group(key, template, Hold(template.scope, self.config.uid))
        elif key.is_buffer:
            group = _buffer_pods(key, spec, self.config.namespace, template, variant, self._runs)
            if self._learns_placement:
                own = self._sections[BUFFER_PODS][0].scope
                group = replace(group, bounds=bounds_of(own, template))
        else:
            group = _spares(key, spec, template)
        is_virtual = key.is_buffer and spec.buffer_pods.backend == "capacityBuffer"
        return replace(group, variant=variant, is_virtual=is_virtual)

    def _admitted(self, dry_runs: Mapping[str, Admitted]) -> dict[str, Admitted]:
        """By hash: what the operator's last request showed, or else the youngest pod."""
        unknown = {each.hash for each, _ in self._templates.values()} - dry_runs.keys()
        youngest: dict[str, FullPod] = {}
        owned = self._snapshot.owned_by(self.config.namespace, self.config.uid)
        for pod in owned if unknown else ():
            # One of priority 0 or more is about to be deleted, and must not vouch for a successor.
            if pod.template_hash in unknown and pod.priority < 0:
                other = youngest.setdefault(pod.template_hash, pod)
                youngest[pod.template_hash] = pod if pod.created > other.created else other
        return {each: Admitted.of(pod) for each, pod in youngest.items()} | dict(dry_runs)


def _buffer_pods(
    key: GroupKey,
    spec: Spec,
    namespace: str,
    template: Template,
    variant: Variant,
    runs: tuple[str, str] | None,
) -> Group:
    pods, shape, domain = spec.buffer_pods, template.shape, variant.domain
    pod_selector = pods.pod_selector.requirements() if pods.pod_selector else ()
    within, domains = ((domain.requirement,), domain.among) if domain else ((), 1)
    counting = pods.proportional and Proportional.of(pods.proportional, template.scope, within)

    def rule(number: int | None = None, most: int | None = None) -> Rule:
        floor, cap = pods.number if number is None else number, pods.max if most is None else most
        if spec.strategy == "auto" and any(shape.values()):
            percent = pods.watermark
            return Auto(percent, template.scope, pod_selector, shape, floor, cap)
        if spec.strategy == "adaptive" and any(shape.values()):
            return Adaptive(floor if variant.is_first else 0, cap)
        if spec.learns_shapes:
            return Adaptive(0, cap, NO_SHAPE)
        if spec.strategy == "proportional" and counting:
            return replace(counting, floor=floor, cap=cap)
        if spec.strategy == "workload" and pods.workload and not pods.has_runs:
            percent, down = pods.workload.percentage or 0, bool(pods.workload.round_down)
            return Workload(pods.workload.key(namespace), percent, floor, cap, domains, down)
        return Fixed(floor)

    windows = tuple(
        (schedule, rule(sizes.number, sizes.max))
        for schedule in spec.schedules
        if (sizes := schedule.buffer_pods) and (sizes.number, sizes.max) != (None, None)
    )
    if runs and (job := pods.workload):
        percent = 100 if job.percentage is None else job.percentage
        each_run = Workload(job.key(namespace), percent, 0, pods.max, domains, bool(job.round_down))
        windows += ((Runs.of(*runs, job.lead_time), each_run),)
    amounts = {
        name: most
        for name, most in parse_resources(pods.limits or {}).items()
        if template.requests.get(name)
    }
    limits = Limits(amounts, template.requests) if amounts else None
    can_have_pods = spec.can_have_buffer_pods and bool(shape or not spec.learns_shapes)
    return Group(key, template, rule(), can_have_pods, windows, limits, pod_selector)


def _spares(key: GroupKey, spec: Spec, template: Template) -> Group:
    anchors = spec.anchors or NodeBuffer()
    own = next((each for each in anchors.node_pools if each.name == key.pool), anchors).count
    scheduled = [(each, count) for each in spec.schedules if (count := each.count_for(key.pool))]
    return Group(
        key,
        template,
        SpareNodes(own, template.scope, anchors.max),
        any(count and count.value for count in (own, *(count for _, count in scheduled))),
        tuple((each, SpareNodes(count, template.scope, anchors.max)) for each, count in scheduled),
    )
