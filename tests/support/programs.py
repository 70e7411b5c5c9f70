"""Getting the programs that tests need, without root. Downloads are kept in the user's cache."""

import os
import shutil
import tempfile
from pathlib import Path

from filelock import AsyncFileLock
from platformdirs import user_cache_path

from bufferop.sandbox.binaries import fetch
from tests.support.cluster import run_program

_HELM = "4.2.0"
_PROMETHEUS = "2.34.0"
_OVERRIDE = "BUFFEROP_TEST_PROMETHEUS"
_ADVICE = f"Put promtool on PATH, or set {_OVERRIDE} to a folder that holds it."


async def helm_program():
    return await fetch(f"helm-{_HELM}", [f"kubernetes-helm=={_HELM}"]) / "helm"


async def prometheus_programs():
    """Return the folder that holds `prometheus`."""
    if folder := os.environ.get(_OVERRIDE):
        return Path(folder)
    return await fetch(f"prometheus-{_PROMETHEUS}", [f"prometheus=={_PROMETHEUS}"])


async def find_promtool():
    """conda-forge has no promtool, so take the user's own, or else the distribution's."""
    if found := shutil.which("promtool", path=os.environ.get(_OVERRIDE)):
        return Path(found)
    assert not os.environ.get(_OVERRIDE), f"The folder that {_OVERRIDE} names has no promtool."
    # Debian 13 has a package for promtool. Debian 12 ships it with Prometheus.
    return await debian_program("promtool", "prometheus", advice=_ADVICE)


async def debian_program(name, *other_packages, advice=""):
    """Take a program from the package of its name, or else from the first other that exists."""
    cache = user_cache_path("bufferop", ensure_exists=True)
    program = cache / name
    async with AsyncFileLock(cache / f"{name}.lock"):
        if not program.exists():
            with tempfile.TemporaryDirectory(dir=cache, prefix="download-") as scratch:
                folder = await _unpack([name, *other_packages], Path(scratch), advice)
                (folder / name).rename(program)
    return program


async def _unpack(packages, scratch, advice):
    """Nothing is installed: apt keeps its package lists in `scratch`, and dpkg unpacks there."""
    assert shutil.which("apt-get"), f"There is no apt-get to fetch {packages[0]} with. {advice}"
    (scratch / "lists/partial").mkdir(parents=True)
    apt = ("apt-get", "-o", f"Dir::State::Lists={scratch / 'lists'}", "-o", f"Dir::Cache={scratch}")
    # The update fails if any source does, even one that we have no use for.
    update = await run_program(*apt, "update", check=False)
    for package in packages:
        done = await run_program(*apt, "download", package, cwd=scratch, check=False)
        if done.returncode == 0:
            await run_program("dpkg", "-x", *scratch.glob(f"{package}_*.deb"), scratch)
            return scratch / "usr/bin"
    raise AssertionError(f"{update.stderr}{done.stderr}{advice}")
