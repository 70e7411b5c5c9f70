"""The flags of `bufferop explain`, and its steps."""

from typing import Annotated

import typer

from bufferop.cli.flags import policy
from bufferop.cli.flags.kubectl import (
    MAX_REPLICAS,
    Context,
    Kubeconfig,
    Output,
    kind_and_name,
    namespace_option,
)

_PODS = ("pod", "pods", "po")


def explain(
    invocation: typer.Context,
    subject: Annotated[
        list[str], typer.Argument(metavar="KIND/NAME", help="A pod, or a workload of any kind.")
    ],
    replicas: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=MAX_REPLICAS,
            help="For a workload, the number of replicas in all. Default: its own.",
        ),
    ] = None,
    namespace: Annotated[str | None, namespace_option("Default: that of the context.")] = None,
    output: Output = "table",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Say why a pod waits or waited, or how many replicas would start at once.

    For a Pending pod, it finds the reason from the cluster as it is. Afterwards it reads the
    operator's Event, which most clusters keep for an hour, even if the pod is gone. That needs only
    the role `view` in the pod's namespace. A fix is sized for the pod's burst: all replicas that
    were created within 20 s of the first that waits.

    For a workload, it says how many replicas would start at once, on which nodes, and what stops
    the rest. The exit code is 1 if some would wait. It takes the pod as admitted and checks
    ResourceQuotas. The count is the least that the scheduler can give, and pods with a constraint
    that is not modelled count as waiting. It does not foresee other launches, a rollout's surge or
    slow images.

    The operator's own flags are read from the deployed operator. For one that runs locally, pass
    them.

    \b
    Examples:
      bufferop explain pod/web-6d4cf56db6-x2x7q -n shop
      bufferop explain deployment/web --replicas 40
    """
    from bufferop.cli.commands.explain.output import show
    from bufferop.cli.commands.explain.pod import explain_pod
    from bufferop.cli.commands.explain.report import Kubectl
    from bufferop.cli.commands.explain.workload import explain_workload
    from bufferop.cli.inputs.connection import default_namespace, with_client
    from bufferop.kube.client import Client

    kind, name = kind_and_name(subject, "pod")
    if kind in _PODS and replicas is not None:
        raise typer.BadParameter(
            "a pod has no replicas; name its workload, like deployment/web", param_hint="--replicas"
        )
    where = namespace or default_namespace(kubeconfig, context)
    flags, kubectl = policy.policy_fields(invocation.params), Kubectl(kubeconfig, context)

    async def answer(client: Client) -> None:
        if kind in _PODS:
            show(await explain_pod(client, where, name, flags, kubectl), output)
            return
        report = await explain_workload(client, kind, where, name, replicas, flags, kubectl)
        show(report, output)
        if report.would_wait:
            raise typer.Exit(1)

    with_client(answer, kubeconfig, context)
