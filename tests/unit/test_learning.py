"""What the learner takes from the pods that start, and what it leaves out."""

import itertools

import pytest
from msgspec.structs import replace

from bufferop.adaptive.history import History
from bufferop.adaptive.learner import Learner
from bufferop.adaptive.needs import Rises
from bufferop.adaptive.starts import StartTracker
from bufferop.cluster.placement import Placement
from bufferop.cluster.pod import Role
from bufferop.cluster.scope import Scope
from bufferop.planning.key import BUFFER_PODS
from bufferop.planning.sizing.estimates import learned_buffers
from tests.support import records, specs
from tests.support.learning import HOUR, SHAPE, START, adaptive
from tests.support.world import World

FULL = "0/2 nodes are available: 2 Insufficient cpu."


class Scene:
    """A full node with a buffer of two on a second, and a learner that sees every change."""

    def __init__(self, spec=None):
        self.world = world = World(
            spec or adaptive(number=2), records.node("a", 8), records.node("b", 2)
        )
        world.put(*(records.workload("a") for _ in range(8)))
        world.converge()
        groups = world.memory().groups
        buffer = learned_buffers(world.config, groups)[BUFFER_PODS]
        self.learner = Learner(buffer, History.new(SHAPE), world.snapshot)
        self.history, self.needs = self.learner.history, []
        (self.demand,) = self.history.demands
        rises = self.learner._recent_of(self.demand).rises
        came = rises.came
        rises.came = lambda *pod: self.needs.append(came(*pod)) or self.needs[-1]
        self.watch, self.now, self._names = StartTracker(), START, itertools.count()
        for node in world.snapshot.nodes.values():
            self.watch.node_changed(None, node, START - 1)

    def pod(self, old, new):
        self.world.put(new) if new else self.world.remove(old)
        self.learner.pod_changed(old, new, self.watch.pod_changed(old, new, self.now), self.now)
        return new

    def node(self, old, new):
        self.world.snapshot.change_node(old, new)
        self.watch.node_changed(old, new, self.now)
        self.learner.node_changed(old, new, self.now)

    def refused(self, count, **fields):
        return [
            self.pod(
                None,
                replace(
                    records.workload(), **{"unschedulable": True, "status_message": FULL} | fields
                ),
            )
            for _ in range(count)
        ]

    def bind(self, pods, node):
        for pod in pods:
            self.pod(pod, replace(pod, node=node, unschedulable=False))

    def burst(self, count, node_takes=200, **fields):
        """Two preempt, and the others wait for a node."""
        pods = self.refused(count, **fields)
        for pod, victim in zip(pods, self.world.having(Role.BUFFER), strict=False):
            self.pod(victim, None)
            self.bind([pod], victim.node)
            pods = pods[1:]
        self.now += node_takes
        self.node(None, new := records.node(f"new-{next(self._names)}", 64))
        self.bind(pods, new.name)


def test_each_pod_of_a_burst_needs_one_more_and_the_node_is_timed():
    scene = Scene()
    scene.burst(6)
    assert scene.needs == [1, 2, 3, 4, 5, 6]
    assert (scene.demand.node_seconds, round(scene.history.instant)) == (200, 2)
    # At most three times the burst, rounded up to a step.
    assert 6 <= scene.history.estimate(95, scene.now).figure <= 23


def test_the_needs_are_the_same_when_nothing_is_preempted():
    scene = Scene()
    scene.bind([scene.pod(None, records.workload()) for _ in range(6)], "a")
    assert scene.needs == [1, 2, 3, 4, 5, 6]


def test_a_need_is_the_rise_within_a_node_time():
    rises = Rises()
    assert [rises.came(2, time, 180) for time in (0, 100, 200, 105)] == [2, 4, 4, 6]


@pytest.mark.parametrize(("later", "needs"), [(10, [0, 1]), (700, [0, 1]), (900, [2, 4])])
def test_room_that_a_pod_has_left_is_there_until_the_autoscaler_takes_it(later, needs):
    rises = Rises()
    rises.came(3, 0, 180)
    rises.went(3, 1000)
    assert [rises.came(2, 1000 + later, 180) for _ in range(2)] == needs


@pytest.mark.parametrize(
    "fields",
    [
        {"requests": {"cpu": 99_000}},
        {"placement": Placement(Scope.of({"nodeSelector": {"a": "b"}}))},
        {},
        {"requests": {"cpu": 4000}, "status_message": 'persistentvolumeclaim "x" not found'},
    ],
    ids=["too large", "no such node", "room was there, so something else was missing", "no volume"],
)
def test_pods_that_can_never_be_scheduled_teach_nothing(fields):
    scene = Scene()
    pods = scene.refused(50, **fields)
    scene.now += 100
    for pod in pods:
        scene.pod(pod, None)
    assert scene.history == History.new(SHAPE)


def test_a_pod_that_lacked_only_room_and_gave_up_has_missed():
    scene = Scene()
    (pod,) = scene.refused(1, requests={"cpu": 4000})
    scene.now += 100
    scene.pod(pod, None)
    assert (scene.history.waited, scene.needs) == (1, [4])


def test_an_outage_counts_against_the_share_but_teaches_no_size_and_no_node_time():
    scene = Scene()
    early = scene.refused(20)
    scene.now += 2 * HOUR
    late = scene.refused(20)
    scene.now += 100
    scene.node(None, records.node("new", 64))
    scene.bind(early + late, "new")
    assert (scene.history.waited, scene.needs) == (40, [])
    assert max(scene.demand.node_times, default=0) < 900


def test_the_successors_of_a_lost_nodes_pods_teach_nothing():
    scene = Scene()
    lost = scene.world.snapshot.nodes["a"]
    scene.node(lost, replace(lost, usable=False))
    scene.now += 300
    scene.burst(8)
    assert (scene.history.starts, scene.needs) == (8, [])


@pytest.mark.parametrize(
    ("spec", "fields"),
    [
        (specs.with_pods(adaptive(number=2), podSelector={"matchLabels": {"a": "b"}}), {}),
        (None, {"priority": -10}),
    ],
)
def test_pods_that_the_buffer_is_not_for_are_not_counted(spec, fields):
    scene = Scene(spec)
    scene.burst(6, **fields)
    assert scene.history.starts == 0
