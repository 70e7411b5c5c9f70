"""The HTTP server for `/metrics`, `/healthz` and `/readyz`."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from bufferop.operator.settings import StartupError
from bufferop.runtime.watchdog import Watchdog
from bufferop.telemetry.metrics import Metrics


@asynccontextmanager
async def serve(
    host: str, port: int, metrics: Metrics, watchdog: Watchdog, is_ready: Callable[[], bool]
) -> AsyncIterator[int]:
    """Serve for the length of the block, and give the port, which matters if 0 was asked for."""

    async def scrape(_: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=generate_latest(metrics.registry), headers=headers)

    async def healthz(_: web.Request) -> web.Response:
        if wedged := watchdog.overdue():
            return web.Response(status=500, text=f"wedged: {', '.join(wedged)}\n")
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        return (
            web.Response(text="ok\n") if is_ready() else web.Response(status=503, text="starting\n")
        )

    app = web.Application()
    app.add_routes(
        [web.get("/metrics", scrape), web.get("/healthz", healthz), web.get("/readyz", readyz)]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host or None, port).start()
        except (OSError, UnicodeError) as error:
            code = getattr(error, "errno", None) or 0
            cause = os.strerror(code) if code > 0 else "No such address"
            raise StartupError(
                f"cannot listen on {host}:{port}: {cause}. Choose another with --metrics-address."
            ) from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
