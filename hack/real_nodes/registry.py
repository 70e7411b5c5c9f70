"""Two image registries on 127.0.0.1, and what the tests need in them."""

import json
import os
import shutil
import socket
from pathlib import Path

from bufferop.sandbox.control_plane import ControlPlane
from bufferop.sandbox.processes import LOOPBACK, Process, free_ports
from hack.real_nodes.debian import CACHE, root_with
from tests.support import real_nodes
from tests.support.cluster import ROOT, run_program
from tests.support.programs import debian_program, helm_program
from tests.support.waiting import eventually

# real_nodes.LOGIN, hashed with bcrypt.
_HTPASSWD = "puller:$2b$04$0hiC7KLoMv4g1g9.8qbBlOEvWWQ8L8hiW6Pd4EF36Tvv2JP2iGDlm"
_BASE = "localhost/base"
_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
# pip trusts the authorities that this machine does. They do not end up in the image.
_BUILD_FLAGS = (
    "--pull-never",
    f"--build-arg=BASE={_BASE}",
    f"--volume={os.environ.get('SSL_CERT_FILE', _AUTHORITIES)}:{_AUTHORITIES}:ro",
)


async def start_registry(plane: ControlPlane, name: str, *, with_login: bool = False) -> int:
    """Return its port. It ends with the control plane."""
    (port,) = free_ports(1)
    config = {
        "version": "0.1",
        "http": {"addr": f"{LOOPBACK}:{port}"},
        "storage": {"filesystem": {"rootdirectory": str(plane.directory / name)}},
    }
    if with_login:
        (htpasswd := plane.directory / "htpasswd").write_text(_HTPASSWD)
        config["auth"] = {"htpasswd": {"realm": name, "path": str(htpasswd)}}
    (path := plane.directory / f"{name}.json").write_text(json.dumps(config))
    command = [await debian_program("docker-registry"), "serve", path]
    env = {"OTEL_TRACES_EXPORTER": "none"}
    plane.processes[name] = Process(command, plane.directory / f"{name}.log", env)
    await eventually(lambda: socket.create_connection((LOOPBACK, port)).close(), equals=None)
    return port


class Builder:
    """buildah with storage of its own, so that your images are left alone."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        storage = plane.directory / "storage.conf"
        folders = f'graphroot = "{CACHE}/images"\nrunroot = "{CACHE}/run"\n'
        storage.write_text(f'[storage]\ndriver = "vfs"\n{folders}')
        self._env = os.environ | {
            "BUILDAH_ISOLATION": "chroot",
            "CONTAINERS_STORAGE_CONF": str(storage),
        }

    async def push_pause_images(self, program: Path, public: int, private: int) -> None:
        """Each holds one static program and no shell, and has a layer that no other has."""
        for image in real_nodes.PAUSE_IMAGES:
            container = await self._buildah("from", "scratch")
            (label := self._plane.directory / "name").write_text(image)
            await self._buildah("copy", container, program, label, "/")
            await self._buildah(
                "config", '--entrypoint=["/pause", "-P"]', "--user=65535", container
            )
            built = await self._buildah("commit", "--quiet", "--rm", container)
            port = private if image == real_nodes.PRIVATE_IMAGE else public
            await self._push(built, f"{LOOPBACK}:{port}/{image.partition('/')[2]}")
            await self._buildah("rmi", built)

    async def push_release(self, repository: str) -> None:
        await self._make_base()
        programs = [(await helm_program()).parent, self._plane.programs]
        path = os.pathsep.join([*map(str, programs), self._env["PATH"]])
        env = self._env | {"PATH": path, "PLATFORMS": "linux/amd64"}
        await run_program(ROOT / "hack/release", repository, *_BUILD_FLAGS, env=env, timeout=1800)
        await self._buildah("rmi", "--prune")

    async def push_last_release(self, repository: str) -> Path:
        """Push its image, and return its chart."""
        source, commit = self._plane.directory / "last-release", real_nodes.LAST_RELEASE
        await run_program("git", "archive", f"--output={source}.tar", commit, cwd=ROOT)
        shutil.unpack_archive(f"{source}.tar", source)
        if not await self._has(image := f"localhost/bufferop:{commit}"):
            await self._buildah("build", *_BUILD_FLAGS, f"--tag={image}", source)
        await self._push(image, f"{repository}:{commit}")
        return source / "manifests/chart"

    async def _make_base(self) -> None:
        """It stands in for the Containerfile's own, and has the same Debian and Python."""
        if not await self._has(_BASE):
            async with root_with("ca-certificates python3 python3-venv") as root:
                container = await self._buildah("from", "scratch")
                await self._buildah("copy", container, root, "/")
            await self._buildah("config", "--env=PATH=/usr/sbin:/usr/bin", container)
            await self._buildah("commit", "--rm", container, _BASE)

    async def _has(self, image: str) -> bool:
        return image in await self._buildah("images", "--format={{.Name}}:{{.Tag}}")

    async def _push(self, image: str, name: str) -> None:
        flags = ("--tls-verify=false", f"--creds={real_nodes.LOGIN}")
        await self._buildah("push", *flags, image, f"docker://{name}")

    async def _buildah(self, *arguments: str | Path) -> str:
        done = await run_program("buildah", *arguments, env=self._env, timeout=1800)
        return done.stdout.strip()
