"""What `bufferop status` says about the Lease, and about placeholders that no config speaks for."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
import yaml

from bufferop.api import names
from bufferop.cli.commands.status.leader import read_leader
from bufferop.sandbox import objects
from tests.support import specs
from tests.support.commands import Commands
from tests.support.fixtures import on_both_versions
from tests.support.waiting import eventually


@pytest.fixture
async def commands(cluster):
    return Commands(cluster, await cluster.plane.operator_kubeconfig())


async def add_lease(cluster, seconds, skew=timedelta()):
    spec = {
        "holderIdentity": "somebody",
        "leaseDurationSeconds": seconds,
        "renewTime": f"{datetime.now(UTC) + skew:%Y-%m-%dT%H:%M:%S.%fZ}",
    }
    return await cluster.create("coordination.k8s.io/v1", "Lease", names.OPERATOR, spec=spec)


async def test_a_missing_leader_comes_first_and_orphans_are_named_without_a_config(
    cluster, commands
):
    await cluster.add_nodes(1)
    config = await cluster.add_config(specs.fixed(2))
    assert (await commands.run("status")).stdout.startswith("No leader: There is no Lease")

    operator = await cluster.start_operator()
    await config.filled(2)
    leader = (await commands.json("status"))["leader"]
    assert (leader["state"], leader["holder"]) == ("Held", operator.identity)

    await operator.stop()
    await cluster.kubectl("delete", "bufcfg/buffer", "--cascade=orphan")
    shown = (await commands.run("status")).stdout
    assert shown.startswith("No leader: Nobody holds")
    await cluster.kubectl(*re.search("`kubectl (delete .*)`", shown)[1].split())
    await eventually(lambda: cluster.all_pods, equals=[])


@on_both_versions
async def test_a_lease_that_has_expired_is_held_again_once_it_is_renewed(cluster):
    async def state():
        commands = Commands(cluster, cluster.plane.kubeconfig)
        report = await commands.json("status", f"--leader-elect-namespace={cluster.namespace}")
        return report["leader"]["state"]

    async def state_after_a_renewal():
        spec = {"renewTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"}
        await cluster.patch(objects.path_of(lease), {"spec": spec})
        return await state()

    lease = await add_lease(cluster, 8)
    await state_after_a_renewal()
    await eventually(state, equals="Expired")

    await eventually(state_after_a_renewal, equals="Held")


@pytest.mark.parametrize("skew", [timedelta(days=-1), timedelta(days=1)], ids=["behind", "ahead"])
async def test_neither_the_holders_clock_nor_the_users_matters(cluster, skew):
    async def state():
        return (await read_leader(cluster.client, cluster.namespace)).state

    lease = await add_lease(cluster, 3600, skew)
    with time_machine.travel(datetime.now(UTC) - skew):
        assert await state() == "Held"
        await cluster.patch(objects.path_of(lease), {"spec": {"leaseDurationSeconds": 1}})
        await eventually(state, equals="Expired")


async def test_the_lease_is_looked_for_where_the_deployment_or_a_flag_says(own_cluster):
    cluster = own_cluster
    admin = Commands(cluster, cluster.plane.kubeconfig)

    async def state(*flags, commands=admin):
        return (await commands.json("status", *flags))["leader"]["state"]

    await add_lease(cluster, 3600)
    assert await state(f"--leader-elect-namespace={cluster.namespace}") == "Held"
    assert await state("--no-leader-elect") == "NotElected"

    # As the chart installs it, in another namespace.
    deployed = ("-n", names.OPERATOR_NAMESPACE, f"deployment/{names.OPERATOR}")
    moved = json.loads((await cluster.kubectl("get", "-o=json", *deployed)).stdout)
    moved["metadata"] = {"name": names.OPERATOR, "labels": moved["metadata"]["labels"]}
    await cluster.kubectl("delete", *deployed)
    await cluster.kubectl("create", "-f-", stdin=yaml.safe_dump(moved))
    assert await state() == "Held"

    # This account may read everything else, but Leases only in its own namespace.
    limited = Commands(cluster, await cluster.plane.operator_kubeconfig())
    assert await state(commands=limited) == "Unknown"

    await cluster.kubectl("set", "env", deployed[-1], "BUFFEROP_LEADER_ELECT=false")
    assert await state() == "NotElected"
