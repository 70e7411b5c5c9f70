"""The flags of `bufferop reserve`, and its steps."""

from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, Any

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
from bufferop.cli.flags.price import Price, pricing_in
from bufferop.cli.flags.values import moment, namespace_name, seconds, seconds_from_zero
from bufferop.cli.lifecycle import fail, tell

_LONGEST = 365 * 86400


def _duration(flag: str, meaning: str, parser: Any = seconds) -> Any:
    def bounded(text: str) -> float:
        if (length := float(parser(text))) > _LONGEST:
            raise typer.BadParameter(f"{text!r} is over 365d; write it like 45m or 2h")
        return length

    return typer.Option(flag, help=meaning, parser=bounded, metavar="DURATION")


def reserve(
    invocation: typer.Context,
    subject: Annotated[list[str], typer.Argument(metavar="KIND/NAME", help="A workload.")],
    replicas: Annotated[
        int, typer.Option(min=1, max=MAX_REPLICAS, help="How many it is to have in all.")
    ],
    at: Annotated[
        datetime | None,
        typer.Option(
            "--at",
            parser=moment,
            metavar="TIME",
            help="When the room must be ready. Local unless it names a zone. Default: now.",
        ),
    ] = None,
    length: Annotated[float, _duration("--for", "How long to keep it from then.")] = "1h",  # type: ignore[assignment]
    lead_time: Annotated[
        float, _duration("--lead-time", "How long before --at to ask for nodes.", seconds_from_zero)
    ] = "10m",  # type: ignore[assignment]
    wait: Annotated[
        bool, typer.Option("--wait", help="Return once all replicas would start at once.")
    ] = False,
    timeout: Annotated[
        float | None, _duration("--timeout", "For --wait. Default: until 15m after the opening.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Change nothing.")] = False,
    namespace: Annotated[str | None, namespace_option("Default: that of the context.")] = None,
    config_namespace: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", callback=namespace_name, help="For the config. Default: the workload's."
        ),
    ] = None,
    price: Price = None,
    output: Output = "table",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Make room for a workload to reach a number of replicas, once.

    It creates a BufferConfig with room for the replicas that are missing today, in each zone if the
    workload must spread over zones. The room is not refilled as the replicas use it. Running the
    command again for the same workload and --at updates that config.

    The operator deletes the config afterwards. It does not delete one that you applied from
    --dry-run, a copy under another name, or one that you have edited into a lasting buffer. With -o
    yaml or json, the config is printed and the plan is not.

    With --wait, the exit code is 1 as soon as the room cannot come. After a timeout, the
    reservation stays. You need the rights of `explain`, and to create and patch BufferConfigs.

    \b
    Examples:
      bufferop reserve deployment/web --replicas 40 --at "2027-01-15 19:45" --for 1h
      bufferop reserve deployment/web --replicas 40 --wait && kubectl scale deploy/web --replicas 40
    """
    from bufferop.cli.commands.explain.report import Kubectl
    from bufferop.cli.commands.explain.workload import explain_workload, read_workload
    from bufferop.cli.commands.reserve.output import show
    from bufferop.cli.commands.reserve.reservation import Window, apply, reservation_for
    from bufferop.cli.commands.reserve.wait import wait_for_room
    from bufferop.cli.inputs.connection import default_namespace, with_client
    from bufferop.kube.client import Client

    if wait and dry_run:
        raise typer.BadParameter("a dry run makes no room to wait for", param_hint="--wait")
    (kind, name), pricing = kind_and_name(subject, "deployment"), pricing_in(price)
    where = namespace or default_namespace(kubeconfig, context)
    flags = policy.policy_fields(invocation.params)

    async def run(client: Client) -> None:
        cluster, workload, _ = await read_workload(client, kind, where, name, flags)
        # Pods are stamped by the server's clock.
        now = (await client.get_dated("/version", timeout=10))[1] or datetime.now(UTC)
        window = Window.of(at, timedelta(seconds=lead_time), timedelta(seconds=length), now)
        made = reservation_for(
            workload, replicas, window, config_namespace or where, pricing, cluster
        )
        if not await show(client, made, window, flags, output):
            raise typer.Exit(1)
        if dry_run:
            return
        if not cluster.has_crd:
            fail("bufferop is not installed in this cluster. Install it, or use --dry-run.")
        stored = await apply(client, made)
        until = f"{window.end.astimezone():%F %R %Z}"
        tell("reserved", f"bufferconfig {stored.namespace}/{stored.name}, until {until}")
        if wait:
            kubectl = Kubectl(kubeconfig, context)
            explain = partial(explain_workload, client, kind, where, name, replicas, flags, kubectl)
            await wait_for_room(
                client, stored, (window.start - now).total_seconds(), timeout, explain
            )

    with_client(run, kubeconfig, context, read_only=dry_run)
