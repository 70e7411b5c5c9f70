"""The record of what a buffer has added to the bill, and what a budget makes of it.

The record has today and the 30 days before, so no 30 days can have more than its sum.
"""

from datetime import datetime
from itertools import accumulate
from math import inf, log2

from bufferop.api.spec import HOURS_PER_MONTH
from bufferop.api.status import BUDGET_DAYS, MAX_AMOUNT, Spending

DAY = 86400.0
MONTH = HOURS_PER_MONTH * 3600.0

# Nodes outlast their placeholders, by 10 minutes or so. Twice that is kept back to pay for them.
RESERVE = 1200.0
# A buffer that has stopped starts again only with enough for this long, and this share of all.
_WORTH_STARTING, _LEAST_SHARE = 3600.0, 0.01

# An adaptive buffer spends this share of its budget evenly, and the rest where it is needed.
_STEADY_SHARE = 0.9
# Of what quiet days have left unspent. The rest allows for those days dropping out of the 30.
_SAVINGS_SHARE = 0.7
_FREE_LEAD = 0.2
_STEEPNESS = 4
_STEPS_PER_DOUBLING = 4
MOST_MARKUP = 2.0**40


def booked(spending: Spending, now: datetime) -> Spending:
    """The same record, brought up to this time. A clock that goes back frees nothing."""
    end = now.timestamp()
    start, today = min(spending.time.timestamp(), end), end // DAY
    days = [0.0] * int(min(today - start // DAY, BUDGET_DAYS + 1)) + (spending.days or [0.0])
    del days[BUDGET_DAYS + 1 :]
    for age in range(len(days)):
        midnight = (today - age) * DAY
        if (seconds := min(end, midnight + DAY) - max(start, midnight)) > 0:
            days[age] = min(days[age] + spending.per_month * seconds / MONTH, MAX_AMOUNT)
    return Spending(days=days, per_month=spending.per_month, time=now)


def is_spent(budget: float, left: float, per_month: float, *, was_spent: bool) -> bool:
    """Whether what is `left` is too little for a buffer that costs so much."""
    if was_spent:
        return left <= max(per_month * _WORTH_STARTING / MONTH, _LEAST_SHARE * budget)
    return left <= per_month * RESERVE / MONTH


def markup(budget: float, days: list[float], goal_per_month: float, now: datetime) -> float:
    """By how much an adaptive buffer raises the price that a buffer pod must be worth.

    Each day has an allowance, and the rest of the budget is a margin. The *lead* is the most by
    which the last so many days have passed their allowances. While it is below the margin, no 30
    days pass the budget. So the price rises with the lead, and without bound near the margin.

    A budget of 300 allows 9 a day, with a margin of 30. After 33 in two days the lead is 15, or
    half of the margin, and the markup is ((1 - 0.2) / (1 - 0.5)) ^ 4 = 7. A goal that costs less
    than 9 a day has its own cost as the allowance, and so a wider margin. Most of what
    the 30 days have left unspent of their allowances widens it too.
    """
    # After an edit the goal's cost is measured anew, but it is no less than what has been spent.
    goal = max(goal_per_month * DAY / MONTH, sum(days) / BUDGET_DAYS)
    allowance = min(_STEADY_SHARE * budget / BUDGET_DAYS, goal)
    margin, today = budget - BUDGET_DAYS * allowance, now.timestamp() % DAY / DAY
    leads = [spent - allowance * (today + age) for age, spent in enumerate(accumulate(days))]
    margin += _SAVINGS_SHARE * max(0, -leads[-1])
    share = max(leads) / margin if margin else inf
    if share >= 1:
        return MOST_MARKUP
    doublings = _STEEPNESS * log2((1 - _FREE_LEAD) / (1 - max(share, _FREE_LEAD)))
    stepped: float = 2 ** (round(doublings * _STEPS_PER_DOUBLING) / _STEPS_PER_DOUBLING)
    return min(round(stepped, 2), MOST_MARKUP)
