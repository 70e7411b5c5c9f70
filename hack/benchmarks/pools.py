"""One adaptive config for a whole cluster, beside one for each of its pools, in the simulator.

Each production trace is a tainted pool with its own size of node, and all are cut to the length of
the shortest. BUFFEROP_TRACES names their folder, and BUFFEROP_POOLS may name some of them, as in
sweeps,sessions,mixed. Nodes differ in size, so the cost is in core-hours, with 8Gi as one core.
"""

import os
from functools import cache
from pathlib import Path
from statistics import fmean

from bufferop.adaptive.shapes import cost_of
from bufferop.api.spec import Spec
from bufferop.simulation.autoscaler import Pool
from bufferop.simulation.comparison import Outcome, ratio_to_fixed
from bufferop.simulation.replay import MAX_NODES, replay
from bufferop.simulation.scenario import Scenario, pod_spec_for
from bufferop.simulation.trace import Trace
from bufferop.simulation.trace_file import read_trace
from hack.benchmarks.measure import print_table

GOALS = (95, 99)
# The configs for each pool are replayed at those that lie on either side of the one config's share.
ALL_GOALS = (80, 90, 93, 94, 95, 96, 97, 98, 98.5, 99, 99.5, 99.9)
SEEDS = (1, 2)
NODE_READY = 180
WARMUP = 48 * 3600
NODES = {
    "inference": ("192", "1024Gi"),
    "mixed": ("128", "768Gi"),
    "sweeps": ("64", "256Gi"),
    "sessions": ("32", "128Gi"),
    "training": ("64", "256Gi"),
    "grid": ("32", "128Gi"),
}


async def run():
    if "BUFFEROP_TRACES" not in os.environ:
        raise SystemExit("Set BUFFEROP_TRACES to the folder that has the production traces.")
    none, rows, by_pool = outcome(replays(None, 0)), [], []
    for goal in GOALS:
        ours = outcome(replays("one", goal))
        ratio = ratio_to_fixed(ours, none, around(ours.instant_percent, goal))
        theirs = outcome(replays("each", goal))
        figures = [*described(ours, none), *described(theirs, none)]
        rows.append([goal, *figures, "" if ratio is None else f"{ratio:.2f}"])
        for name in names():
            base = outcome(replays(None, 0), name)
            both = (outcome(replays(configs, goal), name) for configs in ("one", "each"))
            by_pool.append([goal, name, *(text for each in both for text in described(each, base))])
    heading = ["One config", "Extra core-hours", "One for each pool", "Extra core-hours"]
    title = (
        f"{len(names())} pools, in which {none.instant_percent:.1f}% start at once with no buffer"
    )
    print_table(title, ["Goal", *heading, "Ratio at the same share"], *rows)
    print_table("By pool", ["Goal", "Pool", *heading], *by_pool)


def described(one, none):
    return f"{one.instant_percent:.1f}%", f"{one.node_hours - none.node_hours:,.0f}"


def around(share, goal):
    """The outcomes of a config for each pool, at the goals just below and above a share."""

    def at(index):
        return outcome(replays("each", ALL_GOALS[index]))

    above = ALL_GOALS.index(goal)
    while at(above).instant_percent < share and above + 1 < len(ALL_GOALS):
        above += 1
    while above > 1 and at(above - 1).instant_percent >= share:
        above -= 1
    return [at(above - 1), at(above)]


def outcome(runs, name=None):
    """Of one pool or of all, with core-hours in place of node-hours."""
    cores = {each.name: cost_of(each.resources) for each in pools() if name in (None, each.name)}
    return Outcome(
        fmean((each.pools[name] if name else each).instant_percent for each in runs),
        fmean(sum(each.pools[pool].node_hours * cores[pool] for pool in cores) for each in runs),
    )


@cache
def replays(configs, goal):
    """`configs` is "one", "each" or None."""
    spec = {"bufferPods": {"strategy": "adaptive", "adaptive": {"instantStartPercent": goal}}}
    each = [spec | {"placeholderPod": pod_spec_for(name)} for name in names()]
    specs = [Spec.model_validate(one) for one in {"one": [spec], "each": each, None: []}[configs]]
    return [
        replay(Scenario(merged(), pools(), NODE_READY, WARMUP, seed=seed), *specs) for seed in SEEDS
    ]


def names():
    chosen = os.environ.get("BUFFEROP_POOLS", ",".join(NODES)).split(",")
    if unknown := set(chosen) - NODES.keys():
        raise SystemExit(
            f"BUFFEROP_POOLS names {unknown.pop()!r}; choose among {', '.join(NODES)}."
        )
    return chosen


def pools():
    sizes = ((name, *NODES[name]) for name in names())
    return [Pool(name, {"cpu": c, "memory": m}, max_size=MAX_NODES) for name, c, m in sizes]


@cache
def merged():
    paths = {name: Path(os.environ["BUFFEROP_TRACES"], f"{name}.csv") for name in names()}
    traces = {name: read_trace(str(path), path.read_bytes()) for name, path in paths.items()}
    end = min(each.length for each in traces.values())
    return Trace(
        [
            pod._replace(pool=name, deleted=pod.deleted if (pod.deleted or 0) <= end else None)
            for name, each in traces.items()
            for pod in each.pods
            if (pod.created or 0) <= end
        ]
    )
