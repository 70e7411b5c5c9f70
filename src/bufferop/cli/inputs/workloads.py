"""Reading the workloads that some configs name, as the operator does, but on demand."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress

from bufferop.api.pod_template import MALFORMED
from bufferop.cache.workload_admission import pod_from
from bufferop.cache.workload_manifests import Manifest, flattened, has_template
from bufferop.cache.workload_reader import CONCURRENT_READS, WorkloadReader
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.workload_kind import WorkloadKey
from bufferop.kube.client import Client
from bufferop.runtime.clock import monotonic

# Under --watch.
_INTERVAL = 5.0


class Workloads:
    def __init__(self, client: Client, snapshot: Snapshot) -> None:
        self._client = client
        self._snapshot = snapshot
        self._readers: dict[WorkloadKey, WorkloadReader] = {}
        self._read_at: dict[WorkloadKey, float] = {}
        self._reading = asyncio.Semaphore(CONCURRENT_READS)

    async def refresh(
        self, keys: Iterable[WorkloadKey], planned: Mapping[WorkloadKey, Manifest] | None = None
    ) -> None:
        """The dry run is of the `planned` manifest, for a workload that has one."""
        due = [key for key in set(keys) if self._is_due(key)]
        await asyncio.gather(*(self._refresh(key, (planned or {}).get(key, {})) for key in due))

    def _is_due(self, key: WorkloadKey) -> bool:
        return key not in self._read_at or monotonic() > self._read_at[key] + _INTERVAL

    async def _refresh(self, key: WorkloadKey, planned: Manifest) -> None:
        if key not in self._readers:
            self._readers[key] = WorkloadReader(self._client, self._snapshot, key)
        reader = self._readers[key]
        async with self._reading:
            pod = await reader.read()
            if has_template(planned := flattened(planned)):
                identity = {"namespace": key[1], "name": key[2], "uid": reader.uid or "planned"}
                # The plan has a note about a malformed one.
                with suppress(*MALFORMED):
                    pod = pod_from(planned | {"metadata": identity})
            if pod is not None:
                await reader.admit(pod)
        self._read_at[key] = monotonic()
