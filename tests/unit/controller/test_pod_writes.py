"""How the controller creates, replaces and deletes placeholders, and how it backs off."""

from asyncio import sleep
from collections import Counter
from itertools import pairwise

from tests.support import specs
from tests.support.answers import mutated, refused, served, slow
from tests.support.virtual_cluster import on_virtual_cluster, until
from tests.support.virtual_time import now

# With this interval, only an event or a retry can explain a write.
EVENTS_ONLY = specs.NO_COOLDOWN | {"reconcileInterval": 3600}


def fixed(number):
    return specs.fixed(number, control=EVENTS_ONLY)


def batches(cluster):
    return list(Counter(cluster.times("create pods")).values())


def assert_pauses(times, expected):
    """Jitter takes up to a quarter off a pause, and the requests in between add a little."""
    pauses = [later - earlier for earlier, later in pairwise(times)][: len(expected)]
    for pause, full in zip(pauses, expected, strict=True):
        assert 0.75 * full <= pause <= full + 0.5, pauses


@on_virtual_cluster
async def test_a_preempted_pod_is_replaced_at_once_inside_the_cooldown(cluster):
    config = await cluster.start(specs.fixed(2, control={"reconcileInterval": 3600}), cpu=2)
    victim, kept = config.pods

    cluster.add_pod("web")
    cluster.delete_pod(victim)
    preempted = now()
    await sleep(60)

    (created,) = cluster.times("create pods")
    assert created - preempted < 0.05
    assert [pod == kept or pod.unschedulable for pod in config.pods] == [True, True]
    assert config.reason("Ready") == "WaitingForNodes"


@on_virtual_cluster
async def test_a_terminating_pod_is_replaced_before_it_is_gone(cluster):
    config = await cluster.start(fixed(1))
    (pod,) = config.pods

    cluster.api.update("pods", pod.uid, {"metadata": {"deletionTimestamp": "2030-01-07T09:00:00Z"}})
    await sleep(0.1)

    assert [pod.terminating for pod in config.pods] == [True, False]


@on_virtual_cluster
async def test_creates_go_in_batches_that_double(cluster):
    config = await cluster.start(fixed(0))

    config.resize(20)
    await sleep(5)

    assert batches(cluster) == [1, 2, 4, 8, 5]


@on_virtual_cluster
async def test_a_fill_stops_at_the_first_refused_batch_and_retries_with_one_pod(cluster):
    config = await cluster.start(fixed(0))
    cluster.api.inject("create pods", served, times=3)
    cluster.api.inject("create pods", refused(403))

    config.resize(50)
    await sleep(10)

    assert batches(cluster)[:3] == [1, 2, 4]
    assert set(batches(cluster)[3:]) == {1}
    assert len(config.pods) == 3


@on_virtual_cluster
async def test_a_fill_starts_no_further_batch_once_its_config_is_corrected(cluster):
    config = await cluster.start(fixed(0))
    cluster.api.inject("create pods", slow(1))

    config.resize(1000)
    await sleep(1.5)
    config.resize(3)
    edited = now()
    await sleep(60)

    assert max(cluster.times("create pods")) < edited + 0.05
    assert (cluster.count("create pods") < 8, len(config.pods)) == (True, 3)


@on_virtual_cluster
async def test_a_config_writes_500_pods_at_once_and_then_100_a_second(cluster):
    config = await cluster.start(fixed(0), cpu=1000)

    config.resize(800)
    started = now()
    await sleep(10)

    times = [time - started for time in cluster.times("create pods")]
    assert len(times) == 800
    assert times[499] < 0.5
    assert 2.9 < times[-1] < 4.5


@on_virtual_cluster
async def test_one_configs_slow_creates_do_not_hold_up_anothers(cluster):
    config = await cluster.start(fixed(1))
    cluster.api.inject("create pods", slow(9), times=1)
    other = cluster.add_config(fixed(1), "other")
    await sleep(1)

    cluster.delete_pod(config.pods[0])
    await sleep(0.1)

    assert (len(config.pods), len(other.pods)) == (1, 0)


@on_virtual_cluster
async def test_refused_creates_back_off_to_30_seconds_and_then_heal(cluster):
    config = await cluster.start(fixed(0))
    cluster.api.inject("create pods", refused(403))

    config.resize(5)
    await sleep(200)

    assert_pauses(cluster.times("create pods"), [0.5, 1, 2, 4, 8, 16, 30, 30, 30])
    cluster.api.heal()
    await until(lambda: config.running == 5, within=31)


@on_virtual_cluster
async def test_an_edit_ends_the_back_off_of_refused_creates(cluster):
    config = await cluster.start(fixed(0))
    cluster.api.inject("create pods", refused(403), times=8)
    config.resize(5)
    await until(lambda: cluster.count("create pods") == 8, within=100)
    await sleep(1)

    config.resize(4)
    await sleep(1)

    assert config.running == 4


@on_virtual_cluster
async def test_retry_after_is_honoured_even_across_an_edit(cluster):
    config = await cluster.start(fixed(0))
    cluster.api.inject("create pods", refused(429, retry_after=20), times=1)

    config.resize(2)
    await sleep(1)
    config.resize(1)
    await sleep(60)

    throttled, retried = cluster.times("create pods")
    assert 20 <= retried - throttled < 21


@on_virtual_cluster
async def test_refused_deletes_back_off(cluster):
    config = await cluster.start(fixed(1))
    cluster.api.inject("delete pods", refused(403), times=5)

    config.resize(0)
    await sleep(60)

    assert_pauses(cluster.times("delete pods"), [0.5, 1, 2, 4, 8])
    assert config.pods == []


@on_virtual_cluster
async def test_a_webhook_that_strips_annotations_causes_no_hot_loop(cluster):
    config = await cluster.start(fixed(0))
    cluster.api.inject("create pods", mutated(lambda pod: pod["metadata"].pop("annotations")))

    config.resize(1)
    await sleep(120)

    assert 5 <= cluster.count("create pods") <= 12
    assert "admission webhook" in config.condition("Ready")["message"]


@on_virtual_cluster
async def test_pods_that_keep_failing_are_replaced_with_pauses_that_double_to_2_minutes(cluster):
    config = await cluster.start(fixed(1))
    cluster.phase_when_bound = "Failed"

    cluster.fail_pod(config.pods[0])
    await sleep(600)

    assert_pauses(cluster.times("delete pods"), [1, 2, 4, 8, 16, 32, 64, 120, 120])
    assert config.reason("Ready") == "PodsFailing"


@on_virtual_cluster
async def test_pods_that_fail_after_5_minutes_are_replaced_with_no_pause(cluster):
    config = await cluster.start(fixed(5))
    await sleep(300)

    for pod in config.pods:
        cluster.fail_pod(pod)
        await sleep(0.3)
        assert config.running == len(config.pods) == 5


@on_virtual_cluster
async def test_a_placeholder_that_the_kubelet_never_starts_is_named(cluster):
    cluster.phase_when_bound = "Pending"
    cluster.add_node()
    config = cluster.add_config(specs.fixed(1))
    await cluster.start_controller()

    await until(lambda: "has not started" in config.condition("Ready").get("message", ""), 130)

    assert config.pods[0].name in config.condition("Ready")["message"]
    assert cluster.count("create pods") == 1
