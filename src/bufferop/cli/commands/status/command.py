"""The flags of `bufferop status`, and its steps."""

from typing import Annotated

import typer

from bufferop.cli.flags import policy
from bufferop.cli.flags.kubectl import Context, Kubeconfig, Output, namespace_option
from bufferop.cli.flags.values import namespace_name, option


def status(
    invocation: typer.Context,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME", help="Default: every BufferConfig.")
    ] = None,
    namespace: Annotated[str | None, namespace_option("Default: that of the context.")] = None,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Look in every namespace.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Stay current, until Ctrl-C.")
    ] = False,
    output: Output = "table",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    leader_elect: Annotated[
        bool | None, option("--leader-elect/--no-leader-elect", "Whether there is a Lease to read.")
    ] = None,
    leader_elect_namespace: Annotated[
        str | None,
        option("--leader-elect-namespace", "The namespace of the Lease.", callback=namespace_name),
    ] = None,
) -> None:
    """Show how full each buffer is, and why not.

    In each bar, `█` is a pod that runs, `▒` one that exists but does not run, and `·` one that is
    missing. In a pipe they are `#`, `+` and `.`. An unfilled buffer does not change the exit code.
    If no operator holds the Lease, the first line says `No leader`.

    With the rights of one namespace, it shows what the operator stored, and counts the config's
    pods again. It leaves out the room and the cost if those may be out of date. The operator's own
    flags are read from the deployed operator. For one that runs locally, pass them.

    \b
    Examples:
      bufferop status -A
      bufferop status web -n buffers --watch
      bufferop status -A -o json | jq '.items[] | select(.ready | not)'
    """
    from bufferop.cli.commands.status.live import live_status
    from bufferop.cli.commands.status.output import status_text
    from bufferop.cli.commands.status.watch import ConfigFilter, follow, status_now
    from bufferop.cli.inputs.cluster import read_cluster
    from bufferop.cli.inputs.connection import default_namespace, with_client
    from bufferop.cli.inputs.operator_flags import lease_namespace
    from bufferop.cli.output.formats import FORMATS
    from bufferop.cli.output.sheet import new_console
    from bufferop.kube.client import Client

    where = None if all_namespaces else namespace or default_namespace(kubeconfig, context)
    chosen, console = ConfigFilter(where, tuple(names or ())), new_console()
    flags = policy.policy_fields(invocation.params)

    async def show(client: Client) -> None:
        reader = await read_cluster(client, flags, needed=(), namespaces=[where] if where else ())
        reader.require("bufferconfigs", "pods", namespace=where)
        chosen.check(reader.state())
        lease = lease_namespace(reader.deployed or {}, leader_elect, leader_elect_namespace)
        if watch:
            with live_status(console, output) as draw:
                await follow(reader, chosen, lease, draw)
        report = await status_now(reader, chosen, lease, {})
        if output != "table":
            typer.echo(FORMATS[output](report), nl=False)
            return
        if text := status_text(report, console):
            console.print(text)
        if not report.items:
            hint = f" in namespace {where}. Look in all with -A" if where else ""
            typer.echo(f"No BufferConfigs{hint}.", err=True)

    with_client(show, kubeconfig, context, ends_on_signal=watch)
