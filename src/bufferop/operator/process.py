"""The operator from start to exit.

Every task is a child of one. If an informer or the election dies, the process ends with it.
When that task is cancelled, work stops first and the Lease is released after.
"""

import asyncio
import gc
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import structlog

from bufferop import __version__
from bufferop.api import names
from bufferop.api.spec import Spec
from bufferop.api.status import Status
from bufferop.kube.access import Credentials
from bufferop.kube.client import Client, connect
from bufferop.operator.heap import trim_for_ever
from bufferop.operator.manager import lead
from bufferop.operator.preflight import preflight
from bufferop.operator.server import serve
from bufferop.operator.settings import Settings
from bufferop.runtime.election import Elector
from bufferop.runtime.lease import Lease
from bufferop.runtime.watchdog import Watchdog
from bufferop.telemetry.metrics import Metrics
from bufferop.telemetry.traces import Traces

_log = structlog.get_logger()


async def operate(credentials: Credentials, settings: Settings, traces: Traces) -> None:
    """Run until cancelled."""
    identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
    user_agent = f"{names.OPERATOR}/{__version__} ({identity})"
    metrics, watchdog = Metrics(), Watchdog()
    started = False
    # Otherwise the first config would pay for this, on top of its own step of the event loop.
    Spec.model_rebuild()
    Status.model_rebuild()

    def is_ready() -> bool:
        return started and (metrics.read is not None or not metrics.leading)

    async def term(client: Client) -> None:
        # The last term's cache has cycles. Left to chance, it could be frozen beside the next one.
        gc.collect()
        await lead(client, settings, version, metrics, traces, watchdog)

    async with (
        serve(settings.host, settings.port, metrics, watchdog, is_ready) as port,
        connect(credentials, user_agent, partial(_observe, metrics, traces)) as client,
    ):
        lease = None
        if (election := settings.election) is not None:
            duration = election.timing.lease_duration
            lease = Lease(client, election.namespace, names.OPERATOR, identity, duration)
        version = await preflight(client, settings, lease)
        started = True
        _log.info("started", version=__version__, identity=identity, port=port)
        trimming = asyncio.create_task(trim_for_ever())
        try:
            if election is None or lease is None:
                await term(client)
            else:
                elector = Elector(lease, election.timing, watchdog)
                await elector.run(partial(term, client.guarded(elector.check)))
        finally:
            trimming.cancel()


@contextmanager
def _observe(
    metrics: Metrics, traces: Traces, method: str, path: str
) -> Iterator[Callable[[int], None]]:
    counted = False
    with traces.request(method, {"http.request.method": method, "url.path": path}) as span:

        def answered(status: int) -> None:
            nonlocal counted
            counted = True
            span.set("http.response.status_code", status)
            metrics.api_requests.labels(method, status).inc()

        try:
            yield answered
        finally:
            if not counted:
                metrics.api_requests.labels(method, 0).inc()
