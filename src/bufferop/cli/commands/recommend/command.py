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
    per_pool: Annotated[
        bool,
        typer.Option(
            "--per-pool",
            help="Print configs that hold room immediately, one for each pool, sized by the pods"
            " that run now. They also cover zones, HPAs, spare nodes and large images.",
        ),
    ] = False,
    pool_label: Annotated[
        str | None,
        typer.Option(
            metavar="KEY",
            callback=label_key,
            help="As --per-pool, with a pool for each value of this node label. Default: the"
            " cloud's node groups, merged where they differ only in their zone.",
        ),
    ] = None,
    price: Price = None,
    output: Output = "yaml",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Print a commented BufferConfig for the whole cluster. It changes nothing.

    The config learns what room to keep, and only observes until you turn that off. With prices it
    has a monthly budget: a tenth of what the nodes cost, and at least one node.

    With --per-pool, the sizes are a first guess from the pods that run now. Pools are found by the
    labels of Karpenter, TKE, ACK, EKS, AKS, GKE, eksctl and kOps, or by `node-pool`. A shape covers
    90% of its pods, and pods with devices get their own. A pool with no nodes gets no config. Pods
    of negative priority are left out, as are Windows, serverless and tainted control-plane nodes.

    It must be able to list nodes and pods. A note says what the advice lacks if it may not list
    workloads or HorizontalPodAutoscalers.

    \b
    Examples:
      bufferop recommend --price cpu=0.05,memory=0.005 > buffer.yaml
      bufferop recommend --per-pool -o table
      bufferop recommend --pool-label team
    """
    from bufferop.cli.commands.recommend import configs
    from bufferop.cli.commands.recommend.buffer import recommendations_table
    from bufferop.cli.commands.recommend.evidence import gather
    from bufferop.cli.commands.recommend.whole_cluster import for_whole_cluster
    from bufferop.cli.inputs.connection import with_client
    from bufferop.cli.output.formats import PROPOSAL_FORMATS
    from bufferop.kube.client import Client

    pricing = pricing_in(price)

    async def show(client: Client) -> None:
        evidence = await gather(client)
        nodes = evidence.cluster.snapshot.nodes.values()
        if pool_label and not any(node.labels.get(pool_label) for node in nodes):
            fail(f"no node has the label {pool_label}. See kubectl get nodes --show-labels.")
        home = namespace or configs.NAMESPACE
        found = configs.recommend(evidence, home, pricing, pool_label)
        if per_pool or pool_label:
            proposals = [each.proposal for each in found.items]
            notes, table = found.notes, recommendations_table(found.items)
        else:
            whole = for_whole_cluster(evidence, home, pricing, found.items)
            proposals, table = [whole.proposal], whole.table()
            notes = [*whole.notes, *configs.refusal_of(home, evidence)]
        for note in notes:
            tell("note", note)
        if not proposals:
            fail("no pool has pods with requests to go by. Start from manifests/examples instead.")
        if not namespace:
            proposals.insert(0, configs.namespace_for_buffers())
        typer.echo(table if output == "table" else PROPOSAL_FORMATS[output](proposals), nl=False)

    with_client(show, kubeconfig, context)
