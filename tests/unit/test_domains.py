"""`per`: which groups there are, how large each is, and what becomes of the pods on an edit."""

import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from bufferop.adaptive.history import History
from bufferop.adaptive.starts import Start
from bufferop.api.config import read_status
from bufferop.cli.commands.plan.forecast import forecast
from bufferop.cli.commands.status.leader import Leader
from bufferop.cli.commands.status.output import status_text
from bufferop.cli.commands.status.report import status_report
from bufferop.cli.output.sheet import new_console
from bufferop.cluster import decode, wire
from bufferop.cluster.node import HOSTNAME_LABEL
from bufferop.cluster.pod import Role
from bufferop.planning.key import BUFFER_PODS
from bufferop.planning.policy import Policy
from bufferop.planning.sizing.shares import Claim, share_out
from tests.support import large_specs, records, specs
from tests.support.specs import NO_COOLDOWN, ZONE, per_zone
from tests.support.world import World

DAY = 86400


def node(name, cpu=64, **labels):
    """Its zone is its name up to any dash."""
    return records.node(name, cpu, {ZONE: name.partition("-")[0], **labels})


def zoned(spec, *values, **fields):
    return specs.with_pods(spec, per=per_zone(*values), **fields)


def fixed(number, **pod):
    return specs.fixed(number, control=NO_COOLDOWN, **pod)


def converged(spec, names="abc"):
    world = World(spec, *map(node, names))
    world.converge()
    return world


def targets(world, **context):
    return {each.domain: each.target for each in world.plan(**context).status.groups if each.target}


def placed(world):
    return Counter(pod.node.partition("-")[0] for pod in world.pods.values() if pod.is_placeholder)


def restart(world):
    world.status = read_status(json.dumps(world.status.manifest()).encode())
    world.edit(world.config.spec.manifest())


def effective(world):
    condition = world.plan().status.condition("Effective")
    return condition.status, condition.reason


# Which domains


def test_each_zone_gets_the_number_however_large_it_is():
    world = World(zoned(fixed(2)), node("a", 64), node("b", 8), node("c", 1))
    world.converge()

    assert placed(world) == {"a": 2, "b": 2, "c": 1, "": 1}
    assert (world.status.replicas, world.status.summary.buffer_pods) == (6, "5/6")


def test_stated_values_are_the_domains_with_or_without_nodes():
    world = converged(zoned(fixed(1), "a", "d"))

    assert placed(world) == {"a": 1, "": 1}
    assert "No node in domain d matches" in world.status.condition("Ready").message


def test_a_domain_never_widens_the_users_own_selector():
    world = converged(zoned(fixed(1, nodeSelector={ZONE: "a"}), "a", "b"))
    assert placed(world) == {"a": 1, "": 1}


def test_a_domain_without_nodes_is_remembered_for_a_day_and_through_a_restart():
    world = converged(zoned(fixed(1)))
    world.remove_node("c")
    world.converge()
    assert world.plan().next_change == records.at(DAY)

    world.seconds = DAY - 1
    restart(world)
    world.converge()
    assert placed(world) == {"a": 1, "b": 1, "": 1}

    world.seconds = DAY
    world.converge()
    assert placed(world) == {"a": 1, "b": 1}


@pytest.mark.parametrize("edit", [{"suspend": True}, {"typo": 1}])
def test_remembered_domains_outlast(edit):
    world = converged(spec := zoned(fixed(1)))
    world.remove_node("c")
    for each in (spec | edit, spec):
        world.edit(each)
        world.converge()
    assert targets(world) == dict.fromkeys("abc", 1)


def test_the_domains_of_another_selector_are_not_remembered():
    world = World(zoned(fixed(1)), node("a", pool="x"), node("b"))
    world.converge()
    world.edit(zoned(fixed(1, nodeSelector={"pool": "x"})))
    world.converge()
    assert placed(world) == {"a": 1}


def test_more_than_20_domains_are_reported_and_those_with_a_group_keep_it():
    names = [f"z{index:02}" for index in range(20)]
    world = converged(zoned(fixed(1)), names)
    world.add_node(node("a"))

    assert list(targets(world)) == names
    assert effective(world) == ("False", "TooManyDomains")
    assert "no buffer pods in a." in world.status.condition("Effective").message

    world.remove_node("z00")
    assert list(targets(world)) == ["a", *names[1:]]


def test_with_no_domain_one_group_asks_for_the_first_node():
    world = converged(zoned(fixed(2)), "")
    assert (placed(world), effective(world)) == ({"": 2}, ("False", "NoDomains"))

    world.add_node(node("a"))
    world.converge()
    assert (placed(world), effective(world)) == ({"a": 2}, ("True", "GivesRoom"))


def test_nodes_without_the_key_are_named():
    world = World(zoned(fixed(1)), node("a"), records.node("unlabelled"))
    assert effective(world) == ("True", "NodesWithoutDomain")
    assert "unlabelled" in world.status.condition("Effective").message


def test_a_typo_in_the_key_costs_no_pod():
    world = converged(zoned(fixed(2)))
    before = set(world.pods)
    world.edit(specs.with_pods(fixed(2), per={"topologyKey": "zoen"}))
    world.converge()
    assert (set(world.pods), effective(world)) == (before, ("False", "NoDomains"))


@pytest.mark.parametrize(
    ("spec", "error"),
    [
        (specs.with_pods(fixed(1), per={"topologyKey": HOSTNAME_LABEL}), "use a spread constraint"),
        (zoned(fixed(1), "a", "a"), "two domains are named a"),
        (zoned(fixed(1), *map(str, range(21))), "per.values: must have at most 20"),
        (zoned(fixed(1), "two words"), "is not a label value"),
        (
            large_specs.pools_in_domains(100),
            "per could make 2002 groups, and a config may have 200",
        ),
    ],
)
def test_a_bad_per_is_refused_with_the_fix(spec, error):
    assert error in records.config(spec).errors[0]


# Sizes


def test_auto_goes_by_the_demand_in_each_zone_and_max_is_for_each():
    world = World(zoned(specs.auto(50, cap=5)), *map(node, "abc"))
    world.put(records.workload("a", cpu="9"), records.workload("b", cpu="2"))
    assert targets(world) == {"a": 5, "b": 2}


def test_proportional_counts_the_selected_nodes_of_each_zone():
    settings = {"basis": "all", "nodeSelector": {"db": "y"}, "linear": {"nodesPerReplica": 1}}
    nodes = [node("a-1", db="y"), node("a-2", db="y"), node("b-1", db="y"), node("b-2"), node("c")]
    world = World(zoned(specs.computed("proportional", settings)), *nodes)
    assert (targets(world), effective(world)) == ({"a": 2, "b": 1}, ("True", "GivesRoom"))


def test_a_workloads_replicas_are_shared_among_the_zones():
    world = World(
        zoned(specs.computed("workload", {"name": "web", "percentage": 50})), *map(node, "abc")
    )
    template = {"spec": {"containers": [records.container(cpu="1")]}}
    manifest = {
        "metadata": {"uid": "web", "name": "web", "namespace": "buffers"},
        "spec": {"replicas": 20, "selector": {"matchLabels": {"app": "web"}}, "template": template},
    }
    web = decode.workload("Deployment", records.from_wire(manifest, wire.Workload))
    world.snapshot.change_workload(None, web)
    assert targets(world) == dict.fromkeys("abc", 4)


def test_a_window_sets_the_size_of_each_zone():
    window = specs.window("always", "* * * * *", "1h", bufferPods={"number": 3})
    assert targets(converged(zoned(fixed(1)) | {"schedules": [window]})) == dict.fromkeys("abc", 3)


def test_a_pool_keeps_its_share_of_each_zones_busy_nodes():
    spec = specs.anchors(nodePools=[specs.pool("x", specs.percentage(100), per=per_zone())])
    names = ["a-1", "a-2", "b-1"]
    world = World(spec, *(node(name, **{"node-pool": "x"}) for name in names), node("c"))
    world.put(*map(records.workload, [*names, "c"]))
    assert targets(world) == {"a": 2, "b": 1}


def test_limits_and_the_operators_caps_cut_all_zones_evenly():
    world = World(zoned(fixed(5), limits={"cpu": "7"}), *map(node, "abc"))
    assert targets(world) == {"a": 3, "b": 2, "c": 2}
    assert "by the limit of 7 cpu for all groups" in world.status.groups[2].explanation
    assert targets(world, policy=Policy(max_placeholders=4)) == {"a": 2, "b": 1, "c": 1}


def test_what_a_cooldown_holds_in_one_zone_gives_way_to_another_within_the_limits():
    control = {"scaleUpCooldown": 0}
    world = World(zoned(specs.auto(50, control=control), limits={"cpu": "10"}), *map(node, "ab"))
    world.put(first := records.workload("a", cpu="10"))
    assert targets(world) == {"a": 10}

    world.remove(first)
    world.put(records.workload("b", cpu="6"))
    assert targets(world) == {"a": 4, "b": 6}


@given(st.integers(0, 60), st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), min_size=1))
def test_a_cap_is_used_up_and_no_domain_is_cut_while_another_has_two_more(cap, asked):
    shares = share_out({"cpu": 2 * cap + 1}, [Claim({"cpu": 2}, *each) for each in asked])

    assert sum(shares) == min(cap, sum(map(max, asked)))
    for share, (wanted, _) in zip(shares, asked, strict=True):
        assert share >= wanted or share >= max(shares) - 1


# Learning


def learned(need):
    history = History.new({"cpu": 1000, "memory": 2**30})
    history.count(now := records.at(0).timestamp(), waited=True)
    history.inherited, history.inherited_at = need, now
    return history


ADAPTIVE = specs.computed("adaptive", {})


def test_each_zone_has_a_history_of_its_own_in_status():
    world = World(zoned(ADAPTIVE), *map(node, "ab"))
    world.plan(histories={BUFFER_PODS.in_domain("a"): learned(8)})
    restart(world)
    assert (targets(world), world.status.adaptive.starts) == ({"a": 8, "b": 1}, 1)


def test_a_start_teaches_only_the_zone_that_it_is_in():
    world = converged(zoned(ADAPTIVE), "ab")
    learners = world.memory().learners

    pod = records.workload("b")
    for learner in learners:
        learner.pod_changed(structs.replace(pod, node=""), pod, Start(pod, 0, False, None), 0)

    assert {key.domain: each.starts for key, each in learners.histories.items()} == {"a": 0, "b": 1}


def test_what_was_learned_carries_over_when_per_is_turned_on_and_off():
    world = World(ADAPTIVE, *map(node, "abc"))
    assert targets(world, histories={BUFFER_PODS: learned(12)}) == {None: 12}
    world.edit(zoned(ADAPTIVE))
    assert targets(world) == dict.fromkeys("abc", 4)
    world.edit(ADAPTIVE)
    assert targets(world) == {None: 12}


# Edits


def roll(world, spec):
    """Carry out an edit, and return the fewest pods that ran and the most that existed."""
    world.edit(spec)
    fewest, most = len(world.pods), 0
    for _ in range(100):
        wrote = world.reconcile()
        fewest = min(fewest, sum(pod.running for pod in world.pods.values()))
        most = max(most, len(world.pods))
        if not (world.schedule() or wrote):
            return fewest, most
    raise AssertionError("the roll never ended")


@pytest.mark.parametrize("at_first", ["a", "abc"])
def test_turning_per_on_and_off_is_a_roll(at_first):
    world = converged(fixed(18), at_first)
    for name in set("abc") - set(at_first):
        world.add_node(node(name))

    assert roll(world, zoned(fixed(6))) == (16, 18)
    assert placed(world) == dict.fromkeys("abc", 6)
    assert roll(world, fixed(18)) == (16, 18)
    assert [(each.domain, each.ready, each.outdated) for each in world.status.groups] == [
        (None, 18, None)
    ]


def test_turning_per_on_for_spare_nodes_needs_no_further_node():
    world = converged(specs.anchors(count=specs.absolute(3)))
    assert roll(world, specs.anchors(count=specs.absolute(1), per=per_zone())) == (2, 3)
    assert sorted(pod.node for pod in world.having(Role.ANCHOR) if pod.running) == ["a", "b", "c"]


def test_a_bad_template_costs_a_tenth_of_all_zones_and_not_one_pod_in_each():
    world = converged(zoned(fixed(1)), "abcdefghij")
    assert roll(world, zoned(fixed(1, requests={"cpu": "999"}))) == (9, 10)


def test_limits_hold_while_larger_pods_are_rolled_in_every_zone():
    world = converged(zoned(fixed(2, requests={"cpu": "2"}), limits={"cpu": "12"}))
    world.edit(zoned(fixed(4), limits={"cpu": "12"}))
    while world.reconcile() | world.schedule():
        assert sum(pod.requests["cpu"] for pod in world.pods.values()) <= 12_000
    assert placed(world) == dict.fromkeys("abc", 4)


# Commands


def test_status_shows_each_domain_and_one_that_is_only_remembered():
    world = converged(zoned(fixed(1)), ["a", "-1"])
    world.remove_node("a")
    world.converge()
    state = world.state()

    report = status_report(
        state.installed.values(),
        state,
        records.at(0),
        Leader(state="Held", holder="a", message="a holds the Lease."),
        (),
    )
    text = status_text(report, new_console())

    rows = [line.split() for line in text.plain.splitlines() if "each) in domain" in line]
    assert [(row[3], row[-1]) for row in rows] == [("1/1", '""'), ("0/1", "a")]


def test_plan_shows_what_turning_per_on_does_to_each_group():
    world = converged(fixed(3))
    spec = records.config(zoned(fixed(2))).spec

    (report,) = forecast({("buffers", "buffer"): spec}, world.state(), records.at(0))

    assert [(g.domain, g.current, g.delete, g.create, g.settles_at) for g in report.groups] == [
        (None, 3, 3, 0, 0),
        *((zone, 0, 0, 2, 2) for zone in "abc"),
    ]
