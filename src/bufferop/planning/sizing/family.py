"""What the groups of one family share: the caps, and the pods of groups that are gone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from bufferop.api.status import GroupStatus
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import PODS
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.groups.group import Group
from bufferop.planning.key import GroupKey
from bufferop.planning.rules.size import Cut, Size
from bufferop.planning.sizing.caps import Budget, capped, used_by
from bufferop.planning.sizing.shares import Claim, share_out


def limited_sizes(
    family: Sequence[Group],
    snapshot: Snapshot,
    previous: Mapping[GroupKey, GroupStatus],
    now: datetime,
) -> list[Size]:
    """What the rules ask for, within `max` and `limits`."""
    sizes = _within_max(family, [group.size(snapshot, now) for group in family], previous)
    caps = {k: v for group in family if group.limits for k, v in group.limits.amounts.items()}
    if not caps:
        return sizes
    shares = share_out(caps, _claims(family, sizes, previous)) if len(family) > 1 else [None]
    return [
        group.limits.apply(size, share) if group.limits else size
        for group, size, share in zip(family, sizes, shares, strict=True)
    ]


def _within_max(
    family: Sequence[Group], sizes: list[Size], previous: Mapping[GroupKey, GroupStatus]
) -> list[Size]:
    """`max` is for all the learned shapes of a domain together."""
    domains: dict[str | None, list[int]] = {}
    for index, group in enumerate(family):
        if group.variant.learned and sizes[index].ceiling is not None:
            domains.setdefault(group.key.domain, []).append(index)
    for indexes in (each for each in domains.values() if len(each) > 1):
        own = [sizes[index] for index in indexes]
        most = max(size.ceiling or 0 for size in own)
        claims = _claims([family[index] for index in indexes], own, previous)
        shares = share_out({PODS: most}, [each._replace(each={PODS: 1}) for each in claims])
        for index, size, share in zip(indexes, own, shares, strict=True):
            sizes[index] = size = replace(size, ceiling=share)
            if share < size.wanted:
                said = size.explanation.removesuffix(".")
                said += f", cut to {share} by max {most} for all shapes."
                cut = size.cut or Cut("Max", size.wanted)
                sizes[index] = replace(size, wanted=share, explanation=said, cut=cut)
    return sizes


def capped_sizes(
    family: Sequence[Group],
    sizes: Sequence[Size],
    budget: Budget,
    previous: Mapping[GroupKey, GroupStatus],
    pods: Mapping[GroupKey, list[FullPod]],
) -> list[Size]:
    """Within the operator's caps."""
    if not budget.left:
        return list(sizes)
    shares = share_out(budget.left, _claims(family, sizes, previous))
    return [
        capped(size, share, cap[1], held=(pod.node for pod in pods.get(group.key, ())))
        if (cap := budget.most(group.key, group.template.requests))
        else size
        for group, size, share in zip(family, sizes, shares, strict=True)
    ]


def adopt(
    strays: Sequence[FullPod],
    family: Sequence[Group],
    sizes: Sequence[Size],
    pods: Mapping[GroupKey, list[FullPod]],
    snapshot: Snapshot,
) -> dict[GroupKey, list[FullPod]]:
    """Each group's pods, with those that an edit of `per` or a forgotten domain has left over.

    Those are outdated, so they are rolled. One joins the domain that it is in while that has a
    place, and else fills a place in another until its turn comes.
    """
    members = {group.key: list(pods.get(group.key, ())) for group in family}
    wanted = {group.key: size.wanted for group, size in zip(family, sizes, strict=True)}
    by_domain = {group.key.domain: group.key for group in reversed(family)}
    label = domain.key if (domain := family[0].variant.domain) else ""

    def places(key: GroupKey) -> int:
        return wanted[key] - len(members[key])

    abroad = []
    for pod in sorted(strays, key=lambda pod: (not pod.running, pod.name)):
        home = by_domain.get(snapshot.info(pod.node).node.labels.get(label))
        if home is not None and places(home) > 0:
            members[home].append(pod)
        else:
            abroad.append((pod, home))
    for pod, home in abroad:
        emptiest = max(members, key=places)
        members[emptiest if home is None or places(emptiest) > 0 else home].append(pod)
    return members


def _claims(
    family: Sequence[Group], sizes: Sequence[Size], previous: Mapping[GroupKey, GroupStatus]
) -> list[Claim]:
    claims = []
    for group, size in zip(family, sizes, strict=True):
        held = previous[group.key].target if group.key in previous else 0
        held = held if size.ceiling is None else min(held, size.ceiling)
        claims.append(
            Claim(used_by(group.key, group.template.requests), size.wanted, held, size.bids)
        )
    return claims
