"""`per`: whether a buffer's pods need room in each zone, or in each domain of another label."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from bufferop.api.per import MAX_DOMAINS
from bufferop.cli.commands.recommend.buffer import Buffer
from bufferop.cli.commands.recommend.zonal_groups import is_zone_label
from bufferop.cluster.node import HOSTNAME_LABEL, Node
from bufferop.cluster.placement import Placement
from bufferop.cluster.scope import alternatives

_MUST = "must spread, so room in one {0} is of no use to a pod that is due in another"
_SELECTS = "select their {0}, so room in another is of no use to them"
_PREFERS = "prefer to spread, and would all start in the one {0} that had room"
_STRONGEST_FIRST = (_MUST, _SELECTS, _PREFERS)


@dataclass(frozen=True)
class Domains:
    key: str = ""
    """Empty for a buffer that is not divided."""
    values: tuple[str, ...] = ()
    is_subset: bool = False
    """Whether the pool has others, in which the pods concerned cannot run."""
    why: str = ""

    @property
    def count(self) -> int:
        return len(self.values) or 1

    @property
    def in_each(self) -> str:
        return f" in each {_noun(self.key)}" if self.key else ""

    def write(self, buffer: Buffer, section: str) -> None:
        if self.key:
            values = {"values": list(self.values)} if self.is_subset else {}
            buffer.write(f"{section}.per", {"topologyKey": self.key, **values}, self.why)


def domains_of(buffer: Buffer, nodes: Sequence[Node]) -> Domains:
    """`nodes` are those that its placeholders could run on."""
    placements = Counter(pod.placement for pod in buffer.pods)
    concerned: dict[str, dict[Placement, str]] = defaultdict(dict)
    for placement in placements:
        for key, reason in _reasons_of(placement, nodes).items():
            concerned[key][placement] = reason

    def pods(key: str, reason: str | None = None) -> int:
        return sum(placements[one] for one, why in concerned[key].items() if reason in (why, None))

    for key in sorted(concerned, key=lambda key: (-pods(key, _MUST), -pods(key), key)):
        present = {node.labels.get(key, "") for node in nodes}
        if "" in present or not (1 < len(present) <= MAX_DOMAINS and buffer.is_notable(pods(key))):
            continue
        scopes = {each.scope for each in concerned[key]}
        values = {node.labels[key] for node in nodes if any(one.selects(node) for one in scopes)}
        reason = max(_STRONGEST_FIRST, key=lambda each: pods(key, each))
        noun = _noun(key)
        why = f"Room in each {noun}. Of the pods, {pods(key, reason)} {reason.format(noun)}."
        return Domains(
            key, tuple(sorted(values or present)), bool(values) and values < present, why
        )
    return Domains()


def _reasons_of(placement: Placement, nodes: Sequence[Node]) -> dict[str, str]:
    """By topology key. A later entry replaces a weaker one."""
    written = placement.as_written()
    avoided = written.get("affinity", {}).get("podAntiAffinity") or {}
    preferences = avoided.get("preferredDuringSchedulingIgnoredDuringExecution") or ()
    soft = [
        *written.get("topologySpreadConstraints", ()),
        *(p["podAffinityTerm"] for p in preferences),
    ]
    zones = [
        each.key
        for selector in alternatives(placement.scope)
        for each in selector
        if is_zone_label(each.key) and not all(each.holds_for(node.labels) for node in nodes)
    ]
    reasons = (
        {each["topologyKey"]: _PREFERS for each in soft}
        | dict.fromkeys(zones, _SELECTS)
        | {each.topology_key: _MUST for each in placement.spread}
        | {each.topology_key: _MUST for each in placement.anti_affinity}
    )
    return {key: reason for key, reason in reasons.items() if key != HOSTNAME_LABEL}


def _noun(key: str) -> str:
    return "zone" if is_zone_label(key) else "domain"
