"""A cluster of several pools in memory, with one adaptive config that sees every pod start."""

from msgspec.structs import replace

from bufferop.adaptive.starts import Start
from bufferop.cluster import decode
from bufferop.cluster.node import HOSTNAME_LABEL, Taint
from bufferop.cluster.pod import Role
from bufferop.planning.memory import Memory
from bufferop.planning.policy import Policy
from bufferop.status.report import full_plan
from tests.support import records, specs
from tests.support.world import World

GPU = "nvidia.com/gpu"
ARCH = "kubernetes.io/arch"
TOLERATES_GPU = [{"key": "gpu", "operator": "Exists"}]
ON_GPU = {"nodeSelector": {"pool": "gpu"}, "tolerations": TOLERATES_GPU, "requests": {GPU: "1"}}
ON_GENERAL = {"nodeSelector": {"pool": "general"}}
ON_ARM = {"nodeSelector": {ARCH: "arm64"}}


def shapeless(pod=None, **fields):
    spec = {"bufferPods": {"strategy": "adaptive", **fields}, "control": specs.NO_COOLDOWN}
    return spec | ({"placeholderPod": pod} if pod else {})


def pool_node(name, *taints, labels=(), gpus=0, **fields):
    labels = {HOSTNAME_LABEL: name, "pool": name, ARCH: "amd64", **dict(labels)}
    taints = tuple(Taint(key, "NoSchedule") for key in taints)
    node = records.node(name, 900, labels, taints=taints, **fields)
    allocatable = node.allocatable | {"pods": 900} | ({GPU: gpus} if gpus else {})
    return replace(node, allocatable=allocatable)


GENERAL = pool_node("general")
GPUS = pool_node("gpu", "gpu", gpus=400)
ARM = pool_node("arm", labels={ARCH: "arm64"})


def affinity(*terms):
    """Each term is a key, an operator and its values."""
    terms = [
        {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}
        for key, operator, *values in terms
    ]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {"affinity": {"nodeAffinity": required}}


class Pools(World):
    def __init__(self, spec=None, *nodes):
        super().__init__(spec or shapeless(), *nodes or (GENERAL, GPUS, ARM))
        self.restart()

    def restart(self):
        self._memory = Memory(self.config, self.status, self.snapshot, Policy())

    def memory(self, policy=None):
        self._memory.config, self._memory.admitted = self.config, self.admitted
        return self._memory.refreshed(records.at(self.seconds))

    def plan(self, **known):
        planned = full_plan(self.memory().inputs(records.at(self.seconds), **known))
        self._memory.remember(planned)
        self.status = planned.status
        return planned

    def start(self, node, count=2, requests=(), wait=0, refusal="Insufficient cpu", **spec):
        """With a `wait`, the pods were refused until the node, which may be new, came."""
        containers, learners = [records.container(**{"cpu": "1", **dict(requests)})], self.learners
        pending = [
            replace(
                decode.full_pod(
                    records.from_wire(records.pod_manifest(containers=containers, **spec))
                ),
                created=records.at(self.seconds),
                unschedulable=bool(wait),
                status_message=refusal if wait else "",
            )
            for _ in range(count)
        ]
        for pod in pending:
            for learner in learners:
                learner.pod_changed(None, pod, None, self._now)
        self.seconds += wait
        if node.name not in self.snapshot.nodes:
            self.add_node(node)
        for pod in pending:
            self.put(bound := replace(pod, node=node.name, unschedulable=False, status_message=""))
            start = Start(bound, wait, bool(wait), wait or None)
            for learner in learners:
                learner.pod_changed(pod, bound, start, self._now)
        self.converge()

    @property
    def learners(self):
        return list(self.memory().learners)

    @property
    def shapes(self):
        return [each.manifest() for each in self.status.adaptive.shapes or ()]

    @property
    def held_on(self):
        return {pod.node for pod in self.having(Role.BUFFER)}

    @property
    def placeholders(self):
        return {pod.uid for pod in self.having(Role.BUFFER)}

    @property
    def _now(self):
        return records.at(self.seconds).timestamp()


def three_pools(spec=None):
    pools = Pools(spec)
    pools.start(GENERAL, 8, **ON_GENERAL)
    pools.start(GPUS, 4, **ON_GPU)
    pools.start(ARM, 4, **ON_ARM)
    return pools


def wanted(pools):
    return [each.wanted for each in pools.status.groups]
