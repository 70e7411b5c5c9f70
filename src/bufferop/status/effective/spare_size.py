"""Findings about spare nodes whose size Karpenter chooses."""

from collections.abc import Iterable, Iterator

from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.group_plan import GroupPlan
from bufferop.planning.finding import Finding, some
from bufferop.planning.groups.group import Group
from bufferop.planning.reasons import Effective
from bufferop.status.node_size import is_karpenters, requests_a_size, selects_a_size


def spares_under_karpenter(plans: Iterable[GroupPlan], snapshot: Snapshot) -> Iterator[Finding]:
    spares = [one.group for one in plans if one.group.key.anchor == "spare" and one.status.desired]
    spares = [each for each in spares if is_karpenters(each.template.scope, snapshot)]
    if keys := [str(each.key) for each in spares if not _is_sized(each)]:
        yield Effective.SpareNodeUnsized(
            f"Karpenter buys the cheapest node that fits, and nothing asks for a size for the"
            f" {some(keys)}, so real pods may not fit their nodes."
        )
    if keys := [str(each.key) for each in spares if _is_sized(each)]:
        yield Effective.SpareMayCauseEvictions(
            f"When a few pods take the node of one of the {some(keys)}, Karpenter finds it"
            " underutilized, and evicts real pods to repack them."
        )


def _is_sized(group: Group) -> bool:
    section, template = group.variant.section, group.template
    fills = section is not None and section.fills
    return fills or selects_a_size(template.scope) or requests_a_size(template.requests)
