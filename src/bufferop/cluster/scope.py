"""The nodes that a pod's selector, affinity and tolerations admit, whatever their health."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self
from weakref import WeakValueDictionary

from msgspec import Struct

from bufferop.cluster.node import Node, Taint
from bufferop.cluster.selectors import Selector, matches, selector_of

NODE_NAME_FIELD = "metadata.name"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Toleration(Struct, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )


class NodeSelectorTerm(Struct, frozen=True):
    """One alternative of a required node affinity. An empty term matches no node."""

    labels: Selector
    fields: Selector

    def admits(self, node: Node) -> bool:
        return (
            bool(self.labels or self.fields)
            and matches(self.labels, node.labels)
            and matches(self.fields, {NODE_NAME_FIELD: node.name})
        )


class Scope(Struct, frozen=True, cache_hash=True, dict=True, weakref=True):
    selector: Selector = ()
    terms: tuple[NodeSelectorTerm, ...] = ()
    tolerations: tuple[Toleration, ...] = ()

    @classmethod
    def of(cls, pod_spec: Mapping[str, Any]) -> Self:
        node_affinity = (pod_spec.get("affinity") or {}).get("nodeAffinity") or {}
        return cls(
            selector_of(pod_spec.get("nodeSelector")),
            tuple(
                NodeSelectorTerm(
                    selector_of(expressions=term.get("matchExpressions")),
                    selector_of(expressions=term.get("matchFields")),
                )
                for term in (node_affinity.get(REQUIRED) or {}).get("nodeSelectorTerms") or ()
            ),
            tuple(
                Toleration(**{key: each[key] for key in Toleration.__struct_fields__ & each.keys()})
                for each in pod_spec.get("tolerations") or ()
            ),
        )

    @cached_property
    def canonical(self) -> "Scope":
        """One object for all equal scopes. It lives while any that was asked for it does."""
        fields = (self.selector, self.terms, self.tolerations)
        return _canonical.setdefault(fields, Scope(*fields))

    @cached_property
    def whatever_the_taints(self) -> "Scope":
        return Scope(self.selector, self.terms, EVERY_NODE.tolerations)

    def admits(self, node: Node) -> bool:
        return self.selects(node) and self.tolerates(node)

    def selects(self, node: Node) -> bool:
        return matches(self.selector, node.labels) and (
            not self.terms or any(term.admits(node) for term in self.terms)
        )

    def tolerates(self, node: Node) -> bool:
        return not node.taints or all(
            any(toleration.tolerates(taint) for toleration in self.tolerations)
            for taint in node.taints
        )

    @property
    def pinned_node(self) -> str | None:
        """The one node that the affinity names, if it is written that way."""
        if len(self.terms) == 1:
            for field in self.terms[0].fields:
                if field.operator == "In" and len(field.values) == 1:
                    return field.values[0]
        return None


def alternatives(scope: Scope) -> list[Selector]:
    """A node's labels must match one of these."""
    return [scope.selector + term.labels for term in scope.terms] or [scope.selector]


_canonical: WeakValueDictionary[object, Scope] = WeakValueDictionary()

EVERY_NODE = Scope(tolerations=(Toleration(operator="Exists"),))
