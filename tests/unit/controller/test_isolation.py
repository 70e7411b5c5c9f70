"""What one request, one group or one controller does holds up no other."""

from asyncio import sleep

import pytest

from bufferop.controllers.bufferconfig import reconciler
from bufferop.controllers.preemption import bursts, non_preempting, refusals
from bufferop.controllers.prepull import puller
from bufferop.controllers.starts import controller as starts
from bufferop.controllers.waits import controller as waits
from tests.support import specs
from tests.support.api_server import api_error
from tests.support.views import Role
from tests.support.virtual_cluster import burst, on_virtual_cluster, until

ANCHORS = {"nodeBuffer": {"count": specs.absolute(1)}}


async def hang(request, serve):
    await sleep(30)
    return serve()


async def replaces_at_once(cluster, config):
    def buffer_pods():
        return [pod for pod in config.pods if pod.role is Role.BUFFER]

    before = buffer_pods()
    cluster.delete_pod(before[-1])
    await until(lambda: len(buffer_pods()) == len(before), within=0.1)


@pytest.mark.parametrize(
    ("call", "edit"),
    [
        ("dry-run pods", ANCHORS),
        ("create pods", ANCHORS),
        ("create pods", {"bufferPods": {"number": 4}}),
        ("delete pods", {"bufferPods": {"number": 2}}),
        ("patch bufferconfigs", {"control": {"reconcileInterval": 31}}),
    ],
)
@on_virtual_cluster
async def test_a_replacement_waits_for_no_other_request(cluster, call, edit):
    config = await cluster.start(specs.fixed(3, control=specs.NO_COOLDOWN))
    cluster.api.inject(call, hang, times=1)
    config.edit(edit)
    await sleep(1)
    assert cluster.count(call) == 1
    if call == "delete pods":
        config.resize(3)
        await sleep(1)

    await replaces_at_once(cluster, config)


@on_virtual_cluster
async def test_a_config_under_a_cap_does_not_wait_for_an_older_ones_dry_run(cluster):
    cluster.add_node()
    await cluster.start_controller(max_placeholders=100)
    cluster.api.inject("dry-run pods", hang, times=1)
    older = cluster.add_config(specs.fixed(2), "older")
    await sleep(2)

    younger = cluster.add_config(specs.fixed(2), "younger")

    await until(lambda: younger.running == 2, within=0.5)
    assert (older.pods, older.status) == ([], {})


@on_virtual_cluster
async def test_a_share_is_used_only_once_its_last_holders_pods_are_gone(cluster):
    async def refuse(request, serve):
        raise api_error(403, "denied by a policy")

    cluster.add_node()
    await cluster.start_controller(max_placeholders=4)
    older, younger = (cluster.add_config(specs.fixed(n), name) for name, n in (("a", 0), ("b", 4)))
    await until(lambda: younger.running == 4, within=2)
    cluster.api.inject("delete pods", refuse)

    older.resize(4)
    await sleep(60)

    assert (len(older.pods), len(younger.pods)) == (0, 4)
    assert "the pods that fill --max-placeholders" in older.condition("Ready")["message"]
    cluster.api.heal()
    await until(lambda: (older.running, younger.running) == (4, 0), within=31)


@on_virtual_cluster
async def test_smaller_pods_roll_in_under_a_cap_that_the_larger_ones_fill(cluster):
    cluster.add_node()
    await cluster.start_controller(max_requests=(("cpu", 8000),))
    config = cluster.add_config(specs.fixed(4, {"cpu": "2"}, control=specs.NO_COOLDOWN))
    await until(lambda: config.running == 4, within=2)

    config.edit(specs.fixed(8, {"cpu": "1"}))

    await until(lambda: [pod.requests["cpu"] for pod in config.pods] == [1000] * 8, within=10)


@on_virtual_cluster
async def test_a_burst_delays_no_replacement_on_nodes_that_it_cannot_use(cluster):
    config = await cluster.start(specs.fixed(4), cpu=4)
    cluster.never_binds = {f"web-{index}" for index in range(6)}
    elsewhere = {"replica_set": "web", "nodeSelector": {"pool": "other"}}
    pods = [cluster.add_pod(f"web-{index}", **elsewhere) for index in range(6)]
    await sleep(0.1)
    cluster.api.update("pods", pods[0].uid, {"status": {"nominatedNodeName": "other"}})
    await sleep(0.1)

    cluster.preempt_for(cluster.add_pod("single"), config.pods[0])

    await until(lambda: cluster.count("create pods") == 1, within=0.1)


@on_virtual_cluster
async def test_a_refusal_ends_when_no_pod_is_missing(cluster):
    async def quota(request, serve):
        raise api_error(403, "exceeded quota: q")

    config = await cluster.start(specs.fixed(2, control=specs.NO_COOLDOWN))
    cluster.admit_with(quota)
    config.resize(4)
    await until(lambda: config.reason("Ready") == "CreateRefused", within=5)
    config.resize(2)
    await sleep(5)
    cluster.api.heal()

    config.edit({"placeholderPod": {"prePull": {"images": ["model:1"]}}})

    await until(lambda: any(pod.role is Role.PULL for pod in cluster.pods), within=5)


def fail(*_):
    raise ZeroDivisionError


@pytest.mark.parametrize(
    ("name", "owner", "part"),
    [
        ("bursts", bursts, "_key_if_unbound"),
        ("non-preempting", non_preempting.NonPreemptingController, "_note_outcomes"),
        ("refusals", refusals.RefusalsController, "_list_refusals"),
        ("prepull", puller, "plan_pulls"),
        ("starts", starts.StartupTimer, "pod_changed"),
        ("waits", waits.WaitsController, "_poll"),
    ],
)
@on_virtual_cluster
async def test_a_failing_controller_stops_no_other_and_shows_in_status(cluster, name, owner, part):
    config = await cluster.start(specs.fixed(3))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, part, fail)
        cluster.add_pod("waits", cpu="100", preemptionPolicy="Never")
        for _ in range(5):
            await replaces_at_once(cluster, config)
            await sleep(10)

    assert f"{name} keeps raising ZeroDivisionError" in config.condition("Degraded")["message"]
    assert (config.reason("Ready"), config.events[-1]) == ("Filled", "ControllerFailing")
    assert 3 <= cluster.metric("controller_failures_total", controller=name) <= 30
    assert 1 <= len(cluster.take_tracebacks()) <= 7
    await until(lambda: not config.condition("Degraded"), within=65)


@on_virtual_cluster
async def test_a_burst_whose_victims_cannot_be_chosen_still_ends(cluster):
    config = await cluster.start(specs.fixed(8), cpu=8)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bursts, "victims_for", fail)
        await burst(cluster, config, 8)
        await until(lambda: len(config.pods) == 8, within=3)

    assert cluster.take_tracebacks()


@on_virtual_cluster
async def test_a_config_that_cannot_be_planned_does_not_stay_ready(cluster):
    broken, plan = await cluster.start(specs.fixed(2)), reconciler.plan
    other = cluster.add_config(specs.fixed(2), "other")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reconciler, "plan", lambda i: (plan if i.config.name == "other" else fail)(i))
        cluster.delete_pod(broken.pods[0])
        await until(lambda: broken.condition("Ready")["status"] == "Unknown", within=10)
        await replaces_at_once(cluster, other)

    assert (broken.reason("Ready"), other.condition("Degraded")) == ("ControllerFailing", {})
    await until(lambda: broken.reason("Ready") == "Filled", within=35)
    assert cluster.take_tracebacks()


@on_virtual_cluster
async def test_a_config_that_cannot_be_observed_can_be_deleted(cluster):
    broken, other = await cluster.start(specs.fixed(2)), cluster.add_config(specs.fixed(1), "other")
    await sleep(5)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reconciler.Memory, "refresh", fail)
        broken.delete()
        await sleep(0.5)

    assert cluster.metric("controller_failures_total") == 0
    assert cluster.metric("placeholder_pods_desired") == other.group["target"]


@on_virtual_cluster
async def test_a_bug_in_a_first_dry_run_does_not_keep_the_old_status(cluster):
    config = await cluster.start(specs.fixed(2))
    cluster.api.inject("dry-run pods", fail)

    config.edit(ANCHORS)

    await until(lambda: config.reason("Degraded"), within=10)
    assert (config.condition("Ready")["status"], bool(cluster.take_tracebacks())) == ("False", True)


@on_virtual_cluster
async def test_events_that_cannot_be_listed_do_not_freeze_the_status(cluster):
    async def throttle(request, serve):
        raise api_error(429, "too many requests", retry_after=20)

    config = await cluster.start(specs.fixed(2, control=specs.NO_COOLDOWN), cpu=2)
    cluster.api.inject("list events", throttle)
    for number in (3, 4, 5):
        config.resize(number)
        await until(lambda number=number: config.group["target"] == number, within=1)
        await sleep(25)
    assert 2 <= cluster.count("list events") <= 5


@on_virtual_cluster
async def test_an_edit_stops_the_deletes_of_the_one_before(cluster):
    async def slowly(request, serve):
        await sleep(1)
        return serve()

    config = await cluster.start(specs.fixed(50))
    cluster.api.inject("delete pods", slowly)

    config.edit({"suspend": True})
    await sleep(1.5)
    config.edit({"suspend": False})
    await sleep(20)

    assert (cluster.count("delete pods"), config.running) == (3, 50)


@on_virtual_cluster
async def test_a_share_is_taken_up_as_soon_as_a_suspended_configs_pods_have_gone(cluster):
    cluster.add_node()
    await cluster.start_controller(max_placeholders=1)
    spec = specs.fixed(1, control=specs.NO_COOLDOWN | {"reconcileInterval": 900})
    older, younger = (cluster.add_config(spec, name) for name in "ab")
    await sleep(5)
    cluster.api.inject("delete pods", hang)

    older.edit({"suspend": True})

    await until(lambda: younger.running == 1, within=32)
