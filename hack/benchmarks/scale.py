"""bufferop at Kubernetes' own limits, against the replay server."""

import asyncio
import itertools
import json
import random
import ssl
import statistics
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import trustme
from aiohttp import web

from bufferop.api import names
from bufferop.cluster import well_known
from bufferop.sandbox.cluster import in_background
from bufferop.sandbox.control_plane import write_kubeconfig
from bufferop.sandbox.processes import LOOPBACK, Process
from hack.benchmarks import objects
from hack.benchmarks.measure import cpu_seconds, memory_mib, p99, print_table
from hack.benchmarks.replay import Replay
from tests.support import specs
from tests.support.waiting import eventually

SIZES = (1_500, 15_000, 150_000)
PODS_PER_NODE = 30
CONFIGS = 100
EVENTS_PER_SECOND = 500
STEADY_SECONDS = 60
DELETIONS = 200
SOAK_EVENTS = 6_000_000


def configs():
    """Half are auto, a fifth have spare nodes, and a quarter span the whole cluster.

    A tenth each are sized by zone, pre-pull an image, fill their spare nodes, or follow a workload
    that spreads over zones, one to a node.
    """
    for index in range(CONFIGS):
        selector = {} if index % 4 == 3 else {"node-pool": f"pool-{index % objects.POOLS}"}
        # A toleration of its own gives each config a scope of its own.
        pod = {"nodeSelector": selector, "tolerations": [{"key": f"team-{index}"}]}
        spec = (
            specs.auto(number=10, cap=10, control={}, **pod)
            if index % 2
            else specs.fixed(10, **pod)
        )
        if index % 5 == 0:
            spec["nodeBuffer"] = {"count": specs.percentage(10), "max": 1}
        if index % 10 == 0:
            spec["nodeBuffer"]["fill"] = True
        elif index % 10 == 1:
            spec["bufferPods"] |= {"number": 3, "max": 3, "per": {"topologyKey": objects.ZONE}}
        elif index % 10 == 2:
            spec["placeholderPod"]["prePull"] = {"images": ["example.com/model:1"]}
        elif index % 10 == 7:
            app = 3 + 4 * (index // 10)
            workload = {"name": f"app-{app}", "namespace": objects.namespace_of(app)}
            spec["bufferPods"] = {"number": 10, "workload": workload}
        metadata = {"name": f"config-{index}", "namespace": "buffers", "generation": 1}
        yield {
            "apiVersion": names.API_VERSION,
            "kind": well_known.KIND,
            "metadata": metadata,
            "spec": spec,
        }


@asynccontextmanager
async def operator_against(replay, clock="perf_counter"):
    """Start the operator, and yield it with a function for its longest stall so far, in ms."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(LOOPBACK).configure_cert(tls)
    runner = web.AppRunner(replay.application(), handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, 0, ssl_context=tls).start()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        authority.cert_pem.write_to_path(folder / "ca.crt")
        server = f"https://{LOOPBACK}:{runner.addresses[0][1]}"
        kubeconfig = write_kubeconfig(
            folder / "kubeconfig", server, folder / "ca.crt", {"token": "x"}
        )
        (stalls := folder / "stalls").write_text("0\n")
        command = [sys.executable, "-m", "hack.benchmarks.probed", "run"]
        flags = [f"--kubeconfig={kubeconfig}", f"--metrics-address={LOOPBACK}:0"]
        process = Process(
            [*command, *flags], folder / "bufferop.log", {"STALLS": str(stalls), "CLOCK": clock}
        )
        try:
            yield process, lambda: 1000 * max(map(float, stalls.read_text().split()))
            process.check()
        finally:
            process.kill()
            await runner.cleanup()


async def filled(replay):
    def is_full(status):
        return all(
            each["ready"] >= min(each["target"], each["wanted"]) for each in status["groups"]
        )

    await eventually(
        lambda: sum(map(is_full, replay.statuses.values())), equals=CONFIGS, timeout=300
    )


async def churn(replay):
    """Pod events at a steady rate, and each node's report every five minutes."""
    started, pod_events, node_events = time.monotonic(), 0, 0
    nodes = len(replay.nodes.stored)
    while True:
        await asyncio.sleep(0.002)
        elapsed = time.monotonic() - started
        replay.pods.churn(due := int(elapsed * EVENTS_PER_SECOND) - pod_events)
        pod_events += due
        if node_events < elapsed * nodes / 300:
            node = json.loads(replay.nodes.stored[objects.node_name(node_events % nodes)])
            replay.nodes.put(node, "MODIFIED")
            node_events += 1


async def replacement_times(replay):
    times, dice = [], random.Random(0)
    for _ in range(DELETIONS):
        await asyncio.sleep(dice.uniform(0.05, 0.15))
        replay.created = asyncio.Queue()
        # An anchor may no longer be wanted, and is then not replaced.
        name = next(name for name in replay.pods.stored if "-buffer-" in name)
        deleted = time.perf_counter()
        replay.pods.remove(name)
        times.append(1000 * (await asyncio.wait_for(replay.created.get(), 30) - deleted))
    return times


async def measure(pods):
    replay = Replay(pods, pods // PODS_PER_NODE, configs())
    started = time.monotonic()
    async with operator_against(replay) as (process, longest_stall), in_background(churn(replay)):
        await filled(replay)
        figures = {
            "Start to full buffers (s)": f"{time.monotonic() - started:.1f}",
            "CPU for that (s)": f"{cpu_seconds(process):.1f}",
        }

        before = cpu_seconds(process)
        await asyncio.sleep(STEADY_SECONDS)
        figures["Steady CPU (cores)"] = f"{(cpu_seconds(process) - before) / STEADY_SECONDS:.2f}"
        times = await replacement_times(replay)
        figures["Replacement, median (ms)"] = f"{statistics.median(times):.1f}"
        figures["Replacement, p99 (ms)"] = f"{p99(times):.1f}"

        replay.pods.expire()
        replay.nodes.expire()
        await eventually(lambda: replay.pods.lists, equals=2, timeout=300)
        await eventually(lambda: replay.pods.version - replay.pods.sent < 50)
        await asyncio.sleep(5)
        gap = max(later - earlier for earlier, later in itertools.pairwise(replay.renewals))
        return figures | {
            "Peak memory, a relist included (MiB)": f"{memory_mib(process):.0f}",
            "Longest event-loop stall (ms)": f"{longest_stall():.0f}",
            "Longest gap between Lease renewals (s)": f"{gap:.1f}",
        }


async def run():
    columns = [await measure(pods) for pods in SIZES]
    print_table(
        f"Replay server, {CONFIGS} BufferConfigs, {EVENTS_PER_SECOND} pod events a second",
        ("Pods / nodes", *(f"{pods:,} / {pods // PODS_PER_NODE:,}" for pods in SIZES)),
        *((name, *(column[name] for column in columns)) for name in columns[0]),
    )


async def soak():
    replay = Replay(SIZES[-1], SIZES[-1] // PODS_PER_NODE, configs())
    milestones, memory = range(0, SOAK_EVENTS + 1, SOAK_EVENTS // 6), []
    async with operator_against(replay) as (process, _):
        await filled(replay)
        first = replay.pods.version
        for events in milestones:
            while replay.pods.version - first < events:
                if replay.pods.version - replay.pods.sent < 1000:
                    replay.pods.churn(200)
                await asyncio.sleep(0.001)
            memory.append(f"{memory_mib(process, 'VmRSS'):.0f}")
    print_table(
        f"Replay server, {SIZES[-1]:,} pods, events as fast as they are read",
        ("Events", *(f"{events:,}" for events in milestones)),
        ("Memory (MiB)", *memory),
    )
