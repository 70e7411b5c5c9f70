"""Try a `bufferop` command: it must fill the quick start's buffer, and end on SIGTERM."""

import asyncio
import json
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from bufferop.api import names
from bufferop.sandbox import objects
from bufferop.sandbox.binaries import kubernetes_programs
from bufferop.sandbox.cluster import sandbox
from bufferop.sandbox.control_plane import ControlPlane
from bufferop.sandbox.processes import LOOPBACK, Process
from bufferop.simulation.autoscaler import Pool

ROOT = Path(__file__).parent.parent
_CONFIG = f"/apis/{names.API_VERSION}/namespaces/default/{names.PLURAL}/quick-start"


def require(condition: object, complaint: str) -> None:
    if not condition:
        sys.exit(f"error: {complaint}")


@asynccontextmanager
async def installed_cluster() -> AsyncIterator[ControlPlane]:
    """A sandbox with one node, `manifests/` and the quick start."""
    async with sandbox(await kubernetes_programs()) as box:
        plane = box.plane
        node = objects.node(Pool("general", {"cpu": "8", "memory": "32Gi"}), "node")
        await objects.create(plane.client, node)
        kubectl = [plane.programs / "kubectl", f"--kubeconfig={plane.kubeconfig}"]
        kubectl += [f"--cache-dir={plane.directory / 'kubectl'}", "apply"]
        for source in (["-k", "manifests"], ["-f", "manifests/examples/quick-start.yaml"]):
            await asyncio.to_thread(
                subprocess.run, kubectl + source, cwd=ROOT, check=True, stdout=subprocess.DEVNULL
            )
        yield plane


async def fill_a_buffer(plane: ControlPlane, operator: Process) -> None:
    async def is_full() -> bool:
        config = json.loads(await plane.client.request("GET", _CONFIG))
        return config.get("status", {}).get("summary", {}).get("bufferPods") == "2/2"

    try:
        await operator.wait_until(is_full)
        operator.popen.terminate()
        code = await asyncio.to_thread(operator.popen.wait, 30)
    finally:
        operator.kill()
        print(operator.log.read_text(), end="")
    require(code == 0, f"the operator ended with {code} on SIGTERM")
    print("The operator filled a buffer, and ended with 0 on SIGTERM.")


async def main(program: str) -> None:
    async with installed_cluster() as plane:
        kubeconfig = await plane.operator_kubeconfig()
        command = [program, "run", f"--kubeconfig={kubeconfig}", f"--metrics-address={LOOPBACK}:0"]
        await fill_a_buffer(plane, Process(command, plane.directory / "operator.log", {}))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
