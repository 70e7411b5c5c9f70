"""`bufferop recommend`: the strategy, `per`, spare nodes and `prePull`."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from bufferop.cli.commands.recommend.autoscaling import Hpa
from bufferop.cli.commands.recommend.evidence import Evidence
from bufferop.cli.commands.recommend.images import LargeImages
from bufferop.cli.flags.price import pricing_in
from bufferop.cluster.images import full_name
from bufferop.cluster.node import Taint
from bufferop.cluster.pod import Role
from bufferop.planning.policy import Policy
from tests.support import records
from tests.support.advice import (
    GPU,
    NOW,
    advice_on,
    advised,
    deployment,
    node,
    pods,
    spread,
    within,
    world_of,
)
from tests.support.specs import ZONE

ZONES = [node(zone, zone=zone) for zone in "abc"]
SPARK = {"labels": {"spark-role": "executor"}, "kind": None}
JOB = {"labels": {"job-name": "build"}, "kind": "Job"}
MODEL = "registry.example.com/model:v7"


def hpa(least, most, name="web"):
    return Hpa("Deployment", "apps", name, least, most)


def using(running, image=MODEL, secrets=()):
    return {pod.uid: LargeImages({image: 8 * 10**9}, secrets) for pod in running}


@pytest.mark.parametrize(
    ("spec", "per", "why"),
    [
        (spread(), {"topologyKey": ZONE}, "10 must spread"),
        (spread("ScheduleAnyway"), {"topologyKey": ZONE}, "10 prefer to spread"),
        (within(ZONE, "a", "b"), {"topologyKey": ZONE, "values": ["a", "b"]}, "10 select their"),
        (within(ZONE, "a", "b", "c"), None, "The least. "),
        (spread(key="kubernetes.io/hostname"), None, "The least. "),
        (spread(key="example.com/no-node-has-this"), None, "The least. "),
    ],
)
def test_per_is_written_where_pods_need_room_in_each_zone(spec, per, why):
    configs, comments, _ = advised(ZONES, [*pods(10, "a", spec=spec), *pods(20, "b")])
    assert (configs["a"]["bufferPods"].get("per"), why in comments) == (per, True)


def test_per_is_not_written_for_one_pod_in_many_or_for_one_zone():
    few = advised(ZONES, [*pods(1, "a", spec=spread()), *pods(20, "b")])
    alone = advised(ZONES[:1], pods(10, "a", spec=spread()))
    assert ["per" in each.configs["a"]["bufferPods"] for each in (few, alone)] == [False, False]


def test_zones_share_the_size():
    running = [pod for zone in "abc" for pod in pods(40, zone, spec=spread())]
    assert advised(ZONES, running).configs["a"]["bufferPods"]["max"] == 10


@pytest.mark.parametrize(
    ("least", "most", "size"),
    [
        (2, 50, {"strategy": "workload", "number": 2, "max": 10}),
        (40, 46, {"strategy": "workload", "number": 4, "max": 6}),
        (3, 5, {"number": 2}),
    ],
)
def test_a_buffer_follows_the_main_workload_within_its_hpas_range(least, most, size):
    spec = advised([node("n")], pods(4), [deployment()], hpas=[hpa(least, most)]).configs["a"]
    share = {"percentage": 25} if "strategy" in size else {}
    assert spec["bufferPods"] == size | {"workload": {"namespace": "apps", "name": "web", **share}}
    assert ("placeholderPod" in spec, "control" in spec) == (False, "strategy" in size)


@pytest.mark.parametrize(
    ("nodes", "running"),
    [
        ([node("n"), node("m", "b")], pods(4)),
        ([node("n")], [*pods(4), *pods(4, of="api")]),
        ([node("n")], pods(4, spec={"resourceClaims": [{}]})),
    ],
    ids=["may run in another pool", "is one of several", "cannot be matched"],
)
def test_an_hpa_sets_the_pools_least_and_most_if_its_workload(nodes, running):
    size = advised(nodes, running, [deployment()], hpas=[hpa(3, 100)]).configs["a"]["bufferPods"]
    assert (size["strategy"], size["number"], size["max"] >= 25) == ("auto", 3, True)


def test_an_hpa_of_small_pods_needs_few_buffer_pods():
    running = [*pods(4, cpu="500m"), *pods(9, of="api")]
    configs, *_ = advised([node("n")], running, hpas=[hpa(4, 20), hpa(4, 999, "elsewhere")])
    assert (configs["a"]["bufferPods"]["number"], configs["a"]["bufferPods"]["max"]) == (2, 10)


@pytest.mark.parametrize(
    ("nodes", "running", "fill"),
    [
        ([node("n")], pods(1, cpu="40"), {}),
        ([node("n")], pods(1, cpu="40", **SPARK), {"fill": True}),
        ([records.karpenter_node("n")], pods(1, cpu="12"), {}),
        ([node("n", cpu=500)], pods(1, cpu="210"), {}),
        (
            [node(str(index)) for index in range(8)],
            [pod for index in range(8) for pod in pods(4, str(index), cpu="16", **SPARK)],
            {"fill": True},
        ),
    ],
    ids=["large", "large and bare", "Karpenter", "vast", "many bare"],
)
def test_a_spare_node_stands_in_for_buffer_pods_that_would_cost_as_much(nodes, running, fill):
    (spec,) = advised(nodes, running).configs.values()
    assert spec["nodeBuffer"] == {"count": {"type": "absolute", "value": 1}, **fill}
    assert (spec["bufferPods"], "resources" in spec["placeholderPod"]) == ({"number": 0}, False)


def test_no_spare_node_stands_in_where_it_would_cost_far_more():
    configs = advised([node("n")], pods(3, **SPARK)).configs
    assert ["nodeBuffer" in spec for spec in configs.values()] == [False]


def test_merged_groups_with_no_label_in_common_each_get_their_spare_node():
    nodes = [node(zone, f"big-{zone}", zone=zone) for zone in "ab"]
    running = [pod for zone in "ab" for pod in pods(1, zone, spec=spread(), cpu="40")]
    entries = advised(nodes, running).configs["big"]["nodeBuffer"]["nodePools"]
    assert [each["nodeSelector"]["node-pool"] for each in entries] == ["big-a", "big-b"]


def test_workload_labels_mark_bare_pods_that_request_nothing_and_no_daemonsets():
    daemon = pods(1, labels={"app": "agent"}, kind="DaemonSet")
    idle = pods(3, labels={"app": "x", "spark-role": "executor", "env": "x"}, cpu="0")
    running = [*daemon, *idle, *pods(1, labels={"app": "x"}, cpu="0"), *pods(1, cpu="40")]
    configs, comments, _ = advised([node("n")], running)
    assert configs["a"]["nodeBuffer"]["workloadLabels"] == ["spark-role"]
    assert "No key marks 1 more" in comments


def test_large_images_are_pulled_unless_few_pods_or_a_daemonset_use_them():
    jobs, agent = pods(20, **JOB), pods(1, kind="DaemonSet")
    large = using(jobs[:5], secrets=("registry",)) | using(jobs[5:6], "rare:1")
    large |= using([*jobs[6:], *agent], "cuda:12")
    configs, comments, notes = advised([node("n")], [*jobs, *agent], large_images=large)
    pod = configs["a"]["placeholderPod"]
    assert (pod["prePull"], pod["imagePullSecrets"]) == (
        {"images": [MODEL]},
        [{"name": "registry"}],
    )
    assert ("(8.0 GB)" in comments, "copy the Secret apps/registry" in notes) == (True, True)


def test_the_main_workloads_image_is_followed_from_release_to_release():
    running, web = pods(4), structs.replace(deployment(), images=(MODEL,))
    spec = advised([node("n")], running, [web], large_images=using(running)).configs["a"]
    assert spec["placeholderPod"] == {"prePull": {"fromWorkload": True}}


def test_an_image_that_the_operator_refuses_is_only_named():
    running = pods(4)
    state = world_of([node("n")], running).state(installed=False)
    state = replace(state, policy=Policy(allowed_images=()))
    configs, _, notes = advice_on(Evidence(state, NOW, large_images=using(running)))
    assert ("prePull" in configs["a"]["placeholderPod"], MODEL in notes) == (False, True)


def test_a_namespace_that_the_operator_refuses_is_named():
    state = world_of([node("n")], pods(1)).state(installed=False)
    state = replace(state, policy=Policy(allowed_namespaces=("team-*",)))
    assert "--allowed-namespaces leaves out spare" in advice_on(Evidence(state, NOW)).notes


def test_a_pool_gets_only_the_prices_of_what_its_nodes_have():
    nodes = [node("n", "gpu"), records.node("m", 64, {"node-pool": "plain"})]
    state = world_of(nodes, [*pods(1, "n"), *pods(1, "m")]).state(installed=False)
    pricing = pricing_in(f"cpu=0.05,{GPU}=2,amd.com/gpu=1,currency=EUR")
    configs, _, notes = advice_on(Evidence(state, NOW), pricing=pricing)
    assert {name: spec["pricing"] for name, spec in configs.items()} == {
        "gpu": {"currency": "EUR", "perHour": {"cpu": 0.05, GPU: 2}},
        "plain": {"currency": "EUR", "perHour": {"cpu": 0.05}},
    }
    assert "No pool with a buffer has amd.com/gpu," in notes


@pytest.mark.parametrize(
    ("image", "reported"),
    [
        ("python", "docker.io/library/python:latest"),
        ("docker.io/python:3", "docker.io/library/python:3"),
        ("vllm/vllm:v1", "docker.io/vllm/vllm:v1"),
        ("localhost:5000/model", "localhost:5000/model:latest"),
        ("example.com/a/model:v7@sha256:ab", "example.com/a/model@sha256:ab"),
    ],
)
def test_an_image_is_found_by_the_name_that_a_node_reports(image, reported):
    assert full_name(image) == full_name(reported) == reported


TENANTS = st.fixed_dictionaries(
    {
        "count": st.sampled_from([1, 2, 12]),
        "cpu": st.sampled_from(["0", "250m", "2", "40"]),
        "owner": st.sampled_from([{}, SPARK, JOB]),
        "spec": st.sampled_from([{}, spread(), spread("ScheduleAnyway"), within(ZONE, "a")]),
        "gpus": st.sampled_from([{}, {}, {GPU: "1"}]),
        "range": st.sampled_from([None, (1, 2), (2, 5000)]),
        "has_large_image": st.booleans(),
    }
)


@settings(max_examples=40)
@given(
    st.lists(TENANTS, min_size=1, max_size=3),
    st.sampled_from(["node-pool", "karpenter.sh/nodepool"]),
    st.sampled_from(["web", "web-{}"]),
    st.sampled_from([(), (Taint("web", "NoSchedule"),)]),
)
def test_every_config_is_valid_fills_and_has_no_setting_that_is_ignored(
    tenants, label, group, taints
):
    def nodes(prefix, count):
        zones = [(f"{prefix}{index}", "abc"[index % 3]) for index in range(count)]
        return [node(name, group.format(z), label, z, taints=taints) for name, z in zones]

    running, workloads, hpas, large = [], [], [], {}
    for index, each in enumerate(tenants):
        name, spec = f"app-{index}", each["spec"] | {"tolerations": [{"operator": "Exists"}]}
        given = {"spec": spec, "of": name, "cpu": each["cpu"], **each["gpus"]}
        own = [
            pods(1, f"n{12 * index + replica}", **given, **each["owner"])[0]
            for replica in range(each["count"])
        ]
        running += own
        workloads += [] if each["owner"] else [deployment(name, len(own), each["cpu"], **spec)]
        hpas += [hpa(*each["range"], name)] if each["range"] else []
        large |= using(own) if each["has_large_image"] else {}
    busy = nodes("n", 12 * len(tenants))

    for spec in advised(busy, running, workloads, hpas=hpas, large_images=large).configs.values():
        world = world_of([*busy, *nodes("new", 9)], running, workloads)
        world.edit(spec)
        world.converge()

        reasons = {each.type: each.reason for each in world.status.conditions}
        placeholders = [*world.having(Role.BUFFER), *world.having(Role.ANCHOR)]
        assert reasons["Ready"] == "Filled", world.status.conditions
        assert placeholders
        assert reasons["Effective"] != "SettingIgnored"
