"""A change that would have started some waiting pods at once.

That is a change to the pod if no node could ever take it, else to the buffer that came closest,
else a buffer of its own.
"""

from datetime import datetime

from msgspec import structs

from bufferop.api import names
from bufferop.api.sizing import MAX_BUFFER_PODS
from bufferop.cluster import well_known
from bufferop.cluster.quantity import format_amount
from bufferop.cluster.workload_kind import APPS, group_and_kind
from bufferop.diagnosis.buffer import Offer
from bufferop.diagnosis.edits import edit_for, pods_per_domain
from bufferop.diagnosis.reach import Reach, in_words
from bufferop.diagnosis.verdict import Fix, Reason, Waiting
from bufferop.planning.policy import Policy
from bufferop.planning.templates.workload_pod import Manifest, Shape


def fix_for(
    waiting: Waiting,
    reach: Reach,
    reason: Reason,
    offer: Offer | None,
    policy: Policy,
    now: datetime,
) -> Fix:
    if advice := _fix_outside_configs(reach, offer, policy):
        return Fix(advice)
    if offer and reason in ("BufferExhausted", "NoBuffer") and (blocker := offer.buffer.blocker):
        config = str(offer.buffer.config)
        return Fix(f"Deal with {blocker.reason} on {config} first. {blocker.message}", config)
    edit = edit_for(waiting, reach, reason, offer, now) if offer else None
    fix = edit or _new_buffer(waiting, reach, policy)
    if reach.nodes:
        return fix
    otherwise = f" Or, if its pool is at zero nodes: {fix.message}" if fix.spec else ""
    return structs.replace(fix, message=_why_no_node(reach) + otherwise)


def _fix_outside_configs(reach: Reach, offer: Offer | None, policy: Policy) -> str | None:
    """What no BufferConfig can change."""
    pod, nodes = reach.pod, reach.nodes.values()
    if reach.outgrown:
        return (
            f"No node that it may use has more than {in_words(reach.outgrown)}. Lower its requests"
            " to that, or add a pool of larger nodes."
        )
    if nodes and not any(map(reach.could_use_one_like, nodes)):
        key = reach.closed.key_against(next(iter(nodes)).labels)
        return (
            f"No {key} that is open to it has a node that it may use. Add nodes in one, or relax"
            " its spread or anti-affinity."
        )
    priority = offer.buffer.priority(reach.snapshot) if offer else None
    if pod.priority <= (least := policy.priority_cutoff if priority is None else priority):
        return f"Give the pod a PriorityClass above {least}."
    if policy.suspend_all:
        return "Run the operator without --suspend-all."
    return None


def _new_buffer(waiting: Waiting, reach: Reach, policy: Policy) -> Fix:
    pod, key = waiting.pod, reach.wide_key
    if not reach.requests:
        return Fix("Give the pod requests, so that a buffer can hold room for it.")
    owner = waiting.workload[2] if waiting.workload else pod.owner
    name = names.shorten(f"for-{owner or pod.name}")
    namespace = pod.namespace if policy.allows_namespace(pod.namespace) else "NAMESPACE"
    number = pods_per_domain(waiting, reach, len(reach.domains_of(reach.nodes.values())))[1]
    pods: Manifest = {"number": min(number, MAX_BUFFER_PODS)}
    pods |= {"per": {"topologyKey": key}} if key else {}
    if waiting.workload:
        group, kind = group_and_kind(waiting.workload[0])
        reference = {"apiGroup": group} if group != APPS else {}
        reference |= {"kind": kind, "name": waiting.workload[2], "namespace": pod.namespace}
        spec = {"bufferPods": pods | {"workload": reference}}
    else:
        spec = {"bufferPods": pods, "placeholderPod": _copy_of(reach, name)}
    message = (
        f"Create BufferConfig {namespace}/{name}, with room for {number} of these pods"
        f"{f' in each {key}' if key else ''}."
    )
    return Fix(message, f"{namespace}/{name}", spec, is_new=True)


def _copy_of(reach: Reach, config: str) -> Manifest:
    own = {well_known.CONFIG_LABEL: config, well_known.TYPE_LABEL: well_known.BUFFER_POD}
    copied = Shape.of(reach.pod, is_admitted=True).pod_spec({"matchLabels": own})
    fields = {name: value for name, value in copied.items() if value}
    scheduler = {"schedulerName": fields.pop("schedulerName")} if "schedulerName" in fields else {}
    requests = {name: format_amount(name, amount) for name, amount in reach.requests.items()}
    return {"bufferPod": {"resources": {"requests": requests}, **fields}, **scheduler}


def _why_no_node(reach: Reach) -> str:
    scope = reach.pod.scope
    for node in filter(scope.selects, reach.snapshot.nodes.values()):
        for taint in node.taints:
            if not any(each.tolerates(taint) for each in scope.tolerations):
                return f"The nodes that it selects have the taint {taint.key}. Tolerate that."
    asked = ", ".join(f"{each.key}={each.values[0]}" for each in scope.selector)
    return f"No node has the labels that it selects{f' ({asked})' if asked else ''}. Correct those."
