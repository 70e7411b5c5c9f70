"""Windows that do not refill, the runs of a CronJob, and the end of a reservation."""

from asyncio import sleep

import pytest

from bufferop.sandbox import objects
from tests.support import specs
from tests.support.answers import refused
from tests.support.virtual_cluster import NAMESPACE, on_virtual_cluster, until

RESERVATION = "buffer.tke.cloud.tencent.com/reservation"


def once(number, base=0, start="2030-01-07T08:00", duration="1h", **pods):
    window = specs.window("class", start, duration, refill=False, bufferPods={"number": number})
    return specs.with_pods(specs.fixed(base, {"cpu": "1"}), **pods) | {"schedules": [window]}


async def take(cluster, config, name, **spec):
    """A pod that preempts, and is bound a second later."""
    cluster.never_binds.add(name)
    pod = cluster.add_pod(name, **spec)
    cluster.preempt_for(pod, config.pods[0])
    await sleep(1)
    cluster.never_binds.remove(name)
    await sleep(2)
    return pod


@on_virtual_cluster
async def test_room_that_a_pod_took_is_not_refilled_even_after_it_ends(cluster):
    config = await cluster.start(once(4), cpu=4)

    pods = [await take(cluster, config, name) for name in "abc"]
    for pod in pods:
        cluster.delete_pod(pod)
    await sleep(60)

    assert (len(config.pods), config.group["used"], config.reason("Ready")) == (1, 3, "Filled")
    assert (cluster.count("create pods"), cluster.count("delete pods")) == (0, 0)
    assert cluster.metric("placeholder_pods_used") == 3


@pytest.mark.parametrize(("cpus", "left"), [(["500m"] * 3, 3), (["3"], 2), (["9"], 1), (["0"], 5)])
@on_virtual_cluster
async def test_pods_in_free_room_count_by_their_requests_down_to_the_base(cluster, cpus, left):
    config = await cluster.start(once(5, base=1))

    for index, cpu in enumerate(cpus):
        cluster.add_pod(f"web-{index}", cpu)
    await sleep(2)

    assert (len(config.pods), cluster.count("create pods")) == (left, 0)


@on_virtual_cluster
async def test_a_placeholder_that_is_lost_to_another_pod_is_replaced(cluster):
    config = await cluster.start(once(3, podSelector={"matchLabels": {"app": "web"}}))

    await take(cluster, config, "other")

    assert (len(config.pods), config.group.get("used")) == (3, None)


@on_virtual_cluster
async def test_placeholders_with_no_node_go_as_soon_as_the_pods_ask_for_their_own(cluster):
    cluster.add_node(cpu=0)
    config = cluster.add_config(once(3))
    await cluster.start_controller()
    await until(lambda: len(config.pods) == 3, within=2)

    cluster.add_pod("early")
    cluster.add_pod("earlier")

    await until(lambda: len(config.pods) == 1, within=1)


@on_virtual_cluster
async def test_a_new_leader_goes_on_from_what_was_used(cluster):
    config = await cluster.start(once(9))
    ended, _ = cluster.add_pod("ended", cpu="2"), cluster.add_pod("stays")
    await sleep(5)
    cluster.delete_pod(ended)
    await cluster.controller.aclose()
    cluster.add_pod("meanwhile")
    await sleep(5)

    await cluster.start_controller()
    await sleep(30)

    assert (len(config.pods), config.group["used"], cluster.count("create pods")) == (5, 4, 0)


@pytest.mark.parametrize("is_late", [False, True], ids=["new config", "new domain"])
@on_virtual_cluster
async def test_pods_that_came_before_their_domains_group_count_in_it(cluster, is_late):
    node = cluster.add_node()["metadata"]["uid"]
    zone = {"metadata": {"labels": {specs.ZONE: "a"}}}
    cluster.api.update("nodes", node, {} if is_late else zone)
    cluster.add_pod("web", cpu="2")
    await sleep(5)
    config = cluster.add_config(once(5, per=specs.per_zone()))
    await cluster.start_controller()
    await sleep(5)

    cluster.api.update("nodes", node, zone)
    await sleep(60)

    assert (len(config.pods), config.group["domain"], config.group.get("used")) == (3, "a", 2)


@pytest.mark.parametrize("kind", ["Deployment", "Rollout"])
@on_virtual_cluster
async def test_other_pods_use_nothing_while_the_workload_is_unknown(cluster, kind):
    cluster.api.define("argoproj.io", "Rollout")
    group = "apps" if kind == "Deployment" else "argoproj.io"
    cluster.add_node()
    cluster.add_pod("other", cpu="2")
    config = cluster.add_config(once(5, workload={"apiGroup": group, "kind": kind, "name": "web"}))
    await cluster.start_controller()
    await sleep(5)

    cluster.api.create(f"{kind.lower()}s", objects.deployment(NAMESPACE, "web", 0, {"cpu": "1"}))
    await sleep(20)
    assert len(config.pods) == 5

    await cluster.start_controller()
    await sleep(20)
    assert (len(config.pods), cluster.count("delete pods")) == (5, 0)


@pytest.mark.parametrize("duration", ["30m", "90m"], ids=["apart", "overlapping"])
@on_virtual_cluster
async def test_each_opening_starts_afresh(cluster, duration):
    config = await cluster.start(once(3, start="0 * * * *", duration=duration))
    cluster.add_pod("web", cpu="2")
    await until(lambda: len(config.pods) == 1, within=2)

    await sleep(3600)

    assert (len(config.pods), config.status.get("usedRoom")) == (3, None)


@on_virtual_cluster
async def test_a_spare_node_is_used_up_by_the_first_pod_on_it(cluster):
    window = specs.window("w", "2030-01-07T08:00", "1h", refill=False)
    window["nodeBuffer"] = {"count": specs.absolute(1)}
    config = await cluster.start(specs.anchors(fill=False) | {"schedules": [window]})

    await take(cluster, config, "small")
    await sleep(60)

    assert (config.pods, cluster.count("create pods")) == ([], 0)


def add_cron_job(cluster, **spec):
    template = objects.deployment(NAMESPACE, "nightly", 0, {"cpu": "2"})["spec"]["template"]
    spec = {
        "schedule": "0 9 * * *",
        "jobTemplate": {"spec": {"parallelism": 2, "template": template}},
    } | spec
    metadata = {"name": "nightly", "namespace": NAMESPACE}
    return cluster.api.create("cronjobs", {"metadata": metadata, "spec": spec})["metadata"]["uid"]


def add_job_pod(cluster, job):
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": job, "uid": job, "controller": True}
    metadata = {
        "name": f"{job}-{len(cluster.pods)}",
        "namespace": NAMESPACE,
        "ownerReferences": [owner],
    }
    containers = [{"name": "app", "resources": {"requests": {"cpu": "2"}}}]
    cluster.api.create("pods", {"metadata": metadata, "spec": {"containers": containers}})


def for_runs(**fields):
    return {
        "bufferPods": {"number": 0, "workload": {"kind": "CronJob", "name": "nightly", **fields}}
    }


@on_virtual_cluster
async def test_a_run_finds_its_room_and_what_it_leaves_is_given_up(cluster):
    add_cron_job(cluster, schedule="0 10 * * *", timeZone="Europe/Berlin")
    config = await cluster.start(for_runs(leadTime="20m"))
    await sleep(39 * 60)
    assert config.pods == []

    await sleep(20 * 60)
    assert [pod.requests["cpu"] for pod in config.pods] == [2000, 2000]
    await sleep(60)
    add_job_pod(cluster, "nightly-2-31566780")
    add_job_pod(cluster, "nightly-31566780")
    await sleep(5)
    assert len(config.pods) == 1

    await until(lambda: not config.pods, within=300)
    assert (cluster.count("create pods"), config.reason("Effective")) == (2, "GivesRoom")


@on_virtual_cluster
async def test_an_edit_of_the_cron_job_is_followed(cluster):
    uid = add_cron_job(cluster, schedule="5 8 * * *")
    config = await cluster.start(for_runs(percentage=200))
    assert len(config.pods) == 4

    for edit, pods in (
        ({"suspend": True}, 0),
        ({"suspend": False}, 4),
        ({"schedule": "@daily"}, 0),
    ):
        cluster.api.update("cronjobs", uid, {"spec": edit})
        await sleep(3)
        assert len(config.pods) == pods

    cluster.api.update("cronjobs", uid, {"spec": {"schedule": "@every 1h"}})
    await until(lambda: config.reason("Valid") == "WorkloadUnreadable", within=3)


@on_virtual_cluster
async def test_no_other_window_may_have_the_name_of_the_runs(cluster):
    add_cron_job(cluster)
    window = specs.window("cronjob", "0 12 * * *", "1h", bufferPods={"number": 3})
    config = cluster.add_config(for_runs() | {"schedules": [window]})

    await cluster.start_controller()

    await until(lambda: config.reason("Valid") == "InvalidSpec", within=5)
    assert "choose another name" in config.condition("Valid")["message"]


@on_virtual_cluster
async def test_the_room_of_a_cron_job_that_is_deleted_is_given_up(cluster):
    uid = add_cron_job(cluster, schedule="5 8 * * *")
    config = await cluster.start(for_runs())
    cluster.api.inject("list cronjobs", refused(503), times=3)
    await cluster.start_controller()
    await sleep(60)
    assert (len(config.pods), cluster.count("delete pods")) == (2, 0)

    cluster.api.delete("cronjobs", uid)

    await until(lambda: not config.pods, within=5)


@on_virtual_cluster
async def test_an_invalid_config_keeps_a_windows_room_only_until_it_closes(cluster):
    web = cluster.api.create("deployments", objects.deployment(NAMESPACE, "web", 0, {"cpu": "1"}))
    config = await cluster.start(once(3, base=1, duration="5m", workload={"name": "web"}))

    cluster.api.delete("deployments", web["metadata"]["uid"])
    await sleep(280)
    assert (len(config.pods), config.reason("Valid")) == (3, "WorkloadNotFound")

    await sleep(120)
    assert len(config.pods) == 1


@pytest.mark.parametrize(
    ("mark", "spec", "stays"),
    [
        (f"{NAMESPACE}/launch", once(2), False),
        ("", once(2), True),
        (f"{NAMESPACE}/original", once(2), True),
        (f"{NAMESPACE}/launch", once(2, base=1), True),
        (f"{NAMESPACE}/launch", once(2, start="0 8 * * *"), True),
    ],
)
@on_virtual_cluster
async def test_only_a_reservation_is_deleted_after_its_window(cluster, mark, spec, stays):
    metadata = {"name": "launch", "namespace": NAMESPACE, "annotations": {RESERVATION: mark}}
    cluster.api.create("bufferconfigs", {"metadata": metadata, "spec": spec})
    await cluster.start_controller()

    await sleep(3590)
    assert cluster.api.objects("bufferconfigs")
    await sleep(20)

    assert bool(cluster.api.objects("bufferconfigs")) is stays


@on_virtual_cluster
async def test_a_pod_that_fits_no_node_uses_nothing_up(cluster):
    config = await cluster.start(once(3))

    giant = cluster.add_pod("typo", cpu="1000")
    await sleep(5)
    assert config.group["wanted"] == 3
    cluster.delete_pod(giant)
    await sleep(5)

    assert (len(config.pods), config.group["wanted"]) == (3, 3)
