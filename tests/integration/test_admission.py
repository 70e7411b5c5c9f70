"""The CRD, as the API server and kubectl see it."""

import json

import pytest

from bufferop.api.spec import Spec
from bufferop.kube.errors import ApiError
from tests.support import specs
from tests.support.fixtures import on_both_versions, on_the_oldest_version

REFUSED_BY_THE_SCHEMA = {
    "spec.bufferPods": {},
    "spec.bufferPods.number": specs.fixed(10_001),
    "spec.bufferPods.strategy": {"bufferPods": {"number": 0, "strategy": "clever"}},
    "spec.bufferPods.auto.watermark": specs.auto(91),
    "spec.control.reconcileInterval": specs.fixed(1, control={"reconcileInterval": 9}),
    "spec.nodeBuffer.count.value": specs.anchors(count={"type": "absolute"}),
    "spec.nodeBuffer.nodePools[0].name": specs.anchors(
        nodePools=[specs.pool("a", specs.absolute(1)) | {"name": "two words"}]
    ),
    "spec.nodeBuffer.nodePools[1]": specs.anchors(
        nodePools=[specs.pool("a", specs.absolute(1))] * 2
    ),
    "spec.placeholderPod.resources.requests.memory": specs.fixed(1, {"memory": "1GB"}),
    "spec.placeholderPod.resources.requests.cpu": specs.fixed(1, {"cpu": -1}),
    "spec.placeholderPod.resources.requests.a/b": specs.fixed(1, {"a/b": {"nested": 1}}),
    "spec.placeholderPod.resources.requests.c/d": specs.fixed(1, {"c/d": [1]}),
}
REFUSED_BY_CEL = {
    "at most 100": specs.anchors(count=specs.percentage(101)),
    "need a shape": {"bufferPods": {"number": 1}},
    "takes no value": specs.fixed(1, tolerations=[{"operator": "Exists", "value": "x"}]),
}


@on_both_versions
async def test_the_schema_refuses_a_bad_value_and_names_its_field(cluster):
    for field, spec in REFUSED_BY_THE_SCHEMA.items():
        with pytest.raises(ApiError) as refusal:
            await cluster.add_config(spec)
        assert f"{field}: " in str(refusal.value)


async def test_rules_across_fields_are_refused_at_admission(cluster):
    for words, spec in REFUSED_BY_CEL.items():
        with pytest.raises(ApiError, match=words):
            await cluster.add_config(spec)


@on_the_oldest_version
async def test_where_cel_rules_are_dropped_the_operator_checks_them(cluster, operator):
    for index, (words, spec) in enumerate(REFUSED_BY_CEL.items()):
        config = await cluster.add_config(spec, f"config-{index}")
        assert words in (await config.has("Valid", "InvalidSpec"))["message"]
    assert cluster.created == []


@on_both_versions
async def test_a_strategy_alone_is_a_whole_config(cluster):
    config = await cluster.add_config({"bufferPods": {"strategy": "adaptive"}})
    assert config.manifest["spec"]["bufferPods"]["number"] == 0
    assert (await cluster.get(f"{config.path}/scale"))["spec"].get("replicas", 0) == 0


@on_both_versions
async def test_the_server_defaults_control_and_leaves_meaningful_absences_alone(cluster):
    config = await cluster.add_config({"bufferPods": {"number": 0}})

    stored = config.manifest["spec"]
    assert stored == {
        "bufferPods": {"number": 0, "strategy": "fixed", "max": 200},
        "control": {
            "reconcileInterval": 30,
            "scaleUpCooldown": 300,
            "scaleDownCooldown": 600,
            "enableNodeAnchor": True,
            "yieldToNonPreempting": True,
        },
        "suspend": False,
    }
    assert (
        Spec.model_validate({"bufferPods": {"number": 0}}).control.model_dump() == stored["control"]
    )


@on_both_versions
async def test_bare_yaml_numbers_are_quantities(cluster, operator):
    await cluster.add_nodes(1)
    config = await cluster.add_config(specs.fixed(1, {"cpu": 0.5, "memory": 1e9}))

    (pod,) = await config.filled(1)

    assert pod.requests == {"cpu": 500, "memory": 10**9, "pods": 1}


@on_both_versions
async def test_kubectl_gets_scales_and_explains(cluster, operator):
    await cluster.add_nodes(1)
    config = await cluster.add_config(specs.fixed(1, control=specs.NO_COOLDOWN))

    await cluster.kubectl("scale", "bufcfg/buffer", "--replicas=3")
    await config.filled(3)

    heading, row = (await cluster.kubectl("get", "bufcfg")).stdout.splitlines()
    assert heading.split()[:6] == ["NAME", "STRATEGY", "PODS", "ANCHORS", "READY", "REASON"]
    assert row.split()[:6] == ["buffer", "fixed", "3/3", "0/0", "True", "Filled"]
    selector = (await cluster.get(f"{config.path}/scale"))["status"]["selector"]
    selected = await cluster.kubectl("get", "pods", "-l", selector, "-o", "json")
    assert len(json.loads(selected.stdout)["items"]) == 3
    explained = await cluster.kubectl("explain", "bufcfg.spec.nodeBuffer.hold")
    assert "every usable node" in explained.stdout
