"""The adaptive strategy beside fixed buffers, by the node-hours that each adds in the simulator.

The production traces are not in the repository. BUFFEROP_TRACES names the folder that has them.
BUFFEROP_REPLAYS may name a folder in which to keep the replays of fixed buffers, which no change
of the learner affects. Empty it after a change of the simulator.
"""

import json
import os
from functools import cache
from pathlib import Path
from statistics import fmean, geometric_mean

from bufferop.api.spec import Spec
from bufferop.simulation.autoscaler import Pool
from bufferop.simulation.comparison import Outcome, ratio_to_fixed
from bufferop.simulation.examples import EXAMPLES, example
from bufferop.simulation.replay import MAX_NODES, replay
from bufferop.simulation.scenario import Scenario
from bufferop.simulation.trace_file import read_trace
from hack.benchmarks.measure import print_table

GOALS = (95, 99)
SEEDS = (1, 2)
NODE_READY = 180
WARMUP = 48 * 3600
FIXED_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
# A node and a fixed buffer's pod, as CPU and memory.
TRACES = {
    "inference": (("192", "1024Gi"), ("96", "480Gi")),
    "mixed": (("128", "768Gi"), ("12", "48Gi")),
    "sweeps": (("64", "256Gi"), ("8", "32Gi")),
    "sessions": (("32", "128Gi"), ("8", "32Gi")),
    "training": (("64", "256Gi"), ("8", "32Gi")),
    "grid": (("32", "128Gi"), ("8", "32Gi")),
}
# These had no part in the design or in any constant.
UNSEEN = dict.fromkeys(
    ("itp-04", "itp-07", "itp-09", "philly-11cb48", "philly-6214e9", "philly-6c71a0"),
    (("64", "256Gi"), ("8", "32Gi")),
)
SIZES = UNSEEN | TRACES | dict.fromkeys(EXAMPLES, (("16", "64Gi"), ("1", "4Gi")))


async def run():
    heading = ["Load", "No buffer", "Goal", "Achieved", "Extra node-hours", "Ratio", "Drained pods"]
    for names in (UNSEEN, TRACES, EXAMPLES):
        if not (rows := [row(name, goal) for name in filter(is_there, names) for goal in GOALS]):
            continue
        print_table("With a goal, and every default", heading, *rows)
        if ratios := [float(each[5]) for each in rows if each[5] and float(each[5]) > 0]:
            print(f"\nGeometric mean {geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")


def is_there(name):
    return name in EXAMPLES or Path(os.environ.get("BUFFEROP_TRACES", ""), f"{name}.csv").exists()


def row(name, goal):
    spec = {"bufferPods": {"strategy": "adaptive", "adaptive": {"instantStartPercent": goal}}}
    runs = [replay(scenario(name, seed), Spec.model_validate(spec)) for seed in SEEDS]
    ours, (_, pod) = Outcome.mean_of(runs), SIZES[name]
    none = fixed(name, pod, 0)
    ratio = ratio_to_fixed(ours, none, curve(name, pod, ours))
    return [
        name,
        f"{none.instant_percent:.1f}%",
        goal,
        f"{ours.instant_percent:.1f}%",
        f"{ours.node_hours - none.node_hours:,.0f}",
        "" if ratio is None else f"{ratio:.2f}",
        f"{fmean(run.drained for run in runs):,.0f}",
    ]


def curve(name, shape, ours):
    """Fixed buffers of growing size, up to the first that starts as many pods at once."""
    outcomes = []
    for size in FIXED_SIZES:
        outcomes.append(fixed(name, shape, size))
        if outcomes[-1].instant_percent >= ours.instant_percent:
            break
    return outcomes


@cache
def fixed(name, shape, size):
    outcomes = [fixed_once(name, shape, size, seed) for seed in SEEDS]
    return Outcome(*map(fmean, zip(*outcomes, strict=True)))


def fixed_once(name, shape, size, seed):
    folder = os.environ.get("BUFFEROP_REPLAYS")
    path = folder and Path(folder, f"{name}-{size}x{shape[0]}-{seed}.json")
    if path and path.exists():
        return json.loads(path.read_text())
    pod = {"resources": {"requests": quantities(shape)}}
    spec = Spec.model_validate({"bufferPods": {"number": size}, "placeholderPod": pod})
    outcome = Outcome.mean_of([replay(scenario(name, seed), spec)])
    if path:
        path.write_text(json.dumps(outcome))
    return outcome


def scenario(name, seed):
    pool = Pool("replay", quantities(SIZES[name][0]), max_size=MAX_NODES)
    return Scenario(trace(name), pool, NODE_READY, WARMUP, seed=seed)


@cache
def trace(name):
    if name in EXAMPLES:
        return example(name)
    path = Path(os.environ["BUFFEROP_TRACES"], f"{name}.csv")
    return read_trace(str(path), path.read_bytes())


def quantities(shape):
    return dict(zip(("cpu", "memory"), shape, strict=True))
