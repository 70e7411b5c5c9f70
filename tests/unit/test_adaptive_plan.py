"""An adaptive buffer in a plan, in status and in a replay."""

import pytest
from msgspec.structs import replace

from bufferop.adaptive.stored import read_history
from bufferop.api.spec import Spec
from bufferop.cluster.pod import Role
from bufferop.cluster.well_known import SHAPE_LABEL
from bufferop.planning.key import BUFFER_PODS
from bufferop.simulation.autoscaler import Pool
from bufferop.simulation.examples import example
from bufferop.simulation.replay import Scenario, replay
from bufferop.simulation.trace import Trace
from bufferop.status.events import events_between
from tests.support import records, specs
from tests.support.learning import DAY, START, adaptive, cores, history_of
from tests.support.world import World

GPU = {"a.b/gpu": 1}


def shapeless(**fields):
    return {"bufferPods": {"strategy": "adaptive", **fields}}


def recalled(spec):
    """Pods with and without a GPU run already, and came in bursts."""
    node = records.node("a", 900)
    world = World(spec, replace(node, allocatable=node.allocatable | {"a.b/gpu": 99}))
    for index in range(50):
        requests, created = (
            cores(1) if index % 5 else cores(8, **GPU),
            records.at(-600 * (index // 10)),
        )
        world.put(replace(records.workload("a"), requests=requests, created=created))
    world.converge()
    return world


def test_the_running_pods_give_it_shapes_and_sizes_at_once():
    world = recalled(shapeless())
    assert [each.requests for each in world.status.adaptive.shapes] == [
        {"cpu": "1"},
        {"a.b/gpu": "1", "cpu": "8"},
    ]
    assert [(each.shape, each.ready > 1) for each in world.status.groups] == [
        (None, True),
        (2, True),
    ]
    kinds = {
        (pod.labels.get(SHAPE_LABEL), pod.requests["cpu"]) for pod in world.having(Role.BUFFER)
    }
    assert kinds == {(None, 1000), ("2", 8000)}


def test_max_and_limits_are_for_all_shapes_together():
    assert len(recalled(shapeless(max=5)).having(Role.BUFFER)) == 5
    pods = recalled(shapeless(limits={"cpu": "20"})).having(Role.BUFFER)
    assert 12 < sum(pod.requests["cpu"] for pod in pods) / 1000 <= 20


def test_a_given_shape_is_kept_and_status_names_a_better_one():
    world = recalled(specs.computed("adaptive", {}, {"cpu": "100m"}, cap=3))
    assert {pod.requests["cpu"] for pod in world.having(Role.BUFFER)} == {100}
    assert (world.status.adaptive.shapes, world.status.adaptive.better_shape) == (
        None,
        {"cpu": "1"},
    )


def test_with_no_shape_and_no_pod_it_is_valid_and_has_no_buffer_pods():
    _, status = planned(shapeless(number=2))
    assert (status.condition("Valid").status, status.groups[0].wanted) == ("True", 0)


def planned(spec, history=None, stored=None):
    world = World(spec, records.node("a", 64))
    world.seconds = 10 * 600
    if stored is not None:
        status = world.plan().status
        world.status = status.model_copy(
            update={"adaptive": status.adaptive.model_copy(update={"history": stored})}
        )
    before = world.status
    return before, world.plan(histories={BUFFER_PODS: history} if history else {}).status


@pytest.mark.parametrize(("bounds", "size"), [({"number": 90}, 90), ({"cap": 5}, 5)])
def test_the_size_stays_between_number_and_max(bounds, size):
    _, status = planned(adaptive(**bounds), history_of([8] * 10)[0])
    assert (status.groups[0].wanted, status.adaptive.learning, status.adaptive.starts) == (
        size,
        True,
        10,
    )


def test_with_no_history_it_starts_from_one_and_says_that_it_is_learning():
    _, status = planned(adaptive())
    assert (
        status.groups[0].wanted,
        status.adaptive.learning,
        status.adaptive.achieved_percent,
    ) == (1, True, None)


def test_a_rise_does_not_wait_for_the_cooldown_but_a_fall_does():
    world = World(adaptive() | {"control": {}}, records.node("a", 64))
    world.seconds = 10 * 600
    assert world.plan().status.groups[0].target == 1
    (risen,) = world.plan(histories={BUFFER_PODS: history_of([8] * 10)[0]}).status.groups
    assert risen.target == risen.wanted >= 8
    (falling,) = world.plan(histories={BUFFER_PODS: history_of([1] * 10)[0]}).status.groups
    assert falling.wanted < falling.target == risen.target


def test_a_plan_with_no_operator_goes_by_the_stored_history():
    _, status = planned(adaptive(), stored=history_of([8] * 10)[0].text())
    assert status.groups[0].wanted >= 8


@pytest.mark.parametrize("stored", ["", "{", "[" * 5000, '{"version": 1}'])
def test_a_damaged_history_is_replaced_with_a_warning(stored):
    before, after = planned(adaptive(), stored=stored)
    assert [
        (each.reason.name, each.reason.severity == "warning")
        for each in events_between(before, after)
    ] == [("HistoryDiscarded", True)]
    assert read_history(after.adaptive.history).starts == 0


@pytest.mark.parametrize("edit", [{"suspend": True}, {"typo": 1}])
def test_a_history_outlasts(edit):
    world = World(adaptive())
    world.plan(histories={BUFFER_PODS: history_of([8] * 10)[0]})
    for spec in (adaptive() | edit, adaptive()):
        world.edit(spec)
        assert world.plan().status.adaptive.starts == 10


def test_a_goal_that_stays_out_of_reach_is_reported():
    history, _ = history_of([0] * 200, every=1)
    history.waited, history.since = history.instant, START - 2 * DAY
    assert planned(adaptive(), history)[1].condition("Effective").reason == "GoalMissed"


def three_days_of(name, spec):
    trace = Trace([pod for pod in example(name).pods if (pod.deleted or 0) < 3 * DAY])
    pool = Pool("general", {"cpu": "16", "memory": "64Gi"})
    return replay(Scenario(trace, pool, 180, DAY), Spec.model_validate(spec))


def test_it_meets_its_goal_with_no_shape_given():
    spec = shapeless() | {"control": {"scaleUpCooldown": 0}}
    assert 93 <= three_days_of("daily", spec).instant_percent < 99


def test_an_hourly_job_starts_at_once_for_a_part_of_the_room():
    played = three_days_of("hourly", shapeless())
    assert played.instant_percent > 94
    assert played.buffer_core_hours < 2 / 3 * 40 * 48
