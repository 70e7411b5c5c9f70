"""Finding a cluster's node groups, and the pods that run in each."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from bufferop.cluster.karpenter import NODE_POOL_LABEL
from bufferop.cluster.node import Node, Taint
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.node_size import NODE_GROUP_LABELS
from bufferop.cluster.pod import Pod
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.groups.fill import NodeSize, commonest, sizes_of

POOL_LABELS = (
    # First, because on AKS its nodes carry the cloud's label as well.
    NODE_POOL_LABEL,
    *NODE_GROUP_LABELS,
    "node-pool",
)
OS_LABEL = "kubernetes.io/os"
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


@dataclass(frozen=True)
class NodePool:
    name: str
    selector: dict[str, str]
    """Empty for merged groups that share no label of their own."""
    infos: list[NodeInfo]
    groups: tuple["NodePool", ...] = ()
    """The node groups that it was merged from."""

    @cached_property
    def nodes(self) -> list[Node]:
        return [info.node for info in self.infos]

    @cached_property
    def pods(self) -> list[Pod]:
        """Those that a buffer is for. One of negative priority may be a placeholder itself."""
        return [pod for info in self.infos for pod in info.workloads.values() if pod.priority >= 0]

    @cached_property
    def taints(self) -> list[Taint]:
        """Those on most of its started nodes. Any other is for start-up, or for maintenance."""
        started = [node for node in self.nodes if not node.starting]
        seen = Counter(taint for node in started for taint in node.taints)
        return [taint for taint, count in seen.items() if 2 * count > len(started)]

    @cached_property
    def usual_size(self) -> NodeSize:
        sizes = sizes_of(self.infos)
        return commonest(sizes) if sizes else NodeSize({}, {})

    @cached_property
    def is_karpenters(self) -> bool:
        return any(NODE_POOL_LABEL in node.labels for node in self.nodes)


def pools_of(snapshot: Snapshot, label: str | None) -> tuple[list[NodePool], list[str]]:
    """One for each value of `label`, or of the known labels, and notes on what is left out."""
    members: dict[tuple[str, str] | None, list[NodeInfo]] = defaultdict(list)
    left_out: Counter[str] = Counter()
    keys = [label] if label else POOL_LABELS
    for name, node in sorted(snapshot.nodes.items()):
        if node.labels.get(OS_LABEL, "linux") != "linux":
            left_out["do not run Linux"] += 1
        elif node.serverless:
            left_out["are serverless"] += 1
        elif not any(taint.key in _CONTROL_PLANE for taint in node.taints):
            labels = ((key, node.labels[key]) for key in keys if node.labels.get(key))
            members[next(labels, None)].append(snapshot.info(name))

    unlabelled = members.pop(None, [])
    pools = [NodePool(key[1], dict([key]), each) for key, each in members.items() if key]
    notes = [f"Nodes that {why} are left out: {count}." for why, count in left_out.items()]
    notes += [
        f"Every node of pool {pool.name} is starting, so its taints are not known. Run this again."
        for pool in pools
        if all(node.starting for node in pool.nodes)
    ]
    untainted = [info for info in unlabelled if not info.node.taints]
    if untainted and not (pools or label):
        selector = {OS_LABEL: "linux"} if left_out["do not run Linux"] else {}
        pools = [NodePool("all", selector, untainted)]
        unlabelled = [info for info in unlabelled if info.node.taints]
        notes.append(
            "No node has a known pool label, so all untainted nodes are taken as one pool. To"
            " divide them, pass --pool-label."
        )
    if unlabelled:
        notes.append(
            f"Nodes with no {f'label {label}' if label else 'pool label'} are left out:"
            f" {len(unlabelled)}, such as {unlabelled[0].node.name}. Label them"
            f" {label or 'node-pool'}=NAME if an autoscaler adds such nodes."
        )
    return sorted(pools, key=lambda pool: pool.name), notes
