"""The dry run of a workload's pod, and workloads of other kinds."""

from asyncio import sleep

import pytest

from bufferop.cache.named_workloads import MAX_KINDS
from bufferop.sandbox import objects
from tests.support import specs
from tests.support.answers import refused
from tests.support.virtual_cluster import on_virtual_cluster, until

QUIET = specs.NO_COOLDOWN | {"reconcileInterval": 3600}
ROLLOUT = {"apiGroup": "argoproj.io", "kind": "Rollout"}


def following(**reference):
    workload = {"name": "web", "namespace": "apps", "percentage": 50, **reference}
    pods = {"number": 2, "strategy": "workload", "workload": workload}
    return {"bufferPods": pods, "control": QUIET}


def add_workload(cluster, resource="deployments", name="web", replicas=0, **spec):
    manifest = objects.deployment("apps", name, replicas, {"cpu": "1"})
    manifest["spec"] |= spec
    return cluster.api.create(resource, manifest)["metadata"]["uid"]


def edit_template(cluster, uid, **template):
    cluster.api.update("deployments", uid, {"spec": {"template": template}})


def requesting(cpu):
    return {"containers": [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]}


def cpus(config):
    return [pod.requests["cpu"] for pod in config.pods]


class Injector:
    """Admission in the workload's namespace: it adds a sidecar, unless it has a fault."""

    def __init__(self, cluster):
        self.cpu, self.fault, self.pods = "500m", None, []
        cluster.api.inject("dry-run pods", self._answer)

    async def _answer(self, request, serve):
        if request.namespace == "apps":
            self.pods.append(pod := request.body)
            if self.fault:
                return await self.fault(request, serve)
            if not pod["metadata"]["annotations"]:
                sidecar = {"name": "proxy", "resources": {"requests": {"cpu": self.cpu}}}
                pod["spec"]["containers"].append(sidecar)
        return serve()


@on_virtual_cluster
async def test_with_no_pod_the_shape_is_the_dry_runs_from_the_first_placeholder_on(cluster):
    injector = Injector(cluster)
    cluster.add_node()
    add_workload(cluster, name="unnamed")
    config = cluster.add_config(following())
    await cluster.start_controller()
    await until(lambda: config.reason("Valid") == "WorkloadNotFound", within=10)

    add_workload(cluster)
    await sleep(60)
    assert (cpus(config), cluster.count("create pods")) == ([1500] * 2, 2)
    assert [pod["metadata"]["generateName"] for pod in injector.pods] == ["web-"]


@on_virtual_cluster
async def test_the_dry_run_follows_the_template_and_admission_but_not_the_replicas(cluster):
    injector, web = Injector(cluster), add_workload(cluster)
    config = await cluster.start(following())

    cluster.api.update("deployments", web, {"spec": {"replicas": 1}})
    await sleep(10)
    assert len(injector.pods) == 1

    edit_template(cluster, web, spec=requesting("2"))
    await sleep(10)
    assert (cpus(config), cluster.count("create pods")) == ([2500] * 2, 2)

    injector.cpu = "1"
    await until(lambda: cpus(config) == [3000] * 2, within=310)

    edit_template(cluster, web, metadata={"annotations": {"inject": "false"}})
    await until(lambda: cpus(config) == [2000] * 2, within=10)


@pytest.mark.parametrize("code", [403, 500])
@on_virtual_cluster
async def test_the_last_result_stands_when_a_later_dry_run_fails(cluster, code):
    injector = Injector(cluster)
    add_workload(cluster)
    config = await cluster.start(following())

    injector.fault = refused(code)
    await sleep(900)
    assert (cpus(config), cluster.writes) == ([1500] * 2, [])
    assert 1 < len(injector.pods) < 30


@pytest.mark.parametrize(
    "fault",
    [
        refused(500, "failed calling webhook"),
        refused(429),
        refused(403, "exceeded quota: team"),
        refused(403, 'User "viewer" cannot create resource "pods"'),
    ],
)
@on_virtual_cluster
async def test_no_placeholder_is_rolled_while_the_first_dry_run_fails(cluster, fault):
    injector = Injector(cluster)
    add_workload(cluster)
    config = await cluster.start(following())

    injector.fault = fault
    await cluster.start_controller()
    await sleep(600)
    assert (cpus(config), config.reason("Effective")) == ([1500] * 2, "WorkloadDryRunFailed")

    injector.fault = None
    await until(lambda: config.reason("Effective") == "GivesRoom", within=70)
    assert cluster.count("delete pods") == 0


@on_virtual_cluster
async def test_a_refused_template_is_copied_bare_and_the_refusal_is_quoted(cluster):
    injector, web = Injector(cluster), add_workload(cluster)
    config = await cluster.start(following())

    injector.fault = refused(403, 'pods "web-x7k2p" is forbidden: too large')
    edit_template(cluster, web, spec=requesting("8"))
    await sleep(20)
    assert cpus(config) == [8000] * 2
    assert 'pods "web-*" is forbidden: too large' in config.condition("Effective")["message"]


@on_virtual_cluster
async def test_a_kind_is_watched_only_while_a_config_names_it(cluster):
    cluster.api.define("argoproj.io", "Rollout")
    rollout = add_workload(cluster, "rollouts", replicas=6)
    config = await cluster.start(following(**ROLLOUT))
    other = cluster.add_config(following(**ROLLOUT, name="absent"), name="other")

    cluster.api.update("rollouts", rollout, {"spec": {"replicas": 10}})
    await until(lambda: config.running == 5, within=5)
    assert (other.reason("Valid"), cluster.api.watching["rollouts"]) == ("WorkloadNotFound", 1)

    cluster.api.delete("rollouts", rollout)
    await until(lambda: config.reason("Valid") == "WorkloadNotFound", within=5)

    config.delete()
    other.edit(following(apiGroup="apps", kind="Deployment"))
    await sleep(5)
    cluster.api.requests.clear()
    await sleep(600)
    assert (cluster.api.watching["rollouts"], cluster.count("list rollouts")) == (0, 0)


@on_virtual_cluster
async def test_a_workload_of_another_kind_outlasts_a_failing_server(cluster):
    cluster.api.define("argoproj.io", "Rollout")
    add_workload(cluster, "rollouts", replicas=6)
    config = await cluster.start(following(**ROLLOUT))

    cluster.api.inject("list rollouts", refused(503))
    cluster.api.break_watch("rollouts")
    await sleep(600)
    assert (config.running, config.reason("Valid"), cluster.writes) == (3, "Accepted", [])


@on_virtual_cluster
async def test_pods_are_found_by_the_selector_of_the_scale_subresource(cluster):
    cluster.api.define("argoproj.io", "Rollout")
    rollout = add_workload(cluster, "rollouts")
    cluster.api.update("rollouts", rollout, {"status": {"selector": "app in (web,api),!canary"}})
    metadata = {"name": "owned-by-none", "namespace": "apps", "labels": {"app": "web"}}
    cluster.api.create("pods", {"metadata": metadata, "spec": requesting("3")})

    assert cpus(await cluster.start(following(**ROLLOUT))) == [3000] * 2


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"template": {"spec": {}}}, "no pod template at spec.template"),
        ({"workloadRef": {"kind": "Deployment", "name": "a,b"}}, "Deployment that does not exist"),
        ({"template": {"spec": requesting("much")}}, "template is malformed"),
        ({"template": {"spec": requesting("1") | {"tolerations": [1]}}}, "template is malformed"),
        ({"template": {"spec": requesting("1") | {"nodeSelector": {"a": 1}}}}, "is malformed"),
    ],
)
@on_virtual_cluster
async def test_a_custom_resource_without_a_good_template_is_named(cluster, spec, words):
    cluster.api.define("argoproj.io", "Rollout")
    add_workload(cluster, "rollouts", **spec)
    config = cluster.add_config(following(**ROLLOUT))
    await cluster.start_controller()

    await until(lambda: config.reason("Valid") == "WorkloadUnreadable", within=5)
    assert words in config.condition("Valid")["message"]


@on_virtual_cluster
async def test_no_kind_is_read_without_a_scale_or_for_a_namespace_that_is_not_allowed(cluster):
    cluster.api.define("vault.example.com", "Secret", scalable=False)
    cluster.api.define("argoproj.io", "Rollout")
    secret = cluster.add_config(following(apiGroup="vault.example.com", kind="Secret"))
    outsider = cluster.add_config(following(**ROLLOUT), namespace="outsider")
    await cluster.start_controller(allowed_namespaces=("buffers",))

    await sleep(120)
    assert "Secret has no scale subresource" in secret.condition("Valid")["message"]
    assert "--allowed-namespaces" in outsider.condition("Valid")["message"]
    assert {"secrets", "rollouts"}.isdisjoint(each.resource for each in cluster.api.requests)


@on_virtual_cluster
async def test_the_number_of_watched_kinds_is_bounded_and_wrong_names_do_not_count(cluster):
    configs = []
    for serial in range(MAX_KINDS + 1):
        group, kind = f"g{serial}.example.com", f"Set{serial}"
        cluster.api.define(group, kind)
        cluster.add_config(following(apiGroup=group, kind="Typo"), f"typo-{serial}")
        configs.append(cluster.add_config(following(apiGroup=group, kind=kind), f"c-{serial}"))
    await cluster.start_controller()

    await sleep(10)
    (left_out,) = (each for each in configs if each.reason("Valid") == "WorkloadUnreadable")
    assert f"watches {MAX_KINDS} other kinds" in left_out.condition("Valid")["message"]

    next(each for each in configs if each is not left_out).delete()
    await until(lambda: left_out.reason("Valid") == "WorkloadNotFound", within=40)
