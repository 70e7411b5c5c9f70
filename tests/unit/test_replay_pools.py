"""Replays of a trace that names its pods' pools."""

import json
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bufferop.api.spec import Spec
from bufferop.cli.commands.simulate.candidates import candidate_of, with_pools_joined
from bufferop.cli.commands.simulate.layout import layout_of
from bufferop.cli.inputs.configs import validate_configs
from bufferop.cluster.quantity import parse_resources
from bufferop.loader.parse import parse
from bufferop.simulation.autoscaler import Pool, Rules
from bufferop.simulation.operator import VirtualOperator
from bufferop.simulation.replay import replay
from bufferop.simulation.scenario import Scenario, pod_spec_for
from bufferop.simulation.trace import Trace, TracePod
from bufferop.simulation.trace_file import read_trace
from tests.support import specs
from tests.support.advice import within
from tests.support.commands import as_file, manifest, offline

HOUR = 3600
GROUP = "eks.amazonaws.com/nodegroup"
NODES = {
    "arm": {"cpu": "4", "memory": "16Gi"},
    "general": {"cpu": "8", "memory": "32Gi"},
    "gpu": {"cpu": "32", "memory": "128Gi", "nvidia.com/gpu": "2"},
}
POOLS = [Pool(name, node) for name, node in NODES.items()]
# Each pool is full for 10 hours, and gets one more pod for the second of those. general gets two.
TRACE = """created,deleted,cpu,memory,gpu,pool
,36000,4,1Gi,0,arm
,36000,8,1Gi,0,general
,36000,1,1Gi,2,gpu
3600,7200,1,1Gi,0,arm
3600,7200,1,1Gi,0,general
3600,7200,1,1Gi,0,general
3600,7200,1,1Gi,1,gpu
"""
FLAGS = ["arm:cpu=4,memory=16Gi", "general:cpu=8,memory=32Gi", "gpu:cpu=32,memory=128Gi,gpu=2"]
LAYOUT = layout_of(read_trace("trace", TRACE.encode()), NODES, 100)


def pod(pool, created=None, deleted=None, cpu=1):
    return TracePod(created, deleted, parse_resources({"cpu": cpu}), pool=pool)


def in_pool(name, size=1, requests=None):
    return specs.fixed(size, requests or {"cpu": "1"}, nodeSelector={GROUP: name})


@pytest.mark.parametrize("other", ["", "general"])
def test_room_in_another_pool_is_of_no_use(other):
    pods = [pod(other, None, 2 * HOUR), pod("arm", cpu=4), pod("arm", HOUR), pod(other, HOUR)]
    run = replay(Scenario(Trace(pods), [Pool(other, NODES["general"]), POOLS[0]], 180))
    assert (run.pools["arm"].waits, run.pools[other].waits, run.waited) == ([190], [0], 1)


def test_the_operator_sees_each_pods_selector_and_toleration():
    with patch.object(VirtualOperator, "pod_changed") as told:
        replay(Scenario(Trace([pod("arm", 1, 2)]), POOLS, 180), Spec.model_validate(specs.fixed(0)))
    assert told.call_args_list[0].args[1].placement.as_written() == pod_spec_for("arm")


PODS = st.tuples(
    st.sampled_from(["arm", "general"]), st.integers(1, 60), st.integers(1, 60), st.integers(1, 4)
)


@settings(max_examples=25)
@given(st.lists(PODS, min_size=1, max_size=12))
def test_a_pool_starts_its_pods_as_it_would_alone(drawn):
    # No node goes, as the autoscaler's pause after a scale-up is for all pools.
    rules = Rules(unneeded_time=10 * HOUR)
    pods = [pod(pool, 60 * at, 60 * (at + life), cpu) for pool, at, life, cpu in drawn]
    pods += [pod(pool.name, None, 3 * HOUR, 0) for pool in POOLS]
    together = replay(Scenario(Trace(pods), POOLS, 180, rules=rules))
    for pool in POOLS:
        own = [each for each in pods if each.pool == pool.name]
        alone = replay(Scenario(Trace(own), pool, 180, rules=rules))
        assert together.pools[pool.name].waits == alone.waits
    assert len(together.waits) == sum(together.timeline.started) == len(drawn)


def candidate(spec, name="a"):
    (valid,) = validate_configs(parse("f", as_file(manifest(spec, name)).encode())).configs
    return candidate_of(valid, LAYOUT)


def pools_with_room(spec):
    made, problems = candidate(spec)
    run = replay(Scenario(LAYOUT.trace, POOLS, 180), *made.specs)
    held = [name for name, each in run.pools.items() if each.buffer_core_hours]
    return held, " ".join(each.message for each in problems)


def with_affinity(affinity, size=1):
    return specs.fixed(size, {"cpu": "1"}, bufferPod=affinity)


def not_in(*names):
    return json.loads(json.dumps(within(GROUP, *names)).replace('"In"', '"NotIn"'))


SPARE = {"name": "a", "nodeSelector": {GROUP: "gpu"}, "count": specs.absolute(1)}


@pytest.mark.parametrize(
    ("spec", "pools"),
    [
        (in_pool("arm"), ["arm"]),
        (specs.fixed(1, nodeSelector={"role": "gpu", specs.ZONE: "a"}), ["gpu"]),
        (with_affinity(within(GROUP, "arm", "absent")), ["arm"]),
        (with_affinity(not_in("gpu", "general")), ["arm"]),
        (with_affinity(within(GROUP, "general", "gpu"), 40), ["general", "gpu"]),
        (specs.anchors(nodePools=[SPARE]), ["gpu"]),
        (in_pool("arm", 0) | {"nodeBuffer": {"count": specs.absolute(1)}}, ["arm"]),
    ],
)
def test_a_selector_of_the_real_cluster_stands_for_the_pools_that_it_names(spec, pools):
    assert pools_with_room(spec) == (pools, "")


@pytest.mark.parametrize(
    ("spec", "pool"),
    [
        (specs.fixed(1, nodeSelector={"kubernetes.io/os": "linux"}), "general"),
        (specs.fixed(1, {"cpu": "1", "nvidia.com/gpu": "1"}), "gpu"),
        (specs.anchors(count=specs.absolute(1)), "general"),
    ],
)
def test_a_config_that_selects_no_pool_goes_to_the_busiest_that_suits_it(spec, pool):
    held, warning = pools_with_room(spec)
    assert (held, f"a replay puts them in {pool};" in warning) == ([pool], True)


@pytest.mark.parametrize(
    ("pod_spec", "adaptive", "pools"),
    [
        ({}, {}, ["arm", "general"]),
        ({"nodeSelector": {GROUP: "arm"}}, {}, ["arm"]),
        ({}, {"learnPlacement": False}, ["general"]),
    ],
)
def test_a_config_that_learns_its_shapes_finds_the_pools_that_it_may(pod_spec, adaptive, pools):
    spec = {
        "bufferPods": {"strategy": "adaptive", "adaptive": adaptive},
        "placeholderPod": pod_spec,
    }
    times = range(600, 4 * HOUR, 1800)
    pods = [pod(name, at, at + 300) for name in ("general", "arm") for at in times]
    run = replay(Scenario(Trace(pods), POOLS, 180), *candidate(spec)[0].specs)
    assert [name for name, each in run.pools.items() if each.buffer_core_hours] == pools


@pytest.mark.parametrize(
    ("pools", "names"),
    [(["arm", "gpu"], ["c0 + c1"]), (["arm", "arm", "gpu"], ["c0", "c1", "c2"])],
)
def test_configs_are_joined_only_if_no_two_share_a_pool(pools, names):
    configs = [candidate(in_pool(pool), f"c{at}")[0] for at, pool in enumerate(pools)]
    assert [each.name for each in with_pools_joined(configs, LAYOUT)] == names


def simulate(tmp_path, *flags, nodes=FLAGS, configs=(), trace=TRACE):
    (tmp_path / "trace.csv").write_text(trace)
    flags += (*(f"--node={each}" for each in nodes), *["-f-"] * bool(configs))
    return offline("simulate", "--trace", tmp_path / "trace.csv", *flags, stdin=as_file(*configs))


def test_results_are_given_overall_and_by_pool_at_each_pools_price(tmp_path):
    configs = [manifest(in_pool("general", 2), "a"), manifest(in_pool("arm"), "b")]
    flags = ["-ojson", "--sweep", "--seeds=1", "--price=cpu=1,nvidia.com/gpu=100"]
    report = json.loads(simulate(tmp_path, *flags, configs=configs).stdout)
    both, parts = report["results"][0], [pool["results"][0] for pool in report["pools"]]
    assert [(each["name"], each["pods"]) for each in report["pools"]] == [
        ("arm", 1),
        ("general", 2),
        ("gpu", 1),
    ]
    assert (report["node"], report["pods"], both["name"]) == (None, 4, "a + b")
    assert [each["instantStartPercent"] for each in (both, *parts)] == [75, 100, 100, 0]
    assert [each["cost"] / each["nodeHours"] for each in parts] == pytest.approx([4, 8, 232], 0.01)
    for key in ("cost", "nodeHours", "extraCostPerMonth", "fixedExtraNodeHours"):
        assert both[key] == pytest.approx(sum(each[key] for each in parts), abs=0.02)
    assert both["ratioToFixed"] == 1
    assert report["pools"][2]["sweepShape"]["nvidia.com/gpu"] == "1"
    assert "Pool gpu: The cheapest to reach 99% is" in report["advice"][-1]


def test_a_node_with_no_name_is_for_every_other_pool():
    layout = layout_of(LAYOUT.trace, {"": NODES["arm"], "gpu": NODES["gpu"]}, 100)
    assert [each.allocatable["cpu"] for each in layout.pools.values()] == ["4", "4", "32"]
    assert layout.oversized == {"general": 1}


def test_a_trace_that_names_no_pool_takes_one_node_of_any_name():
    layout = layout_of(Trace([pod("", 1, 2)]), {"general": NODES["general"]}, 100)
    assert [each.allocatable for each in layout.pools.values()] == [NODES["general"]]


def test_a_pools_name_stays_text(tmp_path):
    name, page = "<b>a: \x1b[2J,\u202eé", tmp_path / "page.html"
    trace = TRACE.replace("arm", f'"{name}"').replace("general", "")
    nodes = [f"{name}:cpu=4,memory=16Gi", "cpu=8,memory=32Gi", FLAGS[2]]
    flags = ("--sweep", "--seeds=1", "--report", page)
    text, html = (
        simulate(tmp_path, *flags, nodes=nodes, trace=trace).stdout,
        page.read_text("utf-8"),
    )
    assert "Pool <b>a:  [2J, é: 1 pod, on nodes of 4 cpu" in text
    assert "Pool (no name): 2 pods, on nodes of 8 cpu" in text
    assert (html.count("<table>"), "<b>" in html) == (4, False)
    assert not {"\x1b", "\u202e"} & {*text, *html}


MANY = TRACE + "".join(f"1,2,1,1Gi,0,p{at}\n" for at in range(50))


@pytest.mark.parametrize(
    ("given", "code", "words"),
    [
        ({"nodes": FLAGS[:1]}, 1, "no --node is for the pods in general, gpu. Add one"),
        ({"nodes": [*FLAGS, f"x{FLAGS[0]}"]}, 1, "Its pools are arm, general, gpu."),
        ({"trace": TRACE.replace("pool", "team")}, 1, "It names none"),
        ({"trace": TRACE + "1,2,1,1Gi,0,\n"}, 1, "Add a --node with no name"),
        ({"trace": MANY}, 1, "names 53 pools"),
        ({"nodes": ["name=a,cpu=1,memory=1Gi"]}, 2, "goes before a colon"),
        ({"configs": [manifest(in_pool("batch"))]}, 1, "with one of arm, general, gpu"),
        ({"configs": [manifest(in_pool("arm", 1, {"cpu": "5"}))]}, 1, "larger than --node"),
    ],
)
def test_what_cannot_be_replayed_says_why(tmp_path, given, code, words):
    result = simulate(tmp_path, **given)
    assert (result.exit_code, words in result.stderr) == (code, True), result.stderr
