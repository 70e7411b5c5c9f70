"""Specs and histories for the tests of the adaptive strategy."""

from bufferop.adaptive.history import History
from tests.support import records, specs

SHAPE = {"cpu": 1000}
START = records.EPOCH.timestamp()
HOUR, DAY = 3600, 86400


def adaptive(percent=95, **fields):
    return specs.computed("adaptive", {"instantStartPercent": percent}, {"cpu": "1"}, **fields)


def learn(history, need, time):
    """Of a pod that is a wave by itself. Return its bid."""
    demand = history.demands[0]
    demand.bids.add(bid := demand.learn(need, time, history.begin_wave(demand, time)))
    return bid


def history_of(needs, every=600, percent=95):
    """A pod has waited if it needed more than the size of the moment."""
    history, now, size = History.new(SHAPE), START, 0
    for need in needs:
        size = history.estimate(percent, now := now + every, held=size).figure
        history.count(now, waited=need > size)
        price = history.worth_holding(demand := history.demands[0], percent)
        bid = learn(history, need, now)
        demand.bids.judge(predicted=bid <= price, missed=need > size)
        demand.brief += 1
    return history, now


def cores(count, **more):
    return {"cpu": 1000 * count, **more}
