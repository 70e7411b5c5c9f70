"""A buffer under observation, an operator behind the proxy, and what must hold after any fault."""

from contextlib import asynccontextmanager

from bufferop.api import names
from bufferop.sandbox.control_plane import write_kubeconfig
from tests.support import specs
from tests.support.cluster import pool
from tests.support.proxy import proxy_for
from tests.support.views import CONFIG_LABEL, PLACEHOLDER_LABEL, TYPE_LABEL
from tests.support.waiting import eventually

SIZE = 4
WATCHES = 11
# With this interval, recovery cannot lean on the safety net.
CONTROL = specs.NO_COOLDOWN | {"reconcileInterval": 3600}


class Rig:
    def __init__(self, cluster, proxy):
        self.cluster = cluster
        self.proxy = proxy
        self.config = self.operator = self._foreign = None
        self.size = self._ceiling = SIZE

    async def start(self, *flags, user=None, env=None):
        """Start an operator behind the proxy, and wait for a full buffer."""
        cluster = self.cluster
        await cluster.add_nodes(1, pool(cpu=64))
        labels = {
            PLACEHOLDER_LABEL: "true",
            TYPE_LABEL: "buffer-pod",
            CONFIG_LABEL: "buffer",
        }
        self._foreign = await cluster.add_pod("lookalike", metadata={"labels": labels})
        self.operator = await self.start_operator(*flags, user=user, env=env)
        await self.add_config()
        await self.config.filled(SIZE)
        await eventually(lambda: len(self.proxy.watches), equals=WATCHES)

    async def start_operator(self, *flags, user=None, **options):
        plane = self.cluster.plane
        user = user or {"token": await plane.token_for(names.OPERATOR_NAMESPACE, names.OPERATOR)}
        path = self.cluster.directory / f"{len(self.cluster.operators)}.kubeconfig"
        write_kubeconfig(path, self.proxy.url, plane.certificate, user)
        return await self.cluster.start_operator(*flags, kubeconfig=path, **options)

    async def add_config(self):
        self.config = await self.cluster.add_config(specs.fixed(self.size, control=CONTROL))

    async def resize(self, size):
        self.size, self._ceiling = size, max(size, self._ceiling)
        await self.config.edit({"bufferPods": {"number": size}})

    async def lose_a_pod(self):
        victim = min(self.config.pods, key=lambda pod: pod.name)
        await self.cluster.delete_pod(victim)
        await eventually(lambda: self.cluster.pod(victim.uid), equals=None)

    async def recovers(self):
        """The buffer is at its target, never had a pod too many, and no other pod was touched."""
        await self.config.filled(self.size)
        assert self.cluster.most_alive.pop(self.config.uid, 0) <= self._ceiling
        self._ceiling = self.size

        writes = [write for write in self.cluster.writes() if write.resource.startswith("pods")]
        ours = {write.name for write in writes if write.verb == "create"}
        assert [each for each in writes if each.name not in ours] == []
        foreign = self.cluster.pod(self._foreign["metadata"]["uid"])
        assert "deletionTimestamp" not in (await self.cluster.get(foreign.path))["metadata"]

    async def recovers_and_still_works(self):
        await self.recovers()
        await self.lose_a_pod()
        await self.recovers()


@asynccontextmanager
async def rig_on(cluster):
    async with proxy_for(cluster.plane) as proxy:
        yield Rig(cluster, proxy)


def injected(directory, code):
    """Environment variables that make an operator run `code` before anything else."""
    (directory / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": str(directory)}
