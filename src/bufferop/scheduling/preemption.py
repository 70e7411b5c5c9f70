"""Which placeholders must leave a node so that a pod fits it.

They are the fewest that do, and of pods that are alike those of the lowest priority.
kube-scheduler chooses the same among pods of one shape, and may take more among mixed ones.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations_with_replacement
from math import comb

from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.pod import FullPod, Pod
from bufferop.cluster.quantity import Resources, accumulate
from bufferop.scheduling.filters import conflict, fits
from bufferop.scheduling.resources import insufficient

# Past this many combinations of shapes on one node, the greedy choice stands.
_SEARCH_LIMIT = 500


def select_victims(
    pod: Pod, info: NodeInfo, evictable: Collection[str] | None = None
) -> list[FullPod] | None:
    """Empty if the pod fits as it is, and None if it cannot be made to.

    Any placeholder of a lower priority may go, or if `evictable` is given, those with its UIDs.
    """
    if insufficient(pod.requests, info.available):
        return None
    candidates = [
        each
        for each in info.placeholders.values()
        if each.priority < pod.priority and (evictable is None or each.uid in evictable)
    ]
    if not fits(pod, info.without(candidates)):
        return None
    forced = [each for each in candidates if conflict(pod, each)]
    others = [each for each in candidates if not conflict(pod, each)]
    # The youngest goes first, as with kube-scheduler.
    others.sort(key=lambda each: (each.priority, -each.created.timestamp(), each.name))
    return forced + fewest(others, _still_missing(insufficient(pod.requests, info.free), forced))


def preemption_cost(victims: Sequence[FullPod]) -> tuple[float, int]:
    """Orders nodes as kube-scheduler does: by the highest priority lost, then by the count."""
    return max((each.priority for each in victims), default=-float("inf")), len(victims)


def fewest(pods: list[FullPod], missing: Resources) -> list[FullPod]:
    shapes: dict[frozenset[tuple[str, int]], list[FullPod]] = {}
    for pod in pods:
        shapes.setdefault(frozenset(pod.requests.items()), []).append(pod)
    greedy = _greedily(list(shapes.values()), missing)
    if len(shapes) > 1 and comb(len(shapes) + len(greedy), len(greedy)) <= _SEARCH_LIMIT:
        for count in range(1, len(greedy)):
            for mix in combinations_with_replacement(shapes, count):
                chosen = [pod for shape, n in Counter(mix).items() for pod in shapes[shape][:n]]
                if not _still_missing(missing, chosen):
                    return chosen
    return greedy


def _greedily(shapes: list[list[FullPod]], missing: Resources) -> list[FullPod]:
    """Each time, the pod that frees the largest share of what is missing."""

    def gain(pods: list[FullPod]) -> float:
        requests = pods[0].requests
        return sum(min(1, requests.get(name, 0) / amount) for name, amount in missing.items())

    chosen, remaining = [], [list(pods) for pods in shapes]
    while missing:
        chosen.append(max(filter(None, remaining), key=gain).pop(0))
        missing = _still_missing(missing, chosen[-1:])
    return chosen


def _still_missing(missing: Resources, victims: Sequence[FullPod]) -> Resources:
    freed: dict[str, int] = {}
    for pod in victims:
        accumulate(freed, pod.requests)
    return insufficient(missing, freed)
