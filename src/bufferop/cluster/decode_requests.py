"""From a pod on the wire to its effective requests. Equal ones are worked out once, and shared."""

from msgspec import json

from bufferop.cluster import wire
from bufferop.cluster.quantity import Resources, accumulate, parse_resources, raise_to
from bufferop.cluster.requests import effective_requests, requests_of
from bufferop.cluster.sharing import shared

_INFEASIBLE = "Infeasible"
_PAUSE = "pause"

decode_conditions = json.Decoder(tuple[wire.Condition, ...] | None).decode


def pod_requests(spec: wire.PodSpec, status: wire.PodStatus) -> Resources:
    held = {
        each.name: bytes(each.resources)
        for each in status.container_statuses + status.init_container_statuses
    }
    return _combined_requests(
        tuple([(bytes(each.resources), held.get(each.name)) for each in spec.containers]),
        tuple(
            [
                (bytes(each.resources), held.get(each.name), each.restart_policy == "Always")
                for each in spec.init_containers
            ]
        ),
        bytes(spec.resources),
        bytes(spec.overhead),
        is_resize(_INFEASIBLE, status),
    )


def pod_limits(spec: wire.PodSpec) -> Resources:
    return _total("limits", _lasting(spec))


def injected_requests(spec: wire.PodSpec) -> Resources:
    return _total("requests", _lasting(spec, but=_PAUSE))


def is_resize(state: str, status: wire.PodStatus) -> bool:
    """Kubernetes says so in `resize` up to 1.32, and in a condition after that."""
    conditions = bytes(status.conditions)
    return status.resize == state or (
        b"PodResizePending" in conditions
        and any(
            (each.type, each.reason) == ("PodResizePending", state)
            for each in decode_conditions(conditions) or ()
        )
    )


def _lasting(spec: wire.PodSpec, but: str = "") -> tuple[bytes, ...]:
    sidecars = (each for each in spec.init_containers if each.restart_policy == "Always")
    return tuple(bytes(e.resources) for e in (*spec.containers, *sidecars) if e.name != but)


@shared
def _total(field: str, containers: tuple[bytes, ...]) -> Resources:
    total: dict[str, int] = {}
    for raw in containers:
        accumulate(total, parse_resources((json.decode(raw) or {}).get(field) or {}))
    return total


@shared
def _combined_requests(
    containers: tuple[tuple[bytes, bytes | None], ...],
    init_containers: tuple[tuple[bytes, bytes | None, bool], ...],
    pod_level: bytes,
    overhead: bytes,
    is_resize_refused: bool,
) -> Resources:
    def requests(asked: bytes, held: bytes | None) -> Resources:
        """A resize counts for the larger of spec and status, unless the kubelet has refused it."""
        if held is None or not (holding := _requests(held)):
            return _requests(asked)
        larger = {} if is_resize_refused else dict(_requests(asked))
        raise_to(larger, holding)
        return larger

    return effective_requests(
        [requests(asked, held) for asked, held in containers],
        [(requests(asked, held), sidecar) for asked, held, sidecar in init_containers],
        json.decode(pod_level),
        resources_of(overhead),
    )


@shared
def _requests(raw: bytes) -> Resources:
    return requests_of(json.decode(raw) or {})


@shared
def resources_of(raw: bytes) -> Resources:
    return parse_resources(json.decode(raw) or {})
