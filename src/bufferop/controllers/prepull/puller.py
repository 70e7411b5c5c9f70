"""Pulling one config's images onto the nodes of its placeholders.

A pull pod is deleted as soon as its outcome is known, which is then kept in memory alone: a new
leader goes by the nodes' lists of images, and asks the others again.
Every pod is judged as admitted, in a dry run and again when it is created.
"""

import asyncio
import heapq
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import chain

import msgspec
import structlog

from bufferop.cluster import well_known
from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import Resources
from bufferop.controllers.expectations import Expectations
from bufferop.controllers.pod_api import (
    delete_pod,
    is_refusal,
    post_pod,
    record_from,
)
from bufferop.controllers.prepull.abandoned import AbandonedPulls
from bufferop.controllers.prepull.node_pulls import NodePulls
from bufferop.controllers.shared import Planned, Shared
from bufferop.kube.errors import KubeError
from bufferop.planning.finding import quote
from bufferop.planning.inputs import PullResult
from bufferop.planning.pre_pull import (
    PULL_DEADLINE,
    PullPlan,
    as_ordinary_pod,
    harm_of,
    leaves_room,
    plan_pulls,
    takes_room,
)
from bufferop.planning.templates.harm import priority_bound
from bufferop.planning.templates.template import Manifest, record_of
from bufferop.runtime.backoff import Backoff
from bufferop.runtime.clock import monotonic
from bufferop.runtime.slow_start import slow_start_batch
from bufferop.runtime.turns import give_way

# Between steps. It bounds the writes to a few times maxConcurrent a second.
PAUSE = 1.0
# While pods exist, for what raises no event of theirs: a deadline, or a node that fills up.
_POLL = 5.0
_IDLE_POLL = 60.0
# After a webhook has made a pod harmful, although it left the dry run alone.
_DISTRUST = 3600.0

_NO_ROOM = "It has no room to spare for a pull pod."

_log = structlog.get_logger()


class _Harmful(KubeError):
    def __init__(self, harm: str, retry_after: float = 0.0) -> None:
        super().__init__(
            f"An admission webhook or policy {harm}. Exempt pods with the label"
            f" {well_known.PLACEHOLDER_LABEL} from it."
        )
        self.retry_after = retry_after


def _is_overdue(pod: FullPod) -> bool:
    return (datetime.now(UTC) - pod.created).total_seconds() > PULL_DEADLINE


class Puller:
    def __init__(self, shared: Shared, planned: Planned) -> None:
        self.nodes: dict[str, NodePulls] = {}
        """By the node's UID."""
        self._shared, self._planned = shared, planned
        self._snapshot = shared.cache.snapshot
        self._namespace, self._uid = planned.config.namespace, planned.config.uid
        self._plan: PullPlan | None = None
        self.expectations = Expectations(shared.client)
        self._abandoned = AbandonedPulls()
        self._creating, self._deleting = Backoff(1, 300), Backoff(1, 60)

    @property
    def results(self) -> dict[str, PullResult]:
        return {uid: each.result for uid, each in self.nodes.items() if each.result}

    async def step(self, planned: Planned) -> float | None:
        """Return the seconds until the next, or None if there is nothing left to follow."""
        await give_way()
        plans = planned.plan.groups.values()
        plan = plan_pulls(planned.config, plans, self._snapshot, self._shared.policy)
        if (plan and plan.template.hash) != (self._plan and self._plan.template.hash):
            self._creating.reset()
            self.nodes.clear()
        earlier = self._plan or plan
        self._planned, self._plan = planned, plan
        if self._abandoned.nodes:
            existing = {node.uid for node in self._snapshot.nodes.values()}
            self._abandoned.expire(existing, self._shared.cache.images)
        if not (plan or self._pods or self.expectations.created or self._abandoned.nodes):
            return None
        await self._finish(earlier.images if earlier else ())
        return max(PAUSE, await self._start())

    @property
    def _pods(self) -> list[FullPod]:
        pods = self._snapshot.pull_pods_of(self._namespace, self._uid)
        return [
            pod for pod in pods if not pod.terminating and pod.uid not in self.expectations.deleted
        ]

    async def _finish(self, images: Sequence[str]) -> None:
        """Note the outcomes, and delete each pod that has one or that should not be there.

        `images` are those that were wanted until now.
        """
        shown = self._snapshot.pull_pods_of(self._namespace, self._uid)
        self.expectations.forget_deleted(shown)
        waiting = self._waiting() if shown else []
        done = [pod for pod in self._pods if self._settle(pod, waiting)]
        for pod in done:
            if node := self._snapshot.nodes.get(pod.node):
                if pod.pulled or pod.status_message:
                    self._abandoned.outcome_seen(node.uid)
                elif not _is_overdue(pod):
                    self._abandoned.add(node.uid, images)
        if not self._deleting.remaining:
            # One pod that cannot be deleted must not keep the others.
            work = (*map(self._delete, done), self.expectations.look_up_overdue())
            outcomes = await asyncio.gather(*work, return_exceptions=True)
            if errors := [each for each in outcomes if isinstance(each, Exception)]:
                _log.warning("a pull pod could not be removed", error=repr(errors[0]))
                self._deleting.fail()
            else:
                self._deleting.reset()

    def _settle(self, pod: FullPod, waiting: Sequence[Resources]) -> bool:
        """Note the pod's outcome if it has one, and return whether the pod is to go."""
        plan, node = self._plan, self._snapshot.nodes.get(pod.scope.pinned_node or "")
        if plan is None or node is None or node.name not in plan.nodes:
            return True
        if pod.template_hash != plan.template.hash or self._planned.lacks_quota:
            return True
        if pod.pulled:
            self._note(node, plan, "")
        elif pod.status_message:
            speaker = "scheduler" if pod.unschedulable else "kubelet"
            self._note(node, plan, f"The {speaker} says: {quote(pod.status_message)}")
        elif _is_overdue(pod):
            self._note(node, plan, "The pull pod had no outcome after an hour.")
        elif not leaves_room(pod.requests, self._snapshot.info(node.name).free, waiting):
            self._note(node, plan, _NO_ROOM)
        else:
            return pod.priority >= priority_bound(self._snapshot)
        return True

    async def _start(self) -> float:
        """Create the pods that are due, and return the seconds until the next step."""
        if (plan := self._plan) is None:
            return _POLL
        self._observe(plan)
        # Pull pods count towards a quota, which is for the placeholders first.
        if self._planned.lacks_quota:
            return _POLL
        known = self._snapshot.nodes
        nodes = {node.uid: node for name in plan.nodes if (node := known.get(name))}
        pods = [*self._pods, *self.expectations.created.values()]
        places = plan.max_concurrent - len(pods)
        if places <= 0 or self._creating.remaining or not self._shared.cache.fresh:
            return _POLL
        busy = {pod.scope.pinned_node for pod in pods}
        idle = [node for node in nodes.values() if node.name not in busy]
        # A node that is still pulling has a place already, and takes no other for a new pod.
        pulling = self._abandoned.nodes.keys() - {n.uid for n in nodes.values() if n.name in busy}
        others = (node for node in idle if node.uid not in pulling)
        first = [node for node in idle if node.uid in pulling][:places]
        first += heapq.nsmallest(places - len(pulling), others, key=self._due)
        if due := [node for node in first if self._due(node) <= monotonic()]:
            try:
                await slow_start_batch(due, partial(self._pull, plan), self._is_wanted)
            except KubeError as error:
                _log.warning("a pull pod could not be created", error=str(error))
                self._creating.fail(error.retry_after)
            else:
                self._creating.reset()
            return PAUSE
        delays = [self._due(node) - monotonic() for node in first]
        return min([_POLL if pods or pulling else _IDLE_POLL, *delays])

    async def _pull(self, plan: PullPlan, node: Node) -> None:
        (pulls := self._pulls_of(node, plan)).attempt()
        try:
            manifest = plan.render(node, any_user=self._planned.any_user)
            pod, harm = await self._post(manifest, node, plan, dry_run=True)
            if harm:
                raise _Harmful(harm)
            if not leaves_room(pod.requests, self._snapshot.info(node.name).free, self._waiting()):
                self._note(node, plan, _NO_ROOM)
            elif self._is_wanted():
                pulls.creating(takes_room=takes_room(pod))
                manifest = as_ordinary_pod(manifest) if takes_room(pod) else manifest
                await self._create(manifest, node, plan)
        except KubeError as error:
            if isinstance(error, _Harmful):
                self._note(node, plan, str(error))
            elif is_refusal(error):
                self._note(node, plan, f"The API server says: {quote(str(error))}")
            raise

    async def _create(self, manifest: Manifest, node: Node, plan: PullPlan) -> None:
        self.expectations.expect(expected := record_of(manifest))
        try:
            pod, harm = await self._post(manifest, node, plan, dry_run=False)
        except KubeError as error:
            if not error.may_have_happened:
                self.expectations.created.pop(expected.name, None)
            raise
        if harm:
            with suppress(KubeError):  # It is then looked up, or the watch shows it.
                await self._delete(pod)
                self.expectations.created.pop(pod.name, None)
            raise _Harmful(harm, _DISTRUST)

    async def _post(
        self, manifest: Manifest, node: Node, plan: PullPlan, *, dry_run: bool
    ) -> tuple[FullPod, str | None]:
        body = await post_pod(self._shared.client, manifest, dry_run=dry_run)
        pod = record_from(body)
        return pod, harm_of(msgspec.json.decode(body), pod, node.name, plan, self._snapshot)

    async def _delete(self, pod: FullPod) -> None:
        await delete_pod(self._shared.client, pod)
        self.expectations.deleted.add(pod.uid)

    def _note(self, node: Node, plan: PullPlan, failure: str) -> None:
        pulls = self._pulls_of(node, plan)
        pulls.failed(failure) if failure else pulls.pulled()

    def _pulls_of(self, node: Node, plan: PullPlan) -> NodePulls:
        if node.uid not in self.nodes:
            self.nodes[node.uid] = NodePulls(plan.images)
        return self.nodes[node.uid]

    def _observe(self, plan: PullPlan) -> None:
        """A node that has lost its placeholders is still followed, as it may get one back."""
        before, self.nodes = self.nodes, {}
        for node in self._snapshot.nodes.values():
            if node.name in plan.nodes or node.uid in before:
                pulls = self.nodes[node.uid] = before.get(node.uid) or NodePulls(plan.images)
                pulls.observe(node, self._shared.cache.images.get(node.uid, ()))

    def _due(self, node: Node) -> float:
        return self.nodes[node.uid].due

    def _is_wanted(self) -> bool:
        """False once the config is edited or deleted, which may be in the middle of a step."""
        latest = self._shared.planned.by_uid.get(self._uid)
        return latest is not None and latest.config is self._planned.config

    def _waiting(self) -> list[Resources]:
        """The requests of pods that wait for room and cannot preempt a pull pod."""
        pods = chain(
            self._snapshot.owned_by(self._namespace, self._uid),
            (pod for pod in self._snapshot.unschedulable.values() if not pod.placement.preempts),
        )
        return list({id(pod.requests): pod.requests for pod in pods if pod.unschedulable}.values())
