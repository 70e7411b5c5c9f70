import argparse
import os
import platform
from pathlib import Path

import structlog

from bufferop.cli.lifecycle import run_until_signalled
from hack.benchmarks import adaptive, agreement, budget, burst, evictions, large, peer, pools, scale

BENCHMARKS = {
    "burst": burst.run,
    "peer": peer.run,
    "scale": scale.run,
    "soak": scale.soak,
    "stalls": large.stalls,
    "edits": large.edits,
    "adaptive": adaptive.run,
    "budget": budget.run,
    "pools": pools.run,
    "agreement": agreement.run,
    "evictions": evictions.run,
}


async def run(names):
    for name in names:
        await BENCHMARKS[name]()


parser = argparse.ArgumentParser(prog="hack/bench")
parser.add_argument(
    "names", nargs="*", metavar="|".join(BENCHMARKS), help="default: the first four"
)
chosen = parser.parse_args().names or list(BENCHMARKS)[:4]
if unknown := set(chosen) - BENCHMARKS.keys():
    parser.error(f"there is no benchmark named {unknown.pop()}")
lines = Path("/proc/cpuinfo").read_text().splitlines()
model = next((line.partition(": ")[2] for line in lines if "model name" in line), "CPU")
print(f"{os.cpu_count()} cores of {model}, Python {platform.python_version()}", flush=True)
structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
run_until_signalled(run(chosen))
