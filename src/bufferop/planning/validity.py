"""The Valid condition: whether a config can be carried out in this cluster."""

from collections.abc import Container, Iterator, Sequence

from bufferop.api import names
from bufferop.api.config import BufferConfig
from bufferop.api.spec import Spec
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.workload_kind import WATCHED_KINDS
from bufferop.planning.finding import Finding, Reason
from bufferop.planning.groups.group import Group, Groups
from bufferop.planning.policy import Policy
from bufferop.planning.reasons import Valid
from bufferop.planning.templates.harm import harm_errors, priority_bound
from bufferop.planning.templates.template import Template
from bufferop.planning.templates.workload_pod import failed_dry_run


def validity_errors(
    config: BufferConfig, groups: Groups, snapshot: Snapshot, policy: Policy
) -> Iterator[Finding]:
    for problem in config.errors:
        yield Valid.InvalidSpec(f"{problem}.")
    in_use, spec = [group for group in groups.values() if group.can_have_pods], config.spec
    for template in (group.template for group in in_use if group.key.is_buffer):
        if spec is not None:
            yield from _workload_errors(spec, config.namespace, template, snapshot, policy)
        # Demand divided by such a shape would go straight to the cap, and buy nodes for it.
        if spec and spec.divides_by_shape and (typo := template.memory_typo):
            cause = f"spec.bufferPods: {spec.strategy} cannot size these pods: {typo}."
            yield Valid.InvalidSpec(cause)
    yield from _template_errors([group.template for group in in_use], snapshot, policy)


def may_render(
    group: Group, snapshot: Snapshot, policy: Policy, despite: Container[Reason] = ()
) -> bool:
    """Whether the group's template would pass, were the group not set to zero."""
    errors = _template_errors([group.template], snapshot, policy)
    has_shape = not group.key.is_buffer or bool(group.template.shape)
    return has_shape and all(each.reason in despite for each in errors)


def _workload_errors(
    spec: Spec, namespace: str, template: Template, snapshot: Snapshot, policy: Policy
) -> Iterator[Finding]:
    if spec.buffer_pods.workload is None:
        return
    is_allowed = policy.allows_namespace(namespace)
    kind, namespace, name = key = spec.buffer_pods.workload.key(namespace)
    why = snapshot.unreadable_workloads.get(key)
    if kind not in WATCHED_KINDS and not is_allowed:
        why = "This config's namespace is not among the operator's --allowed-namespaces."
    if key not in snapshot.workloads and why:
        yield Valid.WorkloadUnreadable(f"Cannot use {kind} {namespace}/{name}.", why)
    elif key not in snapshot.workloads:
        yield Valid.WorkloadNotFound(f"{kind} {namespace}/{name} does not exist.")
    elif not template.shape:
        failure = failed_dry_run(snapshot.workloads[key], snapshot)
        tried = (
            f" A dry run of its pod, which would show defaults, failed: {failure.message}"
            if failure
            else ""
        )
        yield Valid.InvalidSpec(
            f"spec.bufferPods.workload: {kind} {namespace}/{name} requests nothing, so buffer pods"
            f" have no shape. Give it requests, or set placeholderPod.resources.requests.{tried}"
        )


def _template_errors(
    templates: Sequence[Template], snapshot: Snapshot, policy: Policy
) -> Iterator[Finding]:
    for name in sorted({template.priority_class for template in templates}):
        yield from _class_errors(name, snapshot)
    yield from dict.fromkeys(each for one in templates for each in harm_errors(one, snapshot))
    for image in sorted({template.image for template in templates}):
        if not policy.allows(image):
            cause = f"spec.placeholderPod.image: the operator's --allowed-images rules out {image}."
            yield Valid.ImageNotAllowed(cause, default=policy.placeholder_image)


def _class_errors(name: str, snapshot: Snapshot) -> Iterator[Finding]:
    chosen, bound = snapshot.priority_classes.get(name), priority_bound(snapshot)
    if chosen is None:
        is_ours = name in (names.BUFFER_CLASS, names.ANCHOR_CLASS)
        fix = "Install it with: bufferop manifests | kubectl apply -f -" if is_ours else None
        yield Valid.PriorityClassMissing(f"PriorityClass {name} does not exist.", fix)
    elif chosen.value >= bound:
        yield Valid.PriorityTooHigh(
            f"PriorityClass {name} has value {chosen.value}, so placeholders would block or evict"
            " real pods.",
            bound=f"{bound}, the cluster's default priority" if bound else bound,
        )
