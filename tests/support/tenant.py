"""A namespace in any cluster, used through the API alone. Nothing outside it is changed."""

import json
import secrets
from contextlib import AsyncExitStack
from functools import partial

from bufferop.api import names
from bufferop.cluster import well_known
from bufferop.kube.client import MERGE_PATCH
from bufferop.sandbox import objects
from bufferop.sandbox.cluster import in_background
from tests.support.views import Pod, Role
from tests.support.waiting import eventually
from tests.support.watch import Watch

# A real node may have to pull an image first.
patiently = partial(eventually, timeout=300, pause=0.25)

SMALL = {"cpu": "10m", "memory": "16Mi"}
NO_IMAGE = "registry.k8s.io/pause:no-such-tag"


class Tenant:
    def __init__(self, client):
        self.client = client
        self.namespace = f"bufferop-e2e-{secrets.token_hex(4)}"
        self.history = {}
        """By UID, every pod that the namespace has had, as it was last seen."""
        self._path = f"/api/v1/namespaces/{self.namespace}"
        self._watch = Watch(client, f"{self._path}/pods", self._remember)
        self._watching = AsyncExitStack()

    async def __aenter__(self):
        await self.client.request(
            "POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}}
        )
        await patiently(lambda: self.get(f"{self._path}/serviceaccounts/default"))
        await self._watching.enter_async_context(in_background(self._watch.run()))
        await patiently(lambda: self._watch.is_open)
        return self

    async def __aexit__(self, *_):
        try:
            # A namespace takes its time to go, and the next test needs the room at once.
            for kind in (("apps/v1", "Deployment"), (names.API_VERSION, well_known.KIND)):
                await self.client.request("DELETE", objects.collection_path(*kind, self.namespace))
            await patiently(lambda: self._watch.by_uid, equals={})
        finally:
            await self._watching.aclose()
            await self.client.request("DELETE", self._path)

    def _remember(self, pod):
        self.history[pod["metadata"]["uid"]] = pod

    def ever(self, role):
        return [pod for pod in self.history.values() if Pod.of(pod).role is role]

    async def get(self, path, **params):
        return json.loads(await self.client.request("GET", path, params=params))

    async def patch(self, path, patch):
        await self.client.request("PATCH", path, patch, content_type=MERGE_PATCH)

    async def add_config(self, spec):
        """Create a BufferConfig, and return its path."""
        metadata = {"name": "buffer", "namespace": self.namespace}
        kind = {"apiVersion": names.API_VERSION, "kind": well_known.KIND}
        created = await objects.create(self.client, kind | {"metadata": metadata, "spec": spec})
        return objects.path_of(created)

    async def pods(self, selector=""):
        found = (await self.get(f"{self._path}/pods", labelSelector=selector))["items"]
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    async def phases(self, selector=well_known.PLACEHOLDER_LABEL):
        return sorted(pod["status"]["phase"] for pod in await self.pods(selector))

    async def events(self, reason):
        selector = f"reason={reason}"
        return (await self.get(f"{self._path}/events", fieldSelector=selector))["items"]

    async def deploy(self, replicas, requests, image=names.PAUSE_IMAGE, **pod_spec):
        app = objects.deployment(self.namespace, "app", replicas, requests, **pod_spec)
        app["spec"]["template"]["spec"]["containers"][0]["image"] = image
        return await objects.create(self.client, app)

    async def runs(self, replicas):
        """Wait until the application's containers run. None of its pods may have failed."""

        async def ready():
            pods = await self.pods("app")
            statuses = [each for pod in pods for each in pod["status"].get("containerStatuses", ())]
            return (
                sum(each["ready"] and "running" in each["state"] for each in statuses) == replicas
            )

        await patiently(ready)
        outcomes = [pod["status"].get("reason") for pod in self.ever(Role.WORKLOAD)]
        assert outcomes == [None] * replicas
        return await self.pods("app")

    async def delete_pod(self, pod):
        await self.client.request("DELETE", f"{self._path}/pods/{pod['metadata']['name']}")

    async def reports(self, config, condition, reason):
        """Wait until the status gives this reason for the latest spec, and return the status."""

        async def status():
            stored = await self.get(config)
            assert stored["status"]["observedGeneration"] == stored["metadata"]["generation"]
            reasons = {each["type"]: each["reason"] for each in stored["status"]["conditions"]}
            assert reasons[condition] == reason, stored["status"]["conditions"]
            return stored["status"]

        return await patiently(status)

    async def filled(self, config, count):
        """Wait until the status says so and exactly `count` placeholders run, and return them."""
        await self.reports(config, "Ready", "Filled")
        await patiently(self.phases, equals=["Running"] * count)
        return await self.pods(well_known.PLACEHOLDER_LABEL)


def uids(pods):
    return {pod["metadata"]["uid"] for pod in pods}


def nodes_of(pods):
    return {pod["spec"].get("nodeName") for pod in pods}


def on(node):
    return {"kubernetes.io/hostname": node}
