"""`nodeBuffer`: where whole spare nodes serve better than buffer pods."""

import re
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from bufferop.api.fields import MAX_ITEMS
from bufferop.cli.commands.recommend.buffer import Buffer, has_requests, is_bare
from bufferop.cli.commands.recommend.domains import Domains
from bufferop.cli.commands.recommend.placement import needs_group_names, write_placement
from bufferop.cli.commands.recommend.pools import NodePool
from bufferop.cli.commands.recommend.sizes import Need
from bufferop.cli.output.text import counted
from bufferop.cluster import well_known
from bufferop.cluster.pod import Pod, Role
from bufferop.scheduling.resources import insufficient
from bufferop.status.lint import MOST_PLAUSIBLE_SPARE_NODES, most_plausible_pods

# Among keys that mark the same pods, one like spark-role will also mark their successors.
_TELLS_A_KIND = re.compile("role|workflow|job|task|component")
_HALF = Fraction(1, 2)


class Spares(NamedTuple):
    nodes: int
    why: str


def spares_in_place_of(buffer: Buffer, need: Need, domains: Domains) -> Spares | None:
    """Only where they cost about what the buffer pods would, and those are a guess at a size."""
    pool, room = buffer.pool, buffer.pool.usual_size.room
    shape = {name: amount for name, amount in buffer.shape.items() if name in room}
    if not most_plausible_pods(buffer.shape):
        return Spares(need.pods, f"These pods are as large as the largest nodes. {need.why}")
    # A spare is a node of the usual size, which need not be one for these pods.
    if not shape or any(insufficient(buffer.shape, info.capacity) for info in pool.infos):
        return None
    share = max(Fraction(amount, room[name]) for name, amount in shape.items())
    if share > _HALF:
        why = "Each of these pods takes most of a node, so a buffer pod would cost as much as a"
        return Spares(need.pods, f"{why} spare node, which takes a pod of any size. {need.why}")
    is_for_bare_pods = buffer.is_most(sum(map(is_bare, buffer.pods)))
    if is_for_bare_pods and not pool.is_karpenters and share * need.pods / domains.count > _HALF:
        why = "Bare pods may ask for another size on each run, and a spare node takes any. Buffer"
        return Spares(ceil(share * need.pods), f"{why} pods for 10% of them would cost as much.")
    return None


def write_spares(
    buffer: Buffer, spares: Spares, domains: Domains, labels: dict[str, str], pods: Iterable[Pod]
) -> None:
    """`pods` are all of the cluster's."""
    pool = buffer.pool
    # An anchor has no affinity, so without a label in common each node group has its own.
    groups = pool.groups if needs_group_names(pool) else ()
    groups = tuple(each for each in groups if _is_wanted(each, labels, domains))
    groups = groups if domains.key else groups[: spares.nodes]
    parts = len(groups) or domains.count
    each = max(1, min(ceil(spares.nodes / parts), MOST_PLAUSIBLE_SPARE_NODES // parts))
    count = {"type": "absolute", "value": each}
    buffer.write("bufferPods.number", 0, "The room is in whole nodes.")
    if groups:
        entries = [
            {"name": f"group-{index}", "nodeSelector": group.selector, "count": count}
            for index, group in enumerate(groups, start=1)
        ]
        buffer.write("nodeBuffer.nodePools", entries, f"{spares.why} {domains.why}")
        buffer.size = counted(each * len(groups), "spare node")
    else:
        buffer.write("nodeBuffer.count", count, spares.why)
        domains.write(buffer, "nodeBuffer")
        buffer.size = counted(each, "spare node") + domains.in_each
    # The operator would find this out too, but only after one such pod had taken a spare node.
    if bare := sum(is_bare(pod) and has_requests(pod) for pod in pool.pods):
        why = (
            f"Each anchor requests its whole node, or {counted(bare, 'pod')} of no Deployment,"
            " StatefulSet or Job could take a spare node unnoticed."
        )
        buffer.write("nodeBuffer.fill", True, why)
    _write_workload_labels(buffer, pods)
    write_placement(buffer, labels, "placeholderPod")


def _is_wanted(group: NodePool, labels: dict[str, str], domains: Domains) -> bool:
    return any(
        labels.items() <= node.labels.items()
        and (not domains.key or node.labels.get(domains.key) in domains.values)
        for node in group.nodes
    )


def _write_workload_labels(buffer: Buffer, pods: Iterable[Pod]) -> None:
    unseen = [pod for pod in buffer.pool.pods if is_bare(pod) and not has_requests(pod)]
    daemon_keys = {key for pod in pods if pod.role is Role.DAEMON for key in pod.labels}
    keys, left = _marking_keys(unseen, daemon_keys)
    if keys:
        why = (
            f"These mark bare pods that request nothing ({len(unseen) - left}), which would fit"
            " beside any anchor."
        )
        more = f" No key marks {left} more." if left else ""
        buffer.write("nodeBuffer.workloadLabels", keys, why + more)


def _marking_keys(pods: list[Pod], daemon_keys: set[str]) -> tuple[list[str], int]:
    """Few keys that between them mark the pods, and how many pods no key can mark."""
    keys: list[str] = []
    while len(keys) < MAX_ITEMS:
        counts = Counter(
            key
            for pod in pods
            for key in pod.labels
            if key not in daemon_keys and not key.startswith(f"{well_known.GROUP}/")
        )
        if not counts:
            break
        best = min(counts, key=lambda k: (-counts[k], not _TELLS_A_KIND.search(k), len(k), k))
        keys.append(best)
        pods = [pod for pod in pods if best not in pod.labels]
    return sorted(keys), len(pods)
