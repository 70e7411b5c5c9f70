"""The commands, for the admin of one namespace. Another namespace has the load."""

import json
import signal
import subprocess
import uuid

import pytest

from bufferop.api import install, names
from bufferop.sandbox import objects
from tests.support import specs
from tests.support.cluster import Config, kubectl
from tests.support.commands import BUFFEROP, Commands, as_file, manifest
from tests.support.fixtures import on_both_versions
from tests.support.waiting import eventually

RBAC = "rbac.authorization.k8s.io"
PRICING = {"pricing": {"currency": "USD", "perHour": {"cpu": 0.05}}}
DEPLOYMENT = f"/apis/apps/v1/namespaces/{names.OPERATOR_NAMESPACE}/deployments/{names.OPERATOR}"
PODS = "list pods across the cluster"


async def can(cluster, account, action):
    user = f"--as=system:serviceaccount:{cluster.namespace}:{account}"
    done = await cluster.kubectl("auth", "can-i", *action.split(), user, check=False)
    return done.stdout.strip() == "yes"


async def user(cluster, name, *, in_namespace=None, everywhere=None):
    """Commands under a real token, which is bound to these ClusterRoles."""
    await cluster.create("v1", "ServiceAccount", name)
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": cluster.namespace}]
    for kind, role in (("RoleBinding", in_namespace), ("ClusterRoleBinding", everywhere)):
        if role:
            await cluster.create(
                f"{RBAC}/v1",
                kind,
                f"{cluster.namespace}-{name}",
                cluster_wide=kind != "RoleBinding",
                roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
                subjects=subjects,
            )
    await eventually(lambda: can(cluster, name, "list bufferconfigs"))
    await eventually(lambda: can(cluster, name, "list nodes"), equals=bool(everywhere))
    token = await cluster.plane.token_for(cluster.namespace, name)
    return Commands(cluster, cluster.plane.write_kubeconfig(f"tenant-{name}", token))


@pytest.fixture
async def admin(cluster):
    return await user(cluster, "admin", in_namespace="admin", everywhere=names.READER_ROLE)


@pytest.fixture
def everything(cluster):
    return Commands(cluster, cluster.plane.kubeconfig)


@pytest.fixture
async def shop(cluster):
    """Another team's namespace, whose pods take 20 of the 24 cores."""
    await cluster.add_nodes(2)
    await cluster.add_namespace(name := f"shop-{uuid.uuid4().hex[:8]}")
    web = await objects.create(cluster.client, objects.deployment(name, "web", 4, {"cpu": "5"}))
    cluster.cleanup.push_async_callback(
        kubectl, cluster.plane, "delete", "deployments,pods", "--all", "-n", name, "--wait=false"
    )

    async def running():
        return (await cluster.get(objects.path_of(web)))["status"]["readyReplicas"]

    await eventually(running, equals=4)
    return name


def left_out(item):
    return {key: each["needs"] for each in item["leftOut"] for key in each["keys"]}


async def test_the_roles_show_nothing_of_other_teams_and_allow_no_write(cluster, admin):
    for resource in ("pods", "deployments", "statefulsets", "bufferconfigs", "podtemplates"):
        assert await can(cluster, "admin", f"list {resource}")
        assert not await can(cluster, "admin", f"list {resource} -A")
        assert not await can(cluster, "admin", f"get {resource}/web -n default")
    for verb in ("create", "patch", "delete"):
        assert not await can(cluster, "admin", f"{verb} bufferconfigs")


@on_both_versions
async def test_status_gives_the_figures_that_all_rights_give(
    cluster, operator, shop, admin, everything
):
    alone = await user(cluster, "alone", in_namespace="admin")
    config = await cluster.add_config(specs.auto(10) | PRICING)
    await config.filled(3)

    async def agree(commands):
        assert await commands.status() == await everything.status()
        return True

    await eventually(lambda: agree(admin))
    await eventually(lambda: agree(alone))
    report = await admin.json("status")
    assert (report["source"], report["leader"]["state"]) == ("status", "Held")
    assert (report["items"][0]["roomForPods"], report["totals"][0]["costPerMonth"]) == (4, 109.5)
    assert "pods" in report["missingRights"][0]
    assert (await alone.json("status"))["leader"]["state"] == "Unknown"
    assert "As the operator stored it" in (await admin.run("status")).stdout


async def test_a_stored_status_does_not_stay_green_once_its_pods_are_gone(
    cluster, operator, shop, admin
):
    alone = await user(cluster, "alone", in_namespace="admin")
    config = await cluster.add_config(specs.fixed(2) | PRICING)
    await config.filled(2)
    await operator.stop()
    await cluster.delete_pod(config.pods[0])

    for commands in (admin, alone):
        item = await commands.status()
        assert (item["ready"], item["groups"][0]["ready"], item["roomForPods"]) == (False, 1, None)
        assert "costPerMonth" in left_out(item)

    await config.edit(specs.fixed(1))
    assert (await admin.status())["reason"] == "NotObserved"
    await cluster.add_config(specs.fixed(1), "new")
    item = await admin.status("new")
    assert (item["ready"], item["groups"], "groups" in left_out(item)) == (False, [], True)


async def test_status_shows_the_operators_cooldown(cluster, operator, shop, admin, everything):
    config = await cluster.add_config(specs.fixed(2))
    await config.filled(2)
    await config.edit(specs.fixed(3))
    await config.has("CoolingDown", "ScaleUpCooldown")

    groups = (await admin.status())["groups"]

    assert groups[0]["cooldown"]
    assert groups == (await everything.status())["groups"]


async def test_status_watch_follows_the_namespace(cluster, operator, admin, tmp_path):
    await cluster.add_config(specs.fixed(2))
    printed, errors = tmp_path / "printed", tmp_path / "errors"
    command = [*BUFFEROP, "status", "-w", *admin.flags]
    with (
        printed.open("w") as out,
        errors.open("w") as err,
        subprocess.Popen(command, stdout=out, stderr=err) as watch,  # noqa: ASYNC220
    ):
        try:
            await eventually(lambda: "0/2" in printed.read_text())
            await cluster.add_nodes(1)
            await eventually(lambda: "2/2" in printed.read_text())
            await eventually(lambda: "Filled" in printed.read_text())
        finally:
            watch.send_signal(signal.SIGINT)

    assert (watch.returncode, errors.read_text()) == (0, "")


def assert_right_or_named(seen, whole):
    """Each figure is the one that all rights give, or is null and named."""
    named = left_out(seen)
    for key in whole.keys() - {"groups", "cost", "findings", "leftOut"}:
        assert seen[key] == whole[key] or (seen[key] is None and key in named), key
    assert seen["cost"] or "cost" in named
    for key, figure in (seen["cost"] or {}).items():
        assert figure == whole["cost"][key] or (figure is None and f"cost.{key}" in named), key
    by_anchor = {each["anchor"]: each for each in whole["groups"]}
    for group in seen["groups"]:
        truth = by_anchor.pop(group["anchor"])
        for key, figure in group.items():
            assert figure == truth[key] or (figure is None and f"groups.{key}" in named), key
    assert not by_anchor or "groups" in named
    assert all(each in whole["findings"] for each in seen["findings"])


async def test_plan_gives_no_figure_that_all_rights_would_not(cluster, shop, admin, everything):
    await cluster.deploy("own", 2, "500m")
    following = {"kind": "Deployment", "percentage": 100}
    plans = {
        "fixed": specs.fixed(9),
        "auto": specs.auto(50),
        "linear": specs.linear(coresPerReplica=2),
        "spares": specs.anchors(count=specs.absolute(2)),
        "plain": specs.anchors(count=specs.absolute(2), fill=False),
        "share": specs.fixed(1) | {"nodeBuffer": {"count": specs.percentage(50)}},
        "fill": specs.anchors(count=specs.absolute(1), fill=True),
        "hold": specs.anchors(hold=True),
        "own": specs.computed("workload", following | {"name": "own"}),
        "foreign": specs.computed("workload", following | {"name": "web", "namespace": shop}),
    }
    seen = {}
    for name, spec in plans.items():
        seen[name] = await admin.plan(spec | PRICING)
        assert_right_or_named(seen[name], await everything.plan(spec | PRICING))

    def creates(name):
        return sum(each["create"] for each in seen[name]["groups"])

    assert [creates(each) for each in ("fixed", "plain", "share", "own")] == [9, 2, 1, 2]
    assert (seen["fixed"]["cost"]["perMonth"], seen["linear"]["groups"][0]["wanted"]) == (328.5, 12)
    assert seen["spares"]["groups"][-1]["wanted"] == 2
    assert left_out(seen["fixed"])["extraNodes"] == left_out(seen["auto"])["groups"] == [PODS]
    assert left_out(seen["foreign"])["valid"] == [f"list pods, deployments in namespace {shop}"]
    files = as_file(*(manifest(spec | PRICING, name) for name, spec in plans.items()))
    text = (await admin.run("plan", "-f", "-", stdin=files)).stdout
    assert f"For lack of the right to {PODS}:" in text
    assert "extra node" not in text
    assert "None" not in text


async def test_plan_takes_an_unchanged_size_from_the_status_and_foresees_a_roll(
    cluster, operator, shop, admin, everything
):
    text = as_file(manifest(spec := specs.auto(10) | PRICING))
    applied = await cluster.kubectl("apply", "-o=json", "-f-", stdin=text)
    await Config(cluster, json.loads(applied.stdout)).filled(3)

    unchanged = await admin.plan(spec)
    rolled = await admin.plan(edit := specs.fixed(3, {"cpu": "2"}) | PRICING)

    assert (unchanged["groups"][0]["wanted"], rolled["groups"][0]["delete"]) == (3, 3)
    assert_right_or_named(unchanged, await everything.plan(spec))
    assert_right_or_named(rolled, await everything.plan(edit))


async def test_plan_knows_the_operators_flags_and_that_a_cap_is_shared(cluster, admin):
    def arguments(*words):
        return [{"op": "replace", "path": "/spec/template/spec/containers/0/args", "value": words}]

    await cluster.patch(DEPLOYMENT, arguments("run", "--allowed-images=", "--max-placeholders=9"))
    cluster.cleanup.push_async_callback(cluster.patch, DEPLOYMENT, arguments("run"))

    refused = await admin.plan(specs.fixed(1, image="theirs/pause"), check=False)
    capped = await admin.plan(specs.fixed(5))

    assert (refused["valid"], refused["findings"][0]["reason"]) == (False, "ImageNotAllowed")
    assert capped["groups"] == []
    assert "is 5 unless other namespaces use up a cap" in capped["leftOut"][0]["figure"]


async def test_what_needs_more_fails_with_one_line_that_names_the_right(cluster, admin):
    alone = await user(cluster, "alone", in_namespace="admin")
    await cluster.deploy("own", 1)
    file = as_file(manifest(specs.fixed(1)))

    for commands, arguments, words in (
        (alone, ("plan", "-f", "-"), "list nodes, priorityclasses across the cluster"),
        (alone, ("plan", "-f", "-"), names.READER_ROLE),
        (admin, ("status", "-A"), "list bufferconfigs, pods across the cluster"),
        (admin, ("status", "-n", "default"), "list bufferconfigs, pods in namespace default"),
        (admin, ("explain", "deployment/own"), "may not list bufferconfigs, pods, "),
        (admin, ("recommend",), PODS),
    ):
        done = await commands.run(*arguments, stdin=file, check=False)
        lines = done.stderr.splitlines()
        assert (done.returncode, len(lines), words in lines[0]) == (1, 1, True), done.stderr


async def test_record_needs_no_right_to_nodes(cluster):
    alone = await user(cluster, "alone", in_namespace="admin")
    await cluster.add_pod("own", nodeSelector={"node-pool": "batch"})

    done = await alone.run("record", "--duration=1s")
    assert (done.stdout.endswith(",batch\n"), "may not list nodes" in done.stderr) == (True, True)


async def test_the_commands_need_no_optional_right(cluster, operator):
    rules = [each.rule() for each in install.READ_PERMISSIONS]
    role = f"{cluster.namespace}-required"
    await cluster.create(f"{RBAC}/v1", "ClusterRole", role, cluster_wide=True, rules=rules)
    commands = await user(cluster, "viewer", everywhere=role)
    (node,) = await cluster.add_nodes(1)
    await cluster.deploy("own", 0)
    await (await cluster.add_config(specs.anchors(count=specs.absolute(1)))).filled(1)

    report = await commands.json("status")
    assert (report["source"], report["items"][0]["leftOut"]) == ("cluster", [])
    assert (await commands.plan(specs.fixed(1)))["extraNodes"] is not None
    assert (await commands.json("explain", "deployment/own", "--replicas=1"))["wouldStart"] == 1

    labels = {"karpenter.sh/nodepool": "default"}
    await cluster.patch(f"/api/v1/nodes/{node}", {"metadata": {"labels": labels}})
    report, needs = await commands.json("status"), ["list nodepools across the cluster"]
    assert (report["source"], report["missingRights"]) == ("status", needs)
    assert left_out(await commands.plan(specs.anchors(hold=True)))["groups"] == needs
    assert (await commands.plan(specs.fixed(1)))["leftOut"] == []
