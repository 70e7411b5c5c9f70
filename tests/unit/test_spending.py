"""The record of spending, the pace of an adaptive buffer, and the meter."""

import random

import pytest
from msgspec.structs import replace

from bufferop.api.config import read_status
from bufferop.api.spec import Pricing
from bufferop.api.status import Spending
from bufferop.cluster.pod import Role
from bufferop.planning.cost.meter import Meter
from bufferop.planning.cost.spending import DAY, MONTH, MOST_MARKUP, booked, markup
from tests.support import records, specs
from tests.support.records import at
from tests.support.world import World

PRICES = {"perHour": {"cpu": 1}}


@pytest.mark.parametrize("seed", range(20))
def test_the_record_has_the_last_30_days_and_at_most_one_more(seed):
    draw, spans, now = random.Random(seed), [], 0.0
    record = Spending(time=at(0))
    for _ in range(40):
        rate, length = draw.choice([0, draw.uniform(0, 900)]), draw.expovariate(1 / (3 * DAY))
        spans.append((now, now := now + length, rate))
        record = booked(record.model_copy(update={"per_month": rate}), at(now))
        least, most = (
            sum(each * max(0, end - max(start, now - days * DAY)) for start, end, each in spans)
            for days in (30, 31)
        )
        assert least / MONTH - 1e-6 <= sum(record.days) <= most / MONTH + 1e-6


def test_a_clock_that_goes_back_frees_nothing_and_charges_nothing():
    record = Spending(time=at(400 * DAY), days=[1, 2], per_month=730)
    assert booked(record, at(0)) == Spending(time=at(0), days=[1, 2], per_month=730)


@pytest.mark.parametrize(
    ("days", "goal", "expected"),
    [([0, 8, 8], 600, 1), ([0, 20, 20], 600, 6.73), ([0, 60], 600, MOST_MARKUP), ([0, 40], 100, 1)],
)
def test_the_markup_follows_the_lead(days, goal, expected):
    assert markup(300, days, goal, at(0)) == expected


@pytest.mark.parametrize("seed", range(5))
def test_a_buffer_that_heeds_the_markup_never_runs_dry_and_uses_most_of_its_budget(seed):
    draw, record = random.Random(seed), Spending(time=at(0))
    for hour in range(70 * 24):
        record = booked(record, now := at(3600 * hour))
        rate = draw.uniform(0, 2400) / markup(300, record.days, 1200, now) ** 0.5
        record = record.model_copy(update={"per_month": rate})
        assert sum(record.days) < 300
    assert sum(record.days) > 270


def test_a_node_is_charged_while_it_has_real_pods_that_had_room_elsewhere():
    world = World(specs.fixed(1, {"cpu": "8"}), records.node("a", 8), records.node("b", 8))
    world.put(first := records.workload("a", cpu="5"))
    world.converge()
    meter, pricing = Meter(world.snapshot), Pricing.model_validate(PRICES)

    def nodes(now):
        return meter.per_month(world.having(Role.BUFFER), pricing, 0, now) / (8 * 730)

    assert nodes(0) == 1
    world.remove(*world.having(Role.BUFFER))
    world.put(records.workload("b", cpu="5"), replace(first, requests={"cpu": 3000}))
    assert nodes(10) == 1
    world.put(records.workload("a", cpu="1"))
    assert nodes(20) == 0


@pytest.mark.parametrize("prices", [{}, {"perHour": {}}, {"perHour": {"cpu": 0}}])
def test_a_budget_is_refused_without_prices(prices):
    (error,) = records.config(specs.fixed(1) | {"pricing": prices | {"monthlyBudget": 5}}).errors
    assert error.startswith("spec.pricing.perHour: ")


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"])
def test_a_forged_record_does_no_worse_than_stop_the_buffer(time):
    spec = specs.fixed(1) | {"pricing": PRICES | {"monthlyBudget": 5}}
    world = World(spec, records.node("a"))
    record = f'{{"time": "{time}", "days": [1e40, 1e40], "perMonth": 1e40}}'
    world.status = read_status(f'{{"budget": {{"spending": {record}}}}}'.encode())
    assert world.plan().status.condition("Ready").reason == "BudgetSpent"
