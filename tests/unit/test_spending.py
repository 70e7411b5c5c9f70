"""The record of spending, the pace of an adaptive buffer, and the meter."""

import random

import pytest
from msgspec.structs import replace

from bufferop.api.config import read_status
from bufferop.api.spec import Pricing, Spec
from bufferop.api.status import Spending
from bufferop.cluster.pod import Role
from bufferop.planning.cost.meter import Meter
from bufferop.planning.cost.spending import DAY, MONTH, MOST_MARKUP, booked, markup
from bufferop.planning.key import BUFFER_PODS
from bufferop.simulation.autoscaler import Pool
from bufferop.simulation.examples import example
from bufferop.simulation.replay import Scenario, replay
from bufferop.simulation.trace import Trace
from tests.support import records, specs
from tests.support.learning import adaptive, history_of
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
    [([0, 8, 8], 600, 1), ([0, 16, 17], 600, 6.73), ([0, 60], 600, MOST_MARKUP), ([0, 40], 100, 1)],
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
        return meter.per_month(world.having(Role.BUFFER), pricing, now) / (8 * 730)

    assert nodes(0) == 1
    world.remove(*world.having(Role.BUFFER))
    world.put(records.workload("b", cpu="5"), replace(first, requests={"cpu": 3000}))
    assert nodes(10) == 1
    world.put(records.workload("a", cpu="1"))
    assert nodes(20) == 0


def test_a_node_that_came_for_a_placeholder_is_charged_for_a_while_although_that_has_gone():
    world = World(specs.fixed(1))
    world.converge()
    meter, pricing = Meter(world.snapshot), Pricing.model_validate(PRICES)
    meter.boot = 180
    assert meter.per_month(world.having(Role.BUFFER), pricing, 0) == 0
    world.add_node(records.node("late", 8))
    assert meter.per_month([], pricing, 180) == 8 * 730
    assert meter.per_month([], pricing, meter.due) == 0


def test_a_replay_keeps_a_budget_and_an_observer_tells_what_a_live_run_does():
    trace = Trace([pod for pod in example("daily").pods if 0 < (pod.deleted or 0) < DAY / 2])
    scenario = Scenario(trace, Pool("general", {"cpu": "16", "memory": "64Gi"}), 180)

    def play(spec, **budget):
        pricing = {"perHour": {"cpu": 1 / 16}, **budget}
        return replay(scenario, Spec.model_validate(spec | {"pricing": pricing}))

    live, observing = play(specs.fixed(20)), play(specs.fixed(20) | {"observeOnly": True})
    cost, (status,) = live.node_hours - observing.node_hours, observing.statuses
    assert status.observed.instant_percent == pytest.approx(live.instant_percent, abs=1)
    assert status.observed.nodes_per_month * trace.length / MONTH == pytest.approx(cost, rel=0.25)
    poor = play(specs.fixed(20), monthlyBudget=cost / 2)
    assert 0.7 < (poor.node_hours - observing.node_hours) / (cost / 2) < 1.1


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


def test_an_adaptive_buffer_that_is_ahead_of_its_budget_shrinks_and_gives_the_goals_cost():
    spec = adaptive() | {"pricing": PRICES | {"monthlyBudget": 300}}
    world = World(spec, records.node("a", 4))
    world.seconds = 10 * 600
    status = world.plan(histories={BUFFER_PODS: history_of([8] * 10)[0]}).status
    spending = Spending(time=at(world.seconds), days=[45])
    budget = status.budget.model_copy(update={"spending": spending})
    world.status = status.model_copy(update={"budget": budget})

    paced = world.plan().status

    assert paced.groups[0].wanted < status.groups[0].wanted
    limited = paced.condition("Limited")
    assert (limited.reason, paced.is_budget_spent) == ("Budget", False)
    assert "The goal of 95% would cost about" in limited.message
