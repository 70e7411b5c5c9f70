"""Pulling one config's images onto the nodes of its placeholders.

It works in a task of its own, so that no placeholder waits for it. A pull pod is deleted as soon
as its outcome is known, which is then kept in memory alone: a new leader goes by the nodes' lists
of images, and asks the others again.
Every pod is judged as admitted, in a dry run and again when it is created.
"""

import asyncio
import heapq
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from math import inf

import msgspec
import structlog

from bufferop.cluster import well_known
from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import Resources
from bufferop.controller.environment import Environment
from bufferop.controller.node_pulls import NodePulls
from bufferop.controller.pod_api import (
    WRITE_TIMEOUT,
    delete_pod,
    get_pod,
    is_refusal,
    post_pod,
    record_from,
)
from bufferop.controller.pod_writer import PodWriter
from bufferop.kube.errors import KubeError
from bufferop.planning.context import PullResult
from bufferop.planning.finding import quote
from bufferop.planning.harm import priority_bound
from bufferop.planning.pre_pull import PULL_DEADLINE, PullPlan, harm_of, leaves_room
from bufferop.planning.template import Manifest, record_of
from bufferop.runtime.backoff import Backoff
from bufferop.runtime.clock import monotonic
from bufferop.runtime.slow_start import slow_start_batch
from bufferop.runtime.turns import give_way

# Between steps. It bounds the writes to a few times maxConcurrent a second.
_PAUSE = 1.0
# While pods exist, for what raises no event of theirs: a deadline, or a node that fills up.
_POLL = 5.0
_IDLE_POLL = 60.0
# A status costs a whole plan, so results are reported together.
_REPORT_INTERVAL = 3.0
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


class PrePuller:
    def __init__(
        self,
        namespace: str,
        uid: str,
        environment: Environment,
        placeholders: PodWriter,
    ) -> None:
        self.retired = False
        self._namespace, self._uid = namespace, uid
        self._environment = environment
        self._snapshot = environment.cache.snapshot
        self._placeholders = placeholders
        self._plan: PullPlan | None = None
        self._is_following = self._is_running = False
        self._woken = asyncio.Event()
        self._nodes: dict[str, NodePulls] = {}
        """By the node's UID."""
        self._unseen: dict[str, tuple[FullPod, float]] = {}
        """By name, the pods that may exist and that the watch has not shown, and when to ask."""
        self._deleted: set[str] = set()
        self._creating, self._deleting = Backoff(1, 300), Backoff(1, 60)
        self._reported: dict[str, PullResult] = {}
        self._reported_at = -inf

    @property
    def results(self) -> dict[str, PullResult]:
        """By the node's UID."""
        return {uid: each.result for uid, each in self._nodes.items() if each.result}

    def follow(self, plan: PullPlan | None) -> None:
        """Nothing is written before the first call."""
        if (plan and plan.template.hash) != (self._plan and self._plan.template.hash):
            self._creating.reset()
            self._nodes.clear()
        self._plan, self._is_following = plan, True
        self._wake()

    def seen(self, pod: FullPod) -> None:
        """The watch has shown a change of one of its pods."""
        if pod.uid not in self._deleted:
            self._unseen.pop(pod.name, None)
        self._wake()

    def images_changed(self, node: str) -> None:
        if node in self._nodes:
            self._wake()

    @property
    def _pods(self) -> list[FullPod]:
        pods = self._snapshot.pull_pods_of(self._namespace, self._uid)
        return [pod for pod in pods if not pod.terminating and pod.uid not in self._deleted]

    @property
    def _has_work(self) -> bool:
        return bool(self._plan or self._pods or self._unseen) and not self.retired

    def _wake(self) -> None:
        self._woken.set()
        if self._is_following and self._has_work and not self._is_running:
            self._is_running = True
            self._environment.spawn(self._run())

    async def _run(self) -> None:
        while self._has_work:
            self._woken.clear()
            try:
                await give_way()
                await self._environment.cache.consistent()
                await self._finish()
                delay = await self._start()
            except Exception:
                # A bug that one config triggers must not stop the others.
                _log.exception("pre-pulling failed")
                delay = _IDLE_POLL
            await asyncio.sleep(_PAUSE)
            results = self.results
            if results != self._reported and monotonic() >= self._reported_at + _REPORT_INTERVAL:
                self._reported, self._reported_at = results, monotonic()
                self._environment.enqueue(self._uid)
            with suppress(TimeoutError):
                async with asyncio.timeout(0 if results != self._reported else delay - _PAUSE):
                    await self._woken.wait()
        self._is_running = False

    async def _finish(self) -> None:
        """Note the outcomes, and delete each pod that has one or that should not be there."""
        shown = self._snapshot.pull_pods_of(self._namespace, self._uid)
        self._deleted &= {pod.uid for pod in shown}
        waiting = self._waiting() if shown else []
        done = [pod for pod in self._pods if self._settle(pod, waiting)]
        overdue = [pod for pod, ask_at in self._unseen.values() if ask_at <= monotonic()]
        if (done or overdue) and not self._deleting.remaining:
            # One pod that cannot be deleted must not keep the others.
            outcomes = await asyncio.gather(
                *map(self._delete, done), *map(self._look_up, overdue), return_exceptions=True
            )
            if errors := [each for each in outcomes if each is not None]:
                _log.warning("a pull pod could not be removed", error=repr(errors[0]))
                self._deleting.fail()
            else:
                self._deleting.reset()

    def _settle(self, pod: FullPod, waiting: Sequence[Resources]) -> bool:
        """Note the pod's outcome if it has one, and return whether the pod is to go."""
        plan, node = self._plan, self._snapshot.nodes.get(pod.scope.pinned_node or "")
        if plan is None or node is None or node.name not in plan.nodes:
            return True
        if pod.template_hash != plan.template.hash or self._is_short_of_quota:
            return True
        if pod.pulled:
            self._note(node, plan, "")
        elif pod.status_message:
            speaker = "scheduler" if pod.unschedulable else "kubelet"
            self._note(node, plan, f"The {speaker} says: {quote(pod.status_message)}")
        elif (datetime.now(UTC) - pod.created).total_seconds() > PULL_DEADLINE:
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
        if self._is_short_of_quota:
            return _POLL
        known = self._snapshot.nodes
        nodes = {node.uid: node for name in plan.nodes if (node := known.get(name))}
        pods = [*self._pods, *(pod for pod, _ in self._unseen.values())]
        places = plan.max_concurrent - len(pods)
        if places <= 0 or self._creating.remaining or not self._environment.cache.fresh:
            return _POLL
        busy = {pod.scope.pinned_node for pod in pods}
        idle = (node for node in nodes.values() if node.name not in busy)
        first = heapq.nsmallest(places, idle, key=self._due)
        if due := [node for node in first if self._due(node) <= monotonic()]:
            try:
                await slow_start_batch(due, partial(self._pull, plan), partial(self._wants, plan))
            except KubeError as error:
                _log.warning("a pull pod could not be created", error=str(error))
                self._creating.fail(error.retry_after)
            else:
                self._creating.reset()
            return _PAUSE
        delays = [self._due(node) - monotonic() for node in first]
        return min([_POLL if pods else _IDLE_POLL, *delays])

    async def _pull(self, plan: PullPlan, node: Node) -> None:
        self._pulls_of(node, plan).attempt()
        manifest = plan.render(node, any_user=self._placeholders.admission.any_user)
        try:
            pod, harm = await self._post(manifest, node, plan, dry_run=True)
            if harm:
                raise _Harmful(harm)
            if not leaves_room(pod.requests, self._snapshot.info(node.name).free, self._waiting()):
                self._note(node, plan, _NO_ROOM)
            elif self._wants(plan):
                await self._create(manifest, node, plan)
        except KubeError as error:
            if isinstance(error, _Harmful):
                self._note(node, plan, str(error))
            elif is_refusal(error):
                self._note(node, plan, f"The API server says: {quote(str(error))}")
            raise

    async def _create(self, manifest: Manifest, node: Node, plan: PullPlan) -> None:
        expected = record_of(manifest)
        self._unseen[expected.name] = expected, monotonic() + WRITE_TIMEOUT + _POLL
        try:
            pod, harm = await self._post(manifest, node, plan, dry_run=False)
        except KubeError as error:
            if not error.may_have_happened:
                self._unseen.pop(expected.name, None)
            raise
        if harm:
            with suppress(KubeError):  # It is then looked up, or the watch shows it.
                await self._delete(pod)
                self._unseen.pop(pod.name, None)
            raise _Harmful(harm, _DISTRUST)

    async def _post(
        self, manifest: Manifest, node: Node, plan: PullPlan, *, dry_run: bool
    ) -> tuple[FullPod, str | None]:
        body = await post_pod(self._environment.client, manifest, dry_run=dry_run)
        pod = record_from(body)
        return pod, harm_of(msgspec.json.decode(body), pod, node.name, plan, self._snapshot)

    async def _delete(self, pod: FullPod) -> None:
        await delete_pod(self._environment.client, pod)
        self._deleted.add(pod.uid)

    async def _look_up(self, expected: FullPod) -> None:
        pod = await get_pod(self._environment.client, expected)
        if pod is None or pod.owner_uid != self._uid:
            self._unseen.pop(expected.name, None)
        elif expected.name in self._unseen:
            self._unseen[expected.name] = expected, monotonic() + _IDLE_POLL

    def _note(self, node: Node, plan: PullPlan, failure: str) -> None:
        if self._wants(plan):
            pulls = self._pulls_of(node, plan)
            pulls.failed(failure) if failure else pulls.pulled()

    def _pulls_of(self, node: Node, plan: PullPlan) -> NodePulls:
        if node.uid not in self._nodes:
            self._nodes[node.uid] = NodePulls(plan.images)
        return self._nodes[node.uid]

    def _observe(self, plan: PullPlan) -> None:
        """A node that has lost its placeholders is still followed, as it may get one back."""
        before, self._nodes = self._nodes, {}
        for node in self._snapshot.nodes.values():
            if node.name in plan.nodes or node.uid in before:
                pulls = self._nodes[node.uid] = before.get(node.uid) or NodePulls(plan.images)
                pulls.observe(node, self._environment.cache.images.get(node.uid, ()))

    def _due(self, node: Node) -> float:
        return self._nodes[node.uid].due

    def _wants(self, plan: PullPlan) -> bool:
        is_current = self._plan is not None and self._plan.template.hash == plan.template.hash
        return is_current and not self.retired

    def _waiting(self) -> list[Resources]:
        """The requests of pods that wait for room and cannot preempt a pull pod."""
        pods = chain(
            self._snapshot.owned_by(self._namespace, self._uid),
            (pod for pod in self._snapshot.unschedulable.values() if not pod.placement.preempts),
        )
        return list({id(pod.requests): pod.requests for pod in pods if pod.unschedulable}.values())

    @property
    def _is_short_of_quota(self) -> bool:
        """Pull pods count towards a quota, which is for the placeholders first."""
        refusals = self._placeholders.refusals.messages.values()
        return any("exceeded quota" in message for message in refusals)
