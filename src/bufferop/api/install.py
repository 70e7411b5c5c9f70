"""What a cluster needs besides the CRD: the PriorityClasses, and the roles."""

import json
from dataclasses import dataclass, field
from typing import Any

from bufferop.api import names
from bufferop.cluster import capacity_buffer, node_pool
from bufferop.cluster.well_known import GROUP

Manifest = dict[str, Any]

_RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class Permission:
    group: str
    resource: str
    verbs: tuple[str, ...]
    name: str | None = None
    use: str = field(default="", compare=False)
    """What the operator needs it for. The manual lists these."""

    def rule(self) -> Manifest:
        rule = {"apiGroups": [self.group], "resources": [self.resource], "verbs": list(self.verbs)}
        return rule | ({"resourceNames": [self.name]} if self.name else {})


_WATCH = ("list", "watch")
_KEEP = (*_WATCH, "create", "patch", "delete")
_BACKEND = "The capacityBuffer backend. It changes only those that a BufferConfig owns."

READ_PERMISSIONS = (
    Permission(GROUP, names.PLURAL, _WATCH, use="Knowing what is wanted."),
    Permission("", "nodes", _WATCH, use="Capacity, and which nodes are usable."),
    Permission("", "pods", _WATCH, use="Demand, and the state of placeholders."),
    Permission(
        "scheduling.k8s.io",
        "priorityclasses",
        _WATCH,
        use="Refusing a class that would block or evict real pods.",
    ),
    Permission("apps", "deployments", _WATCH, use="The shape and replicas of a workload."),
    Permission("apps", "statefulsets", _WATCH, use="The shape and replicas of a workload."),
    Permission("", "resourcequotas", _WATCH, use="Leaving a quota to real pods."),
    Permission(
        "",
        "events",
        ("list",),
        use="The autoscaler's answers and orders, and the pods that a quota refuses.",
    ),
)
OPTIONAL_PERMISSIONS = (
    Permission("", "limitranges", _WATCH, use="Giving placeholders what a LimitRange demands."),
    Permission("policy", "poddisruptionbudgets", _WATCH, use="Warning when one blocks drains."),
    Permission(
        "resource.k8s.io",
        "deviceclasses",
        _WATCH,
        use="Refusing placeholders that would hold a DRA device, before they exist.",
    ),
    Permission(node_pool.GROUP, "nodepools", _WATCH, use="Knowing how Karpenter treats nodes."),
    Permission("batch", "cronjobs", _WATCH, use="The runs of a CronJob that a config names."),
    Permission(
        GROUP,
        names.PLURAL,
        ("delete",),
        use="Deleting those that `bufferop reserve` made, once they are over.",
    ),
    Permission("", "pods", ("patch",), use="Lifting a new placeholder's scheduling gate."),
    Permission(capacity_buffer.GROUP, "capacitybuffers", _KEEP, use=_BACKEND),
    Permission("", "podtemplates", _KEEP, use=_BACKEND),
)
"""Roles that lack these still work. Where a config needs one, its status says so."""
WRITE_PERMISSIONS = (
    Permission(
        "",
        "pods",
        ("create", "delete", "get"),
        use="Placeholders, pull pods and dry runs. It deletes by UID, and only pods that a"
        " BufferConfig owns or that it has just created. `get` settles a create with a lost reply.",
    ),
    Permission(GROUP, f"{names.PLURAL}/status", ("patch",), use="Reporting and remembering."),
    Permission(
        GROUP,
        f"{names.PLURAL}/finalizers",
        ("update",),
        use="Setting blockOwnerDeletion on a pod, in clusters that ask for this right.",
    ),
    Permission("", "events", ("create",), use="Recording decisions, and why a pod waits."),
)
LEASE_PERMISSIONS = (
    Permission(
        "coordination.k8s.io",
        "leases",
        ("create",),
        use="Leader election. RBAC cannot limit `create` to a name.",
    ),
    Permission(
        "coordination.k8s.io", "leases", ("get", "update"), names.OPERATOR, "Leader election."
    ),
)
READER_PERMISSIONS = (
    Permission("", "nodes", ("list", "watch")),
    Permission("scheduling.k8s.io", "priorityclasses", ("list", "watch")),
    Permission("resource.k8s.io", "deviceclasses", ("list", "watch")),
    Permission(node_pool.GROUP, "nodepools", ("list", "watch")),
    # For the operator's flags, and for whether it runs.
    Permission("apps", "deployments", ("list",), names.OPERATOR),
    Permission("coordination.k8s.io", "leases", ("get",), names.OPERATOR),
)
"""What `status -n` and `plan` read outside the namespace. None of it belongs to a team."""
NAMESPACE_READER_PERMISSIONS = (
    Permission(GROUP, names.PLURAL, ("get", "list", "watch")),
    Permission(capacity_buffer.GROUP, "capacitybuffers", ("list", "watch")),
    Permission("", "podtemplates", ("list", "watch")),
)
"""What they read in it, and the built-in role `admin` lacks."""


def priority_classes() -> list[Manifest]:
    def priority_class(name: str, **fields: Any) -> Manifest:
        return _object("scheduling.k8s.io/v1", "PriorityClass", {"name": name}) | fields

    return [
        priority_class(
            names.BUFFER_CLASS,
            value=names.PRIORITY_CUTOFF,
            description="Buffer pods. The lowest priority for which Cluster Autoscaler adds nodes.",
        ),
        priority_class(
            names.BUFFER_CLASS + names.NONPREEMPTING,
            value=names.PRIORITY_CUTOFF,
            preemptionPolicy="Never",
            description=f"Used in place of {names.BUFFER_CLASS}, so that no real pod is evicted.",
        ),
        priority_class(
            names.ANCHOR_CLASS,
            value=names.PRIORITY_CUTOFF + 1,
            preemptionPolicy="Never",
            description="Anchors. Above buffer pods, so that real pods spend those first.",
        ),
    ]


def access() -> list[Manifest]:
    """The operator's namespace, its service account, and the roles bound to that."""
    cluster_wide = {"name": names.OPERATOR}
    local = {"name": names.OPERATOR, "namespace": names.OPERATOR_NAMESPACE}
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    return [
        _object("v1", "Namespace", {"name": names.OPERATOR_NAMESPACE, "labels": restricted}),
        _object("v1", "ServiceAccount", local),
        *_bound_role(
            "ClusterRole", cluster_wide, READ_PERMISSIONS + OPTIONAL_PERMISSIONS + WRITE_PERMISSIONS
        ),
        *_bound_role("Role", local, LEASE_PERMISSIONS),
    ]


def reader_roles() -> list[Manifest]:
    """They are two, as one that is bound across the cluster would show every team's configs."""
    of_admin = {"labels": {f"{_RBAC}/aggregate-to-admin": "true"}}
    return [
        _role("ClusterRole", {"name": names.READER_ROLE}, READER_PERMISSIONS),
        _role(
            "ClusterRole",
            {"name": names.NAMESPACE_READER_ROLE} | of_admin,
            NAMESPACE_READER_PERMISSIONS,
        ),
    ]


def to_yaml(manifests: list[Manifest]) -> str:
    import yaml  # The operator imports this module for the permissions alone.

    # Through JSON, so that parts which several fields share do not come out as YAML aliases.
    return yaml.safe_dump_all(json.loads(json.dumps(manifests)), sort_keys=False, width=100)


def _bound_role(
    kind: str, metadata: Manifest, permissions: tuple[Permission, ...]
) -> list[Manifest]:
    account = {"name": names.OPERATOR, "namespace": names.OPERATOR_NAMESPACE}
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": names.OPERATOR},
        "subjects": [{"kind": "ServiceAccount", **account}],
    }
    return [
        _role(kind, metadata, permissions),
        _object(f"{_RBAC}/v1", f"{kind}Binding", metadata) | binding,
    ]


def _role(kind: str, metadata: Manifest, permissions: tuple[Permission, ...]) -> Manifest:
    return _object(f"{_RBAC}/v1", kind, metadata) | {"rules": [each.rule() for each in permissions]}


def _object(api_version: str, kind: str, metadata: Manifest) -> Manifest:
    return {"apiVersion": api_version, "kind": kind, "metadata": dict(metadata)}
