"""Listing Kubernetes Events. A cluster has far too many to watch."""

from datetime import UTC, datetime

from msgspec import DecodeError, Struct, field, json

from bufferop.kube.client import Client
from bufferop.kube.errors import TransportError

# Whether each reason means that a node is coming. The last two are Karpenter's.
ADDS_A_NODE = {
    "TriggeredScaleUp": True,
    "NotTriggerScaleUp": False,
    "FailedScaleUp": False,
    "Nominated": True,
    "FailedScheduling": False,
}
# The second is EKS Auto Mode's.
_KARPENTERS = ("karpenter", "eks-auto-mode/compute")
_MAX_PAGES = 4


class _Part(Struct, rename={"token": "continue"}):
    uid: str = ""
    name: str = ""
    kind: str = ""
    component: str = ""
    token: str = ""
    annotations: dict[str, str] = {}


class Event(Struct, rename="camel"):
    involved_object: _Part
    metadata: _Part = field(default_factory=_Part)
    reason: str = ""
    message: str = ""
    count: int = 1
    source: _Part | None = None
    reporting_component: str = ""
    first_timestamp: datetime | None = None
    last_timestamp: datetime | None = None
    event_time: datetime | None = None

    @property
    def time(self) -> datetime:
        return self.last_timestamp or self.event_time or datetime.now(UTC)

    @property
    def first_time(self) -> datetime:
        return self.first_timestamp or self.event_time or self.time

    @property
    def is_an_autoscalers(self) -> bool:
        author = self.reporting_component or (self.source.component if self.source else "")
        # Schedulers use this reason too.
        if self.reason == "FailedScheduling":
            return author in _KARPENTERS
        return self.reason in ADDS_A_NODE


class _Page(Struct):
    metadata: _Part
    items: list[Event] | None = None


async def list_events(
    client: Client, namespace: str | None, selector: str, timeout: float, pages: int = _MAX_PAGES
) -> list[Event]:
    """Of all namespaces, for None. `timeout` is for each page of 500."""
    path = f"/api/v1/namespaces/{namespace}/events" if namespace else "/api/v1/events"
    events: list[Event] = []
    params = {"fieldSelector": selector, "limit": "500"}
    for _ in range(pages):
        body = await client.request("GET", path, params=params, timeout=timeout)
        try:
            page = json.decode(body, type=_Page)
        except DecodeError as error:
            raise TransportError(f"the list of Events is garbled: {error}") from None
        events += page.items or ()
        if not page.metadata.token:
            break
        params["continue"] = page.metadata.token
    return events
