"""The cluster that `hack/e2e` makes, as the tests see it. They may break it and reinstall it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from bufferop import __version__
from bufferop.api import names
from bufferop.sandbox.binaries import kubernetes_programs
from tests.support.cluster import run_program
from tests.support.machine import Machine
from tests.support.programs import helm_program

VARIABLE = "BUFFEROP_TEST_REAL_NODES"
LAST_RELEASE = "bfdc3fd"
LOGIN = "puller:secret"
PRIVATE_IMAGE = "private.test/model:v1"
PUBLIC_IMAGE = "public.test/app:v1"
COLLECTED_IMAGE = "public.test/collected:v1"
PAUSE_IMAGES = (
    names.PAUSE_IMAGE,
    "registry.k8s.io/pause:3.8",
    PRIVATE_IMAGE,
    PUBLIC_IMAGE,
    COLLECTED_IMAGE,
)
_OURS = f"--namespace={names.OPERATOR_NAMESPACE}"


@dataclass(frozen=True)
class RealNodes:
    directory: str
    """The control plane's, with the log of each process."""
    kubeconfig: str
    repository: str
    last_chart: str
    machines: list[Machine]

    def to_json(self):
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text):
        fields = json.loads(text)
        return cls(**fields | {"machines": [Machine(**each) for each in fields["machines"]]})

    def machine(self, name):
        return next(each for each in self.machines if each.name == name)

    def other_than(self, name):
        return next(each.name for each in self.machines if each.name != name)

    def log_of(self, process):
        return Path(self.directory, f"{process}.log").read_text(errors="replace")

    async def kubectl(self, *arguments, **options):
        flags = (f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.directory}/kubectl")
        program = await kubernetes_programs() / "kubectl"
        return (await run_program(program, *flags, *arguments, **options)).stdout

    async def operator_pods(self):
        found = await self.kubectl("get", "pods", _OURS, "--output=json")
        pods = json.loads(found)["items"]
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    async def leader(self):
        holder = "--output=jsonpath={.spec.holderIdentity}"
        name = (await self.kubectl("get", "lease", "bufferop", _OURS, holder)).partition("_")[0]
        return {pod["metadata"]["name"]: pod for pod in await self.operator_pods()}[name]

    async def place_operator(self, *nodes):
        """Have a ready replica on each of these, by deleting others while no other node is open."""
        missing, strays = list(nodes), []
        for pod in await self.operator_pods():
            node = pod["spec"]["nodeName"]
            missing.remove(node) if node in missing else strays.append(pod["metadata"]["name"])
        for name, node in zip(strays, missing, strict=True):
            await self.kubectl("cordon", closed := self.other_than(node))
            await self.kubectl("delete", "pod", name, _OURS)
            await self.kubectl("uncordon", closed)
        await self.kubectl("rollout", "status", "deployment/bufferop", _OURS)

    async def helm(self, *arguments):
        # A home of its own, so that it finds no kubeconfig or plugin of the user's.
        env = {"HOME": self.directory, "KUBECONFIG": self.kubeconfig}
        flags = (_OURS, "--wait", "--timeout=15m")
        await run_program(await helm_program(), *arguments, *flags, env=env, timeout=1000)

    async def install_release(self):
        chart = (f"oci://{self.repository}/charts/bufferop", f"--version={__version__}")
        await self.helm(
            "upgrade", "--install", "--reset-values", "bufferop", *chart, "--plain-http"
        )

    async def install_last_release(self):
        image = f"--set=image.repository={self.repository},image.tag={LAST_RELEASE}"
        await self.helm("upgrade", "--install", "bufferop", self.last_chart, image)
