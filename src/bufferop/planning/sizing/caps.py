"""The operator's caps on all configs together.

A config's *share* limits its targets. Namespaces share the caps by max-min fairness, and within one
the oldest config is served first. What is *free* is the caps less all placeholders that exist or
are being created, and it limits the creates. So no order of events exceeds a cap, and no config has
to wait for another's plan.

Take a cap of 10, all held by one namespace. A config in another asks for 4. The shares are now 6
and 4, but nothing is free. The new config creates each pod when one of the other's has gone.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from heapq import heappop, heappush
from itertools import chain
from math import inf
from typing import NamedTuple, Self

from bufferop.api.config import BufferConfig
from bufferop.api.status import GroupStatus, Status
from bufferop.cluster import well_known
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import Resources, accumulate
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.key import BUFFER_PODS, GroupKey, spare_anchors
from bufferop.planning.policy import Policy
from bufferop.planning.rules.size import Cut, Size

# These are counted like resources, beside those of --max-requests.
_PLACEHOLDERS = "--max-placeholders"
_SPARE_NODES = "--max-spare-nodes"
_NAMESPACE = "--allowed-namespaces"
_CUT = "by the operator's"


class Ask(NamedTuple):
    """Of one group."""

    each: Resources
    pods: int


class Claim(NamedTuple):
    config: BufferConfig
    wanted: Sequence[Ask] | None = None
    """What it would have with no cap. With None it wants what it has."""
    can_shrink: bool = True
    """An invalid config keeps its pods, so those are served first."""
    created: Collection[FullPod] = ()
    deleted: Collection[str] = ()
    raised: Resources | None = None
    """By writes to its CapacityBuffers. Like the two above, the snapshot does not show them yet."""

    @classmethod
    def unplanned(cls, config: BufferConfig, stored: Status) -> Self:
        valid = stored.condition("Valid")
        return cls(config, can_shrink=valid is None or valid.status == "True")


@dataclass
class Budget:
    """What is left of each cap. A config's groups take from it in turn."""

    left: dict[str, int] = field(default_factory=dict)

    def most(self, key: GroupKey, requests: Resources) -> tuple[int, str] | None:
        """How many such pods are allowed and by which flag, or None if no cap concerns them."""
        one = used_by(key, requests)
        counts = [(max(0, left) // one[k], k) for k, left in self.left.items() if one.get(k)]
        if not counts:
            return None
        count, name = min(counts)
        return count, name if name.startswith("--") else "--max-requests"

    def take(self, key: GroupKey, requests: Resources, pods: int) -> None:
        one = used_by(key, requests)
        self.left = {name: left - pods * one.get(name, 0) for name, left in self.left.items()}

    def try_to_take(self, amounts: Resources) -> bool:
        if fits := all(amount <= self.left.get(name, amount) for name, amount in amounts.items()):
            self.left = {name: left - amounts.get(name, 0) for name, left in self.left.items()}
        return fits


class Allowance(NamedTuple):
    share: Budget
    free: Budget


def allowance_of(
    own: Claim, claims: Collection[Claim], snapshot: Snapshot, policy: Policy
) -> Allowance:
    """`own` stands in for its config's entry in `claims`, but for the writes in flight."""
    if not policy.allows_namespace(own.config.namespace):
        return Allowance(Budget({_NAMESPACE: 0}), Budget())
    if not (caps := caps_of(policy)):
        return Allowance(Budget(), Budget())
    others = [each for each in claims if each.config.uid != own.config.uid]
    held, free = _held_by_owner(claims, snapshot), dict(caps)
    for amounts in (*held.values(), *(each.raised or {} for each in others)):
        accumulate(free, amounts, -1)
    others = [each for each in others if policy.allows_namespace(each.config.namespace)]
    share = _share_of(own.config.uid, [own, *others], held, caps)
    return Allowance(*(Budget({name: each[name] for name in caps}) for each in (share, free)))


def _share_of(
    uid: str, claims: Collection[Claim], held: dict[str, dict[str, int]], caps: Resources
) -> Resources:
    """What one config is given, and what nobody is.

    The namespace that has least, by its largest fraction of any cap, takes the next pods. It takes
    at most its part of what is left, halved, so that the steps are few and none goes too far.
    """
    left, own = dict(caps), dict[str, int]()
    taken: dict[str, dict[str, int]] = defaultdict(dict)
    queues: dict[str, deque[tuple[str, Ask]]] = defaultdict(deque)
    for each in sorted(claims, key=lambda each: seniority(each.config)):
        owner, namespace = each.config.uid, each.config.namespace
        if each.wanted is None or not each.can_shrink:
            accumulate(left, held[owner], -1)
            accumulate(taken[namespace], held[owner])
        else:
            queues[namespace] += [(owner, ask) for ask in each.wanted if ask.pods]

    def level(namespace: str) -> float:
        return max(taken[namespace].get(name, 0) / max(1, cap) for name, cap in caps.items())

    turns = sorted((level(name), age, name) for age, name in enumerate(queues) if queues[name])
    while turns:
        _, age, namespace = heappop(turns)
        owner, (one, pods) = queues[namespace].popleft()
        fits = min(
            (max(0, left[name]) // one[name] for name in caps if one.get(name)), default=pods
        )
        step = min(pods, fits, max(1, fits // (2 * len(turns))) if turns else fits)
        for total, sign in ((left, -1), (taken[namespace], 1), (own, owner == uid)):
            accumulate(total, one, sign * step)
        if 0 < step < pods:
            queues[namespace].appendleft((owner, Ask(one, pods - step)))
        if queues[namespace]:
            heappush(turns, (level(namespace), age, namespace))
    accumulate(left, own)
    return left


def was_capped(group: GroupStatus) -> bool:
    return _CUT in group.explanation


def seniority(config: BufferConfig) -> tuple[float, str, str]:
    return config.created.timestamp() if config.created else inf, config.namespace, config.name


def caps_of(policy: Policy) -> dict[str, int]:
    counts = {_PLACEHOLDERS: policy.max_placeholders, _SPARE_NODES: policy.max_spare_nodes}
    return dict(policy.max_requests) | {k: v for k, v in counts.items() if v is not None}


def used_by(key: GroupKey, requests: Resources) -> dict[str, int]:
    return {**requests, _PLACEHOLDERS: 1, _NAMESPACE: 1, _SPARE_NODES: key.anchor == "spare"}


def _held_by_owner(claims: Collection[Claim], snapshot: Snapshot) -> dict[str, dict[str, int]]:
    """The pods of a deleted config count until they are gone."""
    deleted = {uid for each in claims for uid in each.deleted}
    pods = chain(snapshot.placeholders(), *(each.created for each in claims))
    # Pods share their labels and requests, so each distinct kind is worked out once.
    kinds: dict[tuple[str, int, int], list[FullPod]] = defaultdict(list)
    for pod in pods:
        if not pod.terminating and pod.uid not in deleted:
            kinds[pod.owner_uid, id(pod.labels), id(pod.requests)].append(pod)
    held: dict[str, dict[str, int]] = defaultdict(dict)
    for pod, *others in kinds.values():
        is_spare = pod.labels.get(well_known.ANCHOR_LABEL) == well_known.SPARE
        one = used_by(spare_anchors() if is_spare else BUFFER_PODS, pod.requests)
        accumulate(held[pod.owner_uid], one, 1 + len(others))
    for place, buffer in snapshot.capacity.buffers.items():
        template = snapshot.capacity.templates.get(place)
        if buffer.owner_uid:
            one = used_by(BUFFER_PODS, template.pod.requests if template else {})
            accumulate(held[buffer.owner_uid], one, buffer.replicas)
    return held


def capped(size: Size, most: int, flag: str, held: Iterable[str]) -> Size:
    """A group that is pinned to nodes keeps first those that it has `held` so far."""
    ceiling = most if size.ceiling is None else min(most, size.ceiling)
    if size.wanted <= most:
        return replace(size, ceiling=ceiling)
    nodes = size.nodes
    if nodes is not None:
        kept = nodes.intersection(held)
        nodes = frozenset([*sorted(kept), *sorted(nodes - kept)][:most])
    explanation = f"{size.explanation.removesuffix('.')}, cut to {most} {_CUT} {flag}."
    cut = Cut("OperatorCap", size.wanted, flag)
    return replace(
        size, wanted=most, ceiling=ceiling, explanation=explanation, cut=cut, nodes=nodes
    )
