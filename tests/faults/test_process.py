"""Faults inside the operator's own process."""

import signal

from tests.support.operator import QUICK_LEASE
from tests.support.rig import injected
from tests.support.waiting import eventually

JUMPING_CLOCK = """
import signal, time, time_machine
clock = time_machine.travel(time.time()).start()
signal.signal(signal.SIGUSR1, lambda *_: clock.shift(+400 * 86400))
signal.signal(signal.SIGUSR2, lambda *_: clock.shift(-800 * 86400))
"""


async def test_a_wall_clock_jump_costs_neither_the_lease_nor_a_cooldown(rig, cluster, tmp_path):
    await rig.start(*QUICK_LEASE, env=injected(tmp_path, JUMPING_CLOCK))
    standby = await cluster.start_operator(*QUICK_LEASE, lead=False)
    await rig.config.edit({"control": {"scaleUpCooldown": 3600}, "bufferPods": {"number": 9}})

    for jump in (signal.SIGUSR1, signal.SIGUSR2):
        rig.operator.signal(jump)
        await rig.recovers_and_still_works()
        await rig.config.has("CoolingDown", "ScaleUpCooldown")

    await rig.config.edit({"control": {"scaleUpCooldown": 2}})
    await rig.resize(9)
    await rig.recovers()
    assert cluster.writes(standby) == []


A_HANDLER_THAT_RAISES = """
from bufferop.cache.cluster_cache import ClusterCache
ClusterCache._pod_changed = lambda *_: 1 / 0
"""


async def test_the_process_ends_if_a_core_task_dies_and_gives_up_the_lease(cluster, tmp_path):
    operator = await cluster.start_operator(env=injected(tmp_path, A_HANDLER_THAT_RAISES))

    await cluster.add_pod("any")

    await eventually(operator.process.popen.poll, equals=1)
    assert operator.logged("released the Lease")
    assert "ZeroDivisionError" in operator.logged("a task died")[0]["exception"]
    operator.process.log.write_text("")


A_RECONCILE_THAT_HANGS = """
import asyncio
from bufferop.controllers.bufferconfig import controller, reconciler
from bufferop.runtime import watchdog
reconciler.Reconciler.observe = lambda *_: asyncio.Event().wait()
controller._LONGEST_RECONCILE = watchdog.GRACE = 0
"""


async def test_liveness_fails_if_a_core_task_wedges(rig, cluster, tmp_path):
    operator = await cluster.start_operator(env=injected(tmp_path, A_RECONCILE_THAT_HANGS))
    assert await operator.get("/healthz") == (200, "ok\n")

    await rig.add_config()

    wedged = (500, f"wedged: reconcile {cluster.namespace}/buffer\n")
    await eventually(lambda: operator.get("/healthz"), equals=wedged)


COUNTED_CACHES = """
import gc, os, weakref
from bufferop.cache.cluster_cache import ClusterCache
gc.set_threshold(0)
alive, init = weakref.WeakSet(), ClusterCache.__init__
def counted(self, *arguments):
    alive.add(self)
    with open(os.environ["COUNTS"], "a") as counts:
        print(len(alive), file=counts)
    init(self, *arguments)
ClusterCache.__init__ = counted
"""


async def test_a_second_term_does_not_keep_the_cache_of_the_first(rig, tmp_path):
    counts = tmp_path / "counts"
    await rig.start(*QUICK_LEASE, env=injected(tmp_path, COUNTED_CACHES) | {"COUNTS": str(counts)})

    rig.proxy.cut_off()
    await eventually(lambda: rig.operator.logged("lost the Lease; standing by"))
    rig.proxy.heal()

    await eventually(lambda: counts.read_text().split(), equals=["1", "1"])
