"""When a CronJob runs, and which opening of a window is the latest."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bufferop.api.runs import Runs
from bufferop.api.schedule import Schedule
from bufferop.cli.flags.values import moment
from bufferop.planning.rules.schedules import next_edge, used_since


def runs(schedule, zone, after, count):
    starts, time, found = Runs.of(schedule, zone, "1m").starts, datetime.fromisoformat(after), []
    for _ in range(count):
        time = starts.first_after(time)
        found.append(f"{time + timedelta(minutes=1):%m-%d %H:%M}")
    return found


@pytest.mark.parametrize(
    ("schedule", "zone", "after", "expected"),
    [
        ("@weekly", "", "2030-01-01T00:00Z", ["01-06 00:00", "01-13 00:00"]),
        ("CRON_TZ=Asia/Tokyo 0 9 ? * mon", "", "2030-01-01T00:00Z", ["01-07 00:00", "01-14 00:00"]),
        (
            "0 0 */10 * 5",
            "",
            "2030-01-02T00:00Z",
            ["01-04 00:00", "01-11 00:00", "01-18 00:00", "01-21 00:00"],
        ),
        (
            "30 2 * * *",
            "Europe/Berlin",
            "2030-10-26T12:00Z",
            ["10-27 00:30", "10-27 01:30", "10-28 01:30"],
        ),
        ("30 2 * * *", "Europe/Berlin", "2030-03-30T12:00Z", ["04-01 00:30"]),
    ],
)
def test_the_runs_are_those_of_kubernetes(schedule, zone, after, expected):
    assert runs(schedule, zone, after, len(expected)) == expected


@pytest.mark.parametrize(
    ("schedule", "zone"), [("@every 5m", ""), ("61 * * * *", ""), ("@daily", "Mars")]
)
def test_a_schedule_that_cannot_be_followed_is_refused(schedule, zone):
    with pytest.raises(ValueError, match=r"."):
        Runs.of(schedule, zone)


@given(st.sampled_from([1, 5, 20]), st.integers(1, 200), st.integers(0, 86400))
def test_pods_count_from_the_latest_opening_until_the_next_edge(every, minutes, second):
    fields = {
        "name": "w",
        "start": f"*/{every} * * * *",
        "duration": f"{minutes}m",
        "refill": False,
    }
    window, midnight = Schedule.model_validate(fields), datetime(2030, 1, 1, tzinfo=UTC)
    now = midnight + timedelta(seconds=second)
    latest = now - timedelta(seconds=second % (60 * every))

    since = used_since(window, now)

    assert since == (latest if now < latest + window.length else None)
    assert used_since(window, next_edge(window, now) - timedelta(seconds=0.5)) == since


@pytest.mark.parametrize(
    "text", ["2030-07-01 12:00 Europe/Berlin", "2030-07-01T12:00+02:00", "2030-07-01 10:00 UTC"]
)
def test_a_time_may_name_its_zone(text):
    assert moment(text) == datetime(2030, 7, 1, 10, tzinfo=UTC)
