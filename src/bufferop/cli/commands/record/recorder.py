"""Following a cluster's workload pods, for a trace."""

import asyncio
import math
import shlex
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

from bufferop.cli.commands.record.constraints import constraints_of, with_gpus
from bufferop.cli.commands.record.output import TraceWriter
from bufferop.cli.commands.record.pools import Pools
from bufferop.cli.inputs.connection import Forbidden, list_once
from bufferop.cli.lifecycle import tell
from bufferop.cli.output.text import counted
from bufferop.cluster import decode, wire
from bufferop.cluster.pod import FullPod, Role
from bufferop.cluster.selectors import Labels, matches, selector_of
from bufferop.kube.client import Client
from bufferop.runtime.clock import monotonic
from bufferop.runtime.codec import Codec
from bufferop.runtime.informer import Informer
from bufferop.runtime.watchdog import Watchdog
from bufferop.simulation.trace import TracePod
from bufferop.simulation.trace_file import as_row

_SAVE_EVERY = 10.0
_note = partial(tell, "note")


class _Running(NamedTuple):
    pod: TracePod
    row: str
    """As it would be, were the trace to end now."""


class Recorder:
    def __init__(
        self,
        client: Client,
        namespace: str | None,
        pods: Labels,
        nodes: Labels,
        pool_label: str | None,
    ) -> None:
        self._pod_selector = selector_of(pods)
        self._node_labels = nodes
        self._needs_nodes = bool(nodes or pool_label)
        self._pools = Pools(pool_label, nodes)
        self._running: dict[str, _Running] = {}
        self._unplaced: dict[str, FullPod] = {}
        """Those of them that have no node that we know, so that their pool is a guess."""
        self._outside: dict[str, float | None] = {}
        """When each pod came that is on no selected node, or not yet."""
        self._final: list[str] = []
        self._final_pools: set[str] = set()
        self._rows = 0
        self._origin: float | None = None
        self._start = ""
        root = f"/api/v1/namespaces/{namespace}" if namespace else "/api/v1"
        snapshot, codec = self._pools.snapshot, Codec(wire.Pod, _unless_gated)
        self._pods = Informer(client, f"{root}/pods", codec, [snapshot.change_pod], Watchdog())
        of_nodes = Codec(wire.Node, decode.node)
        self._nodes = Informer(
            client, "/api/v1/nodes", of_nodes, [snapshot.change_node], Watchdog()
        )
        self._informers: list[Informer[Any]] = [self._pods]

    async def start(self) -> None:
        await list_once("pods", self._pods)
        try:
            await list_once("nodes", self._nodes)
            self._informers.append(self._nodes)
        except Forbidden:
            if self._needs_nodes:
                raise
            _note("These credentials may not list nodes, so only a pod's selector tells its pool.")
        self._pools.merge_zones()
        for pod in self._pods.store.values():
            self._pod_changed(None, pod)
        self._pods.handlers.append(self._pod_changed)
        self._origin, self._start = monotonic(), f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"

    async def run(self, writer: TraceWriter, duration: float | None, file: str) -> None:
        """Until the duration is over, or it is cancelled. Either way the trace is whole."""
        _note(f"Recording from {self._start}. Ctrl-C ends it safely.")
        if not self._running:
            _note("No pod matches yet. If some should, check the namespace and the selectors.")
        watches = [asyncio.create_task(each.run()) for each in self._informers]
        was_fresh = True
        try:
            while (left := (duration or math.inf) - self._now) > 0:
                self._save(writer)
                for ended in (await asyncio.wait(watches, timeout=min(left, _SAVE_EVERY)))[0]:
                    ended.result()
                if was_fresh and not self._pods.fresh:
                    _note(
                        "The cluster cannot be watched just now. Deletions will be recorded late."
                    )
                was_fresh = self._pods.fresh
        finally:
            for watch in watches:
                watch.cancel()
            self._save(writer, is_last=True)
            pods = self._rows + len(self._running)
            _note(f"Recorded {counted(pods, 'pod')} in {self._now:.0f} s.")
            self._tell_how_to_replay(file)

    def _tell_how_to_replay(self, file: str) -> None:
        pools = self._final_pools | {each.pod.pool for each in self._running.values()}
        if nodes := [word for each in self._pools.node_flags(pools) for word in ("--node", each)]:
            flags = shlex.join(["--trace", file, "--start", self._start, *nodes])
            _note(f"To replay it: bufferop simulate {flags} --sweep")

    @property
    def _now(self) -> float:
        return 0.0 if self._origin is None else monotonic() - self._origin

    def _save(self, writer: TraceWriter, *, is_last: bool = False) -> None:
        for pod in list(self._unplaced.values()):
            self._place(pod)
        running = (each.row for each in self._running.values())
        writer.save(self._final, running, is_last=is_last)
        self._rows += len(self._final)
        self._final.clear()

    def _pod_changed(self, old: FullPod | None, new: FullPod | None) -> None:
        if old is not None and (new is None or new.finished):
            self._outside.pop(old.uid, None)
            self._unplaced.pop(old.uid, None)
            if known := self._running.pop(old.uid, None):
                self._final.append(as_row(known.pod._replace(deleted=self._now)))
                self._final_pools.add(known.pod.pool)
        elif new is not None and new.uid in self._unplaced:
            self._place(new)
        elif new is not None and new.uid not in self._running and self._is_wanted(new):
            self._outside.setdefault(new.uid, self._arrival(new))
            node = self._pools.snapshot.info(new.node).node
            if self._node_labels.items() <= node.labels.items():
                self._place(new)

    def _place(self, pod: FullPod) -> None:
        """Write its row anew, with the pool as it is known by now."""
        known = self._running.get(pod.uid)
        created = known.pod.created if known else self._outside.pop(pod.uid)
        pool, label = self._pools.find(pod)
        constraints = constraints_of(pod, {**self._node_labels, **label})
        name = f"{pod.namespace}/{pod.name}"
        traced = TracePod(created, None, with_gpus(pod.requests), constraints, pool, name)
        self._running[pod.uid] = _Running(traced, as_row(traced))
        if pod.node in self._pools.snapshot.nodes or self._nodes not in self._informers:
            self._unplaced.pop(pod.uid, None)
        else:
            self._unplaced[pod.uid] = pod

    def _is_wanted(self, pod: FullPod) -> bool:
        return (
            pod.role is Role.WORKLOAD
            and not pod.finished
            and matches(self._pod_selector, pod.labels)
        )

    def _arrival(self, pod: FullPod) -> float | None:
        """By our clock, which has fractions. Those of a gap in the watch would look like a burst,
        so they go by the server's."""
        if self._origin is None:
            return None
        age = 0 if self._pods.fresh else (datetime.now(UTC) - pod.created).total_seconds()
        return max(0.0, self._now - min(max(0, age), self._pods.age))


def _unless_gated(raw: wire.Pod) -> FullPod | None:
    return None if raw.spec.scheduling_gates else decode.full_pod(raw)
