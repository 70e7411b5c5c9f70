"""`status.prePull`, and the ImagesPulled condition. A cold node is room, so Ready ignores it."""

from collections.abc import Collection, Iterator, Mapping

from bufferop.api.placeholder import MAX_PULLED_IMAGES
from bufferop.api.status import PrePullStatus
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.group_plan import GroupPlan
from bufferop.planning.finding import Finding, some
from bufferop.planning.inputs import Inputs, PullResult
from bufferop.planning.pre_pull import Images, images_of, nodes_to_warm
from bufferop.planning.reasons import ImagesPulled


def pre_pull_report(
    plans: Collection[GroupPlan], inputs: Inputs
) -> tuple[PrePullStatus | None, list[Finding]]:
    """An inactive config has neither a status nor a finding."""
    snapshot, previous = inputs.snapshot, inputs.previous.pre_pull
    images = images_of(inputs.config, snapshot, inputs.policy)
    if not plans or images == Images():
        return None, []
    nodes = nodes_to_warm(plans)
    status = PrePullStatus(
        images=list(images.wanted), nodes=len(nodes), warm_nodes=0, failed_nodes=0
    )
    if inputs.pulls is not None:
        status = _counted(status, nodes, inputs.pulls, snapshot)
    elif previous is not None and previous.images == status.images:
        # Only the operator knows which nodes are warm. To a command, any new one is cold.
        warm = min(previous.warm_nodes, len(nodes))
        failed = min(previous.failed_nodes, len(nodes) - warm)
        failure = previous.failure if failed else None
        status = status.model_copy(
            update={"warm_nodes": warm, "failed_nodes": failed, "failure": failure}
        )

    warnings = list(_warnings(status, images))
    if not (warnings or nodes):
        return status, [ImagesPulled.NoNodes()]
    is_done = not warnings and status.warm_nodes == status.nodes
    progress = ImagesPulled.Pulled if is_done else ImagesPulled.Pulling
    counts = f"The images are on {status.warm_nodes} of {status.nodes} nodes."
    return status, [*warnings, progress(counts)]


def _counted(
    status: PrePullStatus,
    nodes: Collection[str],
    pulls: Mapping[str, PullResult],
    snapshot: Snapshot,
) -> PrePullStatus:
    images = tuple(status.images)
    failures = {
        node: result.failure
        for node in nodes
        if (result := pulls.get(snapshot.nodes[node].uid)) and result.images == images
    }
    failed = [node for node, failure in failures.items() if failure]
    first = min(failed, default=None)
    return status.model_copy(
        update={
            "warm_nodes": len(failures) - len(failed),
            "failed_nodes": len(failed),
            "failure": first and f"On {first}: {failures[first]}",
        }
    )


def _warnings(status: PrePullStatus, images: Images) -> Iterator[Finding]:
    if status.failed_nodes:
        yield ImagesPulled.PullFailed(
            f"Pulling failed on {status.failed_nodes} of {status.nodes} nodes, and is tried again"
            f" with back-off. {status.failure}"
        )
    if images.not_allowed:
        yield ImagesPulled.ImageNotAllowed(
            "spec.placeholderPod.prePull: the operator's --allowed-images rules out"
            f" {some(images.not_allowed)}."
        )
    if images.too_many:
        yield ImagesPulled.TooManyImages(
            f"spec.placeholderPod.prePull: at most {MAX_PULLED_IMAGES} images are pulled, which"
            f" leaves out {some(images.too_many)}."
        )
