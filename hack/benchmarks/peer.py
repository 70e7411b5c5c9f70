"""bufferop beside kube-controller-manager, on one real control plane.

Each keeps the same number of pause pods, and they take turns, so that neither is measured while
the other runs.
"""

import asyncio
import json
import statistics
import sys
import time
from dataclasses import dataclass, field
from functools import partial

from bufferop.api import install, names
from bufferop.api.config import read_config
from bufferop.cluster import well_known
from bufferop.kube.client import MERGE_PATCH
from bufferop.planning.key import BUFFER_PODS
from bufferop.planning.policy import Policy
from bufferop.planning.templates.template import Templates
from bufferop.runtime.slow_start import slow_start_batch
from bufferop.sandbox import objects
from bufferop.sandbox.binaries import NEWEST, kubernetes_programs
from bufferop.sandbox.cache import pod_path
from bufferop.sandbox.cluster import sandbox, start_operator
from bufferop.sandbox.processes import Process
from hack.benchmarks import objects as realistic
from hack.benchmarks.measure import cpu_seconds, memory_mib, p99, print_table
from tests.support.waiting import eventually

NODES = 300
PODS = 10_000
BUFFER = 20
ROUNDS = 9
DELETIONS = 25
SHAPE = {"cpu": "1", "memory": "1Gi"}
NAMESPACE = "buffers"


@dataclass
class Figures:
    cpu: list = field(default_factory=list)
    memory: list = field(default_factory=list)
    replacements: list = field(default_factory=list)
    bindings: list = field(default_factory=list)


async def run():
    async with sandbox(await kubernetes_programs()) as box:
        size = await load(box)
        await compare(box, size)


async def load(box):
    client = box.plane.client
    for manifest in (*install.priority_classes(), *install.access()):
        await objects.create(client, manifest)
    for name in {NAMESPACE, *map(realistic.namespace_of, range(PODS))}:
        await objects.create(
            client, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        )
        account = f"/api/v1/namespaces/{name}/serviceaccounts/default"
        await eventually(lambda account=account: client.request("GET", account))
    # Its garbage collector would remove the pods, whose owners do not exist.
    box.plane.processes["kube-controller-manager"].kill()
    for index in range(NODES):
        await objects.create(client, realistic.node(index))

    sizes = []

    async def add_pod(index):
        app = index // realistic.REPLICAS
        pod = realistic.pod(app, f"app-{app}-{index}", realistic.node_name(index % NODES))
        await objects.create(client, pod)
        path, status = f"{objects.path_of(pod)}/status", {"status": pod["status"]}
        sizes.append(len(await client.request("PATCH", path, status, content_type=MERGE_PATCH)))

    print(f"Loading {PODS} pods ...", flush=True)
    handlers = box.cache.pod_handlers[:]
    box.cache.pod_handlers.clear()  # These pods bring their own status.
    await slow_start_batch(range(PODS), add_pod)
    await eventually(lambda: sum(pod.running for pod in box.cache.pods), equals=PODS)
    box.cache.pod_handlers += handlers
    return statistics.mean(sizes)


async def compare(box, size):
    plane = box.plane
    kubeconfig = await plane.operator_kubeconfig()
    config = {
        "apiVersion": names.API_VERSION,
        "kind": well_known.KIND,
        "metadata": {"name": "buffer", "namespace": NAMESPACE},
        "spec": {
            "bufferPods": {"number": BUFFER},
            "placeholderPod": {"resources": {"requests": SHAPE}},
        },
    }
    # The same pod and the same kind of account for both, so that the server does the same work.
    parsed = read_config(NAMESPACE, "buffer", "", 1, config["spec"])
    template = Templates(parsed, parsed.spec, Policy()).renderers(None)[BUFFER_PODS]()
    deployment = objects.deployment(NAMESPACE, "pause", BUFFER, SHAPE, **template.spec)
    start_ours = partial(start_operator, kubeconfig, plane.directory / "bufferop.log", 0)
    start_theirs = partial(
        plane.start_controller_manager,
        "--use-service-account-credentials",
        controllers=["deployment", "replicaset"],
    )
    pod = template.render("")
    del pod["metadata"]["ownerReferences"]
    arguments = (kubeconfig, plane.certificate, json.dumps(pod), str(BUFFER))
    command = [sys.executable, "-m", "hack.benchmarks.floor", *arguments]
    start_floor = partial(Process, command, plane.directory / "floor.log")
    ours, theirs, floor = Figures(), Figures(), Figures()
    for _ in range(ROUNDS):
        await take_turn(box, config, start_ours, ours)
        await take_turn(box, deployment, start_theirs, theirs)
        await take_turn(box, config, start_floor, floor)

    def row(name, measure, digits, target, first=ours):
        a, b = measure(first), measure(theirs)
        return name, f"{a:.{digits}f}", f"{b:.{digits}f}", f"{a / b:.2f}", target

    print_table(
        f"Kubernetes {NEWEST}, {NODES} nodes, {PODS} pods of {size / 1000:.1f} KB",
        ("", "bufferop", "kube-controller-manager", "Ratio", "Target"),
        row("Replacement, median (ms)", lambda f: statistics.median(f.replacements), 1, "0.8"),
        row("The same for floor.py", lambda f: statistics.median(f.replacements), 1, "", floor),
        row("Until it is bound, median (ms)", lambda f: statistics.median(f.bindings), 1, ""),
        row("Replacement, p99 (ms)", lambda f: p99(f.replacements), 1, ""),
        row("CPU to a full buffer (s)", lambda f: statistics.median(f.cpu), 2, "1.5"),
        row("Peak memory (MiB)", lambda f: statistics.median(f.memory), 0, "0.35"),
    )


async def take_turn(box, manifest, start, figures):
    client, pods, added, bound = box.plane.client, {}, asyncio.Queue(), asyncio.Queue()

    def follow(old, new):
        if (old or new).namespace == NAMESPACE:
            pods.pop((old or new).uid, None)
            if new is not None:
                pods[new.uid] = new
            if old is None:
                added.put_nowait(time.perf_counter())
            if new and new.node and not (old and old.node):
                bound.put_nowait(time.perf_counter())

    def is_full():
        return len(pods) == BUFFER and all(pod.running for pod in pods.values())

    box.cache.pod_handlers.append(follow)
    await objects.create(client, manifest)
    process = start()
    try:
        await eventually(is_full)
        figures.cpu.append(cpu_seconds(process))
        for _ in range(DELETIONS):
            await asyncio.sleep(0.3)  # Each deletion meets a controller with nothing left to do.
            added, bound, victim = asyncio.Queue(), asyncio.Queue(), next(iter(pods.values()))
            sent = time.perf_counter()
            await objects.delete_now(client, pod_path(victim))
            figures.replacements.append(1000 * (await asyncio.wait_for(added.get(), 30) - sent))
            figures.bindings.append(1000 * (await asyncio.wait_for(bound.get(), 30) - sent))
            await eventually(is_full)
        figures.memory.append(memory_mib(process))
    finally:
        process.popen.terminate()
        await asyncio.to_thread(process.popen.wait)

    await objects.delete_now(client, objects.path_of(manifest))
    for kind in (("apps/v1", "ReplicaSet"), ("v1", "Pod")):
        await objects.delete_now(client, objects.collection_path(*kind, NAMESPACE))
    await eventually(lambda: not pods)
    box.cache.pod_handlers.remove(follow)
