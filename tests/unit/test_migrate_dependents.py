"""What else in the files acts on the placeholders, or is harmed by the new ones."""

import pytest

from tests.support.migrations import deleted, migrated, warnings
from tests.support.recipes import config_map, cpa, cron_job, job, named, pause, scaled_object

ROOM = {"kind": "Deployment", "name": "room"}
OWN_PODS = {"matchLabels": {"app": "room"}}


def script(name, line, namespace="spare"):
    made = cron_job(job(name, ["sh", "-c", line], priority_class=""))
    made["metadata"]["namespace"] = namespace
    return made


def application(name, **pod):
    containers = [{"image": "acme/shop", "command": ["serve"]}]
    return pause(name, containers=containers, **{"priorityClassName": ""} | pod)


def priority_class(name, value, **fields):
    return {"kind": "PriorityClass", "metadata": {"name": name}, "value": value, **fields}


@pytest.mark.parametrize(
    "resizer",
    [
        named("HorizontalPodAutoscaler", "it", spec={"scaleTargetRef": ROOM}),
        named("VerticalPodAutoscaler", "it", spec={"targetRef": ROOM}),
        scaled_object({"type": "prometheus"}),
        script("it", "kubectl scale deploy/room --replicas=0"),
        script("it", "kubectl -n spare scale deployment room --replicas 0", namespace="ops"),
        script("it", "kubectl scale deployment -l app=room --replicas=0"),
    ],
)
def test_what_resizes_the_placeholders_is_named_and_deleted_first(resizer):
    kind, name = resizer["kind"], resizer["metadata"]["name"]
    _, notes = migrated(pause(), resizer)
    assert f"{kind} {name} seems to resize Deployment room" in warnings(notes)
    assert deleted(notes) == [f"{kind.lower()} {name}", "deployment room"]


def test_cron_jobs_that_rewrite_cpas_parameters_are_named_with_what_changes():
    quiet = config_map(linear={"nodesPerReplica": 50}) | named("ConfigMap", "quiet")
    dusk = script("dusk", "copy-map quiet ratios")
    dawn = script("dawn", "kubectl patch configmap ratios --patch-file /busy.json")
    spec, notes = migrated(
        pause(), cpa(), config_map(linear={"nodesPerReplica": 5}), quiet, dusk, dawn
    )
    assert spec["bufferPods"]["proportional"]["linear"] == {"nodesPerReplica": 5}
    (warning,) = warnings(notes).splitlines()
    assert "CronJob dusk and CronJob dawn" in warning
    assert "runs all week" in warning
    assert deleted(notes)[:3] == ["cronjob dusk", "configmap quiet", "cronjob dawn"]


def test_a_mounted_script_speaks_for_its_cron_job():
    runner = script("runner", "/scripts/run")
    pod = runner["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "v", "configMap": {"name": "scripts"}}]
    scripts = named("ConfigMap", "scripts", data={"run": "kubectl scale deploy room --replicas=9"})
    _, notes = migrated(pause(), runner, scripts)
    assert deleted(notes) == ["cronjob runner", "deployment room"]


def test_a_cron_job_that_also_scales_a_real_workload_is_kept():
    both = script("night", "kubectl scale deploy room shop --replicas=0")
    _, notes = migrated(pause(), application("shop"), both)
    assert "CronJob night also names Deployment shop" in warnings(notes)
    assert deleted(notes) == ["deployment room"]


@pytest.mark.parametrize(
    "other",
    [
        named("PodDisruptionBudget", "it", spec={"selector": OWN_PODS}),
        named("NetworkPolicy", "it", spec={"podSelector": OWN_PODS}),
        named("Service", "it", spec={"selector": {"app": "room"}}),
        named("Role", "it", rules=[{"resourceNames": ["room"]}]),
        named("SleepSchedule", "it", spec={"targets": [ROOM]}),
        script("it", "kubectl -n other scale deploy room --replicas=0"),
        named("ResourceQuota", "it", spec={"hard": {"pods": "9"}}),
        named("ClusterPolicy", "it", "", spec={"classes": ["overprovisioning"]}),
    ],
    ids=lambda each: each["kind"],
)
def test_whatever_else_acts_on_them_is_named_and_kept(other):
    _, notes = migrated(pause(), other)
    assert warnings(notes).startswith(f"{other['kind']} it ")
    assert deleted(notes) == ["deployment room"]


def test_annotations_and_owners_are_named():
    old = pause()
    old["metadata"]["annotations"] = {"downscaler/uptime": "x", "meta.helm.sh/release-name": "y"}
    old["metadata"]["ownerReferences"] = [{"kind": "Headroom", "name": "main"}]
    said = warnings(migrated(old)[1])
    assert "has the annotations downscaler/uptime. " in said
    assert "belongs to Headroom main" in said


def test_what_only_looks_related_is_left_alone():
    _, notes = migrated(
        pause(),
        named("ServiceAccount", "room"),
        named("HorizontalPodAutoscaler", "far", "other", spec={"scaleTargetRef": ROOM}),
        named("PodDisruptionBudget", "web", spec={"selector": {"matchLabels": {"app": "web"}}}),
        script("chat", "kubectl scale deploy room-service --replicas=0"),
        script("far", "kubectl scale deploy room --replicas=0", namespace="other"),
    )
    assert (warnings(notes), deleted(notes)) == ("", ["deployment room"])


def test_a_name_that_a_shell_would_misread_is_not_put_in_a_command():
    odd = named("HorizontalPodAutoscaler", "a b", spec={"scaleTargetRef": ROOM})
    assert deleted(migrated(pause(), odd)[1]) == ["deployment room"]


@pytest.mark.parametrize(
    ("others", "words"),
    [
        (
            [priority_class("batch", -50)],
            "its pods cannot preempt the new placeholders; set",
        ),
        ([priority_class("batch", -10)], "its pods cannot preempt the new placeholders; set"),
        ([priority_class("usual", -20, globalDefault=True)], "pods that name no class cannot"),
        ([priority_class("overprovisioning", -900)], "placeholders rise from -900 to -10"),
        (
            [priority_class("etl", -30), application("load", priorityClassName="etl")],
            "as of Deployment load, cannot preempt",
        ),
    ],
)
def test_real_pods_that_do_not_outrank_the_new_class_get_a_warning(others, words):
    assert words in warnings(migrated(pause(), *others)[1])


def test_classes_above_the_new_one_get_no_warning():
    classes = [priority_class("overprovisioning", -10), priority_class("batch", -9)]
    assert warnings(migrated(pause(), *classes)[1]) == ""


def test_the_class_that_stands_in_for_ours_gets_no_warning():
    ours = "buffer-priority-low-nonpreempting"
    pod = named("Pod", "buffer-1", spec={"priorityClassName": ours, "priority": -10})
    assert not warnings(migrated(pause(), priority_class(ours, -10))[1])
    assert not warnings(migrated(pause(), pod)[1])


def test_live_pods_show_a_low_class_that_was_not_given():
    pods = [
        named("Pod", name, spec={"priorityClassName": of, "priority": -70})
        for name, of in (("room-1", "overprovisioning"), ("etl-1", "etl"), ("etl-2", "etl"))
    ]
    (warning,) = warnings(migrated(pause(), *pods)[1]).splitlines()
    assert "so pods such as etl-1 cannot preempt" in warning


@pytest.mark.parametrize(("replicas", "number"), [(None, 5), (8, 8), (0, 0)])
@pytest.mark.parametrize(
    "autoscaler",
    [
        named("HorizontalPodAutoscaler", "it", spec={"scaleTargetRef": ROOM, "minReplicas": 5}),
        scaled_object({"type": "prometheus"}, minReplicaCount=5),
    ],
)
def test_an_autoscalers_minimum_is_kept(autoscaler, replicas, number):
    assert migrated(pause(replicas=replicas), autoscaler)[0]["bufferPods"] == {"number": number}
