"""Every reason that a condition, an Event or a command can give. The names are public.

Each has the status that it gives its condition, a severity, and a remedy. The remedy is left out
where it depends on the case, and the caller then gives it. A condition's first reason stands when
there is no finding.
"""

from bufferop.cluster.well_known import CONFIG_LABEL, PLACEHOLDER_LABEL
from bufferop.planning.finding import Reason

_ERROR, _UNFILLED = ("False", "error"), ("False", "unfilled")
_INEFFECTIVE, _WARNING = ("False", "warning"), ("True", "warning")
_TRUE, _FALSE = ("True", "normal"), ("False", "normal")

_EXEMPT = f"Exempt pods with the label {PLACEHOLDER_LABEL} from it."
_ASK_FOR_MORE = "Namespaces share its caps equally. Ask for less, or for a higher cap."


class Valid(Reason):
    Accepted = *_TRUE, "The spec can be carried out."
    InvalidSpec = _ERROR
    WorkloadUnreadable = _ERROR
    WorkloadNotFound = *_ERROR, "Create it, or correct spec.bufferPods.workload."
    PriorityClassMissing = *_ERROR, "Create it, or correct priorityClassName in placeholderPod."
    PriorityTooHigh = *_ERROR, "Set priorityClassName in placeholderPod to a class below {bound}."
    EvictsRealPods = *_ERROR, "Create {twin}, of the same value and with preemptionPolicy Never."
    PriorityRaised = *_ERROR, _EXEMPT
    OwnerRemoved = *_ERROR, _EXEMPT
    BlocksOtherPods = (
        *_ERROR,
        f"Make it preferred, use kubernetes.io/hostname, or select only the label {CONFIG_LABEL}.",
    )
    HoldsDevices = *_ERROR, _EXEMPT
    ImageNotAllowed = *_ERROR, "Remove the field to use {default}."


class Ready(Reason):
    Filled = *_TRUE, "Every group has its target running."
    DeleteRefused = *_UNFILLED, "Remove that cause; deletion is retried."
    BackendUnavailable = _UNFILLED
    CreateRefused = *_UNFILLED, "Remove that cause; creation is retried."
    OnServerlessNodes = _UNFILLED
    NodeUnderPressure = *_UNFILLED, "Relieve or replace the node."
    PodsFailing = *_UNFILLED, "Check placeholderPod.image."
    AutoscalerDeclined = *_UNFILLED, "Raise the pool's maximum size or the cloud's quota."
    NoAutoscalerResponse = (
        *_UNFILLED,
        "Check that Cluster Autoscaler or Karpenter runs, manages these nodes, and does not ignore"
        " pods of this priority.",
    )
    WaitingForNodes = _UNFILLED
    Invalid = *_FALSE, "The pods that exist are kept, and none is added, until Valid is True."
    Suspended = _TRUE


class Effective(Reason):
    GivesRoom = *_TRUE, "Real pods can take the placeholders' room."
    NoDomains = *_INEFFECTIVE, "Correct {field}.per.topologyKey, or state per.values."
    TooManyDomains = *_INEFFECTIVE, "State {field}.per.values, with another config for the rest."
    OperatorCap = *_INEFFECTIVE, _ASK_FOR_MORE
    RequestsCut = *_INEFFECTIVE, "Exempt placeholders from what changes their requests."
    OnServerlessNodes = (
        *_INEFFECTIVE,
        "Give them no toleration for such nodes. On TKE, also set AUTO_SCALE_EKS to false in the"
        " ConfigMap kube-system/eks-config.",
    )
    PriorityBelowCutoff = *_INEFFECTIVE, "Use a higher class, or correct --priority-cutoff."
    SizeFeedsOnItself = *_INEFFECTIVE, "Ask for fewer or smaller pods per node."
    SpareNodeUnsized = _INEFFECTIVE
    SpareNodeShared = _INEFFECTIVE
    SparedInPreemption = *_INEFFECTIVE, "Leave placeholders out of its selector."
    SettingIgnored = _INEFFECTIVE
    DevicesNotHeld = *_INEFFECTIVE, "Keep whole nodes with nodePools, in a config with no workload."
    WorkloadNotMatched = _INEFFECTIVE
    PodsWait = _INEFFECTIVE
    RoomNotUsable = _INEFFECTIVE
    TinyMemoryRequest = _WARNING
    DemandCountedTwice = *_WARNING, "Give the configs different node or pod selectors."
    RequestsRaised = *_WARNING, "Limits, room and cost go by the latter."
    WorkloadDryRunFailed = *_WARNING, "Until one succeeds, no buffer pod is replaced for its shape."
    RealPodsOutranked = *_WARNING, "If the buffer is for them too, raise their priority."
    Orphaned = _WARNING
    BlocksScaleDown = *_WARNING, "Remove it from placeholderPod.annotations, or from its webhook."
    BlocksDrains = *_WARNING, "Use minAvailable with a number, or leave placeholders out of it."
    SchedulerMayDelayFirstPods = _WARNING
    VolumesNotModelled = *_WARNING, "For zonal disks, set bufferPods.per to the zone."
    GoalMissed = *_WARNING, "Unless an outage explains it, raise the buffer's caps or the pool's."
    NodesWithoutDomain = *_WARNING, "Label them, or leave them out with a node selector."


class CoolingDown(Reason):
    Settled = *_FALSE, "No change is waiting."
    ScaleUpCooldown = *_TRUE, "Lower control.scaleUpCooldown to move sooner."
    ScaleDownCooldown = *_TRUE, "Lower control.scaleDownCooldown to move sooner."
    WatchInterrupted = *_TRUE, "Its log says why; check the API server and the operator's roles."


class Limited(Reason):
    WithinCaps = *_FALSE, "No cap cuts a size."
    OperatorCap = *_WARNING, _ASK_FOR_MORE
    Max = *_WARNING, "Raise {section}.max{where} to allow more."
    Limits = *_WARNING, "Raise {section}.limits to allow more."


class ImagesPulled(Reason):
    Pulled = _TRUE
    PullFailed = _INEFFECTIVE
    ImageNotAllowed = *_INEFFECTIVE, "Ask whoever runs the operator to allow more."
    TooManyImages = *_INEFFECTIVE, "List the largest under images."
    Pulling = _FALSE
    NoNodes = "Unknown", "normal", "No placeholder runs."


class Degraded(Reason):
    ControllerFailing = *_WARNING, "That is a bug. Report it with the traceback in the log."


class OnlyInEvents(Reason):
    ScaledUp = _TRUE
    ScaledDown = _TRUE
    Rolling = _TRUE
    Yielded = _TRUE
    HistoryDiscarded = *_WARNING, "Learning starts again."


class OnlyInCommands(Reason):
    NoNodeFits = *_UNFILLED, "Check their selectors and affinity, and for a free pod slot."
    NeedsLargerNodes = *_WARNING, "It buys them if a NodePool's requirements and spec.limits allow."
    CostIncomplete = _WARNING
    NotObserved = *_WARNING, "If that lasts, check that one runs."
