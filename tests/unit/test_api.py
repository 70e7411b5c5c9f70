import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bufferop.api.config import read_status
from bufferop.api.crd import custom_resource_definition
from bufferop.api.names import shorten
from bufferop.api.status import Status
from hack.generated import generated_files
from tests.support import specs
from tests.support.records import config
from tests.support.world import World


def test_the_generated_manifests_are_up_to_date():
    stale = [path.name for path, text in generated_files().items() if path.read_text() != text]
    assert stale == [], "run hack/generate"


def schemas(schema, path=""):
    yield path, schema
    for name, child in schema.get("properties", {}).items():
        yield from schemas(child, f"{path}.{name}")
    if "items" in schema:
        yield from schemas(schema["items"], f"{path}[]")


SCHEMAS = dict(
    schemas(custom_resource_definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
)


def test_every_field_has_a_description():
    bare = [path for path, schema in SCHEMAS.items() if not schema.get("description")]
    assert [path for path in bare if not path.endswith("[]")] == [".metadata"]


def test_every_list_is_bounded():
    lists = {path: schema for path, schema in SCHEMAS.items() if schema.get("type") == "array"}
    assert lists
    assert [path for path, schema in lists.items() if "maxItems" not in schema] == []


def test_only_these_fields_have_defaults():
    assert {path: each["default"] for path, each in SCHEMAS.items() if "default" in each} == {
        ".status": {"observedGeneration": -1},
        ".spec.bufferPods.number": 0,
        ".spec.placeholderPod.prePull.fromWorkload": False,
        ".spec.placeholderPod.prePull.maxConcurrent": 5,
        ".spec.bufferPods.strategy": "fixed",
        ".spec.bufferPods.max": 200,
        ".spec.bufferPods.auto.watermark": 20,
        ".spec.nodeBuffer.strategy": "both",
        ".spec.nodeBuffer.max": 50,
        ".spec.bufferPods.proportional.basis": "busy",
        ".spec.suspend": False,
        ".spec.control.yieldToNonPreempting": True,
        ".spec.bufferPods.adaptive.instantStartPercent": 95,
        ".spec.control": {},
        ".spec.control.reconcileInterval": 30,
        ".spec.control.scaleUpCooldown": 300,
        ".spec.control.scaleDownCooldown": 600,
        ".spec.control.enableNodeAnchor": True,
    }


def resources(**fields):
    return specs.fixed(1, resources=fields)


@pytest.mark.parametrize(
    ("spec", "error"),
    [
        (None, "spec: must be a mapping"),
        ({}, "spec.bufferPods: is required"),
        (specs.fixed("2"), "spec.bufferPods.number: must be a valid integer, not '2'"),
        (specs.fixed(True), "spec.bufferPods.number: must be a valid integer"),
        (specs.fixed(1) | {"novel": 1}, "spec.novel: is not a field of this release"),
        (specs.fixed(1, {"cpu": "0"}), "set placeholderPod.resources.requests above zero"),
        (
            specs.fixed(1, bufferPod={"resources": {"requests": {"cpu": 0}}}),
            "set placeholderPod.bufferPod.resources.requests above zero",
        ),
        ({"bufferPods": {"number": 0, "strategy": "auto"}}, "buffer pods need a shape"),
        (specs.fixed(1, {"cpu": True}), "requests.cpu: must be a quantity"),
        (specs.fixed(1, {"gpu": 1}), "requests: gpu is not a resource"),
        (resources(requests={"cpu": 2}, limits={"cpu": 1}), "make them equal"),
        (resources(requests={"a.b/gpu": 1}, limits={"a.b/gpu": 2}), "make them equal"),
        (specs.fixed(1, image="two words"), "image: 'two words' is not an image"),
        (specs.fixed(1, labels={"team": "a/b"}), "labels.team: 'a/b' is not a label value"),
        (specs.fixed(1, labels={"buffer.tke.cloud.tencent.com/pool": "x"}), "set by the operator"),
        (specs.anchors(pod={"labels": {"job-name": "x"}}), "job-name marks workload pods"),
        (specs.fixed(1, tolerations=[{"value": "x"}]), "tolerations[0]: needs a key"),
        (specs.fixed(1, tolerations=[{"key": "k", "tolerationSeconds": 1}]), "needs effect"),
        (specs.fixed(1, tolerations=[{"key": "k"}] * 101), "must have at most 100 entries"),
        (
            specs.anchors(nodePools=[specs.pool("a", specs.absolute(1))] * 2),
            "two pools are named a",
        ),
    ],
)
def test_a_bad_spec_names_the_field_and_the_fix(spec, error):
    (message,) = config(spec).errors
    assert error in message


def test_no_shape_is_needed_where_there_can_be_no_buffer_pods():
    spec = {
        "bufferPods": {"number": 0, "strategy": "auto"},
        "nodeBuffer": {"strategy": "node-only"},
    }
    assert config(spec).errors == ()


WORDS = sorted({path.rpartition(".")[2].removesuffix("[]") for path in SCHEMAS})
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=8,
)


@given(st.sampled_from([path for path in SCHEMAS if path.startswith(".spec.")]), ANY_JSON)
def test_any_value_in_any_field_gives_a_plan_or_a_reason(path, value):
    for step in reversed(path.split(".")[2:]):
        value = {step.removesuffix("[]"): [value] if step.endswith("[]") else value}
    world = World(specs.fixed(1) | value)
    assert world.plan().status.condition("Valid").message


@given(ANY_JSON)
def test_any_stored_status_can_be_read(stored):
    assert isinstance(read_status(json.dumps(stored).encode()), Status)


def test_a_damaged_part_of_a_status_costs_only_itself():
    stored = {"observedGeneration": 4, "groups": "?", "phase": "Running"}
    assert read_status(json.dumps(stored).encode()) == Status(observed_generation=4)


@given(st.text("ab.-", min_size=60, max_size=70), st.text("ab", min_size=1, max_size=9))
def test_shortened_names_fit_a_label_and_stay_apart(stem, tail):
    first, second = shorten(f"a{stem}{tail}"), shorten(f"a{stem}{tail}c")
    assert first != second
    assert len(second) <= 63
    assert config(specs.fixed(1, labels={"x": second})).errors == ()
