"""The read-only commands, under the operator's own roles."""

import json
import os
import pty
import signal
import subprocess

import pytest
import yaml

from bufferop.api import names
from bufferop.cluster.node import Taint
from bufferop.loader.parse import parse
from tests.support import specs
from tests.support.cluster import ROOT, Config, pool, run_program
from tests.support.commands import BUFFEROP, Commands, as_file, manifest
from tests.support.fixtures import on_both_versions
from tests.support.recipes import config_map, pause
from tests.support.views import Role
from tests.support.waiting import eventually

PRICING = {"pricing": {"currency": "USD", "perHour": {"cpu": 0.05}}}


@pytest.fixture
async def commands(cluster):
    return Commands(cluster, await cluster.plane.operator_kubeconfig())


async def fill(cluster, nodes, pods, cpu="1", **pod_spec):
    await cluster.add_nodes(nodes)
    deployment = await cluster.deploy("web", pods, cpu, **pod_spec)
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=pods)
    return deployment


async def apply(cluster, text):
    done = await cluster.kubectl("apply", "-o", "json", "-f", "-", stdin=text)
    return Config(cluster, json.loads(done.stdout))


@on_both_versions
async def test_recommend_plan_apply_status_and_a_burst(cluster, commands, operator):
    web = await fill(cluster, 2, 24)
    await cluster.start_autoscaler()

    text = (await commands.run("recommend", "--per-pool", "--price", "cpu=0.05")).stdout
    (planned,) = (await commands.json("plan", "-f", "-", stdin=text))["items"]
    assert (planned["groups"][0]["create"], planned["extraNodes"]) == (3, 1)
    assert [write for write in cluster.writes() if write.resource != "leases"] == []

    config = await apply(cluster, text)
    await config.filled(3)
    status = await commands.status()
    assert (status["reason"], status["roomForPods"], len(cluster.nodes)) == ("Filled", 12, 3)
    assert status["costPerMonth"] == planned["cost"]["perMonth"] == 109.5

    await cluster.scale(web, 36)
    await eventually(lambda: operator.metric("workload_starts_total", start="instant"), equals=12)


async def test_plan_predicts_every_write_node_and_cost_through_a_series_of_edits(
    cluster, commands, operator
):
    await fill(cluster, 2, 2, cpu="10")
    await cluster.start_autoscaler()
    spares = {"nodeBuffer": {"count": specs.percentage(50)}}
    edits = [
        specs.fixed(5, {"cpu": "2"}, control=specs.NO_COOLDOWN),
        specs.auto(20, {"cpu": "2"}) | spares,
        specs.auto(50, {"cpu": "12"}) | spares,
        specs.fixed(1, {"cpu": "12"}, control=specs.NO_COOLDOWN),
    ]
    for spec in (each | PRICING for each in edits):
        planned = await commands.plan(spec)
        groups, writes = planned["groups"], len(cluster.writes())
        nodes = len(cluster.nodes) + planned["extraNodes"] - planned["freedNodes"]

        config = await apply(cluster, as_file(manifest(spec)))
        await eventually(
            lambda config=config: settled(config),
            equals=[
                (each["wanted"], each["target"], each["settlesAt"], each["explanation"])
                for each in groups
                if each["explanation"] != "Switched off."
            ],
        )
        await eventually(lambda: len(cluster.nodes), equals=nodes)

        verbs = [write.verb for write in cluster.writes()[writes:] if write.resource == "pods"]
        for verb in ("create", "delete"):
            assert verbs.count(verb) == sum(each[verb] for each in groups), (verb, planned)
        assert (await commands.status())["costPerMonth"] == planned["cost"]["perMonth"]


async def settled(config):
    groups = (await config.status())["groups"]
    assert not any(each.get("outdated") for each in groups)
    return [(each["wanted"], each["target"], each["ready"], each["explanation"]) for each in groups]


async def test_plan_and_status_know_the_operators_cooldown(cluster, commands, operator):
    await cluster.add_nodes(1)
    config = await cluster.add_config(specs.fixed(2))
    await config.filled(2)

    (group,) = (await commands.plan(specs.fixed(5)))["groups"]
    await config.edit(specs.fixed(5))

    assert (group["target"], group["create"], group["settlesAt"]) == (2, 0, 5)
    await config.says("CoolingDown", "ScaleUpCooldown", group["cooldown"]["until"][:19])
    assert (await commands.status())["groups"][0]["cooldown"] == group["cooldown"]


async def test_plan_keeps_what_kubectl_apply_keeps(cluster, commands):
    config = await apply(
        cluster, as_file(manifest(specs.fixed(1) | {"nodeBuffer": {"hold": True}}))
    )
    await config.edit({"suspend": True})
    text = as_file(manifest(specs.fixed(2)))

    planned = await commands.json("plan", "-f", "-", stdin=text)
    await apply(cluster, text)

    assert [each["create"] for each in planned["items"][0]["groups"] if each["create"]] == []
    assert "kubectl apply keeps suspend of buffer" in planned["notes"][0]
    assert (await commands.plan(specs.fixed(2)))["action"] == "unchanged"


async def test_plan_says_that_a_namespace_is_missing(cluster):
    text = as_file(manifest(specs.fixed(1), namespace="nowhere"))
    command = (*BUFFEROP, "plan", "-f", "-", f"--kubeconfig={cluster.plane.kubeconfig}")
    assert "Namespace nowhere does not exist" in (await run_program(*command, stdin=text)).stdout


async def test_plan_goes_by_the_deployed_operators_flags(cluster, commands):
    path = f"/apis/apps/v1/namespaces/{names.OPERATOR_NAMESPACE}/deployments/{names.OPERATOR}"

    def arguments(*words):
        return [{"op": "replace", "path": "/spec/template/spec/containers/0/args", "value": words}]

    await cluster.patch(path, arguments("run", "--allowed-images", "ours/*"))
    cluster.cleanup.push_async_callback(cluster.patch, path, arguments("run"))
    spec = specs.fixed(1, image="theirs/pause")

    refused = await commands.run("plan", "-f", "-", stdin=as_file(manifest(spec)), check=False)

    assert (refused.returncode, "ImageNotAllowed" in refused.stdout) == (1, True)
    assert (await commands.plan(spec, "--allowed-images=*"))["valid"]


async def test_plan_and_recommend_work_before_the_install_and_status_says_what_is_missing(
    own_cluster,
):
    await fill(own_cluster, 1, 12)
    await own_cluster.kubectl("delete", "crd", "--all")
    own_cluster.cleanup.push_async_callback(own_cluster.kubectl, "apply", "-k", ROOT / "crd")
    await own_cluster.kubectl("delete", "priorityclass", names.BUFFER_CLASS)
    commands = Commands(own_cluster, own_cluster.plane.kubeconfig)

    text = (await commands.run("recommend", "--per-pool")).stdout
    planned = (await commands.run("plan", "-f", "-", stdin=text)).stdout
    status = await commands.run("status", check=False)

    assert ("0 -> 2 (1 cpu each): create 2" in planned, "is not installed" in planned) == (
        True,
        True,
    )
    assert (status.returncode, "CRD is not installed" in status.stderr) == (1, True)


async def test_status_gives_the_reasons_that_take_an_autoscaler_or_a_refusal_to_know(
    cluster, commands, operator
):
    await cluster.add_nodes(1)
    await cluster.start_autoscaler(pool(max_size=1))
    config = await cluster.add_config(specs.fixed(13, control=specs.NO_COOLDOWN))
    message = await config.says("Ready", "AutoscalerDeclined", "max node group size")
    assert [each["message"] for each in (await commands.status())["findings"]] == [message]

    await cluster.add_quota("few", {"pods": "13"})
    await config.edit({"bufferPods": {"number": 14}})
    await config.says("Ready", "CreateRefused", "few")
    assert (await commands.status())["reason"] == "CreateRefused"
    planned = await commands.plan(specs.fixed(14, control=specs.NO_COOLDOWN))
    assert planned["findings"][0]["reason"] == "CreateRefused"


@pytest.mark.parametrize("on_a_terminal", [False, True])
async def test_status_watch_follows_the_cluster_until_ctrl_c(
    cluster, commands, operator, on_a_terminal
):
    await cluster.add_config(specs.fixed(2))
    ours, theirs = pty.openpty() if on_a_terminal else os.pipe()
    os.set_blocking(ours, False)
    env = os.environ | {"TERM": "xterm", "NO_COLOR": "1", "PYTHONUTF8": "1"}
    seen = bytearray()

    def shows(words):
        seen.extend(os.read(ours, 2**16))
        return words in seen

    command = [*BUFFEROP, "status", "-w", *commands.flags]
    with subprocess.Popen(command, stdout=theirs, env=env) as watch:  # noqa: ASYNC220
        try:
            await eventually(lambda: shows(b"0/2"))
            await cluster.add_nodes(1)
            await eventually(lambda: shows(b"2/2"))
        finally:
            watch.send_signal(signal.SIGINT)
    for descriptor in (ours, theirs):
        os.close(descriptor)

    assert (watch.returncode, b"\x1b" in seen, b"\x1b[32m" in seen) == (0, on_a_terminal, False)


async def test_the_contexts_namespace_is_the_default(cluster, tmp_path):
    await cluster.add_config(specs.fixed(1))
    kubeconfig = yaml.safe_load(cluster.plane.kubeconfig.read_text())
    kubeconfig["contexts"][0]["context"]["namespace"] = cluster.namespace
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))

    async def status(path, *flags):
        env = os.environ | {"KUBECONFIG": str(path)}
        return await run_program(*BUFFEROP, "status", *flags, env=env, check=False)

    assert "NotObserved" in (await status(tmp_path / "kubeconfig")).stdout
    assert (
        "No BufferConfigs in namespace default" in (await status(cluster.plane.kubeconfig)).stderr
    )
    assert f"{cluster.namespace}/buffer" in (await status(cluster.plane.kubeconfig, "-A")).stdout
    assert (await status(tmp_path / "kubeconfig", "other")).returncode == 1


async def test_missing_rights_give_one_line(cluster, tmp_path):
    kubeconfig = yaml.safe_load(cluster.plane.kubeconfig.read_text())
    kubeconfig["users"][0]["user"]["as"] = "nobody"
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))

    done = await Commands(cluster, tmp_path / "kubeconfig").run("recommend", check=False)

    (line,) = done.stderr.splitlines()
    assert (done.returncode, "may not list pods" in line) == (1, True)


async def test_a_recommendation_for_a_tainted_gpu_pool_fills(cluster, commands, operator):
    await cluster.add_nodes(1, pool("gpu", gpus=4, taints=(Taint("gpu", "NoSchedule", "y"),)))
    container = {"name": "a", "image": "a", "resources": {"limits": {"nvidia.com/gpu": 1}}}
    tolerant = {"containers": [container], "tolerations": [{"operator": "Exists"}]}
    await cluster.add_pod("job", metadata={"labels": {"spark-role": "driver"}}, **tolerant)
    await eventually(lambda: cluster.running(Role.WORKLOAD))

    config = await apply(cluster, (await commands.run("recommend", "--per-pool")).stdout)

    await config.filled(1)
    await config.has("Effective", "GivesRoom")


async def test_a_live_recipe_is_migrated_to_cpas_size(cluster, operator):
    await cluster.add_nodes(5)
    old = [pause(replicas=0), config_map(linear={"nodesPerReplica": 2, "coresPerReplica": 16})]
    await cluster.kubectl(
        "create", "-f", "-", stdin=as_file(*old).replace("spare", cluster.namespace)
    )
    live = await cluster.kubectl("get", "all,configmaps,priorityclasses", "-o", "yaml")

    done = await run_program(*BUFFEROP, "migrate", "-f", "-", stdin=live.stdout)

    await (await apply(cluster, done.stdout)).filled(4)
    assert "not carried over" not in done.stderr


SCALARS = (
    "y N on OFF yEs ~ null 1e3 1E-1 .5 2.0 010 09 0x1f 0o7 0b11 1_000 +1 12:30 2030-01-01 1.2.3 1e"
)


async def test_unquoted_values_mean_what_they_mean_to_kubectl(cluster):
    head = "apiVersion: a.b/v1\nkind: A\nmetadata: {name: a}\nkeys: {on: 1, 2: 3}\nvalues:\n"
    text = head + "".join(f"  - {each}\n" for each in SCALARS.split())

    done = await cluster.kubectl("label", "--local", "-f", "-", "a=b", "-o", "json", stdin=text)

    (ours,), theirs = parse("f", text.encode()).documents, json.loads(done.stdout)
    assert repr((ours.body["values"], sorted(ours.body["keys"]))) == repr(
        (theirs["values"], sorted(theirs["keys"]))
    )
