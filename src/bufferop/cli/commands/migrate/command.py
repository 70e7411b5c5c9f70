"""The flags of `bufferop migrate`, and its steps."""

from typing import Annotated, Literal

import typer

from bufferop.cli.flags.kubectl import Files, Recursive
from bufferop.cli.lifecycle import fail, stop_at_errors, tell


def migrate(
    files: Files,
    recursive: Recursive = False,
    output: Annotated[
        Literal["yaml", "json"], typer.Option("--output", "-o", help="The format.")
    ] = "yaml",
) -> None:
    """Turn another tool's buffer into a BufferConfig.

    It needs no cluster, and keeps the size. Notes, warnings and the steps of the switch go to
    standard error.

    A Deployment, StatefulSet, Job or CronJob counts if it runs a pause image or only sleeps, and
    either stands alone or has a low PriorityClass, a name such as `overprovisioning` or a scaler.
    Its requests, placement, labels and annotations are kept. A CronJob becomes a window as long as
    its pods sleep, or as activeDeadlineSeconds if that is shorter. The image of an init container
    that does nothing goes under prePull.

    Of cluster-proportional-autoscaler, each Deployment in `--target` gets a config, and the
    key=value terms of `--nodelabels` become its selector. Only its Deployment and its Helm values
    have those flags. Of a KEDA ScaledObject, each cron trigger becomes a window of desiredReplicas,
    and idleReplicaCount or else minReplicaCount is the size outside the windows. Of a
    CapacityBuffer, podTemplateRef gives the shape, scalableRef the workload, and `limits` the
    limits.

    \b
    Examples:
      bufferop migrate -f overprovisioning.yaml -f cpa-values.yaml > buffer.yaml
      helm get manifest overprovisioner | bufferop migrate -f -
      kubectl get all,configmaps -n overprovisioning -o yaml | bufferop migrate -f -
    """
    from bufferop.cli.commands.migrate.convert import migrate as migrations_of
    from bufferop.cli.output.formats import PROPOSAL_FORMATS
    from bufferop.cli.output.text import printable
    from bufferop.loader.files import read_files

    reading = read_files(files, recursive=recursive)
    stop_at_errors(reading.problems)
    found = migrations_of(reading.documents)
    stop_at_errors(found.problems)
    if not found.items:
        kinds = sorted({each.kind for each in reading.documents})
        fail(
            "these files have no CapacityBuffer, and no Deployment, StatefulSet, Job or CronJob"
            " that runs a pause image or only sleeps, under a low PriorityClass. Give -f the"
            f" file of that one alone. Kinds in these files: {', '.join(kinds[:20]) or 'none'}."
        )
    typer.echo(PROPOSAL_FORMATS[output](each.proposal for each in found.items), nl=False)
    for each in found.items:
        subject = f"{each.source.name}: " if len(found.items) > 1 else ""
        for kind, remarks in (("note", each.notes), ("warning", each.warnings)):
            for remark in remarks:
                tell(kind, subject + remark)
    for line in found.steps():
        typer.echo(printable(line), err=True)
