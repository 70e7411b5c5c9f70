"""What the snapshot holds of one workload that a config names, beyond what informers put there.

That is its pod as admitted and, for a kind that is not always watched, the workload itself. A
failure that may pass changes nothing that was known. The operator and the commands share this.
"""

import hashlib
import random
from math import inf

from msgspec import json, structs

from bufferop.api.pod_template import MALFORMED, check_placement
from bufferop.cache.workload_admission import dry_run, pod_from
from bufferop.cache.workload_kinds import (
    CRON_JOBS,
    DEPLOYMENTS,
    Resource,
    Scale,
    discover,
    fetch,
    fetch_scale,
)
from bufferop.cache.workload_manifests import (
    Manifest,
    Unreadable,
    flattened,
    has_template,
    runs_of,
    template_source,
)
from bufferop.cluster import decode, wire
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.workload import Workload
from bufferop.cluster.workload_kind import WATCHED_KINDS, FailedDryRun, WorkloadKey
from bufferop.kube.client import Client
from bufferop.kube.errors import KubeError
from bufferop.planning.finding import quote
from bufferop.runtime.backoff import Backoff
from bufferop.runtime.clock import monotonic

CONCURRENT_READS = 8
"""So that many configs do not open a connection each."""

# No event tells of a change to a webhook or a LimitRange.
_INTERVAL = 300.0
_NO_ANSWER_YET = FailedDryRun(quote("there is no answer yet"))


class WorkloadReader:
    def __init__(self, client: Client, snapshot: Snapshot, key: WorkloadKey) -> None:
        self.key = key
        self.uid = ""
        self.template_key = key
        """Of the workload that has its template."""
        self.due_at = -inf
        """When to read again, although nothing has changed."""
        self._client = client
        self._snapshot = snapshot
        self._is_watched = key[0] in WATCHED_KINDS
        self._resource: Resource | None = None
        self._admitted_digest = b""
        self._tried_digest = b""
        self._backoff = Backoff(1, 60)
        snapshot.failed_dry_runs[key] = _NO_ANSWER_YET

    @property
    def state(self) -> object:
        """All that it puts in the snapshot."""
        snapshot = self._snapshot
        return (
            None if self._is_watched else snapshot.workloads.get(self.key),
            snapshot.unreadable_workloads.get(self.key),
            snapshot.admitted_workloads.get(self.key),
            snapshot.failed_dry_runs.get(self.key),
        )

    async def read(self) -> Manifest | None:
        """Return the pod to `admit`, if there is one."""
        try:
            return await self._read()
        except (Unreadable, KubeError) as error:
            self.fail(error)
            return None

    async def admit(self, pod: Manifest) -> None:
        """Make the dry run, unless the same pod has had one lately."""
        digest = hashlib.sha256(json.encode(pod)).digest()
        if digest == self._tried_digest and monotonic() < self.due_at:
            return
        result, snapshot = await dry_run(self._client, pod), self._snapshot
        self._tried_digest = digest
        if isinstance(result, FailedDryRun):
            self._retry()
        else:
            snapshot.admitted_workloads[self.key], self._admitted_digest = result, digest
            self._rest()
        if not isinstance(result, FailedDryRun) or digest == self._admitted_digest:
            snapshot.failed_dry_runs.pop(self.key, None)
        elif result.is_firm:
            snapshot.failed_dry_runs[self.key], self._admitted_digest = result, b""
            snapshot.admitted_workloads.pop(self.key, None)
        else:
            self._note(result)

    def changed(self, old: Workload | None, new: Workload | None) -> None:
        """Whatever a dry run has shown is not of a new template."""
        if old is None or new is None or old.template != new.template:
            self._snapshot.failed_dry_runs[self.key], self._tried_digest = _NO_ANSWER_YET, b""

    def fail(self, error: Exception) -> None:
        self._resource = None
        is_firm = isinstance(error, Unreadable)
        if not self._is_watched and (is_firm or self.key not in self._snapshot.workloads):
            self._put(None, str(error) if is_firm else f"{quote(str(error))} It is tried again.")
        if self.key in self._snapshot.failed_dry_runs:
            self._note(FailedDryRun(quote(str(error))))
        self._retry()

    def forget(self) -> None:
        self._put(None)
        self._snapshot.admitted_workloads.pop(self.key, None)
        self._snapshot.failed_dry_runs.pop(self.key, None)
        self.uid, self._admitted_digest = "", b""

    async def _read(self) -> Manifest | None:
        kind, namespace, name = self.key
        resource = self._resource = self._resource or await discover(self._client, kind)
        if (manifest := await fetch(self._client, resource, namespace, name)) is None:
            self.forget()
            self.changed(None, None)
            self._rest()
            return None
        self.uid = manifest["metadata"]["uid"]
        if self._is_watched:
            return pod_from(manifest)
        if resource == CRON_JOBS:
            manifest = flattened(manifest)
            scale = Scale(manifest["spec"]["replicas"], ())
        else:
            manifest = await self._with_template(manifest)
            scale = await fetch_scale(self._client, resource, namespace, name)
        try:
            workload, pod = _record(kind, manifest, scale), pod_from(manifest)
        except MALFORMED as error:
            raise Unreadable(
                f"Its pod template is malformed: {quote(' '.join(str(error).split()))} Correct it."
            ) from None
        self._put(workload)
        return pod

    async def _with_template(self, manifest: Manifest) -> Manifest:
        namespace, source = self.key[1], template_source(manifest)
        self.template_key = (DEPLOYMENTS.kind, namespace, source) if source else self.key
        if source is None:
            if has_template(manifest):
                return manifest
            raise Unreadable(
                "It has no pod template at spec.template, and no spec.workloadRef to a Deployment."
                " Name the workload that has the template."
            )
        is_known = self.template_key in self._snapshot.workloads
        if not (is_known and (found := await fetch(self._client, DEPLOYMENTS, namespace, source))):
            raise Unreadable(
                f"Its spec.workloadRef names a Deployment that does not exist: {quote(source)}"
                " Create that, or correct the name."
            )
        return manifest | {"spec": {"template": found["spec"]["template"]}}

    def _put(self, workload: Workload | None, problem: str | None = None) -> None:
        snapshot = self._snapshot
        if not self._is_watched:
            self.changed(old := snapshot.workloads.get(self.key), workload)
            snapshot.change_workload(old, workload)
            snapshot.unreadable_workloads.pop(self.key, None)
        if problem is not None:
            snapshot.unreadable_workloads[self.key] = problem

    def _note(self, failure: FailedDryRun) -> None:
        """A failure that may pass does not undo a refusal."""
        if not self._snapshot.failed_dry_runs.get(self.key, failure).is_firm:
            self._snapshot.failed_dry_runs[self.key] = failure

    def _retry(self) -> None:
        self.due_at = monotonic() + self._backoff.fail()

    def _rest(self) -> None:
        self._backoff.reset()
        self.due_at = monotonic() + _INTERVAL * random.uniform(0.8, 1.0)


def _record(kind: str, manifest: Manifest, scale: Scale) -> Workload:
    spec = manifest["spec"] | {"replicas": scale.replicas}
    raw = json.decode(json.encode(manifest | {"spec": spec, "status": {}}), type=wire.Workload)
    workload = decode.workload(kind, raw)
    check_placement(workload)
    return structs.replace(workload, selector=scale.selector, runs=runs_of(manifest))
