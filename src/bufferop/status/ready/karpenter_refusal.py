"""Making sense of Karpenter's FailedScheduling Event.

It has a clause for each NodePool, and most say only that the pod is not meant for that one.
Karpenter checks a NodePool's limits before all else, so a full one is listed for every pod.
"""

import re
from enum import IntEnum

from bufferop.cluster.karpenter import NODE_POOL_LABEL
from bufferop.cluster.scope import EVERY_NODE, Scope, alternatives
from bufferop.cluster.selectors import matches, selector_of
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.finding import quote

_OPENING = "Failed to schedule pod, "
# A clause that names several incompatible labels has the same separator between those.
_BETWEEN_CLAUSES = re.compile(r'; (?!key |label ")')
_NODE_POOL = re.compile(r'(?:NodePool=|nodepool:? ")([a-z0-9.-]+)')
_AT_ITS_LIMITS = re.compile("exceed limits|limits have been exhausted")
_MISMATCH = re.compile("did not tolerate|incompatible requirements")
# A condition's message has room for this and the advice.
_LONGEST_QUOTE = 1500


class _Match(IntEnum):
    """How well a clause's NodePool suits the pod."""

    NOT_SELECTED = 0
    REFUSED = 1
    """For a taint or a label."""
    POSSIBLE = 2
    IN_SCOPE = 3


def explain_refusal(message: str, scope: Scope, snapshot: Snapshot) -> str | None:
    """What Karpenter says of the NodePools that could match, and the fix. None for other words."""
    if not message.startswith(_OPENING):
        return None
    clauses = _BETWEEN_CLAUSES.split(message.removeprefix(_OPENING))
    ranked = {clause: _match(clause, scope, snapshot) for clause in clauses}
    best = min(max(ranked.values()), _Match.POSSIBLE)
    chosen = sorted((each for each in ranked if ranked[each] >= best), key=lambda c: -ranked[c])
    if best < _Match.POSSIBLE:
        fix = "No NodePool matches. Correct the nodeSelector, the affinity or the tolerations."
        chosen = [each for each in chosen if not _AT_ITS_LIMITS.search(each)]
        chosen = chosen[:1] if best is _Match.NOT_SELECTED else chosen
    elif _AT_ITS_LIMITS.search(chosen[0]):
        fix = "Raise the NodePool's spec.limits, or ask for less."
    else:
        fix = (
            "Ask for less, or check the NodePool's requirements, and that its spec.limits leave"
            " room for a node that large."
        )
    while len(chosen) > 1 and len("; ".join(chosen)) > _LONGEST_QUOTE:
        chosen.pop()
    return f"Karpenter says: {quote('; '.join(chosen), _LONGEST_QUOTE)} {fix}" if chosen else fix


def _match(clause: str, scope: Scope, snapshot: Snapshot) -> _Match:
    pool = named[1] if (named := _NODE_POOL.search(clause)) else None
    if f"key {NODE_POOL_LABEL}," in clause or (pool and not _may_select(scope, pool)):
        return _Match.NOT_SELECTED
    if _MISMATCH.search(clause):
        return _Match.REFUSED
    if pool is None:
        return _Match.POSSIBLE
    of_pool = Scope(selector_of({NODE_POOL_LABEL: pool}), tolerations=EVERY_NODE.tolerations)
    nodes = [info.node for info in snapshot.usable_nodes(of_pool)]
    if any(map(scope.admits, nodes)):
        return _Match.IN_SCOPE
    # Another node may have other labels, but will have the same taints.
    return _Match.REFUSED if nodes and not any(map(scope.tolerates, nodes)) else _Match.POSSIBLE


def _may_select(scope: Scope, pool: str) -> bool:
    labels = {NODE_POOL_LABEL: pool}
    return any(
        matches(tuple(each for each in selector if each.key == NODE_POOL_LABEL), labels)
        for selector in alternatives(scope)
    )
