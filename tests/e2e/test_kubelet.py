"""What only a real kubelet shows: whom it admits and evicts, and which images it has."""

import base64
import json
import re
from contextlib import asynccontextmanager
from datetime import datetime
from itertools import pairwise

import pytest

from bufferop.sandbox import objects
from tests.support import specs
from tests.support.real_nodes import COLLECTED_IMAGE, LOGIN, PRIVATE_IMAGE, PUBLIC_IMAGE
from tests.support.tenant import SMALL, nodes_of, on, patiently, uids
from tests.support.views import Role, amount

NODE = "node-2"
ANY_TAINT = [{"operator": "Exists"}]


@pytest.fixture
async def empty_node(real_nodes):
    await real_nodes.place_operator("node-1", "node-1")
    return real_nodes.machine(NODE)


async def node_status(tenant):
    return (await tenant.get(f"/api/v1/nodes/{NODE}"))["status"]


async def has_image(machine, image):
    return image in await machine.run("ctr --namespace k8s.io images list --quiet")


@asynccontextmanager
async def full_disk(tenant, machine):
    async def is_tainted():
        return "disk-pressure" in str((await tenant.get(f"/api/v1/nodes/{NODE}"))["spec"])

    await machine.run("fallocate -l $(($(df --output=avail / | tail -1) - 100000))K /ballast")
    try:
        await patiently(is_tainted)
        yield
    finally:
        await machine.run("rm /ballast")
        await patiently(is_tainted, equals=False)


def seconds_between(pods):
    times = [datetime.fromisoformat(pod["metadata"]["creationTimestamp"]) for pod in pods]
    return [(later - earlier).total_seconds() for earlier, later in pairwise(times)]


@pytest.mark.parametrize("by", ["the scheduler", "bufferop"])
async def test_a_burst_runs_in_room_that_is_freed(tenant, empty_node, by):
    # The buffer has all of the node's CPU, memory and pod slots.
    whole = (await node_status(tenant))["allocatable"]
    held = int(whole["pods"])
    shape = {
        "cpu": f"{amount('cpu', whole['cpu']) // held}m",
        "memory": str(amount("memory", whole["memory"]) // held),
    }
    config = await tenant.add_config(specs.fixed(held, shape, nodeSelector=on(NODE)))
    await tenant.filled(config, held)

    burst = 3 if by == "the scheduler" else held
    await tenant.deploy(burst, shape, nodeSelector=on(NODE))

    await tenant.runs(burst)
    await patiently(tenant.phases, equals=["Pending"] * burst + ["Running"] * (held - burst))
    preempted = len(await tenant.events("Preempted"))
    assert preempted == burst if by == "the scheduler" else preempted < burst
    assert not [pod for pod in tenant.history.values() if "OutOf" in str(pod["status"])]


async def test_a_fill_anchor_is_admitted_and_gives_way(tenant, empty_node):
    config = await tenant.add_config(specs.anchors(count=specs.absolute(1), fill=True))
    cores = (await node_status(tenant))["allocatable"]["cpu"]

    async def fills_the_node():
        (anchor,) = await tenant.filled(config, 1)
        return anchor["spec"]["containers"][0]["resources"]["requests"]["cpu"] == cores

    await patiently(fills_the_node)

    await tenant.deploy(1, {"cpu": cores})

    assert nodes_of(await tenant.runs(1)) == {NODE}
    await patiently(tenant.phases, equals=["Pending"])
    assert not [pod for pod in tenant.history.values() if "OutOf" in str(pod["status"])]


@pytest.mark.parametrize("image", [PUBLIC_IMAGE, PRIVATE_IMAGE])
async def test_a_real_pod_starts_from_a_pulled_image(tenant, real_nodes, empty_node, image):
    pod = {"nodeSelector": on(NODE)}
    config = await tenant.add_config(specs.fixed(1, SMALL, prePull={"images": [image]}, **pod))
    if image == PRIVATE_IMAGE:
        status = await tenant.reports(config, "ImagesPulled", "PullFailed")
        assert "no basic auth credentials" in status["prePull"]["failure"]
        login = {"auths": {"private.test": {"auth": base64.b64encode(LOGIN.encode()).decode()}}}
        secret = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "login", "namespace": tenant.namespace},
            "type": "kubernetes.io/dockerconfigjson",
            "stringData": {".dockerconfigjson": json.dumps(login)},
        }
        await objects.create(tenant.client, secret)
        pod["imagePullSecrets"] = [{"name": "login"}]
        await tenant.patch(config, {"spec": {"placeholderPod": pod}})

    await tenant.reports(config, "ImagesPulled", "Pulled")
    assert await has_image(empty_node, image)
    assert not [each for each in await tenant.events("Created") if "-pull-" in str(each)]

    def requests():
        logs = real_nodes.log_of("registry") + real_nodes.log_of("private-registry")
        return len(re.findall(r'"(GET|HEAD) /v2/(app|model)/', logs))

    before = requests()
    await tenant.deploy(1, SMALL, image, **pod)
    await tenant.runs(1)
    assert requests() == before > 0


async def test_a_collected_image_comes_back_and_a_full_disk_causes_no_loop(tenant, empty_node):
    pod = {"nodeSelector": on(NODE), "prePull": {"images": [COLLECTED_IMAGE]}}
    config = await tenant.add_config(specs.fixed(1, SMALL, **pod))
    await tenant.reports(config, "ImagesPulled", "Pulled")

    async with full_disk(tenant, empty_node):
        await patiently(lambda: has_image(empty_node, COLLECTED_IMAGE), equals=False)
        await tenant.reports(config, "ImagesPulled", "NoNodes")
        # Until the node has its taint, the scheduler sends placeholders that the kubelet refuses.
        await patiently(lambda: tenant.events("FailedScheduling"))
        pulls, placeholders = len(tenant.ever(Role.PULL)), len(tenant.ever(Role.BUFFER))

    await tenant.filled(config, 1)
    await patiently(lambda: has_image(empty_node, COLLECTED_IMAGE))
    await tenant.reports(config, "ImagesPulled", "Pulled")
    assert (pulls, len(tenant.ever(Role.PULL))) == (1, 2)
    assert len(tenant.ever(Role.BUFFER)) == placeholders <= 8


async def test_evicted_placeholders_that_return_to_their_node_do_so_ever_more_slowly(
    tenant, empty_node
):
    spec = specs.fixed(1, SMALL, nodeSelector=on(NODE), tolerations=ANY_TAINT)
    config = await tenant.add_config(spec)
    first = await tenant.filled(config, 1)

    async with full_disk(tenant, empty_node):
        await patiently(lambda: len(tenant.ever(Role.BUFFER)) >= 8)
        await tenant.reports(config, "Ready", "PodsFailing")
        failed = tenant.ever(Role.BUFFER)[:7]

    assert [pod["status"].get("reason") for pod in failed].count("Evicted") >= 5
    assert seconds_between(failed)[-1] >= 8
    assert uids(await tenant.filled(config, 1)) != uids(first)


async def test_placeholders_that_the_kubelet_refuses_are_replaced_ever_more_slowly(
    tenant, real_nodes
):
    profile = {"container.apparmor.security.beta.kubernetes.io/pause": "localhost/none"}
    config = await tenant.add_config(specs.fixed(1, SMALL, annotations=profile))

    await patiently(lambda: len(tenant.ever(Role.BUFFER)) >= 7)

    assert seconds_between(tenant.ever(Role.BUFFER))[5] >= 8
    assert "Cannot enforce AppArmor" in str(await tenant.reports(config, "Ready", "PodsFailing"))
    await tenant.patch(config, {"spec": {"placeholderPod": {"annotations": None}}})
    await tenant.filled(config, 1)
