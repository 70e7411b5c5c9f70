"""Whether an operator leads, as its Lease shows.

The Lease's age is taken from the API server's clock alone: when it stored the last renewal, and the
date of its answer. So neither the operator's clock nor the user's need be right. Before
Kubernetes 1.25 the server does not note the time of a renewal, so the holder's word counts there.
"""

from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import Any, Literal

from msgspec import DecodeError, Struct, field, json

from bufferop.api import names
from bufferop.cli.output.report import Report
from bufferop.kube.client import Client
from bufferop.kube.errors import KubeError, has_status

# The rest of the status does not wait long for this.
_TIMEOUT = 3.0
_DATES_EVERY_WRITE = (1, 25)

State = Literal["Held", "Absent", "Released", "Expired", "Unknown", "NotElected"]


class Leader(Report, kw_only=True):
    state: State
    """Held means that an operator leads. Absent, Released and Expired mean that none does. The
    state is Unknown if the Lease cannot be read, and NotElected under --no-leader-elect."""
    holder: str | None = None
    """The replica that the Lease names."""
    message: str
    """The state in words, with what to do about it."""

    @property
    def is_missing(self) -> bool:
        return self.state in ("Absent", "Released", "Expired")


class _Write(Struct):
    time: datetime | None = None
    fields: dict[str, Any] = field(name="fieldsV1", default_factory=dict)


class _Metadata(Struct, rename="camel"):
    managed_fields: list[_Write] = field(default_factory=list)


class _Spec(Struct, rename="camel"):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    renew_time: datetime | None = None


class _Lease(Struct):
    metadata: _Metadata
    spec: _Spec = field(default_factory=_Spec)

    @property
    def renewed(self) -> datetime | None:
        """By the API server's clock, or else by the holder's."""
        renewals = (
            each.time
            for each in self.metadata.managed_fields
            if each.time and "f:renewTime" in each.fields.get("f:spec", ())
        )
        return max(renewals, default=self.spec.renew_time)


async def read_leader(
    client: Client, namespace: str | None, version: tuple[int, int] | None = None
) -> Leader:
    """`namespace` is the Lease's, or None if the operator runs without one."""
    if namespace is None:
        return Leader(state="NotElected", message="The operator runs with --no-leader-elect.")
    name = f"Lease {namespace}/{names.OPERATOR}"
    path = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{names.OPERATOR}"
    try:
        body, now = await client.get_dated(path, timeout=_TIMEOUT)
        lease = json.decode(body, type=_Lease)
    except (KubeError, DecodeError) as error:
        if has_status(error, HTTPStatus.NOT_FOUND):
            return _missing("Absent", f"There is no {name}.", namespace)
        why = "these credentials may not" if has_status(error, HTTPStatus.FORBIDDEN) else error
        return Leader(state="Unknown", message=f"Cannot get the {name}: {why}.")

    is_undated = version is not None and version < _DATES_EVERY_WRITE
    holder = lease.spec.holder_identity
    renewed = lease.spec.renew_time if is_undated else lease.renewed
    if not (holder and renewed):
        return _missing("Released", f"Nobody holds the {name}.", namespace)
    if (now or datetime.now(UTC)) - renewed > timedelta(seconds=lease.spec.lease_duration_seconds):
        why = f"{holder} has not renewed the {name} since {renewed:%Y-%m-%dT%H:%M:%SZ}."
        return _missing("Expired", why, namespace, holder)
    return Leader(state="Held", holder=holder, message=f"{holder} holds the {name}.")


def _missing(state: State, why: str, namespace: str, holder: str | None = None) -> Leader:
    message = (
        f"{why} Placeholders still hold their nodes, but none is replaced, added or removed. Check"
        f" `kubectl get pods -n {namespace}`. If the operator runs with --no-leader-elect or"
        " another --leader-elect-namespace, pass that here too."
    )
    return Leader(state=state, holder=holder, message=message)
