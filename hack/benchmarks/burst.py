"""The time until the last pod of a burst is bound, on nodes that a buffer fills exactly.

The ways to hold the room take turns on one control plane. Its scheduler has the default limits on
its requests, as in a real cluster. The pods of a burst come at once, from one ReplicaSet.
With REAL_CA and CA_SOURCE, CapacityBuffers take turns too.
"""

import asyncio
import json
import os
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from pathlib import Path

from bufferop.cluster import well_known
from bufferop.sandbox import objects
from bufferop.sandbox.binaries import NEWEST
from hack.benchmarks.measure import print_table
from tests.support import specs
from tests.support.capacity_buffers import API_VERSION
from tests.support.cluster import OPERATOR_USER, Cluster, pool
from tests.support.cluster_autoscaler import (
    CAPACITY_BUFFER_CRD,
    CAPACITY_BUFFER_FLAGS,
    cluster_autoscaler,
    install_crd,
)
from tests.support.fixtures import installed_sandbox
from tests.support.views import Role
from tests.support.waiting import eventually

SIZES = (20, 100)
ROUNDS = 5
PODS_PER_NODE = 10
SHAPE = {"cpu": "1"}
# Time for all replacements, and for the status to settle.
AFTERMATH = 4.0

_WRITES = ["create", "update", "patch", "delete"]
_AUDITED = [{"resources": ["pods", "pods/*"]}, {"group": well_known.GROUP}]


class Placeholders:
    name = "bufferop"
    backend = None

    async def fill(self, cluster, size):
        spec = specs.with_pods(specs.fixed(size, SHAPE), backend=self.backend)
        config = await cluster.add_config(spec)
        await config.has("Ready", "Filled")

    def count(self, cluster):
        return len(cluster.pods(Role.BUFFER))


class VirtualPods(Placeholders):
    name = "bufferop, `backend: capacityBuffer`"
    backend = "capacityBuffer"


class PlainCapacityBuffer(Placeholders):
    name = "A plain CapacityBuffer"

    async def fill(self, cluster, size):
        template = objects.deployment(cluster.namespace, "room", 0, SHAPE)["spec"]["template"]
        await cluster.create("v1", "PodTemplate", "room", template=template)
        spec = {"podTemplateRef": {"name": "room"}, "replicas": size}
        made = await cluster.create(API_VERSION, "CapacityBuffer", "room", spec=spec)

        async def accepted():
            return (await cluster.get(objects.path_of(made)))["status"]["replicas"]

        await eventually(accepted, equals=size)


class PauseDeployment:
    name = "A pause Deployment"

    async def fill(self, cluster, size):
        pod = {"priorityClassName": "buffer-priority-low", "terminationGracePeriodSeconds": 0}
        await cluster.deploy("pause", size, **pod)
        await eventually(lambda: cluster.running(Role.WORKLOAD), equals=size)

    def count(self, cluster):
        return sum(pod.labels.get("app") == "pause" for pod in cluster.pods(Role.WORKLOAD))


async def take_turn(cluster, holder, size):
    """Return the seconds until all are bound and then until all are replaced, and the writes."""
    await cluster.add_nodes(size // PODS_PER_NODE, pool(cpu=PODS_PER_NODE))
    web = await cluster.deploy("web", 0)
    await holder.fill(cluster, size)
    await asyncio.sleep(AFTERMATH)  # The scheduler's allowance of requests is full again.
    held, log = holder.count(cluster), cluster.plane.directory / "audit.log"
    offset = log.stat().st_size

    def bound():
        return sum(pod.labels.get("app") == "web" and bool(pod.node) for pod in cluster.all_pods)

    started = time.perf_counter()
    await cluster.scale(web, size)
    await eventually(bound, equals=size, pause=0.01)
    ended = time.perf_counter()
    await eventually(lambda: holder.count(cluster), equals=held, pause=0.01)
    replaced = time.perf_counter()
    await asyncio.sleep(AFTERMATH)
    writes = _writes_since(log, offset)
    await eventually(cluster.sweep)
    for kind in ((API_VERSION, "CapacityBuffer"), ("v1", "PodTemplate")):
        await objects.delete_now(cluster.client, objects.collection_path(*kind, cluster.namespace))
    return ended - started, replaced - ended, writes["pods"], writes["status"]


def _writes_since(log, offset):
    writes = Counter()
    with log.open() as lines:
        lines.seek(offset)
        for entry in (json.loads(line) for line in lines if line.endswith("\n")):
            resource, user = entry["objectRef"]["resource"], entry["user"]["username"]
            writes["pods"] += resource == "pods" and "dryRun" not in entry["requestURI"]
            writes["status"] += resource == "bufferconfigs" and user == OPERATOR_USER
    return writes


async def run():
    async with AsyncExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        audit = [{"level": "Metadata", "verbs": _WRITES, "resources": _AUDITED}]
        box = await installed_sandbox(stack, NEWEST, directory, audit=audit)
        box.plane.processes["kube-scheduler"].kill()
        box.plane.start_scheduler("--kube-api-qps=50", "--kube-api-burst=100")
        cluster = await stack.enter_async_context(Cluster(box, directory, quiet=True))
        holders = [Placeholders(), PauseDeployment()]
        if "REAL_CA" in os.environ:
            holders += [VirtualPods(), PlainCapacityBuffer()]
            await install_crd(box.plane, CAPACITY_BUFFER_CRD)
            # Its pool cannot grow, so that every turn is on the same nodes.
            fixed = pool("other", max_size=0)
            await stack.enter_async_context(
                cluster_autoscaler(box.plane, fixed, flags=CAPACITY_BUFFER_FLAGS)
            )
        await cluster.start_operator()
        for size in SIZES:
            turns = defaultdict(list)
            for holder in holders * ROUNDS:
                turns[holder.name].append(await take_turn(cluster, holder, size))
            print_table(
                f"Kubernetes {NEWEST}, a burst of {size} pods, median of {ROUNDS} (and the worst)",
                ("", "All bound (s)", "All replaced (s later)", "Pod writes", "Status writes"),
                *((name, *map(_summary, zip(*each, strict=True))) for name, each in turns.items()),
            )


def _summary(values):
    digits = 2 if isinstance(values[0], float) else 0
    return f"{statistics.median(values):.{digits}f} ({max(values):.{digits}f})"
