"""Buffer pods copy a workload's pod as it runs, and status says what they could not match."""

import pytest
from msgspec.structs import replace

from bufferop.cluster.admitted import Admitted
from bufferop.cluster.pod import Role
from bufferop.cluster.selectors import parse_selector
from bufferop.planning.key import BUFFER_PODS
from tests.support.following import SIDECAR, following, node, replica
from tests.support.records import container
from tests.support.scenes import HOST, REQUIRED, WEB, ZONE, avoiding, containers, spread
from tests.support.views import CONFIG_LABEL


def template_of(world):
    return world.plan().groups[BUFFER_PODS].group.template


def effective(world):
    world.converge()
    condition = world.plan().status.condition("Effective")
    return condition.status, condition.reason, world.status.statistics.room_for_pods


def test_the_youngest_pod_of_the_workload_gives_shape_and_scope():
    world = following({})
    admitted = {"overhead": {"cpu": "1"}, "nodeSelector": {"pool": "builds"}}
    canary = replica(9, "web-canary-77c9", containers=containers("7"))

    world.put(replica(1), newest := replica(2, **SIDECAR, **admitted), canary)

    template = template_of(world)
    assert (template.requests["cpu"], template.spec["nodeSelector"]) == (2500, {"pool": "builds"})
    assert "tolerations" not in template.spec
    world.remove(newest)
    assert template_of(world).requests["cpu"] == 1000


@pytest.mark.parametrize("kind", ["Job", "DaemonSet", "StatefulSet"])
def test_the_pod_of_another_kind_with_the_same_name_is_not_copied(kind):
    world = following({})
    world.put(replica(1), replica(2, "web", kind, containers=containers("7")))
    assert template_of(world).requests["cpu"] == 1000


def test_a_job_that_carries_the_labels_of_the_workloads_selector_is_not_copied():
    world = following({})
    (workload,) = world.snapshot.workloads.values()
    world.snapshot.change_workload(workload, replace(workload, selector=parse_selector("app=web")))

    world.put(replica(1, **SIDECAR), replica(2, "migrate", "Job", containers=containers("7")))

    assert template_of(world).requests["cpu"] == 1500


def test_a_placeholder_with_the_runtime_class_is_not_given_its_overhead_twice():
    world = following({}, runtimeClassName="kata")
    world.put(replica(overhead={"cpu": "1"}))
    assert template_of(world).stated_requests["cpu"] == 1000


def test_placeholders_that_admission_made_right_are_not_rolled():
    world = following({})
    world.converge()
    (placeholder,) = world.having(Role.BUFFER)
    real = replica(**SIDECAR)

    world.put(replace(placeholder, requests=real.requests), real)
    assert not world.plan().has_writes
    world.put(placeholder)
    assert world.plan().deletes == [placeholder]


def test_placeholders_of_a_stated_size_are_not_rolled_for_a_toleration_that_they_have():
    world = following({}, bufferPod={"resources": {"requests": {"cpu": "4"}}})
    world.converge()
    (placeholder,) = world.having(Role.BUFFER)
    real = replica(tolerations=[{"key": "nvidia.com/gpu", "operator": "Exists"}])

    world.put(replace(placeholder, placement=real.placement), real)
    assert not world.plan().has_writes
    world.put(placeholder)
    assert world.plan().deletes == [placeholder]


def test_a_burst_that_takes_every_placeholder_does_not_change_their_template():
    world = following({})
    world.converge()
    (placeholder,), real = world.having(Role.BUFFER), replica(**SIDECAR)
    world.put(injected := replace(placeholder, requests=real.requests), real)
    world.admitted = {injected.template_hash: Admitted.of(injected)}

    world.remove(injected)

    assert template_of(world).hash == injected.template_hash


def test_hard_constraints_are_copied_in_a_form_that_preemption_lifts():
    affinity = avoiding(("web", HOST), ("db", ZONE))
    by_version = {"key": "pod-template-hash", "operator": "In", "values": ["5d4f"]}
    own_term = affinity["podAntiAffinity"][REQUIRED][0]
    own_term["matchLabelKeys"] = ["pod-template-hash"]
    own_term["labelSelector"]["matchExpressions"] = [by_version]
    world = following({})
    pod = replica(
        schedulerName="packer",
        affinity=affinity,
        topologySpreadConstraints=[spread(), spread(HOST, whenUnsatisfiable="ScheduleAnyway")],
        containers=containers("1", port=443),
    )
    world.put(replace(pod, labels={"app": "web", "pod-template-hash": "5d4f"}))

    spec = template_of(world).spec

    (copied,) = spec["topologySpreadConstraints"]
    assert copied["labelSelector"]["matchLabels"][CONFIG_LABEL] == "buffer"
    assert spec["affinity"]["podAntiAffinity"][REQUIRED] == [
        {"labelSelector": WEB, "topologyKey": HOST, "namespaces": ["apps"]},
        {"labelSelector": copied["labelSelector"], "topologyKey": HOST},
    ]
    assert spec["schedulerName"] == "packer"
    assert [each["hostPort"] for each in spec["containers"][0]["ports"]] == [443]


def test_ports_of_the_host_network_count_and_those_of_init_containers_do_not():
    listening = container(cpu="1") | {"ports": [{"containerPort": 53, "protocol": "UDP"}]}
    early = container("early") | {"ports": [{"containerPort": 1, "hostPort": 1}]}
    world = following({"hostNetwork": True, "containers": [listening], "initContainers": [early]})

    (port,) = template_of(world).spec["containers"][0]["ports"]

    assert (port["hostPort"], port["protocol"]) == (53, "UDP")


def test_preferences_and_the_default_scheduler_change_no_hash():
    preferences = {
        "schedulerName": "default-scheduler",
        "topologySpreadConstraints": [spread(whenUnsatisfiable="ScheduleAnyway")],
    }
    world = following(preferences)
    world.put(replica(**preferences))
    assert template_of(world).hash == template_of(following({})).hash


@pytest.mark.parametrize(
    ("template", "settings", "reason", "words"),
    [
        ({"resourceClaims": [{"name": "gpu"}]}, {}, "DevicesNotHeld", "DRA"),
        (
            {"affinity": {"podAffinity": avoiding(("db", ZONE))["podAntiAffinity"]}},
            {},
            "WorkloadNotMatched",
            "podAffinity",
        ),
        ({"nodeName": "n"}, {}, "WorkloadNotMatched", "nodeName"),
        ({"priorityClassName": "buffer-priority-low"}, {}, "WorkloadNotMatched", "priority -10"),
        ({}, {"schedulerName": "packer"}, "WorkloadNotMatched", "default-scheduler"),
        (
            {"preemptionPolicy": "Never"},
            {"control": {"yieldToNonPreempting": False}},
            "WorkloadNotMatched",
            "Never",
        ),
    ],
)
def test_what_cannot_be_matched_is_named_and_no_room_is_reported(template, settings, reason, words):
    world = following(template, **settings)

    assert effective(world) == ("False", reason, None)
    assert words in world.status.condition("Effective").message


def test_room_that_the_workloads_spread_rules_out_is_not_effective():
    world = following({"topologySpreadConstraints": [spread()]}, node("n"), node("m", 1, "b"))
    assert effective(world) == ("True", "GivesRoom", 3)

    world.edit({"bufferPods": {"number": 5, "workload": {"name": "web", "namespace": "apps"}}})
    world.seconds += 600
    assert effective(world) == ("False", "RoomNotUsable", 3)


def test_placeholders_that_are_sent_elsewhere_or_are_too_small_are_not_effective():
    elsewhere = following({"nodeSelector": {"pool": "web"}}, bufferPod={"nodeSelector": {}})
    assert effective(elsewhere) == ("False", "RoomNotUsable", 0)

    small = {"resources": {"requests": {"cpu": "1"}}}
    nodes = node("n", 1), node("m", 1)
    scraps = following({"containers": containers("2")}, *nodes, number=2, bufferPod=small)
    assert effective(scraps) == ("False", "RoomNotUsable", 0)


def test_a_replica_that_waits_overrules_the_model():
    world = following({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]})
    assert effective(world) == ("True", "GivesRoom", 8)
    stuck = replica(nodeName="")
    stuck = replace(stuck, unschedulable=True, status_message="volume node affinity conflict")

    world.snapshot.change_pod(None, stuck)
    assert effective(world)[0] == "True"
    world.seconds += 16

    assert effective(world) == ("False", "PodsWait", 0)
    assert "volume node affinity conflict" in world.status.condition("Effective").message


@pytest.mark.parametrize(
    ("version", "nodes", "expected"),
    [
        ((1, 31), [node("n")], ("True", "GivesRoom", 1)),
        ((1, 35), [node("n")], ("False", "SchedulerMayDelayFirstPods", 0)),
        ((1, 35), [node("n", 1)], ("True", "GivesRoom", 1)),
        ((1, 35), [node("n"), node("m", 1)], ("True", "GivesRoom", 2)),
    ],
)
def test_room_behind_the_schedulers_retry_fault_is_not_counted(version, nodes, expected):
    world = following({"affinity": avoiding(("web", HOST))}, *nodes)
    world.snapshot.version = version
    assert effective(world) == expected
