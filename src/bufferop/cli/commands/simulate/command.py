"""The flags of `bufferop simulate`, and its steps."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from bufferop.cli.flags.kubectl import Output, Recursive
from bufferop.cli.flags.price import Price, pricing_in
from bufferop.cli.flags.values import moment, seconds, seconds_from_zero
from bufferop.cli.lifecycle import fail

_SWEEP_SEEDS = 3
_MAX_SEEDS = 20


def _duration(meaning: str, parser: Callable[[str], float] = seconds) -> object:
    return typer.Option(parser=parser, metavar="DURATION", help=meaning)


def simulate(
    trace_name: Annotated[
        str,
        typer.Option(
            "--trace",
            metavar="FILE",
            help="A CSV trace, - for stdin, or example:daily, :step, :flash-sale or :hourly.",
        ),
    ],
    node: Annotated[
        list[str],
        typer.Option(
            metavar="[POOL:]RESOURCES",
            help="What a node has for pods, as in cpu=96,memory=768Gi,gpu=8,pods=110. Repeat it"
            " for each pool that the trace names. One with no name is for all the other pools.",
        ),
    ],
    files: Annotated[
        list[str] | None,
        typer.Option(
            "--filename",
            "-f",
            metavar="FILE",
            help="BufferConfigs, and the CronJobs that they name. May be repeated.",
        ),
    ] = None,
    recursive: Recursive = False,
    node_ready: Annotated[float, _duration("How long a node takes to come.")] = 180,
    scale_down_after: Annotated[
        float,
        _duration("How long the autoscaler keeps an unneeded node, and waits after adding one."),
    ] = 600,
    warmup: Annotated[float, _duration("Measure only after this.", seconds_from_zero)] = 0,
    start: Annotated[
        datetime | None,
        typer.Option(
            parser=moment,
            metavar="TIME",
            help="When the trace starts, for schedules. Default: its first date, or a Monday.",
        ),
    ] = None,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Try fixed sizes and watermarks too.")
    ] = False,
    seeds: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=_MAX_SEEDS,
            metavar="N",
            help=f"Average over this many packings. Default: 1, or {_SWEEP_SEEDS} with --sweep.",
        ),
    ] = None,
    together: Annotated[
        bool,
        typer.Option(
            "--together",
            help="Replay the configs in one cluster, not each alone. Configs that each have pools"
            " of their own are replayed together in any case.",
        ),
    ] = False,
    price: Price = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page with charts.")
    ] = None,
    output: Output = "table",
) -> None:
    """Replay a trace of pods against configs. It needs no cluster.

    Each config is replayed, and so is no buffer. The autoscaler is a model of Cluster Autoscaler
    that scans every 10 s, and drains nodes that are at most half full. A pod runs only in its own
    pool. A config's selector stands for the pools whose names are among its values. With no
    selector, an adaptive config with no shape is for all pools, and any other goes to the busiest
    pool that fits it. A config with observeOnly is replayed as if it were live, and one with a
    monthlyBudget keeps to that.

    A config's workload is the pods of the trace that Kubernetes would name after it, such as
    shop/web-7d9f8b6c4-x2k4p for web. They give its replicas, shape and pool. A CronJob's schedule
    and parallelism come from its manifest.

    A sweep grows fixed sizes and watermarks until each starts 99.5% of pods at once. They have the
    first config's shape, or one that covers most pods. The first seed puts each pod on the node
    with the best score, and further seeds draw among the nodes that tie.

    \b
    Examples:
      bufferop simulate --trace example:daily --node cpu=16,memory=64Gi --sweep
      bufferop simulate -f a.yaml -f b.yaml --trace pods.csv \\
        --node cpu=96,memory=768Gi --warmup 48h --report report.html
      bufferop simulate -f a.yaml --trace pods.csv --price cpu=0.04,nvidia.com/gpu=2 \\
        --node general:cpu=16,memory=64Gi --node gpu:cpu=96,memory=768Gi,gpu=8
    """
    from bufferop.cli.commands.simulate import candidates, inputs
    from bufferop.cli.commands.simulate.advice import advice_on
    from bufferop.cli.commands.simulate.layout import layout_of
    from bufferop.cli.commands.simulate.output import simulation_table
    from bufferop.cli.commands.simulate.page import page
    from bufferop.cli.commands.simulate.report import report_of
    from bufferop.cli.commands.simulate.workers import play
    from bufferop.cli.output.formats import FORMATS
    from bufferop.simulation.autoscaler import Rules
    from bufferop.simulation.replay import MAX_NODES
    from bufferop.simulation.scenario import Scenario

    nodes, pricing = inputs.nodes_in(node), pricing_in(price)
    sources = files or []
    if trace_name == "-" and "-" in sources:
        raise typer.BadParameter("-f reads standard input already", param_hint="--trace")
    if report is not None and (
        report.suffix.lower() not in (".html", ".htm") or not report.parent.is_dir()
    ):
        raise typer.BadParameter(
            "name an .html file in a folder that exists", param_hint="--report"
        )
    trace = inputs.trace_in(trace_name)
    layout = layout_of(replace(trace, start=start or trace.start), nodes, MAX_NODES)
    configs = inputs.configs_in(sources, recursive, layout, pricing)
    if together and not configs:
        raise typer.BadParameter("name the configs with -f", param_hint="--together")
    configs = (
        [candidates.combined(configs)]
        if together
        else candidates.with_pools_joined(configs, layout)
    )
    rules = Rules(unneeded_time=scale_down_after, delay_after_add=scale_down_after)
    scenario = Scenario(layout.trace, list(layout.pools.values()), node_ready, warmup, rules)
    candidates.check(scenario, layout.oversized.total())
    series = [[each] for each in (*configs, candidates.NO_BUFFER)]
    series += candidates.sweeps(configs, layout) if sweep else []
    played = play(scenario, series, seeds or (_SWEEP_SEEDS if sweep else 1))

    found = report_of(scenario, layout, played, pricing)
    found.advice = advice_on(found)
    typer.echo(simulation_table(found) if output == "table" else FORMATS[output](found), nl=False)
    if report is not None:
        try:
            report.write_text(page(found, [each.runs[0].timeline for each in played]), "utf-8")
        except OSError as error:
            fail(f"cannot write {report}: {error.strerror}. Name another --report.")
