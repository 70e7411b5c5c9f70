"""What is changed in a placeholder as it is sent, because of what else is in the cluster.

Guards decide only whether a new pod is admitted and where it may go, so a pod that runs is right
without them. They are not part of the template's hash, and a change of them replaces no such pod.
"""

from typing import Any

from bufferop.api import names
from bufferop.cluster.node import HOSTNAME_LABEL, SERVERLESS_LABELS
from bufferop.cluster.pod import Pod
from bufferop.cluster.quantity import CPU, MEMORY, format_amount, parse_resources, raise_to
from bufferop.cluster.quota import LIMITS
from bufferop.cluster.scope import REQUIRED
from bufferop.cluster.snapshot import Snapshot
from bufferop.scheduling.resources import insufficient
from bufferop.scheduling.topology import spread_of

Manifest = dict[str, Any]

# A ratio takes a request above zero. It is the limit too, and a runtime needs this much memory.
_SMALLEST = {CPU: 1, MEMORY: 16 * 2**20, "ephemeral-storage": 2**20}


def guards_for(
    namespace: str, spec: Manifest, snapshot: Snapshot, replica: Pod | None = None
) -> Manifest:
    """The fields that replace those of the spec. `replica` is the real pod that it stands for."""
    name = spec["priorityClassName"]
    guards = {
        "priorityClassName": _could_evict(name, snapshot) and nonpreempting_class(name, snapshot),
        "containers": _admissible(spec["containers"], namespace, snapshot),
        "affinity": _off_serverless_nodes(spec.get("affinity"), snapshot),
        "topologySpreadConstraints": replica and _as_replicas_spread(spec, replica, snapshot),
    }
    return {field: value for field, value in guards.items() if value and value != spec.get(field)}


def nonpreempting_class(name: str, snapshot: Snapshot) -> str | None:
    """A class of the same value whose pods evict nothing. A pod cannot ask for that by itself."""
    classes = snapshot.priority_classes
    for each in (name, name + names.NONPREEMPTING, names.BUFFER_CLASS + names.NONPREEMPTING):
        if name in classes and each in classes and not classes[each].preempts:
            return each if classes[each].value == classes[name].value else None
    return None


def _could_evict(name: str, snapshot: Snapshot) -> bool:
    """Whether a pod can rank below the class. If not, the class stays: policies may name it."""
    classes = snapshot.priority_classes
    values = [*(each.value for each in classes.values()), *snapshot.bound_low_priorities]
    return name in classes and min(values) < classes[name].value


def _admissible(containers: list[Manifest], namespace: str, snapshot: Snapshot) -> list[Manifest]:
    """With what LimitRanges and quotas require: a minimum in place of zero, and limits."""
    ranges, quotas = snapshot.limit_ranges_in(namespace), snapshot.quotas_in(namespace)
    if not (ranges or quotas):
        return containers
    ratios = {name for each in ranges for name in each.ratios}
    least, defaults = {k: v for k, v in _SMALLEST.items() if k in ratios}, dict[str, int]()
    counted = {k.removeprefix(LIMITS) for q in quotas for k in q.left if k.startswith(LIMITS)}
    for each in ranges:
        raise_to(least, each.least)
        defaults |= each.default_limits
        counted |= each.most.keys()
    given = containers[0]["resources"]
    stated = parse_resources(given["requests"])
    added, limits = dict[str, str](), dict[str, str]()
    for name in _SMALLEST:
        amount = stated.get(name) or least.get(name, 0)
        if name not in (CPU, MEMORY) and not amount:
            continue
        is_needed = amount > defaults[name] if name in defaults else name in counted
        if is_needed or (name in ratios and (name in stated or name not in defaults)):
            amount = amount and max(amount, _SMALLEST[name])
            limits[name] = format_amount(name, amount)
        if amount > stated.get(name, amount):
            added[name] = format_amount(name, amount)
    resources = given | {"requests": given["requests"] | added}
    resources |= {"limits": limits | given.get("limits", {})} if limits else {}
    return [each | {"resources": resources} for each in containers]


def _off_serverless_nodes(affinity: Manifest | None, snapshot: Snapshot) -> Manifest | None:
    ours = [
        {"key": key, "operator": "NotIn", "values": [value]}
        for key, value in SERVERLESS_LABELS
        if (key, value) in snapshot.serverless_labels
    ]
    return requiring(affinity or {}, ours) if ours else None


def requiring(affinity: Manifest, expressions: list[Manifest]) -> Manifest:
    """The affinity, for nodes that match these as well."""
    terms = [
        term | {"matchExpressions": [*term.get("matchExpressions", ()), *expressions]}
        if any(term.values())
        else term
        for term in node_terms(affinity)
    ] or [{"matchExpressions": expressions}]
    nodes = affinity.get("nodeAffinity", {}) | {REQUIRED: {"nodeSelectorTerms": terms}}
    return affinity | {"nodeAffinity": nodes}


def node_terms(affinity: Manifest) -> list[Manifest]:
    return (affinity.get("nodeAffinity", {}).get(REQUIRED) or {}).get("nodeSelectorTerms") or []


def _as_replicas_spread(spec: Manifest, replica: Pod, snapshot: Snapshot) -> list[Manifest]:
    """A placeholder's spread counts only placeholders, so to it every full node is at zero.

    If the full nodes have 4 replicas each and the skew is 1, a new node takes 5 replicas. It must
    then take 5 placeholders too, or each would ask for a node of its own.
    """
    rules = list(spec.get("topologySpreadConstraints", ()))
    for own in (each for each in replica.placement.spread if each.topology_key == HOSTNAME_LABEL):
        counts = spread_of(replica, own, snapshot).counts
        nodes = snapshot.usable_nodes(replica.scope)
        full = (info for info in nodes if insufficient(replica.requests, info.available))
        floor = min((counts.get(i.node.labels.get(HOSTNAME_LABEL, ""), 0) for i in full), default=0)
        for index, rule in enumerate(rules):
            if rule["topologyKey"] == HOSTNAME_LABEL:
                rules[index] = rule | {"maxSkew": rule["maxSkew"] + floor}
    return rules
