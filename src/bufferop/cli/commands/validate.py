"""`bufferop validate`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from bufferop.cli.flags.kubectl import Files, Output, Recursive


def validate(
    files: Files,
    recursive: Recursive = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on warnings too.")] = False,
    output: Output = "table",
) -> None:
    """Check BufferConfigs in files, with no cluster. Other kinds are passed over.

    It prints every mistake with its file, line, field and fix. The exit code is 1 on an error, or
    if there is no BufferConfig.

    A config with no errors can get warnings: for settings with no effect, for windows that are over
    or may not open when you expect, and for absurd amounts. Those are over 1000 pods, 100 spare
    nodes, 5000 cores, 20Ti or 256 devices in all, or one pod of over 200 cores or 2Ti.

    \b
    Examples:
      bufferop validate -f buffer.yaml
      bufferop validate -R -f deploy/ --strict
      helm template . | bufferop validate -f -
    """
    from bufferop.cli.inputs.configs import validate_configs
    from bufferop.cli.output.formats import FORMATS
    from bufferop.cli.output.text import counted, printable
    from bufferop.loader.files import read_files

    checked = validate_configs(read_files(files, recursive=recursive), datetime.now(UTC))
    errors = sum(each.severity == "error" for each in checked.problems)
    warnings = len(checked.problems) - errors
    if output == "table":
        for each in checked.problems:
            typer.echo(printable(each))
        found = f"{counted(errors, 'error')} and {counted(warnings, 'warning')}"
        typer.echo(f"{counted(checked.count, 'BufferConfig')}: {found}.")
    else:
        from bufferop.cli.output.report import ValidationReport

        report = ValidationReport(
            configs=checked.count, valid=not errors, problems=checked.problems
        )
        typer.echo(FORMATS[output](report), nl=False)
    if errors or (strict and warnings):
        raise typer.Exit(1)
