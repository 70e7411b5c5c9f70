"""The BufferConfig of a reservation."""

from datetime import datetime, timedelta
from http import HTTPStatus
from math import ceil
from typing import Any, NamedTuple, Self

from msgspec import json

from bufferop.api import names
from bufferop.api.sizing import MAX_BUFFER_PODS
from bufferop.api.spec import Pricing
from bufferop.cache.configs import StoredConfig, collection, fetch_config
from bufferop.cli.inputs.cluster import Reader
from bufferop.cli.lifecycle import fail
from bufferop.cli.output.manifests import Proposal
from bufferop.cluster import well_known, wire
from bufferop.cluster.workload import Workload
from bufferop.cluster.workload_kind import APPS, CRON_JOB, group_and_kind
from bufferop.diagnosis.edits import pods_per_domain
from bufferop.diagnosis.reach import Reach
from bufferop.diagnosis.verdict import Waiting
from bufferop.kube.client import APPLY_PATCH, Client
from bufferop.kube.errors import ApiError
from bufferop.planning.templates.workload_pod import next_pod, pods_of

_APPLY = {"fieldManager": "bufferop-reserve", "force": "true"}


class Window(NamedTuple):
    start: datetime
    end: datetime
    label: str
    """What tells it from the workload's other reservations."""

    @classmethod
    def of(cls, at: datetime | None, lead: timedelta, length: timedelta, now: datetime) -> Self:
        if at is None:
            return cls(now := now.replace(microsecond=0), now + length, "now")
        if at + length <= now:
            fail(f"that window ended at {(at + length).astimezone():%F %R %Z}. Correct --at.")
        return cls((at - lead).replace(microsecond=0), at + length, f"{at:%Y%m%d-%H%M}")


def reservation_for(
    workload: Workload,
    replicas: int,
    window: Window,
    namespace: str,
    pricing: Pricing | None,
    cluster: Reader,
) -> Proposal:
    if workload.kind == CRON_JOB:
        fail("a CronJob needs no reservation. Name it as bufferPods.workload of a BufferConfig.")
    snapshot, (group, kind) = cluster.cache.snapshot, group_and_kind(workload.kind)
    # Those that were created since the window opened will be counted as having used its room.
    pods = filter(pods_of(workload).picks, cluster.cache.pods.store.values())
    missing = replicas - sum(each.created < window.start and not each.terminating for each in pods)
    reach = Reach(next_pod(workload, snapshot), snapshot)
    domains = len(reach.domains_of(reach.nodes.values()))
    number = pods_per_domain(Waiting(reach.pod, missing), reach, domains)[1] if missing > 0 else 0
    if number > MAX_BUFFER_PODS:
        fail(f"a buffer holds at most {MAX_BUFFER_PODS:,} pods. Lower --replicas.")

    reference = {"apiGroup": group} if group != APPS else {}
    reference |= {"kind": kind, "name": workload.name, "namespace": workload.namespace}
    per = {"per": {"topologyKey": reach.wide_key}} if reach.wide_key else {}
    schedule = {
        "name": "reserved",
        "start": f"{window.start:%Y-%m-%dT%H:%M:%S}",
        "timeZone": "UTC",
        "duration": _in_words(window.end - window.start),
        "refill": False,
        "bufferPods": {"number": number},
    }
    spec: dict[str, Any] = {
        "bufferPods": {"number": 0, "workload": reference, **per},
        "schedules": [schedule],
    }
    spec |= {"pricing": pricing.manifest()} if pricing else {}
    elsewhere = [workload.namespace] * (workload.namespace != namespace)
    other_kind = [kind.lower()] * (kind != "Deployment")
    name = "-".join(["reserve", *elsewhere, *other_kind, workload.name, window.label])
    return Proposal.of_config(namespace, names.shorten(name), spec)


async def apply(client: Client, made: Proposal) -> StoredConfig:
    """Only here does it get the mark that has it deleted, so one that is kept in Git has none."""
    metadata = made.manifest["metadata"]
    namespace, name = metadata["namespace"], metadata["name"]
    mark = {"annotations": {well_known.RESERVATION_ANNOTATION: f"{namespace}/{name}"}}
    try:
        if (found := await fetch_config(client, namespace, name)) and not found[0].is_reservation:
            fail(f"bufferconfig {namespace}/{name} was not made by reserve. Edit it, or delete it.")
        path, manifest = (
            f"{collection(namespace)}/{name}",
            made.manifest | {"metadata": metadata | mark},
        )
        body = await client.request(
            "PATCH", path, manifest, params=_APPLY, content_type=APPLY_PATCH
        )
    except ApiError as error:
        if error.status == HTTPStatus.FORBIDDEN:
            fail(f"{error}. It takes the rights to create and patch {names.PLURAL} in {namespace}.")
        raise
    return StoredConfig.of(json.decode(body, type=wire.CustomObject))


def _in_words(length: timedelta) -> str:
    minutes, seconds = divmod(ceil(length.total_seconds()), 60)
    parts = (minutes // 60, "h"), (minutes % 60, "m"), (seconds, "s")
    return "".join(f"{count}{unit}" for count, unit in parts if count)
