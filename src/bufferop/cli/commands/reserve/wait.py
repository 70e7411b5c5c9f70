"""`reserve --wait`: following the config's status, and asking `explain` for the last word."""

import asyncio
from collections.abc import Awaitable, Callable

from bufferop.api.config import read_status
from bufferop.api.status import Condition, Status
from bufferop.cache.configs import StoredConfig, fetch_config
from bufferop.cli.commands.explain.report import WorkloadReport
from bufferop.cli.lifecycle import fail, tell
from bufferop.kube.client import Client
from bufferop.kube.errors import KubeError
from bufferop.planning.reasons import Limited, Ready
from bufferop.runtime.clock import monotonic

_POLL_SECONDS = 0.5
# Both autoscalers give up on a node after this long.
_PATIENCE = 900.0
# A new leader has taken over by then.
_OBSERVED_WITHIN = 45.0
# A status can be a step behind the pods, so it must say the same for this long.
_SETTLED_AFTER = 3.0
_HOPELESS = {
    each.name
    for each in (Ready.AutoscalerDeclined, Ready.NoAutoscalerResponse, Ready.CreateRefused)
}


async def wait_for_room(
    client: Client,
    made: StoredConfig,
    opens_in: float,
    timeout: float | None,
    explain: Callable[[], Awaitable[WorkloadReport]],
) -> None:
    """Return once all replicas would start at once. Otherwise end the command with the cause."""
    began = monotonic()
    deadline = began + (timeout or max(0, opens_in) + _PATIENCE)
    said, is_second_look = "", False
    while True:
        status = await _current_status(client, made)
        if status is None and not said and monotonic() > began + _OBSERVED_WITHIN:
            fail("no operator has looked at the reservation. Check that one runs.")
        is_open = status is not None and monotonic() >= began + opens_in and _is_open(status)
        if status and (progress := _progress(status, is_open=is_open)) != said:
            tell("waiting", said := progress)
        obstacle = _obstacle(status) if status else None
        is_filled = is_open and status and all(e.ready >= e.wanted for e in status.groups)
        if (is_late := monotonic() >= deadline) or obstacle or is_filled:
            if not (report := await explain()).would_wait and (is_open or is_late):
                tell("ready", f"all {report.replicas:,} replicas would start at once")
                return
            # Replicas that were Pending before have no room reserved, and nodes may come for them.
            reserved = sum(each.wanted for each in status.groups) if status else 0
            is_hopeless = obstacle or report.placed + reserved >= report.replicas
            if is_late or (is_second_look and is_hopeless):
                fail(_cause(report, obstacle, is_late=is_late))
            await asyncio.sleep(_SETTLED_AFTER)
        is_second_look = bool(obstacle or is_filled)
        await asyncio.sleep(_POLL_SECONDS)


async def _current_status(client: Client, made: StoredConfig) -> Status | None:
    """None until the operator has seen this spec, and while the API server cannot be reached."""
    try:
        found = await fetch_config(client, made.namespace, made.name)
    except KubeError as error:
        if error.transient:
            return None
        raise
    if found is None or found[0].uid != made.uid:
        fail(f"bufferconfig {made.namespace}/{made.name} has been deleted.")
    status = read_status(found[0].status)
    return status if status.observed_generation == found[0].generation else None


def _is_open(status: Status) -> bool:
    """The explanation names the window even if it asks for no pod."""
    return any("window " in each.explanation for each in status.groups)


def _progress(status: Status, *, is_open: bool) -> str:
    if not is_open:
        return "for the window to open"
    ready, wanted = (sum(getattr(e, name) for e in status.groups) for name in ("ready", "wanted"))
    return f"room for {min(ready, wanted):,} of {wanted:,} pods"


def _obstacle(status: Status) -> Condition | None:
    for each in status.conditions:
        is_off = each.reason in (Limited.OperatorCap.name, Ready.Suspended.name)
        if is_off or each.reason in _HOPELESS or (each.type, each.status) == ("Valid", "False"):
            return each
    return None


def _cause(report: WorkloadReport, obstacle: Condition | None, *, is_late: bool) -> str:
    lead = "--timeout has passed, and " * is_late
    lead += f"{report.would_wait:,} of {report.replicas:,} replicas would wait."
    if obstacle:
        return f"{lead} {obstacle.reason}: {obstacle.message} The reservation stays."
    return f"{lead} {report.cause} The reservation stays."
