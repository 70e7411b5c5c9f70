"""Status, plans and anchors on nodes that Karpenter manages."""

import pytest
from rich.console import Console

from bufferop.api.spec import Pricing
from bufferop.cli.commands.plan.apply import Application
from bufferop.cli.commands.plan.output import plan_text
from bufferop.cli.inputs.configs import validate_configs
from bufferop.cluster.node_size import selects_a_size
from bufferop.cluster.pod import Role
from bufferop.cluster.scope import REQUIRED, Scope
from bufferop.planning.inputs import ScaleUpEvent
from bufferop.planning.key import BUFFER_PODS
from tests.support import records, specs
from tests.support.commands import as_read, manifest
from tests.support.karpenter import INSTANCE_TYPE, NODE_POOL, in_pool
from tests.support.records import karpenter_node
from tests.support.world import World

CORE_MONTH = 73


def full_cluster(spec, *nodes):
    world = World(spec, *nodes)
    world.put(*(records.workload(each.name, cpu=f"{each.allocatable['cpu']}m") for each in nodes))
    return world


# What Karpenter says


def at_limits(pool):
    return f"all available instance types exceed limits for nodepool (NodePool={pool})"


def not_selected(wanted, pool):
    return (
        f"incompatible requirements, key {NODE_POOL}, {NODE_POOL} In [{wanted}]"
        f" not in {NODE_POOL} In [{pool}]"
    )


TAINTED = "did not tolerate taint (taint=gpu:NoSchedule)"
TOO_LARGE = f"no instance type has enough resources, requirements={'key In [value], ' * 60}cpu=99"


def refusal(*clauses, **pod):
    nodes = karpenter_node("a"), karpenter_node("b", pool="gpu", taints=["gpu"])
    world = full_cluster(specs.fixed(1, **pod), *nodes)
    world.converge()
    event = ScaleUpEvent(False, f"Failed to schedule pod, {'; '.join(clauses)}")
    world.plan(scale_up_events=dict.fromkeys(world.pods, event))
    ready = world.status.condition("Ready")
    assert ready.reason == "AutoscalerDeclined"
    return ready.message


@pytest.mark.parametrize(
    "clause",
    [
        at_limits("general"),
        "node limits have been exhausted for nodepool (NodePool=general)",
        'all available instance types exceed limits for nodepool: "general"',
    ],
)
def test_the_limits_of_the_pods_own_pool_are_found_among_many_clauses(clause):
    others = [not_selected("general", f"pool-{index}") for index in range(20)]

    message = refusal(*others, at_limits("gpu"), clause, **in_pool("general"))

    assert f'"{clause}". Raise the NodePool\'s spec.limits' in message
    assert "pool-" not in message


def test_a_long_clause_is_quoted_whole():
    assert f'"{TOO_LARGE}".' in refusal(TAINTED, TOO_LARGE)


def test_the_limits_of_a_pool_that_the_pod_could_not_use_are_not_blamed():
    typo = refusal(at_limits("general"), not_selected("typo", "gpu"), **in_pool("typo"))
    assert not_selected("typo", "gpu") in typo
    for message in (typo, refusal(at_limits("general"), **in_pool("typo"))):
        assert ("No NodePool matches" in message, "limits" in message) == (True, False)
    assert "exceed limits" not in refusal(at_limits("gpu"), TOO_LARGE)


def test_the_selected_pools_refusal_is_quoted_with_all_its_labels():
    clause = (
        "incompatible requirements, key zone, zone In [c] not in zone In [a b];"
        ' label "disk" does not have known values'
    )
    assert f'"{clause}".' in refusal(not_selected("general", "gpu"), clause, **in_pool("general"))


def test_status_does_not_call_a_pod_too_large_for_nodes_that_karpenter_has_yet_to_choose():
    world = full_cluster(specs.fixed(1, {"cpu": "7"}), karpenter_node("n", 2))
    world.converge()
    assert "larger than" not in world.status.condition("Ready").message


# Plans


def planned(spec, node):
    reading = as_read(manifest(spec))
    report = Application(validate_configs(reading), reading.documents, "buffers").plan(
        full_cluster(spec, node).state(installed=False),
        records.at(0),
        cooldowns=True,
        pricing=Pricing.model_validate({"perHour": {"cpu": 0.1}}),
    )
    return report.items[0], " ".join(plan_text(report, Console(width=200)).plain.split())


def test_extra_nodes_cost_between_their_pods_requests_and_copies_of_todays():
    item, text = planned(specs.fixed(2), karpenter_node("n", 16))

    within = item.cost.extra_nodes_per_month_range
    assert (within.low, within.high) == (2 * CORE_MONTH, 16 * CORE_MONTH)
    assert (item.extra_nodes, item.cost.extra_nodes_per_month) == (1, within.high)
    assert (item.cost.per_month, item.cost.per_month_range) == (2 * CORE_MONTH, None)
    assert "the size is Karpenter's choice" in text
    assert "146.00 to about 1,168.00 a month for the extra nodes" in text


def test_a_spare_node_costs_at_least_what_its_anchor_requests():
    pod = {"nodeAnchor": {"resources": {"requests": {"cpu": "3"}}}}
    item, _ = planned(specs.anchors(count=specs.absolute(1), pod=pod), karpenter_node("n", 16))

    within = item.cost.per_month_range
    assert (within.low, within.high) == (3 * CORE_MONTH, 16 * CORE_MONTH)


def test_pods_that_are_larger_than_todays_nodes_are_priced_and_not_refused():
    item, text = planned(specs.fixed(2, {"cpu": "7"}), karpenter_node("n", 2))

    within = item.cost.extra_nodes_per_month_range
    assert (item.cost.per_month, within.low, within.high) == (14 * CORE_MONTH,) * 2 + (None,)
    assert [(each.reason, each.severity) for each in item.findings] == [
        ("NeedsLargerNodes", "warning")
    ]
    assert "at least 1,022.00 a month" in text


@pytest.mark.parametrize(
    ("node", "pod"),
    [
        (records.node("n", 16), {}),
        (karpenter_node("n", 16), {"nodeSelector": {INSTANCE_TYPE: "cores-16"}}),
    ],
    ids=["another autoscaler", "one instance type"],
)
def test_there_is_no_range_where_new_nodes_are_like_todays(node, pod):
    item, _ = planned(specs.fixed(2, **pod), node)
    assert (item.node_size_chosen_by, item.cost.extra_nodes_per_month_range) == (None, None)
    assert "larger than any node" in planned(specs.fixed(1, {"cpu": "17"}, **pod), node)[1]


# Spare anchors


def selecting(*alternatives):
    terms = [{"matchExpressions": [each]} for each in alternatives]
    return Scope.of({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}})


def requesting(**requests):
    return {"nodeAnchor": {"resources": {"requests": requests}}}


@pytest.mark.parametrize(
    ("settings", "pool", "cores", "reason"),
    [
        ({}, {}, 16, "GivesRoom"),
        ({"pod": requesting(cpu="10m", memory="16Mi")}, {}, 16, "GivesRoom"),
        ({"pod": requesting(cpu="15")}, {}, 15, "GivesRoom"),
        ({"pod": {"nodeSelector": {INSTANCE_TYPE: "cores-16"}}}, {}, 0, "GivesRoom"),
        ({}, {"cores": 16}, 0, "GivesRoom"),
        ({"fill": False}, {"cores": 16}, 0, "GivesRoom"),
        ({"fill": False}, {}, 0, "SpareNodeUnsized"),
    ],
)
def test_a_spare_sizes_itself_unless_something_else_sizes_it(settings, pool, cores, reason):
    spec = specs.anchors(count=specs.absolute(1), **settings)
    world = full_cluster(spec, karpenter_node("busy"))
    world.snapshot.change_node_pool(None, records.node_pool(**pool))
    world.snapshot.change_node(None, karpenter_node("spare"))
    world.converge()

    assert [pod.requests["cpu"] for pod in world.having(Role.ANCHOR)] == [1000 * cores]
    assert world.status.condition("Effective").reason == reason


def test_a_spare_is_like_the_nodes_that_carry_the_load_and_not_like_the_leftovers():
    nodes = (karpenter_node(f"n{index}", cpu) for index, cpu in enumerate((2, 2, 4, 16)))
    world = full_cluster(specs.anchors(count=specs.absolute(1)), *nodes)
    world.converge()
    assert [pod.requests["cpu"] for pod in world.having(Role.ANCHOR)] == [16000]


def test_a_pool_at_zero_says_that_no_size_is_known_and_then_takes_that_of_its_load():
    world = World(specs.anchors(count=specs.absolute(1)))
    world.snapshot.change_node_pool(None, records.node_pool())

    def after_a_while(*nodes):
        for node in nodes:
            world.add_node(node)
        world.converge()
        world.seconds += 30
        world.converge()
        (anchor,) = world.having(Role.ANCHOR)
        return anchor.requests["cpu"], world.status.condition("Effective").reason

    assert after_a_while() == (0, "SpareNodeUnsized")
    assert after_a_while(karpenter_node("tiny", 2, created=30)) == (2000, "SpareNodeUnsized")
    world.put(records.workload("busy", cpu="15"))
    assert after_a_while(karpenter_node("busy", created=60)) == (16000, "GivesRoom")


def test_every_alternative_of_an_affinity_must_ask_for_a_size():
    large = {"key": "karpenter.k8s.aws/instance-cpu", "operator": "Gt", "values": ["15"]}
    assert selects_a_size(selecting(large))
    assert not selects_a_size(selecting(large, large | {"operator": "Lt"}))


# Hold anchors


def test_a_hold_anchor_asks_for_its_machine_to_itself_only_on_karpenters_nodes():
    own = records.decoded_node("own", labels={INSTANCE_TYPE: "cores-16"})
    world = World(specs.anchors(hold=True), own, karpenter_node("bought"))
    world.converge()
    anchors = {pod.node: pod for pod in world.pods.values()}

    assert (anchors["own"].scope.terms[0].labels, anchors["own"].anti_affinity) == ((), ())
    assert {each.key: each.values for each in anchors["bought"].scope.terms[0].labels} == {
        INSTANCE_TYPE: ("cores-16",),
        "karpenter.sh/capacity-type": ("on-demand",),
    }
    assert anchors["bought"].avoids(anchors["own"])
    assert not anchors["bought"].avoids(records.workload())


def test_hold_anchors_pinned_by_name_alone_are_replaced_only_on_karpenters_nodes():
    world = World(specs.anchors(hold=True), records.node("own"), records.node("bought"))
    world.converge()
    before = {pod.node: pod.uid for pod in world.pods.values()}

    world.snapshot.change_node(world.snapshot.nodes["bought"], karpenter_node("bought"))
    world.converge()

    after = {pod.node: pod.uid for pod in world.pods.values()}
    assert (after["own"] == before["own"], after["bought"] == before["bought"]) == (True, False)
    assert world.status.condition("Ready").reason == "Filled"


def test_another_pod_that_is_pinned_to_the_node_may_run_beside_its_hold_anchor():
    template = World(specs.fixed(1)).plan().groups[BUFFER_PODS].group.template
    assert list(template.render("pull", karpenter_node("n"))["spec"]["affinity"]) == [
        "nodeAffinity"
    ]


def test_fill_measures_a_node_that_runs_real_pods_before_karpenter_has_labelled_it():
    spec = specs.anchors(count=specs.absolute(1), fill=True)
    world = full_cluster(spec, karpenter_node("busy", initialized=False))
    world.converge()
    assert [pod.requests["cpu"] for pod in world.having(Role.ANCHOR)] == [16000]
