"""What large configs cost the operator, against the replay server."""

import asyncio
import json

from bufferop.api import names
from bufferop.cluster import well_known
from hack.benchmarks.measure import memory_mib, print_table
from hack.benchmarks.replay import Replay
from hack.benchmarks.scale import operator_against
from tests.support import large_specs, specs
from tests.support.waiting import eventually

NODES = 2000
COPIES = 4
EDITS = 40
VIRTUAL = specs.with_pods(
    specs.fixed(10_000, {"cpu": "10m"}), backend="capacityBuffer", per={"topologyKey": "node-pool"}
)


def config(name, spec, generation=1):
    metadata = {"name": name, "namespace": "buffers", "uid": name, "generation": generation}
    head = {"apiVersion": names.API_VERSION, "kind": well_known.KIND}
    return head | {"metadata": metadata, "spec": spec}


async def settled(replay, name, generation=1):
    def is_settled():
        status = replay.statuses.get(name, {})
        reasons = {each["type"]: each["reason"] for each in status.get("conditions", ())}
        is_current = status.get("observedGeneration") == generation
        return is_current and reasons["Ready"] in ("Filled", "Invalid", "CreateRefused")

    await eventually(is_settled, timeout=300)


async def stall(spec, copies):
    """They are all in the first list, as after a restart."""
    named = [f"config-{index}" for index in range(copies)]
    replay = Replay(NODES, NODES, [config(name, spec) for name in named])
    async with operator_against(replay, clock="process_time") as (_, longest_stall):
        for name in named:
            await settled(replay, name)
        valid = replay.statuses[named[0]]["conditions"][0]["status"]
        return valid, f"{longest_stall():.0f}"


async def memory(spec_of):
    replay = Replay(NODES, 100, [config("small", specs.fixed(1))])
    async with operator_against(replay) as (process, _):
        await settled(replay, "small")
        figures = [memory_mib(process, "VmRSS")]
        for edit in range(1, EDITS + 1):
            replay.configs.put(config("large", spec_of(f"edit{edit}"), edit), "MODIFIED")
            await settled(replay, "large", edit)
            figures += [memory_mib(process, "VmRSS")] if edit in (1, EDITS) else []
        replay.configs.remove("large")
        for name, body in list(replay.pods.stored.items()):
            if json.loads(body)["metadata"]["ownerReferences"][0]["uid"] == "large":
                replay.pods.remove(name)
        await asyncio.sleep(6)
        return [f"{each:.0f}" for each in (*figures, memory_mib(process, "VmRSS"))]


async def stalls():
    print_table(
        f"Replay server, {NODES:,} nodes, {COPIES} copies of each config at once",
        ("Config", "Valid", "Longest stall (ms of CPU)"),
        *[(name, *await stall(spec, COPIES)) for name, spec in large_specs.LARGE.items()],
        ("10,000 pods, one copy", *await stall(specs.fixed(10_000), 1)),
        ("20 domains of 10,000 virtual pods, one copy", *await stall(VIRTUAL, 1)),
    )


async def edits():
    edited = {
        "100 pools of 200 KB anchors": large_specs.large_anchors,
        "An affinity of 2,000 requirements": lambda stem: large_specs.long_affinity(
            100, 5, 1, stem
        ),
    }
    print_table(
        "Resident memory (MiB)",
        ("Config", "Before", "Created", f"After {EDITS} edits", "Deleted"),
        *[(name, *await memory(spec_of)) for name, spec_of in edited.items()],
    )
