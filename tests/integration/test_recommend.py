"""What `bufferop recommend` prints for a cluster of several kinds of pool is applied, and fills."""

import json
from collections import Counter

import yaml

from tests.support.advice import spread
from tests.support.cluster import Config, pool
from tests.support.commands import Commands, offline
from tests.support.views import Role
from tests.support.waiting import eventually


async def as_user_who_may_list(cluster, directory, *resources):
    rbac, name = "rbac.authorization.k8s.io", cluster.namespace
    rule = {"apiGroups": [""], "resources": resources, "verbs": ["list"]}
    await cluster.create(f"{rbac}/v1", "ClusterRole", name, cluster_wide=True, rules=[rule])
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "User", "name": name}],
    }
    await cluster.create(f"{rbac}/v1", "ClusterRoleBinding", name, cluster_wide=True, **binding)
    kubeconfig = yaml.safe_load(cluster.plane.kubeconfig.read_text())
    kubeconfig["users"][0]["user"]["as"] = name
    (directory / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    return Commands(cluster, directory / "kubeconfig")


async def test_the_first_advice_only_observes_and_has_a_budget(cluster, operator):
    await cluster.add_nodes(1)
    await cluster.add_pod("web", cpu="2")
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=1)
    commands = Commands(cluster, cluster.plane.kubeconfig)

    text = (await commands.run("recommend", "--price=cpu=0.05")).stdout
    applied = await cluster.kubectl("apply", "-o", "json", "-f", "-", stdin=text)
    config = Config(cluster, json.loads(applied.stdout))

    async def is_valid():
        conditions = (await config.status()).get("conditions", ())
        return any(each["type"] == "Valid" and each["status"] == "True" for each in conditions)

    await eventually(is_valid)
    assert (config.manifest["spec"]["pricing"]["monthlyBudget"], config.pods) == (460, [])
    again = await commands.run("recommend")
    assert ("monthlyBudget: 460" in again.stdout, "/cluster exists" in again.stderr) == (True, True)


async def test_advice_for_zones_an_hpa_jobs_and_a_large_image_fills(cluster, operator, tmp_path):
    zones = {}
    for zone in "ab":
        zones |= await cluster.add_zones([zone], pool(f"web-{zone}"))
    await cluster.add_nodes(1, pool("ci"))
    model_node, _ = await cluster.add_nodes(2, pool("model"))
    for node in zones:
        await cluster.patch(f"/api/v1/nodes/{node}", {"metadata": {"labels": {"role": "web"}}})

    await cluster.deploy("web", 4, nodeSelector={"role": "web"}, **spread())
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    scaler = {"scaleTargetRef": target, "minReplicas": 4, "maxReplicas": 40}
    hpa = await cluster.create("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=scaler)
    cluster.cleanup.push_async_callback(cluster.delete, hpa)
    await cluster.deploy("train", 0, nodeSelector={"node-pool": "gpu"})
    for index in range(10):
        await cluster.add_pod(f"build-{index}", "250m", nodeSelector={"node-pool": "ci"})
    container = {"name": "a", "image": "acme/model:v7", "resources": {"requests": {"cpu": "8"}}}
    await cluster.add_pod("model", containers=[container], nodeName=model_node)
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=15)

    async def listed_images():
        return (await cluster.get(f"/api/v1/nodes/{model_node}"))["status"]["images"]

    await eventually(listed_images)
    image = {"names": ["docker.io/acme/model:v7"], "sizeBytes": 8 * 10**9}
    await cluster.patch(f"/api/v1/nodes/{model_node}/status", {"status": {"images": [image]}})

    done = await Commands(cluster, cluster.plane.kubeconfig).run("recommend", "--per-pool")

    assert "node-pool=gpu, which is selected by Deployment" in done.stderr
    assert offline("validate", "--strict", "-f", "-", stdin=done.stdout).exit_code == 0
    applied = await cluster.kubectl("apply", "-o", "json", "-f", "-", stdin=done.stdout)
    ci, model, web = (Config(cluster, each) for each in json.loads(applied.stdout)["items"])
    assert Counter(zones[pod.node] for pod in await web.filled(4)) == {"a": 2, "b": 2}
    assert web.manifest["spec"]["bufferPods"]["strategy"] == "workload"
    await ci.has("Ready", "Filled")
    assert await eventually(lambda: {pod.requests["cpu"] for pod in ci.pods}) == {250}
    assert (await model.has("ImagesPulled", "Pulled"))["status"] == "True"
    assert [pod.requests["cpu"] for pod in model.pods if pod.role is Role.ANCHOR] == [12000]
    for config in (ci, model, web):
        await config.has("Effective", "GivesRoom")

    limited = await as_user_who_may_list(cluster, tmp_path, "nodes", "pods")
    done = await eventually(lambda: limited.run("recommend", "--per-pool"))

    configs = {each["metadata"]["name"]: each["spec"] for each in yaml.safe_load_all(done.stdout)}
    assert configs["web"]["bufferPods"]["strategy"] == "auto"
    for resource in ("horizontalpodautoscalers", "deployments"):
        assert f"note: These credentials may not list {resource}, so" in done.stderr
