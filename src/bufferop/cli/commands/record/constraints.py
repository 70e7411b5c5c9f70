"""What a pod's spec asks for that a replay, with its pools of equal nodes, leaves out."""

from bufferop.cluster.placement import DEFAULT_SCHEDULER
from bufferop.cluster.pod import Pod
from bufferop.cluster.quantity import Resources
from bufferop.cluster.selectors import Labels, Selector, matches
from bufferop.simulation.trace import CONSTRAINTS, GPU

# Many charts select it, and it rules out no node of a usual pool.
_LINUX = {"kubernetes.io/os": "linux"}


def constraints_of(pod: Pod, pool: Labels) -> tuple[str, ...]:
    """`pool` is the labels that every node of its pool has. To select those constrains nothing."""
    placement, terms, labels = pod.placement, pod.scope.terms, {**_LINUX, **pool}

    def admits_the_pool(selector: Selector) -> bool:
        return all(each.key in labels for each in selector) and matches(selector, labels)

    has = {
        "nodeSelector": not admits_the_pool(pod.scope.selector),
        "nodeAffinity": terms
        and not any(admits_the_pool(term.labels) and not term.fields for term in terms),
        "podAffinity": placement.has_pod_affinity,
        "podAntiAffinity": placement.anti_affinity,
        "topologySpread": placement.spread,
        "hostPorts": placement.host_ports,
        "volumeClaims": placement.has_volume_claims,
        "resourceClaims": placement.has_resource_claims,
        "extendedResources": any("/" in name and not _is_gpu(name) for name in pod.requests),
        "schedulerName": placement.scheduler_name != DEFAULT_SCHEDULER,
        "preemptionPolicy": not placement.preempts,
    }
    return tuple(each for each in CONSTRAINTS if has[each])


def with_gpus(amounts: Resources) -> Resources:
    """A trace has one column for any maker's."""
    gpus = sum(amount for name, amount in amounts.items() if _is_gpu(name))
    return {**amounts, GPU: gpus} if gpus else amounts


def _is_gpu(resource: str) -> bool:
    return resource.endswith("/gpu")
