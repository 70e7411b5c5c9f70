"""Looking at the nodes that groups depend on, and remembering in `status.nodeSets` what was seen.

A look that finds what the last one found changes nothing, so a cluster at rest causes no writes.
"""

from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from bufferop.adaptive.places import can_hold_room
from bufferop.api.config import BufferConfig
from bufferop.api.per import MAX_DOMAINS, Per
from bufferop.api.status import Fill, NodeSet, Status, TakenNode
from bufferop.cluster.node import Node
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.node_size import is_one_node_group
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import minus
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.finding import Finding, some
from bufferop.planning.groups import fill, plain_anchors
from bufferop.planning.groups.expiry import follow_expiry
from bufferop.planning.groups.group import Group, Groups, by_group, families_of
from bufferop.planning.groups.taken_nodes import follow_spares
from bufferop.planning.groups.variants import Section
from bufferop.planning.key import HOLD_ANCHORS, GroupKey
from bufferop.planning.reasons import Effective
from bufferop.planning.templates.template import digest_of

_REMEMBERED_FOR = timedelta(days=1)
_UNMEASURED = Fill(requests={}, largest_node={})


@dataclass
class NodeSets:
    found: list[NodeSet] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    changes: list[datetime] = field(default_factory=list)
    """When the same nodes may give another answer."""


@dataclass(frozen=True)
class _Nodes:
    """Those in one section's scope."""

    layout: object
    by_domain: dict[str | None, list[Node]]
    sizes: dict[str | None, list[fill.NodeSize]] = field(default_factory=dict)
    """By domain, once `fill` has asked."""

    @property
    def domains(self) -> set[str]:
        return {each for each in self.by_domain if each is not None}

    @cached_property
    def unlabelled(self) -> list[str]:
        return sorted(node.name for node in self.by_domain.get(None, ()) if node.usable)

    def sizes_in(self, domain: str | None, snapshot: Snapshot) -> list[fill.NodeSize]:
        # Until there is a usable node, the answer depends on where real pods run.
        if not self.sizes.get(domain):
            self.sizes[domain] = fill.sizes_of(
                _measurable(self.by_domain.get(domain, ()), snapshot)
            )
        return self.sizes[domain]


@dataclass(frozen=True)
class _Look:
    """What all steps of one look share."""

    groups: Groups
    config: BufferConfig
    snapshot: Snapshot
    now: datetime
    sets: NodeSets = field(default_factory=NodeSets)

    @cached_property
    def pods(self) -> Mapping[GroupKey, Sequence[FullPod]]:
        owned = self.snapshot.owned_by(self.config.namespace, self.config.uid)
        return by_group(owned, self.groups, self.snapshot)


class NodeSetFinder:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._seen: dict[GroupKey, _Nodes] = {}
        """A look visits every node in scope, so it is repeated only when they have changed."""

    def find(
        self, config: BufferConfig, groups: Groups, previous: Status, now: datetime
    ) -> Generator[None, None, NodeSets]:
        """One step for each section. `groups` are the previous status's."""
        look = _Look(groups, config, self._snapshot, now)
        families, stored, sets = families_of(groups), previous.node_sets or (), look.sets
        self._seen = {key: each for key, each in self._seen.items() if key in families}
        for family in families.values():
            if (section := family[0].variant.section) is None:
                continue
            yield
            # Any group's pod as admitted shows what admission does to the scope of all.
            model = next((each for each in family if each.template.admitted), family[0])
            told, known = len(sets.findings), section.remembered(stored)
            domains: dict[str | None, datetime | None] = {None: None}
            if section.per:
                nodes = self._nodes(section, model)
                domains = _domains(section, section.per, nodes, known, now, sets)
            for domain, empty_since in domains.items():
                key = section.key.in_domain(domain)
                measured = self._fill(section, key, known, model, look)
                spare, taken = _spare_and_taken(key, known.get(domain), look)
                if section.per or measured or spare or taken:
                    sets.found.append(
                        NodeSet(
                            type=key.type,
                            pool=key.pool,
                            domain=domain,
                            selector_hash=section.selector_hash,
                            empty_since=empty_since,
                            fill=measured,
                            spare_nodes=spare or None,
                            taken_nodes=taken or None,
                        )
                    )
            if not model.can_have_pods:
                del sets.findings[told:]
        if hold := groups.get(HOLD_ANCHORS):
            yield
            sets.found += _expiring(hold, stored, look)
        return sets

    def _nodes(self, section: Section, group: Group) -> _Nodes:
        """Where placement is learned, those of every pool that the config's selector allows."""
        scope = group.bounds.whatever_the_taints if group.bounds else group.family_scope
        snapshot, label = self._snapshot, section.per.topology_key if section.per else ""
        layout = (snapshot.layout, label, scope)
        if section.key not in self._seen or self._seen[section.key].layout != layout:
            nodes: dict[str | None, list[Node]] = {}
            for node in snapshot.nodes_in(scope):
                if not group.bounds or can_hold_room(node):
                    nodes.setdefault(node.labels.get(label), []).append(node)
            self._seen[section.key] = _Nodes(layout, nodes)
        return self._seen[section.key]

    def _fill(
        self,
        section: Section,
        key: GroupKey,
        known: Mapping[str | None, NodeSet],
        model: Group,
        look: _Look,
    ) -> Fill | None:
        """None while the anchors are to be plain."""
        if section.fill is False:
            return None
        last = known[key.domain].fill if key.domain in known else None
        group = look.groups.get(key)
        if section.fill or last:
            # The first node of a new domain may not have its DaemonSet pods yet.
            is_new = known and key.domain not in known
            return self._measure(
                section, key, _UNMEASURED if is_new else last, group or model, look
            )
        if group and plain_anchors.fail(group, look.pods.get(key, ()), look.snapshot):
            first = self._measure(section, key, None, group, look)
            return first if plain_anchors.may_fill(group, first, look.snapshot) else None
        return None

    def _measure(
        self, section: Section, key: GroupKey, last: Fill | None, group: Group, look: _Look
    ) -> Fill:
        """`last` is None at the first look."""
        snapshot, template, scope = self._snapshot, group.template, group.family_scope
        anchors, now, sets = look.pods.get(key, ()), look.now, look.sets
        sizes = self._nodes(section, group).sizes_in(key.domain, snapshot)
        raised = minus(template.requests, template.stated_requests)
        added = {name: amount for name, amount in raised.items() if amount > 0}
        deadlines = [
            pod.created + fill.GIVES_UP_AFTER
            for pod in anchors
            if pod.unschedulable and pod.template_hash == template.hash
        ]
        at_once = last is None or plain_anchors.delay_first_pods(template, snapshot)
        last, caused = last or _UNMEASURED, set[str]()
        if not is_one_node_group(scope, snapshot):
            caused = {name for name in last.caused_nodes or () if name in snapshot.nodes}
            caused |= fill.caused_nodes(sizes, last, anchors)
        gives_up = any(each <= now for each in deadlines)
        found = fill.measure(sizes, last, added, caused, now, at_once=at_once, gives_up=gives_up)
        sets.changes += [each for each in deadlines if each > now]
        if found.roomier_since:
            sets.changes.append(found.roomier_since + fill.GROWS_AFTER)
        if found.smaller_since:
            sets.changes.append(found.smaller_since + fill.SHRINKS_AFTER)
        return found


def _spare_and_taken(
    key: GroupKey, last: NodeSet | None, look: _Look
) -> tuple[list[str], list[TakenNode]]:
    """Where every node is held, Karpenter repacks none."""
    if key.is_buffer or key not in look.groups or HOLD_ANCHORS in look.groups:
        return [], []
    return follow_spares(look.groups[key], look.pods.get(key, ()), last, look.snapshot, look.now)


def _expiring(hold: Group, stored: Iterable[NodeSet], look: _Look) -> list[NodeSet]:
    digest = digest_of([hold.key.anchor, hold.template.spec.get("nodeSelector")])
    last = [each for one in stored if one.selector_hash == digest for each in one.expiring or ()]
    expiring, changes = follow_expiry(hold, last, look.snapshot, look.now)
    look.sets.changes += changes
    return (
        [NodeSet(type=hold.key.type, selector_hash=digest, expiring=expiring)] if expiring else []
    )


def _measurable(nodes: Sequence[Node], snapshot: Snapshot) -> list[NodeInfo]:
    """Karpenter calls a node initialized a moment after its first pods can run."""
    infos = [snapshot.info(node.name) for node in nodes]
    usable = [info for info in infos if info.node.usable]
    return usable or [info for info in infos if info.node.starting and info.workloads]


def _domains(
    section: Section,
    per: Per,
    nodes: _Nodes,
    known: dict[str | None, NodeSet],
    now: datetime,
    sets: NodeSets,
) -> dict[str | None, datetime | None]:
    """Each with the time at which it lost its nodes, if it is only remembered."""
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
