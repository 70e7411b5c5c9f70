"""Windows, on virtual time."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim, CronSimError
from hypothesis import assume, example, given, reject, settings
from hypothesis import strategies as st

from bufferop.api.cron import NEVER, Cron
from bufferop.api.once import Once
from bufferop.api.schedule import Schedule
from bufferop.planning.rules.schedules import is_open, next_edge
from tests.support import specs
from tests.support.records import EPOCH, config, node, workload
from tests.support.world import World

HOUR = 3600


def openings(start, duration, zone, first, days=3):
    """Each stretch in which the window is open, found by looking every five minutes, in UTC."""
    schedule = Schedule.model_validate(specs.window("w", start, duration, zone))
    begin, edges, was_open = datetime.fromisoformat(first).replace(tzinfo=UTC), [], False
    for step in range(days * 288):
        now = begin + timedelta(minutes=5 * step)
        if is_open(schedule, now) != was_open:
            was_open = not was_open
            edges.append(f"{now:%d %H:%M}")
    return edges


def test_a_window_over_midnight_belongs_to_the_day_that_it_opens():
    assert openings("0 22 * * 5", "4h", None, "2030-01-03", 7) == ["04 22:00", "05 02:00"]


def test_a_start_that_spring_skips_happens_when_the_clocks_change():
    assert openings("30 2 * * *", "1h", "Europe/Berlin", "2030-03-30") == [
        *("30 01:30", "30 02:30"),
        *("31 01:00", "31 02:00"),
        *("01 00:30", "01 01:30"),
    ]


@pytest.mark.parametrize(
    ("duration", "closes"), [("20m", "00:50"), ("45m", "01:15"), ("2h", "02:30")]
)
def test_a_start_that_autumn_repeats_happens_once(duration, closes):
    edges = openings("30 2 * * *", duration, "Europe/Berlin", "2030-10-27", 2)
    assert (edges[:3], len(edges)) == (["27 00:30", f"27 {closes}", "28 01:30"], 4)


def test_stepped_hours_are_neither_skipped_nor_doubled():
    def starts(day):
        return openings("0 */2 * * *", "10m", "Europe/Berlin", day, 1)[:4:2]

    assert starts("2030-03-31") == ["31 01:00", "31 02:00"]
    assert starts("2030-10-27") == ["27 00:00", "27 03:00"]


@given(
    st.sampled_from(["30 2 * * *", "*/20 * * * *", "0 9 * * 1-5", "0 0 1 * *"]),
    st.sampled_from(["10m", "90s", "1.5h", "1d2h"]),
    st.sampled_from(["UTC", "America/New_York", "Australia/Lord_Howe"]),
    st.floats(0, 365 * 86400),
    st.floats(0, 0.999),
)
def test_nothing_changes_before_the_next_edge(start, duration, zone, seconds, part):
    schedule = Schedule.model_validate(specs.window("w", start, duration, zone))
    now = EPOCH + timedelta(seconds=seconds)
    edge = next_edge(schedule, now)
    assert edge > now
    assert is_open(schedule, now + part * (edge - now)) == is_open(schedule, now)


@pytest.mark.parametrize(
    ("start", "zone", "edges"),
    [
        ("2030-03-30T19:45", None, ["30 19:45", "30 20:45"]),
        ("2030-03-31 07:00:00", "Asia/Shanghai", ["30 23:00", "31 00:00"]),
        ("2030-03-31T02:30", "Europe/Berlin", ["31 01:00", "31 02:00"]),
        ("2029-03-31T12:00", None, []),
        ("2031-03-31T12:00", None, []),
    ],
)
def test_a_date_opens_once_by_the_clock_of_its_zone(start, zone, edges):
    assert openings(start, "1h", zone, "2030-03-30") == edges


@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2999, 12, 31)),  # noqa: DTZ001 (a local time)
    st.sampled_from(["UTC", "Europe/Berlin", "Pacific/Kiritimati", "America/Santiago"]),
)
@example(datetime.fromisoformat("2030-10-27T02:30"), "Europe/Berlin")
@example(datetime.fromisoformat("2032-02-29T00:00"), "Pacific/Kiritimati")
def test_a_date_is_the_first_moment_at_which_the_clock_shows_it(local, zone):
    local = local.replace(microsecond=0, fold=0)
    once = Once(local.isoformat(), ZoneInfo(zone))
    assume(not once.is_skipped)
    assert once.moment == local.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)
    assert once.first_after(once.moment) == NEVER


def targets_by_hour(world, hours):
    found = []
    for hour in hours:
        world.seconds = hour * HOUR
        found.append([group.target for group in world.plan().status.groups])
    return found


def at(hour, duration, **sizes):
    return specs.window(f"at-{hour}", f"0 {hour} * * *", duration, **sizes)


LONG_COOLDOWNS = {"scaleUpCooldown": 10**6, "scaleDownCooldown": 10**6}


def test_the_largest_of_overlapping_windows_wins_up_or_down_and_no_cooldown_delays_them():
    windows = [
        at(1, "4h", bufferPods={"number": 0}),
        at(2, "2h", bufferPods={"number": 9}),
        at(3, "3h", bufferPods={"number": 2}),
    ]
    world = World(specs.fixed(5, control=LONG_COOLDOWNS) | {"schedules": windows})
    assert targets_by_hour(world, range(7)) == [[5], [0], [9], [9], [2], [2], [5]]
    assert world.plan().next_change == EPOCH + timedelta(hours=25)


def test_a_window_on_one_date_does_not_come_again():
    window = specs.window("sale", f"{EPOCH:%Y-%m-%d}T01:00", "2h", bufferPods={"number": 9})
    world = World(specs.fixed(1, control=LONG_COOLDOWNS) | {"schedules": [window]})
    assert targets_by_hour(world, [0, 1, 2, 3, 25, 365 * 24 + 1]) == [[1], [9], [9], [1], [1], [1]]


def test_under_a_computed_strategy_zero_takes_max_too():
    windows = [
        at(1, "1h", bufferPods={"number": 0}),
        at(2, "1h", bufferPods={"number": 0, "max": 0}),
    ]
    world = World(
        specs.auto(50, number=6, control=LONG_COOLDOWNS) | {"schedules": windows}, node("a")
    )
    world.put(workload("a", cpu=4))
    assert targets_by_hour(world, range(4)) == [[6], [4], [0], [6]]


def test_a_window_speaks_only_for_the_groups_that_it_names():
    pools = {"nodePools": [{"name": "gpu", "count": specs.absolute(0)}]}
    windows = [at(1, "2h", nodeBuffer={"count": specs.absolute(3)}), at(2, "1h", nodeBuffer=pools)]
    spec = specs.anchors(nodePools=[specs.pool("gpu", specs.absolute(1))], control=LONG_COOLDOWNS)
    world = World(spec | {"schedules": windows})
    assert targets_by_hour(world, range(4)) == [[0, 0, 1], [0, 3, 1], [0, 3, 0], [0, 0, 1]]


def test_an_edit_inside_a_window_still_waits():
    world = World(specs.fixed(1) | {"schedules": [at(0, "9h", bufferPods={"number": 2})]})
    world.plan()
    world.edit(specs.fixed(1) | {"schedules": [at(0, "9h", bufferPods={"number": 7})]})
    assert targets_by_hour(world, [0, 1]) == [[2], [7]]


def test_a_window_that_closes_on_a_stale_view_is_followed_as_soon_as_it_is_fresh():
    window = at(0, "1h", bufferPods={"number": 9})
    world = World(specs.fixed(1, control=LONG_COOLDOWNS) | {"schedules": [window]})
    world.plan()
    world.seconds = 2 * HOUR
    assert [world.plan(stale=stale).status.groups[0].target for stale in (True, False)] == [9, 1]


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"start": "0 0 8 * * *"}, "spec.schedules[0].start: '0 0 8 * * *' does not have five"),
        ({"start": "@daily"}, "does not have five fields"),
        ({"start": "0 8 * * 1\N{EN DASH}5"}, "bad day-of-week"),
        ({"start": "0 0 30 2 *"}, "bad day-of-month"),
        ({"start": "0 0 */31 * 1#5"}, "never comes"),
        ({"start": "2031-02-29T08:00"}, "start: '2031-02-29T08:00' is on no calendar"),
        ({"start": "2030-01-01T08:00Z"}, "has an offset; remove it, and name the zone in timeZone"),
        ({"start": "2030-01-01T08:00:00-05:00"}, "has an offset"),
        ({"start": "01/02/2030 08:00"}, "or a date as 2027-01-01T19:45"),
        *(
            ({"start": start}, "is not a date and time from 2000 to 2999; write it like")
            for start in ("2030-01-01", "2030-1-1T8:00", "2030-01-01T24:00", "0001-01-01T00:00")
        ),
        ({"duration": "3"}, "spec.schedules[0].duration: '3' is not from 1s to 366d"),
        ({"duration": "0s"}, "is not from 1s to 366d"),
        ({"duration": "99999999d" * 3}, "is not from 1s to 366d"),
        *(
            ({"timeZone": name}, "is not a time zone")
            for name in ("", "Europe", "../UTC", "__init__/x", "a\0")
        ),
        (
            {"nodeBuffer": {"nodePools": [{"name": "x", "count": specs.absolute(1)}]}},
            "nodePools[0].name: there is no pool x; correct",
        ),
    ],
)
def test_a_bad_schedule_names_the_field(fields, error):
    (message,) = config(specs.fixed(1) | {"schedules": [at(0, "1h") | fields]}).errors
    assert error in message


def field(*terms):
    return st.lists(st.sampled_from(terms), min_size=1, max_size=2).map(",".join)


@settings(max_examples=300)
@given(
    st.tuples(
        st.sampled_from(["* *", "30 *", "0 0", "30 2", "0,59 2,23"]),
        field("*", "*/31", "*/28", "*/15", "1", "29", "31", "L", "LW"),
        field("*", "2", "3", "4", "10", "12"),
        field("*", "*/7", "0", "7", "1-5", "1#5", "0#1", "7#4", "5L", "0L"),
    ).map(" ".join),
    st.sampled_from([UTC, ZoneInfo("Europe/Berlin"), ZoneInfo("America/Santiago")]),
    st.lists(st.integers(0, 4 * 365 * 24 * 60), min_size=1, max_size=3),
)
def test_starts_are_those_that_a_search_day_by_day_finds(fields, zone, minutes):
    try:
        cron = Cron(fields, zone)
    except CronSimError:
        reject()
    for moment in (EPOCH + timedelta(minutes=each) for each in minutes):
        starts = (each.astimezone(UTC) for each in CronSim(fields, moment.astimezone(zone)))
        assert cron.first_after(moment) == next((each for each in starts if each > moment), NEVER)
