import json
from collections import Counter
from html.parser import HTMLParser
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bufferop.adaptive.demand import Demand
from bufferop.adaptive.history import History
from bufferop.api.spec import Spec
from bufferop.cli.commands.simulate.page import _cost_axis
from bufferop.cluster.quantity import parse_resources
from bufferop.simulation.autoscaler import Pool
from bufferop.simulation.examples import example
from bufferop.simulation.replay import replay
from bufferop.simulation.scenario import Scenario
from bufferop.simulation.trace import Trace, TracePod
from bufferop.simulation.trace_file import HEADER, as_row, read_trace
from tests.support import specs
from tests.support.commands import as_file, manifest, offline

POOL = Pool("general", {"cpu": "8", "memory": "32Gi"})
HOUR = 3600


def pods(count, created=None, deleted=None, cpu=1):
    return [TracePod(created, deleted, parse_resources({"cpu": cpu, "memory": "1Gi"}))] * count


def played(trace, spec=None, warmup=0):
    """Over 10 hours."""
    trace = Trace([*trace, TracePod(None, 10 * HOUR, {})])
    return replay(Scenario(trace, POOL, 180, warmup), spec and Spec.model_validate(spec))


def test_a_pod_with_no_room_waits_for_a_scan_and_a_node():
    tally = played([*pods(7), *pods(2, HOUR + 1)])
    assert (tally.waits, tally.waited) == ([0, 189], 1)
    assert tally.node_hours == pytest.approx(19 - 190 / HOUR)


def test_a_buffer_gives_its_room_at_once_and_is_refilled_on_a_new_node():
    tally = played([*pods(8), *pods(9, HOUR)], specs.fixed(8))
    assert (Counter(tally.waits), tally.instant_percent) == ({0: 8, 190: 1}, pytest.approx(800 / 9))
    assert tally.buffer_core_hours == pytest.approx(8 * (10 - 2 * 190 / HOUR))


def test_a_filled_spare_takes_a_burst_and_is_refilled():
    tally = played([*pods(8), *pods(8, HOUR)], specs.anchors(count=specs.absolute(1), fill=True))
    assert tally.waited == 0
    assert tally.buffer_core_hours == pytest.approx(8 * (10 - 2 * 190 / HOUR))


def test_scraps_on_different_nodes_are_no_room():
    trace = [*pods(4, cpu=6), *pods(1, HOUR, cpu=3)]
    assert played(trace, specs.fixed(8)).waited == 1
    assert played(trace, specs.fixed(1, {"cpu": "3"})).waited == 0


def test_an_empty_node_goes_after_ten_minutes():
    assert played([*pods(8), *pods(8, None, HOUR)]).node_hours == pytest.approx(11 + 1 / 6)


def test_a_pod_that_is_drained_moves_and_is_no_new_start():
    tally = played([*pods(2, cpu=3), *pods(1, None, HOUR, cpu=5), *pods(1, None, HOUR, cpu=4)])
    assert (tally.waits, tally.node_hours < 11.5) == ([], True)


def test_a_pod_that_is_deleted_or_still_there_before_its_node_comes_has_missed():
    tally = played([*pods(8), *pods(1, 5, 5), *pods(1, HOUR, HOUR + 60), *pods(1, 10 * HOUR - 20)])
    assert (tally.waits, tally.waited, tally.never_started) == ([0, 60, 20], 3, 3)


def test_the_warm_up_is_played_but_not_measured():
    tally = played([*pods(8), *pods(1, HOUR), *pods(1, 5 * HOUR)], warmup=5 * HOUR)
    assert (tally.waits, tally.node_hours, sum(tally.timeline.waited)) == ([0], 10, 1)


def test_a_spare_node_counts_whole_and_takes_a_burst():
    tally = played([*pods(8), *pods(8, HOUR)], specs.anchors(count=specs.absolute(1)))
    assert (tally.waited, round(tally.buffer_core_hours)) == (0, 79)


def test_configs_that_are_replayed_together_add_up():
    scenario = Scenario(Trace([*pods(8), *pods(8, HOUR, 2 * HOUR)]), POOL, 180)
    three, five = (Spec.model_validate(specs.fixed(size)) for size in (3, 5))
    together = replay(scenario, three, five)
    assert together.waited == 0
    assert together.buffer_core_hours == pytest.approx(8 * (2 - 2 * 190 / HOUR))


def test_a_seed_gives_its_own_packing_every_time():
    trace = Trace([pod for pod in example("daily").pods if (pod.deleted or 0) < 16 * HOUR])
    hours = [replay(Scenario(trace, POOL, 180, seed=seed)).node_hours for seed in (0, 1, 2, 2)]
    assert hours[0] != hours[1] != hours[2] == hours[3]


def test_held_nodes_stay():
    assert played(
        [*pods(8), *pods(8, None, HOUR)], specs.anchors(hold=True)
    ).node_hours == pytest.approx(20)


def test_windows_open_on_virtual_time():
    window = specs.window("w", "0 2 * * 1", "3h", bufferPods={"number": 4})
    assert played(
        pods(4), specs.fixed(0) | {"schedules": [window]}
    ).buffer_core_hours == pytest.approx(12)


def test_a_cooldown_ends_on_virtual_time():
    spec = specs.auto(50, control={"scaleDownCooldown": HOUR})
    assert played(pods(4, None, 2 * HOUR), spec).buffer_core_hours == pytest.approx(12, abs=0.5)


PODS = st.tuples(st.integers(1, 2 * HOUR), st.integers(0, HOUR), st.integers(1, 8))
SPECS = st.sampled_from([None, specs.fixed(3), specs.auto(), specs.computed("adaptive", {})])


@settings(max_examples=25)
@given(st.lists(PODS, min_size=1, max_size=25), SPECS)
def test_every_pod_is_counted_once_and_the_future_changes_no_past(drawn, spec):
    trace = [pods(1, created, created + life, cpu)[0] for created, life, cpu in drawn]
    tally, other = played(trace, spec), played([*trace, *pods(20, 5 * HOUR)], spec)
    assert len(tally.waits) == len(trace)
    assert tally.waits == other.waits[: len(trace)]
    assert tally.timeline.buffer[:170] == other.timeline.buffer[:170]


def test_the_learner_is_told_of_a_drain_and_learns_nothing_from_the_successors():
    # The second node is left with one pod, and is drained onto the first.
    trace = [*pods(1, None, HOUR, cpu=7), *pods(1, cpu=1), *pods(1, None, HOUR, cpu=6), *pods(1)]
    spec = specs.computed("adaptive", {}, {"cpu": "1"}, cap=0)
    with patch.object(History, "count") as count, patch.object(Demand, "learn") as learn:
        drained = played(trace, spec).drained
    assert (drained, count.call_count, learn.call_count) == (1, 1, 0)


TRACE = "created,deleted,cpu,memory\n,,8,1Gi\n3600,7200,1,1Gi\n3600,7200,9,1Gi\n"


def simulate(tmp_path, *flags, configs=(), trace=TRACE):
    (tmp_path / "trace.csv").write_text(trace)
    files = ["-f", "-"] if configs else []
    common = ["--trace", tmp_path / "trace.csv", "--node", "cpu=8,memory=32Gi", *files]
    return offline("simulate", *common, *flags, stdin=as_file(*configs))


def test_the_json_has_the_configs_first_and_in_order_and_counts_what_fits_no_node(tmp_path):
    configs = [
        manifest(specs.fixed(2, nodeSelector={"a": "b"}), "z"),
        manifest(specs.fixed(0), "a"),
    ]
    result = simulate(tmp_path, "-o", "json", "--sweep", "--price", "cpu=1", configs=configs)
    report = json.loads(result.stdout)
    assert [(each["name"], each["instantStartPercent"]) for each in report["results"]] == [
        ("z", 100),
        ("a", 0),
        ("no buffer", 0),
        ("fixed 1", 100),
        ("watermark 1", 100),
    ]
    first = report["results"][0]
    assert first["cost"] == pytest.approx(8 * first["nodeHours"], abs=0.1)
    assert (report["pods"], report["oversizedPods"]) == (1, 1)
    assert "a replay leaves out placeholderPod.nodeSelector" in result.stderr


def reported(tmp_path, *flags, **inputs):
    return json.loads(simulate(tmp_path, "-o", "json", *flags, **inputs).stdout)


def test_a_sweep_compares_configs_by_the_node_hours_that_they_add(tmp_path):
    # Any buffer takes a second node for 10 hours, and 9 pods take a third.
    trace = "created,deleted,cpu,memory\n,36000,8,1Gi\n" + "3600,4000,1,1Gi\n" * 2
    window = specs.window("w", "50 0 * * 1", "20m", bufferPods={"number": 2})
    configs = [
        manifest(specs.fixed(2), "same"),
        manifest(specs.fixed(9), "large"),
        manifest(specs.fixed(0) | {"schedules": [window]}, "timed"),
    ]
    report = reported(tmp_path, "--sweep", "--seeds=2", configs=configs, trace=trace)
    same, large, timed, none, *_ = report["results"]
    assert (same["ratioToFixed"], none["ratioToFixed"], report["seeds"]) == (1, None, 2)
    assert large["extraNodeHours"] == pytest.approx(
        large["nodeHours"] - none["nodeHours"], abs=0.02
    )
    assert (large["ratioToFixed"] > 2, timed["ratioToFixed"] < 0.1) == (True, True)
    verdicts = [each.rpartition(": ")[2] for each in report["advice"][:3]]
    assert verdicts == ["a tie.", "the fixed buffer is cheaper.", "timed is cheaper."]
    assert report["advice"][-1].startswith("The cheapest to reach 99% is timed,")


def test_the_figures_are_the_mean_of_the_seeds(tmp_path):
    day = [pod for pod in example("daily").pods if (pod.deleted or 0) < 16 * HOUR]
    text = HEADER + "".join(as_row(pod) for pod in day)
    trace = read_trace("trace", text.encode())
    hours = [replay(Scenario(trace, POOL, 180, seed=seed)).node_hours for seed in range(2)]
    report = reported(tmp_path, "--seeds=2", trace=text)
    assert report["results"][0]["nodeHours"] == pytest.approx(sum(hours) / 2, abs=0.01)
    assert report["marginNodeHours"] > 0


def test_configs_together_are_one_result(tmp_path):
    configs = [manifest(specs.fixed(1), name) for name in "ab"]
    trace = "created,deleted,cpu,memory\n,,8,1Gi\n3600,7200,1,1Gi\n"
    both, _ = reported(tmp_path, "--together", configs=configs, trace=trace)["results"]
    assert (both["name"], round(both["bufferCoreHours"])) == ("a + b", 4)


def test_a_config_that_observes_is_replayed_as_live_and_a_budget_is_kept(tmp_path):
    # The buffer takes a node, which costs 8 an hour at --price, until a pod comes after 9 hours.
    trace = "created,deleted,cpu,memory\n,36000,8,1Gi\n32400,36000,1,1Gi\n"
    pricing = {"perHour": {"cpu": 0.001}, "monthlyBudget": 24}
    configs = [
        manifest(specs.fixed(1) | {"observeOnly": True}, "watched"),
        manifest(specs.fixed(1) | {"pricing": pricing}, "poor"),
    ]
    report = reported(tmp_path, "--price=cpu=1", configs=configs, trace=trace)
    watched, poor, none = report["results"]
    assert (watched["instantStartPercent"], poor["instantStartPercent"]) == (100, 0)
    assert 16 < poor["cost"] - none["cost"] <= 24
    notes = " ".join(report["notes"])
    assert ("observeOnly is set: watched." in notes, "unspent: poor (24.00)." in notes) == (
        True,
        True,
    )


def test_a_replay_that_reaches_the_node_cap_says_so_and_gets_no_advice(tmp_path):
    with patch("bufferop.simulation.replay.MAX_NODES", 3):
        report = reported(
            tmp_path, "--sweep", "--seeds=1", configs=[manifest(specs.fixed(40), "a")]
        )
    assert [each["name"] for each in report["results"] if each["hitNodeCap"]] == ["a"]
    assert any(note.startswith("Reached the cap of 3 nodes: a.") for note in report["notes"])
    assert not any(each.startswith("a adds") for each in report["advice"])


def test_ignored_gpus_constraints_and_a_short_trace_get_notes(tmp_path):
    rows = [",,hostPorts", "1,2,hostPorts", "700,800,hostPorts volumeClaims", *["700,900,"] * 3]
    head = "cpu,memory,Num_GPU,output,created,deleted,constraints\n"
    trace = head + "".join(f"1,1Gi,1,x,{row}\n" for row in rows)
    report = reported(tmp_path, "--warmup=10m", trace=trace)
    gpus, constraints, short = report["notes"]
    assert "looks like GPUs: 'num_gpu'." in gpus
    assert (report["constrainedPercent"], "(hostPorts 1, volumeClaims 1)" in constraints) == (
        25,
        True,
    )
    assert "too short to size a buffer by: it measures 4 starts" in short


def test_a_long_trace_gets_no_note_and_without_marks_no_share_of_constraints(tmp_path):
    rows = (f"{at},{at + 60},1,1Gi\n" for at in range(0, 25 * HOUR, 180))
    report = reported(tmp_path, trace="created,deleted,cpu,memory\n,,1,1Gi\n" + "".join(rows))
    assert (report["notes"], report["constrainedPercent"]) == ([], None)


def test_schedules_on_a_trace_with_no_dates_get_a_note(tmp_path):
    spec = specs.fixed(0) | {
        "schedules": [specs.window("w", "0 0 * * 2", "3h", bufferPods={"number": 1})]
    }
    dated = simulate(tmp_path, "--start", "2030-01-01T00:00Z", configs=[manifest(spec)]).stdout
    assert ("100.0%" in dated, "Pass --start" in dated) == (True, False)
    assert "Pass --start" in simulate(tmp_path, configs=[manifest(spec)]).stdout


def test_a_date_outside_the_trace_gets_a_note(tmp_path):
    window = specs.window("sale", "2030-01-01T00:00", "3h", bufferPods={"number": 1})
    configs = [manifest(specs.fixed(0) | {"schedules": [window]})]
    told = [
        "window sale. Pass a --start" in simulate(tmp_path, "--start", at, configs=configs).stdout
        for at in ("2030-01-01T00:00Z", "2030-01-02T00:00Z")
    ]
    assert told == [False, True]


def test_the_page_has_its_charts_and_fetches_nothing(tmp_path):
    configs = [manifest(specs.fixed(2))]
    simulate(tmp_path, "--report", tmp_path / "page.html", "--warmup", "10m", configs=configs)
    tags = Counter()

    class Parser(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.update([tag, *dict(attributes)])

    Parser().feed((tmp_path / "page.html").read_text())
    assert (tags["svg"], tags["tr"], tags["script"] + tags["src"] + tags["href"]) == (5, 3, 0)


def test_a_log_scale_has_room_for_a_buffer_that_saves_node_hours():
    assert _cost_axis("cost", [-4, 0, 1, 2, 500]).ticks == [-10, 0, 1, 10, 100, 1000]


def test_a_currency_stays_text_in_the_table_and_on_the_page(tmp_path):
    currency, page = "<b>[red]US$€", tmp_path / "page.html"
    flags = ("--report", page, "--price", f"cpu=1,currency={currency}")

    assert (
        f"COST {currency}" in simulate(tmp_path, *flags, configs=[manifest(specs.fixed(2))]).stdout
    )
    html = page.read_text("utf-8")
    assert ("COST &lt;b&gt;[red]US$€" in html, currency in html) == (True, False)


@pytest.mark.parametrize(
    ("flags", "spec", "code", "words"),
    [
        (["--warmup", "2d"], None, 1, "Shorten --warmup"),
        (["--node", "cpu=500m,memory=1Gi"], None, 1, "larger than --node"),
        (["--node", "cpu=8"], None, 2, "a node needs cpu, memory with a unit"),
        (["--node", "cpu=8,memory=8Gi,disk=1"], None, 2, "disk is not in a trace"),
        (["--node-ready", "0s"], None, 2, "above zero"),
        (["--together"], None, 2, "name the configs with -f"),
        (["--seeds", "0"], None, 2, "--seeds"),
        (["--report", "page.csv"], None, 2, "name an .html file"),
        (["--trace", "example:weekly"], None, 2, "the examples are daily"),
        (["--trace", "none.csv"], None, 1, "cannot be read"),
        ([], specs.fixed(1, {"cpu": "9"}), 1, "a buffer pod is larger than --node"),
        (
            [],
            specs.computed("workload", {"name": "a", "percentage": 1}),
            1,
            "the trace does not name its pods",
        ),
    ],
)
def test_what_cannot_be_replayed_says_why(tmp_path, flags, spec, code, words):
    result = simulate(tmp_path, *flags, configs=[manifest(spec)] if spec else [])
    assert (result.exit_code, words in result.stderr) == (code, True), result.stderr
