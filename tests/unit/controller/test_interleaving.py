"""No order of edits, lost replies, late events and leader changes passes a cap."""

import random
from asyncio import sleep
from collections import Counter

import pytest

from bufferop.kube.errors import TransportError
from tests.support import specs
from tests.support.api_server import api_error
from tests.support.virtual_cluster import on_virtual_cluster, until

PODS, MILLICORES = 10, 14_000
CAPS = {"max_placeholders": PODS, "max_requests": (("cpu", MILLICORES),)}


class Scene:
    def __init__(self, cluster, dice):
        self.cluster, self.api, self.dice = cluster, cluster.api, dice
        self.configs, self.deleted, self.violations = [], [], []
        self.most = Counter()
        """By config: the largest size that the operator may still believe in."""
        self.api.observers.append(self.check)

    def check(self, event, resource, manifest):
        """After every write to the store, so a surplus that lasts a millisecond is seen too."""
        if (event, resource) == ("ADDED", "pods"):
            pods, owner = self.cluster.pods, manifest["metadata"]["ownerReferences"][0]["uid"]
            own, cpu = [p for p in pods if p.owner_uid == owner], [p.requests["cpu"] for p in pods]
            if len(pods) > PODS or sum(cpu) > MILLICORES or len(own) > self.most[owner]:
                self.violations.append((len(pods), sum(cpu), len(own), self.most[owner]))

    def spec(self):
        shape = {"cpu": self.dice.choice("12")}
        return specs.fixed(self.dice.randint(0, 7), shape, control=specs.NO_COOLDOWN)

    def number_of(self, config):
        return self.api.get("bufferconfigs", config.uid)["spec"]["bufferPods"]["number"]

    async def add(self):
        # Names fall, so within one second each new config counts as the oldest.
        name = f"config-{999 - len(self.configs) - len(self.deleted)}"
        self.configs.append(config := self.cluster.add_config(self.spec(), name))
        self.most[config.uid] = self.number_of(config)

    async def edit(self):
        config, broken = self.dice.choice(self.configs), self.dice.random() < 0.2
        config.edit(self.spec() | {"suspend": self.dice.random() < 0.15})
        config.edit({"placeholderPod": {"priorityClassName": "typo" if broken else None}})
        self.most[config.uid] = max(self.most[config.uid], self.number_of(config))

    async def delete(self):
        if len(self.configs) > 3:
            self.deleted.append(self.configs.pop(self.dice.randrange(len(self.configs))))
            self.deleted[-1].delete()

    async def lose_a_pod(self):
        if pods := self.cluster.pods:
            self.cluster.delete_pod(self.dice.choice(pods))

    async def lose_replies(self):
        async def answer(request, serve):
            if self.dice.random() < 0.7:
                serve()
            await sleep(self.dice.choice([0, 2, 60]))
            raise TransportError("lost the connection")

        call = self.dice.choice(["create pods"] * 2 + ["delete pods", "patch bufferconfigs"])
        self.api.inject(call, answer, times=self.dice.randint(1, 3))

    async def delay_requests(self):
        async def answer(request, serve):
            await sleep(self.dice.uniform(0, 2.5))
            return serve()

        self.api.inject(self.dice.choice(["create pods", "dry-run pods"]), answer, times=4)

    async def refuse_deletes(self):
        async def answer(request, serve):
            raise api_error(403, "denied by a policy")

        self.api.inject("delete pods", answer, times=5)

    async def hold_events_back(self):
        self.api.stall_watch(self.dice.choice(["pods", "pods", "bufferconfigs"]))

    async def change_leader(self):
        await self.cluster.start_controller(**CAPS)

    async def heal(self):
        self.api.heal()
        for pod in (pod for config in self.deleted for pod in config.pods):
            self.cluster.delete_pod(pod)

    async def settle(self):
        await self.heal()
        await sleep(3)
        for config in self.configs:
            self.most[config.uid] = self.number_of(config)


@pytest.mark.parametrize("seed", range(12))
@on_virtual_cluster
async def test_no_cap_is_passed_and_no_surplus_pod_is_created(cluster, seed):
    scene = Scene(cluster, dice := random.Random(seed))
    cluster.add_node()
    await cluster.start_controller(**CAPS)
    for _ in range(3):
        await scene.add()
    steps = [scene.edit, scene.lose_a_pod] * 4 + [scene.add, scene.delete, scene.change_leader]
    steps += [scene.lose_replies, scene.delay_requests, scene.refuse_deletes]
    steps += [scene.hold_events_back, scene.heal, scene.settle]

    for _ in range(120):
        await dice.choice(steps)()
        await sleep(dice.choice([0, 0.004, 0.012, 0.03, 0.2, 1.5]))
        assert scene.violations == []

    await scene.heal()
    for config in scene.configs:
        config.edit(specs.fixed(7, {"cpu": "1"}) | {"suspend": False})
        config.edit({"placeholderPod": {"priorityClassName": None}})
        scene.most[config.uid] = 7
    await sleep(40)
    await scene.heal()
    await until(lambda: sorted(each.running for each in scene.configs)[-2:] == [3, 7], within=120)
    assert (scene.violations, cluster.count("create pods") > 20) == ([], True)
