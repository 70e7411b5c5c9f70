"""What the API server still has about one pod: the pod, its Events, and the operator's verdict."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple, Self

from msgspec import DecodeError, Struct, json

from bufferop.api import names
from bufferop.cache.events import Event, list_events
from bufferop.cli.inputs.connection import CannotRead
from bufferop.cluster import decode, wire
from bufferop.cluster.pod import FullPod
from bufferop.cluster.well_known import WAIT_ANNOTATION
from bufferop.diagnosis.verdict import Announcement, Verdict
from bufferop.kube.client import Client
from bufferop.kube.errors import KubeError, has_status

_TIMEOUT = 30.0
# The operator records two Events a second at most, and they last an hour.
_PAGES = 20


class Condition(Struct, rename="camel"):
    type: str
    status: str
    last_transition_time: datetime | None = None


class _Status(Struct):
    phase: str = ""
    conditions: list[Condition] = []


class _Metadata(Struct, rename="camel"):
    creation_timestamp: datetime


class _Spec(Struct, rename="camel"):
    scheduling_gates: list[dict[str, str]] = []


class Object(Struct):
    """The parts of a pod or a node that the cache leaves out."""

    metadata: _Metadata
    spec: _Spec
    status: _Status

    def since(self, condition: str) -> datetime | None:
        true = (e for e in self.status.conditions if (e.type, e.status) == (condition, "True"))
        return next((each.last_transition_time for each in true), None)


class Record(NamedTuple):
    pod: FullPod | None
    details: Object | None
    node: Object | None
    events: list[Event]
    """Oldest first."""
    verdict: Verdict | None

    @classmethod
    async def read(cls, client: Client, namespace: str, name: str) -> Self:
        pod = details = node = None
        if body := await _get(client, f"/api/v1/namespaces/{namespace}/pods/{name}"):
            pod = decode.full_pod(json.decode(body, type=wire.Pod))
            details = json.decode(body, type=Object)
        if pod and pod.node:
            # A tenant may not read nodes, and the timeline does without.
            with suppress(KubeError):
                node = json.decode(
                    await client.request("GET", f"/api/v1/nodes/{pod.node}"), type=Object
                )
        own = await _events(client, namespace, f"involvedObject.name={name}")
        # A StatefulSet gives the name to one pod after another.
        uid = pod.uid if pod else own[-1].involved_object.uid if own else None
        own = [each for each in own if each.involved_object.uid == uid]
        created = pod.created if pod else own[0].first_time.replace(microsecond=0) if own else None
        ours = await _events(client, namespace, f"source={names.OPERATOR}")
        lately = [each for each in ours if created is None or each.time >= created]
        return cls(pod, details, node, own, next(_verdicts(lately, name), None))


async def _get(client: Client, path: str) -> bytes | None:
    try:
        return await client.request("GET", path)
    except KubeError as error:
        if has_status(error, HTTPStatus.NOT_FOUND):
            return None
        raise


async def _events(client: Client, namespace: str, selector: str) -> list[Event]:
    try:
        selector = f"involvedObject.kind=Pod,{selector}"
        events = await list_events(client, namespace, selector, _TIMEOUT, _PAGES)
    except KubeError as error:
        if has_status(error, HTTPStatus.FORBIDDEN):
            raise CannotRead(
                f"these credentials may not list events in {namespace}. Grant the role view there."
            ) from None
        raise
    return sorted(events, key=lambda each: each.first_time)


def _verdicts(events: list[Event], name: str) -> Iterator[Verdict]:
    for event in events:
        # Anyone in the namespace can write an Event.
        with suppress(DecodeError):
            told = json.decode(
                event.metadata.annotations.get(WAIT_ANNOTATION, ""), type=Announcement
            )
            if name in told.pods:
                yield told.verdict
