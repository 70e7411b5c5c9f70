"""Creating and deleting one config's placeholders.

It deletes only by UID, and only what a plan names or what it has just created. However often it
is called, it writes at a bounded rate and repeats a refused write only with back-off.

Each group's creates start slowly, in batches of 1, 2, 4 and so on. Every batch comes from a new
plan, so none is ever sent for a plan that no longer holds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from http import HTTPStatus
from math import inf

import structlog

from bufferop.cluster import well_known
from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod
from bufferop.controllers.bufferconfig.admission import Admission
from bufferop.controllers.bufferconfig.gate_writer import GateWriter
from bufferop.controllers.expectations import Expectations
from bufferop.controllers.pod_api import (
    create_pod,
    delete_pod,
    get_pod,
    is_refusal,
    new_name,
)
from bufferop.controllers.result import Lane, Result
from bufferop.kube.client import Client
from bufferop.kube.errors import KubeError, has_status
from bufferop.planning.diff.group_plan import GroupPlan
from bufferop.planning.finding import quote
from bufferop.planning.key import GroupKey
from bufferop.planning.plan import Plan
from bufferop.planning.templates.template import Template
from bufferop.runtime.backoff import Backoff, TokenBucket
from bufferop.runtime.clock import monotonic
from bufferop.runtime.slow_start import LARGEST_BATCH, slow_start_batch

# Per config, so that one that is filling or being fought over cannot starve another.
_WRITES_PER_SECOND = 100
_WRITE_BURST = 500
# Only pods that break while younger than this are replaced with back-off.
_YOUNG_AGE = timedelta(minutes=5)
# With no broken pod for this long, the back-off starts from its first delay again.
_BACKOFF_RESET_SECONDS = 60
# A pod can be seen on a node before the other watch has said that the node is ready.
_BROKEN_GRACE = 1.0
# A create that hangs holds up the next of its group for no longer.
_PATIENCE = 0.5

_ALTERED = (
    "An admission webhook removes or changes labels or annotations"
    f" under {well_known.GROUP}/ on new placeholders."
)

_log = structlog.get_logger()


@dataclass
class _Creates:
    """Of one template."""

    lane: Lane = field(default_factory=partial(Lane, patience=_PATIENCE))
    batch: int = 1


@dataclass
class _Deletes:
    """Of one group."""

    lane: Lane = field(default_factory=Lane)
    replacing: Backoff = field(default_factory=partial(Backoff, 1, 120))


class PodWriter:
    def __init__(self, client: Client, admission: Admission) -> None:
        self.expectations = Expectations(client)
        self.delete_refusals: dict[str, str] = {}
        """By UID, the least recently tried first."""
        self.deleting: set[str] = set()
        """UIDs of the pods whose deletion is under way."""
        self.wrote_at = -inf
        self.edits = 0
        """Of the config. Deletes that were planned before one start no further batch."""
        self._client, self._admission = client, admission
        self._gates = GateWriter(client)
        self._in_doubt: dict[str, tuple[str, Node | None]] = {}
        """By name, the template's hash and the node of each create whose outcome is unknown."""
        self._harmful: dict[str, FullPod] = {}
        self._broken_since: dict[str, float] = {}
        self._budget = TokenBucket(_WRITES_PER_SECOND, _WRITE_BURST)
        self._creates: dict[str, _Creates] = {}
        self._deletes: dict[GroupKey, _Deletes] = {}
        self._leftovers, self._refused, self._lookups = Lane(), Lane(), Lane()

    def retry_refused(self) -> None:
        """Something changed that may have removed the cause, so do not sit out the back-off."""
        for digest, refusal in self._admission.refusals.items():
            if digest in self._creates and refusal != _ALTERED:
                self._creates[digest].lane.backoff.reset()

    def write(self, plan: Plan, result: Result) -> None:
        plans, deletes = plan.groups.values(), [*self._harmful.values(), *plan.deletes]
        hashes, broken = [e.group.template.hash for e in plans], self._broken_since
        self._creates = {each: self._creates.get(each) or _Creates() for each in hashes}
        self._deletes = {key: self._deletes.get(key) or _Deletes() for key in plan.groups}
        self._broken_since = {
            pod.uid: broken.get(pod.uid, monotonic()) for e in plans for pod in e.writes.replace
        }
        self._in_doubt = {k: v for k, v in self._in_doubt.items() if k in self.expectations.created}
        # Creates go first: each fills a place that is empty already, and somebody may be waiting.
        surplus = {pod.name for pod in deletes}
        self._gates.write([pod for pod in plan.approved if pod.uid not in self._harmful], result)
        for each in plans:
            self._start_creates(each, surplus, result)
        self._start_deletes([*self._harmful.values(), *plan.leftovers], self._leftovers, result)
        for each in (each for each in plans if each.writes.delete or each.writes.replace):
            if result.may_use(lane := self._deletes[each.group.key].lane):
                pods = [*each.writes.delete, *self._due_for_replacement(each, result)]
                self._start_deletes(pods, lane, result)
        by_uid = {pod.uid: pod for pod in deletes}
        self.delete_refusals = {k: v for k, v in self.delete_refusals.items() if k in by_uid}
        self._start_deletes([by_uid[uid] for uid in self.delete_refusals], self._refused, result)
        self.look_up(result)

    def look_up(self, result: Result) -> bool:
        """Ask the server about pods that we created and never saw. Return whether any is unseen."""
        if (due := self.expectations.next_due) > 0:
            result.again_in.append(due)
        elif result.may_use(self._lookups):
            result.send(self._lookups, self.expectations.look_up_overdue)
        return due < inf

    def _start_creates(self, plan: GroupPlan, surplus: set[str], result: Result) -> None:
        template = plan.group.template
        creates = self._creates[template.hash]
        # A name exists only once, so a create in doubt can be sent again without a second pod.
        places = [
            (name, node)
            for name, (digest, node) in self._in_doubt.items()
            if digest == template.hash and name not in surplus
        ]
        places += [("", node) for node in plan.writes.create if template.admitted]
        if not (places and result.may_use(creates.lane)):
            return
        wanted = min(len(places), creates.batch)
        if not (allowed := self._take(wanted, result)):
            return
        batch = [(name or new_name(template), node) for name, node in places[:allowed]]
        repeated = {name for name, _ in batch if self._in_doubt.pop(name, None)}
        for name, node in batch:
            self.expectations.expect(template.record(name, node))
        creates.batch, has_more = 1, allowed < len(places)

        async def create(place: tuple[str, Node | None]) -> None:
            await self._create(template, *place, is_repeated=place[0] in repeated)

        async def request() -> bool:
            await slow_start_batch(batch, create, first=allowed)
            creates.batch, self.wrote_at = (
                min(2 * wanted, LARGEST_BATCH) if has_more else 1,
                monotonic(),
            )
            return True

        result.send(creates.lane, request)

    def _start_deletes(self, pods: list[FullPod], lane: Lane, result: Result) -> None:
        """Those that were refused before go in a lane of their own, and hold up no others."""
        is_retry = lane is self._refused
        # A pod without a UID is one whose creation is still in doubt.
        pods = [pod for pod in pods if pod.uid and is_retry == (pod.uid in self.delete_refusals)]
        if not (pods and result.may_use(lane) and (allowed := self._take(len(pods), result))):
            return
        self.deleting.update(uids := [pod.uid for pod in pods[:allowed]])
        edits, delete = self.edits, partial(self._delete, is_retry=is_retry)

        async def request() -> bool:
            try:
                await slow_start_batch(pods[:allowed], delete, lambda: self.edits == edits)
            finally:
                self.deleting.difference_update(uids)
            return allowed == len(pods)

        result.send(lane, request)

    def _take(self, wanted: int, result: Result) -> int:
        if (allowed := self._budget.take(wanted)) < wanted:
            result.again_in.append(min(1.0, (wanted - allowed) / _WRITES_PER_SECOND))
        self.wrote_at = monotonic() if allowed else self.wrote_at
        return allowed

    def _due_for_replacement(self, group: GroupPlan, result: Result) -> Sequence[FullPod]:
        settled_by, created_by = monotonic() - _BROKEN_GRACE, datetime.now(UTC) - _YOUNG_AGE
        broken = [
            pod
            for pod in group.writes.replace
            if pod.finished or self._broken_since[pod.uid] <= settled_by
        ]
        if len(broken) < len(group.writes.replace):
            result.again_in.append(_BROKEN_GRACE)
        old = [pod for pod in broken if pod.created <= created_by]
        if len(old) == len(broken):
            return old
        backoff = self._deletes[group.group.key].replacing
        if backoff.remaining:
            result.again_in.append(backoff.remaining)
            return old
        if monotonic() > backoff.ready_at + _BACKOFF_RESET_SECONDS:
            backoff.reset()
        backoff.fail()
        return broken

    async def _create(
        self, template: Template, name: str, node: Node | None, *, is_repeated: bool
    ) -> None:
        manifest = template.render(name, node, any_user=self._admission.any_user)
        try:
            created = await create_pod(self._client, self._gates.gated(manifest))
        except KubeError as error:
            if error.may_have_happened or is_repeated:
                self._in_doubt[name] = template.hash, node
            else:
                self.expectations.created.pop(name, None)
            if not (is_repeated and has_status(error, HTTPStatus.CONFLICT)):
                self._admission.failed(template, error)
                raise
            if (found := await get_pod(self._client, template.record(name))) is None:
                return
            created = found
            self._in_doubt.pop(name, None)
        self.expectations.confirm(created)
        if not self._admission.created(template, created):
            # One that has lost its owner is in no later plan, so it is remembered until it is gone.
            self.expectations.created.pop(name, None)
            self._harmful[created.uid] = created
            await self._delete(created, is_retry=True)
            raise KubeError(f"admission made {name} harmful, so it was deleted")
        if not template.recognises(created):
            # It will be deleted as outdated, and so would each successor, at full speed.
            self._admission.refusals[template.hash] = _ALTERED
            raise KubeError(_ALTERED)
        _log.debug("created a placeholder", pod=name)

    async def _delete(self, pod: FullPod, *, is_retry: bool) -> None:
        """A first refusal may concern this pod alone, so it does not stop the others."""
        try:
            await delete_pod(self._client, pod)
        except KubeError as error:
            if is_refusal(error):
                self.delete_refusals.pop(pod.uid, None)
                self.delete_refusals[pod.uid] = f"The API server says: {quote(str(error))}"
            if is_retry or not is_refusal(error):
                raise
            if not self._refused.backoff.remaining:
                self._refused.backoff.fail(error.retry_after)
            return
        self.expectations.deleted.add(pod.uid)
        self._harmful.pop(pod.uid, None)
        self.wrote_at = monotonic()
        _log.debug("deleted a placeholder", pod=pod.name)
