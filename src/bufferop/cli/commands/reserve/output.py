"""What `reserve` prints before it changes anything: the plan, or the config."""

from datetime import UTC, datetime
from typing import Any

import typer

from bufferop.cli.commands.plan.apply import Application
from bufferop.cli.commands.plan.output import plan_text
from bufferop.cli.commands.reserve.reservation import Window
from bufferop.cli.inputs.configs import validate_configs
from bufferop.cli.lifecycle import stop_at_errors, tell
from bufferop.cli.output.formats import FORMATS, as_json
from bufferop.cli.output.manifests import Proposal
from bufferop.cli.output.sheet import new_console
from bufferop.kube.client import Client
from bufferop.loader.parse import parse


async def show(
    client: Client, made: Proposal, window: Window, flags: dict[str, Any], output: str
) -> bool:
    """The plan is for the time when the window is open. Return whether the config is valid."""
    time = max(window.start, datetime.now(UTC).replace(microsecond=0))
    reading = parse("the reservation", as_json(made.manifest).encode())
    checked = validate_configs(reading, time)
    stop_at_errors(each for each in checked.problems if each.severity == "error")
    application = Application(checked, reading.documents, made.manifest["metadata"]["namespace"])
    cluster = (await application.read_cluster(client, flags)).state()
    report = application.plan(cluster, time, cooldowns=False, pricing=None)
    errors = [each for each in report.items[0].findings if each.severity == "error"]
    if output == "table":
        console = new_console()
        console.print(plan_text(report, console))
    elif not errors:
        typer.echo(FORMATS[output](made.manifest), nl=False)
    for each in errors if output != "table" else ():
        tell("error", each.message)
    return not errors
