"""The handle on a node's virtual machine: a root shell in it, and its power switch."""

import asyncio
from dataclasses import dataclass

from bufferop.sandbox.processes import LOOPBACK
from tests.support.waiting import eventually

_SUCCEEDED = "(succeeded)\n"


@dataclass(frozen=True)
class Machine:
    name: str
    shell_port: int
    monitor: str
    """The path of QEMU's socket."""

    async def run(self, script):
        reader, writer = await asyncio.open_connection(LOOPBACK, self.shell_port)
        try:
            writer.write(f"set -e\n{script}\necho '{_SUCCEEDED.strip()}'; exit\n".encode())
            output = (await asyncio.wait_for(reader.read(), 120)).decode()
        finally:
            writer.close()
        assert output.endswith(_SUCCEEDED), f"on {self.name}: {script}: {output}"
        return output.removesuffix(_SUCCEEDED)

    async def is_up(self):
        try:
            return await self.run("echo up") == "up\n"
        except (OSError, AssertionError):
            return await asyncio.sleep(1, result=False)

    async def power_off(self):
        """As when the power fails: nothing shuts down, and no connection is closed."""
        await self.run("sync")
        await self._tell_qemu("stop")

    async def power_on(self):
        await self._tell_qemu("system_reset", "cont")
        await eventually(self.is_up, timeout=300)

    async def _tell_qemu(self, *commands):
        reader, writer = await asyncio.open_unix_connection(self.monitor)
        await reader.readuntil(b"(qemu) ")
        for command in commands:
            writer.write(f"{command}\n".encode())
            await reader.readuntil(b"(qemu) ")
        writer.close()
