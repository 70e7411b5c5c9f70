"""Rendering placeholders.

A template's hash covers all that we render and nothing that admission adds. Any change to what is
rendered for an unchanged config therefore rolls every placeholder in every cluster.
"""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import msgspec

from bufferop.api import names
from bufferop.api.config import BufferConfig
from bufferop.api.fields import Model
from bufferop.api.node_buffer import CONTROLLER_LABELS, NodePool
from bufferop.api.placeholder import BufferPod, NodeAnchor, ResourceRequirements, can_overcommit
from bufferop.api.spec import Spec
from bufferop.cluster import decode, well_known, wire
from bufferop.cluster.admitted import Admitted
from bufferop.cluster.anti_affinity import AntiAffinityTerm, anti_affinity_of
from bufferop.cluster.karpenter import machine_labels
from bufferop.cluster.node import HOSTNAME_LABEL, Node
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import CPU, MEMORY, PODS, Resources, format_amount, is_tiny_memory
from bufferop.cluster.requests import requests_of
from bufferop.cluster.scope import NODE_NAME_FIELD, REQUIRED, Scope
from bufferop.cluster.selectors import Labels
from bufferop.planning.key import BUFFER_PODS, HOLD_ANCHORS, GroupKey, spare_anchors
from bufferop.planning.policy import Policy
from bufferop.planning.templates.workload_pod import Shape

Manifest = dict[str, Any]

_PAUSE_USER = 65535
# A pod's name is also its hostname. This leaves room in 63 characters for the kind and a suffix.
_NAME_STEM_LENGTH = 46

_GROUP_LABELS = (
    well_known.TYPE_LABEL,
    well_known.ANCHOR_LABEL,
    well_known.POOL_LABEL,
    well_known.DOMAIN_LABEL,
    well_known.SHAPE_LABEL,
)

_decode_pod = msgspec.json.Decoder(wire.Pod).decode


@dataclass(frozen=True)
class Template:
    name_prefix: str
    metadata: Manifest
    spec: Manifest
    hash: str
    stated_requests: Resources
    """As rendered. The fields below are as admitted, once that is known."""
    requests: Resources
    scope: Scope
    anti_affinity: tuple[AntiAffinityTerm, ...]
    admitted: Admitted | None = None
    guards: Manifest = field(default_factory=dict)

    def as_admitted(self, admitted: Admitted | None) -> "Template":
        if admitted is None:
            return self
        return replace(
            self,
            requests=admitted.requests,
            scope=admitted.scope,
            anti_affinity=admitted.anti_affinity,
            admitted=admitted,
        )

    def edited(self, labels: Labels, spec: Manifest) -> "Template":
        """Another template, with more labels and this spec. It must not be as admitted yet."""
        metadata = _with_hash(self.metadata | {"labels": {**self.labels, **labels}}, spec)
        requests = requests_of(spec["containers"][0]["resources"])
        return replace(
            self,
            metadata=metadata,
            spec=spec,
            hash=metadata["annotations"][well_known.TEMPLATE_HASH_ANNOTATION],
            stated_requests=requests,
            requests=requests,
            scope=Scope.of(spec),
        )

    @property
    def shape(self) -> Resources:
        """What demand is divided by. Requests that admission cut must not multiply the pods."""
        return {
            name: max(amount, self.requests.get(name, 0))
            for name, amount in self.stated_requests.items()
            if amount
        }

    @property
    def evictable(self) -> bool:
        if self.admitted is not None:
            return self.admitted.evictable
        return not eviction_blockers(self.metadata["annotations"])

    @property
    def owner_uid(self) -> str:
        return str(self.metadata["ownerReferences"][0]["uid"])

    @property
    def labels(self) -> Labels:
        labels: Labels = self.metadata["labels"]
        return labels

    @property
    def image(self) -> str:
        return str(self.spec["containers"][0]["image"])

    @property
    def priority_class(self) -> str:
        return str(self.spec["priorityClassName"])

    @property
    def memory_typo(self) -> str | None:
        """What is wrong with the memory request, if it is too small to be meant."""
        if not is_tiny_memory(self.stated_requests.get(MEMORY)):
            return None
        return "their memory request is under 1Mi; write mebibytes as Mi, as in 128Mi"

    def recognises(self, pod: FullPod) -> bool:
        """Whether a pod that we rendered still has what it takes to be counted as such."""
        return pod.template_hash == self.hash and all(
            pod.labels.get(key) == self.labels.get(key) for key in _GROUP_LABELS
        )

    def record(self, name: str, node: Node | None = None) -> FullPod:
        """A pod as it will be admitted, as far as that is known. It has no UID or priority yet."""
        if node is None:
            return msgspec.structs.replace(self._unpinned, name=name)
        pinned = record_of(self.render(name, node))
        return msgspec.structs.replace(pinned, requests=self._unpinned.requests)

    @cached_property
    def _unpinned(self) -> FullPod:
        pod, requests = record_of(self.render("")), {**self.requests, PODS: 1}
        placement = msgspec.structs.replace(pod.placement, scope=self.scope)
        return msgspec.structs.replace(pod, requests=requests, placement=placement)

    def render(self, name: str, node: Node | None = None, *, any_user: bool = False) -> Manifest:
        """One pod, pinned to `node` if that is given.

        With `any_user` admission chooses its UID, which must still not be root's. The hash is the
        same, so that finding out which form a namespace takes rolls no pod.
        """
        spec = self.spec | self.guards
        if node is not None:
            holds = self.labels.get(well_known.ANCHOR_LABEL) == well_known.HOLD
            machine = machine_labels(node.labels) if holds else {}
            spec = spec | {"affinity": _pinned_to(node.name, machine)}
        if any_user:
            context = {k: v for k, v in spec["securityContext"].items() if k != "runAsUser"}
            spec = spec | {"securityContext": context}
        metadata = {"name": name, **self.metadata}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def eviction_blockers(annotations: Mapping[str, str]) -> list[str]:
    """The keys that stop an autoscaler from evicting a pod. Cluster Autoscaler's is reserved."""
    keys = (well_known.DO_NOT_DISRUPT_ANNOTATION, well_known.DO_NOT_EVICT_ANNOTATION)
    return [key for key in keys if annotations.get(key, "false") != "false"]


def record_of(rendered: Manifest) -> FullPod:
    """A pod that the API server has not seen. It has no UID and no priority yet."""
    manifest = rendered | {"metadata": rendered["metadata"] | {"uid": ""}}
    return decode.full_pod(_decode_pod(msgspec.json.encode(manifest)))


def buffer_pod_selector(config: BufferConfig) -> dict[str, str]:
    return {
        well_known.CONFIG_LABEL: names.shorten(config.name),
        well_known.TYPE_LABEL: well_known.BUFFER_POD,
    }


class Templates:
    """The templates of one config."""

    def __init__(self, config: BufferConfig, spec: Spec, policy: Policy) -> None:
        self._config = config
        self._spec = spec
        self._pod = spec.pod
        self._policy = policy

    def renderers(self, workload: Shape | None) -> dict[GroupKey, Callable[[], Template]]:
        """One for each group that the spec describes."""
        renderers: dict[GroupKey, Callable[[], Template]] = {}
        renderers[BUFFER_PODS] = partial(self._buffer_pod, workload)
        if (anchors := self._spec.anchors) is None:
            return renderers
        affinity = _spare_anchor_affinity(anchors.workload_labels)
        if anchors.count or any(each.count_for(None) for each in self._spec.schedules):
            renderers[spare_anchors()] = partial(self._anchor, spare_anchors(), None, affinity)
        for pool in anchors.node_pools:
            key = spare_anchors(pool.name)
            renderers[key] = partial(self._anchor, key, pool, affinity)
        if anchors.holds:
            renderers[HOLD_ANCHORS] = partial(self._anchor, HOLD_ANCHORS, None, affinity=None)
        return renderers

    def for_taken_nodes(self, spares: GroupKey) -> Template:
        """A hold anchor that may run where those spares do. Real pods preempt it before them."""
        top, pools = self._pod, self._spec.anchors.node_pools if self._spec.anchors else ()
        pool = next((each for each in pools if each.name == spares.pool), None)
        own = top.buffer_pod or BufferPod()
        return self._anchor(HOLD_ANCHORS, pool, None, self._class(own, names.BUFFER_CLASS))

    def _class(self, own: BufferPod | NodeAnchor, default: str) -> str:
        return own.priority_class_name or self._pod.priority_class_name or default

    def _buffer_pod(self, workload: Shape | None) -> Template:
        """Each field is `bufferPod`'s, else the workload's, else the top level's."""
        top = self._pod
        own = top.buffer_pod or BufferPod()
        inherited = top if top.buffer_pod is None else BufferPod()
        own_pods = {"matchLabels": buffer_pod_selector(self._config)}
        copied = workload.pod_spec(own_pods) if workload else {}
        resources = top.buffer_resources
        if workload and workload.requests and not top.states_resources:
            amounts = workload.less_overhead() if top.runtime_class_name else workload.requests
            requests = {name: format_amount(name, amount) for name, amount in amounts.items()}
            resources = ResourceRequirements.model_construct(requests=requests)
        selector = copied.get("nodeSelector") or inherited.node_selector
        tolerations = copied.get("tolerations") or _manifests(inherited.tolerations)
        spread = own.topology_spread_constraints
        return self._template(
            BUFFER_PODS,
            _resources(resources),
            workload.ports() if workload else (),
            priorityClassName=self._class(own, names.BUFFER_CLASS),
            nodeSelector=selector if own.node_selector is None else own.node_selector,
            tolerations=tolerations if own.tolerations is None else _manifests(own.tolerations),
            affinity=copied.get("affinity", {}) | (own.affinity.manifest() if own.affinity else {}),
            topologySpreadConstraints=copied.get("topologySpreadConstraints")
            if spread is None
            else [{"labelSelector": own_pods} | each for each in _manifests(spread)],
            schedulerName=copied.get("schedulerName"),
        )

    def _anchor(
        self,
        key: GroupKey,
        pool: NodePool | None,
        affinity: Manifest | None,
        priority_class: str = "",
    ) -> Template:
        top = self._pod
        own = top.node_anchor or NodeAnchor()
        selector = top.node_selector if own.node_selector is None else own.node_selector
        tolerations = top.tolerations if own.tolerations is None else own.tolerations
        if pool is not None:
            selector = {**(selector or {}), **pool.node_selector}
            tolerations = [*(tolerations or ()), *pool.tolerations]
        resources = _resources(own.resources)
        # A LimitRange fills in a request that is absent, but leaves an explicit zero alone.
        resources["requests"] = {CPU: "0", MEMORY: "0"} | resources["requests"]
        return self._template(
            key,
            resources,
            priorityClassName=priority_class or self._class(own, names.ANCHOR_CLASS),
            nodeSelector=selector,
            tolerations=_manifests(tolerations),
            affinity=affinity,
        )

    def _template(
        self, key: GroupKey, resources: Manifest, ports: Sequence[Manifest] = (), **placement: Any
    ) -> Template:
        config, pod = self._config, self._pod
        optional = {
            **placement,
            "imagePullSecrets": _manifests(pod.image_pull_secrets),
            "schedulerName": pod.scheduler_name or placement.get("schedulerName"),
            "runtimeClassName": pod.runtime_class_name,
        }
        spec = _pause_pod(pod.image or self._policy.placeholder_image, resources)
        spec["containers"][0] |= {"ports": ports} if ports else {}
        spec |= {name: value for name, value in optional.items() if value}
        labels = {
            **pod.labels,
            well_known.PLACEHOLDER_LABEL: "true",
            well_known.CONFIG_LABEL: names.shorten(config.name),
            **key.labels(),
        }
        annotations = {**pod.annotations, well_known.SAFE_TO_EVICT_ANNOTATION: "true"}
        metadata: Manifest = {
            "namespace": config.namespace,
            "labels": labels,
            "annotations": annotations,
            "ownerReferences": [_owner_reference(config)],
        }
        metadata = _with_hash(metadata, spec)
        digest = metadata["annotations"][well_known.TEMPLATE_HASH_ANNOTATION]
        prefix = f"{names.shorten(config.name, _NAME_STEM_LENGTH)}-{key.anchor or 'buffer'}-"
        requests, scope = requests_of(resources), Scope.of(spec)
        return Template(
            prefix, metadata, spec, digest, requests, requests, scope, anti_affinity_of(spec)
        )


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _with_hash(metadata: Manifest, spec: Manifest) -> Manifest:
    key = well_known.TEMPLATE_HASH_ANNOTATION
    annotations = {name: text for name, text in metadata["annotations"].items() if name != key}
    digest = digest_of([metadata["labels"], annotations, spec])
    return metadata | {"annotations": annotations | {key: digest}}


def _pause_pod(image: str, resources: Manifest) -> Manifest:
    """A pod that does nothing, leaves at once and meets the restricted Pod Security standard."""
    unprivileged = {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    return {
        "containers": [
            {
                "name": "pause",
                "image": image,
                "resources": resources,
                "securityContext": unprivileged,
            }
        ],
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _PAUSE_USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def _resources(given: ResourceRequirements | None) -> Manifest:
    given = given or ResourceRequirements()
    requests = given.limits | given.requests
    limits = {name: each for name, each in requests.items() if not can_overcommit(name)}
    limits |= given.limits
    return {"requests": requests} | ({"limits": limits} if limits else {})


def _spare_anchor_affinity(workload_labels: list[str]) -> Manifest:
    """Anti-affinity that names the pods to avoid. "All but DaemonSets" would be shorter, but
    Cluster Autoscaler could then never scale a pool up from zero."""
    selectors: list[Manifest] = [
        {"matchLabels": {well_known.ANCHOR_LABEL: well_known.SPARE}},
        {"matchLabels": {well_known.TYPE_LABEL: well_known.BUFFER_POD}},
    ]
    selectors += [
        {"matchExpressions": [{"key": key, "operator": "Exists"}]}
        for key in sorted({*CONTROLLER_LABELS, *workload_labels})
    ]
    return _apart_from(selectors)


def apart_from_hold_anchors() -> Manifest:
    return _apart_from([{"matchLabels": {well_known.ANCHOR_LABEL: well_known.HOLD}}])


def _apart_from(selectors: Sequence[Manifest]) -> Manifest:
    terms = [
        {"labelSelector": selector, "namespaceSelector": {}, "topologyKey": HOSTNAME_LABEL}
        for selector in selectors
    ]
    return {"podAntiAffinity": {REQUIRED: terms}}


def _pinned_to(node: str, machine: Labels) -> Manifest:
    """An affinity that no new node can meet, so that the pod holds a node and never causes one.

    Karpenter ignores matchFields when it looks for a cheaper place for a running pod. On its nodes,
    an anchor therefore also asks for a `machine` to itself. That leaves nothing to be saved, and
    unlike do-not-disrupt it still lets a drifted node be replaced.
    """
    term: Manifest = {"matchFields": [{"key": NODE_NAME_FIELD, "operator": "In", "values": [node]}]}
    affinity: Manifest = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}
    if machine:
        term["matchExpressions"] = [
            {"key": key, "operator": "In", "values": [value]} for key, value in machine.items()
        ]
        affinity |= apart_from_hold_anchors()
    return affinity


def _owner_reference(config: BufferConfig) -> Manifest:
    return {
        "apiVersion": names.API_VERSION,
        "kind": well_known.KIND,
        "name": config.name,
        "uid": config.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }


def _manifests(models: Sequence[Model] | None) -> list[Manifest]:
    return [model.manifest() for model in models or ()]
