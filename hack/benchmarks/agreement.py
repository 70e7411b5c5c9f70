"""The simulator beside the sandbox: one short trace, played by both."""

import asyncio
import random
import time
from contextlib import AsyncExitStack

from bufferop.adaptive.starts import StartTracker
from bufferop.api import install, names
from bufferop.api.node_buffer import CONTROLLER_LABELS
from bufferop.api.spec import Spec
from bufferop.cluster.pod import Role
from bufferop.cluster.quantity import format_amount, parse_resources
from bufferop.sandbox import objects
from bufferop.sandbox.autoscaler import StandInAutoscaler, new_node_name
from bufferop.sandbox.binaries import kubernetes_programs
from bufferop.sandbox.cluster import in_background, sandbox, start_operator
from bufferop.simulation.autoscaler import Pool, Rules
from bufferop.simulation.measurements import Measurements, Waits
from bufferop.simulation.replay import replay
from bufferop.simulation.scenario import Scenario
from bufferop.simulation.trace import Trace, TracePod
from hack.benchmarks.measure import print_table
from tests.support import specs
from tests.support.cluster_autoscaler import cluster_autoscaler
from tests.support.commands import manifest
from tests.support.waiting import eventually

POOL = Pool("general", {"cpu": "8", "memory": "32Gi"}, min_size=2)
RULES = Rules(scan_interval=1, unneeded_time=30, delay_after_add=30)
NODE_READY = 20
WARMUP = 30
LENGTH = 900
SHAPE = {"cpu": "2", "memory": "4Gi"}
CONTROL = {"scaleUpCooldown": 15, "scaleDownCooldown": 30, "reconcileInterval": 10}
SPECS = {
    "No buffer": None,
    "fixed 3": specs.fixed(3, SHAPE, control=CONTROL),
    "adaptive 90": specs.computed("adaptive", {"instantStartPercent": 90}, SHAPE)
    | {"control": CONTROL},
}


def short_trace(length=LENGTH):
    """Bursts of up to 8 pods, about 15 s apart, over two full nodes."""
    draw, now = random.Random(1), WARMUP
    shapes = [parse_resources({"cpu": cpu, "memory": f"{2 * cpu}Gi"}) for cpu in (1, 2)]
    pods = [TracePod(None, length, shapes[1])] * 8
    while (now := now + draw.expovariate(1 / 15)) < length - 60:
        deleted = min(now + draw.uniform(40, 160), length)
        pods += [TracePod(now, deleted, draw.choice(shapes))] * draw.randint(1, 8)
    return Trace(pods)


async def run():
    trace = short_trace()
    setting = Scenario(trace, POOL, NODE_READY, WARMUP, RULES)
    print(
        f"Playing {len(trace.pods)} pods for {LENGTH} s on {len(SPECS)} sandboxes ...", flush=True
    )
    real = await asyncio.gather(*(in_the_sandbox(trace, spec) for spec in SPECS.values()))
    rows = []
    for (name, spec), seen in zip(SPECS.items(), real, strict=True):
        foreseen = replay(setting, spec and Spec.model_validate(spec))
        rows.append([name, *map(" / ".join, zip(figures(foreseen), figures(seen), strict=True))])
    heading = ["Config", "Instant starts", "Wait, p90", "Node hours", "Buffer core-hours"]
    print_table("Simulator / sandbox", heading, *rows)


def figures(tally):
    hours = (f"{each:.2f}" for each in (tally.node_hours, tally.buffer_core_hours))
    return [f"{tally.instant_percent:.1f}%", f"{Waits.of(tally.waits).p90:.0f} s", *hours]


async def in_the_sandbox(trace, spec, *, real_autoscaler=False):
    async with AsyncExitStack() as stack:
        box = await stack.enter_async_context(sandbox(await kubernetes_programs()))
        client, cache = box.plane.client, box.cache
        for each in (*install.priority_classes(), *install.access()):
            await objects.create(client, each)
        await (start_real if real_autoscaler else start_stand_in)(stack, box)
        owners = [replica_set(index, pod) for index, pod in enumerate(trace.pods)]
        initial = [
            each for each, pod in zip(owners, trace.pods, strict=True) if pod.created is None
        ]
        for each in initial:
            await objects.create(client, each)
        await eventually(lambda: sum(pod.running for pod in cache.pods), equals=len(initial))
        log, kubeconfig = (
            box.plane.directory / "bufferop.log",
            await box.plane.operator_kubeconfig(),
        )
        box.plane.processes[names.OPERATOR] = start_operator(kubeconfig, log, 0)
        await eventually(lambda: "caches synced" in log.read_text())

        observer = Observer(cache, trace)
        if spec:
            await objects.create(client, manifest(spec, namespace="default"))
        events = [(pod.created, True, index) for index, pod in enumerate(trace.pods) if pod.created]
        events += [(pod.deleted, False, index) for index, pod in enumerate(trace.pods)]
        for due, creates, index in sorted(events):
            await asyncio.sleep(due - observer.now)
            if due == trace.length:
                return observer.finish()
            if creates:
                await objects.create(client, owners[index])
            else:
                await objects.delete_now(client, objects.path_of(owners[index]))
    raise AssertionError("the trace has no end")


async def start_stand_in(stack, box):
    client = box.plane.client
    for _ in range(POOL.min_size):
        await objects.create(client, objects.node(POOL, new_node_name(POOL.name)))
    autoscaler = StandInAutoscaler(client, box.cache, [POOL], RULES, NODE_READY)
    await stack.enter_async_context(in_background(autoscaler.run()))


async def start_real(stack, box):
    real = cluster_autoscaler(box.plane, POOL, rules=RULES, boot_time=NODE_READY)
    await (await stack.enter_async_context(real)).add_nodes(POOL.min_size, POOL)


def replica_set(index, pod):
    """So that a pod which the autoscaler evicts comes back."""
    requests = {name: format_amount(name, amount) for name, amount in pod.requests.items()}
    made = objects.deployment("default", f"pod-{index}", 1, requests) | {"kind": "ReplicaSet"}
    made["spec"]["template"]["metadata"]["labels"][CONTROLLER_LABELS[0]] = "trace"
    return made


class Observer:
    """Measures a sandbox as a replay is measured."""

    def __init__(self, cache, trace):
        self._origin = time.monotonic()
        self._tally = Measurements(POOL.resources, WARMUP, trace.length)
        self._watch = StartTracker()
        self._started = {pod.owner_uid for pod in cache.pods}
        self._cache = cache
        for node in cache.nodes:
            self._node_changed(None, node)
        cache.pod_handlers.append(self._pod_changed)
        cache.node_handlers.append(self._node_changed)

    @property
    def now(self):
        return time.monotonic() - self._origin

    def finish(self):
        self._cache.pod_handlers.remove(self._pod_changed)
        self._cache.node_handlers.remove(self._node_changed)
        self._tally.advance(self.now, 0)
        return self._tally

    def _node_changed(self, old, new):
        self._tally.advance(self.now, 0)
        # A replay counts a node from when it has started.
        self._tally.node_changed(
            *(node if node and not node.starting else None for node in (old, new))
        )
        self._watch.node_changed(old, new, self.now)

    def _pod_changed(self, old, new):
        self._tally.advance(self.now, 0)
        self._tally.pod_changed(old, new)
        start, pod = self._watch.pod_changed(old, new, self.now), new or old
        if start and pod.role is Role.WORKLOAD and pod.owner_uid not in self._started:
            self._started.add(pod.owner_uid)
            self._tally.started(start)
