"""Looking at the nodes for `per` and `fill`, and remembering in `status.nodeSets` what was seen.

A look that finds what the last one found changes nothing, so a cluster at rest causes no writes.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from bufferop.api.config import BufferConfig
from bufferop.api.per import MAX_DOMAINS
from bufferop.api.status import Fill, NodeSet, Status
from bufferop.cluster.node import Node
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import minus
from bufferop.cluster.scope import Scope
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.finding import Finding, some
from bufferop.planning.groups import fill
from bufferop.planning.groups.group import Group, Groups, by_group, families_of
from bufferop.planning.groups.variants import Section
from bufferop.planning.key import GroupKey
from bufferop.planning.reasons import Effective

_REMEMBERED_FOR = timedelta(days=1)


@dataclass
class NodeSets:
    found: list[NodeSet] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    changes: list[datetime] = field(default_factory=list)
    """When the same nodes may give another answer."""


@dataclass(frozen=True)
class _Nodes:
    """Those in one section's scope."""

    stamp: object
    domains: frozenset[str]
    unlabelled: list[str]
    sizes: dict[str | None, list[fill.NodeSize]]
    """Of the usable nodes, by domain. Only for `fill`."""


class NodeSetFinder:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._seen: dict[GroupKey, _Nodes] = {}
        """A look visits every node in scope, so it is repeated only when they have changed."""

    def find(
        self, config: BufferConfig, groups: Groups, previous: Status, now: datetime
    ) -> Generator[None, None, NodeSets]:
        """One step for each section with `per` or `fill`. `groups` are the previous status's."""
        sets, snapshot, anchors = NodeSets(), self._snapshot, None
        families = families_of(groups)
        self._seen = {key: each for key, each in self._seen.items() if key in families}
        for family in families.values():
            if (section := family[0].variant.section) is None:
                continue
            yield
            if section.fills and anchors is None:
                owned = snapshot.owned_by(config.namespace, config.uid)
                anchors = by_group(owned, groups, snapshot)
            # Any group's pod as admitted shows what admission does to the scope of all.
            model = next((each for each in family if each.template.admitted), family[0])
            nodes, told = self._nodes(section, model.family_scope), len(sets.findings)
            known = section.remembered(previous.node_sets or ())
            for domain, empty_since in _domains(section, nodes, known, now, sets).items():
                key, measured = section.key.in_domain(domain), None
                if section.fills:
                    # The first node of a new domain may not have its DaemonSet pods yet.
                    unknown = Fill(requests={}, largest_node={}) if known else None
                    last = known[domain].fill if domain in known else unknown
                    pods, sizes = (anchors or {}).get(key, []), nodes.sizes.get(domain, [])
                    measured = _measure(sizes, last, groups.get(key, model), pods, now, sets)
                    sets.findings += _too_small(key, section, measured, sizes, pods, snapshot)
                sets.found.append(
                    NodeSet(
                        type=key.type,
                        pool=key.pool,
                        domain=domain,
                        selector_hash=section.selector_hash,
                        empty_since=empty_since,
                        fill=measured,
                    )
                )
            if not model.can_have_pods:
                del sets.findings[told:]
        return sets

    def _nodes(self, section: Section, scope: Scope) -> _Nodes:
        snapshot = self._snapshot
        stamp = (snapshot.layout, section, scope, section.fills and snapshot.totals(scope).busy)
        if section.key not in self._seen or self._seen[section.key].stamp != stamp:
            label = section.per.topology_key if section.per else ""
            nodes: dict[str | None, list[Node]] = {}
            for node in snapshot.nodes_in(scope):
                nodes.setdefault(node.labels.get(label), []).append(node)
            measured = nodes.items() if section.fills else ()
            self._seen[section.key] = _Nodes(
                stamp,
                frozenset(each for each in nodes if each is not None),
                sorted(node.name for node in nodes.get(None, ()) if node.usable),
                {domain: fill.sizes_of(_measurable(own, snapshot)) for domain, own in measured},
            )
        return self._seen[section.key]


def _measurable(nodes: Sequence[Node], snapshot: Snapshot) -> list[NodeInfo]:
    """Karpenter calls a node initialized a moment after its first pods can run."""
    infos = [snapshot.info(node.name) for node in nodes]
    usable = [info for info in infos if info.node.usable]
    return usable or [info for info in infos if info.node.starting and info.workloads]


def _domains(
    section: Section, nodes: _Nodes, known: dict[str | None, NodeSet], now: datetime, sets: NodeSets
) -> dict[str | None, datetime | None]:
    """Each with the time at which it lost its nodes, if it is only remembered."""
    if (per := section.per) is None:
        return {None: None}
    if nodes.unlabelled and (nodes.domains or per.values):
        sets.findings.append(_without_domain(section, per.topology_key, nodes.unlabelled))
    if per.values:
        return dict.fromkeys(sorted(per.values))

    lost = {
        domain: since
        for domain, each in known.items()
        if domain is not None and domain not in nodes.domains
        if (since := min(each.empty_since or now, now)) + _REMEMBERED_FOR > now
    }
    sets.changes += [since + _REMEMBERED_FOR for since in lost.values()]
    # Domains that have a group keep it, but one with nodes comes before one that is remembered.
    present = sorted(nodes.domains, key=lambda domain: (domain not in known, domain))
    if len(present) > MAX_DOMAINS:
        sets.findings.append(_too_many(section, per.topology_key, present))
    if not (chosen := [*present, *sorted(lost)][:MAX_DOMAINS]):
        sets.findings.append(_no_domains(section, per.topology_key))
        return {None: None}
    return {domain: lost.get(domain) for domain in sorted(chosen)}


def _measure(
    sizes: Sequence[fill.NodeSize],
    last: Fill | None,
    group: Group,
    anchors: Iterable[FullPod],
    now: datetime,
    sets: NodeSets,
) -> Fill:
    template = group.template
    raised = minus(template.requests, template.stated_requests)
    added = {name: amount for name, amount in raised.items() if amount > 0}
    deadlines = [
        pod.created + fill.GIVES_UP_AFTER
        for pod in anchors
        if pod.unschedulable and pod.template_hash == template.hash
    ]
    measured = fill.measure(sizes, last, added, now, gives_up=any(t <= now for t in deadlines))
    sets.changes += [each for each in deadlines if each > now]
    if measured.roomier_since:
        sets.changes.append(measured.roomier_since + fill.GROWS_AFTER)
    return measured


def _too_small(
    key: GroupKey,
    section: Section,
    measured: Fill,
    sizes: Sequence[fill.NodeSize],
    anchors: Iterable[FullPod],
    snapshot: Snapshot,
) -> Iterator[Finding]:
    if not sizes:
        return
    nodes = {pod.node: snapshot.info(pod.node).node.allocatable for pod in anchors if pod.node}
    nodes["most busy nodes"] = (
        fill.commonest(sizes).allocatable if any(s.busy for s in sizes) else {}
    )
    if larger := sorted(name for name, node in nodes.items() if fill.is_outgrown(measured, node)):
        size = " and ".join(f"{amount} {name}" for name, amount in measured.largest_node.items())
        yield Effective.FillTooSmall(
            f"The {key} fill a node of {size}, which is smaller than {some(larger)}. They never"
            " grow by themselves, as each larger node could cause a larger one still.",
            field=section.field,
        )


def _without_domain(section: Section, label: str, nodes: Sequence[str]) -> Finding:
    return Effective.NodesWithoutDomain(
        f"Nodes in the scope of the {section.key} lack the label {label}, so no room is kept on"
        f" them: {some(nodes)}."
    )


def _too_many(section: Section, label: str, domains: Sequence[str]) -> Finding:
    return Effective.TooManyDomains(
        f"Nodes in scope have {len(domains)} values of {label}, and per makes at most {MAX_DOMAINS}"
        f" groups. There are no {section.key} in {some(domains[MAX_DOMAINS:])}.",
        field=section.field,
    )


def _no_domains(section: Section, label: str) -> Finding:
    cause = f"No node in scope has the label {label}, so the {section.key} are one group for now."
    return Effective.NoDomains(cause, field=section.field)
