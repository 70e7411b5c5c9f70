"""The simulator beside the real Cluster Autoscaler, scheduler and operator."""

import pytest

from bufferop.api.spec import Spec
from bufferop.simulation.replay import replay
from bufferop.simulation.scenario import Scenario
from hack.benchmarks import agreement


async def test_a_replay_foresees_the_instant_starts_and_the_node_hours():
    trace, spec = agreement.short_trace(length=360), agreement.SPECS["fixed 3"]
    scenario = Scenario(
        trace, agreement.POOL, agreement.NODE_READY, agreement.WARMUP, agreement.RULES
    )

    seen = await agreement.in_the_sandbox(trace, spec, real_autoscaler=True)

    foreseen = replay(scenario, Spec.model_validate(spec))
    unbuffered = replay(scenario, None)
    print(*map(agreement.figures, (foreseen, seen, unbuffered)), sep="\n")
    assert len(seen.waits) == len(foreseen.waits)
    assert seen.instant_percent == pytest.approx(foreseen.instant_percent, abs=8)
    assert seen.instant_percent > unbuffered.instant_percent
    assert seen.node_hours == pytest.approx(foreseen.node_hours, rel=0.1)
