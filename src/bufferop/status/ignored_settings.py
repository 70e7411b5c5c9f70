"""Settings that other settings leave without effect. This takes the spec alone."""

from collections.abc import Iterator

from bufferop.api.fields import FieldError
from bufferop.api.node_buffer import NodeBuffer
from bufferop.api.spec import Spec


def ignored_settings(spec: Spec) -> Iterator[FieldError]:
    yield from _of_strategies(spec)
    yield from _of_anchors(spec)
    yield from _of_schedules(spec)
    if spec.can_have_buffer_pods:
        yield from _dropped_placement(spec)


def _of_strategies(spec: Spec) -> Iterator[FieldError]:
    pods = spec.buffer_pods
    if pods.strategy != spec.strategy:
        yield FieldError(
            ("bufferPods", "strategy"),
            f"bufferPods.strategy {pods.strategy} is off under nodeBuffer.strategy node-only."
            " Set the latter to both.",
        )
    percentage = pods.workload.percentage if pods.workload else None
    round_down = pods.workload.round_down if pods.workload else None
    for field, value, strategy in (
        ("auto", pods.auto, "auto"),
        ("adaptive", pods.adaptive, "adaptive"),
        ("proportional", pods.proportional, "proportional"),
        ("workload.percentage", percentage, "workload"),
        ("workload.roundDown", round_down or None, "workload"),
    ):
        if (
            value is not None
            and pods.strategy != strategy
            and not (pods.has_runs and strategy == "workload")
        ):
            yield FieldError(
                ("bufferPods", *field.split(".")),
                f"bufferPods.{field} has no effect."
                f" Set bufferPods.strategy to {strategy}, or remove it.",
            )
    is_asked = spec.strategy == "adaptive" and pods.adaptive and pods.adaptive.learn_placement
    if is_asked and not spec.learns_shapes:
        yield FieldError(
            ("bufferPods", "adaptive", "learnPlacement"),
            "bufferPods.adaptive.learnPlacement is for learned shapes alone. Remove it, or remove"
            " the requests and the workload that give the shape.",
        )
    if pods.workload and pods.workload.lead_time and not pods.has_runs:
        yield FieldError(
            ("bufferPods", "workload", "leadTime"),
            "bufferPods.workload.leadTime is for a CronJob alone. Remove it.",
        )


def _of_anchors(spec: Spec) -> Iterator[FieldError]:
    if spec.anchors is not None:
        yield from _of_spares(spec, spec.anchors)
        return
    nodes = spec.node_buffer
    scheduled = any(schedule.node_buffer for schedule in spec.schedules)
    if nodes is None:
        if scheduled:
            yield FieldError(
                ("schedules",),
                "A schedule's nodeBuffer has no effect without spec.nodeBuffer. Add that, as {}.",
            )
        return
    counts = [nodes.count, *(pool.count for pool in nodes.node_pools)]
    if scheduled or nodes.holds or any(count and count.value for count in counts):
        switch = (
            "nodeBuffer.strategy is resource-only"
            if spec.control.enable_node_anchor
            else "control.enableNodeAnchor is false"
        )
        yield FieldError(
            ("nodeBuffer",),
            f"nodeBuffer gives no anchors, because {switch}. Change that to get them.",
        )


def _of_spares(spec: Spec, nodes: NodeBuffer) -> Iterator[FieldError]:
    if nodes.count or any(schedule.count_for(None) for schedule in spec.schedules):
        return
    if nodes.per:
        yield FieldError(
            ("nodeBuffer", "per"),
            "nodeBuffer.per is for nodeBuffer.count alone. Set that, or give each pool a per.",
        )
    if nodes.fill and not nodes.node_pools:
        yield FieldError(
            ("nodeBuffer", "fill"),
            "nodeBuffer.fill is for spare anchors alone. Set count or nodePools, or remove it.",
        )


def _of_schedules(spec: Spec) -> Iterator[FieldError]:
    for index, schedule in enumerate(spec.schedules):
        pods = schedule.buffer_pods
        if not any(
            each and any(value not in (None, []) for _, value in each)
            for each in (pods, schedule.node_buffer)
        ):
            yield FieldError(
                ("schedules", index),
                f"Schedule {schedule.name} sets no size. Give it bufferPods or nodeBuffer.",
            )
        elif pods and pods.number is None and pods.max is not None and spec.strategy == "fixed":
            yield FieldError(
                ("schedules", index, "bufferPods", "max"),
                f"Schedule {schedule.name} sets max, which fixed ignores. Set number there.",
            )


def _dropped_placement(spec: Spec) -> Iterator[FieldError]:
    top, own = spec.pod, spec.pod.buffer_pod
    if own is None:
        return
    for field, given, stated in (
        ("nodeSelector", top.node_selector, own.node_selector),
        ("tolerations", top.tolerations, own.tolerations),
    ):
        if given and stated is None:
            yield FieldError(
                ("placeholderPod", field),
                f"Buffer pods drop placeholderPod.{field}, because placeholderPod.bufferPod is"
                f" present. Set bufferPod.{field}, if only to an empty value.",
            )
