"""A real etcd, API server, scheduler and controller manager, all on 127.0.0.1."""

import json
import secrets
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from bufferop.api import names
from bufferop.api.crd import custom_resource_definition
from bufferop.kube.client import Client, connect
from bufferop.kube.credentials import find_credentials
from bufferop.kube.errors import KubeError
from bufferop.sandbox.objects import create
from bufferop.sandbox.processes import LOOPBACK, Process, free_ports

# Not the node lifecycle controller: it would find that no kubelet reports, and evict everything.
CONTROLLERS = (
    "clusterrole-aggregation",
    "cronjob",
    "daemonset",
    "deployment",
    "disruption",
    "garbagecollector",
    "job",
    "namespace",
    "podgc",
    "replicaset",
    "resourcequota",
    "serviceaccount",
    "statefulset",
)


class ControlPlane:
    client: Client
    """An administrator's."""

    def __init__(self, programs: Path, directory: Path, server_flags: Sequence[str]) -> None:
        self.programs = programs
        self.directory = directory
        self.processes: dict[str, Process] = {}
        self.port, etcd_port, self._peer_port = free_ports(3)
        self.server = f"https://{LOOPBACK}:{self.port}"
        self.etcd = f"http://{LOOPBACK}:{etcd_port}"
        # The API server makes this itself, with the authority that signed it in the same file.
        self.certificate = directory / "apiserver.crt"
        self._server_flags = server_flags
        token = secrets.token_urlsafe()
        (directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        self.kubeconfig = self.write_kubeconfig("admin", token)
        self.admin = find_credentials(self.kubeconfig)

    def write_kubeconfig(self, user: str, token: str, server: str | None = None) -> Path:
        path = self.directory / f"{user}.kubeconfig"
        return write_kubeconfig(path, server or self.server, self.certificate, {"token": token})

    async def token_for(self, namespace: str, account: str) -> str:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        reply = await self.client.request("POST", path, {"spec": {"expirationSeconds": 30 * 86400}})
        return str(json.loads(reply)["status"]["token"])

    async def operator_kubeconfig(self) -> Path:
        token = await self.token_for(names.OPERATOR_NAMESPACE, names.OPERATOR)
        return self.write_kubeconfig(names.OPERATOR, token)

    def start_etcd(self) -> None:
        peer = f"http://{LOOPBACK}:{self._peer_port}"
        self._start(
            "etcd",
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={self.etcd}",
            f"--advertise-client-urls={self.etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        )

    async def start_api_server(self) -> None:
        key = self.certificate.with_suffix(".key")
        server = self._start(
            "kube-apiserver",
            f"--etcd-servers={self.etcd}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            f"--cert-dir={self.directory}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            f"--token-auth-file={self.directory / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            # It writes its serving key before it reads these, so one key can do for both.
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--service-account-issuer={self.server}",
            "--disable-admission-plugins=TaintNodesByCondition",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            *self._server_flags,
        )
        await server.wait_until(partial(self._answers, "/readyz"))

    def start_scheduler(self, *flags: str) -> Process:
        return self._start_component("kube-scheduler", *flags)

    def start_controller_manager(
        self, *flags: str, controllers: Sequence[str] = CONTROLLERS
    ) -> Process:
        return self._start_component(
            "kube-controller-manager", f"--controllers={','.join(controllers)}", *flags
        )

    async def start_controllers(self) -> None:
        # The garbage collector looks for new kinds only twice a minute, so ours comes first.
        await create(self.client, custom_resource_definition())
        await self.processes["kube-apiserver"].wait_until(
            partial(self._answers, f"/apis/{names.API_VERSION}/{names.PLURAL}")
        )
        self.start_scheduler()
        await self.start_controller_manager().wait_until(
            partial(self._answers, "/api/v1/namespaces/default/serviceaccounts/default")
        )

    def _start_component(self, program: str, *flags: str) -> Process:
        return self._start(
            program,
            f"--kubeconfig={self.kubeconfig}",
            f"--bind-address={LOOPBACK}",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
            *flags,
        )

    def _start(self, program: str, *flags: str) -> Process:
        # An empty environment: proxies and ETCD_* variables are meant for other clusters.
        process = Process([self.programs / program, *flags], self.directory / f"{program}.log", {})
        self.processes[program] = process
        return process

    async def _answers(self, path: str) -> bool:
        self.processes["etcd"].check()
        with suppress(KubeError):
            async with connect(self.admin, "sandbox") as client:
                await client.request("GET", path)
                return True
        return False


def write_kubeconfig(path: Path, server: str, certificate: Path, user: Mapping[str, Any]) -> Path:
    cluster = {"server": server, "certificate-authority": str(certificate)}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "sandbox",
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "users": [{"name": "sandbox", "user": user}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
    }
    path.write_text(json.dumps(config, indent=2))
    return path


@asynccontextmanager
async def control_plane(
    programs: Path, server_flags: Sequence[str] = ()
) -> AsyncIterator[ControlPlane]:
    """A control plane that knows the BufferConfig CRD. Its state ends with the block."""
    with tempfile.TemporaryDirectory(prefix="bufferop-sandbox-") as directory:
        plane = ControlPlane(programs, Path(directory), server_flags)
        try:
            plane.start_etcd()
            await plane.start_api_server()
            async with connect(plane.admin, "sandbox") as plane.client:
                await plane.start_controllers()
                yield plane
        finally:
            for process in reversed(plane.processes.values()):
                process.kill()
