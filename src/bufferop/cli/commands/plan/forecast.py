"""What applying some configs would do to a cluster."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Literal

from msgspec import structs

from bufferop.api.config import BufferConfig
from bufferop.api.spec import Pricing, Spec
from bufferop.api.status import Status
from bufferop.cache.state import ClusterState
from bufferop.cli.commands.plan.cost import cost_forecast, unpriced
from bufferop.cli.commands.plan.dry_run import DryRun, Progress, occupy_virtual_room
from bufferop.cli.commands.plan.karpenter import karpenters_choice, needs_larger_nodes
from bufferop.cli.commands.plan.left_out import as_far_as_seen
from bufferop.cli.commands.plan.report import BufferForecast, GroupForecast
from bufferop.cli.output.report import (
    GroupReport,
    budget_of,
    finding_reports,
    group_reports,
    observed_of,
    pre_pull_of,
    windows_of,
)
from bufferop.cli.output.stored_groups import stored_groups
from bufferop.cluster.capacity_buffer import CapacityBuffer
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.well_known import DOMAIN_LABEL
from bufferop.planning.diff.members import Health
from bufferop.planning.finding import Finding
from bufferop.planning.groups.group import Groups
from bufferop.planning.inputs import Inputs
from bufferop.planning.key import GroupKey
from bufferop.planning.memory import Memory
from bufferop.planning.plan import Plan
from bufferop.planning.reasons import OnlyInCommands, Ready
from bufferop.status.ready.causes import why_no_node_fits
from bufferop.status.report import full_plan


def forecast(
    specs: Mapping[tuple[str, str], Spec],
    cluster: ClusterState,
    now: datetime,
    *,
    cooldowns: bool = True,
    pricing: Pricing | None = None,
) -> list[BufferForecast]:
    """`specs` are by namespace and name, and `pricing` stands in for theirs.

    The cluster's snapshot is changed.
    """
    edits = {
        key: _Edit(key, spec, cluster, _priced(spec, pricing), now, cooldowns=cooldowns)
        for key, spec in specs.items()
    }
    before = cluster.memories(now)
    after = (before | {key: edit.progress.memory for key, edit in edits.items()}).values()

    def inputs_of(memory: Memory) -> Inputs:
        return cluster.inputs(memory.refreshed(now), after, now)

    cluster.share_out(before.values(), now)
    for key, edit in edits.items():
        if (old := before.get(key)) is not None:
            old.config = _with(old.config, pricing=edit.pricing)
            edit.before = full_plan(cluster.inputs(old.refreshed(now), before.values(), now))
    cluster.share_out(after, now)
    for edit in edits.values():
        edit.begin(full_plan(inputs_of(edit.progress.memory)))
    for edit in edits.values():
        edit.use_real_pods()
    occupy_virtual_room(cluster.snapshot)
    dry_run = DryRun([edit.progress for edit in edits.values()], cluster.snapshot, now)
    dry_run.run(inputs_of)
    for edit in edits.values():
        edit.end_cooldowns()
    cluster.share_out(after, now)
    dry_run.run(inputs_of)
    items = []
    for edit in edits.values():
        item = edit.report(full_plan(inputs_of(memory := edit.progress.memory)), now)
        items.append(
            as_far_as_seen(item, edit.groups_at_first, memory.config, cluster, edit.stored)
        )
    return items


class _Edit:
    """One config, followed through a dry run."""

    def __init__(
        self,
        key: tuple[str, str],
        spec: Spec,
        cluster: ClusterState,
        pricing: Pricing | None,
        now: datetime,
        *,
        cooldowns: bool,
    ) -> None:
        self.pricing = pricing
        self.before: Plan | None = None
        self.groups_at_first: Groups = {}
        self._at_first = Status()
        """The dry run edits the spec, after which the accounts start anew."""
        self._spec = spec
        self._snapshot = cluster.snapshot
        self._old = cluster.installed.get(key)
        problem = spec.buffer_pods.backend == "capacityBuffer" and cluster.backend_problem
        self._backend = [Ready.BackendUnavailable(problem)] if problem else []
        self._groups: dict[GroupKey, GroupForecast] = {}
        config = BufferConfig(*key, f"planned {'/'.join(key)}", 0, spec, suspended=spec.suspend)
        status = Status()
        if self._old is not None:
            old, status = self._old
            generation = old.generation + (self._action != "unchanged")
            config = replace(config, uid=old.uid, generation=generation, created=old.created)
        status = status if cooldowns else status.model_copy(update={"groups": []})
        self.stored: list[GroupReport] = []
        """The operator's groups, where they stand in for those that cannot be worked out."""
        is_current = cooldowns and self._action == "unchanged" and cluster.rights_to_plan(config)
        if is_current and self._old is not None and self._old.is_observed:
            self.stored = list(stored_groups(self._old, cluster, now))
        self.progress = Progress(cluster.memory(_with(config, pricing=pricing), status, now))

    def begin(self, first: Plan) -> None:
        self._at_first = first.status
        self.groups_at_first = {**first.unheld, **{k: e.group for k, e in first.groups.items()}}
        off = {"wanted": 0, "target": 0, "cooldown": None, "explanation": "Switched off."}
        off["would_hold"] = None
        old = group_reports(self.before) if self.before else []
        groups = [structs.replace(each, **off) for each in old]
        for each in (*groups, *group_reports(first)):
            self._groups[each.key] = GroupForecast(**structs.asdict(each))
        # After an edit of `per`, a pod is shown under the group that it was made for.
        for key, planned in first.groups.items():
            group = self._groups[key]
            for member in planned.members:
                if member.pod.labels.get(DOMAIN_LABEL) != key.domain:
                    group.current -= 1
                    group.ready -= member.health is Health.READY
                    group.outdated -= member.outdated

    def use_real_pods(self) -> None:
        """Virtual pods need the same nodes as real ones, which the dry run knows how to place."""
        memory, snapshot = self.progress.memory, self._snapshot
        config = memory.config
        if self._spec.buffer_pods.backend == "capacityBuffer":
            memory.config = replace(config, spec=config.spec and config.spec.with_real_pods())
        for each in self.before.groups.values() if self.before else ():
            for member in each.virtual.members if each.virtual else ():
                one = structs.replace(member.pod, requests=each.group.template.record("").requests)
                for index in range(member.replicas):
                    snapshot.change_pod(None, structs.replace(one, uid=f"{one.uid} {index}"))
        for owned in snapshot.capacity.owned_by(config.namespace, config.uid):
            if isinstance(owned, CapacityBuffer):
                snapshot.capacity.change_buffer(owned, None)

    def end_cooldowns(self) -> None:
        for key, group in self._groups.items():
            group.create, group.delete = self.progress.created[key], self.progress.deleted[key]
        control = self._spec.control.model_copy(
            update={"scale_up_cooldown": 0, "scale_down_cooldown": 0}
        )
        self.progress.memory.config = _with(self.progress.memory.config, control=control)

    def report(self, last: Plan, now: datetime) -> BufferForecast:
        progress, snapshot, pricing = self.progress, self._snapshot, self.pricing
        for status in last.status.groups:
            if group := self._groups.get(GroupKey.of(status)):
                group.settles_at = status.current
        new_nodes = [node for node in progress.new_nodes if not snapshot.info(node.name).is_empty]
        left = progress.left_nodes.intersection(snapshot.nodes) - {
            node.name for node in progress.new_nodes
        }
        members = [member for each in last.groups.values() for member in each.members]
        creates = any(group.create for group in self._groups.values())
        refusal = (
            self._old.stored(Ready.CreateRefused)
            if self._old and creates and self._action == "unchanged"
            else []
        )
        errors = [each for each in last.findings if each.reason.severity == "error"]
        warnings = [each for each in last.findings if each.reason.severity == "warning"]
        unfilled = [*refusal, *self._backend, *_without_node(last, snapshot)]
        choice, learned = karpenters_choice(last, new_nodes, snapshot), last.status.adaptive
        return BufferForecast(
            namespace=progress.memory.config.namespace,
            name=progress.memory.config.name,
            action=self._action,
            valid=not errors,
            groups=list(self._groups.values()),
            learns_up_to=self._spec.buffer_pods.max if learned and learned.learning else None,
            extra_nodes=len(new_nodes),
            freed_nodes=sum(snapshot.info(name).is_empty for name in left),
            pods_without_node=sum(member.health is Health.UNSCHEDULED for member in members),
            node_size_chosen_by="Karpenter" if choice.matters else None,
            cost=cost_forecast(self.before, last, new_nodes, choice, pricing, snapshot, now)
            if pricing
            else None,
            observed=observed_of(self._at_first),
            budget=budget_of(self._at_first),
            pre_pull=pre_pull_of(last.status),
            windows=windows_of(progress.memory.config, snapshot, now),
            findings=finding_reports([*errors, *unfilled, *warnings, *unpriced(last, pricing)]),
        )

    @property
    def _action(self) -> Literal["create", "update", "unchanged"]:
        if self._old is None:
            return "create"
        stored = self._old.config.spec
        return (
            "unchanged" if stored and stored.model_dump() == self._spec.model_dump() else "update"
        )


def _priced(spec: Spec, pricing: Pricing | None) -> Pricing | None:
    """Other prices leave the budget as it is."""
    if pricing is None or spec.pricing is None:
        return pricing or spec.pricing
    return pricing.model_copy(update={"monthly_budget": spec.pricing.monthly_budget})


def _with(config: BufferConfig, **fields: object) -> BufferConfig:
    return replace(config, spec=config.spec and config.spec.model_copy(update=fields))


def _without_node(last: Plan, snapshot: Snapshot) -> Iterator[Finding]:
    for key in (GroupKey.of(each) for each in last.status.groups if each.would_hold):
        if key in last.unheld and (why := why_no_node_fits(last.unheld[key].template, snapshot)):
            yield OnlyInCommands.NoNodeFits(
                f"The {key} would fit no node like those that exist.", why
            )
    for each in last.groups.values():
        pods = sum(member.health is Health.UNSCHEDULED for member in each.members)
        if pods and needs_larger_nodes(each, snapshot):
            yield OnlyInCommands.NeedsLargerNodes(
                f"{pods} of the {each.group.key} need larger nodes than Karpenter has bought so"
                " far."
            )
        elif pods:
            yield OnlyInCommands.NoNodeFits(
                f"{pods} of the {each.group.key} fit no node like those that exist, so the estimate"
                " leaves their nodes out.",
                why_no_node_fits(each.group.template, snapshot),
            )
