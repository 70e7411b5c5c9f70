"""The flags of `bufferop plan`, and its steps."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from bufferop.cli.flags import policy
from bufferop.cli.flags.kubectl import (
    Context,
    Files,
    Kubeconfig,
    Output,
    Recursive,
    namespace_option,
)
from bufferop.cli.flags.price import Price, pricing_in
from bufferop.cli.flags.values import moment
from bufferop.cli.lifecycle import stop_at_errors


def plan(
    invocation: typer.Context,
    files: Files,
    recursive: Recursive = False,
    namespace: Annotated[
        str | None, namespace_option("For objects that name none. Default: that of the context.")
    ] = None,
    at: Annotated[
        datetime | None,
        typer.Option(
            "--at",
            parser=moment,
            metavar="TIME",
            help="Plan for this time, with today's load and no cooldown. Local without an offset.",
        ),
    ] = None,
    price: Price = None,
    output: Output = "table",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show what files would do to the cluster and the bill. It changes nothing.

    It runs the operator's planner on a copy of the cluster, so it works before bufferop is
    installed. The exit code is 1 if a config would be invalid. PriorityClasses, Deployments and
    StatefulSets in the same files count as applied, though their pods do not. Like `kubectl apply`,
    it keeps fields that were set in the cluster and that the file never had.

    The number of nodes is an estimate: pods are packed tightly, and a new node is a copy of the
    commonest one that would do. It does not foresee admission, a pool's maximum size, or nodes that
    pod affinity and spread constraints add. It prices a window that does not refill as if nothing
    were used up.

    With the rights of one namespace, it leaves out the nodes and any size that follows the load,
    and names the missing rights. The operator's own flags are read from the deployed operator. For
    one that runs locally, pass them.

    \b
    Examples:
      bufferop plan -f buffer.yaml --price cpu=0.05,memory=0.005
      bufferop plan -f office-hours.yaml --at 2030-01-07T09:00+01:00
      bufferop recommend | bufferop plan -f -
    """
    from bufferop.cli.commands.plan.apply import Application, misplaced
    from bufferop.cli.commands.plan.output import plan_text
    from bufferop.cli.inputs.configs import validate_configs
    from bufferop.cli.inputs.connection import default_namespace, with_client
    from bufferop.cli.output.formats import FORMATS
    from bufferop.cli.output.sheet import new_console
    from bufferop.kube.client import Client
    from bufferop.loader.files import read_files

    pricing = pricing_in(price)
    reading = read_files(files, recursive=recursive)
    checked = validate_configs(reading, at or datetime.now(UTC))
    problems = [*checked.problems, *misplaced(checked.configs, namespace)]
    stop_at_errors(each for each in problems if each.severity == "error")
    application = Application(
        checked, reading.documents, namespace or default_namespace(kubeconfig, context)
    )
    flags = policy.policy_fields(invocation.params)

    async def show(client: Client) -> None:
        reader = await application.read_cluster(client, flags)
        now = at or datetime.now(UTC).replace(microsecond=0)
        report = application.plan(reader.state(), now, cooldowns=at is None, pricing=pricing)
        if output == "table":
            console = new_console()
            console.print(plan_text(report, console))
        else:
            typer.echo(FORMATS[output](report), nl=False)
        if any(each.valid is False for each in report.items):
            raise typer.Exit(1)

    with_client(show, kubeconfig, context)
