"""Every reason that a condition, an Event or a command can give. The names are public.

Each has the status that it gives its condition, a severity, and a remedy. The remedy is left out
where it depends on the case, and the caller then gives it. A condition's first reason stands when
there is no finding. The docstrings become the manual's page of conditions.
"""

from bufferop.cluster.well_known import CONFIG_LABEL, PLACEHOLDER_LABEL
from bufferop.planning.finding import Reason

_ERROR, _UNFILLED = ("False", "error"), ("False", "unfilled")
_INEFFECTIVE, _WARNING = ("False", "warning"), ("True", "warning")
_TRUE, _FALSE = ("True", "normal"), ("False", "normal")

_EXEMPT = f"Exempt pods with the label {PLACEHOLDER_LABEL} from it."
_RAISE_THE_BUDGET = "Raise pricing.monthlyBudget to allow more."
_ASK_FOR_MORE = "Namespaces share its caps equally. Ask for less, or for a higher cap."


class Valid(Reason):
    """Can the spec be carried out?

    While Valid is False, the config's pods are kept, and none is added or replaced. The condition
    Stalled is then True with the same reason, which fails `helm --wait` and Flux.
    """

    Accepted = *_TRUE, "The spec can be carried out."
    """The spec can be carried out."""
    InvalidSpec = _ERROR
    """A field is wrong. Correct the one that the message names."""
    WorkloadUnreadable = _ERROR
    """The operator cannot read the kind that bufferPods.workload names. The message says what is
    missing: its CRD, a scale subresource, a pod template, or the operator's right to it."""
    WorkloadNotFound = *_ERROR, "Create it, or correct spec.bufferPods.workload."
    """The workload does not exist. Correct bufferPods.workload, whose namespace defaults to the
    config's and whose kind defaults to Deployment."""
    PriorityClassMissing = *_ERROR, "Create it, or correct priorityClassName in placeholderPod."
    """The PriorityClass does not exist. `bufferop manifests` prints the default ones."""
    PriorityTooHigh = *_ERROR, "Set priorityClassName in placeholderPod to a class below {bound}."
    """Placeholders would block or evict real pods. Use a class whose value is below 0 and below the
    cluster's default."""
    EvictsRealPods = *_ERROR, "Create {twin}, of the same value and with preemptionPolicy Never."
    """Real pods rank below a class of your own that preempts. Create the class that the message
    names, with the same value and `preemptionPolicy: Never`."""
    PriorityRaised = *_ERROR, _EXEMPT
    """A webhook or policy gives placeholders a priority of 0 or more. None is created, and any that
    has such a priority is deleted. Exempt placeholders from it."""
    OwnerRemoved = *_ERROR, _EXEMPT
    """A webhook or policy removes the owner of placeholders, so none is created. Exempt
    placeholders from it."""
    BlocksOtherPods = (
        *_ERROR,
        f"Make it preferred, use kubernetes.io/hostname, or select only the label {CONFIG_LABEL}.",
    )
    """Required anti-affinity on a zone would keep real pods out of that zone, so placeholders that
    have it are deleted. Make it preferred, or select only the config's own pods."""
    HoldsDevices = *_ERROR, _EXEMPT
    """Placeholders would hold a device through Dynamic Resource Allocation (DRA), for which the
    scheduler cannot preempt. Select only nodes with a device plugin, or drop the request and keep
    spare nodes. If a webhook adds resourceClaims, exempt placeholders from it.

    This is found beforehand if the resource starts with `deviceclass.resource.kubernetes.io/`, or
    if a DeviceClass names it and no usable node in scope has it as allocatable. A DeviceClass can
    stand behind nvidia.com/gpu from Kubernetes 1.36, or from 1.34 with the gate
    DRAExtendedResource. If the scope has nodes of both sorts, or the operator may not list
    DeviceClasses, it is found when a placeholder gets a device. That pod is deleted, and the reason
    lasts until the scope leaves its node out, the DeviceClass goes or the operator restarts."""
    ImageNotAllowed = *_ERROR, "Remove the field to use {default}."
    """The operator's --allowed-images does not cover placeholderPod.image. Remove the field, or
    have the image allowed."""


class Ready(Reason):
    """Does every group have its target running?

    While a config is invalid or suspended, only observes or has spent its budget, the conditions
    Effective, CoolingDown and Limited are Unknown unless they have something to report.
    """

    Filled = *_TRUE, "Every group has its target running."
    """Every group has its target running."""
    DeleteRefused = *_UNFILLED, "Remove that cause; deletion is retried."
    """Admission refuses to let a placeholder go. The message names the pods. Remove the cause, and
    the operator tries again within 30 s."""
    BackendUnavailable = _UNFILLED
    """No autoscaler holds the CapacityBuffer. Add or replace the CRD, the right or the flag that
    the message names. A new CRD is noticed within 30 s."""
    CreateRefused = *_UNFILLED, "Remove that cause; creation is retried."
    """A quota, a LimitRange or another admission rule refuses or alters new placeholders, or real
    pods need the quota. Remove the cause, and the operator tries again within 30 s.

    Placeholders give up the quota for all missing replicas of a Deployment, and for one more pod
    for each FailedCreate Event of a StatefulSet or a Job. For pods of any other kind, they always
    leave the quota for one more of the largest. Nothing records the refusal of the first such pod,
    or of a resize, so keep the config in another namespace than those pods."""
    OnServerlessNodes = _UNFILLED
    """Placeholders run on serverless nodes. See the same reason under Effective."""
    NodeUnderPressure = *_UNFILLED, "Relieve or replace the node."
    """A node has the taint for disk, memory or PID pressure, or for an unavailable network, so it
    gives no room. Placeholders are moved off it. Hold anchors, and placeholders that tolerate the
    taint, stay but do not count as ready. Relieve or replace the node."""
    PodsFailing = *_UNFILLED, "Check placeholderPod.image."
    """The image cannot be pulled, or placeholders keep failing or landing on unusable nodes. Check
    the image and its pull Secrets, and remove blanket tolerations. While pods under 5 minutes old
    keep failing, the pause between replacements doubles from 1 s to 2 minutes."""
    AutoscalerDeclined = *_UNFILLED, "Raise the pool's maximum size or the cloud's quota."
    """The autoscaler will add no node. The message says if the selector matches no node or the pod
    is larger than any node. Otherwise, look at the pool's maximum size and the cloud's quota. Under
    Karpenter the message quotes the NodePool that could match, and names spec.limits if that is the
    cause."""
    NoAutoscalerResponse = (
        *_UNFILLED,
        "Check that Cluster Autoscaler or Karpenter runs, manages these nodes, and does not ignore"
        " pods of this priority.",
    )
    """A placeholder has been Pending for a minute, with no Event from an autoscaler and no node on
    its way. Check that an autoscaler runs and manages the pool, and look for
    PriorityBelowCutoff."""
    WaitingForNodes = _UNFILLED
    """Placeholders are Pending or starting, which is normal after a burst. They may also be moving
    off a node that is being removed, have given way to real pods, or wait for other pods to leave
    one of the operator's caps. The reason lasts for up to 15 minutes while a starting node has room
    for them, or Cluster Autoscaler has an open order for any other pod."""
    Invalid = *_FALSE, "The pods that exist are kept, and none is added, until Valid is True."
    """The condition Valid is False."""
    Suspended = _TRUE
    """The config is suspended, so its target is no pods."""
    Observing = *_TRUE, "Set spec.observeOnly to false to go live."
    """The config has observeOnly, so its target is no pods. The message says what it would do."""
    BudgetSpent = _TRUE
    """The budget is spent, so the target is no pods. See the same reason under Effective."""


class Effective(Reason):
    """Can real pods use the room that the placeholders hold?

    The reasons that leave this condition True, other than GivesRoom, are warnings.
    """

    GivesRoom = *_TRUE, "Real pods can take the placeholders' room."
    """Real pods can take the placeholders' room."""
    NoDomains = *_INEFFECTIVE, "Correct {field}.per.topologyKey, or state per.values."
    """No node in scope has the label in per.topologyKey, so there is one group for all nodes.
    Correct the key. For a pool with no nodes, wait for the first one or state per.values."""
    TooManyDomains = *_INEFFECTIVE, "State {field}.per.values, with another config for the rest."
    """The nodes have over 20 values of that label, and the rest have no group. State per.values,
    and write another config for the rest."""
    OperatorCap = *_INEFFECTIVE, _ASK_FOR_MORE
    """The operator's caps leave a group with no pod. Ask whoever runs the operator for a higher
    cap."""
    BudgetSpent = *_INEFFECTIVE, _RAISE_THE_BUDGET
    """Too little is left of pricing.monthlyBudget, so there are no placeholders. They return when
    enough spending has become 30 days old, or when the budget is raised. An adaptive buffer that is
    far ahead of its budget also holds nothing, until the days have caught up with its spending."""
    CreateRefused = *_INEFFECTIVE, "Remove that cause before going live."
    """The config only observes, and the API server refuses a dry run of its placeholders. If it
    were live, it would not hold the room that its status counts on."""
    RequestsCut = *_INEFFECTIVE, "Exempt placeholders from what changes their requests."
    """Admission or a resize leaves placeholders with less than they ask for. Exempt them from it,
    and the operator replaces the pods that were cut."""
    OnServerlessNodes = (
        *_INEFFECTIVE,
        "Give them no toleration for such nodes. On TKE, also set AUTO_SCALE_EKS to false in the"
        " ConfigMap kube-system/eks-config.",
    )
    """Placeholders run on TKE's super nodes, virtual-kubelet or Fargate, where each pod is billed
    and starts cold. New placeholders keep off such nodes if those have the usual labels. Remove the
    toleration for them. TKE also sends Pending pods to super nodes unless AUTO_SCALE_EKS is false
    in the ConfigMap kube-system/eks-config."""
    PriorityBelowCutoff = *_INEFFECTIVE, "Use a higher class, or correct --priority-cutoff."
    """Cluster Autoscaler adds and keeps no node for pods with a priority below -10. Use
    `buffer-priority-low`. This is not reported where Karpenter manages every node, because it has
    no such cut-off."""
    SizeFeedsOnItself = *_INEFFECTIVE, "Ask for fewer or smaller pods per node."
    """A proportional buffer asks for the nodes that it counts. If three pods fit a node,
    `nodesPerReplica: 0.3` asks for 3.3 pods for each node, which need more nodes, and so on up to
    `max`. Use `basis: busy`, and ask for fewer pods for each node."""
    SpareNodeUnsized = _INEFFECTIVE
    """Karpenter buys the smallest node as the spare, because the pool has never had a real pod or
    the anchors may not fill a node. Select an instance type, or do as the message says."""
    SpareNodeShared = _INEFFECTIVE
    """A pod that requests no CPU, and that anchors do not recognise, runs on a spare node. Add one
    of its label keys to nodeBuffer.workloadLabels."""
    SparedInPreemption = *_INEFFECTIVE, "Leave placeholders out of its selector."
    """A PodDisruptionBudget covers placeholders, and some PriorityClass outranks ordinary pods. The
    scheduler then evicts ordinary pods before it breaks the budget. Leave placeholders out of the
    budget's selector."""
    SettingIgnored = _INEFFECTIVE
    """A setting leaves another without effect, names nothing that exists, or looks like a typo that
    would empty a group. Change the one that the message names."""
    DevicesNotHeld = *_INEFFECTIVE, "Keep whole nodes with nodePools, in a config with no workload."
    """The workload's pods claim devices through DRA, for which nothing can be preempted. Keep spare
    nodes of that pool."""
    WorkloadNotMatched = _INEFFECTIVE
    """The workload's pods have a constraint that bufferop does not model, another scheduler, or too
    low a priority. The message says which."""
    PodsWait = _INEFFECTIVE
    """A pod of the workload has waited for 15 s, although bufferop finds room for it. The message
    quotes the scheduler. Look at the pod's volumes first."""
    RoomNotUsable = _INEFFECTIVE
    """Fewer pods of the workload could start than there are running buffer pods, or buffer pods
    keep replicas out of a zone that they only prefer. The message names the zone that has no room
    or no working node."""
    TinyMemoryRequest = _WARNING
    """A memory request is under 1Mi, as 128m is, which is nearly always a typo. Under the `auto`
    and `adaptive` strategies it is InvalidSpec."""
    DemandCountedTwice = *_WARNING, "Give the configs different node or pod selectors."
    """Another `auto` config counts the same pods, so the two buffers add up. That is so if their
    scopes share a busy node and the podSelector of one includes that of the other."""
    RequestsRaised = *_WARNING, "Limits, room and cost go by the latter."
    """Admission adds to the requests in the spec, as a sidecar does. Limits, room and cost go by
    the raised requests."""
    WorkloadDryRunFailed = *_WARNING, "Until one succeeds, no buffer pod is replaced for its shape."
    """The workload has no pod and the dry run of one failed, so buffer pods may lack what admission
    adds. The message quotes the API server. Buffer pods follow the last dry run of this template
    that succeeded, or else the bare template. If the cause may pass, as with a webhook that is
    down, none is replaced for its shape."""
    RealPodsOutranked = *_WARNING, "If the buffer is for them too, raise their priority."
    """Some real pods in scope have the placeholders' priority or a lower one. They cannot take the
    room, and may be evicted first. The message names their PriorityClass."""
    Orphaned = _WARNING
    """Placeholders in the namespace have lost their owner, as after `--cascade=orphan`. They hold
    their nodes, count as no demand, and are never touched. The message has the command that removes
    them. The same goes for CapacityBuffers."""
    BlocksScaleDown = *_WARNING, "Remove it from placeholderPod.annotations, or from its webhook."
    """An annotation stops autoscalers from evicting placeholders, so their nodes are never
    consolidated. Remove it."""
    BlocksDrains = *_WARNING, "Use minAvailable with a number, or leave placeholders out of it."
    """A PodDisruptionBudget lets no placeholder be evicted. Its maxUnavailable and percentages
    count from bufferPods.number and not from a computed size, so use minAvailable with a number."""
    SchedulerMayDelayFirstPods = _WARNING
    """Every node of the pool is spare, and the anchors cannot fill their nodes. A pod that preempts
    an anchor may then stay Pending for 5 minutes, because of a scheduler bug in Kubernetes 1.32 to
    1.35 (kubernetes/kubernetes pull request 135325). That was seen on 1.32.3, 1.33.4 and 1.34.3,
    not on 1.24.3 or 1.31.4, and read from the source of 1.35."""
    VolumesNotModelled = *_WARNING, "For zonal disks, set bufferPods.per to the zone."
    """The workload's pods claim volumes, and some zone has no room for one. For zonal disks, set
    bufferPods.per to the zone."""
    GoalMissed = *_WARNING, "Unless an outage explains it, raise the buffer's caps or the pool's."
    """An adaptive buffer has finished learning, and is over 1.5 points short of its goal. The
    message names the likely cause."""
    PriceMissing = *_WARNING, "Add that to pricing.perHour, as 0 if the other prices cover it."
    """There is a budget, and pricing.perHour leaves out a GPU or another device of the buffer's
    nodes, or all that they have. Every cost then counts such a GPU at the price of 30 cores, and
    the rest as free, so the bill may pass the budget."""
    BudgetRunsOut = *_WARNING, "Raise pricing.monthlyBudget, or ask for less."
    """A size that is not adaptive costs more than pricing.monthlyBudget, so there will be days with
    no placeholders. The message says when."""
    NodesWithoutDomain = *_WARNING, "Label them, or leave them out with a node selector."
    """Some nodes in scope lack the label in per.topologyKey, so no room is kept on them."""


class CoolingDown(Reason):
    """Is a change of size waiting?"""

    Settled = *_FALSE, "No change is waiting."
    """No change is waiting."""
    ScaleUpCooldown = *_TRUE, "Lower control.scaleUpCooldown to move sooner."
    """A rise waits until the time in the message. Lower control.scaleUpCooldown to move sooner."""
    ScaleDownCooldown = *_TRUE, "Lower control.scaleDownCooldown to move sooner."
    """A fall waits until the time in the message. Lower control.scaleDownCooldown to move
    sooner."""
    WatchInterrupted = *_TRUE, "Its log says why; check the API server and the operator's roles."
    """The operator cannot watch the cluster, and removes nothing until it can. Its log says why."""


class Limited(Reason):
    """Did a cap cut a size? The message gives the size without the cap."""

    WithinCaps = *_FALSE, "No cap cuts a size."
    """No cap cuts a size."""
    OperatorCap = *_WARNING, _ASK_FOR_MORE
    """One of the operator's caps for all configs cuts a size."""
    Max = *_WARNING, "Raise {section}.max{where} to allow more."
    """bufferPods.max or nodeBuffer.max cuts a size."""
    Limits = *_WARNING, "Raise {section}.limits to allow more."
    """bufferPods.limits cuts a size."""
    Budget = *_WARNING, _RAISE_THE_BUDGET
    """pricing.monthlyBudget keeps an adaptive buffer smaller than its goal calls for, or is spent.
    The message says what the buffer would cost without it."""


class ImagesPulled(Reason):
    """Do the placeholders' nodes have the images?

    This condition is present only while an active config has images to pull.
    """

    Pulled = _TRUE
    """Every node on which a placeholder runs has the images."""
    PullFailed = _INEFFECTIVE
    """A pull failed, as with ErrImagePull or Unschedulable, or had no outcome for an hour, and the
    message quotes one node. Check the image and imagePullSecrets. The operator tries again after 10
    s, and doubles that up to 30 minutes. If the kubelet removes an image again within an hour of
    its pull, the disk is too small for the images. The operator then waits for 30 minutes, and
    doubles that up to 6 hours."""
    ImageNotAllowed = *_INEFFECTIVE, "Ask whoever runs the operator to allow more."
    """The operator's --allowed-images does not cover an image. The other images are pulled, and the
    config stays valid."""
    TooManyImages = *_INEFFECTIVE, "List the largest under images."
    """There are over 20 images. List the largest under prePull.images, which are taken first."""
    Pulling = _FALSE
    """Some nodes are still pulling. Wait, or raise prePull.maxConcurrent."""
    NoNodes = "Unknown", "normal", "No placeholder runs."
    """No placeholder runs."""


class Degraded(Reason):
    """Does a part of the operator keep failing? This condition is present only then."""

    ControllerFailing = *_WARNING, "That is a bug. Report it with the traceback in the log."
    """A controller has raised three exceptions, each within a minute of the last. That is a bug, so
    report it with the traceback in the log. The other controllers go on, and the condition goes a
    minute after the last exception. If the config cannot be planned at all, Ready is Unknown with
    the same reason."""


class OnlyInEvents(Reason):
    """A config's Events record decisions, and not single pods.

    It also gets a Warning when Valid, Ready, Effective, ImagesPulled or Degraded takes a reason
    that needs attention.

    A real pod that waits gets an Event with its reason, about 2 s after the scheduler refuses it.
    Of replicas that wait together, up to 10 get one, and the first has the annotation
    buffer.tke.cloud.tencent.com/wait with up to 500 names. There are at most two such Events a
    second, after a first 100. If over 200 workloads are in line for one, the waits of the others
    are only counted.
    """

    ScaledUp = _TRUE
    """The target of a group rose."""
    ScaledDown = _TRUE
    """The target of a group fell."""
    Rolling = _TRUE
    """The operator is replacing outdated placeholders, a tenth at a time."""
    Yielded = _TRUE
    """The operator deleted placeholders to give way to a real pod."""
    HistoryDiscarded = *_WARNING, "Learning starts again."
    """A new leader could not read an adaptive buffer's history, so learning starts again."""


class OnlyInCommands(Reason):
    """Only the commands give these reasons."""

    NoNodeFits = *_UNFILLED, "Check their selectors and affinity, and for a free pod slot."
    """In a plan, some placeholders fit no copy of a node that exists, as in a pool with no
    nodes."""
    NeedsLargerNodes = *_WARNING, "It buys them if a NodePool's requirements and spec.limits allow."
    """In a plan, Karpenter would have to buy larger nodes than today's."""
    CostIncomplete = _WARNING
    """In a plan, something has no price. The message names it."""
    NotObserved = *_WARNING, "If that lasts, check that one runs."
    """No operator has written a status for this version of the spec. If that lasts, check that one
    runs."""
