"""An API server in memory, which stands in for the operator's client on virtual time.

It lists, watches, gets, creates, deletes and applies JSON patches. It does not page or validate.
"""

import asyncio
import copy
import json
import math
import re
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from bufferop.kube.errors import ApiError, TransportError
from tests.support.virtual_time import now

# Each way. Without it, a hot loop of requests would stop the clock and hang the test.
LATENCY = 0.005

_PATH = re.compile(
    r"/(?:api/v1|apis/[^/]+/[^/]+)(?:/namespaces/(?P<namespace>[^/]+))?"
    r"/(?P<resource>[^/]+)(?:/(?P<name>[^/]+))?(?:/status|/scale)?"
)


@dataclass
class Request:
    time: float
    verb: str
    resource: str
    namespace: str | None
    name: str | None
    body: object
    params: dict

    @property
    def call(self):
        """As in "create pods" or "patch bufferconfigs"."""
        return f"{self.verb} {self.resource}"


@dataclass
class _Fault:
    call: str
    answer: object
    left: float


def api_error(code, message, retry_after=0):
    status = {"kind": "Status", "code": code, "message": message}
    status["details"] = {"retryAfterSeconds": retry_after}
    return ApiError.from_body(json.dumps(status).encode(), code)


class ApiServer:
    def __init__(self):
        self.requests = []
        """All that the operator asked for but watches, refused requests included."""
        self.watching = Counter()
        """The open watches, by resource."""
        self.observers = []
        """Each is told the event's type, the resource and the object, after every write."""
        self._discovery = {}
        self._objects = defaultdict(dict)
        self._history = defaultdict(list)
        self._changed = defaultdict(asyncio.Event)
        self._version = 1
        self._compacted = defaultdict(int)
        self._faults = []
        self._stalled, self._broken = set(), set()

    # The store, as the test and the cluster's other components use it

    def define(self, group, kind, *, scalable=True):
        """Announce a custom resource."""
        version, plural = {"groupVersion": f"{group}/v1"}, f"{kind.lower()}s"
        served = [{"name": plural, "kind": kind, "namespaced": True}]
        served += [{"name": f"{plural}/scale", "kind": "Scale", "namespaced": True}] * scalable
        self._discovery[f"/apis/{group}"] = {
            "name": group,
            "preferredVersion": version,
            "versions": [version],
        }
        self._discovery[f"/apis/{group}/v1"] = {"resources": served}

    def objects(self, resource):
        return list(self._objects[resource].values())

    def get(self, resource, uid):
        return self._objects[resource][uid]

    def create(self, resource, manifest):
        manifest = copy.deepcopy(manifest)
        created = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        uid = f"uid-{self._version}"
        manifest["metadata"] |= {"uid": uid, "creationTimestamp": created, "generation": 1}
        if resource == "pods":
            self._admit(manifest)
        return self._store("ADDED", resource, manifest)

    def update(self, resource, uid, merge_patch):
        old = self.get(resource, uid)
        new = _merged(copy.deepcopy(old), merge_patch)
        if new == old:
            return old
        is_binding = "nodeName" in merge_patch.get("spec", ())
        new["metadata"]["generation"] += new.get("spec") != old.get("spec") and not is_binding
        return self._store("MODIFIED", resource, new)

    def delete(self, resource, uid):
        self._store("DELETED", resource, self.get(resource, uid))
        return self._objects[resource].pop(uid)

    async def changed(self, resource):
        await self._changed[resource].wait()

    # Faults

    def inject(self, call, answer, times=math.inf):
        """Have `await answer(request, serve)` reply to a call. `serve()` gives the usual reply."""
        self._faults.append(_Fault(call, answer, times))

    def stall_watch(self, resource):
        """Hold back events on a watch that seems healthy."""
        self._stalled.add(resource)

    def break_watch(self, resource):
        """Drop the watch, and refuse to open another."""
        self._broken.add(resource)
        self._wake(resource)

    def compact(self, resource):
        """Forget the events so far, so that a watch which has not had them must list again."""
        self._compacted[resource] = self._version

    def heal(self):
        self._faults, self._stalled, self._broken = [], set(), set()
        for resource in list(self._changed):
            self._wake(resource)

    # The client's methods

    async def request(self, method, path, body=None, *, params=None, timeout=10.0, **_):
        if not _PATH.fullmatch(path):
            await asyncio.sleep(2 * LATENCY)
            if path not in self._discovery:
                raise api_error(404, "the server could not find the requested resource")
            return json.dumps(self._discovery[path]).encode()
        target = _PATH.fullmatch(path).groupdict()
        verbs = {"POST": "create", "GET": "get" if target["name"] else "list"}
        verb = verbs.get(method, method.lower())
        verb = "dry-run" if "dryRun" in (params or ()) else verb
        body = json.loads(json.dumps(body))
        request = Request(now(), verb, body=body, params=dict(params or {}), **target)
        self.requests.append(request)
        try:
            async with asyncio.timeout(timeout):
                await asyncio.sleep(LATENCY)
                answer = await self._answer(request)
                reply = json.dumps(_scale(answer) if path.endswith("/scale") else answer).encode()
                await asyncio.sleep(LATENCY)
                return reply
        except TimeoutError:
            raise TransportError("no answer in time") from None

    @asynccontextmanager
    async def stream(self, path, params, timeout):
        resource = _PATH.fullmatch(path)["resource"]
        await asyncio.sleep(LATENCY)
        if resource in self._broken:
            raise TransportError("cannot connect", sent=False)
        ends = now() + int(params["timeoutSeconds"])
        self.watching[resource] += 1
        try:
            yield self._events(resource, int(params["resourceVersion"]), ends)
        finally:
            self.watching[resource] -= 1

    async def _events(self, resource, seen, ends):
        while now() < ends - LATENCY:
            if resource in self._broken:
                raise TransportError("lost the connection")
            unseen = [each for each in self._history[resource] if each[0] > seen]
            if resource in self._stalled or not unseen:
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(ends):
                        await self.changed(resource)
            elif unseen[0][0] <= self._compacted[resource]:
                yield _line("ERROR", {"kind": "Status", "code": 410, "reason": "Expired"})
                return
            else:
                seen = unseen[-1][0]
                await asyncio.sleep(2 * LATENCY)
                yield b"".join(line for _, line in unseen)

    async def _answer(self, request):
        for fault in self._faults:
            if fault.call == request.call and fault.left:
                fault.left -= 1
                return await fault.answer(request, lambda: self._serve(request))
        return self._serve(request)

    def _serve(self, request):
        if request.verb == "dry-run":
            request.body["metadata"].setdefault("name", "generated")
            request.body["metadata"]["uid"] = "dry-run"
            self._admit(request.body)
            return request.body
        if request.verb == "create":
            pods = self.objects("pods") if request.resource == "pods" else ()
            if any(each["metadata"]["name"] == request.body["metadata"]["name"] for each in pods):
                raise api_error(409, "it exists already")
            return self.create(request.resource, request.body)
        by_name = re.fullmatch(r"metadata\.name=(.+)", request.params.get("fieldSelector", ""))
        name = by_name[1] if by_name else request.name
        found = [
            each
            for each in self.objects(request.resource)
            if request.namespace in (None, each["metadata"].get("namespace"))
            if name in (None, each["metadata"]["name"])
        ]
        if request.verb == "list":
            return {"metadata": {"resourceVersion": str(self._version)}, "items": found}
        if not found:
            raise api_error(404, f'{request.resource} "{name}" not found')
        (manifest,) = found
        uid = manifest["metadata"]["uid"]
        if request.verb == "delete":
            if request.body.get("preconditions", {}).get("uid", uid) != uid:
                raise api_error(409, "the UID in the precondition does not match")
            return self.delete(request.resource, uid)
        if request.verb == "patch" and request.resource == "pods":
            lifted = [each["name"] for each in request.body["spec"]["schedulingGates"]]
            gates = [
                e for e in manifest["spec"].get("schedulingGates", ()) if e["name"] not in lifted
            ]
            return self.update("pods", uid, {"spec": {"schedulingGates": gates or None}})
        if request.verb == "patch":
            return self._store("MODIFIED", request.resource, _patched(manifest, request.body))
        assert request.verb == "get", request
        return manifest

    def _admit(self, pod):
        spec = pod["spec"]
        for each in self.objects("priorityclasses"):
            if each["metadata"]["name"] == spec.get("priorityClassName"):
                spec["priority"] = each["value"]
                spec["preemptionPolicy"] = each.get("preemptionPolicy", "PreemptLowerPriority")
        pod["status"] = {"phase": "Pending"}

    def _store(self, event_type, resource, manifest):
        self._version += 1
        manifest = _merged(manifest, {"metadata": {"resourceVersion": str(self._version)}})
        self._objects[resource][manifest["metadata"]["uid"]] = manifest
        self._history[resource].append((self._version, _line(event_type, manifest)))
        self._wake(resource)
        for observer in self.observers:
            observer(event_type, resource, manifest)
        return manifest

    def _wake(self, resource):
        self._changed.pop(resource, asyncio.Event()).set()


def _scale(manifest):
    return {
        "spec": {"replicas": manifest["spec"]["replicas"]},
        "status": manifest.get("status", {}),
    }


def _line(event_type, manifest):
    return json.dumps({"type": event_type, "object": manifest}).encode() + b"\n"


def _merged(target, patch):
    if not (isinstance(patch, dict) and isinstance(target, dict)):
        return patch
    merged = target | {key: _merged(target.get(key, {}), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


def _patched(manifest, operations):
    manifest = copy.deepcopy(manifest)
    for operation in operations:
        *parents, key = operation["path"].split("/")[1:]
        parent = manifest
        for each in parents:
            parent = parent[each]
        if operation["op"] != "test":
            parent[key] = operation["value"]
        elif parent[key] != operation["value"]:
            raise api_error(422, "the patch's test failed")
    return manifest
