"""Choosing the placeholders that give way."""

from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from bufferop.cluster.anti_affinity import AntiAffinityTerm
from bufferop.cluster.placement import Placement
from bufferop.cluster.pod import Role
from bufferop.cluster.selectors import selector_of
from bufferop.controllers.preemption.claims import claim_for
from bufferop.planning.key import BUFFER_PODS
from tests.support import specs
from tests.support.records import node, workload
from tests.support.world import World


def waiting(world, **requests):
    pod = replace(workload(**requests), unschedulable=True, placement=Placement(preempts=False))
    world.put(pod)
    return pod


def claim(world, pod, *others):
    willing = [each for each in world.pods.values() if each.is_placeholder]
    return claim_for(pod, willing, others, world.snapshot)


SIZES = st.tuples(st.integers(1, 4), st.integers(1, 4))


@given(st.lists(SIZES, min_size=1, max_size=6), st.tuples(st.integers(1, 12), st.integers(1, 12)))
def test_the_fewest_placeholders_that_let_a_pod_fit_go(shapes, asked):
    cpu, memory = map(sum, zip(*shapes, strict=True))
    world = World(
        specs.fixed(0),
        replace(node("a"), allocatable={"cpu": 1000 * cpu, "memory": memory, "pods": 99}),
    )
    world.put(
        *(
            replace(workload("a", cpu=c, memory=m), role=Role.BUFFER, priority=-10)
            for c, m in shapes
        )
    )

    found = claim(world, waiting(world, cpu=asked[0], memory=asked[1]))

    def is_enough(freed):
        return all(sum(each[axis] for each in freed) >= asked[axis] for axis in (0, 1))

    counts = [n for n in range(len(shapes) + 1) if any(map(is_enough, combinations(shapes, n)))]
    assert (found and len(found.victims)) == min(counts, default=None)
    assert not found or is_enough(
        [(v.requests["cpu"] / 1000, v.requests["memory"]) for v in found.victims]
    )


def full(spec, *nodes):
    world = World(spec, *nodes)
    world.converge()
    return world


def test_scraps_on_several_nodes_do_not_add_up():
    world = full(specs.fixed(5, {"cpu": "150m"}), *(node(name, 1) for name in "abcde"))
    world.put(*(workload(name, cpu="850m") for name in "abcde"))
    assert claim(world, waiting(world, cpu="200m")) is None


def test_a_pod_that_does_not_outrank_placeholders_gets_nothing():
    world = full(specs.fixed(2), node("a", 2))
    assert claim(world, replace(waiting(world), priority=-10)) is None


def test_a_node_that_seems_to_have_room_means_an_obstacle_that_we_cannot_see():
    world = full(specs.fixed(2), node("a", 2))
    world.snapshot.change_node(None, node("b"))
    assert claim(world, waiting(world)) is None


def test_a_spare_anchor_gives_way_to_a_pod_that_it_repels():
    world = full(specs.anchors(count=specs.absolute(1)), node("a"))
    assert list(claim(world, waiting(world)).victims) == world.having(Role.ANCHOR)


def test_room_that_was_promised_is_not_promised_again_and_what_is_left_of_it_is_used():
    world = full(specs.fixed(2, {"cpu": 2}), node("a", 4))
    claims = []
    for _ in range(5):
        claims += filter(None, [claim(world, waiting(world, cpu=1), *claims)])
    assert [len(each.victims) for each in claims] == [1, 0, 1, 0]


def test_the_places_of_pods_that_gave_way_stay_empty():
    world = full(specs.fixed(3), node("a", 3))
    victims = claim(world, waiting(world, cpu=2)).victims

    assert {pod.uid for pod in world.plan(vacated=victims).leftovers} == {
        pod.uid for pod in victims
    }
    world.remove(*victims)
    assert not world.plan(vacated=victims).has_writes
    assert world.plan().groups[BUFFER_PODS].writes.create == (None, None)


def test_only_pending_placeholders_that_could_take_the_room_go_too():
    world = full(specs.fixed(3), node("a", 2))
    (rival,) = (pod for pod in world.pods.values() if not pod.node)
    world.put(replace(rival, uid="large", requests={"cpu": 2000, "pods": 1}))

    pending, running = claim(world, waiting(world, cpu=1)).victims

    assert (pending, running.node) == (rival, "a")


def test_a_pods_anti_affinity_keeps_it_only_from_pods_of_its_own_namespace():
    term = AntiAffinityTerm(
        "kubernetes.io/hostname", selector_of({"pod-template-hash": "x"}), (), None
    )
    for namespace, gets_room in (("apps", False), ("other", True)):
        world = full(specs.fixed(1), node("a", 2))
        world.put(replace(workload("a"), namespace=namespace))
        pod = replace(waiting(world), placement=Placement(anti_affinity=(term,)))
        assert bool(claim(world, pod)) is gets_room
