import asyncio
import os
import shlex
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from bufferop.api import names
from bufferop.sandbox.binaries import kubernetes_programs
from bufferop.sandbox.control_plane import CONTROLLERS, control_plane
from bufferop.sandbox.processes import LOOPBACK
from hack.real_nodes.debian import node_files
from hack.real_nodes.qemu import start_machine
from hack.real_nodes.registry import Builder, start_registry
from tests.support.cluster import kubectl
from tests.support.real_nodes import VARIABLE, RealNodes

_FOR_REAL_NODES = ("nodelifecycle", "taint-eviction-controller", "root-ca-cert-publisher")
# No node has such an address, so the API server never dials one. A guest's would lead elsewhere.
_NO_WAY_TO_A_KUBELET = "--kubelet-preferred-address-types=ExternalDNS"

# Slowed down as the nodes are, or it would be done with a burst before the operator had seen it.
_SLOW_SCHEDULER = ("--kube-api-qps=4", "--kube-api-burst=4")


@asynccontextmanager
async def installed_cluster() -> AsyncIterator[RealNodes]:
    print("Making the nodes' disk ...", flush=True)
    files = await node_files()
    async with control_plane(await kubernetes_programs(), [_NO_WAY_TO_A_KUBELET]) as plane:
        await kubectl(plane, "delete", "crd", "--all")
        plane.processes["kube-controller-manager"].kill()
        plane.processes["kube-scheduler"].kill()
        plane.start_scheduler(*_SLOW_SCHEDULER)
        plane.start_controller_manager(
            f"--root-ca-file={plane.certificate}", controllers=CONTROLLERS + _FOR_REAL_NODES
        )

        print(f"Building the images. The logs are in {plane.directory} ...", flush=True)
        public = await start_registry(plane, "registry")
        private = await start_registry(plane, "private-registry", with_login=True)
        builder, repository = Builder(plane), f"{LOOPBACK}:{public}/bufferop"
        await builder.push_pause_images(files / "pause", public, private)
        starting = asyncio.gather(
            *(start_machine(name, files, plane, public, private) for name in ("node-1", "node-2"))
        )
        await builder.push_release(repository)
        last_chart = await builder.push_last_release(repository)

        print("Waiting for the nodes ...", flush=True)
        machines = await starting
        for condition in ("create", "condition=Ready"):
            nodes = [f"node/{each.name}" for each in machines]
            await kubectl(plane, "wait", f"--for={condition}", "--timeout=10m", *nodes, timeout=700)

        print("Installing the release ...", flush=True)
        namespace = ("namespace", names.OPERATOR_NAMESPACE)
        await kubectl(plane, "create", *namespace)
        await kubectl(plane, "label", *namespace, "pod-security.kubernetes.io/enforce=restricted")
        cluster = RealNodes(
            str(plane.directory), str(plane.kubeconfig), repository, str(last_chart), machines
        )
        await cluster.install_release()
        yield cluster


async def main(arguments: list[str]) -> int:
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    async with installed_cluster() as cluster:
        variables = {"BUFFEROP_TEST_KUBECONFIG": cluster.kubeconfig, VARIABLE: cluster.to_json()}
        if arguments == ["--keep"]:
            print("The cluster runs until Ctrl-C. For `pytest tests/e2e`, in another terminal:")
            for name, value in variables.items():
                print(f"export {name}={shlex.quote(value)}", flush=True)
            await asyncio.Future()
        command = ("-m", "pytest", "tests/e2e", "--verbose", *arguments)
        tests = await asyncio.create_subprocess_exec(
            sys.executable, *command, env=os.environ | variables
        )
        return await tests.wait()


with suppress(KeyboardInterrupt):
    sys.exit(asyncio.run(main(sys.argv[1:])))
sys.exit(130)
