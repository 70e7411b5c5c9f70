"""The root file systems of the nodes and of the image's base, made from Debian's packages."""

import hashlib
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from platformdirs import user_cache_path

from bufferop.sandbox.binaries import NEWEST, fetch
from tests.support.cluster import run_program

CACHE = user_cache_path("bufferop") / "real-nodes"
_SUITE = "trixie"
_GUEST = Path(__file__).with_name("guest")
_NODE_PACKAGES = (
    "catatonit containerd containernetworking-plugins iproute2 kmod linux-image-cloud-amd64 mount"
    " nftables runc socat tiny-initramfs"
)
_DISK_SIZE = "5G"


async def node_files() -> Path:
    """Return a folder with a node's `kernel`, `initrd` and `disk`, and a static `pause` program."""
    sources = [Path(__file__), *sorted(each for each in _GUEST.rglob("*") if each.is_file())]
    digest = hashlib.sha256(NEWEST.encode() + b"".join(map(Path.read_bytes, sources)))
    folder = CACHE / f"node-{digest.hexdigest()[:12]}"
    if folder.exists():
        return folder
    for outdated in CACHE.glob("node-*"):
        shutil.rmtree(outdated)
    programs = await fetch(f"kubelet-{NEWEST}", [f"kubernetes-node=={NEWEST}"])
    async with root_with(_NODE_PACKAGES) as root:
        shutil.copytree(_GUEST, root, dirs_exist_ok=True)
        shutil.copy(programs / "kubelet", root / "usr/local/bin")
        (made := root.with_name("made")).mkdir()
        (kernel,) = root.glob("boot/vmlinuz-*")
        modules = ("--auto-modules=no", "--include-modules=virtio_pci,virtio_blk,ext4")
        version = kernel.name.removeprefix("vmlinuz-")
        await run_program(
            "chroot", root, "mktirfs", "-o/initrd", "--microcode=no", *modules, version
        )
        shutil.copy(kernel, made / "kernel")
        shutil.move(root / "initrd", made)
        shutil.copy(root / "usr/bin/catatonit", made / "pause")
        await run_program("mkfs.ext4", "-m0", "-d", root, made / "disk", _DISK_SIZE)
        made.rename(folder)
    return folder


@asynccontextmanager
async def root_with(packages: str) -> AsyncIterator[Path]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        root = Path(scratch, "root")
        # In a mount namespace of its own, so that an interrupted run leaves nothing mounted.
        command = ("unshare", "--mount", "mmdebstrap", "--variant=essential")
        slim = [f"--dpkgopt=path-exclude=/usr/share/{each}/*" for each in ("doc", "locale", "man")]
        await run_program(*command, *slim, f"--include={packages}", _SUITE, root, timeout=1800)
        yield root
