"""Images reach the nodes of placeholders, without running and without getting in anybody's way."""

import copy
import functools
from asyncio import sleep

import pytest
from pydantic import ValidationError

from bufferop.api.spec import Spec
from bufferop.sandbox.cluster import in_background
from bufferop.sandbox.pulls import Images
from tests.support import specs
from tests.support.answers import mutated, never_arrives, refused, reply_lost
from tests.support.views import CONFIG_LABEL, Role
from tests.support.virtual_cluster import NAMESPACE, on_virtual_cluster, until
from tests.support.virtual_time import now


class Kubelets(Images):
    """The sandbox's pulls, each of which takes a while."""

    def __init__(self, cluster):
        super().__init__()
        self.seconds = 20
        self.most_at_once = 0
        self.bound = {}
        """When each pull pod was first seen on its node."""
        self.lists_images = True
        self._cluster = cluster

    def collect(self):
        self.on_node.clear()
        self.report()

    def report(self):
        for node in self._cluster.api.objects("nodes") if self.lists_images else ():
            status = self.listed(node["metadata"]["name"])
            self._cluster.api.update("nodes", node["metadata"]["uid"], {"status": status})

    async def run(self):
        while True:
            pods = [pod for pod in pull_pods(self._cluster) if pod.node]
            self.most_at_once = max(self.most_at_once, len(pods))
            for pod in pods:
                if now() >= self.bound.setdefault(pod.uid, now()) + self.seconds:
                    status = self.sync(self._cluster.api.get("pods", pod.uid)["spec"])
                    self._cluster.api.update("pods", pod.uid, {"status": status})
                    self.report()
            await (sleep(1) if pods else self._cluster.api.changed("pods"))


def with_kubelets(test):
    @on_virtual_cluster
    @functools.wraps(test)
    async def run(cluster, **arguments):
        cluster.kubelets = Kubelets(cluster)
        async with in_background(cluster.kubelets.run()):
            await test(cluster, **arguments)
        assert cluster.kubelets.started == set()

    return run


def pull_pods(cluster):
    return [pod for pod in cluster.pods if pod.role is Role.PULL]


def placeholders(cluster):
    return {pod.uid for pod in cluster.pods if pod.is_placeholder}


def for_pull_pods(answer):
    async def choose(request, serve):
        is_pull = "-pull-" in request.body["metadata"]["name"]
        return await answer(request, serve) if is_pull else serve()

    return choose


async def start(cluster, nodes=1, policy=(), pod=(), **pre_pull):
    """A buffer pod on each of so many nodes, and one more node without."""
    for _ in range(nodes + 1):
        cluster.add_node(cpu=1)
    pre_pull = {"images": ["big:1"]} | pre_pull
    spec = specs.fixed(nodes, control=specs.NO_COOLDOWN, prePull=pre_pull, **dict(pod))
    config = cluster.add_config(spec)
    await cluster.start_controller(**dict(policy))
    await until(lambda: config.reason("Ready") == "Filled", within=10)
    return config


async def reaches(config, reason, within=60):
    await until(lambda: config.reason("ImagesPulled") == reason, within=within)
    return config.condition("ImagesPulled")["message"]


def add_workload(cluster, *images, namespace=NAMESPACE, **pod):
    containers = [
        {"name": f"app-{index}", "image": image, "resources": {"requests": {"cpu": "10m"}}}
        for index, image in enumerate(images)
    ]
    pod |= {"containers": containers[:1], "initContainers": containers[1:]}
    spec = {"template": {"spec": pod}}
    manifest = {"metadata": {"name": "web", "namespace": namespace}, "spec": spec}
    return cluster.api.create("deployments", manifest)


def following_web():
    pods = {"number": 1, "workload": {"name": "web"}}
    return {"bufferPods": pods, "placeholderPod": {"prePull": {"fromWorkload": True}}}


@with_kubelets
async def test_the_nodes_of_placeholders_are_warmed_a_few_at_a_time(cluster):
    config = await start(cluster, 7, images=["big:1", "small:1"], maxConcurrent=3)
    assert "0 of 7 nodes" in await reaches(config, "Pulling")
    assert (config.group["current"], config.status["statistics"]["nodes"]["busy"]) == (7, 0)

    await reaches(config, "Pulled", within=90)

    assert config.status["prePull"] == {
        "images": ["big:1", "small:1"],
        "nodes": 7,
        "warmNodes": 7,
        "failedNodes": 0,
    }
    assert cluster.kubelets.on_node == {f"node-{n}": {"big:1", "small:1"} for n in range(7)}
    assert (cluster.kubelets.most_at_once, len(cluster.kubelets.bound)) == (3, 7)
    assert pull_pods(cluster) == []
    cluster.api.requests.clear()
    await sleep(7200)
    assert [each for each in cluster.writes if "pods" in each] == []


@with_kubelets
async def test_switching_it_on_changing_it_and_switching_it_off_keeps_the_placeholders(cluster):
    config = await cluster.start(specs.fixed(2))
    before = placeholders(cluster)
    for image in ("big:1", "big:2"):
        config.edit({"placeholderPod": {"prePull": {"images": [image]}}})
        await reaches(config, "Pulling", within=2)
        await reaches(config, "Pulled")
    config.edit({"placeholderPod": {"prePull": None}})
    await until(lambda: config.reason("ImagesPulled") is None, within=2)

    assert "prePull" not in config.status
    assert placeholders(cluster) == before


@with_kubelets
async def test_a_workloads_images_are_followed_as_far_as_they_are_allowed(cluster):
    cluster.add_node()
    web = add_workload(cluster, "ours/web:1", "ours/init:1")
    config = cluster.add_config(following_web() | {"control": {"reconcileInterval": 3600}})
    await cluster.start_controller(allowed_images=("ours/*",))
    await reaches(config, "Pulled")
    before = placeholders(cluster)

    spec = copy.deepcopy(web["spec"])
    spec["template"]["spec"]["containers"][0]["image"] = "ours/web:2"
    spec["template"]["spec"]["initContainers"][0]["image"] = "theirs/init:2"
    cluster.api.update("deployments", web["metadata"]["uid"], {"spec": spec})

    assert "theirs/init:2" in await reaches(config, "ImageNotAllowed", within=3)
    await until(lambda: config.status["prePull"]["warmNodes"] == 1, within=40)
    assert cluster.kubelets.on_node["node-0"] == {"ours/web:1", "ours/init:1", "ours/web:2"}
    assert (config.reason("Ready"), placeholders(cluster)) == ("Filled", before)


@pytest.mark.parametrize(
    ("namespace", "secrets"), [(NAMESPACE, ["theirs", "ours"]), ("apps", ["ours"])]
)
@with_kubelets
async def test_a_workloads_pull_secrets_are_used_in_its_own_namespace(cluster, namespace, secrets):
    cluster.add_node()
    web = add_workload(cluster, "web:1", namespace=namespace, imagePullSecrets=[{"name": "theirs"}])
    spec = following_web()
    spec["bufferPods"]["workload"]["namespace"] = web["metadata"]["namespace"]
    spec["placeholderPod"]["imagePullSecrets"] = [{"name": "ours"}]
    cluster.add_config(spec)
    await cluster.start_controller()
    await until(lambda: pull_pods(cluster), within=10)

    sent = cluster.api.get("pods", pull_pods(cluster)[0].uid)["spec"]["imagePullSecrets"]
    assert [each["name"] for each in sent] == secrets


@with_kubelets
async def test_a_workload_with_too_many_images_has_the_others_named(cluster):
    cluster.add_node()
    add_workload(cluster, "web", *(f"init-{index}" for index in range(20)))
    config = cluster.add_config(following_web())
    await cluster.start_controller()

    assert "leaves out web" in await reaches(config, "TooManyImages")
    assert len(config.status["prePull"]["images"]) == 20


@with_kubelets
async def test_a_failed_pull_is_quoted_and_retried_with_back_off(cluster):
    cluster.kubelets.missing.add("typo:1")
    cluster.kubelets.seconds = 1
    config = await start(cluster, images=["typo:1", "web:1"])

    message = await reaches(config, "PullFailed")
    assert 'On node-0: The kubelet says: "ErrImagePull: typo:1: not found".' in message
    assert config.status["prePull"]["failure"] in message
    assert (config.reason("Ready"), cluster.kubelets.on_node["node-0"]) == ("Filled", {"web:1"})
    await sleep(3600)
    assert 5 <= len(cluster.kubelets.bound) <= 11
    assert config.events.count("PullFailed") == 1

    cluster.kubelets.missing.clear()
    await reaches(config, "Pulled", within=1810)


@with_kubelets
async def test_a_pull_that_never_ends_is_given_up(cluster):
    cluster.kubelets.seconds = 10**6
    config = await start(cluster)
    await sleep(3590)
    assert "no outcome after an hour" in await reaches(config, "PullFailed")


@with_kubelets
async def test_a_node_is_cold_as_soon_as_it_has_collected_an_image_and_pulls_it_again(cluster):
    config = await start(cluster)
    for _ in range(3):
        await reaches(config, "Pulled")
        await sleep(4000)

        cluster.kubelets.collect()

        await reaches(config, "Pulling", within=5)


@with_kubelets
async def test_images_that_are_collected_again_and_again_are_pulled_ever_more_rarely(cluster):
    config = await start(cluster)
    for _ in range(12 * 12):
        await sleep(300)
        cluster.kubelets.collect()

    assert "keeps removing the images" in await reaches(config, "PullFailed", within=5)
    assert 5 <= len(cluster.kubelets.bound) <= 7


@with_kubelets
async def test_a_node_that_lists_no_images_is_asked_again_ever_more_rarely(cluster):
    cluster.kubelets.lists_images = False
    config = await start(cluster)
    await reaches(config, "Pulled")
    await sleep(7200)
    assert len(cluster.kubelets.bound) <= 10

    cluster.kubelets.collect()
    await sleep(1830)

    assert cluster.kubelets.on_node == {"node-0": {"big:1"}}


def under_karpenter(cluster):
    for node in cluster.api.objects("nodes"):
        labels = {"karpenter.sh/nodepool": "general"}
        cluster.api.update("nodes", node["metadata"]["uid"], {"metadata": {"labels": labels}})


@pytest.mark.parametrize("takes_room", [False, True])
@with_kubelets
async def test_a_warm_node_gets_no_more_pods_where_each_would_delay_its_removal(
    cluster, takes_room
):
    cluster.kubelets.lists_images = False
    requests = {"memory": "1Mi"} if takes_room else {}
    config = await start(cluster, resources={"requests": requests})
    if not takes_room:
        under_karpenter(cluster)
    await until(lambda: pull_pods(cluster), within=5)
    annotations = cluster.api.get("pods", pull_pods(cluster)[0].uid)["metadata"]["annotations"]

    await sleep(7200)

    assert (config.reason("ImagesPulled"), len(cluster.kubelets.bound)) == ("Pulled", 1)
    assert ("cluster-autoscaler.kubernetes.io/daemonset-pod" in annotations) != takes_room


@with_kubelets
async def test_the_pauses_between_failing_pulls_outgrow_karpenters_consolidate_after(cluster):
    cluster.kubelets.missing.add("typo:1")
    await start(cluster, images=["typo:1"])
    under_karpenter(cluster)

    await sleep(8 * 3600)

    *_, earlier, last = cluster.kubelets.bound.values()
    assert last - earlier > 2 * 3600


def nodes_pulling(cluster):
    return {pod.node for pod in pull_pods(cluster) if pod.node}


@with_kubelets
async def test_an_edit_brings_no_more_nodes_into_a_pull_than_max_concurrent(cluster):
    cluster.kubelets.seconds = 100
    config = await start(cluster, 6, images=["big:0"], maxConcurrent=2)
    await reaches(config, "Pulling")
    await until(lambda: cluster.kubelets.on_node and len(nodes_pulling(cluster)) == 2, within=110)
    await sleep(10)
    before = nodes_pulling(cluster)

    config.edit({"placeholderPod": {"prePull": {"images": ["big:1"]}}})

    await sleep(10)
    assert nodes_pulling(cluster) == before
    await reaches(config, "Pulled", within=330)


@with_kubelets
async def test_a_node_that_lost_its_pull_pod_keeps_its_place_until_it_lists_the_images(cluster):
    cluster.kubelets.seconds = 1000
    config = await start(cluster, 2, maxConcurrent=1)
    await until(lambda: nodes_pulling(cluster), within=5)
    (name,) = nodes_pulling(cluster)
    (node,) = (each for each in cluster.api.objects("nodes") if each["metadata"]["name"] == name)
    cluster.api.update("nodes", node["metadata"]["uid"], {"spec": {"unschedulable": True}})
    cluster.delete_pod(next(pod for pod in config.pods if pod.is_placeholder and pod.node == name))

    await sleep(60)
    assert pull_pods(cluster) == []

    cluster.kubelets.on_node[name].add("big:1")
    cluster.kubelets.report()
    await until(lambda: pull_pods(cluster), within=10)


@with_kubelets
async def test_disk_pressure_makes_a_node_cold_and_nothing_is_pulled_until_it_ends(cluster):
    cluster.kubelets.lists_images = False
    config = await start(cluster)
    await reaches(config, "Pulled")
    node, other = (each["metadata"]["uid"] for each in cluster.api.objects("nodes"))
    cluster.api.delete("nodes", other)
    taint = {"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}

    cluster.api.update("nodes", node, {"spec": {"taints": [taint]}})
    cluster.kubelets.collect()
    await sleep(30)
    assert len(cluster.kubelets.bound) == 1

    cluster.api.update("nodes", node, {"spec": {"taints": []}})
    await reaches(config, "Pulling", within=5)
    await reaches(config, "Pulled", within=30)
    assert cluster.kubelets.on_node == {"node-0": {"big:1"}}


@with_kubelets
async def test_a_node_that_lists_the_images_needs_no_pull_pod(cluster):
    config = await start(cluster, images=[])
    cluster.kubelets.on_node["node-0"] = {"docker.io/library/big:1"}
    cluster.kubelets.report()

    config.edit({"placeholderPod": {"prePull": {"images": ["big:1"]}}})

    await reaches(config, "Pulled", within=5)
    assert cluster.kubelets.bound == {}


@with_kubelets
async def test_a_new_node_of_the_same_name_is_cold(cluster):
    config = await start(cluster)
    await reaches(config, "Pulled")

    node = cluster.api.delete("nodes", cluster.api.objects("nodes")[0]["metadata"]["uid"])
    cluster.api.create("nodes", node | {"status": node["status"] | {"images": []}})

    await reaches(config, "Pulling", within=5)
    await reaches(config, "Pulled")


@with_kubelets
async def test_nothing_is_pulled_until_the_placeholder_runs(cluster):
    cluster.phase_when_bound = "Pending"
    cluster.add_node()
    config = cluster.add_config(specs.fixed(1, prePull={"images": ["big:1"]}))
    await cluster.start_controller()
    await sleep(30)
    assert (pull_pods(cluster), config.reason("ImagesPulled")) == ([], "NoNodes")


@pytest.mark.parametrize(
    ("edit", "policy"),
    [
        ({"suspend": True}, None),
        ({"bufferPods": {"number": 0}}, None),
        ({"placeholderPod": {"prePull": None}}, None),
        ({"placeholderPod": {"priorityClassName": "missing"}}, None),
        (None, {"suspend_all": True}),
        (None, {"allowed_namespaces": ("other",)}),
        (None, {"allowed_images": ()}),
    ],
)
@with_kubelets
async def test_pull_pods_go_when_they_are_no_longer_wanted(cluster, edit, policy):
    cluster.kubelets.seconds = 1000
    config = await start(cluster, 2)
    await until(lambda: len(pull_pods(cluster)) == 2, within=5)

    if edit:
        config.edit(edit)
    else:
        await cluster.start_controller(**policy)

    await until(lambda: not pull_pods(cluster), within=4)
    await sleep(120)
    assert len(cluster.kubelets.bound) == 2


@with_kubelets
async def test_a_new_leader_takes_over_pulls_and_a_dry_run_writes_nothing(cluster):
    config = await start(cluster, 2)
    await until(lambda: len(pull_pods(cluster)) == 2, within=5)
    await cluster.start_controller(dry_run=True)
    cluster.api.requests.clear()
    await sleep(60)
    assert cluster.writes == []

    await cluster.start_controller()
    await reaches(config, "Pulled", within=10)
    assert len(cluster.kubelets.bound) == 2


def prioritise(pod):
    pod["spec"] |= {"priorityClassName": "other", "priority": 0}


def disown(pod):
    del pod["metadata"]["ownerReferences"]


def relabel(pod):
    pod["metadata"]["labels"] = {}


def unpin(pod):
    del pod["spec"]["affinity"]


def unbar(pod):
    del pod["spec"]["containers"][0]["volumeMounts"]


def copy_container(pod):
    pod["spec"]["containers"][0]["image"] = "mirror/big:1"
    pod["spec"]["initContainers"] = [{"name": "clone", "image": "mirror/big:1"}]


@pytest.mark.parametrize("harm", [prioritise, disown, relabel, unpin, unbar, copy_container])
@with_kubelets
async def test_a_pull_pod_that_admission_would_make_harmful_is_not_created(cluster, harm):
    cluster.admit_with(for_pull_pods(mutated(harm)))
    config = await start(cluster)

    assert "An admission webhook or policy" in await reaches(config, "PullFailed")
    await sleep(100)
    assert cluster.count("create pods") == 1

    cluster.api.heal()
    await reaches(config, "Pulled", within=200)


@pytest.mark.parametrize("harm", [prioritise, disown, unbar])
@with_kubelets
async def test_one_that_is_harmful_only_when_created_is_deleted_and_not_repeated(cluster, harm):
    cluster.api.inject("create pods", for_pull_pods(mutated(harm)))
    config = await start(cluster, 3)

    await reaches(config, "PullFailed")
    await sleep(3000)
    assert (cluster.count("create pods"), len(cluster.pods)) == (4, 3)


@with_kubelets
async def test_a_refusal_is_quoted_and_costs_few_requests(cluster):
    cluster.admit_with(for_pull_pods(refused(403, "the image is not signed")))
    config = await start(cluster, 20)

    assert "not signed" in await reaches(config, "PullFailed")
    await sleep(600)
    assert (
        sum("-pull-" in str(each.body) for each in cluster.api.requests if each.resource == "pods")
        <= 12
    )


@pytest.mark.parametrize("fault", [reply_lost, never_arrives])
@with_kubelets
async def test_lost_creates_keep_to_the_bound_and_delay_no_placeholder(cluster, fault):
    cluster.api.inject("create pods", for_pull_pods(fault))
    config = await start(cluster, 4, maxConcurrent=2)
    await sleep(2)

    cluster.delete_pod(next(pod for pod in config.pods if pod.is_placeholder))
    await until(lambda: len(placeholders(cluster)) == 4, within=0.2)

    await sleep(60)
    cluster.api.heal()
    await reaches(config, "Pulled", within=200)
    assert cluster.kubelets.most_at_once <= 2


@with_kubelets
async def test_pods_that_the_watch_does_not_show_count_towards_the_bound(cluster):
    config = await start(cluster, 6, images=[], maxConcurrent=2)
    await sleep(5)
    cluster.api.stall_watch("pods")
    config.edit({"placeholderPod": {"prePull": {"images": ["big:1"]}}})
    await sleep(200)
    assert len(cluster.kubelets.bound) == 2

    cluster.api.heal()
    await reaches(config, "Pulled", within=100)


@with_kubelets
async def test_a_pull_pod_never_has_a_nodes_last_pod_slot(cluster):
    cluster.kubelets.seconds = 1000
    node = cluster.add_node()["metadata"]["uid"]
    cluster.api.update("nodes", node, {"status": {"allocatable": {"pods": "3"}}})
    config = cluster.add_config(specs.fixed(1, prePull={"images": ["big:1"]}))
    await cluster.start_controller()
    await until(lambda: pull_pods(cluster), within=5)

    cluster.add_pod("real")

    assert "no room to spare" in await reaches(config, "PullFailed", within=10)
    await sleep(100)
    assert (pull_pods(cluster), len(cluster.kubelets.bound)) == ([], 1)


@with_kubelets
async def test_pull_pods_give_up_a_quota_that_a_placeholder_needs(cluster):
    async def two_pods(request, serve):
        full = len(cluster.pods) >= 2
        return await refused(403, "exceeded quota: pods")(request, serve) if full else serve()

    cluster.kubelets.seconds = 1000
    cluster.admit_with(two_pods)
    config = await start(cluster)
    await until(lambda: pull_pods(cluster), within=5)

    config.resize(2)

    await until(lambda: config.running == 2, within=10)


@with_kubelets
async def test_a_pull_pod_has_no_label_that_anti_affinity_avoids(cluster):
    cluster.add_node()
    term = {"labelSelector": {"matchLabels": {"app": "x"}}, "topologyKey": "kubernetes.io/hostname"}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    pod = {
        "labels": {"team": "a", "app": "x"},
        "annotations": {"karpenter.sh/do-not-disrupt": "true"},
        "imagePullSecrets": [{"name": "registry"}],
        "bufferPod": {"affinity": apart},
        "prePull": {"images": ["big:1"]},
    }
    cluster.add_config(specs.fixed(1, **pod))
    await cluster.start_controller()
    await until(lambda: pull_pods(cluster), within=5)

    (pull,) = pull_pods(cluster)
    manifest = cluster.api.get("pods", pull.uid)
    assert pull.labels.keys() & {"team", "app", CONFIG_LABEL} == {"team"}
    assert "karpenter.sh/do-not-disrupt" not in manifest["metadata"]["annotations"]
    assert pull.evictable
    assert manifest["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/daemonset-pod"]
    assert manifest["spec"]["imagePullSecrets"] == [{"name": "registry"}]
    assert manifest["spec"]["preemptionPolicy"] == "Never"


@pytest.mark.parametrize(
    ("pre_pull", "words"),
    [
        ({"fromWorkload": True}, "there is no workload"),
        ({"images": ["two words"]}, "is not an image"),
        ({"images": ["big"] * 21}, "at most 20"),
        ({"maxConcurrent": 0}, "greater than or equal to 1"),
        ({"resources": {"limits": {"nvidia.com/gpu": 1}}}, "needs no nvidia.com/gpu"),
    ],
)
def test_a_bad_setting_is_refused_by_its_field(pre_pull, words):
    with pytest.raises(ValidationError, match=rf"(?s)placeholderPod\.prePull\..*{words}"):
        Spec.model_validate(specs.fixed(1, prePull=pre_pull))
