"""What is remembered between the plans of one config, and how a plan's inputs are built from it.

The operator, the commands and the simulator each hold one for every config, so they agree. Only
`status` must outlive a process: all else is rebuilt from it and from the cluster.
"""

from collections.abc import Callable, Container, Iterator, Mapping
from datetime import datetime
from functools import partial
from typing import Any, Self

from bufferop.adaptive.starts import Start
from bufferop.api.config import BufferConfig
from bufferop.api.status import Status
from bufferop.cluster.admitted import Admitted
from bufferop.cluster.pod import Pod, Role
from bufferop.cluster.scope import EVERY_NODE
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.cost.accounts import Accounts
from bufferop.planning.groups.builder import GroupBuilder
from bufferop.planning.groups.group import Groups
from bufferop.planning.groups.node_sets import NodeSetFinder, NodeSets
from bufferop.planning.inputs import Inputs
from bufferop.planning.plan import Plan
from bufferop.planning.policy import Policy
from bufferop.planning.pre_pull import images_of
from bufferop.planning.rules.auto import Auto
from bufferop.planning.rules.proportional import Proportional
from bufferop.planning.sizing.caps import Claim
from bufferop.planning.sizing.estimates import with_estimate
from bufferop.planning.sizing.learners import Learners
from bufferop.planning.sizing.quotas import reserved
from bufferop.planning.sizing.room_use import RoomUse
from bufferop.planning.stored_status import trusted
from bufferop.planning.templates.guards import guards_for
from bufferop.planning.templates.harm import harm_errors, outranked_priorities
from bufferop.planning.templates.workload_pod import next_pod, prepare_workload, workload_of

# Enough to find the domains, and then to measure their nodes. It bounds the work under node churn.
_LOOKS_AT_THE_NODES = 2


class Memory:
    def __init__(
        self, config: BufferConfig, status: Status, snapshot: Snapshot, policy: Policy
    ) -> None:
        self.config = config
        self.status = status
        """As last planned. The cooldowns go by this, whether or not it could be written."""
        self.is_status_trusted = True
        """If not, it is cut down to what the spec and the pods bear out."""
        self.admitted: Mapping[str, Admitted] = {}
        """By the template's hash, what the API server last made of it."""
        self.refused: Container[str] = ()
        """The hashes of the templates that the API server refuses."""
        self.groups: Groups = {}
        self.learners = Learners(snapshot)
        self.room_use = RoomUse(snapshot)
        self.accounts = Accounts(snapshot)
        self.claim = Claim.unplanned(config, status)
        self._snapshot, self._policy = snapshot, policy
        self._builder = GroupBuilder(config, snapshot, policy)
        self._finder = NodeSetFinder(snapshot)
        self._node_sets = NodeSets()

    def refresh(
        self, now: datetime, is_awaited: Callable[[Groups], bool] = lambda groups: False
    ) -> Iterator[None]:
        """Bring the groups up to date in short steps, between which the snapshot may change.

        A dry run may show another scope or shape, so nothing is learned while one `is_awaited`.
        """
        yield from self._regroup()
        if not self.is_status_trusted:
            self.status = trusted(self.status, self.config, self.groups, self._snapshot, now)
            self.is_status_trusted = True
        yield from self.room_use.refresh(self.config, self.groups, self.status, now)
        counted_for = self.groups
        for _ in range(_LOOKS_AT_THE_NODES):
            if is_awaited(self.groups):
                return
            found = yield from self._finder.find(self.config, self.groups, self.status, now)
            self._node_sets = found
            if self.config.spec is None or (found.found or None) == self.status.node_sets:
                break
            self.status = self.status.model_copy(update={"node_sets": found.found or None})
            yield from self._regroup()
        groups = {} if self._policy.suspends(self.config) else self.groups
        yield from self.learners.refresh(self.config, groups, self.status, now)
        if (status := self.learners.with_shapes(self.config, self.status, now)) is not self.status:
            self.status = status
            yield from self._regroup()
        if self.groups is not counted_for:
            yield from self.room_use.refresh(self.config, self.groups, self.status, now)
        yield from self.keep_accounts(now)

    def keep_accounts(self, now: datetime) -> Iterator[None]:
        """The last step of `refresh`, for a caller that knows that the groups are the same."""
        sized = None if self._policy.suspends(self.config) else partial(self._sized_groups, now)
        self.status = yield from self.accounts.refresh(self.config, self.status, sized, now)

    def pod_changed(
        self, old: Pod | None, new: Pod | None, start: Start | None, now: float
    ) -> None:
        """For a config that has learners or accounts."""
        start = self.accounts.pod_changed(old, new, start, now)
        for learner in self.learners:
            learner.pod_changed(old, new, start, now)

    def refreshed(self, now: datetime) -> Self:
        """For a caller that has no event loop to share."""
        for _ in self.refresh(now):
            pass
        return self

    def inputs(self, now: datetime, **known: Any) -> Inputs:
        """After `refresh`. `known` are those fields that have defaults."""
        status = self.room_use.stored_in(self.status)
        given = self.config, self._policy, self._snapshot, now, status, self._sized_groups(now)
        learned = self._node_sets, self.learners.histories, self.accounts.would_hold
        return Inputs(*given, *learned, **known)

    def remember(self, planned: Plan) -> None:
        self.status, self.claim = planned.status, planned.claim
        # An invalid config keeps its CapacityBuffers, but no plan places their pods.
        owner = self.config.namespace, self.config.uid
        if planned.groups or not self._snapshot.capacity.owned_by(*owner):
            virtual = (each.virtual for each in planned.groups.values() if each.virtual)
            self.accounts.virtual_pods = [one.pod for each in virtual for one in each.members]

    def prepare(self) -> Iterator[None]:
        """Ask the snapshot in short steps all that a plan would make it work out at once."""
        config, snapshot = self.config, self._snapshot
        yield from prepare_workload(config, snapshot)
        # Outdated pods have scopes of their own, which their health is judged by.
        owned = snapshot.owned_by(config.namespace, config.uid)
        placements = {id(pod.placement): pod for pod in owned if pod.role is Role.BUFFER}
        scopes, selections = [pod.scope for pod in placements.values()], []
        for group in self.groups.values():
            scopes += [group.template.scope, group.family_scope]
            if isinstance(rule := group.rule, Auto):
                scopes.append(rule.scope)
                selections.append((rule.scope, rule.selector))
            elif isinstance(rule, Proportional):
                scopes.append(rule.counted)
            if group.bounds:
                scopes += [
                    group.bounds.whatever_the_taints,
                    group.learned_scope.whatever_the_taints,
                ]
            for term in group.template.anti_affinity if group.key.is_buffer else ():
                selections += [(EVERY_NODE, term.selector)] * term.is_wider_than_a_node
        yield from snapshot.prepare(scopes, selections)

    def fingerprint(self, now: datetime) -> list[object]:
        """A value that changes whenever workloads change a plan, its statistics aside.

        It costs far less than a plan, so it decides whether to make one.
        """
        config, snapshot, histories = self.config, self._snapshot, self.learners.histories
        signs: list[object] = [self._builder.copier.shape(self.admitted)]
        workload = workload_of(config, snapshot)
        signs += [self.status.is_budget_spent]
        signs += [images_of(config, snapshot, self._policy)]
        signs += [reserved(each, snapshot) for each in snapshot.quotas_in(config.namespace)]
        signs += [(e.number, e.shape) for each in histories.values() for e in each.demands]
        for group in self._sized_groups(now).values():
            template = group.template
            if group.rule.follows_load or group.windows:
                size = group.size(snapshot, now)
                size = group.limits.apply(size) if group.limits else size
                signs += [size.wanted, size.claimed, size.cut is None]
            signs += [*harm_errors(template, snapshot), *outranked_priorities(template, snapshot)]
            if "topologySpreadConstraints" in template.spec and workload:
                signs.append(
                    guards_for(
                        config.namespace, template.spec, snapshot, next_pod(workload, snapshot)
                    )
                )
            if group.is_virtual:
                signs.append(snapshot.totals(template.scope).taken)
            if group.key.anchor == "spare":
                totals = snapshot.totals(template.scope)
                # Under Karpenter, a spare node that becomes busy is held at once.
                signs += [totals.shared, totals.of_karpenter and totals.busy]
            if (section := group.variant.section) and section.fills:
                signs += [snapshot.layout, snapshot.totals(template.scope).busy]
        return signs

    def _sized_groups(self, now: datetime, status: Status | None = None) -> Groups:
        histories = self.learners.histories
        estimated = with_estimate(self.config, self.groups, status or self.status, histories, now)
        return self.room_use.applied_to(estimated)

    def _regroup(self) -> Iterator[None]:
        if self._builder.config is not self.config:
            self._builder = GroupBuilder(self.config, self._snapshot, self._policy)
        yield from prepare_workload(self.config, self._snapshot)
        self.groups = yield from self._builder.build(self.status, self.admitted, self.refused)
        yield from self.prepare()
