"""Which pods a plan creates and deletes, and what its status says."""

import pytest
from msgspec.structs import replace

from bufferop.api.status import Status
from bufferop.cluster import well_known
from bufferop.cluster.pod import Role
from bufferop.planning.key import BUFFER_PODS, HOLD_ANCHORS, spare_anchors
from bufferop.planning.policy import Policy
from bufferop.status.events import events_between
from tests.support import specs
from tests.support.records import node, placeholder, workload
from tests.support.world import World


def fixed(number, **pod):
    return specs.fixed(number, control=specs.NO_COOLDOWN, **pod)


def pod_of(world, group=BUFFER_PODS, **fields):
    template = world.memory().groups[group].template
    return placeholder(template, **{"running": bool(fields.get("node"))} | fields)


def step(world, group=BUFFER_PODS, **context):
    return world.plan(**context).groups[group].writes


def test_surplus_goes_unscheduled_then_not_running_then_outdated_then_by_emptiest_node():
    world = World(fixed(0), node("busy"), node("two"), node("one"))
    expected = [
        pod_of(world),
        pod_of(world, node="busy", running=False),
        pod_of(world, node="busy", template_hash="old"),
        pod_of(world, node="one"),
        pod_of(world, node="two", name="a"),
        pod_of(world, node="two", name="b"),
        pod_of(world, node="busy"),
    ]
    world.put(workload("busy"), *reversed(expected))

    assert list(step(world).delete) == expected


def test_writes_in_flight_are_not_made_again():
    world = World(fixed(3), node("a"))
    world.put(seen := pod_of(world, node="a"), pod_of(world, node="a"))

    assert step(world, created=[pod_of(world)]).create == ()
    assert step(world, created=[pod_of(world)], deleted={seen.uid}).create == (None,)


def test_a_terminating_pod_is_replaced_and_not_deleted_again():
    world = World(fixed(1), node("a"))
    world.put(pod_of(world, node="a", terminating=True))

    assert (step(world).create, step(world).delete) == ((None,), ())


@pytest.mark.parametrize("stranger", [{"owner_uid": "another"}, {"namespace": "elsewhere"}])
def test_ownership_is_by_uid_within_the_namespace(stranger):
    world = World(fixed(0), node("a"))
    world.put(pod_of(world, node="a", **stranger))

    assert not world.plan().has_writes


def test_a_stale_view_creates_but_deletes_nothing():
    world = World(fixed(2) | {"nodeBuffer": {"hold": True}}, node("a"))
    world.put(pod_of(world, node="gone"), pod_of(world, HOLD_ANCHORS, node="a"))
    world.edit(fixed(2))

    planned = world.plan(stale=True)

    assert planned.groups[BUFFER_PODS].writes.create == (None,)
    assert [*planned.groups[BUFFER_PODS].writes.replace, *planned.leftovers] == []
    assert len(world.plan().leftovers) == len(step(world).replace) == 1


@pytest.mark.parametrize(("size", "share"), [(1, 1), (10, 1), (11, 2), (40, 4)])
def test_a_roll_takes_a_tenth_and_waits_for_the_new_pods(size, share):
    world = World(fixed(size), node("a", cpu=64))
    world.converge()
    world.edit(fixed(size, nodeSelector={"ty": "po"}))

    assert (len(step(world).delete), step(world).create) == (share, ())
    world.converge()
    assert world.status.groups[0].ready == size - share


def test_a_roll_waits_while_creates_are_refused():
    world = World(fixed(20), node("a", cpu=64))
    world.converge()
    world.edit(fixed(20, image="denied"))
    world.remove(*step(world).delete)

    assert (step(world).delete, step(world).create) == ((), (None, None))


def test_outdated_pods_that_do_not_run_go_at_once():
    world = World(fixed(30), node("a", cpu=10))
    world.converge()
    world.edit(fixed(30, image="new"))

    assert [pod.node for pod in step(world).delete] == [""] * 20


def test_a_second_hold_anchor_on_a_node_goes():
    world = World(specs.anchors(hold=True), node("a"), node("b"))
    world.put(
        pod_of(world, HOLD_ANCHORS, node="a"), twin := pod_of(world, HOLD_ANCHORS, tied_to="a")
    )

    assert (step(world, HOLD_ANCHORS).delete, step(world, HOLD_ANCHORS).create) == (
        (twin,),
        (world.snapshot.nodes["b"],),
    )


def test_a_hold_selector_that_matches_nothing_keeps_the_anchors_and_says_so():
    world = World(specs.anchors(hold=True), node("a", labels={"tier": "web"}), node("b"))
    world.converge()

    world.edit(specs.anchors(hold=True, pod={"nodeSelector": {"tier": "wbe"}}))
    assert not world.reconcile()
    assert "admit no node" in world.status.condition("Effective").message

    world.edit(specs.anchors(hold=True, pod={"nodeSelector": {"tier": "web"}}))
    world.converge()
    assert [pod.node for pod in world.pods.values()] == ["a"]


def test_another_implementations_anchor_joins_the_pool_of_its_node():
    spec = specs.anchors(nodePools=[specs.pool(name, specs.absolute(1)) for name in "xy"])
    world = World(spec, node("a", labels={"node-pool": "x"}))
    theirs = pod_of(world, spare_anchors("x"), node="a", template_hash="")
    world.put(replace(theirs, labels={well_known.TYPE_LABEL: well_known.NODE_ANCHOR}))

    _, x, y = world.plan().status.groups

    assert (x.current, x.outdated, y.current) == (1, 1, 0)


def test_an_invalid_config_keeps_its_pods_and_its_cooldowns():
    world = World(specs.fixed(2), node("a"))
    world.converge()
    before = world.status.groups

    world.edit({"bufferPods": {"number": -1}})
    assert not world.reconcile()
    assert world.status.groups == before

    world.edit(specs.fixed(5))
    world.converge()
    assert len(world.having(Role.BUFFER)) == 2


def test_a_class_matters_only_to_groups_that_can_have_pods():
    world = World(specs.anchors(hold=True, pod={"bufferPod": {"priorityClassName": "missing"}}))
    assert world.plan().status.condition("Valid").status == "True"


@pytest.mark.parametrize(
    "change",
    [{"image": "not-allowed"}, {"priorityClassName": "high"}, {"resources": None}],
    ids=str,
)
def test_a_group_set_to_zero_never_renders_a_template_that_would_be_refused(change):
    world = World(specs.fixed(3), node("a"))
    world.add_class("high", 1000)
    world.converge()
    world.remove(world.having(Role.BUFFER)[0])

    world.edit(specs.fixed(0, **change))

    assert not world.plan(policy=Policy(allowed_images=())).has_writes
    world.seconds = 600
    assert len(step(world, policy=Policy(allowed_images=())).delete) == 2


def test_a_group_set_to_zero_keeps_its_pods_through_the_cooldown_and_replaces_none():
    world = World(specs.fixed(3), node("a"))
    world.converge()
    world.edit(specs.fixed(0))
    world.remove(world.having(Role.BUFFER)[0])
    assert not world.plan().has_writes
    assert len(world.having(Role.BUFFER)) == 2


@pytest.mark.parametrize(
    "spec",
    [
        lambda **pod: specs.auto(50, **pod),
        lambda **pod: specs.anchors(count=specs.percentage(100), pod=pod),
    ],
    ids=["auto", "percentage"],
)
def test_a_selector_typo_does_not_drain_a_computed_group(spec):
    world = World(spec(), *(node(f"n{index}") for index in range(20)))
    world.put(*(workload(f"n{index}") for index in range(10)))
    world.converge()

    world.edit(spec(nodeSelector={"ty": "po"}))
    world.seconds = 10**6
    world.converge()

    assert sum(group.ready for group in world.status.groups) == 10
    assert "admit no node" in world.status.condition("Effective").message


def test_pods_are_rolled_when_their_class_is_made_anew_with_another_value():
    world = World(fixed(2, priorityClassName="mine"), node("a"))
    world.add_class("mine", -100)
    world.converge()

    world.seconds = 60
    world.add_class("mine", -10)
    world.converge()

    assert [pod.priority for pod in world.pods.values()] == [-10, -10]


def test_a_node_with_no_free_slot_does_not_hold_up_the_roll_of_hold_anchors():
    full = replace(node("full"), allocatable={"cpu": 1000, "memory": 1, "pods": 1})
    world = World(specs.anchors(hold=True), full, node("a"), node("b"))
    world.put(workload("full"))
    world.converge()

    world.edit(specs.anchors(hold=True, pod={"image": "new"}))
    world.converge()

    assert world.status.groups[1].outdated is None
    world.put(
        *(
            replace(pod, status_message="Too many pods")
            for pod in world.pods.values()
            if not pod.node
        )
    )
    assert "Its node, full," in world.plan().status.condition("Ready").message


def test_a_stale_view_says_what_waits_for_it_and_still_replaces_finished_pods():
    world = World(fixed(2), node("a"))
    world.put(failed := pod_of(world, node="a", finished=True), pod_of(world, node="a"))
    assert step(world, stale=True).replace == (failed,)
    assert world.status.condition("CoolingDown").status == "False"

    world.edit(fixed(1))
    world.plan(stale=True)

    assert world.status.condition("CoolingDown").reason == "WatchInterrupted"


def test_a_config_that_is_invalid_from_the_start_still_counts_its_pods():
    world = World(fixed(1, priorityClassName="missing"), node("a"))
    world.put(pod_of(world, node="a"))
    assert world.plan().status.replicas == 1


def test_memory_in_millibytes_is_a_warning_and_under_auto_an_error():
    shape = {"cpu": 1, "memory": "128m"}
    warned = World(specs.fixed(1, shape)).plan().status.condition("Effective")
    refused = World(specs.auto(20, shape)).plan().status.condition("Valid")

    assert (warned.reason, refused.reason) == ("TinyMemoryRequest", "InvalidSpec")
    assert all("as in 128Mi" in each.message for each in (warned, refused))


def test_a_class_below_the_cutoff_runs_but_is_not_effective():
    world = World(fixed(1, priorityClassName="tutorial"), node("a"))
    world.add_class("tutorial", -1000)

    assert step(world).create == (None,)
    assert world.status.condition("Effective").reason == "PriorityBelowCutoff"
    world.plan(policy=Policy(priority_cutoff=-1000))
    assert world.status.condition("Effective").status == "True"


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (specs.auto() | {"nodeBuffer": {"strategy": "node-only"}}, "auto is off under"),
        (fixed(0) | {"bufferPods": {"number": 0, "auto": {}}}, "bufferPods.auto has no effect"),
        (specs.anchors(strategy="resource-only", hold=True), "strategy is resource-only"),
        (fixed(1, nodeSelector={"a": "b"}, bufferPod={}), "drop placeholderPod.nodeSelector"),
    ],
)
def test_a_setting_without_effect_is_reported(spec, words):
    condition = World(spec).plan().status.condition("Effective")
    assert (condition.status, condition.reason) == ("False", "SettingIgnored")
    assert words in condition.message


def test_events_record_decisions_once_and_no_single_pod():
    world = World(fixed(2) | {"nodeBuffer": {"hold": True}}, node("a"))

    def events_of(change):
        before = world.status
        change()
        world.converge()
        return [decision.message for decision in events_between(before, world.status)]

    assert len(events_of(lambda: None)) == 2
    assert events_of(lambda: world.remove(world.having(Role.BUFFER)[0])) == []
    assert events_of(lambda: world.edit(fixed(3))) == [
        "Target of buffer pods: from 2 to 3. Fixed at 3.",
        "Target of hold anchors: from 1 to 0. They are switched off.",
    ]
    assert list(events_between(Status(), Status())) == []
