import json
import math
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bufferop.cli.commands.migrate.convert import migrate
from bufferop.cluster import decode, well_known, wire
from bufferop.cluster.node import Taint
from tests.support import records
from tests.support.commands import as_read
from tests.support.migrations import all_migrated, deleted, migrated, refused, warnings
from tests.support.recipes import config_map, cpa, cron_job, cron_trigger, job, pause, scaled_object
from tests.support.records import from_wire
from tests.support.world import World

LINEAR = {"nodesPerReplica": 2, "min": 1, "max": 50}


def directly(*objects):
    (migration,) = migrate(as_read(*objects).documents).items
    return migration.proposal.manifest["spec"], " ".join(migration.notes)


def size_of(spec, nodes, cpu):
    world = World(spec, *(records.node(f"n{index}", cpu) for index in range(nodes)))
    return world.plan().status.groups[0].wanted


def linear_size(given, nodes, cores):
    """CPA's rule, in floating point as it has it."""

    def size(count, ratio):
        if not ratio:
            return 1
        return max(given["min"] or 1, min(math.ceil(count / ratio), given["max"] or math.inf))

    by_nodes = size(nodes, given["nodesPerReplica"])
    if given["preventSinglePointFailure"] and nodes > 1:
        by_nodes = max(by_nodes, 2)
    return max(by_nodes, size(cores, given["coresPerReplica"]))


RATIOS = st.sampled_from([0.1, 0.3, 0.35, 0.667, 0.7, 1, 1.4, 2, 2.3, 16, 40])
LINEARS = st.fixed_dictionaries(
    {
        "nodesPerReplica": RATIOS,
        "coresPerReplica": st.just(0) | RATIOS,
        "min": st.integers(0, 2),
        "max": st.sampled_from([0, 2, 20, 100]),
        "preventSinglePointFailure": st.booleans(),
    }
)


@given(LINEARS, st.integers(0, 45), st.sampled_from([1, 2, 7]))
@example(
    {
        "nodesPerReplica": 0.7,
        "coresPerReplica": 0,
        "min": 1,
        "max": 100,
        "preventSinglePointFailure": False,
    },
    21,
    1,
)
def test_a_linear_recipe_gives_cpas_number_or_says_where_rounding_differs(given, nodes, cpu):
    spec, notes = directly(pause(), config_map(linear=given))
    ours, theirs = size_of(spec, nodes, cpu), linear_size(given, nodes, nodes * cpu)
    if ours != theirs:
        counts = {"nodes": nodes, "cores": nodes * cpu}
        told = re.findall(r"one pod more than this at ([\d, ]+?)( and more)? (nodes|cores)", notes)
        assert theirs == ours + 1
        assert any(more or str(counts[unit]) in listed.split(", ") for listed, more, unit in told)


def test_rounding_is_mentioned_only_where_it_differs():
    assert "floating" not in migrated(pause(), config_map(linear=LINEAR))[1]
    _, notes = migrated(pause(), config_map(linear={"nodesPerReplica": 0.7, "max": 50}))
    assert "at 21 nodes: 21 / 0.7 is 30 here, and 31 there" in notes


STEPS = st.lists(
    st.lists(st.integers(0, 30), min_size=2, max_size=2), max_size=4, unique_by=lambda step: step[0]
)


@given(STEPS.filter(bool), STEPS, st.integers(0, 12))
def test_a_ladder_gives_cpas_number(by_nodes, by_cores, nodes):
    def rung(steps, count):
        reached = [step for step in sorted(steps) if step[0] <= count]
        return (reached[-1] if reached else min(steps, default=[0, 0]))[1]

    ladder = {"nodesToReplicas": by_nodes, "coresToReplicas": by_cores}
    spec, _ = directly(pause(), config_map(ladder=ladder))
    assert size_of(spec, nodes, 3) == max(rung(by_nodes, nodes), rung(by_cores, 3 * nodes))


def test_cpa_counts_nodes_that_the_pause_pods_cannot_use():
    spec, _ = migrated(pause(nodeSelector={"a": "b"}), config_map(linear={"nodesPerReplica": 1}))
    nodes = [
        records.node("n", labels={"a": "b"}),
        records.node("t", taints=(Taint("x", "NoSchedule"),)),
    ]
    assert World(spec, *nodes).plan().status.groups[0].wanted == 2


def test_a_deployment_alone_keeps_its_replicas_shape_and_place():
    placement = {"nodeSelector": {"spot": "true"}, "tolerations": [{"key": "y", "value": "1e3"}]}
    spec, notes = migrated(
        pause(replicas=3, hostNetwork=True, dnsPolicy="ClusterFirst", **placement)
    )
    assert spec == {
        "bufferPods": {"number": 3},
        "placeholderPod": {
            "image": "mirror.example/pause:3.9",
            "resources": {"requests": {"cpu": "200m"}},
            **placement,
        },
    }
    assert "not carried over: hostNetwork." in notes
    assert "in place of overprovisioning" in notes


def test_the_steps_remove_the_old_buffer_last_and_its_scaler_first():
    _, notes = migrated(pause(), config_map(linear=LINEAR), cpa())
    assert re.findall("kubectl (.*)", notes) == [
        "apply -f buffer.yaml",
        "delete deployment scaler -n spare",
        "delete configmap ratios -n spare",
        "delete deployment room -n spare",
    ]


SOURCES = {
    "a ConfigMap": [config_map(linear=LINEAR), cpa("--nodelabels", "pool=a,zone==b")],
    "default parameters": [
        cpa("--nodelabels=pool=a,zone=b", f"--default-params={json.dumps({'linear': LINEAR})}")
    ],
    "Helm values": [
        {
            "config": {"linear": {key.upper(): value for key, value in LINEAR.items()}},
            "options": {"target": "Deployment/room", "nodeLabels": {"pool": "a", "zone": "b"}},
        }
    ],
    "a dependency's values": [
        {
            "cpa": {
                "config": {"linear": LINEAR},
                "options": {"nodeLabels": {"pool": "a", "zone": "b"}},
            }
        }
    ],
}


@pytest.mark.parametrize("objects", SOURCES.values(), ids=SOURCES)
def test_cpas_parameters_are_found_in(objects):
    spec, _ = migrated(*objects, pause())
    assert spec["bufferPods"] == {
        "strategy": "proportional",
        "number": 1,
        "max": 50,
        "proportional": {
            "basis": "all",
            "nodeSelector": {"pool": "a", "zone": "b"},
            "linear": {"nodesPerReplica": 2},
        },
    }


def test_the_scaler_of_another_deployment_is_not_taken():
    spec, notes = migrated(pause(), config_map(linear=LINEAR), cpa(target="coredns"))
    assert (spec["bufferPods"], "CPA scales Deployment coredns" in notes) == ({"number": 1}, True)


def test_node_labels_that_are_no_equality_are_named():
    spec, notes = migrated(
        pause(), config_map(linear=LINEAR), cpa("--nodelabels=a in (b,c),d=e,f!=g")
    )
    assert spec["bufferPods"]["proportional"]["nodeSelector"] == {"d": "e"}
    assert "a in (b,c), f!=g is not carried over" in notes


def test_a_spread_over_its_own_pods_spreads_the_new_ones():
    own, other = ({"matchLabels": {"app": app}} for app in ("room", "db"))
    terms = [
        {"topologyKey": "zone", "labelSelector": own},
        {"topologyKey": "kubernetes.io/hostname", "labelSelector": other},
    ]
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    spec, _ = migrated(pause(affinity=affinity, nodeSelector={"a": "b"}))
    pod = spec["placeholderPod"]["bufferPod"]
    (new,) = pod["affinity"]["podAntiAffinity"].values()
    assert new[0]["labelSelector"]["matchLabels"][well_known.CONFIG_LABEL] == "room"
    assert (new[1], pod["nodeSelector"]) == (terms[1], {"a": "b"})


def test_several_containers_give_their_effective_request():
    sleeper = {"image": "busybox", "command": ["sleep", "infinity"]}
    containers = [sleeper | {"resources": {kind: {"cpu": 1}}} for kind in ("requests", "limits")]
    spec, notes = migrated(pause(containers=containers, priorityClassName=None))
    assert spec["placeholderPod"] == {"resources": {"requests": {"cpu": "2"}}}
    assert "image busybox is not carried over" in notes


def app(name, image, *command, **pod):
    container = {"image": image, "command": command, "resources": {"requests": {"cpu": 1}}}
    return pause(name, containers=[container], **{"priorityClassName": None} | pod)


def test_real_applications_are_not_taken_for_placeholders():
    high = {"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 100}
    others = [
        app("placeholder-images", "acme/images"),
        app("sync", "busybox", "sh", "-c", "while true; do ./sync; sleep 3600; done"),
        app("load-test", "pause"),
        app("canary", "pause", priorityClassName="high"),
    ]
    _, notes = migrated(*others, high, pause(), pause())
    assert re.findall("kubectl delete (.*)", notes) == ["deployment room -n spare"]


def test_a_config_map_of_another_namespace_is_not_taken():
    dns = config_map(linear=LINEAR) | {"metadata": {"name": "dns", "namespace": "kube-system"}}
    spec, notes = migrated(pause(replicas=20), dns)
    assert (spec["bufferPods"], "delete configmap" in notes) == ({"number": 20}, False)


def test_cpa_is_found_behind_a_sidecar_and_a_shell():
    scaler = cpa("--nodelabels=a=b")
    containers = scaler["spec"]["template"]["spec"]["containers"]
    containers[0]["command"] = ["sh", "-c", " \\\n".join(containers[0]["command"])]
    containers.insert(0, {"image": "proxy"})
    spec, _ = migrated(pause(), scaler, config_map(linear=LINEAR))
    assert spec["bufferPods"]["proportional"]["nodeSelector"] == {"a": "b"}


def test_one_cpa_sizes_each_of_its_targets_and_is_deleted_once():
    scaler = cpa(target="room, Deployment/more")
    specs, notes = all_migrated(pause(), pause("more"), scaler, config_map(linear=LINEAR))
    assert [each["bufferPods"]["strategy"] for each in specs.values()] == ["proportional"] * 2
    assert deleted(notes) == [
        "deployment scaler",
        "configmap ratios",
        "deployment room",
        "deployment more",
    ]


def test_a_cpa_that_also_scales_a_real_workload_stays():
    _, notes = migrated(pause(), cpa(target="dns,deployment/room"), config_map(linear=LINEAR))
    assert deleted(notes) == ["deployment room"]
    assert "CPA also scales dns, so it stays" in warnings(notes)


@pytest.mark.parametrize(
    ("of_the_deployment", "kept"),
    [
        ({"app.kubernetes.io/managed-by": "Helm"}, {"team": "a"}),
        ({"heritage": "Tiller"}, {"team": "a"}),
        ({}, {"team": "a", "release": "stable", "app.kubernetes.io/instance": "x"}),
    ],
)
def test_the_labels_of_a_helm_release_are_left_behind(of_the_deployment, kept):
    old = pause()
    old["metadata"]["labels"] = of_the_deployment
    old["spec"]["template"]["metadata"] = {
        "labels": {
            "app": "room",
            "team": "a",
            "release": "stable",
            "app.kubernetes.io/instance": "x",
        },
        "annotations": {"checksum/config": "1f", "meta.helm.sh/release-name": "x", "owner": "b"},
    }
    pod = migrated(old)[0]["placeholderPod"]
    assert (pod["labels"], pod["annotations"]) == (kept, {"owner": "b"})


def capacity_buffer(status=None, **spec):
    kind = {"apiVersion": "autoscaling.x-k8s.io/v1beta1", "kind": "CapacityBuffer"}
    return kind | {"metadata": {"name": "room"}, "spec": spec, "status": status}


TEMPLATE = {
    "kind": "PodTemplate",
    "metadata": {"name": "t"},
    "template": pause()["spec"]["template"],
}
WEB = {"kind": "Deployment", "name": "web"}


@pytest.mark.parametrize(
    ("old", "pods"),
    [
        (capacity_buffer(podTemplateRef={"name": "t"}, replicas=3), {"number": 3}),
        (
            capacity_buffer(podTemplateRef={"name": "t"}, limits={"cpu": "1100m"}),
            {"number": 5, "limits": {"cpu": "1100m"}},
        ),
        (capacity_buffer({"replicas": 2}, podTemplateRef={"name": "t"}, replicas=3), {"number": 2}),
        (
            capacity_buffer({"replicas": 4}, scalableRef=WEB, limits={"cpu": "1"}),
            {"number": 4, "workload": WEB, "limits": {"cpu": "1"}},
        ),
        (capacity_buffer(scalableRef=WEB, replicas=2), {"number": 2, "workload": WEB}),
    ],
)
def test_a_capacity_buffer_keeps_its_size(old, pods):
    assert migrated(old, TEMPLATE)[0]["bufferPods"] == pods


def web_of(replicas):
    return pause("web", replicas, containers=[{"image": "acme/shop"}], priorityClassName="")


def wanted_beside(old, replicas, *others):
    world = World(directly(old, *others)[0], records.node("n"))
    web = pause("web", replicas)
    web["metadata"] |= {"namespace": world.config.namespace, "uid": "web"}
    world.snapshot.change_workload(
        None, decode.workload("Deployment", from_wire(web, wire.Workload))
    )
    return world.plan().status.groups[0].wanted


@given(st.none() | st.integers(0, 12), st.integers(0, 150), st.integers(0, 40))
@example(None, 10, 19)
@example(0, 50, 10)
def test_with_no_status_the_greater_of_replicas_and_the_percentage_holds(
    least, percentage, replicas
):
    old = capacity_buffer(scalableRef=WEB, replicas=least, percentage=percentage)
    assert wanted_beside(old, replicas) == max(least or 0, -(-replicas * percentage // 100))


@given(st.none() | st.integers(0, 12), st.integers(0, 150), st.integers(0, 40), st.integers(0, 12))
@example(5, 10, 39, 3)
@example(5, 10, 80, 5)
def test_the_size_is_that_of_the_status(stated, percentage, replicas, now):
    old = capacity_buffer(
        {"replicas": now}, scalableRef=WEB, replicas=stated, percentage=percentage
    )
    assert wanted_beside(old, replicas, web_of(replicas)) == now


@pytest.mark.parametrize(
    ("now", "given", "later", "words"),
    [
        (3, [], 5, "shows the rule of Cluster Autoscaler up to 1.36.1"),
        (6, [], 20, "Cluster Autoscaler up to 1.36.1 rounds down"),
        (5, [], 5, "Add Deployment web with another -f"),
        (5, [web_of(39)], 20, "Cluster Autoscaler up to 1.36.1 rounds down"),
        (5, [web_of(80)], 5, "Later versions and Karpenter take the greater"),
        (1, [web_of(39)], 1, "a quota may have cut it"),
    ],
)
def test_the_status_tells_which_rule_the_buffer_grows_by(now, given, later, words):
    old = capacity_buffer({"replicas": now}, scalableRef=WEB, replicas=5, percentage=10)
    assert wanted_beside(old, 200, *given) == later
    assert words in " ".join(migrated(old, *given)[1].split())


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([{"kind": "Service"}], "no CapacityBuffer, and no Deployment, StatefulSet, Job"),
        (
            [{"buffers": [{"cpu": 2}]}],
            "pipe in the output of `helm template` or `helm get manifest",
        ),
        ([pause() | {"kind": "deployment"}], "Kinds in these files: deployment."),
        ([pause(), job("room")], "a BufferConfig of the same name as Deployment room"),
        ([config_map(linear=LINEAR)], "add that with another -f"),
        ([pause(), cpa()], "add CPA's ConfigMap or Helm values"),
        ([pause(), config_map(linear=LINEAR, ladder={})], "keep either linear or ladder"),
        ([pause(), config_map() | {"data": {"linear": "{oops"}}], "data.linear: is not JSON"),
        ([pause(), config_map(linear={"min": "x"})], "data.linear.min: must be a valid integer"),
        ([pause(), config_map(linear={"min": 1})], "set nodesPerReplica or coresPerReplica"),
        ([pause(), pause("more"), config_map(linear=LINEAR)], "cannot tell which CPA parameters"),
        ([pause(containers=[{"image": "pause"}])], "buffer pods need a shape"),
        ([pause(replicas="two")], ":7: error: spec.replicas: must be a valid integer"),
        ([capacity_buffer(podTemplateRef={"name": "t"}, replicas=1)], "PodTemplate t gives the"),
        ([capacity_buffer(podTemplateRef={"name": "t"}), TEMPLATE], "has no size"),
        ([capacity_buffer(scalableRef={"kind": "Job", "name": "j"})], "must be 'Deployment' or"),
        ([capacity_buffer(scalableRef=WEB | {"apiGroup": "apps.kruise.io"})], "must be 'apps'"),
    ],
)
def test_what_cannot_be_migrated_prints_nothing_and_says_why(objects, words):
    assert words in refused(*objects)


def paths_in(node, path=()):
    yield path
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield from paths_in(node[key], (*path, key))


SET_UPS = {
    "CPA": [
        pause(tolerations=[{"key": "k"}]),
        config_map(linear=LINEAR),
        cpa("--nodelabels=a=b"),
        {
            "config": {"ladder": {"nodesToReplicas": [[1, 1]]}},
            "options": {"target": "deployment/x"},
        },
    ],
    "a CapacityBuffer": [
        capacity_buffer(podTemplateRef={"name": "t"}, limits={"cpu": 1}),
        TEMPLATE,
    ],
    "KEDA": [
        pause(initContainers=[{"image": "big", "command": ["true"]}]),
        scaled_object(cron_trigger("0 6 1 * *", "0 9 1 * *"), minReplicaCount=1),
        {"kind": "PriorityClass", "metadata": {"name": "batch"}, "value": -20},
        {"kind": "Service", "metadata": {"name": "s"}, "spec": {"selector": {"app": "room"}}},
    ],
    "a CronJob": [cron_job(job(completions=4, activeDeadlineSeconds=60), timeZone="UTC")],
}


@pytest.mark.parametrize("set_up", SET_UPS.values(), ids=SET_UPS)
@pytest.mark.parametrize("value", [None, -1, "a\nb", [], [1], {"a": [None]}])
def test_no_value_in_any_field_causes_a_crash(set_up, value):
    for *parents, last in list(paths_in(set_up))[1:]:
        node = objects = json.loads(json.dumps(set_up))
        for step in parents:
            node = node[step]
        node[last] = value
        found = migrate(as_read(*objects).documents)
        assert all(each.spec["bufferPods"] for each in found.items)
        assert all(each.message for each in found.problems)
