"""How `per`, `fill` and learned shapes turn the template of a spec into those of its groups.

All depend on the cluster, and take it only from `status.nodeSets` and `status.adaptive.shapes`.
The same spec and status therefore give the same groups, in any process and after a restart.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from msgspec import structs

from bufferop.api import names
from bufferop.api.per import MAX_DOMAINS, Per
from bufferop.api.placeholder import can_overcommit
from bufferop.api.spec import Spec
from bufferop.api.status import ExpiringNodes, LearnedShape, NodeSet, TakenNode
from bufferop.cluster import well_known
from bufferop.cluster.karpenter import NODE_POOL_LABEL
from bufferop.cluster.quantity import Resources, format_amount, parse_resources
from bufferop.cluster.scope import Scope
from bufferop.cluster.selectors import Requirement
from bufferop.planning.groups.fill import requests_to_fill
from bufferop.planning.groups.learned import numbered, placed
from bufferop.planning.key import GroupKey
from bufferop.planning.policy import Policy
from bufferop.planning.templates.guards import node_terms, requiring
from bufferop.planning.templates.template import (
    Manifest,
    Template,
    apart_from_hold_anchors,
    digest_of,
)


class Section(NamedTuple):
    """A part of the spec whose groups depend on the nodes: spare anchors, or one with `per`."""

    key: GroupKey
    field: str
    per: Per | None
    selector_hash: str
    fill: bool | None
    """As in the spec. If None, the nodes decide."""
    most_requests: tuple[tuple[str, int], ...]
    """The operator's cap."""
    fills: bool = False
    """Whether the anchors of the variant that has this section do."""

    @classmethod
    def of(cls, key: GroupKey, spec: Spec, template: Template, policy: Policy) -> Self | None:
        anchors = spec.anchors
        fills: bool | None
        if key.is_buffer:
            field, per, fills = "bufferPods", spec.buffer_pods.per, False
        elif anchors is None or key.anchor == "hold":
            return None
        elif pool := next((each for each in anchors.node_pools if each.name == key.pool), None):
            fills = anchors.fill if pool.fill is None else pool.fill
            field, per = f"nodeBuffer.nodePools[{pool.name}]", pool.per
        else:
            field, per, fills = "nodeBuffer", anchors.per, anchors.fill
        if key.is_buffer and not per:
            return None
        pod = template.spec
        terms = node_terms(pod.get("affinity", {}))
        choosing = [pod.get("nodeSelector"), terms, pod.get("runtimeClassName")]
        digest = digest_of([per and per.topology_key, *choosing])
        return cls(key, field, per, digest, fills, policy.max_requests)

    def remembered(self, node_sets: Iterable[NodeSet]) -> dict[str | None, NodeSet]:
        """By domain."""
        ours = (self.key.type, self.key.pool, self.selector_hash)
        return {
            each.domain: each
            for each in node_sets
            if (each.type, each.pool, each.selector_hash) == ours
        }

    def variants(self, node_sets: Iterable[NodeSet]) -> list["Variant"]:
        """While no domain is known there is one group for all nodes, so that it can cause one."""
        known = self.remembered(node_sets)
        domains: list[Domain] = []
        if self.per is not None:
            values = sorted(self.per.values or (each for each in known if each is not None))
            values = values[:MAX_DOMAINS]
            domains = [Domain(self.per.topology_key, each, len(values)) for each in values]

        def variant(domain: Domain | None) -> Variant:
            stored = known.get(domain.value if domain else None)
            fill = stored.fill if stored and self.fill is not False else None
            section = self._replace(fills=bool(self.fill or fill))
            is_guessed = bool(fill and fill.provisional)
            return Variant(section, domain, requests_to_fill(fill), is_guessed)

        return [variant(each) for each in domains] or [variant(None)]


class Domain(NamedTuple):
    key: str
    value: str
    among: int
    """How many domains its family has."""

    @property
    def requirement(self) -> Requirement:
        return Requirement(self.key, "In", (self.value,))

    def lifted_from(self, scope: Scope) -> Scope:
        """The scope that a pod of this domain would have without `per`."""
        terms = []
        for term in scope.terms:
            labels = list(term.labels)
            if self.requirement in labels:
                labels.remove(self.requirement)
                if not (labels or term.fields):
                    return structs.replace(scope, terms=())
            terms.append(structs.replace(term, labels=tuple(labels)))
        return structs.replace(scope, terms=tuple(terms))


@dataclass(frozen=True)
class Variant:
    section: Section | None = None
    domain: Domain | None = None
    fill: Resources | None = None
    is_guessed: bool = False
    """Whether `fill` was measured with no busy node to go by."""
    learned: LearnedShape | None = None
    is_first: bool = True
    """False for all learned shapes of a domain but the one that `number` is for."""
    held: TakenNode | ExpiringNodes | None = None
    """For hold anchors that are not those of every node."""

    def key(self, family: GroupKey) -> GroupKey:
        number = self.learned.shape if self.learned else None
        return family.in_domain(self._label).of_shape(number or 1)

    @property
    def _label(self) -> str | None:
        if isinstance(self.held, TakenNode):
            return names.shorten(self.held.name)
        if self.held:
            # The count is in it so that an anchor with a node never stands for one that waits.
            digest = digest_of([self.held.labels, self.held.missing])[:5]
            return names.shorten(f"expired-{self.held.labels.get(NODE_POOL_LABEL)}-{digest}")
        return self.domain.value if self.domain else None

    def for_shapes(self, shapes: Iterable[LearnedShape], most: int) -> list["Variant"]:
        """One for each that was learned in its domain, or else itself."""
        own = numbered(shapes, self.domain.value if self.domain else None)[:most]
        return [
            replace(self, learned=each, is_first=not index) for index, each in enumerate(own)
        ] or [self]

    @property
    def has_learned_placement(self) -> bool:
        return bool(self.learned and self.learned.has_placement)

    @property
    def awaits_domains(self) -> bool:
        return bool(self.section and self.section.per and not self.domain)

    def of(self, template: Template) -> Template:
        spec = template.spec
        labels = {} if self._label is None else {well_known.DOMAIN_LABEL: self._label}
        if self.domain:
            spec = _narrowed(spec, self.domain)
        if isinstance(self.held, TakenNode):
            spec = _requesting(spec, parse_resources(self.held.requests))
        elif self.held:
            selector = self.held.labels | spec.get("nodeSelector", {})
            spec = spec | {"nodeSelector": selector, "affinity": apart_from_hold_anchors()}
        if self.fill:
            spec = _requesting(spec, self.fill)
        if self.learned:
            spec = placed(_requesting(spec, parse_resources(self.learned.requests)), self.learned)
            labels |= (
                {well_known.SHAPE_LABEL: str(self.learned.shape)} if self.learned.shape else {}
            )
        return template if spec is template.spec else template.edited(labels, spec)


def _narrowed(spec: Manifest, domain: Domain) -> Manifest:
    """By affinity, as an entry in nodeSelector would overwrite the user's own for the same key."""
    ours = {"key": domain.key, "operator": "In", "values": [domain.value]}
    narrowed: Manifest = spec | {"affinity": requiring(spec.get("affinity", {}), [ours])}
    # Other domains must not count: a pod that cannot go there could never even out the skew.
    if spread := [
        {field: value for field, value in each.items() if field != "nodeAffinityPolicy"}
        for each in narrowed.pop("topologySpreadConstraints", ())
        if each["topologyKey"] != domain.key
    ]:
        narrowed["topologySpreadConstraints"] = spread
    return narrowed


def _requesting(spec: Manifest, fill: Resources) -> Manifest:
    (container,) = spec["containers"]
    given = container["resources"]
    requests = {name: format_amount(name, amount) for name, amount in fill.items()}
    limits = given.get("limits", {})
    limits = limits | {k: v for k, v in requests.items() if k in limits or not can_overcommit(k)}
    resources = {"requests": given["requests"] | requests} | ({"limits": limits} if limits else {})
    return spec | {"containers": [container | {"resources": resources}]}
