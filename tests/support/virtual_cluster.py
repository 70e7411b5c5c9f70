"""The real controller on virtual time, driven and observed only through an in-memory API server.

The scheduler here knows only CPU, priority and node health, and never preempts. A pod runs once
it is bound, but for a pull pod, which is left to the test.
"""

import asyncio
import functools
import inspect
import random
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime

import yaml
from structlog.testing import capture_logs

from bufferop.operator.manager import lead
from bufferop.operator.settings import Settings
from bufferop.planning.policy import Policy
from bufferop.runtime.watchdog import Watchdog
from bufferop.sandbox.cluster import in_background
from bufferop.telemetry.metrics import Metrics
from bufferop.telemetry.traces import Traces
from tests.support.api_server import ApiServer
from tests.support.cluster import ROOT
from tests.support.views import Pod, Role, amount
from tests.support.virtual_time import now, on_virtual_time, wall_clock_from

START = datetime(2030, 1, 7, 8, tzinfo=UTC)
"""A Monday, 08:00 UTC."""
NAMESPACE = "buffers"
_SCHEDULING_SECONDS = 0.05
_KUBERNETES = (1, 31)


def on_virtual_cluster(test):
    """Run a test on virtual time, with a VirtualCluster as its first argument."""

    @on_virtual_time
    @functools.wraps(test)
    async def run(**arguments):
        random.seed(0)  # For the controller's jitter and pod names.
        with wall_clock_from(START), capture_logs() as logs:
            cluster = VirtualCluster(logs)
            async with in_background(cluster.run_scheduler()), cluster.controller:
                await test(cluster, **arguments)
        # The controller survives a reconcile that raises, but a test must not.
        assert cluster.take_tracebacks() == []

    _, *others = inspect.signature(test).parameters.values()
    run.__signature__ = inspect.Signature(others)
    return run


async def until(condition, within):
    """Fail unless the condition comes true within so many virtual seconds."""
    deadline = now() + within
    while not condition():
        assert now() < deadline, f"not within {within} s"
        await asyncio.sleep(0.05)


async def burst(cluster, config, size, name="web", **spec):
    pods = [cluster.add_pod(f"{name}-{index}", replica_set=name, **spec) for index in range(size)]
    await asyncio.sleep(0.1)
    cluster.preempt_for(pods[0], config.pods[0])


class VirtualCluster:
    def __init__(self, logs):
        self._logs = logs
        self.api = ApiServer()
        self.controller = AsyncExitStack()
        self.phase_when_bound = "Running"
        self.never_binds = set()
        """Names of pods that the scheduler refuses for a reason that the operator cannot see."""
        for each in yaml.safe_load_all((ROOT / "manifests/priorityclasses.yaml").read_text()):
            self.api.create("priorityclasses", each)

    # Acting

    async def start_controller(self, *, dry_run=False, **policy):
        """Stop the controller, if one runs, and start a new one."""
        await self.controller.aclose()
        settings = Settings("127.0.0.1", 0, Policy(**policy), election=None, dry_run=dry_run)
        self.metrics = Metrics()
        term = lead(self.api, settings, _KUBERNETES, self.metrics, Traces(), Watchdog())
        await self.controller.enter_async_context(in_background(term))

    async def start(self, spec, cpu=64):
        """Add a node and a config, start the controller, and wait for a full buffer."""
        self.add_node(cpu)
        config = self.add_config(spec)
        await self.start_controller()
        await until(lambda: config.reason("Ready") == "Filled", within=10)
        await asyncio.sleep(10)
        self.api.requests.clear()
        return config

    def add_node(self, cpu=64):
        name = f"node-{len(self.api.objects('nodes'))}"
        status = {
            "allocatable": {"cpu": str(cpu), "memory": "4096Gi", "pods": "2000"},
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        metadata = {"name": name, "labels": {"kubernetes.io/hostname": name}}
        return self.api.create("nodes", {"metadata": metadata, "spec": {}, "status": status})

    def admit_with(self, answer):
        """Have this answer creates of pods and their dry runs alike, as admission does."""
        self.api.inject("create pods", answer)
        self.api.inject("dry-run pods", answer)

    def add_config(self, spec, name="buffer", namespace=NAMESPACE):
        metadata = {"name": name, "namespace": namespace}
        created = self.api.create("bufferconfigs", {"metadata": metadata, "spec": spec})
        return VirtualConfig(self, created["metadata"]["uid"])

    def add_pod(self, name, cpu="1", replica_set=None, **spec):
        metadata = {"name": name, "namespace": NAMESPACE}
        if replica_set:
            owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": True}
            metadata["ownerReferences"] = [owner | {"name": replica_set, "uid": replica_set}]
        spec["containers"] = [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]
        return Pod.of(self.api.create("pods", {"metadata": metadata, "spec": spec}))

    def delete_pod(self, pod):
        self.api.delete("pods", pod.uid)

    def preempt_for(self, pod, victim, *, deletes=True):
        """As the scheduler does. This cluster's own never preempts."""
        mark = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
        self.api.update("pods", pod.uid, {"status": {"nominatedNodeName": victim.node}})
        self.api.update("pods", victim.uid, {"status": {"conditions": [mark]}})
        if deletes:
            self.delete_pod(victim)

    def fail_pod(self, pod):
        self.api.update("pods", pod.uid, {"status": {"phase": "Failed"}})

    # Looking

    @property
    def pods(self):
        return [Pod.of(each) for each in self.api.objects("pods")]

    def take_tracebacks(self):
        return [line.pop("exc_info") for line in self._logs if "exc_info" in line]

    def metric(self, name, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        values = [
            sample.value
            for family in self.metrics.registry.collect()
            for sample in family.samples
            if sample.name == f"buffer_operator_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def times(self, call):
        """When the operator made this call, such as "create pods", since `start` returned."""
        return [request.time for request in self.api.requests if request.call == call]

    def count(self, call):
        return len(self.times(call))

    @property
    def writes(self):
        return [
            each.call for each in self.api.requests if each.verb not in ("get", "list", "dry-run")
        ]

    # The scheduler and the kubelets

    async def run_scheduler(self):
        while True:
            await asyncio.sleep(_SCHEDULING_SECONDS)
            waiting = [pod for pod in self.api.objects("pods") if "nodeName" not in pod["spec"]]
            waiting = [pod for pod in waiting if "schedulingGates" not in pod["spec"]]
            self._schedule(sorted(waiting, key=lambda pod: -pod["spec"].get("priority", 0)))
            # A node or `never_binds` may change with no event about a pod.
            with suppress(TimeoutError):
                async with asyncio.timeout(1 if waiting else None):
                    await self.api.changed("pods")

    def _schedule(self, waiting):
        free = {
            node["metadata"]["name"]: amount("cpu", node["status"]["allocatable"]["cpu"])
            for node in self.api.objects("nodes")
            if not node["spec"].get("unschedulable")
            if not any(
                "node.kubernetes.io/" in each["key"] for each in node["spec"].get("taints", ())
            )
        }
        for pod in self.pods:
            if pod.running and pod.node in free:
                free[pod.node] -= pod.requests["cpu"]
        for pod in map(Pod.of, waiting):
            fitting = [name for name, cpu in free.items() if cpu >= pod.requests["cpu"]]
            if pod.pinned_to:
                fitting = [name for name in fitting if name == pod.pinned_to]
            if fitting and pod.name not in self.never_binds:
                free[fitting[0]] -= pod.requests["cpu"]
                phase = "Pending" if pod.role is Role.PULL else self.phase_when_bound
                status = {"phase": phase, "conditions": []}
                patch = {"spec": {"nodeName": fitting[0]}, "status": status}
            else:
                why = "node(s) had volume node affinity conflict" if fitting else "Insufficient cpu"
                refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
                refusal["message"] = f"0/{len(free)} nodes are available: {len(free)} {why}."
                patch = {"status": {"conditions": [refusal]}}
            self.api.update("pods", pod.uid, patch)


class VirtualConfig:
    def __init__(self, cluster, uid):
        self.uid = uid
        self._cluster = cluster
        self._api = cluster.api

    def edit(self, spec):
        self._api.update("bufferconfigs", self.uid, {"spec": spec})

    def resize(self, number):
        self.edit({"bufferPods": {"number": number}})

    def delete(self):
        """Its pods stay until the test, in place of the garbage collector, deletes them."""
        self._api.delete("bufferconfigs", self.uid)

    @property
    def pods(self):
        return [pod for pod in self._cluster.pods if pod.owner_uid == self.uid]

    @property
    def running(self):
        return sum(pod.running for pod in self.pods)

    @property
    def status(self):
        return self._api.get("bufferconfigs", self.uid).get("status", {})

    @property
    def group(self):
        """The status of the buffer pods."""
        (group,) = (each for each in self.status["groups"] if each["type"] == "buffer-pod")
        return group

    def condition(self, kind):
        return {each["type"]: each for each in self.status.get("conditions", ())}.get(kind, {})

    def reason(self, kind):
        return self.condition(kind).get("reason")

    @property
    def events(self):
        """The reasons of its Events, oldest first."""
        events = self._api.objects("events")
        return [each["reason"] for each in events if each["involvedObject"]["uid"] == self.uid]
