"""Making room for a pod that outranks placeholders but may not preempt them.

The real scheduler checks more than our filters do. So nothing is given up if its message names
another cause than room, or if by our filters the pod fits some node already.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.pod import FullPod
from bufferop.cluster.snapshot import Snapshot
from bufferop.scheduling.filters import fits, lacks_room
from bufferop.scheduling.preemption import preemption_cost, select_victims


@dataclass(frozen=True)
class Claim:
    pod: FullPod
    node: str
    victims: tuple[FullPod, ...]
    """Those on the node, and before them any Pending ones, which would take the room first."""


def needs_help(pod: FullPod) -> bool:
    # Its own anti-affinity may be to placeholders.
    return not (pod.placement.preempts or pod.terminating) and (
        lacks_room(pod) or bool(pod.anti_affinity)
    )


def claim_for(
    pod: FullPod, willing: Collection[FullPod], others: Sequence[Claim], snapshot: Snapshot
) -> Claim | None:
    """Choose a node, and the fewest of the `willing` placeholders that let the pod fit on it."""
    claimed = {victim.uid for claim in others for victim in claim.victims}
    candidates = {
        each.uid: each
        for each in willing
        if each.priority < pod.priority and each.uid not in claimed and not each.terminating
    }
    promised = _as_promised(others, claimed, snapshot)

    def info_of(name: str) -> NodeInfo:
        return promised.get(name) or snapshot.info(name)

    options = [
        (len(victims), preemption_cost(victims), name, victims)
        for name in {each.node for each in candidates.values()} | promised.keys()
        if (victims := select_victims(pod, info_of(name), candidates)) is not None
        if victims or name in promised
    ]
    if not options:
        return None
    *_, name, victims = min(options)
    if not victims:
        return Claim(pod, name, ())
    if any(fits(pod, info_of(each.node.name)) for each in snapshot.usable_nodes(pod.scope)):
        return None
    vacated = snapshot.info(name).without(victims)
    rivals = [each for each in candidates.values() if not each.node and fits(each, vacated)]
    return Claim(pod, name, (*rivals, *victims))


def _as_promised(
    claims: Sequence[Claim], victims: Collection[str], snapshot: Snapshot
) -> dict[str, NodeInfo]:
    """The claimed nodes as they will be: without the victims, and with the pods that wait."""
    infos = {}
    for name in {claim.node for claim in claims}:
        info = snapshot.info(name)
        infos[name] = info.without(pod for pod in info.pods if pod.uid in victims)
    for claim in claims:
        if claim.pod.uid in snapshot.unschedulable:
            infos[claim.node].add(claim.pod)
    return infos
