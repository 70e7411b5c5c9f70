"""pricing.monthlyBudget and observeOnly, beside what the simulator measures.

BUFFEROP_TRACES names the folder that has the production traces. A node costs 1 an hour, so costs
are node-hours. They are for the whole trace, since a budget applies from the first day.
"""

import os
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from bufferop.api.spec import HOURS_PER_MONTH, Spec
from bufferop.api.status import BUDGET_DAYS
from bufferop.simulation.autoscaler import Pool
from bufferop.simulation.replay import MAX_NODES, replay
from bufferop.simulation.scenario import Scenario
from bufferop.simulation.trace_file import read_trace
from hack.benchmarks.measure import print_table

NODE_CORES = {"sweeps": 64, "sessions": 32, "training": 64, "grid": 32}
GOAL = {"bufferPods": {"strategy": "adaptive"}}
FIXED_POD = {"resources": {"requests": {"cpu": "8", "memory": "32Gi"}}}
FIXED_SIZES = (1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128)
# Two packings of one trace learn different sizes, so observing is judged on both.
SEEDS = (1, 2)
DAY = 86400


async def run():
    heading = ["Load", "Goal's cost", "As metered", "As projected", "Budget", "True cost"]
    heading += ["Of the budget", "Week 3, of its part", "Instant", "Fixed, same bill", "No buffer"]
    print_table("A budget of half the goal's cost", heading, *map(budget_row, NODE_CORES))
    heading = ["Load", "Live share", "Observed share", "Live cost", "Observed cost", "Error"]
    print_table("observeOnly beside a live run", heading, *map(observed_row, NODE_CORES))


def budget_row(name):
    """The budget is for 30 days, and the table has its part for the length of the trace."""
    days, allowed = scenario(name).trace.length / DAY, cost(name, live(name, 1)) / 2
    run = play(name, GOAL, 1, monthlyBudget=allowed * BUDGET_DAYS / days)
    budget, bill = run.statuses[0].budget, cost(name, run)
    third_week = budget.spending.days[max(0, int(days) - 20) : int(days) - 13]
    return [
        name,
        f"{2 * allowed:,.0f}",
        f"{live(name, 1).statuses[0].budget.spent:,.0f}",
        f"{total(name, budget.unlimited):,.0f}",
        f"{allowed:,.0f}",
        f"{bill:,.0f}",
        f"{bill / allowed:.0%}",
        f"{sum(third_week) / (allowed * 7 / days):.0%}",
        f"{run.instant_percent:.1f}%",
        f"{fixed_share(name, bill):.1f}%",
        f"{fixed(name, 0, 1).instant_percent:.1f}%",
    ]


def observed_row(name):
    """Both shares are the operator's, in which a pod that is drained starts again."""
    runs = []
    for seed in SEEDS:
        real = live(name, seed)
        observed = play(name, GOAL | {"observeOnly": True}, seed).statuses[0].observed
        shares = real.statuses[0].budget.unlimited.actual_instant_percent, observed.instant_percent
        runs.append((*shares, cost(name, real, seed), total(name, observed)))
    *shares, real, estimate = map(fmean, zip(*runs, strict=True))
    costs = f"{real:,.0f}", f"{estimate:,.0f}", f"{estimate / real - 1:+.0%}"
    return [name, *(f"{each:.1f}%" for each in shares), *costs]


def fixed_share(name, bill):
    """Between two sizes, that of a buffer which has each for a part of the time."""
    for sizes in pairwise((0, *FIXED_SIZES)):
        below, above = (fixed(name, size, 1) for size in sizes)
        if (most := cost(name, above)) >= bill:
            part = (bill - cost(name, below)) / (most - cost(name, below))
            return below.instant_percent + part * (above.instant_percent - below.instant_percent)
    return above.instant_percent


def cost(name, run, seed=1):
    return run.node_hours - fixed(name, 0, seed).node_hours


def total(name, projection):
    return projection.nodes_per_month * scenario(name).trace.length / 3600 / HOURS_PER_MONTH


@cache
def live(name, seed):
    """A budget that is never reached has the operator keep its accounts."""
    return play(name, GOAL, seed, monthlyBudget=10**9)


@cache
def fixed(name, size, seed):
    return play(name, {"bufferPods": {"number": size}, "placeholderPod": FIXED_POD}, seed)


def play(name, spec, seed, **budget):
    pricing = {"perHour": {"cpu": 1 / NODE_CORES[name]}, **budget}
    return replay(scenario(name, seed), Spec.model_validate(spec | {"pricing": pricing}))


@cache
def scenario(name, seed=1):
    path, cores = Path(os.environ["BUFFEROP_TRACES"], f"{name}.csv"), NODE_CORES[name]
    pool = Pool("replay", {"cpu": str(cores), "memory": f"{4 * cores}Gi"}, max_size=MAX_NODES)
    return Scenario(read_trace(str(path), path.read_bytes()), pool, node_ready=180, seed=seed)
