"""A cluster in memory, on virtual time: the planner, and the models of scheduler and autoscaler."""

import copy
import itertools
from collections import Counter

from bufferop.api.install import priority_classes
from bufferop.api.status import Status
from bufferop.cache.state import ClusterState, Installed
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.workload import PriorityClass
from bufferop.planning.memory import Memory
from bufferop.planning.policy import Policy
from bufferop.planning.sizing.estimates import adaptive_status
from bufferop.simulation.autoscaler import Autoscaler, Rules
from bufferop.simulation.cluster import VirtualCluster
from bufferop.status.report import full_plan
from tests.support import records


class World:
    def __init__(self, spec, *nodes, pool=None, rules=None):
        self.snapshot = Snapshot()
        self._cluster = VirtualCluster(self.snapshot, 0)
        self.pods = self._cluster.pods
        self.status = Status()
        self.admitted = {}
        self.seconds = 0
        self.config = records.config(spec)
        self._pool = pool
        self._autoscaler = pool and Autoscaler([pool], rules or Rules())
        self._serial = itertools.count()
        for each in priority_classes():
            self.add_class(
                each["metadata"]["name"], each["value"], preempts="preemptionPolicy" not in each
            )
        for node in nodes:
            self.snapshot.change_node(None, node)

    def add_class(self, name, value, global_default=False, preempts=True):
        created = records.at(self.seconds - 1)
        self.snapshot.change_priority_class(
            None, PriorityClass(name, value, global_default, created, preempts)
        )

    def edit(self, spec):
        self.config = records.config(spec)

    def put(self, *pods):
        for pod in pods:
            self._cluster.put(pod)

    def remove(self, *pods):
        for pod in pods:
            self._cluster.delete(pod.uid)

    def add_node(self, node):
        self._cluster.change_node(None, node)

    def remove_node(self, name):
        self._cluster.remove_node(name)

    def having(self, role):
        return [pod for pod in self.pods.values() if pod.role is role]

    def state(self, *, installed=True):
        """As a read-only command would find it."""
        key = (self.config.namespace, self.config.name)
        configs = {key: Installed(self.config, self.status)} if installed else {}
        snapshot = copy.deepcopy(self.snapshot)
        return ClusterState(snapshot, configs, list(self.pods.values()))

    def memory(self, policy=None):
        """A new one each time, so every test shows that only the status has to be remembered."""
        memory = Memory(self.config, self.status, self.snapshot, policy or Policy())
        memory.admitted = self.admitted
        return memory.refreshed(records.at(self.seconds))

    def plan(self, policy=None, histories=None, **known):
        now = records.at(self.seconds)
        if histories:
            learned = adaptive_status(self.config.spec, histories, None, now)
            self.status = self.status.model_copy(update={"adaptive": learned})
        planned = full_plan(self.memory(policy).inputs(now, **known))
        self.status = planned.status
        return planned

    def reconcile(self):
        """Carry out one step of the plan, and return whether there was one."""
        planned = self.plan()
        self._cluster.now = records.at(self.seconds).timestamp()
        self._cluster.apply(planned)
        return planned.has_writes

    def schedule(self):
        return self._cluster.schedule()

    def converge(self):
        """Reconcile and schedule, with no time passing, until neither has anything to do."""
        for _ in range(100):
            if not (self.reconcile() | self.schedule()):
                return
        raise AssertionError("the planner and the scheduler never came to rest")

    def settle(self):
        """Run with the autoscaler until nothing has changed for longer than any cooldown."""
        quiet = 0
        for _ in range(300):
            before = set(self.pods), set(self.snapshot.nodes)
            self.converge()
            self._autoscale()
            self.seconds += 310
            quiet = quiet + 1 if (set(self.pods), set(self.snapshot.nodes)) == before else 0
            if quiet == 5:
                return
        raise AssertionError(f"no fixed point: {len(self.snapshot.nodes)} nodes and changing")

    def _autoscale(self):
        nodes, now = self.snapshot.nodes, records.at(self.seconds).timestamp()
        scan = self._autoscaler.scan(nodes.values(), self.pods.values(), Counter(), now)
        for _ in scan.add.elements():
            self.snapshot.change_node(None, self._pool.node(f"node-{next(self._serial)}"))
        for name in scan.remove:
            self._cluster.remove_node(name)
