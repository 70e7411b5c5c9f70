"""`bufferop reserve`, and room that the real scheduler's pods use up."""

from datetime import UTC, datetime, timedelta

import pytest
import yaml

from bufferop.cache.configs import collection
from bufferop.sandbox import objects
from tests.support import specs
from tests.support.cluster import Config, pool
from tests.support.commands import Commands
from tests.support.scenes import spread
from tests.support.views import Role
from tests.support.waiting import eventually


@pytest.fixture
def commands(cluster):
    return Commands(cluster, cluster.plane.kubeconfig)


async def configs(cluster):
    return (await cluster.get(collection(cluster.namespace)))["items"]


async def test_a_reserved_launch_starts_at_once_and_buys_no_refill(cluster, operator, commands):
    await cluster.start_autoscaler(pool(cpu=4))
    web = await cluster.deploy("web", 2)
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=2)

    done = await commands.run("reserve", "deploy/web", "--replicas=12", "--wait", "--price=cpu=1")
    warm = {node.name for node in cluster.nodes}
    await cluster.scale(web, 12)

    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=12)
    config = Config(cluster, (await configs(cluster))[0])
    await config.filled(0)
    assert (len(warm), {node.name for node in cluster.nodes}) == (3, warm)
    assert "about 2 extra nodes" in done.stdout
    assert "room for 10 of 10 pods" in done.stderr
    assert (await commands.status())["groups"][0]["used"] == 10


async def test_room_that_a_burst_used_stays_used_and_other_losses_are_replaced(cluster, operator):
    (node,) = await cluster.add_nodes(1, pool(cpu=6))
    start = f"{datetime.now(UTC):%Y-%m-%dT%H:%M}"
    window = specs.window("w", start, "1h", refill=False, bufferPods={"number": 6})
    spec = specs.with_pods(specs.fixed(0), podSelector={"matchLabels": {"app": "web"}})
    config = await cluster.add_config(spec | {"schedules": [window]})
    await config.filled(6)

    await cluster.add_pod("other", cpu="1")
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=1)
    await cluster.kubectl("delete", "pod", "other")
    await config.filled(6)
    web = await cluster.deploy("web", 4)
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=4)
    await cluster.scale(web, 0)

    assert [pod.node for pod in await config.filled(2)] == [node] * 2
    assert (await config.status())["groups"][0]["used"] == 4


async def test_the_wait_ends_as_soon_as_the_room_cannot_come(cluster, operator, commands):
    await cluster.start_autoscaler(pool(cpu=4, max_size=1))
    await cluster.deploy("web", 0)

    done = await commands.run("reserve", "web", "--replicas=6", "--wait", check=False)

    assert done.returncode == 1
    assert "2 of 6 replicas would wait. AutoscalerDeclined" in done.stderr


async def test_a_reservation_is_updated_and_is_deleted_after_its_window(
    cluster, operator, commands
):
    await cluster.add_nodes(1)
    await cluster.deploy("web", 0)
    await commands.run("reserve", "web", "--replicas=2")
    await commands.run("reserve", "web", "--replicas=3", "--for=10s")

    (stored,) = await configs(cluster)
    assert stored["spec"]["schedules"][0]["bufferPods"]["number"] == 3
    await eventually(lambda: configs(cluster), equals=[])


async def test_the_config_for_git_is_ready_in_time_in_each_zone_and_is_the_users(cluster, commands):
    await cluster.add_zones("abc")
    await cluster.deploy("web", 0, topologySpreadConstraints=[spread()])
    flags = ("reserve", "web", "--replicas=7", "--at", "2090-01-15 19:45 Europe/Berlin")

    printed = (await commands.run(*flags, "--dry-run", "-o=yaml")).stdout

    manifest = yaml.safe_load(printed)
    (window,) = manifest["spec"]["schedules"]
    assert (window["start"], window["duration"]) == ("2090-01-15T18:35:00", "1h10m")
    assert (window["bufferPods"], "per" in manifest["spec"]["bufferPods"]) == ({"number": 3}, True)
    assert ("annotations" in manifest["metadata"], await configs(cluster)) == (False, [])
    await cluster.kubectl("apply", "-f", "-", stdin=printed)
    assert "was not made by reserve" in (await commands.run(*flags, check=False)).stderr


async def test_a_cron_jobs_room_and_images_are_there_before_its_run(cluster, operator, commands):
    await cluster.add_nodes(1)
    soon = datetime.now(UTC) + timedelta(minutes=8)
    template = objects.deployment(cluster.namespace, "nightly", 0, {"cpu": "2"})["spec"]["template"]
    template["spec"]["restartPolicy"] = "Never"
    spec = {"schedule": f"{soon.minute} {soon.hour} * * *"}
    spec["jobTemplate"] = {"spec": {"parallelism": 5, "completions": 3, "template": template}}
    cluster.cleanup.push_async_callback(
        cluster.delete, await cluster.create("batch/v1", "CronJob", "nightly", spec=spec)
    )
    pods = {"number": 0, "strategy": "workload", "workload": {"kind": "CronJob", "name": "nightly"}}

    config = await cluster.add_config(
        {"bufferPods": pods, "placeholderPod": {"prePull": {"fromWorkload": True}}}
    )

    await config.has("ImagesPulled", "Pulled")
    assert [pod.requests["cpu"] for pod in await config.filled(3)] == [2000] * 3
    (window,) = (await commands.status())["windows"]
    assert (window["name"], window["open"], window["refill"]) == ("cronjob", True, False)


async def test_pods_use_up_the_room_of_their_own_zone(cluster, operator):
    await cluster.add_zones("ab", pool(cpu=3))
    start = f"{datetime.now(UTC):%Y-%m-%dT%H:%M}"
    spec = specs.with_pods(specs.fixed(0), per=specs.per_zone())
    spec["schedules"] = [specs.window("w", start, "1h", refill=False, bufferPods={"number": 3})]
    config = await cluster.add_config(spec)
    await config.filled(6)

    await cluster.add_pod("web", cpu="2", nodeSelector={specs.ZONE: "b"})

    await config.filled(4)
    groups = (await config.status())["groups"]
    assert [(each["domain"], each["ready"]) for each in groups] == [("a", 3), ("b", 1)]
    assert len(cluster.created) == 6


async def test_the_wait_goes_on_for_replicas_that_were_pending_already(cluster, operator, commands):
    await cluster.add_nodes(1, pool(cpu=1))
    await cluster.deploy("web", 2)
    await eventually(lambda: any(pod.unschedulable for pod in cluster.all_pods))
    second = datetime.now(UTC).replace(microsecond=0)
    await eventually(lambda: datetime.now(UTC) > second + timedelta(seconds=1))

    done = await commands.run(
        "reserve", "web", "--replicas=2", "--wait", "--timeout=8s", check=False
    )

    assert "--timeout has passed, and 1 of 2 replicas would wait" in done.stderr
