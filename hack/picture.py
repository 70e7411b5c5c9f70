"""A picture of what the real `bufferop status` prints for a full buffer and a stuck one."""

import io
import os
import re
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import structlog
from rich.console import Console
from rich.text import Text

from bufferop.cli.lifecycle import run_until_signalled
from bufferop.sandbox.binaries import NEWEST
from tests.support import specs
from tests.support.cluster import ROOT, Cluster, pool
from tests.support.commands import Commands
from tests.support.fixtures import installed_sandbox
from tests.support.views import Role
from tests.support.waiting import eventually

PRICING = {"currency": "USD", "perHour": {"cpu": 0.04, "memory": 0.005, "nvidia.com/gpu": 2.5}}
MORNING = specs.window("morning", "30 8 * * 1-5", "3h", "Europe/Berlin", bufferPods={"number": 20})
WEB = specs.auto(20, {"cpu": "1", "memory": "2Gi"}, control={}, nodeSelector={"node-pool": "web"})
WEB |= {"nodeBuffer": {"count": specs.absolute(1)}, "schedules": [MORNING], "pricing": PRICING}
GPU = specs.fixed(6, {"nvidia.com/gpu": "1"}, nodeSelector={"node-pool": "gpu"})


async def stage(cluster):
    pools = pool("web"), pool("gpu", gpus=4, max_size=1)
    await cluster.add_nodes(4, pools[0])
    await cluster.add_nodes(1, pools[1])
    shop = await cluster.deploy("shop", 32, nodeSelector={"node-pool": "web"})
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=32)
    await cluster.start_operator()
    await cluster.start_autoscaler(*pools)
    web = await cluster.add_config(WEB, "web")
    gpu = await cluster.add_config(GPU | {"pricing": PRICING}, "gpu")
    await web.has("Ready", "Filled")
    await cluster.scale(shop, 24)
    await web.says("CoolingDown", "ScaleDownCooldown", "6 are wanted")
    await web.has("Ready", "Filled")
    await gpu.has("Ready", "AutoscalerDeclined")


def save(output, columns, path):
    console = Console(file=io.StringIO(), record=True, width=columns)
    console.print(Text.from_ansi(f"$ bufferop status\n{output.rstrip()}"))
    svg = console.export_svg(title="", unique_id="status")
    # Without the web font, so that the picture fetches nothing.
    path.write_text(re.sub(r"<!--.*?-->|@font-face \{.*?\}", "", svg, flags=re.DOTALL))


async def take(pictures):
    async with AsyncExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = Cluster(await installed_sandbox(stack, NEWEST, directory), directory)
        cluster.namespace = "buffers"
        await stage(await stack.enter_async_context(cluster))
        for columns, path in pictures:
            env = os.environ | {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": columns}
            done = await Commands(cluster, cluster.plane.kubeconfig).run("status", env=env)
            save(done.stdout, int(columns), Path(path))


arguments = sys.argv[1:] or ["80", ROOT / "docs/operate/status.svg"]
structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
run_until_signalled(take(zip(arguments[::2], arguments[1::2], strict=True)))
