"""What can happen between the operator and the API server."""

import itertools
import json
import time

import pytest

from bufferop.sandbox import objects
from tests.support.proxy import never_answer
from tests.support.rig import WATCHES
from tests.support.scripted import event, failure, hang_up, reply, stream
from tests.support.waiting import eventually

GONE_AS_A_STATUS = failure(410)
GONE_AS_AN_EVENT = stream(event("ERROR", {"kind": "Status", "code": 410}))
BAD_GATEWAY = reply(b"<html><body><h1>502 Bad Gateway</h1></body></html>", 502)


@pytest.mark.parametrize("gone", [GONE_AS_A_STATUS, GONE_AS_AN_EVENT], ids=["status", "event"])
async def test_410_in_either_form(rig, gone):
    await rig.start()

    rig.proxy.silence_watches()
    await rig.lose_a_pod()
    rig.proxy.inject("watch", gone, times=WATCHES)
    rig.proxy.drop_watches()

    await rig.recovers_and_still_works()
    assert rig.proxy.calls["list pods"] == 2


@pytest.mark.parametrize("call", ["watch pods", "post pods", "patch bufferconfigs"])
async def test_429_with_retry_after(rig, call):
    await rig.start()
    times = []

    def noting_the_time(answer):
        async def note(request):
            times.append(time.monotonic())
            return await answer(request)

        return note

    rig.proxy.inject(call, noting_the_time(failure(429, Retry_After="2")), times=2)
    rig.proxy.inject(call, noting_the_time(rig.proxy.forward))
    rig.proxy.drop_watches("watch pods")
    await rig.resize(5)

    await rig.recovers_and_still_works()
    assert [later - earlier >= 2 for earlier, later in itertools.pairwise(times)] == [True, True]


async def test_an_html_502_for_everything(rig):
    await rig.start()

    faults = [
        rig.proxy.inject(call, BAD_GATEWAY, times)
        for call, times in (
            ("watch", 8),
            ("post pods", 1),
            ("delete pods", 2),
            ("patch", 2),
            ("put", 1),
        )
    ]
    rig.proxy.drop_watches()
    await rig.lose_a_pod()
    await rig.recovers()
    await rig.resize(2)

    await rig.recovers_and_still_works()
    assert [fault.left for fault in faults] == [0] * 5


async def test_a_silent_connection(rig):
    await rig.start()

    rig.proxy.silence_watches("watch pods")
    await rig.resize(6)
    await eventually(lambda: len(rig.config.pods), equals=6)
    await rig.lose_a_pod()

    await rig.recovers_and_still_works()
    assert rig.proxy.calls["list pods"] == 1, "it resumed"


async def test_a_cut_line(rig):
    await rig.start()

    rig.proxy.cut_a_line()
    await rig.lose_a_pod()

    await rig.recovers_and_still_works()
    assert (rig.proxy.calls["list pods"], rig.proxy.calls["watch pods"] > 1) == (1, True)


async def test_a_6_mb_line(rig, cluster):
    await rig.start()
    # The server escapes each of these to six bytes.
    container = {"name": "app", "image": "app", "args": ["<" * 10**6]}

    large = await cluster.add_pod("large", containers=[container])

    assert len(await cluster.client.request("GET", objects.path_of(large))) > 6 * 10**6
    await rig.recovers_and_still_works()
    assert rig.proxy.calls["list pods"] == 1
    assert rig.operator.logged("watch interrupted") == []


async def test_a_create_that_succeeds_with_its_reply_lost(rig, cluster):
    await rig.start()

    fault = rig.proxy.inject("post pods", rig.proxy.lose_the_reply, times=2)
    await rig.resize(7)

    await rig.recovers()
    assert (fault.hits, len(cluster.created)) == (2, 7)


async def test_a_lost_reply_while_the_watch_is_down_is_settled_by_asking(rig, cluster):
    await rig.start()
    rig.proxy.inject("watch pods", hang_up, times=float("inf"))
    rig.proxy.drop_watches("watch pods")

    rig.proxy.inject("post pods", rig.proxy.lose_the_reply)
    await rig.resize(5)
    await eventually(lambda: rig.proxy.statuses["get pods", 200])
    rig.proxy.heal()

    await rig.recovers()
    assert len(cluster.created) == 5


async def test_a_timed_out_create_that_never_arrived_is_made_again(rig):
    await rig.start()

    rig.proxy.inject("post pods", never_answer)
    await rig.lose_a_pod()

    await rig.recovers()
    assert len(rig.cluster.created) == rig.size + 1


async def test_a_pod_created_and_preempted_during_a_watch_gap_is_never_seen_and_is_replaced(rig):
    await rig.start()
    before = {pod.uid for pod in rig.config.pods}

    rig.proxy.silence_watches("watch pods")
    await rig.resize(5)
    (unseen,) = await eventually(lambda: [pod for pod in rig.config.pods if pod.uid not in before])
    await rig.cluster.delete_pod(unseen)
    rig.proxy.inject("watch pods", GONE_AS_A_STATUS)
    rig.proxy.drop_watches("watch pods")

    await eventually(lambda: len(rig.cluster.created), equals=6)
    await rig.recovers()


async def test_the_event_can_beat_the_reply(rig):
    await rig.start()

    async def answer_when_the_pod_is_gone_again(request):
        answer = await rig.proxy.forward(request)
        await eventually(lambda: len(rig.cluster.created), equals=5)
        await rig.cluster.delete_pod(rig.cluster.created[-1])
        await eventually(lambda: len(rig.config.pods), equals=4)
        return answer

    rig.proxy.inject("post pods", answer_when_the_pod_is_gone_again)
    await rig.resize(5)

    await eventually(lambda: len(rig.cluster.created), equals=6)
    await rig.recovers()
    assert rig.proxy.calls["get pods"] == 0, "no expectation was left behind to run out"


async def test_a_delete_has_a_uid_precondition_and_404_is_success(rig, cluster):
    await rig.start()
    impostors = []

    async def swap_or_remove_the_pod_first(request):
        await objects.delete_now(cluster.client, request.path)
        if not impostors:
            impostors.append(await cluster.add_pod(request.path.rpartition("/")[2]))
        return await rig.proxy.forward(request)

    rig.proxy.inject("delete pods", swap_or_remove_the_pod_first, times=2)
    await rig.resize(2)

    await rig.recovers()
    await eventually(
        lambda: [rig.proxy.statuses["delete pods", code] for code in (409, 404)], equals=[1, 1]
    )
    assert await cluster.get(objects.path_of(impostors[0]))
    assert await rig.operator.metric("reconcile_errors_total") == 0


async def test_nothing_shrinks_on_a_stale_store(rig):
    await rig.start()
    rig.proxy.inject("watch nodes", hang_up, times=float("inf"))
    rig.proxy.drop_watches("watch nodes")
    await eventually(lambda: rig.operator.logged("watch interrupted"))

    await rig.resize(1)
    await rig.operator.reconciles_again(3)

    group = await rig.config.group()
    assert (group["wanted"], group["target"], len(rig.config.pods)) == (1, 4, 4)
    rig.proxy.heal()
    await rig.recovers()


async def test_our_own_status_write_is_not_repeated_while_the_store_lacks_it(rig):
    await rig.start()
    rig.proxy.silence_watches("watch bufferconfigs")
    await rig.config.edit({"bufferPods": {"max": 1}})  # The watch holds this back, and all after.
    await rig.cluster.add_pod("load", cpu="2")
    await rig.lose_a_pod()
    await eventually(lambda: sum(pod.running for pod in rig.config.pods), equals=4)

    for _ in range(3):
        await rig.cluster.add_nodes(1)
        await rig.operator.reconciles_again()

    await eventually(lambda: len(rig.proxy.status_patches) > 1)
    patches = rig.proxy.status_patches
    assert all(earlier != later for earlier, later in itertools.pairwise(patches))


async def test_a_webhook_that_drops_our_annotations_causes_no_hot_loop(rig):
    await rig.start()

    async def without_annotations(request):
        pod = await request.json()
        pod["metadata"]["annotations"] = {}
        return await rig.proxy.forward(request, json.dumps(pod))

    fault = rig.proxy.inject("post pods", without_annotations, times=float("inf"))
    started = time.monotonic()
    await rig.lose_a_pod()
    await eventually(lambda: fault.hits >= 4)

    assert time.monotonic() - started >= 0.75 * (0.5 + 1 + 2)
    assert "admission webhook" in (await rig.config.has("Ready", "CreateRefused"))["message"]
    rig.proxy.heal()
    await rig.recovers()


async def test_a_fill_stops_when_its_config_is_corrected(rig):
    await rig.start()

    async def after_the_correction(request):
        await rig.resize(5)
        return await rig.proxy.forward(request)

    rig.proxy.inject("post pods", after_the_correction)
    await rig.resize(2000)

    await eventually(lambda: rig.size, equals=5)
    await rig.recovers()
    assert len(rig.cluster.created) < 20
