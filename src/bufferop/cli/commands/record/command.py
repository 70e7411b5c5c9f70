"""The flags of `bufferop record`, and its steps."""

from pathlib import Path
from typing import Annotated

import typer

from bufferop.cli.flags.kubectl import Context, Kubeconfig, namespace_option
from bufferop.cli.flags.values import label_key, pairs, seconds
from bufferop.cli.lifecycle import fail


def record(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="A new CSV file. Default: standard output."),
    ] = None,
    duration: Annotated[
        float | None,
        typer.Option(parser=seconds, metavar="DURATION", help="Default: until Ctrl-C."),
    ] = None,
    namespace: Annotated[str | None, namespace_option("Only its pods. Default: all.")] = None,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="The default.")
    ] = False,
    selector: Annotated[
        str | None,
        typer.Option("--selector", "-l", metavar="KEY=VALUE", help="Only pods with these labels."),
    ] = None,
    node_selector: Annotated[
        str | None,
        typer.Option(metavar="KEY=VALUE", help="Only pods on nodes with these labels: one pool."),
    ] = None,
    pool_label: Annotated[
        str | None,
        typer.Option(
            metavar="KEY",
            callback=label_key,
            help="The node label whose value is written as each pod's pool. Default: the cloud's"
            " node groups, merged where they differ only in their zone.",
        ),
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Write a trace of a cluster's pods and their pools, for simulate. It changes nothing.

    It lists and watches pods and nodes. Without the right to nodes, only the pods' selectors tell
    their pools. At the end it prints the `simulate` command for the trace.

    A file is saved every 10 s, so even a kill leaves a whole trace. Standard output gets the pods
    that still run only at the end. While the API server cannot be reached, pods that come and go
    are missed, and deletions are recorded late.

    \b
    Examples:
      bufferop record pods.csv --duration 7d
      bufferop record general.csv --node-selector node-pool=general
      bufferop record -n shop > shop.csv
    """
    from bufferop.cli.commands.record.output import CannotWrite, trace_writer
    from bufferop.cli.commands.record.recorder import Recorder
    from bufferop.cli.inputs.connection import with_client
    from bufferop.kube.client import Client

    pods = pairs(selector, "--selector", "tier=web")
    nodes = pairs(node_selector, "--node-selector", "node-pool=general")

    async def write(client: Client) -> None:
        recorder = Recorder(client, None if all_namespaces else namespace, pods, nodes, pool_label)
        await recorder.start()
        path = None if file == Path("-") else file
        with trace_writer(path) as writer:
            await recorder.run(writer, duration, str(path or "FILE"))

    try:
        with_client(write, kubeconfig, context, ends_on_signal=True)
    except CannotWrite as error:
        fail(error)
