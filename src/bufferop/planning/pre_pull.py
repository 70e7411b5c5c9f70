"""Which images a config wants on which nodes, and the pod that pulls them.

No container of a pull pod is ever created. The kubelet pulls the image, and then fails to expand a
volume mount's `subPathExpr`, before it asks the runtime for a container. That depends on the pod's
own immutable spec alone: not on the image, and not on an object that somebody could create.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from bufferop.api import names
from bufferop.api.config import BufferConfig
from bufferop.api.placeholder import (
    MAX_PULLED_IMAGES,
    NodeAnchor,
    PlaceholderPod,
    PrePull,
    PullResources,
)
from bufferop.cluster import well_known
from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod, Role
from bufferop.cluster.pulls import CONTAINER_PREFIX
from bufferop.cluster.quantity import CPU, MEMORY, PODS, Resources, minus
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.group_plan import GroupPlan
from bufferop.planning.diff.members import Health
from bufferop.planning.policy import Policy
from bufferop.planning.templates.guards import guards_for
from bufferop.planning.templates.harm import priority_bound
from bufferop.planning.templates.template import Manifest, Template, digest_of, eviction_blockers
from bufferop.scheduling.resources import insufficient

# Enough for 10 GB at 3 MB/s. The kubelet ends the pod then, also if no operator runs.
PULL_DEADLINE = 3600

# No variable's name can hold "=", so nothing that admission adds can give this one a value.
_BARRIER = {"name": "barrier", "mountPath": "/barrier", "subPathExpr": "$(pull=only)"}
# For a node that is not run by a kubelet. The runtime provides /dev/null, and it is no directory.
_NO_COMMAND = ["/dev/null/pull-only"]
# Cluster Autoscaler would otherwise keep a node for a pod that can run nowhere else.
_DAEMON_ANNOTATION = "cluster-autoscaler.kubernetes.io/daemonset-pod"
_AS_PLACEHOLDERS = (
    "automountServiceAccountToken",
    "enableServiceLinks",
    "imagePullSecrets",
    "runtimeClassName",
    "schedulerName",
    "securityContext",
    "terminationGracePeriodSeconds",
)
# This leaves room in 63 characters for "-pull-" and a digest.
_NAME_STEM_LENGTH = 44


@dataclass(frozen=True)
class Images:
    wanted: tuple[str, ...] = ()
    not_allowed: tuple[str, ...] = ()
    too_many: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    """The workload's. From Kubernetes 1.35, a pod with others must ask the registry again."""


@dataclass(frozen=True)
class PullPlan:
    images: tuple[str, ...]
    nodes: Collection[str]
    """The latest first: after a restart, the others are likely to be warm."""
    template: Template
    max_concurrent: int

    def render(self, node: Node, *, any_user: bool) -> Manifest:
        """A node's pod always has the same name, so a create that is sent twice makes one pod."""
        digest = digest_of([self.template.owner_uid, node.name])
        name = self.template.name_prefix + digest[:12]
        manifest = self.template.render(name, node, any_user=any_user)
        # A placeholder runs there, perhaps by a toleration that admission gave it for its GPU.
        tolerations = [
            {"key": each.key, "operator": "Equal", "value": each.value, "effect": each.effect}
            for each in node.taints
        ]
        return manifest | {"spec": manifest["spec"] | {"tolerations": tolerations}}


def images_of(config: BufferConfig, snapshot: Snapshot, policy: Policy) -> Images:
    if config.spec is None or (settings := config.spec.pod.pre_pull) is None:
        return Images()
    images, reference = list(settings.images), config.spec.buffer_pods.workload
    secrets: tuple[str, ...] = ()
    key = reference.key(config.namespace) if settings.from_workload and reference else None
    if key and (workload := snapshot.workloads.get(key)):
        images += filter(None, workload.images)
        secrets = workload.pull_secrets if workload.namespace == config.namespace else ()
    allowed = {image: policy.allows(image) for image in images}
    wanted = [image for image in allowed if allowed[image]]
    return Images(
        tuple(sorted(wanted[:MAX_PULLED_IMAGES])),
        tuple(image for image in allowed if not allowed[image]),
        tuple(wanted[MAX_PULLED_IMAGES:]),
        secrets,
    )


def nodes_to_warm(plans: Iterable[GroupPlan]) -> dict[str, datetime]:
    """Those on which a placeholder runs, each with when one of them was created.

    A kubelet pulls one image at a time, so a placeholder that had not started would have to wait.
    """
    ready = Health.READY
    pods = [each.pod for plan in plans for each in plan.members if each.health is ready]
    return {pod.node: pod.created for pod in pods}


def plan_pulls(
    config: BufferConfig, plans: Collection[GroupPlan], snapshot: Snapshot, policy: Policy
) -> PullPlan | None:
    """None if there is to be no pull pod. A config that is invalid or suspended has no `plans`."""
    if config.spec is None or (settings := config.spec.pod.pre_pull) is None:
        return None
    images = images_of(config, snapshot, policy)
    if not (images.wanted and plans and policy.allows_namespace(config.namespace)):
        return None
    placeholders = [plan.group.template for plan in plans]
    template = _template(config.name, config.spec.pod, settings, images, placeholders)
    template = replace(template, guards=guards_for(config.namespace, template.spec, snapshot))
    nodes = nodes_to_warm(plans)
    latest_first = dict.fromkeys(sorted(nodes, key=nodes.__getitem__, reverse=True))
    return PullPlan(images.wanted, latest_first, template, settings.max_concurrent)


def harm_of(
    admitted: Manifest, pod: FullPod, node: str, plan: PullPlan, snapshot: Snapshot
) -> str | None:
    """What admission has done to a pull pod that rules it out. `pod` is `admitted`'s record."""
    if pod.priority >= priority_bound(snapshot):
        return f"gives pull pods priority {pod.priority}"
    if pod.owner_uid != plan.template.owner_uid or pod.role is not Role.PULL:
        return "changes the owner or the labels of pull pods"
    if pod.scope.pinned_node != node or pod.anti_affinity:
        return "changes the affinity of pull pods"
    containers = [*admitted["spec"].get("initContainers", ()), *admitted["spec"]["containers"]]
    ours = [each for each in containers if each["name"].startswith(CONTAINER_PREFIX)]
    # An image may have been rewritten for a mirror, and a container may have been copied.
    images = {*plan.images, *(each["image"] for each in ours)}
    if len(ours) < len(plan.images):
        return "removes containers of pull pods"
    if not all(_is_barred(each) for each in containers if each["image"] in images):
        return "changes pull pods so that an image's code could run"
    return None


def takes_room(pod: FullPod) -> bool:
    return any(amount for name, amount in pod.requests.items() if name != PODS)


def as_ordinary_pod(manifest: Manifest) -> Manifest:
    """Cluster Autoscaler expects a node's DaemonSet pods on each new node of its pool.

    A pull pod that takes room would make those nodes look smaller than they are.
    """
    metadata = manifest["metadata"]
    annotations = {k: v for k, v in metadata["annotations"].items() if k != _DAEMON_ANNOTATION}
    return manifest | {"metadata": metadata | {"annotations": annotations}}


def leaves_room(requests: Resources, free: Resources, waiting: Iterable[Resources]) -> bool:
    """Whether a pull pod leaves room for another like it, and keeps none of `waiting` out."""
    left = minus(free, requests)
    return not insufficient(requests, left) and not any(
        insufficient(each, left) and not insufficient(each, free) for each in waiting
    )


def _is_barred(container: Manifest) -> bool:
    mounts = container.get("volumeMounts", ())
    return any(each.get("subPathExpr") == _BARRIER["subPathExpr"] for each in mounts)


def _template(
    name: str,
    pod: PlaceholderPod,
    settings: PrePull,
    images: Images,
    placeholders: list[Template],
) -> Template:
    model, given = placeholders[0], settings.resources or PullResources()
    resources = {"requests": {CPU: "0", MEMORY: "0"} | given.limits | given.requests}
    container = {
        "imagePullPolicy": "IfNotPresent",
        "command": _NO_COMMAND,
        "volumeMounts": [_BARRIER],
        "resources": resources | {"limits": given.limits},
        "securityContext": model.spec["containers"][0]["securityContext"],
    }
    spec = {field: model.spec[field] for field in _AS_PLACEHOLDERS if field in model.spec} | {
        "containers": [
            {"name": f"{CONTAINER_PREFIX}{index}", "image": image, **container}
            for index, image in enumerate(images.wanted)
        ],
        # Not an emptyDir, which would stop `kubectl drain`.
        "volumes": [{"name": _BARRIER["name"], "downwardAPI": {}}],
        "restartPolicy": "Never",
        "activeDeadlineSeconds": PULL_DEADLINE,
        "priorityClassName": (pod.node_anchor or NodeAnchor()).priority_class_name
        or pod.priority_class_name
        or names.ANCHOR_CLASS,
    }
    if images.secrets:
        own = (each["name"] for each in model.spec.get("imagePullSecrets", ()))
        in_order = dict.fromkeys((*images.secrets, *own))
        spec["imagePullSecrets"] = [{"name": each} for each in in_order]
    # It lacks the config's label too, by which buffer pods spread and avoid each other.
    terms = {term for template in placeholders for term in template.anti_affinity}
    avoided = {each.key for term in terms for each in term.selector}
    labels = {key: value for key, value in pod.labels.items() if key not in avoided} | {
        well_known.PLACEHOLDER_LABEL: "true",
        well_known.TYPE_LABEL: well_known.PRE_PULL,
    }
    blockers = eviction_blockers(pod.annotations)
    annotations = {key: value for key, value in pod.annotations.items() if key not in blockers}
    digest = digest_of([labels, annotations, spec])
    annotations[well_known.SAFE_TO_EVICT_ANNOTATION] = "true"
    annotations[_DAEMON_ANNOTATION] = "true"
    annotations[well_known.TEMPLATE_HASH_ANNOTATION] = digest
    return replace(
        model,
        name_prefix=f"{names.shorten(name, _NAME_STEM_LENGTH)}-pull-",
        metadata=model.metadata | {"labels": labels, "annotations": annotations},
        spec=spec,
        hash=digest,
    )
