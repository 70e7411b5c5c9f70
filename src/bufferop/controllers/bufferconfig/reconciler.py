"""One BufferConfig: observe, plan, write, report.

All but the first are one step of the event loop, so the caps see each create from the moment that
it is planned. The requests are sent afterwards, and no later reconcile waits for them.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from math import inf

import structlog

from bufferop.api.config import read_status
from bufferop.cache.configs import StoredConfig
from bufferop.cache.named_workloads import NamedWorkloads
from bufferop.cluster.quota import EXCEEDED
from bufferop.controllers.bufferconfig.admission import Admission
from bufferop.controllers.bufferconfig.capacity_buffer_writer import CapacityBufferWriter
from bufferop.controllers.bufferconfig.pod_writer import PodWriter
from bufferop.controllers.bufferconfig.room_timer import RoomTimer
from bufferop.controllers.bufferconfig.scale_up_answers import ScaleUpAnswers
from bufferop.controllers.bufferconfig.status_writer import StatusWriter
from bufferop.controllers.result import Result
from bufferop.controllers.shared import Planned, Shared
from bufferop.planning.finding import Finding
from bufferop.planning.groups.group import Groups
from bufferop.planning.inputs import Inputs
from bufferop.planning.memory import Memory
from bufferop.planning.plan import Plan, plan
from bufferop.planning.sizing.caps import Claim
from bufferop.planning.sizing.cooldown import shifted
from bufferop.planning.sizing.demand import DemandCounters
from bufferop.runtime.backoff import TokenBucket
from bufferop.runtime.clock import WallClock, monotonic
from bufferop.status.conditions import unplanned
from bufferop.status.effective.soft_spread import overridden_spread
from bufferop.status.report import full_plan, report

# A placeholder is added, bound and started in quick succession. One status write serves for all.
PROGRESS_DELAY = 0.1
# The status keeps the cooldowns, so a run of pod writes may not put it off for longer.
_LONGEST_SILENCE = 0.2
# What a buffer costs depends on every pod in scope, so it is polled, at an autoscaler's pace.
_ACCOUNTS_INTERVAL = 10.0

_log = structlog.get_logger()


class Reconciler:
    def __init__(
        self,
        stored: StoredConfig,
        shared: Shared,
        workloads: NamedWorkloads,
        room_budget: TokenBucket,
        *,
        dry_run: bool,
    ) -> None:
        self.config, status = stored.read(), read_status(stored.status)
        self.memory = Memory(self.config, status, shared.cache.snapshot, shared.policy)
        self.memory.is_status_trusted = False
        self._shared, self._workloads, self._dry_run = shared, workloads, dry_run
        self._admission = Admission(shared)
        self.pods = PodWriter(shared.client, self._admission)
        self._capacity_buffers = CapacityBufferWriter(shared.client, shared.cache)
        self._status = StatusWriter(shared.client, shared.events, stored, status)
        self._answers = ScaleUpAnswers(shared.client, stored.namespace)
        self._room = RoomTimer(shared.cache.snapshot, room_budget)
        self._clock = WallClock()
        self._report_by = inf
        self._fingerprint: object = None
        self._skewed: list[Finding] = []
        self._logged: object = None

    @property
    def is_gone(self) -> bool:
        return self._status.is_gone

    @property
    def claim(self) -> Claim:
        claim = Claim(self.config, ()) if self.is_gone else self.memory.claim
        expected = self.pods.expectations
        return claim._replace(created=[*expected.created.values()], deleted={*expected.deleted})

    def update(self, stored: StoredConfig | None) -> bool:
        """Take the config's latest state, and return whether that is more than a status."""
        old = self._status.stored
        self._status.seen(stored)
        if stored is None or (stored.generation, stored.spec) == (old.generation, old.spec):
            return self.is_gone
        self.pods.edits += 1
        self.config = stored.read()
        self._room.reset()
        self._admission.edited()
        self.pods.retry_refused()
        return True

    def has_other_load(self) -> bool:
        """Whether real pods have changed the plan or the room. It needs `Memory.prepare`."""
        is_new = self.memory.fingerprint(datetime.now(UTC)) != self._fingerprint
        return self._room.notice(self.memory.groups, self.memory.status) or is_new

    def has_other_spread(self) -> bool:
        """Whether buffer pods have begun or ceased to keep a workload from spreading."""
        shared, before = self._shared, self._skewed
        if planned := shared.planned.by_uid.get(self.config.uid):
            plans = planned.plan.groups.values()
            self._skewed = list(overridden_spread(plans, shared.cache.snapshot))
        return self._skewed != before

    async def observe(self) -> bool:
        """Return whether the config is still the same afterwards."""
        memory = self.memory
        memory.config, memory.admitted = self.config, self._admission.results
        memory.refused = self._admission.refusals
        await self._shared.cache.in_steps(memory.refresh(datetime.now(UTC), self._is_awaited))
        return memory.config is self.config

    def inputs(self, claims: Collection[Claim], demand_counters: DemandCounters) -> Inputs:
        shared, uid, memory = self._shared, self.config.uid, self.memory
        self.pods.expectations.forget_deleted(shared.pods_of(self.config))
        now, jump = self._clock.read()
        memory.status = memory.status if jump is None else shifted(memory.status, jump)
        return memory.inputs(
            now,
            claims=claims,
            stale=not shared.cache.fresh or self._is_awaited(memory.groups),
            created=self.pods.expectations.created.values(),
            deleted=self.pods.expectations.deleted,
            vacated={p.uid: p for e in shared.victims for p in e.by_uid.get(uid, ())}.values(),
            unchecked=self._admission.unchecked(memory.groups),
            refusals=self._admission.refusals,
            delete_refusals=self.pods.delete_refusals,
            known=shared.failures.lasting_for(uid),
            demand_counters=demand_counters,
        )

    def carry_out(self, inputs: Inputs, result: Result) -> Planned | None:
        """While a first dry run is awaited, only replacements are made, and there is no result."""
        planned = plan(inputs)
        self.pods.write(planned, result)
        self.memory.claim = planned.claim
        if self._workloads.is_known(self.config.uid):
            self._admission.check(planned, inputs, result)
        if inputs.stale and self._is_awaited(self.memory.groups):
            return None
        self._capacity_buffers.write(planned, self._admission.any_user, result)
        self.memory.remember(planned)

        self._report_by = min(self._report_by, monotonic() + _LONGEST_SILENCE)
        if (wait := min(self._report_by, self.pods.wrote_at + PROGRESS_DELAY) - monotonic()) > 0:
            result.again_in.append(wait)
        elif self._answers.are_current(planned, inputs, result):
            planned = self._report(planned, inputs, result)
        return self._outcome(planned, inputs, result)

    def log(self, inputs: Inputs, result: Result) -> Planned:
        """For --dry-run: log what `carry_out` would write, whenever that changes."""
        self.memory.remember(planned := full_plan(inputs))
        groups, conditions = planned.groups.values(), planned.status.conditions
        graver = [each for each in conditions if each.type in ("Valid", "Effective")]
        intent = {
            "targets": {str(each.group.key): each.status.target for each in groups},
            "create": sum(len(each.writes.create) for each in groups),
            "delete": len(planned.deletes),
            "problems": [each.message for each in graver if each.status == "False"],
        }
        if intent != self._logged and not self._is_awaited(self.memory.groups):
            self._logged = intent
            _log.info("dry run", **intent)
        self._fingerprint = self.memory.fingerprint(inputs.now)
        self._room.count(self.memory.groups, planned.status, self.config.control)
        result.again_in.append(self._room.remaining)
        return self._outcome(planned, inputs, result)

    @contextmanager
    def reporting_failures(self, result: Result) -> Iterator[None]:
        """If no plan can be made, the last status must not go on saying that all is well."""
        try:
            yield
        except Exception:
            config, now = self.config, datetime.now(UTC)
            if (failures := self._shared.failures.lasting_for(config.uid)) and not self._dry_run:
                status = unplanned(self.memory.status, failures, config.generation, now)
                self.memory.status = status
                self._status.write(status, config.control, result)
            raise

    def _report(self, planned: Plan, inputs: Inputs, result: Result) -> Plan:
        memory, control = self.memory, self.config.control
        inputs = replace(
            inputs,
            backend_problem=self._capacity_buffers.problem,
            scale_up_events=self._answers.by_uid,
            pulls=self._shared.pulls.by_uid.get(self.config.uid, {}),
            count_room=self._room.count(memory.groups, planned.status, control),
        )
        memory.remember(planned := report(planned, inputs))
        self._fingerprint, self._report_by = memory.fingerprint(inputs.now), inf
        self._status.write(planned.status, control, result)
        result.again_in.append(self._room.remaining)
        return planned

    def _outcome(self, planned: Plan, inputs: Inputs, result: Result) -> Planned:
        if planned.next_change is not None:
            result.again_in.append((planned.next_change - inputs.now).total_seconds())
        if self.memory.accounts.are_kept:
            result.again_in.append(_ACCOUNTS_INTERVAL)
        return Planned(
            self.config,
            self._status.stored.reference,
            self.memory.groups,
            planned,
            {*self.pods.deleting, *self.pods.expectations.deleted},
            self._admission.any_user,
            lacks_quota=any(EXCEEDED in each for each in self._admission.refusals.values()),
        )

    def _is_awaited(self, groups: Groups) -> bool:
        """Whether a template may yet turn out to be another, or to be admitted as another."""
        if not self._workloads.is_known(self.config.uid):
            return True
        return not self._dry_run and self._admission.awaits(self.config, groups)
