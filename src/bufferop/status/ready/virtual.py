"""The Ready condition of a group whose room a CapacityBuffer holds."""

from datetime import timedelta

from bufferop.cluster.capacity_buffer import ACCEPTED, PROVISIONING, CapacityBuffer, KarpenterAnswer
from bufferop.cluster.pod import FullPod
from bufferop.planning.diff.virtual import VirtualPlan, is_taken_up, short_since, without_room
from bufferop.planning.finding import Finding, quote
from bufferop.planning.inputs import Inputs
from bufferop.planning.reasons import Ready
from bufferop.status.ready.karpenter_refusal import explain_refusal
from bufferop.status.ready.upcoming import PROVISIONED_WITHIN

_TAKEN_UP_WITHIN = timedelta(seconds=60)
_FLAGS = {
    ACCEPTED: "--capacity-buffer-controller-enabled",
    PROVISIONING: "--capacity-buffer-pod-injection-enabled",
}


def backend_trouble(plan: VirtualPlan, inputs: Inputs) -> Finding | None:
    """Why the autoscaler does not have all of the group's virtual pods."""
    if inputs.backend_problem is not None:
        return Ready.BackendUnavailable(inputs.backend_problem)
    if (buffer := plan.found) is None or plan.writes_buffer:
        return Ready.WaitingForNodes("Its CapacityBuffer is being written.")
    name = f"CapacityBuffer {buffer.name}"
    if not is_taken_up(buffer):
        for each in buffer.conditions:
            if each.type in _FLAGS and each.status == "False":
                said = quote(each.message or each.reason)
                return Ready.BackendUnavailable(f"Of {name}, the autoscaler says: {said}")
        if _may_yet_be_taken_up(buffer, inputs):
            return Ready.WaitingForNodes(f"The autoscaler has yet to take up {name}.")
        missing = [flag for kind, flag in _FLAGS.items() if buffer.condition(kind) is None]
        return Ready.BackendUnavailable(
            f"No autoscaler has taken up {name}. Run Cluster Autoscaler 1.34 or later with"
            f" {' and '.join(missing or _FLAGS.values())}, or Karpenter with its feature gate for"
            " CapacityBuffer, or set bufferPods.backend to pods."
        )
    if buffer.accepted_replicas < buffer.replicas:
        cut = buffer.condition("LimitedByQuotas")
        if cut is not None and cut.status == "True":
            said = quote(cut.message)
            return Ready.CreateRefused(f"A ResourceQuota cuts {name}: {said}", "Raise it.")
        return Ready.WaitingForNodes(f"The autoscaler has yet to see the size of {name}.")
    return _lack_of_room(plan, buffer, inputs)


def _lack_of_room(plan: VirtualPlan, buffer: CapacityBuffer, inputs: Inputs) -> Finding | None:
    """For an autoscaler that does not answer in Events on the buffer."""
    if not (pods := without_room(plan, short_since(inputs.previous, inputs.now))):
        return None
    if answer := buffer.karpenter_answer:
        return _karpenter_says(answer, pods[0], inputs)
    if not buffer.gets_events and inputs.now - pods[0].created < PROVISIONED_WITHIN:
        return Ready.WaitingForNodes(
            "Cluster Autoscaler 1.34 does not say whether it adds a node. If none comes, check the"
            " pool's maximum size, and that its nodes match and are large enough."
        )
    return None


def _may_yet_be_taken_up(buffer: CapacityBuffer, inputs: Inputs) -> bool:
    """Some releases accept a buffer anew every five minutes, which is no news once it is late."""
    since, ready = buffer.created, inputs.previous.condition("Ready")
    was_late = ready is not None and ready.reason == Ready.BackendUnavailable.name
    if not was_late and (accepted := buffer.condition(ACCEPTED)):
        since = max(since, accepted.last_transition_time)
    return inputs.now - since < _TAKEN_UP_WITHIN


def _karpenter_says(answer: KarpenterAnswer, pod: FullPod, inputs: Inputs) -> Finding:
    """The condition says whether a node is coming. An Event, which may be old, says why not."""
    said = f"Karpenter says: {quote(answer.message)}"
    if answer.is_refusal:
        event = (inputs.scale_up_events or {}).get(pod.uid)
        if refusal := event and explain_refusal(event.message, pod.scope, inputs.snapshot):
            return Ready.AutoscalerDeclined(refusal, remedy="")
        fix = "Check that a NodePool matches, has nodes that large, and is below its spec.limits."
        return Ready.AutoscalerDeclined(said, fix)
    check = "look at its NodeClaims"
    if pod.anti_affinity or pod.placement.spread:
        check += ". Before 1.14.1 it ignores anti-affinity and spread among virtual pods"
    return Ready.WaitingForNodes(
        f"{said} That counts nodes which have yet to start. If it lasts, {check}."
    )
