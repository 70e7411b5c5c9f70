"""What the API server makes of one config's templates: how it admits them, or why it refuses.

No pod of a template is created until a dry run, or a pod that exists, has shown how it is admitted.
After that the dry runs are repeated in the background. A roll waits for one, and a replacement does
not: the scheduling gate keeps a new pod harmless until it has been judged.

A refusal belongs to one template. It ends when a request succeeds or when no pod is missing, and
until then the request is repeated at least every 30 s.
"""

import asyncio
import random
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from math import inf

from bufferop.api.config import BufferConfig
from bufferop.cluster.admitted import Admitted
from bufferop.cluster.pod import FullPod
from bufferop.controllers.pod_api import create_pod, is_refusal, new_name
from bufferop.controllers.result import Lane, Result
from bufferop.controllers.shared import Shared
from bufferop.kube.errors import KubeError
from bufferop.planning.finding import quote
from bufferop.planning.groups.group import Group, Groups
from bufferop.planning.inputs import Inputs
from bufferop.planning.plan import Plan
from bufferop.planning.templates.harm import FOUND_BY_DRY_RUN, harmful
from bufferop.planning.templates.template import Template
from bufferop.planning.validity import may_render
from bufferop.runtime.clock import monotonic
from bufferop.runtime.turns import give_way
from bufferop.scheduling.resources import insufficient

_INTERVAL = 60.0
# While admission makes a config invalid or alters its pods, so that a fix is noticed soon.
_SHORT_INTERVAL = 10.0
_LONGEST_DISTRUST = 3600.0
_AT_ONCE = 4


@dataclass
class _DryRuns:
    lane: Lane = field(default_factory=Lane)
    sent_at: float = -inf
    guards: object = None
    has_ended: bool = False
    has_passed: bool = False
    """The last one, if it was since the last edit."""


class Admission:
    def __init__(self, shared: Shared) -> None:
        self.results: dict[str, Admitted] = {}
        """By the template's hash, as are the next two."""
        self.refusals: dict[str, str] = {}
        self._dry_runs: dict[str, _DryRuns] = defaultdict(_DryRuns)
        self.any_user = False
        """Whether the namespace refuses a fixed UID and assigns its own, as OpenShift does."""
        self._shared = shared
        self._sending = asyncio.Semaphore(_AT_ONCE)
        self._jitter = random.uniform(0.8, 1.0)
        self._distrust = 0.0
        self._distrusted_until = -inf

    def edited(self) -> None:
        for each in self._dry_runs.values():
            each.has_passed = False
            each.lane.backoff.reset()

    def unchecked(self, groups: Groups) -> list[str]:
        hashes = (group.template.hash for group in groups.values())
        return [each for each in hashes if not self._dry_runs[each].has_passed]

    def awaits(self, config: BufferConfig, groups: Groups) -> bool:
        return any(
            not (group.template.admitted or self._dry_runs[group.template.hash].has_ended)
            and self._may_try(config, group)
            for group in groups.values()
        )

    def check(self, planned: Plan, inputs: Inputs, result: Result) -> None:
        """Start the dry runs that are due, and forget what no longer applies."""
        is_suspended = inputs.policy.suspends(inputs.config)
        groups = {} if is_suspended else {g.template.hash: g for g in inputs.groups.values()}
        for known in (self.results, self.refusals, self._dry_runs):
            for unused in known.keys() - groups.keys():
                del known[unused]
        is_harmed = any(each.reason in FOUND_BY_DRY_RUN for each in planned.findings)
        for digest, group in groups.items():
            template, own, runs = (
                group.template,
                planned.groups.get(group.key),
                self._dry_runs[digest],
            )
            is_leaving = bool(own and own.virtual and not group.is_virtual)
            is_rolling = bool(own and own.status.outdated and not runs.has_passed)
            is_needed = template.admitted is None or is_leaving or is_rolling
            is_short = own and (own.status.outdated or own.status.current < own.status.desired)
            if not (is_needed or is_short):
                self.refusals.pop(digest, None)
            is_cut = insufficient(template.stated_requests, template.requests)
            in_trouble = is_harmed or is_cut or digest in self.refusals
            interval = _SHORT_INTERVAL if in_trouble else _INTERVAL * self._jitter
            wait = max(runs.sent_at + interval, self._distrusted_until) - monotonic()
            if wait > 0 and not is_needed and runs.guards == template.guards:
                result.again_in.append(wait)
            elif self._may_try(inputs.config, group) and result.may_use(runs.lane):
                runs.sent_at, runs.guards = monotonic(), template.guards
                result.again_in.append(interval)
                result.send(runs.lane, partial(self._check, template, runs, is_needed=is_needed))

    def created(self, template: Template, pod: FullPod) -> bool:
        """Learn from a real create, and return whether the pod may stay."""
        admitted = self.results[template.hash] = Admitted.of(pod)
        is_harmful = harmful([pod], self._shared.cache.snapshot)
        is_safe = not is_harmful and admitted.owner_uid == template.owner_uid
        # A webhook may treat dry runs differently. Each one that misleads us costs a harmful pod.
        self._distrust = (
            0 if is_safe else min(max(_SHORT_INTERVAL, 4 * self._distrust), _LONGEST_DISTRUST)
        )
        self._distrusted_until = monotonic() + self._distrust
        self.refusals.pop(template.hash, None)
        return is_safe

    def failed(self, template: Template, error: KubeError) -> None:
        """An error that is no refusal leaves the last one unconfirmed, and so ends it."""
        self.refusals.pop(template.hash, None)
        if is_refusal(error):
            # Without the random name, so that each retry does not change the status.
            prefix = template.name_prefix
            words = re.sub(rf"{re.escape(prefix)}\w+", f"{prefix}*", str(error))
            self.refusals[template.hash] = f"The API server says: {quote(words)}"

    def _may_try(self, config: BufferConfig, group: Group) -> bool:
        """Whether the group may come to have pods, unless admission makes them harmful."""
        policy, snapshot = self._shared.policy, self._shared.cache.snapshot
        is_active = policy.allows_namespace(config.namespace) and not policy.suspends(config)
        return (
            is_active
            and group.can_have_pods
            and may_render(group, snapshot, policy, FOUND_BY_DRY_RUN)
        )

    async def _check(self, template: Template, runs: _DryRuns, *, is_needed: bool) -> bool:
        """After a failure, what was known still stands."""
        before = self.results.get(template.hash), self.any_user
        try:
            async with self._sending:
                admitted = Admitted.of(await self._dry_run(template))
        except KubeError as error:
            runs.has_passed = False
            if is_needed:
                self.failed(template, error)
                raise
            return False
        finally:
            runs.has_ended = True
        runs.has_passed = True
        if template.admitted is None or monotonic() >= self._distrusted_until:
            self.results[template.hash] = admitted
        if is_needed:
            self.refusals.pop(template.hash, None)
        return is_needed or before != (self.results.get(template.hash), self.any_user)

    async def _dry_run(self, template: Template) -> FullPod:
        async def attempt(any_user: bool) -> FullPod:
            await give_way()
            manifest = template.render(new_name(template), any_user=any_user)
            pod = await create_pod(self._shared.client, manifest, dry_run=True)
            self.any_user = any_user
            return pod

        try:
            return await attempt(any_user=False)
        except KubeError as error:
            if not is_refusal(error) or error.transient:
                raise
            try:
                return await attempt(any_user=True)
            except KubeError:
                if "runAsUser" in str(error):
                    raise  # The second refusal is then the one to act on.
                raise error from None
