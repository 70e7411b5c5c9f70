"""Today's operator takes over what release 238aa6b stored, and disturbs none of it."""

import json
from datetime import datetime

import yaml

from bufferop.simulation.trace_file import read_trace
from tests.support.cluster import ROOT, Config
from tests.support.rig import injected
from tests.support.views import Role
from tests.support.waiting import eventually

RELEASE = ROOT / "tests/fixtures/release-238aa6b"
NAMESPACED = ("BufferConfig", "Deployment", "Pod")
KEPT = ("type", "anchor", "pool", "target", "ready", "outdated", "lastRiseTime", "lastFallTime")
# An adaptive buffer's wanted size fades by the second, and its peaks follow that.
KEPT_UNLESS_ADAPTIVE = ("wanted", "peaks", "windows")
KEPT_OF_A_HISTORY = ("starts", "instant", "waited")


async def restore(cluster, manifests):
    """Create the stored objects. The server gives new UIDs and generations, so those are mapped."""
    configs = {}
    # Placeholders take their old places before the scheduler sees any workload pod.
    for manifest in sorted(manifests, key=lambda each: each["kind"] == "Deployment"):
        kind, metadata = manifest["kind"], manifest["metadata"]
        kept = {key: metadata[key] for key in metadata.keys() - {"uid", "generation"}}
        if kind == "Pod":
            (owner,) = metadata["ownerReferences"]
            kept["ownerReferences"] = [owner | {"uid": configs[owner["name"]].uid}]
        fields = {
            key: manifest[key] for key in manifest.keys() - {"apiVersion", "kind", "metadata"}
        }
        created = await cluster.create(
            manifest["apiVersion"],
            kind,
            metadata["name"],
            cluster_wide=kind not in NAMESPACED,
            metadata=kept,
            **fields,
        )
        if kind == "BufferConfig":
            configs[metadata["name"]] = config = Config(cluster, created)
            status = manifest["status"] | {"observedGeneration": 1}
            await cluster.patch(f"{config.path}/status", {"status": status})

    replicas = sum(each["spec"]["replicas"] for each in manifests if each["kind"] == "Deployment")
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=replicas)
    await eventually(lambda: all(pod.running for pod in cluster.all_pods))
    return configs


def clock_set_to(time):
    timestamp = datetime.fromisoformat(time).timestamp()
    return f"import time_machine; time_machine.travel({timestamp}).start()"


def memory(status):
    fields = KEPT if "adaptive" in status else KEPT + KEPT_UNLESS_ADAPTIVE
    history = json.loads(status["adaptive"]["history"]) if "adaptive" in status else None
    # An upgraded buffer wants the size that it has, so no cooldown holds it.
    conditions = [c for c in status["conditions"] if not history or c["type"] != "CoolingDown"]
    return {
        "groups": [{name: group.get(name) for name in fields} for group in status["groups"]],
        "reasons": {each["type"]: each["reason"] for each in conditions},
        "lastScale": (status.get("lastScaleTime"), status.get("lastScaleDirection")),
        "history": {name: history[name] for name in KEPT_OF_A_HISTORY} if history else None,
    }


def pod_writes(cluster):
    return [write.verb for write in cluster.writes() if write.resource.startswith("pods")]


async def test_placeholders_targets_cooldowns_and_history_survive_an_upgrade(cluster, tmp_path):
    stored = yaml.safe_load((RELEASE / "cluster.yaml").read_text())
    before = {
        each["metadata"]["name"]: memory(each["status"])
        for each in stored["objects"]
        if each["kind"] == "BufferConfig"
    }
    configs = await restore(cluster, stored["objects"])
    placeholders = {pod.uid for pod in cluster.created}

    # At that time one schedule window is open, and three cooldowns are in progress.
    await cluster.start_operator(env=injected(tmp_path, clock_set_to(stored["storedAt"])))
    # An edit that changes no size makes this operator write each status itself.
    for config in configs.values():
        await config.edit({"control": {"reconcileInterval": 11}})

    assert {name: memory(await config.status()) for name, config in configs.items()} == before
    upgraded = json.loads((await configs["adaptive"].status())["adaptive"]["history"])
    assert (upgraded["version"], (await configs["adaptive"].group())["wanted"]) == (3, 4)
    assert {pod.uid for pod in cluster.all_pods if pod.is_placeholder} == placeholders
    assert pod_writes(cluster) == []

    # It counts the old pods as its own, and adds to the old history.
    await cluster.delete_pod(configs["full-template"].pods[0])
    await eventually(lambda: len(cluster.created), equals=len(placeholders) + 1)
    await configs["full-template"].filled(2)
    await cluster.add_pod("late", cpu="1m", nodeSelector={"node-pool": "burst"})

    async def starts():
        return (await configs["adaptive"].status())["adaptive"]["starts"]

    await eventually(starts, equals=before["adaptive"]["history"]["starts"] + 1)
    assert pod_writes(cluster) == ["create", "patch"]


def test_a_recorded_trace_still_reads():
    trace = read_trace("trace", (RELEASE / "trace.csv").read_bytes())

    assert [(pod.created, pod.deleted, pod.requests) for pod in trace.pods] == [
        (None, 3.394, {"cpu": 250}),
        (3.421, 6.485, {"cpu": 6000}),
        (3.452, None, {"cpu": 6000}),
        (3.452, None, {"cpu": 6000}),
        (3.484, 6.485, {"cpu": 6000}),
        (3.484, None, {"cpu": 6000}),
    ]
