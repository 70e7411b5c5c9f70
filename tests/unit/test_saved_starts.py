"""Which starts a buffer saved, from where the pods land."""

import random
from asyncio import sleep
from collections import Counter

import pytest
from msgspec.structs import replace

from bufferop.adaptive.starts import Start
from bufferop.cluster.node import Taint
from bufferop.cluster.pod import Role
from bufferop.cluster.snapshot import Snapshot
from bufferop.controllers.starts.held_room import HELD_SECONDS, HeldRoom
from bufferop.controllers.starts.saved_starts import SavedStarts
from tests.support.records import node, workload
from tests.support.virtual_time import on_virtual_time


def placeholder(on, cpu, owner="a", role=Role.BUFFER):
    return replace(workload(on, cpu=str(cpu)), role=role, owner_uid=owner)


def anchor(on):
    return placeholder(on, 0, role=Role.ANCHOR)


class Scene:
    def __init__(self, nodes, *pods, virtual=()):
        self.snapshot = Snapshot()
        for each in nodes:
            self.snapshot.change_node(None, each)
        for pod in pods:
            self.snapshot.change_pod(None, pod)
        self.room = HeldRoom()
        self.room.follow("uid", virtual)
        self._saved = SavedStarts(self.snapshot, self.room)

    def preempt(self, victim):
        self.snapshot.change_pod(victim, None)
        self.room.vacated(victim, self.snapshot.info(victim.node))

    def land(self, on, cpu=1, refused=False, waited=False):
        self.snapshot.change_pod(None, pod := workload(on, cpu=str(cpu)))
        return self._saved.saved_by(Start(pod, 0, waited, None), was_refused=refused)


@on_virtual_time
async def test_one_large_placeholder_saves_every_pod_that_its_room_takes():
    scene = Scene([node("n", 3)], large := placeholder("n", 3))
    scene.preempt(large)
    assert [scene.land("n", refused=True), scene.land("n"), scene.land("n")] == ["a"] * 3


@on_virtual_time
async def test_a_pod_that_preempts_two_configs_goes_to_the_one_that_gave_more():
    victims = placeholder("n", 1, "a"), placeholder("n", 3, "b")
    scene = Scene([node("n", 4)], *victims)
    for each in victims:
        scene.preempt(each)
    assert scene.land("n", 4, refused=True) == "b"


@on_virtual_time
async def test_free_room_beside_vacated_room_is_not_the_buffers():
    scene = Scene([node("n", 2)], victim := placeholder("n", 1))
    scene.preempt(victim)
    assert [scene.land("n"), scene.land("n", refused=True)] == [None, "a"]


@on_virtual_time
async def test_a_placeholder_that_was_in_the_way_with_room_to_spare_saves_one_start():
    scene = Scene([node("n", 8)], victim := placeholder("n", 1))
    scene.preempt(victim)
    assert [scene.land("n", refused=True), scene.land("n", refused=True)] == ["a", None]


@on_virtual_time
async def test_a_pod_that_waited_anyway_is_not_saved():
    scene = Scene([node("n", 1)], victim := placeholder("n", 1))
    scene.preempt(victim)
    assert scene.land("n", refused=True, waited=True) is None


@on_virtual_time
async def test_vacated_room_is_the_buffers_until_a_node_would_have_come():
    scene = Scene([node("n", 2)], victim := placeholder("n", 2))
    scene.preempt(victim)
    assert scene.land("n", refused=True) == "a"
    await sleep(HELD_SECONDS + 1)
    assert scene.land("n") is None


@on_virtual_time
async def test_room_that_a_replacement_took_back_is_not_counted_again():
    scene = Scene([node("n", 2)], victim := placeholder("n", 1), ending := workload("n"))
    scene.preempt(victim)
    scene.snapshot.change_pod(None, successor := placeholder("n", 1))
    scene.room.refilled(successor)
    scene.snapshot.change_pod(ending, None)
    assert scene.land("n") is None


@pytest.mark.parametrize(("taints", "saved"), [((), None), ((Taint("gpu", "NoSchedule"),), "a")])
@on_virtual_time
async def test_a_spare_node_saves_only_a_pod_that_could_not_have_gone_elsewhere(taints, saved):
    scene = Scene([node("spare"), node("other", taints=taints)], anchor("spare"))
    assert scene.land("spare") == saved


@on_virtual_time
async def test_a_preempted_anchor_leaves_its_whole_node():
    scene = Scene([node("n", 3)], victim := anchor("n"))
    scene.preempt(victim)
    assert [scene.land("n", refused=True), scene.land("n"), scene.land("n")] == ["a"] * 3


@on_virtual_time
async def test_virtual_pods_save_the_starts_that_need_their_room():
    scene = Scene([node("n", 3)], virtual=[placeholder("n", 2)])
    assert [scene.land("n") for _ in range(3)] == [None, "a", "a"]


@pytest.mark.parametrize("seed", range(30))
@on_virtual_time
async def test_the_saved_are_those_beyond_the_gaps_in_whichever_order_pods_land(seed):
    draw = random.Random(seed)
    gaps = {f"busy-{index}": draw.randrange(4) for index in range(3)}
    spares = {f"spare-{index}": 8 for index in range(draw.randint(1, 2))}
    pods = [workload(name, cpu=str(8 - gap)) for name, gap in gaps.items()]
    scene = Scene([node(name, 8) for name in gaps | spares], *pods, *map(anchor, spares))
    places = list(Counter(gaps | spares).elements())
    landings = draw.sample(places, draw.randint(1, len(places)))

    saved = 0
    for name in landings:
        saved += scene.land(name) is not None
        await sleep(draw.choice((0, 0, 6)))

    assert saved == max(0, len(landings) - sum(gaps.values()))
