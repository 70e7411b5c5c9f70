"""A replay server. It is not an API server: it speaks just enough of the protocol to show the
operator a cluster that is too large to run on one machine. Placeholders run as soon as they have no
scheduling gate.
"""

import asyncio
import gzip
import itertools
import json
import time
from collections import deque
from contextlib import suppress

from aiohttp import web

from bufferop.api import install
from bufferop.cluster import pulls, well_known
from bufferop.cluster.node import Node
from bufferop.cluster.scope import Scope
from hack.benchmarks import objects
from hack.benchmarks.population import Population

_HISTORY = 50_000
_PRIORITIES = {each["metadata"]["name"]: each["value"] for each in install.priority_classes()}


def _encode(value):
    return json.dumps(value, separators=(",", ":")).encode()


def _is_pull(pod):
    return pod["metadata"]["labels"].get(well_known.TYPE_LABEL) == well_known.PRE_PULL


def _pulled(pod):
    state = {"waiting": {"reason": pulls.PULLED}}
    names = [each["name"] for each in pod["spec"]["containers"]]
    return {"containerStatuses": [{"name": name, "state": state} for name in names]}


class Resource:
    """Objects of one kind, and their recent events."""

    def __init__(self, items=()):
        self.version = 0
        self.stored = {}
        self.sent = 0
        """The version that the watch has reached."""
        self.lists = 0
        self._events = deque(maxlen=_HISTORY)
        self._expired = False
        self._news = asyncio.Event()
        self._listing = None
        for item in items:
            self.put(item)

    def put(self, item, kind="ADDED"):
        metadata = item["metadata"]
        metadata.setdefault("uid", f"{item['kind']}-{self.version}")
        metadata.setdefault("creationTimestamp", time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
        metadata["resourceVersion"] = str(self.version + 1)
        body = self.stored[metadata["name"]] = _encode(item)
        self.publish(kind, body)
        return body

    def remove(self, name):
        item = json.loads(self.stored[name])
        self.put(item, "DELETED")
        del self.stored[name]

    def publish(self, kind, body):
        self.version += 1
        self._events.append(b'{"type":"%s","object":%s}\n' % (kind.encode(), body))
        self._news.set()

    def expire(self):
        self._expired = True
        self._news.set()

    def snapshot(self):
        return iter(list(self.stored.values()))

    async def get(self, request):
        return await (self._watch if "watch" in request.query else self._list)(request)

    async def _list(self, request):
        if name := request.query.get("fieldSelector", "").partition("metadata.name=")[2]:
            return web.Response(body=b'{"items":[%s]}' % self.stored[name])
        if "continue" not in request.query:
            self._listing = self.version, self.snapshot()
        version, remaining = self._listing
        limit = int(request.query["limit"])
        items = list(itertools.islice(remaining, limit))
        metadata = {"resourceVersion": str(version), "continue": "more" * (len(items) == limit)}
        self.lists += len(items) < limit
        body = b'{"metadata":%s,"items":[%s]}' % (_encode(metadata), b",".join(items))
        if "gzip" not in request.headers.get("Accept-Encoding", ""):
            return web.Response(body=body)
        packed = await asyncio.to_thread(gzip.compress, body, 1)
        return web.Response(body=packed, headers={"Content-Encoding": "gzip"})

    async def _watch(self, request):
        self.sent = int(request.query["resourceVersion"])
        response = web.StreamResponse()
        await response.prepare(request)
        with suppress(TimeoutError, ConnectionError):
            async with asyncio.timeout(int(request.query["timeoutSeconds"])):
                while not self._expired and (behind := self.version - self.sent) <= _HISTORY:
                    if behind:
                        lines = [self._events[index] for index in range(-behind, 0)[:50]]
                        await response.write(b"".join(lines))
                        self.sent += len(lines)
                    else:
                        self._news.clear()
                        await self._news.wait()
                self._expired = False
                await response.write(b'{"type":"ERROR","object":{"code":410}}\n')
        return response


class Pods(Resource):
    def __init__(self, population):
        super().__init__()
        self.population = population
        self._churn = population.churn()

    def snapshot(self):
        generations = enumerate(self.population.generations[:])
        workloads = (self.population.render(slot, each, 1) for slot, each in generations)
        return itertools.chain(workloads, super().snapshot())

    def churn(self, events):
        for kind, slot, generation, bound in itertools.islice(self._churn, events):
            self.publish(
                kind, self.population.render(slot, generation, self.version + 1, bound=bound)
            )


class Replay:
    def __init__(self, pods, nodes, configs):
        self.pods = Pods(Population(pods, nodes))
        self.nodes = Resource(map(objects.node, range(nodes)))
        self.configs = Resource(configs)
        self.statuses = {}
        self.renewals = []
        self.created = asyncio.Queue()
        """The time at which each placeholder's creation was asked for."""
        apps = range(pods // objects.REPLICAS)
        self._others = {
            "priorityclasses": Resource(install.priority_classes()),
            "deployments": Resource(objects.workload(app) for app in apps if app % 10),
            "statefulsets": Resource(objects.workload(app) for app in apps if not app % 10),
            "resourcequotas": Resource(),
            "limitranges": Resource(),
            "podtemplates": Resource(),
            "capacitybuffers": Resource(),
        }
        self._lease = None
        self._places = {}
        described = (objects.node(index)["metadata"] for index in range(nodes))
        self._next_node = itertools.cycle([Node("", m["name"], m["labels"], {}) for m in described])

    def application(self):
        def always(answer):
            async def handler(_):
                return web.json_response(answer)

            return handler

        app = web.Application(client_max_size=3 * 2**20)
        app.add_routes(
            [
                web.get("/version", always({})),
                web.get("/apis/{group}/{version}", always({})),
                web.post("/{_:.*}/selfsubjectaccessreviews", always({"status": {"allowed": True}})),
                web.post("/{_:.*}/events", always({})),
                web.route("*", "/apis/coordination.k8s.io/{_:.*}", self._use_lease),
                web.get("/api/v1/pods", self.pods.get),
                web.get("/api/v1/nodes", self.nodes.get),
                *(web.get(f"/{{_:.*}}/{name}", each.get) for name, each in self._others.items()),
                web.get("/{_:.*}/bufferconfigs", self.configs.get),
                web.patch("/{_:.*}/bufferconfigs/{name}/status", self._write_status),
                web.patch("/{_:.*}/{kind:podtemplates|capacitybuffers}/{name}", self._apply),
                web.post("/api/v1/namespaces/{_}/pods", self._create_pod),
                web.route("*", "/api/v1/namespaces/{_}/pods/{name}", self._use_pod),
            ]
        )
        return app

    async def _use_lease(self, request):
        if request.method != "GET" and "dryRun" not in request.query:
            self._lease = await request.read()
            self.renewals.append(time.monotonic())
        if request.method == "GET" and self._lease is None:
            raise web.HTTPNotFound
        return web.Response(body=self._lease or b"{}")

    async def _write_status(self, request):
        name = request.match_info["name"]
        self.statuses[name] = (await request.json())[-1]["value"]
        config = json.loads(self.configs.stored[name]) | {"status": self.statuses[name]}
        return web.Response(body=self.configs.put(config, "MODIFIED"))

    async def _apply(self, request):
        """A CapacityBuffer is taken up at once."""
        item = await request.json()
        if item["kind"] == "CapacityBuffer":
            taken_up = ("ReadyForProvisioning", "Provisioning")
            conditions = [{"type": each, "status": "True"} for each in taken_up]
            item["status"] = item["spec"] | {"conditions": conditions}
        item["metadata"]["uid"] = item["metadata"]["name"]
        return web.Response(body=self._others[request.match_info["kind"]].put(item, "MODIFIED"))

    async def _create_pod(self, request):
        asked_at, pod = time.perf_counter(), await request.json()
        pod["spec"]["priority"] = _PRIORITIES.get(pod["spec"].get("priorityClassName"), 0)
        if "dryRun" in request.query:
            pod["metadata"] = {"name": "dry-run", "uid": "dry-run"} | pod["metadata"]
            return web.json_response(pod)
        if not _is_pull(pod):
            self.created.put_nowait(asked_at)
        scope = Scope.of(pod["spec"])
        self._places[pod["metadata"]["name"]] = scope.pinned_node or self._node_for(scope)
        reply = self.pods.put(pod)
        if not pod["spec"].get("schedulingGates"):
            self._start(pod)
        return web.Response(body=reply, status=201)

    def _start(self, pod):
        pod["spec"]["nodeName"] = self._places.pop(pod["metadata"]["name"])
        self.pods.put(pod, "MODIFIED")
        self.pods.put(
            pod | {"status": _pulled(pod) if _is_pull(pod) else {"phase": "Running"}}, "MODIFIED"
        )

    async def _use_pod(self, request):
        if (body := self.pods.stored.get(name := request.match_info["name"])) is None:
            raise web.HTTPNotFound
        if request.method == "DELETE":
            self.pods.remove(name)
        elif request.method == "PATCH" and (pod := json.loads(body))["spec"].pop(
            "schedulingGates", 0
        ):
            body = self.pods.put(pod, "MODIFIED")
            self._start(pod)
        return web.Response(body=body)

    def _node_for(self, scope):
        for node in itertools.islice(self._next_node, len(self.nodes.stored)):
            if scope.selects(node):
                return node.name
        raise web.HTTPForbidden(text="no node matches")
