"""Following the workloads that configs name, and watching their kinds for as long as any does."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import NamedTuple

import structlog
from msgspec import Struct

from bufferop.api.config import BufferConfig
from bufferop.cache.cluster_cache import ClusterCache
from bufferop.cache.workload_kinds import Resource, discover
from bufferop.cache.workload_manifests import Unreadable
from bufferop.cache.workload_reader import CONCURRENT_READS, WorkloadReader
from bufferop.cluster import wire
from bufferop.cluster.workload import Workload
from bufferop.cluster.workload_kind import WATCHED_KINDS, WorkloadKey
from bufferop.kube.client import Client
from bufferop.planning.policy import Policy
from bufferop.planning.templates.workload_pod import admitted_pod
from bufferop.runtime.backoff import Backoff
from bufferop.runtime.clock import monotonic
from bufferop.runtime.codec import Codec, Item
from bufferop.runtime.watchdog import Watchdog
from bufferop.runtime.watcher import (
    Connected,
    Interrupted,
    Listed,
    Watcher,
    WatchTiming,
    is_unavailable,
)

MAX_KINDS = 16
"""Only kinds that exist and that we may read count, so names that are wrong use up nothing."""

# Between two reads of one workload, however often it changes.
_PAUSE = 1.0

_log = structlog.get_logger()


class _Object(Struct):
    metadata: wire.Metadata


class _Name(NamedTuple):
    namespace: str
    name: str


_CODEC = Codec(_Object, lambda raw: _Name(raw.metadata.namespace, raw.metadata.name))


class _Followed:
    task: "asyncio.Task[None]"

    def __init__(self, reader: WorkloadReader) -> None:
        self.reader = reader
        self.configs: set[str] = set()
        self.changed = asyncio.Event()
        self.was_read = self.was_tried = False
        """Whether its pod has had a dry run, or there is no pod to try."""


class _Kind:
    task: "asyncio.Task[None]"

    def __init__(self) -> None:
        self.was_tried = asyncio.Event()
        self.problem: Exception | None = None


class NamedWorkloads:
    def __init__(
        self,
        client: Client,
        cache: ClusterCache,
        policy: Policy,
        watchdog: Watchdog,
        tasks: asyncio.TaskGroup,
        notify: Callable[[str], None],
    ) -> None:
        """`notify` is told the UID of each config whose workload turns out to have changed."""
        self._client = client
        self._cache = cache
        self._policy = policy
        self._watchdog = watchdog
        self._spawn = tasks.create_task
        self._notify = notify
        self._keys: dict[str, WorkloadKey] = {}
        """By the config's UID."""
        self._followed: dict[WorkloadKey, _Followed] = {}
        self._kinds: dict[str, _Kind] = {}
        self._watches = 0
        self._reading = asyncio.Semaphore(CONCURRENT_READS)
        for informer in cache.workloads:
            informer.handlers.append(self._workload_changed)

    def config_changed(self, uid: str, config: BufferConfig | None) -> None:
        old, new = self._keys.pop(uid, None), self._key_of(config) if config else None
        if new is not None:
            self._keys[uid] = new
            (self._followed.get(new) or self._start(new)).configs.add(uid)
        if old is not None and old != new:
            self._followed[old].configs.remove(uid)
            if not self._followed[old].configs:
                self._stop(old)

    def is_known(self, uid: str) -> bool:
        """Whether a config's workload has been read and, if it has no pod, has had a dry run."""
        if (key := self._keys.get(uid)) is None or (followed := self._followed[key]).was_tried:
            return True
        if (workload := self._cache.snapshot.workloads.get(key)) is None:
            return followed.was_read or key[0] in WATCHED_KINDS
        return admitted_pod(workload, self._cache.snapshot) is not None

    def _key_of(self, config: BufferConfig) -> WorkloadKey | None:
        return config.workload_key if self._policy.allows_namespace(config.namespace) else None

    def _start(self, key: WorkloadKey) -> _Followed:
        if key[0] not in (*WATCHED_KINDS, *self._kinds):
            kind = self._kinds[key[0]] = _Kind()
            kind.task = self._spawn(self._follow_kind(key[0], kind))
        reader = WorkloadReader(self._client, self._cache.snapshot, key)
        followed = self._followed[key] = _Followed(reader)
        followed.task = self._spawn(self._follow(followed, self._kinds.get(key[0])))
        return followed

    def _stop(self, key: WorkloadKey) -> None:
        followed = self._followed.pop(key)
        followed.task.cancel()
        followed.reader.forget()
        if key[0] in self._kinds and not self._of_kind(key[0]):
            self._kinds.pop(key[0]).task.cancel()

    def _of_kind(self, kind: str) -> list[_Followed]:
        return [each for key, each in self._followed.items() if key[0] == kind]

    def _workload_changed(self, old: Workload | None, new: Workload | None) -> None:
        if (workload := new or old) is None:
            return
        key = workload.key
        if (followed := self._followed.get(key)) is not None:
            followed.reader.changed(old, new)
            followed.was_tried &= old is not None
            for uid in () if old and new else followed.configs:
                self._notify(uid)
        for each in self._followed.values():
            if each.reader.template_key == key:
                each.changed.set()

    # One workload

    async def _follow(self, followed: _Followed, kind: _Kind | None) -> None:
        await self._cache.consistent()
        if kind is not None:
            await kind.was_tried.wait()
        while True:
            followed.changed.clear()
            with self._notifying(followed):
                try:
                    await self._refresh(followed, kind.problem if kind else None)
                except Exception as error:
                    # A bug that one workload triggers must not stop the operator.
                    _log.exception("cannot read a workload", workload="/".join(followed.reader.key))
                    followed.reader.fail(error)
                followed.was_read = followed.was_tried = True
            await asyncio.sleep(_PAUSE)
            with suppress(TimeoutError):
                async with asyncio.timeout(followed.reader.due_at - monotonic()):
                    await followed.changed.wait()

    async def _refresh(self, followed: _Followed, problem: Exception | None) -> None:
        reader, uid = followed.reader, followed.reader.uid
        if problem is not None:
            reader.fail(problem)
            return
        with self._notifying(followed):
            async with self._reading:
                pod = await reader.read()
            followed.was_read = True
            followed.was_tried &= pod is None or reader.uid == uid
        if pod is not None:
            await reader.admit(pod)

    @contextmanager
    def _notifying(self, followed: _Followed) -> Iterator[None]:
        before = followed.reader.state, followed.was_read, followed.was_tried
        yield
        has_changed = before != (followed.reader.state, followed.was_read, followed.was_tried)
        for uid in followed.configs if has_changed else ():
            self._notify(uid)

    # One kind

    async def _follow_kind(self, name: str, kind: _Kind) -> None:
        """No event tells of a new CRD or a new right, so a kind that fails is tried again."""
        backoff = Backoff(1, 30)
        while True:
            try:
                await self._watch(name, kind, await discover(self._client, name))
            except Exception as error:
                if kind.was_tried.is_set() and kind.problem is None:
                    backoff.reset()
                self._set_problem(name, kind, error)
                await asyncio.sleep(backoff.fail())

    async def _watch(self, name: str, kind: _Kind, resource: Resource) -> None:
        """It keeps no objects, and ends only by raising."""
        if self._watches >= MAX_KINDS:
            raise Unreadable(
                f"The operator watches {MAX_KINDS} other kinds already, which is the most it does."
                " Remove the configs that name one of them."
            )
        watcher = Watcher(self._client, resource.path(), _CODEC, self._watchdog, WatchTiming())
        self._watches += 1
        try:
            async with aclosing(watcher.updates()) as updates:
                has_listed = False
                async for update in updates:
                    match update:
                        case Listed():
                            has_listed = True
                        case Connected() if has_listed:
                            has_listed = False
                            self._set_problem(name, kind, None)
                        case Item(uid, record):
                            for each in self._of_kind(name):
                                if uid == each.reader.uid or record == each.reader.key[1:]:
                                    each.changed.set()
                        case Interrupted(error) if (
                            is_unavailable(error) or not kind.was_tried.is_set()
                        ):
                            raise resource.explain(error)
        finally:
            self._watches -= 1

    def _set_problem(self, name: str, kind: _Kind, problem: Exception | None) -> None:
        kind.problem = problem
        kind.was_tried.set()
        for each in self._of_kind(name):
            each.changed.set()
