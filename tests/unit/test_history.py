"""The sizes and shapes that follow from a history, and how it is stored."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from bufferop.adaptive.forecast import size_worth, worth_of
from bufferop.adaptive.history import History
from bufferop.adaptive.price import Bids, price_for
from bufferop.adaptive.shaper import for_shape
from bufferop.adaptive.stored import UnreadableHistory, read_history
from tests.support.cluster import ROOT
from tests.support.learning import DAY, HOUR, SHAPE, START, cores, history_of, learn


def test_a_pod_that_is_of_use_only_with_later_ones_shares_their_worth():
    values = worth_of([6, 0, 3, 0.5])
    assert (values, size_worth(1, values)) == ([6, 1.5, 1.5, 0.5], 3)


def test_a_short_budget_cuts_the_pods_that_are_held_where_real_pods_last():
    history, now = history_of([1, 1, 2, 1, 4, 1, 2, 8, 1, 16] * 50, percent=80)
    history.demands[0].brief = 0
    held = history.estimate(80, now, held=100).figure
    fresh, cut = (history.estimate(80, now, held=each, markup=2).figure for each in (0, held))
    assert fresh <= cut <= history.estimate(80, now).figure < held


def test_a_burst_that_comes_every_morning_is_provided_for_in_the_morning():
    history, midnight = history_of(([0] * 42 + [2] * 12 + [0] * 90) * 6, percent=98)
    (demand,) = history.demands
    morning, evening = (demand.outlook(midnight + h * HOUR, midnight).values for h in (8, 19))
    assert morning[2] > 3 * evening[2]


def trust_in_the_last_minutes(times):
    history = History.new(SHAPE)
    for time in times:
        learn(history, 2, START + time)
    _steady, minutes, *_ = earned = history.demands[0].forecast.credits
    return minutes / sum(earned)


def test_recent_pods_are_trusted_only_where_pods_come_in_runs():
    evenly = trust_in_the_last_minutes(range(0, 10 * DAY, 2011))
    in_runs = [start + 60 * pod for start in range(0, 10 * DAY, 20_110) for pod in range(10)]
    assert evenly < 0.01 < 0.3 < trust_in_the_last_minutes(in_runs)


def test_where_pods_last_the_long_rate_counts_in_full_however_little_it_is_trusted():
    history, now = history_of([4] * 100, every=2011)
    lasting = replace(history.demands[0], brief=0)
    distrusted = replace(lasting, forecast=replace(lasting.forecast, credits=[0, *[1000] * 6]))
    assert distrusted.outlook(now, now).values == lasting.outlook(now, now).values


def test_a_size_that_one_burst_reached_is_worth_less_than_one_that_many_did():
    def worth(times):
        history, _ = history_of([1] * 200, every=HOUR)
        for time in times:
            learn(history, 2.5, START + 201 * HOUR + time)
        return history.demands[0].outlook(START + 300 * HOUR, history.faded_at).values[2]

    assert 2 * worth(range(8)) < worth(range(0, 8 * 2011, 2011))


def test_in_its_first_day_it_holds_no_more_than_the_largest_need_that_it_has_seen():
    history, now = history_of([1, 2, 3, 8] * 5, every=617)
    first, second = (history.demands[0].outlook(now + days * DAY, now).values for days in (0, 1))
    assert size_worth(0, first) == history.estimate(99.9, now).figure == 8 < size_worth(0, second)


def test_a_pool_whose_pods_find_free_room_yields_to_one_whose_pods_wait():
    def bids(missed):
        return Bids({0: 100, 30: 900}, 1000, 100, missed)

    tight, roomy = bids(100), bids(0)
    assert roomy.risk < price_for(99, [tight, roomy]) < 2 ** (1 / 3) * tight.risk


def test_a_burst_by_the_clock_is_met_a_node_time_ahead_and_given_up_once_it_has_come():
    history = History.new(SHAPE)
    (clock,) = [each.clock for each in history.demands]
    for hour in range(5):
        for need in range(1, 21):
            learn(history, need, START + hour * HOUR)
    times = [4 * HOUR + 60, 4.5 * HOUR, 5 * HOUR - 240, 5 * HOUR + 600, 6 * HOUR - 240]
    assert [clock.due(START + time, 180) for time in times] == [0, 0, 20, 0, 0]


def test_silence_shrinks_it_to_nothing_and_changes_no_history():
    history, now = history_of([1, 2, 3, 8] * 100, every=617)
    before = history.text()
    sizes = [history.estimate(95, now + days * DAY).figure for days in range(0, 200, 5)]
    assert sizes[0] >= 8
    assert (sizes[-1], sizes, history.text()) == (0, sorted(sizes, reverse=True), before)


def test_feedback_lowers_the_price_while_too_many_miss():
    bids = history_of(list(range(1, 20)) * 20, percent=80)[0].demands[0].bids
    outcomes = [replace(bids, missed=share * bids.judged) for share in (0.4, 0.2, 0.15)]
    prices = [price_for(80, [each]) / each.risk for each in outcomes]
    assert prices == sorted(set(prices))


def test_where_pods_last_a_size_that_is_held_falls_later():
    history, now = history_of([1, 1, 1, 2, 2, 4, 8] * 50, every=617, percent=80)
    lasting = replace(history, demands=[replace(history.demands[0], brief=0)])
    assert lasting.estimate(80, now).figure < lasting.estimate(80, now, held=100).figure < 100


def test_a_clock_that_jumps_back_stops_nothing_from_fading():
    history, now = history_of([9])
    history.count(now := now - 1000 * DAY, waited=False)
    assert history.estimate(95, now + 100 * DAY).figure == 1


NEEDS = st.lists(st.integers(0, 20) | st.floats(0.01, 1e9), max_size=60)


@given(NEEDS, st.floats(50, 99.9), st.floats(0, 30 * DAY))
def test_a_higher_goal_never_gives_less_and_a_history_can_be_read_again(needs, percent, later):
    history, now = history_of(needs)
    most = history.estimate(99.9, now + later).figure
    assert history.estimate(percent, now + later).figure <= most <= 8 * max([1, *needs])
    assert read_history(history.text()).starts == len(needs)


def test_a_history_stays_small():
    history, _ = history_of([*range(0, 1000, 9), *range(0, 12_000, 150)] * 3, every=187)
    assert len(history.text()) < 5000


def test_another_shape_keeps_the_room_and_an_unrelated_one_starts_again():
    history, now = history_of([8] * 10)
    size = history.estimate(95, now).figure
    assert for_shape(history, cores(4)).estimate(95, now).figure == pytest.approx(size / 4, 0.3)
    assert for_shape(history, {"a.b/gpu": 1}).starts == 0


@pytest.mark.parametrize("other", [{"memory": 2**21}, {"cpu": 1}, {"cpu": 100_000}])
def test_a_mistyped_shape_that_is_corrected_changes_nothing(other):
    shape = {"cpu": 1000, "memory": 2**31}
    history = for_shape(history_of(range(10))[0], shape)
    assert for_shape(for_shape(history, shape | other), shape) == history


VERSION_1 = (ROOT / "tests/fixtures/history-1.json").read_text()
VERSION_2 = (ROOT / "tests/fixtures/history-2.json").read_text()


def test_version_2_opens_whole():
    old, new = json.loads(VERSION_2), json.loads(read_history(VERSION_2).text())
    moved = {"version", "demands", "census", "shapedAt", "nodeTimes", "heldBack", "bids", "brief"}
    assert {name: new[name] for name in old.keys() - moved} == {
        name: old[name] for name in old.keys() - moved
    }
    assert [[shape, forecast[:1], *rest[:4]] for shape, forecast, *rest in new["demands"]] == [
        [*demand, old["nodeTimes"], number, {}] for number, demand in enumerate(old["demands"], 1)
    ]
    assert new["demands"][0][-3:-1] == [old["bids"], old["brief"]]
    kinds = [kind for _, kinds, *_ in new["census"][0] for kind in kinds]
    assert sorted(kinds, key=str) == sorted(old["census"][0].values(), key=str)


def test_version_1_keeps_its_counts_its_node_time_and_its_needs():
    history = read_history(read_history(VERSION_1).text())
    assert (history.version, history.starts, history.demands[0].node_seconds) == (3, 1500, 190)
    assert (round(history.instant), round(history.waited)) == (1081, 49)
    sizes = [history.estimate(goal, history.faded_at).figure for goal in (80, 99)]
    assert sizes[0] < 6 < 12 <= sizes[1] <= 16


def test_an_upgrade_gives_up_the_old_size_over_a_day():
    history = read_history(VERSION_1, 100, now := json.loads(VERSION_1)["fadedAt"])
    sizes = [history.estimate(95, now + hours * HOUR).figure for hours in (0, 12, 25)]
    assert sizes[:2] == [100, 51]
    assert sizes[2] <= 16


@pytest.mark.parametrize(
    ("text", "change"),
    [
        (History.new(SHAPE).text(), {"version": 4}),
        (History.new(SHAPE).text(), {"demands": [[{"cpu": 0}]]}),
        (History.new(SHAPE).text(), {"demands": [[{}]]}),
        (History.new(SHAPE).text(), {"demands": [[SHAPE, [[[1]]]]]}),
        (History.new(SHAPE).text(), {"waited": -1}),
        (History.new(SHAPE).text(), {"demands": [[SHAPE, [], [], [], 1, {"tolerations": [{}]}]]}),
        (VERSION_2, {"nodeTimes": [0]}),
        (VERSION_2, {"census": [{"cpu": [{}, 1]}]}),
        (VERSION_2, {"typo": 1}),
        (VERSION_1, {"needs": {"1": [0, 0, [1]]}}),
        (VERSION_1, {"nodeTimes": [0]}),
    ],
)
def test_a_history_that_makes_no_sense_is_damaged(text, change):
    with pytest.raises(UnreadableHistory):
        read_history(json.dumps(json.loads(text) | change))
