"""Taking out of a forecast what depends on objects that the credentials cannot see.

The dry run takes unseen pods for absent. Only figures that do not depend on them are kept.
"""

from collections.abc import Sequence

from msgspec import structs

from bufferop.api.config import BufferConfig
from bufferop.cache.state import ClusterState
from bufferop.cli.commands.plan.report import BufferForecast, GroupForecast
from bufferop.cli.output.report import GroupReport, LeftOut
from bufferop.planning.groups.group import Group, Groups
from bufferop.planning.policy import Policy
from bufferop.planning.reasons import Effective, OnlyInCommands, Ready, Valid
from bufferop.planning.rules.proportional import Proportional
from bufferop.planning.rules.size import Rule
from bufferop.planning.rules.workload import Workload

_NODES = ("extraNodes", "freedNodes", "podsWithoutNode", "nodeSizeChosenBy")
_NODE_COSTS = ("cost.nodesPerMonth", "cost.extraNodesPerMonth", "observed", "budget")
_WRITES = ("groups.create", "groups.delete", "groups.settlesAt")
_OF_THE_WORKLOAD = {Valid.WorkloadNotFound.name, Valid.WorkloadUnreadable.name}
# No pod of another namespace can make one of these false.
_CERTAIN = {
    each.name
    for each in (
        *Valid,
        Ready.BackendUnavailable,
        Ready.CreateRefused,
        Effective.NoDomains,
        Effective.TooManyDomains,
        Effective.NodesWithoutDomain,
        Effective.PriorityBelowCutoff,
        Effective.SettingIgnored,
        Effective.TinyMemoryRequest,
        Effective.Orphaned,
        Effective.BlocksScaleDown,
        Effective.BlocksDrains,
    )
}
# These count pods, so they hold only if the sizes do.
_CERTAIN_WITH_SIZES = {OnlyInCommands.NoNodeFits.name, OnlyInCommands.CostIncomplete.name}


def as_far_as_seen(
    item: BufferForecast,
    sized: Groups,
    config: BufferConfig,
    cluster: ClusterState,
    stored: Sequence[GroupReport],
) -> BufferForecast:
    """`stored` are the operator's groups, if those are of this very spec and of the present."""
    if not cluster.rights_to_plan(config):
        return item
    if rights := cluster.rights_to_workload(config):
        return _without_the_workload(item, rights, stored)
    pods = cluster.visibility.lacks("pods")
    of_anchors = pods + cluster.rights_to_node_pools(config)
    groups: list[GroupForecast] = []
    left_out: list[LeftOut] = []
    if of_anchors and sized and _may_hold(item, config, cluster):
        groups += [_unsettled(each) for each in stored if each.anchor == "hold"]
        left_out.append(LeftOut(("groups", *_WRITES), "The nodes that are held", of_anchors))
    for each in item.groups:
        if each.anchor == "hold" and sized and of_anchors:
            continue
        kept, gap = _group(each, sized.get(each.key), of_anchors, cluster)
        known = [_unsettled(one) for one in stored if one.key == each.key]
        groups += [kept] if kept else known
        if gap and known and not kept:
            gap = LeftOut(_WRITES, f"The changes to the {each.key}", gap.needs)
        left_out += [gap] if gap else []
    if not (pods or left_out):
        return item

    certain, cost = _CERTAIN | (set() if left_out else _CERTAIN_WITH_SIZES), item.cost
    has_anchors = any(each.anchor and (each.current or each.settles_at) for each in item.groups)
    needs = [right for each in left_out for right in each.needs] + (
        of_anchors if has_anchors else []
    )
    if cost and needs:
        left_out.append(LeftOut(("cost",), "The cost", list(dict.fromkeys(needs))))
        cost = None
    cost = cost and structs.replace(
        cost, nodes_per_month=None, extra_nodes_per_month=None, extra_nodes_per_month_range=None
    )
    needs = pods or left_out[0].needs
    left_out += [
        LeftOut(_NODES + _NODE_COSTS, "The nodes that it adds and frees, and their cost", needs),
        LeftOut(("findings",), "Findings that depend on what cannot be seen", needs),
    ]
    findings = [each for each in item.findings if each.reason in certain]
    return structs.replace(
        _without_nodes(item), groups=groups, cost=cost, findings=findings, left_out=left_out
    )


def _may_hold(item: BufferForecast, config: BufferConfig, cluster: ClusterState) -> bool:
    """A spare that real pods have taken is held too, and only the operator's status shows that."""
    installed = cluster.installed.get((config.namespace, config.name))
    before = installed.status.groups if installed else []
    return "hold" in [each.anchor for each in item.groups] + [each.anchor for each in before]


def _group(
    forecast: GroupForecast, group: Group | None, of_anchors: list[str], cluster: ClusterState
) -> tuple[GroupForecast | None, LeftOut | None]:
    """`group` is None if no rule sizes it: the config is invalid, suspended or no longer has it."""
    if group is None or not group.can_have_pods:
        return forecast, None
    lacks, size = cluster.visibility.lacks, f"The size of the {group.key}"
    rules = [group.rule, *(rule for _, rule in group.windows)]
    if (pods := lacks("pods")) and any(map(_counts_pods, rules)):
        return None, LeftOut(("groups",), f"{size}, which follows the load", pods)
    if of_anchors and (section := group.variant.section) and section.fills:
        figure = f"The requests and changes of the {group.key}, which fill their nodes"
        return None, LeftOut(("groups",), figure, of_anchors)
    if (others := lacks("pods", "bufferconfigs")) and _is_capped(group, cluster.policy):
        figure = f"{size}, which is {forecast.wanted} unless other namespaces use up a cap"
        return None, LeftOut(("groups",), figure, others)
    namespace = group.template.metadata["namespace"]
    if group.is_virtual and (own := lacks("capacitybuffers", "podtemplates", namespace=namespace)):
        return None, LeftOut(("groups",), size, own)
    if pods and any(isinstance(rule, Proportional) for rule in rules):
        figure = f"The changes to the {group.key}, whose size counts the nodes that they add"
        return _unsettled(forecast), LeftOut(_WRITES, figure, pods)
    if of_anchors and (section := group.variant.section) and section.fill is None:
        figure = f"The changes to the {group.key}, which may come to fill their nodes"
        return _unsettled(forecast), LeftOut(_WRITES, figure, of_anchors)
    return forecast, None


def _counts_pods(rule: Rule) -> bool:
    return rule.follows_load and not isinstance(rule, Workload)


def _is_capped(group: Group, policy: Policy) -> bool:
    return (
        policy.max_placeholders is not None
        or (policy.max_spare_nodes is not None and group.key.anchor == "spare")
        or any(group.template.requests.get(name) for name, _ in policy.max_requests)
    )


def _without_the_workload(
    item: BufferForecast, rights: list[str], stored: Sequence[GroupReport]
) -> BufferForecast:
    errors = [
        each
        for each in item.findings
        if each.severity == "error" and each.reason not in _OF_THE_WORKLOAD
    ]
    keys = ("valid", "groups", "cost", "prePull", "findings", *_NODES)
    return structs.replace(
        _without_nodes(item),
        valid=False if errors else None,
        groups=list(map(_unsettled, stored)),
        cost=None,
        pre_pull=None,
        findings=errors,
        left_out=[LeftOut(keys, "All that depends on its workload", rights)],
    )


def _unsettled(group: GroupReport) -> GroupForecast:
    whole = GroupForecast(**structs.asdict(group))
    return structs.replace(whole, create=None, delete=None, settles_at=None)


def _without_nodes(item: BufferForecast) -> BufferForecast:
    return structs.replace(
        item,
        observed=None,
        budget=None,
        extra_nodes=None,
        freed_nodes=None,
        pods_without_node=None,
        node_size_chosen_by=None,
    )
