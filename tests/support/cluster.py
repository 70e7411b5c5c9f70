"""One test's use of a sandbox: a namespace of its own, and the means to act and to look."""

import asyncio
import itertools
import json
import subprocess
from collections import Counter
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from bufferop.api import names
from bufferop.cluster import well_known
from bufferop.kube.client import JSON_PATCH, MERGE_PATCH
from bufferop.kube.errors import ApiError
from bufferop.sandbox import objects
from bufferop.sandbox.autoscaler import new_node_name
from bufferop.sandbox.cluster import in_background
from bufferop.simulation.autoscaler import Pool, Rules
from tests.support.capacity_buffers import AutoscalerWithBuffers
from tests.support.operator import Operator
from tests.support.specs import ZONE
from tests.support.views import Node, Pod, Role
from tests.support.waiting import eventually
from tests.support.watch import Watch

ROOT = Path(__file__).parents[2]
OPERATOR_USER = f"system:serviceaccount:{names.OPERATOR_NAMESPACE}:{names.OPERATOR}"
LEASE_PATH = f"/apis/coordination.k8s.io/v1/namespaces/{names.OPERATOR_NAMESPACE}/leases/bufferop"
QUICK_RULES = Rules(scan_interval=0.2, unneeded_time=1.5, delay_after_add=1.5)

_serial = itertools.count(1)


def pool(name="general", cpu=12, gpus=0, **fields):
    extended = {"nvidia.com/gpu": str(gpus)} if gpus else {}
    return Pool(name, {"cpu": str(cpu), "memory": f"{4 * cpu}Gi", **extended}, **fields)


async def run_program(*command, stdin=None, check=True, **options):
    options = {"input": stdin, "capture_output": True, "text": True, "timeout": 300} | options
    done = await asyncio.to_thread(subprocess.run, command, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


async def kubectl(plane, *arguments, **options):
    flags = (f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={plane.directory / 'kubectl'}")
    return await run_program(plane.programs / "kubectl", *flags, *arguments, **options)


class Cluster:
    def __init__(self, box, directory, *, quiet=False):
        self._quiet = quiet
        self.plane, self.kubelet = box.plane, box.kubelet
        self.client = box.plane.client
        self.directory = directory
        self.namespace = f"test-{next(_serial)}"
        self.operators = []
        self.created = []
        """Every placeholder that ever existed, in order."""
        self.deleted = []
        """Every pod that has gone, in order."""
        self.most_alive = Counter()
        """By config UID, the most placeholders that ever were alive at once."""
        self.cleanup = AsyncExitStack()
        self.box = box
        self._pods = Watch(self.client, "/api/v1/pods", Pod.of, self._pod_changed)
        self._nodes = Watch(self.client, "/api/v1/nodes", Node.of)
        self._watching = AsyncExitStack()
        self._audit_start = self._audit_log.stat().st_size

    async def __aenter__(self):
        await self._watching.enter_async_context(in_background(self._pods.run(), self._nodes.run()))
        await self.add_namespace(self.namespace)
        await self.watching()
        return self

    async def __aexit__(self, *_):
        for operator in self.operators:
            operator.process.kill()
        if not self._quiet:
            self._describe()
        async with self._watching:
            await self.cleanup.aclose()
            self.kubelet.images.clear()
            await objects.delete_now(self.client, LEASE_PATH)
            await eventually(self.sweep)
        for operator in self.operators:
            assert "Traceback" not in operator.process.log.read_text()

    def _describe(self):
        for operator in self.operators:
            print(f"--- {operator.identity}\n{operator.process.log.read_text()[-8000:]}")
        for node in self.nodes:
            print(f"node {node.name}, usable: {node.usable}")
        for pod in self.all_pods:
            print(f"pod {pod.name} on {pod.node or 'no node'}. {pod.status_message}")

    # Acting

    async def kubectl(self, *arguments, **options):
        return await kubectl(self.plane, "-n", self.namespace, *arguments, **options)

    async def get(self, path):
        return json.loads(await self.client.request("GET", path))

    async def patch(self, path, patch):
        content_type = JSON_PATCH if isinstance(patch, list) else MERGE_PATCH
        return await self.client.request("PATCH", path, patch, content_type=content_type)

    async def create(self, api_version, kind, name, *, cluster_wide=False, metadata=(), **fields):
        """Create an object in the test's namespace, or one that goes when the test ends."""
        metadata = {"name": name, **({} if cluster_wide else {"namespace": self.namespace})} | dict(
            metadata
        )
        manifest = {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}
        created = await objects.create(self.client, manifest)
        if cluster_wide:
            self.cleanup.push_async_callback(self.delete, created)
        return created

    async def delete(self, manifest):
        await objects.delete_now(self.client, objects.path_of(manifest))

    async def delete_pod(self, pod):
        await objects.delete_now(self.client, pod.path)

    async def add_namespace(self, name):
        await objects.create(
            self.client, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        )
        await eventually(lambda: self.get(f"/api/v1/namespaces/{name}/serviceaccounts/default"))

    async def add_nodes(self, count, node_pool=None):
        node_pool = node_pool or pool()
        added = [new_node_name(node_pool.name) for _ in range(count)]
        for name in added:
            await objects.create(self.client, objects.node(node_pool, name))
        await eventually(lambda: set(added) <= {node.name for node in self.nodes})
        return added

    async def add_zones(self, zones, node_pool=None):
        """Add a node in each, and return the zones by node."""
        by_node = dict(zip(await self.add_nodes(len(zones), node_pool), zones, strict=True))
        for node, zone in by_node.items():
            await self.patch(f"/api/v1/nodes/{node}", {"metadata": {"labels": {ZONE: zone}}})
        return by_node

    async def add_class(self, name, value, **fields):
        return await self.create(
            "scheduling.k8s.io/v1", "PriorityClass", name, cluster_wide=True, value=value, **fields
        )

    async def add_quota(self, name, hard, **spec):
        """Return once it has a status. The API server does not enforce it before that."""
        quota = await self.create("v1", "ResourceQuota", name, spec={"hard": hard, **spec})

        async def is_counted():
            return (await self.get(objects.path_of(quota)))["status"]["used"]

        await eventually(is_counted)
        return quota

    async def add_pod(self, name, cpu="1", metadata=(), **spec):
        container = {"name": "app", "image": "app", "resources": {"requests": {"cpu": cpu}}}
        spec = {"containers": [container], **spec}
        return await self.create("v1", "Pod", name, metadata=metadata, spec=spec)

    async def deploy(self, name, replicas, cpu="1", **pod_spec):
        manifest = objects.deployment(self.namespace, name, replicas, {"cpu": cpu}, **pod_spec)
        return await objects.create(self.client, manifest)

    async def scale(self, deployment, replicas):
        await self.patch(objects.path_of(deployment), {"spec": {"replicas": replicas}})

    async def add_config(self, spec, name="buffer"):
        return Config(self, await self.create(names.API_VERSION, well_known.KIND, name, spec=spec))

    async def start_operator(self, *flags, kubeconfig=None, env=None, lead=True):
        kubeconfig = kubeconfig or await self.plane.operator_kubeconfig()
        log = self.directory / f"operator-{len(self.operators)}.log"
        self.operators.append(operator := Operator(kubeconfig, log, flags, env))
        await operator.started()
        return await operator.leading() if lead else operator

    async def start_autoscaler(self, *pools, rules=QUICK_RULES):
        autoscaler = AutoscalerWithBuffers(
            self.client, self.box.cache, pools or [pool()], rules, 0.5
        )
        await self.cleanup.enter_async_context(in_background(autoscaler.run()))
        return autoscaler

    # Looking

    async def watching(self):
        await eventually(lambda: self._pods.is_open and self._nodes.is_open)

    @property
    def nodes(self):
        return list(self._nodes.by_uid.values())

    @property
    def all_pods(self):
        """Those that are terminating too."""
        return list(self._pods.by_uid.values())

    def pod(self, uid):
        return self._pods.by_uid.get(uid)

    def pods(self, role):
        return [pod for pod in self.all_pods if pod.role is role and not pod.terminating]

    def running(self, role):
        return sum(pod.running for pod in self.pods(role))

    def node_counts(self):
        """All nodes and the empty ones, or None while any pod is on its way."""
        if not all(pod.running and not pod.terminating for pod in self.all_pods):
            return None
        used = {pod.node for pod in self.all_pods if pod.role in (Role.WORKLOAD, Role.BUFFER)}
        return len(self.nodes), len(self.nodes) - len(used)

    def writes(self, operator=None, *, dry_runs=False):
        """The operator's writes in this test, from the API server's own audit log."""
        with self._audit_log.open() as log:
            log.seek(self._audit_start)
            entries = [json.loads(line) for line in log if line.endswith("\n")]
        return [
            Write(entry)
            for entry in entries
            if operator is None or operator.identity in entry["userAgent"]
            if dry_runs or "dryRun=" not in entry["requestURI"]
        ]

    @property
    def _audit_log(self):
        return self.plane.directory / "audit.log"

    def _pod_changed(self, old, new):
        if new is None:
            self.deleted.append(old)
        if new is not None and new.is_placeholder:
            if old is None:
                self.created.append(new)
            owner = new.owner_uid
            alive = sum(pod.owner_uid == owner and not pod.terminating for pod in self.all_pods)
            self.most_alive[owner] = max(self.most_alive[owner], alive)

    async def sweep(self):
        kinds = [(names.API_VERSION, well_known.KIND), ("v1", "Pod")]
        kinds[:0] = [
            ("apps/v1", kind) for kind in ("Deployment", "ReplicaSet", "DaemonSet", "StatefulSet")
        ]
        found = False
        for api_version, kind in kinds:
            items = (await self.get(objects.collection_path(api_version, kind)))["items"]
            namespaces = {item["metadata"]["namespace"] for item in items}
            for namespace in namespaces - {names.OPERATOR_NAMESPACE}:
                found = True
                await objects.delete_now(
                    self.client, objects.collection_path(api_version, kind, namespace)
                )
        with suppress(ApiError):
            await self.client.request("DELETE", "/api/v1/nodes")
        return not (found or self.all_pods or self.nodes)


class Write:
    def __init__(self, entry):
        target = entry["objectRef"]
        self.verb = entry["verb"]
        self.resource = "/".join(filter(None, (target["resource"], target.get("subresource"))))
        self.name = target.get("name")
        self.code = entry["responseStatus"].get("code")

    def __repr__(self):
        return f"<{self.verb} {self.resource} {self.name}: {self.code}>"


class Config:
    def __init__(self, cluster, manifest):
        self.manifest = manifest
        self.uid = manifest["metadata"]["uid"]
        self.path = objects.path_of(manifest)
        self._cluster = cluster

    @property
    def pods(self):
        pods = self._cluster.all_pods
        return [pod for pod in pods if pod.owner_uid == self.uid and not pod.terminating]

    async def edit(self, spec):
        await self._cluster.patch(self.path, {"spec": spec})

    async def status(self):
        """The status, once it describes the latest spec."""

        async def current():
            stored = await self._cluster.get(self.path)
            assert stored["status"]["observedGeneration"] == stored["metadata"]["generation"]
            return stored["status"]

        return await eventually(current)

    async def group(self, index=0):
        return (await self.status())["groups"][index]

    async def has(self, kind, reason):
        """Wait until a condition has this reason, and return it."""

        async def condition():
            conditions = (await self.status())["conditions"]
            (found,) = (each for each in conditions if each["type"] == kind)
            assert found["reason"] == reason, found
            return found

        return await eventually(condition)

    async def says(self, kind, reason, words, timeout=60):
        """Wait until a condition has this reason and these words, and return its message."""

        async def message():
            found = {each["type"]: each for each in (await self.status())["conditions"]}[kind]
            assert (found["reason"], words in found["message"]) == (reason, True), found
            return found["message"]

        return await eventually(message, timeout=timeout)

    async def wants(self, size):
        async def sizes():
            group = await self.group()
            return group["wanted"], group["target"], len(self.pods)

        await eventually(sizes, equals=(size, size, size))

    async def filled(self, count):
        """Wait until exactly `count` pods exist, and both they and the status say that they run."""

        async def state():
            groups = (await self.status())["groups"]
            figures = [
                sum(each[name] for each in groups) for name in ("target", "current", "ready")
            ]
            return [*figures, len(self.pods), sum(pod.running for pod in self.pods)]

        await eventually(state, equals=[count] * 5)
        return self.pods

    async def manifests(self):
        return [await self._cluster.get(pod.path) for pod in self.pods]

    async def events(self):
        namespace = self.manifest["metadata"]["namespace"]
        events = (await self._cluster.get(f"/api/v1/namespaces/{namespace}/events"))["items"]
        return [each for each in events if each["involvedObject"].get("uid") == self.uid]
