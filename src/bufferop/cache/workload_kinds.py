"""Reading one workload of any kind: its resource by discovery, and its size from `/scale`.

Discovery comes first, and but for CronJob, a kind without a scale subresource is never listed or
watched. So naming a kind in a config cannot make us read Secrets, whatever rights we have.
"""

from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import NamedTuple, TypeVar

from msgspec import DecodeError, Struct, field, json

from bufferop.cache.workload_manifests import Manifest, Unreadable
from bufferop.cluster.selectors import Selector, parse_selector
from bufferop.cluster.workload_kind import (
    APPS,
    CRON_JOB,
    WATCHED_KINDS,
    group_and_kind,
    qualified_kind,
)
from bufferop.kube.client import Client
from bufferop.kube.errors import ApiError, KubeError, TransportError, has_status

T = TypeVar("T")

NO_RIGHT = "A right is missing."
_LONGEST_SELECTOR = 4096


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str

    def path(self, namespace: str | None = None) -> str:
        within = f"/namespaces/{namespace}" if namespace else ""
        return f"{_root(self.api_version)}{within}/{self.plural}"

    def explain(self, error: KubeError) -> Exception:
        """What to raise for a request about this resource that has failed."""
        if not has_status(error, HTTPStatus.FORBIDDEN):
            return error
        if self == CRON_JOBS:
            return Unreadable(f"{NO_RIGHT} Grant list and watch on cronjobs across the cluster.")
        group = self.api_version.rpartition("/")[0]
        return Unreadable(
            f"{NO_RIGHT} Grant list and watch on {self.plural}, and get on"
            f' {self.plural}/scale, in the API group "{group}" across the cluster. With Helm, add'
            f' {{apiGroup: "{group}", resource: {self.plural}}} to the value workloadKinds.'
        )


DEPLOYMENTS = Resource("apps/v1", "Deployment", "deployments")
CRON_JOBS = Resource("batch/v1", "CronJob", "cronjobs")


class Scale(NamedTuple):
    replicas: int
    selector: Selector


class _Version(Struct, rename="camel"):
    group_version: str


class _Group(Struct, rename="camel"):
    name: str
    preferred_version: _Version
    versions: list[_Version]


class _Groups(Struct):
    groups: list[_Group]


class _Served(Struct, rename="camel"):
    name: str
    kind: str
    namespaced: bool
    short_names: tuple[str, ...] = ()


class _ServedList(Struct):
    resources: list[_Served]


class _Items(Struct):
    items: list[Manifest] | None


class _ScalePart(Struct):
    replicas: int = 0
    selector: str = ""


class _Scale(Struct):
    spec: _ScalePart = field(default_factory=_ScalePart)
    status: _ScalePart = field(default_factory=_ScalePart)


async def discover(client: Client, qualified: str) -> Resource:
    """Raise Unreadable unless the kind is namespaced and has a scale subresource."""
    group, kind = group_and_kind(qualified)
    if qualified in WATCHED_KINDS:
        return Resource(f"{APPS}/v1", kind, f"{kind.lower()}s")
    if qualified == CRON_JOB:
        return CRON_JOBS
    for version in await _versions(client, group):
        served = (await _get(client, _root(version), _ServedList)).resources
        by_name = {each.name: each for each in served}
        for name, each in by_name.items():
            if each.kind == kind and "/" not in name:
                if each.namespaced and f"{name}/scale" in by_name:
                    return Resource(version, kind, name)
                raise Unreadable(
                    f"{kind} has no {'scale subresource' if each.namespaced else 'namespace'}."
                    " Name a kind that kubectl scale works on, such as a Deployment that it makes."
                )
    raise Unreadable(
        f'The API group "{group}" serves no kind {kind}. Install its CRD, or correct apiGroup and'
        " kind under spec.bufferPods.workload."
    )


async def kind_called(client: Client, word: str) -> str | None:
    """The qualified kind that kubectl would take `deploy` or `rollouts.argoproj.io` for."""
    name, _, wanted = word.lower().partition(".")
    served = (await _get(client, "/apis", _Groups)).groups
    versions = {each.name: each.preferred_version.group_version for each in served}
    versions[""] = "v1"
    for group in sorted(versions, key=lambda each: (each != APPS, each != "")):
        if wanted and group != wanted:
            continue
        # An aggregated API that is down must not hide the others.
        with suppress(ApiError):
            for each in (await _get(client, _root(versions[group]), _ServedList)).resources:
                is_called = name in (each.name, each.kind.lower(), *each.short_names)
                if is_called and "/" not in each.name:
                    return qualified_kind(group, each.kind)
    return None


async def fetch(client: Client, resource: Resource, namespace: str, name: str) -> Manifest | None:
    # A list of one, as the operator's roles have no `get`.
    try:
        found = await _get(
            client, resource.path(namespace), _Items, fieldSelector=f"metadata.name={name}"
        )
    except KubeError as error:
        raise resource.explain(error) from None
    return (
        {"apiVersion": resource.api_version, "kind": resource.kind} | found.items[0]
        if found.items
        else None
    )


async def fetch_scale(client: Client, resource: Resource, namespace: str, name: str) -> Scale:
    try:
        scale = await _get(client, f"{resource.path(namespace)}/{name}/scale", _Scale)
    except KubeError as error:
        raise resource.explain(error) from None
    if len(scale.status.selector) > _LONGEST_SELECTOR:
        raise Unreadable(f"Its selector is over {_LONGEST_SELECTOR} characters long. Shorten it.")
    try:
        return Scale(scale.spec.replicas, parse_selector(scale.status.selector))
    except ValueError as error:
        raise Unreadable(f"Its scale subresource has a bad selector: {error}.") from None


async def _versions(client: Client, group: str) -> list[str]:
    """The preferred one first."""
    if not group:
        return ["v1"]
    try:
        found = await _get(client, f"/apis/{group}", _Group)
    except KubeError as error:
        if has_status(error, HTTPStatus.NOT_FOUND):
            return []
        raise
    versions = (found.preferred_version, *found.versions)
    return list(dict.fromkeys(each.group_version for each in versions))


def _root(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


async def _get(client: Client, path: str, shape: type[T], **params: str) -> T:
    try:
        return json.decode(await client.request("GET", path, params=params), type=shape)
    except DecodeError as error:
        raise TransportError(f"the answer about {path} is garbled: {error}") from None
