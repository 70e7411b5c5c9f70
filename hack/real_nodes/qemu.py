"""Starting a node's virtual machine: emulated, and with no way out but three ports."""

import base64
import json
from pathlib import Path

from bufferop.sandbox.control_plane import ControlPlane
from bufferop.sandbox.processes import LOOPBACK, Process, free_ports
from tests.support.cluster import run_program
from tests.support.machine import Machine

# The guest's network is the cluster's Service range. Pods so find the API server where they expect
# it, with no kube-proxy, and under an address that its certificate has.
_NETWORK = "10.96.0.0/24"
_API_SERVER = "10.96.0.1:443"
_REGISTRY, _PRIVATE_REGISTRY = "10.96.0.100:80", "10.96.0.101:80"
# A node is large enough for the manual's example. Only two cores work, since more would take turns
# on the host's. Memory costs nothing until it is used.
_SIZE = ("-smp", "6", "-m", "10G")
_KERNEL_FLAGS = (
    "isolcpus=2-5 apparmor=0 root=/dev/vda rw init=/init console=ttyS0 bufferop.node"
    # Random addresses make QEMU translate each program anew, and fine timers keep it busy.
    " norandmaps highres=off init_on_alloc=0 mitigations=off"
    # On a busy host the timer can seem broken, and a kernel that panics must boot again.
    " no_timer_check panic=1"
)


async def start_machine(
    name: str, files: Path, plane: ControlPlane, registry: int, private_registry: int
) -> Machine:
    """The machine ends with the control plane."""
    disk, monitor = plane.directory / f"{name}.disk", plane.directory / f"{name}.monitor"
    await run_program("cp", "--sparse=always", files / "disk", disk)
    (shell_port,) = free_ports(1)
    ways_out = {_API_SERVER: plane.port, _REGISTRY: registry, _PRIVATE_REGISTRY: private_registry}
    network = [
        f"user,model=virtio-net-pci,restrict=on,ipv6=off,net={_NETWORK}",
        f"hostfwd=tcp:{LOOPBACK}:{shell_port}-:23",
        *(
            rf"guestfwd=tcp:{address}-cmd:socat STDIO TCP:{LOOPBACK}:{port}"
            for address, port in ways_out.items()
        ),
    ]
    command = [
        *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-accel", "tcg", *_SIZE),
        *("-kernel", files / "kernel", "-initrd", files / "initrd"),
        *("-append", f"{_KERNEL_FLAGS} hostname={name}"),
        *("-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"),
        *("-nic", ",".join(network), "-device", "virtio-rng-pci"),
        *("-serial", "stdio", "-monitor", f"unix:{monitor},server,nowait"),
    ]
    process = plane.processes[name] = Process(command, plane.directory / f"{name}.log")
    machine = Machine(name, shell_port, str(monitor))
    await process.wait_until(machine.is_up, timeout=300)
    await machine.run(
        f"echo '{_kubeconfig(plane)}' >/run/new; mv /run/new /etc/kubernetes/kubeconfig"
    )
    return machine


def _kubeconfig(plane: ControlPlane) -> str:
    config = json.loads(plane.kubeconfig.read_text())
    config["clusters"][0]["cluster"] = {
        "server": f"https://{_API_SERVER}",
        "certificate-authority-data": base64.b64encode(plane.certificate.read_bytes()).decode(),
    }
    return json.dumps(config)
