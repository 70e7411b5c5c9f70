"""How many real pods Karpenter evicts while a load grows slowly beside a large spare node."""

import asyncio
import io
import tempfile
from contextlib import AsyncExitStack, redirect_stdout
from pathlib import Path

from bufferop.sandbox.binaries import NEWEST
from hack.benchmarks.measure import print_table
from tests.support import specs
from tests.support.cluster import Cluster
from tests.support.fixtures import installed_sandbox
from tests.support.karpenter import in_pool, karpenter, node_pool
from tests.support.views import Role
from tests.support.waiting import eventually

PODS, ADDED, SECONDS_APART, SECONDS_AFTER = 5, 3, 40, 240
CPU = "3"

_SPARE = specs.anchors(count=specs.absolute(1))
SETTINGS = {
    "A spare, and the default NodePool": ({}, _SPARE),
    "A spare, and WhenEmpty": ({"disruption": {"consolidationPolicy": "WhenEmpty"}}, _SPARE),
    "5 buffer pods, and the default NodePool": ({}, specs.fixed(5, {"cpu": CPU})),
}


async def run():
    """Each setting has a NodePool of its own, under one Karpenter."""
    names = {title: f"pool-{index}" for index, title in enumerate(SETTINGS)}
    async with AsyncExitStack() as stack:
        # A Cluster prints its state when it ends, which is for a test that fails.
        stack.enter_context(redirect_stdout(io.StringIO()))
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        box = await installed_sandbox(stack, NEWEST, directory)
        cluster = await stack.enter_async_context(Cluster(box, directory))
        pools = [node_pool(names[title], **pool) for title, (pool, _) in SETTINGS.items()]
        autoscaler = await stack.enter_async_context(karpenter(box.plane, *pools))
        await cluster.start_operator()
        evicted = await asyncio.gather(
            *(_grow(cluster, names[title], spec) for title, (_, spec) in SETTINGS.items())
        )
        rows = [
            [title, str(count), str(len(autoscaler.launched(name))), str(autoscaler.sizes(name))]
            for (title, name), count in zip(names.items(), evicted, strict=True)
        ]
    heading = ["NodePool", "Evictions", "Nodes launched", "Cores at the end"]
    print_table(f"{PODS} pods, and then {ADDED} more, {SECONDS_APART} s apart", heading, *rows)


async def _grow(cluster, pool, spec):
    def pods():
        return [pod for pod in cluster.pods(Role.WORKLOAD) if pod.labels["app"] == pool]

    web = await cluster.deploy(pool, PODS, cpu=CPU, **in_pool(pool))
    await eventually(lambda: sum(pod.running for pod in pods()), equals=PODS, timeout=180)
    spec = spec | {"placeholderPod": spec.get("placeholderPod", {}) | in_pool(pool)}
    config = await cluster.add_config(spec, pool)
    await eventually(lambda: config.pods and all(pod.running for pod in config.pods), timeout=180)
    for added in range(1, ADDED + 1):
        await cluster.scale(web, PODS + added)
        await asyncio.sleep(SECONDS_APART if added < ADDED else SECONDS_AFTER)
    return sum(pod.labels.get("app") == pool for pod in cluster.deleted)
