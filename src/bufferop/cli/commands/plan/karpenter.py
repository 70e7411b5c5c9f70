"""The part of a forecast that Karpenter decides.

A dry run adds copies of the nodes that exist. Karpenter buys the cheapest nodes that fit, which may
be far smaller, or larger than any that it has bought so far.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from bufferop.cluster.node import Node
from bufferop.cluster.node_size import is_karpenters, selects_a_size
from bufferop.cluster.quantity import Resources
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.group_plan import GroupPlan
from bufferop.planning.diff.members import Health
from bufferop.planning.plan import Plan
from bufferop.scheduling.scale_up import too_large_in


@dataclass
class KarpentersChoice:
    extra_nodes: list[Resources] = field(default_factory=list)
    """For each extra node of a size that Karpenter chooses, how much smaller it could be."""
    spare_nodes: list[Resources] = field(default_factory=list)
    """The same for each spare node, whether it is new or not."""
    larger_buffer_pods: list[Resources] = field(default_factory=list)
    """The requests of each that needs a larger node than any that exists."""
    larger_anchors: list[Resources] = field(default_factory=list)

    @property
    def matters(self) -> bool:
        return any(vars(self).values())


def karpenters_choice(
    settled: Plan, new_nodes: Collection[Node], snapshot: Snapshot
) -> KarpentersChoice:
    choice = KarpentersChoice()
    unused: dict[str, Resources] = {}
    for plan in settled.groups.values():
        scope, key = plan.group.template.scope, plan.group.key
        if key.anchor == "hold" or not is_karpenters(scope, snapshot):
            continue
        if needs_larger_nodes(plan, snapshot):
            larger = choice.larger_buffer_pods if key.is_buffer else choice.larger_anchors
            larger += [m.pod.requests for m in plan.members if m.health is Health.UNSCHEDULED]
        if not selects_a_size(scope):
            infos = [snapshot.info(each.pod.node) for each in plan.members if each.pod.node]
            unused |= {info.node.name: info.free for info in infos}
            choice.spare_nodes += [info.free for info in infos if key.anchor and info.is_spare]
    choice.extra_nodes = [unused[node.name] for node in new_nodes if node.name in unused]
    return choice


def needs_larger_nodes(plan: GroupPlan, snapshot: Snapshot) -> bool:
    """Whether its pods fit no node that exists, and Karpenter is free to buy a larger one."""
    template = plan.group.template
    return (
        plan.group.key.anchor != "hold"
        and is_karpenters(template.scope, snapshot)
        and not selects_a_size(template.scope)
        and bool(too_large_in(template.requests, snapshot.usable_nodes(template.scope)))
    )
