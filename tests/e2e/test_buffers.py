"""What a user sees of a deployed operator. One node with 100m of CPU free is enough."""

from bufferop.cluster.node import HOSTNAME_LABEL
from bufferop.cluster.quantity import CPU, parse_amount
from bufferop.sandbox import objects
from tests.support import specs
from tests.support.tenant import NO_IMAGE, SMALL, patiently, uids


async def test_a_buffer_fills_scales_and_goes_with_its_config(tenant):
    config = await tenant.add_config(specs.fixed(2, SMALL, control=specs.NO_COOLDOWN))
    await tenant.filled(config, 2)

    for number in (3, 1):
        await tenant.patch(f"{config}/scale", {"spec": {"replicas": number}})
        await tenant.filled(config, number)

    await tenant.client.request("DELETE", config)
    await patiently(tenant.pods, equals=[])


async def test_a_deleted_placeholder_is_replaced_and_the_other_is_kept(tenant):
    config = await tenant.add_config(specs.fixed(2, SMALL))
    deleted, kept = await tenant.filled(config, 2)

    await tenant.delete_pod(deleted)

    assert uids(await tenant.filled(config, 2)) & uids([deleted, kept]) == uids([kept])


async def test_a_real_pod_takes_a_placeholders_room_and_its_replacement_waits(tenant):
    # A small placeholder finds a node, and the status then says how much is free there.
    config = await tenant.add_config(specs.fixed(1, SMALL))
    (scout,) = await tenant.filled(config, 1)
    node = await tenant.get(f"/api/v1/nodes/{scout['spec']['nodeName']}")
    there = {HOSTNAME_LABEL: node["metadata"]["labels"][HOSTNAME_LABEL]}
    await tenant.patch(config, {"spec": {"placeholderPod": {"nodeSelector": there}}})
    status = await tenant.reports(config, "Ready", "Filled")
    free = parse_amount(CPU, status["statistics"]["cpu"]["available"])
    over_half = SMALL | {"cpu": f"{free * 6 // 10}m"}
    await tenant.patch(config, {"spec": specs.fixed(1, over_half)})

    async def held():
        pods = [pod for pod in await tenant.pods() if pod["status"]["phase"] == "Running"]
        requests = [pod["spec"]["containers"][0]["resources"]["requests"] for pod in pods]
        return [parse_amount(CPU, each["cpu"]) for each in requests]

    await patiently(held, equals=[parse_amount(CPU, over_half["cpu"])])

    app = await tenant.deploy(1, over_half, nodeSelector=there)

    await tenant.runs(1)
    await patiently(tenant.phases, equals=["Pending"])
    await tenant.reports(config, "Ready", "WaitingForNodes")

    await tenant.client.request("DELETE", objects.path_of(app))
    await tenant.filled(config, 1)


async def test_a_config_that_cannot_work_says_why_and_fills_once_it_is_corrected(tenant):
    config = await tenant.add_config(specs.fixed(1, SMALL, priorityClassName=tenant.namespace))
    await tenant.reports(config, "Valid", "PriorityClassMissing")
    assert await tenant.pods() == []

    await tenant.patch(config, {"spec": {"placeholderPod": {"priorityClassName": None}}})

    await tenant.filled(config, 1)


async def test_an_image_is_pulled_without_running_and_a_missing_one_is_reported(tenant):
    # It has no shell. Were its container started, the pull would be reported as failed.
    pre_pull = {"images": ["registry.k8s.io/pause:3.8"]}
    config = await tenant.add_config(specs.fixed(1, SMALL, prePull=pre_pull))

    status = await tenant.reports(config, "ImagesPulled", "Pulled")
    assert (status["prePull"]["nodes"], status["prePull"]["warmNodes"]) == (1, 1)
    placeholders = await tenant.filled(config, 1)

    await tenant.patch(config, {"spec": {"placeholderPod": {"prePull": {"images": [NO_IMAGE]}}}})

    status = await tenant.reports(config, "ImagesPulled", "PullFailed")
    assert "no-such-tag" in status["prePull"]["failure"]
    assert uids(await tenant.filled(config, 1)) == uids(placeholders)
