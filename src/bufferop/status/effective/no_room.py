"""Findings about placeholders that run, and yet may give real pods no room."""

from collections.abc import Collection, Iterable, Iterator

from bufferop.api.config import BufferConfig
from bufferop.cluster.node import Node
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.group_plan import GroupPlan
from bufferop.planning.finding import Finding, some
from bufferop.planning.key import HOLD_ANCHORS
from bufferop.planning.reasons import Effective, Ready
from bufferop.planning.templates.harm import outranked_priorities
from bufferop.planning.templates.workload_pod import failed_dry_run, workload_of


def on_serverless_nodes(plans: Iterable[GroupPlan], snapshot: Snapshot) -> Iterator[Finding]:
    if not (nodes := [node for node in _nodes_of(plans, snapshot) if node.serverless]):
        return
    yield Effective.OnServerlessNodes(
        f"Placeholders run on serverless nodes: {some([node.name for node in nodes])}. Each pod"
        " there is billed and gets a sandbox of its own, so they warm nothing.",
    )


def under_pressure(plan: GroupPlan, snapshot: Snapshot) -> Iterator[Finding]:
    if nodes := [node for node in _nodes_of([plan], snapshot) if node.pressure]:
        taints = sorted({taint.key for node in nodes for taint in node.pressure})
        yield Ready.NodeUnderPressure(
            f"Real pods cannot count on {some([node.name for node in nodes])}, tainted with"
            f" {some(taints)}. Placeholders there are moved, unless they hold the node or tolerate"
            " the taint."
        )


def real_pods_outranked(plans: Collection[GroupPlan], snapshot: Snapshot) -> Iterator[Finding]:
    priorities = {
        priority
        for plan in plans
        if plan.status.desired and plan.group.key != HOLD_ANCHORS
        for priority in outranked_priorities(plan.group.template, snapshot)
    }
    if priorities:
        yield Effective.RealPodsOutranked(
            f"Workload pods in scope have priority"
            f" {some([_with_classes(each, snapshot) for each in sorted(priorities)])}, which is"
            " not above the placeholders'. They cannot take the buffer's room, and may be evicted"
            " before a placeholder is."
        )


def admission_unknown(config: BufferConfig, snapshot: Snapshot) -> Iterator[Finding]:
    workload = workload_of(config, snapshot)
    if workload is None or (failure := failed_dry_run(workload, snapshot)) is None:
        return
    cause = f"No pod of {workload} exists, and a dry run of one failed: {failure.message}"
    copied = "Buffer pods copy its template, without what admission would add."
    is_settled = failure.is_firm or not workload.is_applied
    yield Effective.WorkloadDryRunFailed(cause, copied if is_settled else None)


def _with_classes(priority: int, snapshot: Snapshot) -> str:
    names = [each.name for each in snapshot.priority_classes.values() if each.value == priority]
    return f"{priority} (PriorityClass {some(sorted(names))})" if names else str(priority)


def _nodes_of(plans: Iterable[GroupPlan], snapshot: Snapshot) -> list[Node]:
    names = {each.pod.node for plan in plans for each in plan.members if not each.pod.finished}
    return [snapshot.nodes[name] for name in sorted(names) if name in snapshot.nodes]
