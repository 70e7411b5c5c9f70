"""The Ready condition of a group whose room a CapacityBuffer holds."""

from datetime import timedelta

from bufferop.planning.diff.virtual import VirtualPlan, is_taken_up
from bufferop.planning.finding import Finding, quote
from bufferop.planning.inputs import Inputs
from bufferop.planning.reasons import Ready

_TAKEN_UP_WITHIN = timedelta(seconds=60)
_FLAGS = {
    "ReadyForProvisioning": "--capacity-buffer-controller-enabled",
    "Provisioning": "--capacity-buffer-pod-injection-enabled",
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
        if inputs.now - buffer.created < _TAKEN_UP_WITHIN:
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
    return None
