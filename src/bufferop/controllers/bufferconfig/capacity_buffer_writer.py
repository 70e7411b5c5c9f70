"""Writing one config's CapacityBuffers and PodTemplates.

Each write is a server-side apply of the whole object, so repeating one does no harm. It deletes
only by UID, and only what the config owns.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus

from msgspec import DecodeError, Struct, json

from bufferop.api import names
from bufferop.cache.cluster_cache import ClusterCache
from bufferop.cluster.capacity_buffer import CapacityBuffer, PodTemplate
from bufferop.controllers.pod_api import WRITE_TIMEOUT, is_refusal
from bufferop.controllers.result import Lane, Result
from bufferop.kube.client import APPLY_PATCH, Client
from bufferop.kube.errors import KubeError, has_status
from bufferop.planning.diff.virtual import manifests
from bufferop.planning.finding import quote
from bufferop.planning.plan import Plan
from bufferop.planning.templates.template import Manifest
from bufferop.runtime.clock import monotonic

# A write is not repeated for this long, so that the watch can show it. That also bounds the rate at
# which we contend with whatever else changes the object.
_SEEN_WITHIN = 5.0
_APPLY = {"fieldManager": names.OPERATOR, "force": "true"}
_TEMPLATES = ("/api/v1", "podtemplates")
# No write would help: those releases look for the PodTemplate in the buffer's namespace too.
_CLUSTER_SCOPED = (
    "The CapacityBuffer CRD is cluster-scoped, as in Cluster Autoscaler 1.34.0 and 1.34.1, so a"
    " buffer cannot name a PodTemplate. Delete the CRD and install that of 1.34.2 or later, or set"
    " bufferPods.backend to pods."
)

_Writes = dict[str, tuple[object, Callable[[str], Awaitable[None]]]]
"""By path: what is written there, and how."""


class _Resource(Struct):
    name: str
    namespaced: bool


class _Discovery(Struct):
    resources: list[_Resource]


class CapacityBufferWriter:
    def __init__(self, client: Client, cache: ClusterCache) -> None:
        self._client = client
        self._cache = cache
        self._refusal: str | None = None
        self._lane = Lane()
        self._written: dict[str, tuple[object, float]] = {}
        """By path, what was last written there, and when."""

    @property
    def problem(self) -> str | None:
        """Why the objects cannot be written, and what to do."""
        return self._cache.capacity_buffers_problem or self._refusal

    def write(self, plan: Plan, any_user: bool, result: Result) -> None:
        self._written = {
            k: v for k, v in self._written.items() if monotonic() < v[1] + _SEEN_WITHIN
        }
        if not (writes := self._writes(plan, any_user)):
            self._refusal = None
            return
        result.again_in.append(_SEEN_WITHIN)
        due = {k: v for k, v in writes.items() if self._written.get(k, [None])[0] != v[0]}
        if due and not self._cache.capacity_buffers_problem and result.may_use(self._lane):
            result.send(self._lane, partial(self._send, due))

    async def _send(self, writes: _Writes) -> bool:
        try:
            for path, (what, write) in writes.items():
                await write(path)
                self._written[path] = what, monotonic()
        except KubeError as error:
            if has_status(error, HTTPStatus.NOT_FOUND) and await self._is_cluster_scoped():
                self._refusal = _CLUSTER_SCOPED
            elif is_refusal(error):
                self._refusal = f"The API server says: {quote(str(error))} Remove that cause."
            raise
        self._refusal = None
        return False

    async def _is_cluster_scoped(self) -> bool:
        root, _, plural = self._cache.capacity_buffers.path.rpartition("/")
        try:
            served = json.decode(await self._client.request("GET", root), type=_Discovery)
        except (KubeError, DecodeError):
            return False
        return _Resource(plural, namespaced=False) in served.resources

    def _writes(self, plan: Plan, any_user: bool) -> _Writes:
        """In order: a template before the buffer that names it, and deletions last."""
        writes: _Writes = {}
        root, _, plural = self._cache.capacity_buffers.path.rpartition("/")
        for each in plan.groups.values():
            if (virtual := each.virtual) and (virtual.writes_template or virtual.writes_buffer):
                pod_template, buffer = manifests(virtual, each.group.template, any_user)
                buffer["apiVersion"] = root.removeprefix("/apis/")
                place = buffer["metadata"]["namespace"], virtual.name
                if virtual.writes_template:
                    put = partial(self._put, pod_template)
                    writes[_path(*_TEMPLATES, *place)] = pod_template, put
                if virtual.writes_buffer:
                    writes[_path(root, plural, *place)] = buffer["spec"], partial(self._put, buffer)
        for old in plan.unused_objects:
            kind = (root, plural) if isinstance(old, CapacityBuffer) else _TEMPLATES
            writes[_path(*kind, old.namespace, old.name)] = old.uid, partial(self._delete, old)
        return writes

    async def _put(self, manifest: Manifest, path: str) -> None:
        await self._client.request(
            "PATCH", path, manifest, params=_APPLY, content_type=APPLY_PATCH, timeout=WRITE_TIMEOUT
        )

    async def _delete(self, old: CapacityBuffer | PodTemplate, path: str) -> None:
        try:
            options = {"preconditions": {"uid": old.uid}}
            await self._client.request("DELETE", path, options, timeout=WRITE_TIMEOUT)
        except KubeError as error:
            if not has_status(error, HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise


def _path(root: str, plural: str, namespace: str, name: str) -> str:
    return f"{root}/namespaces/{namespace}/{plural}/{name}"
