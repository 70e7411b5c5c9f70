"""Node pools on virtual time: the autoscaler's model, acting on a virtual cluster."""

from collections import Counter, deque
from collections.abc import Sequence
from itertools import count
from math import ceil, inf

from msgspec.structs import replace

from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.pod import FullPod
from bufferop.simulation.autoscaler import POOL_LABEL, Autoscaler, Pool, Rules
from bufferop.simulation.cluster import VirtualCluster


class VirtualPools:
    def __init__(
        self, cluster: VirtualCluster, pools: Sequence[Pool], rules: Rules, node_ready: float
    ) -> None:
        self._cluster, self._rules, self._node_ready = cluster, rules, node_ready
        self._pools = {pool.name: pool for pool in pools}
        self._autoscaler = Autoscaler(pools, rules)
        self._sizes: Counter[str] = Counter()
        self._booting: deque[tuple[float, str]] = deque()
        """When each node that was ordered will be there, and in which pool."""
        self._names = (f"node-{serial}" for serial in count())
        self._next_scan, self._last_scan = cluster.now, -inf
        cluster.pod_handlers.append(self._something_changed)
        cluster.node_handlers.append(self._something_changed)

    @property
    def next_event(self) -> float:
        return min(self._next_scan, self._booting[0][0] if self._booting else inf)

    def start_with(self, pool: Pool, pods: list[FullPod]) -> None:
        """Pods that run in the pool already, packed onto as few nodes as may be."""
        cluster, name = self._cluster, pool.name
        for pod in sorted(pods, key=lambda pod: sorted(pod.requests.items()), reverse=True):
            info = next(cluster.index.fitting(pod), None)
            if info is None and self._sizes[name] >= pool.max_size:
                cluster.put(pod)
            else:
                node = (info or self._add_node(name)).node
                cluster.put(replace(pod, node=node.name, running=True))
        while self._sizes[name] < pool.min_size:
            self._add_node(name)

    def add_booted_nodes(self) -> None:
        while self._booting and self._booting[0][0] <= self._cluster.now:
            self._add_node(self._booting.popleft()[1])

    def autoscale(self) -> bool:
        """Scan, if that is due, and return whether nodes were removed."""
        cluster, now = self._cluster, self._cluster.now
        if now < self._next_scan:
            return False
        pending = [pod for pods in cluster.scheduler.pending() for pod in pods]
        booting = Counter(pool for _, pool in self._booting)
        scan = self._autoscaler.scan_index(cluster.index, pending, self._sizes, booting, now)
        self._booting.extend((now + self._node_ready, pool) for pool in scan.add.elements())
        self._last_scan, self._next_scan = now, inf
        too_young = now - self._rules.young_pod_age
        is_unfinished = scan.add or any(pod.created.timestamp() > too_young for pod in pending)
        self._scan_by(now if is_unfinished else self._autoscaler.next_deadline)
        for node in scan.remove:
            self._sizes[cluster.snapshot.nodes[node].labels[POOL_LABEL]] -= 1
            cluster.remove_node(node)
        return bool(scan.remove)

    def _something_changed(self, old: object, new: object) -> None:
        self._scan_by(self._cluster.now)

    def _scan_by(self, time: float) -> None:
        """Ask for the first scan from `time` on. Scans that nobody asks for are skipped."""
        if time < self._next_scan:
            interval = self._rules.scan_interval
            self._next_scan = max(ceil(time / interval) * interval, self._last_scan + interval)

    def _add_node(self, pool: str) -> NodeInfo:
        self._sizes[pool] += 1
        self._cluster.change_node(None, node := self._pools[pool].node(next(self._names)))
        return self._cluster.snapshot.info(node.name)
