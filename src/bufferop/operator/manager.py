"""One term as leader: a new cache, and the controllers on it. Nothing is kept for the next."""

import asyncio
import gc
from contextlib import ExitStack
from functools import partial
from typing import Any

import structlog

from bufferop.api import names
from bufferop.cache.cluster_cache import ClusterCache
from bufferop.cluster.pod import FullPod
from bufferop.cluster.scope import EVERY_NODE
from bufferop.cluster.snapshot import Snapshot
from bufferop.controllers.bufferconfig.controller import BufferConfigController
from bufferop.controllers.controller import Controller
from bufferop.controllers.failures import Failures
from bufferop.controllers.preemption.bursts import BurstController
from bufferop.controllers.preemption.non_preempting import NonPreemptingController
from bufferop.controllers.preemption.refusals import RefusalsController
from bufferop.controllers.prepull.controller import PrePullController
from bufferop.controllers.reservations import ReservationsController
from bufferop.controllers.shared import Planned, Pulls, Shared
from bufferop.controllers.starts.controller import StartsController
from bufferop.controllers.waits.controller import WaitsController
from bufferop.kube.client import Client
from bufferop.operator.samples import samples
from bufferop.operator.settings import Settings
from bufferop.runtime.events import EventRecorder
from bufferop.runtime.published import Publisher
from bufferop.runtime.watchdog import Watchdog
from bufferop.telemetry.metrics import Metrics
from bufferop.telemetry.traces import Traces

_log = structlog.get_logger()


async def lead(
    client: Client,
    settings: Settings,
    version: tuple[int, int] | None,
    metrics: Metrics,
    traces: Traces,
    watchdog: Watchdog,
) -> None:
    """Run until cancelled."""
    cache = ClusterCache(client, Snapshot(version), watchdog)
    events = EventRecorder(client, names.OPERATOR)
    failures = Failures(lambda name: metrics.controller_failures.labels(name).inc())
    planned, pulls = Publisher[Planned](), Publisher[Pulls]()
    bursts, yielded, ceded = (Publisher[tuple[FullPod, ...]]() for _ in range(3))
    published = planned, bursts, yielded, ceded, pulls
    shared = Shared(client, cache, events, settings.policy, metrics, failures, *published)
    # These two must hear of the pods that wait already, so they are there for the first list.
    starts, waits = StartsController(shared), None if settings.dry_run else WaitsController(shared)
    with ExitStack() as stack:
        metrics.leading = True
        stack.callback(vars(metrics).update, leading=False, read=None)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(cache.run())
            tasks.create_task(events.run())
            await cache.prepared([EVERY_NODE])
            # With 150,000 pods a full collection stalls the loop for 100 ms, and finds nothing.
            gc.freeze()
            stack.callback(gc.unfreeze)
            configs = BufferConfigController(
                shared, planned, traces, watchdog, dry_run=settings.dry_run
            )
            controllers: list[Controller[Any]] = [configs, starts]
            if waits is not None:
                controllers += [waits, PrePullController(shared, pulls)]
                controllers += [BurstController(shared, bursts)]
                controllers += [NonPreemptingController(shared, yielded)]
                controllers += [RefusalsController(shared, ceded), ReservationsController(shared)]
            for controller in controllers:
                metrics.controller_failures.labels(controller.name)
                tasks.create_task(controller.run())
            metrics.read = partial(samples, shared, starts, waits, configs.queue)
            _log.info(
                "caches synced", nodes=len(cache.nodes.store), configs=len(cache.configs.store)
            )
