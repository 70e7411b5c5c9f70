"""The pod in a CapacityBuffer's PodTemplate, which must take the room that a buffer pod would.

Cluster Autoscaler from 1.36 sends the template through admission, and uses its own copy. It gets
the pod as rendered, or a sidecar would count twice. Other autoscalers use the template as it is, so
they get the pod as admitted.
"""

from msgspec.structs import replace

from bufferop.api.placeholder import can_overcommit
from bufferop.cluster.capacity_buffer import CapacityBuffer
from bufferop.cluster.node import SERVERLESS_LABELS
from bufferop.cluster.pod import Pod
from bufferop.cluster.quantity import format_amount, minus, parse_resources
from bufferop.cluster.selectors import Requirement
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.templates.template import Manifest, Template, record_of

# Every pod is given a toleration of these, and no autoscaler adds a node that has them.
_NODE_FAILURES = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_NOT_SERVERLESS = {Requirement(key, "NotIn", (value,)) for key, value in SERVERLESS_LABELS}


def is_copied(buffer: CapacityBuffer | None) -> bool:
    """Whether the autoscaler has answered, and has not named our template as the one it uses."""
    return bool(buffer and buffer.conditions and buffer.accepted_template != buffer.name)


def admitted_fields(template: Template) -> Manifest:
    """The fields of the spec that decide where a buffer pod fits, as admission leaves them."""
    if template.admitted is None or template.admitted.placement is None:
        return {}
    fields = template.admitted.placement.as_written()
    amounts = minus(template.requests, parse_resources(fields.get("overhead", {})))
    if any(minus(amounts, template.stated_requests).values()):
        requests = {name: format_amount(name, each) for name, each in amounts.items()}
        limits = {name: each for name, each in requests.items() if not can_overcommit(name)}
        resources = {"requests": requests, "limits": limits}
        fields["containers"] = [template.spec["containers"][0] | {"resources": resources}]
    return fields


def virtual_pod(template: Template, fields: Manifest, *, any_user: bool = False) -> Manifest:
    pod = template.render("", any_user=any_user)
    return pod | {"spec": pod["spec"] | fields}


def takes_other_room(stored: Pod, wanted: Manifest, snapshot: Snapshot) -> bool:
    """Whether writing the wanted pod over the stored one would change what the autoscaler does."""
    pod = record_of(wanted)
    if _needs(stored) != _needs(pod):
        return True
    return stored.scope.terms != pod.scope.terms and any(
        node.serverless and stored.scope.admits(node) and not pod.scope.admits(node)
        for node in snapshot.nodes.values()
    )


def _needs(pod: Pod) -> object:
    """All but keeping off serverless nodes, which matters only if the pod could go to one."""
    scope = pod.scope
    terms = [
        replace(term, labels=tuple(each for each in term.labels if each not in _NOT_SERVERLESS))
        for term in scope.terms
    ]
    return (
        {name: amount for name, amount in pod.requests.items() if amount},
        scope.selector,
        [term for term in terms if term.labels or term.fields],
        {each for each in scope.tolerations if each.key not in _NODE_FAILURES},
        pod.anti_affinity,
        pod.placement.spread,
    )
