"""The flags of `bufferop demo`, and its steps."""

from typing import Annotated

import typer

from bufferop.cli.lifecycle import fail, run_until_signalled


def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Leave the cluster up for kubectl, until Ctrl-C.")
    ] = False,
) -> None:
    """Show a burst with and without a buffer.

    It runs a real control plane on 127.0.0.1, needs no root or Docker, and touches no cluster of
    yours. It needs the package's `sandbox` extra, and fetches etcd and Kubernetes from conda-forge
    into ~/.cache/bufferop, which is 150 MB to download and 650 MB on disk. It has been run only on
    Linux x86-64.

    \b
    Example:
      bufferop demo --keep
    """
    from bufferop.kube.errors import KubeError
    from bufferop.sandbox import SandboxError

    try:
        from bufferop.cli.commands.demo.session import show
    except ModuleNotFoundError as error:
        fail(f"the demo needs {error.name}. Install bufferop with its extra: '.[sandbox]'")
    try:
        run_until_signalled(show(keep=keep), must_finish=not keep)
    except (SandboxError, KubeError) as error:
        fail(error)
