"""Installing and starting, rightly and wrongly."""

import json
import os
import socket
import sys

import pytest

from bufferop.api import install, names
from bufferop.sandbox.processes import free_ports
from tests.support.cluster import OPERATOR_USER, run_program
from tests.support.fixtures import on_both_versions
from tests.support.waiting import eventually


async def refusal(kubeconfig, *flags):
    """Run the operator, which must end with one line, and return the line."""
    command = (sys.executable, "-m", "bufferop", "run", f"--kubeconfig={kubeconfig}")
    done = await run_program(
        *command, "--metrics-address=127.0.0.1:0", *flags, check=False, env={"PATH": os.defpath}
    )
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    return line


async def test_a_missing_kubeconfig(tmp_path):
    assert f"no kubeconfig at {tmp_path}/none" in await refusal(tmp_path / "none")


async def test_a_server_that_is_not_there(cluster):
    server = f"https://127.0.0.1:{free_ports(1)[0]}"
    line = await refusal(cluster.plane.write_kubeconfig("lost", "secret-token", server))
    assert f"cannot connect to {server}" in line
    assert "secret-token" not in line


async def test_a_token_that_is_refused(cluster):
    line = await refusal(cluster.plane.write_kubeconfig("stranger", "secret-token"))
    assert "does not accept these credentials" in line


async def test_a_port_that_is_taken(cluster):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        line = await refusal(cluster.plane.kubeconfig, f"--metrics-address={address}")
    assert f"cannot listen on {address}: Address already in use" in line


async def test_an_address_that_is_none(cluster):
    line = await refusal(cluster.plane.kubeconfig, "--metrics-address=127.0.0..1:0")
    assert "No such address" in line


async def test_missing_permissions(cluster):
    token = await cluster.plane.token_for(cluster.namespace, "default")
    line = await refusal(cluster.plane.write_kubeconfig("powerless", token))
    assert "may not list bufferconfigs" in line
    assert "update leases in bufferop-system" in line


async def test_a_missing_namespace_for_the_lease(cluster):
    line = await refusal(cluster.plane.kubeconfig, "--leader-elect-namespace=nowhere")
    assert '"nowhere" not found' in line
    assert "--no-leader-elect" in line


async def test_a_missing_crd_and_the_command_that_cures_it(own_cluster):
    await own_cluster.kubectl("delete", "crd", "--all")
    classes = [each["metadata"]["name"] for each in install.priority_classes()]
    await own_cluster.kubectl("delete", "priorityclass", *classes)
    await own_cluster.kubectl(
        "delete", "clusterrole", names.READER_ROLE, names.NAMESPACE_READER_ROLE
    )
    assert "bufferop manifests | kubectl apply -f -" in await refusal(own_cluster.plane.kubeconfig)

    printed = await run_program(sys.executable, "-m", "bufferop", "manifests")
    applied = await own_cluster.kubectl("apply", "-f", "-", stdin=printed.stdout)

    assert applied.stdout.count(" created") == 6
    await own_cluster.start_operator("--no-leader-elect")


@on_both_versions
async def test_the_deployment_is_admitted_under_restricted_pod_security(cluster):
    await cluster.add_nodes(2)
    deployment = ("-n", names.OPERATOR_NAMESPACE, "deployment/bufferop")
    cluster.cleanup.push_async_callback(cluster.kubectl, "scale", *deployment, "--replicas=0")

    await cluster.kubectl("scale", *deployment, "--replicas=2")

    await eventually(lambda: len({pod.node for pod in cluster.all_pods if pod.running}), equals=2)


@pytest.mark.parametrize(
    "action",
    [
        "get secrets",
        "update pods",
        "create pods --subresource=exec",
        "update nodes",
        "update bufferconfigs",
        "update leases/kube-scheduler -n bufferop-system",
        "create leases -n kube-system",
    ],
)
async def test_the_operator_may_not(cluster, action):
    done = await cluster.kubectl(
        "auth", "can-i", *action.split(), f"--as={OPERATOR_USER}", check=False
    )
    assert done.stdout.strip() == "no"


async def test_logs_are_json_and_flags_have_variables(cluster):
    env = {"BUFFEROP_LEADER_ELECT": "false", "BUFFEROP_LOG_LEVEL": "debug"}
    operator = await cluster.start_operator(env=env)
    await operator.stop()

    lines = [json.loads(line) for line in operator.process.log.read_text().splitlines()]
    events = [line["event"] for line in lines if line["level"] != "debug"]
    assert len(events) < len(lines)
    assert events == ["started", "caches synced"]
    assert cluster.writes() == []
