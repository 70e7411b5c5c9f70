"""The flags of `bufferop recommend`, and its steps."""

from typing import Annotated

import typer

from bufferop.cli.flags.kubectl import Context, Kubeconfig, Output, namespace_option
from bufferop.cli.flags.price import Price, pricing_in
from bufferop.cli.flags.values import label_key
from bufferop.cli.lifecycle import fail, tell


def recommend(
    namespace: Annotated[
        str | None, namespace_option("Where the configs go. Default: a new one, named buffers.")
    ] = None,
    all_namespaces: Annotated[
        bool,
        typer.Option("--all-namespaces", "-A", help="Pods of all namespaces count in any case."),
    ] = False,
    pool_label: Annotated[
        str | None,
        typer.Option(
            metavar="KEY",
            callback=label_key,
            help="Make one pool for each value of this node label. Default: the cloud's node"
            " groups, merged where they differ only in their zone.",
        ),
    ] = None,
    price: Price = None,
    output: Output = "yaml",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Print a commented BufferConfig for each pool, with its reasons. It changes nothing.

    \b
    Examples:
      bufferop recommend -o table
      bufferop recommend --pool-label team
      bufferop recommend --price cpu=0.05,memory=0.005 > buffers.yaml
    """
    from bufferop.cli.commands.recommend import configs
    from bufferop.cli.commands.recommend.buffer import recommendations_table
    from bufferop.cli.commands.recommend.evidence import gather
    from bufferop.cli.inputs.connection import with_client
    from bufferop.cli.output.formats import PROPOSAL_FORMATS
    from bufferop.kube.client import Client

    pricing = pricing_in(price)

    async def show(client: Client) -> None:
        evidence = await gather(client)
        nodes = evidence.cluster.snapshot.nodes.values()
        if pool_label and not any(node.labels.get(pool_label) for node in nodes):
            fail(f"no node has the label {pool_label}. See kubectl get nodes --show-labels.")
        found = configs.recommend(evidence, namespace or configs.NAMESPACE, pricing, pool_label)
        for note in found.notes:
            tell("note", note)
        if not found.items:
            fail("no pool has pods with requests to go by. Start from manifests/examples instead.")
        if output == "table":
            typer.echo(recommendations_table(found.items), nl=False)
        else:
            proposals = [] if namespace else [configs.namespace_for_buffers()]
            proposals += [each.proposal for each in found.items]
            typer.echo(PROPOSAL_FORMATS[output](proposals), nl=False)

    with_client(show, kubeconfig, context)
