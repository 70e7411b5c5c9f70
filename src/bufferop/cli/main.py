"""The `bufferop` command."""

import errno
import io
import os
import shlex
import signal
import sys
from typing import Annotated

import typer

from bufferop import __version__
from bufferop.cli.commands import completion, manifests, run, validate
from bufferop.cli.commands.demo.command import demo
from bufferop.cli.commands.explain.command import explain
from bufferop.cli.commands.migrate.command import migrate
from bufferop.cli.commands.plan.command import plan
from bufferop.cli.commands.recommend.command import recommend
from bufferop.cli.commands.record.command import record
from bufferop.cli.commands.reserve.command import reserve
from bufferop.cli.commands.simulate.command import simulate
from bufferop.cli.commands.status.command import status
from bufferop.cli.flags.kubectl import in_our_order
from bufferop.cli.flags.policy import with_flags

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(recommend)
app.command()(migrate)
app.command()(validate.validate)
app.command()(with_flags(plan))
app.command()(with_flags(status))
app.command()(with_flags(explain, "priority_cutoff", "allowed_namespaces", "suspend_all"))
app.command()(with_flags(reserve))
app.command()(record)
app.command()(simulate)
app.command()(with_flags(run.run))
app.command()(manifests.manifests)
app.command()(demo)
app.command()(completion.completion)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"bufferop {__version__}")
        raise typer.Exit


@app.callback()
def _bufferop(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Keep warm spare capacity in a Kubernetes cluster, so that pods start in seconds."""


def main(name: str = "bufferop") -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # So that whatever a command has started is cleaned up. `run` has a handler of its own.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(in_our_order(sys.argv[1:]), prog_name=name, complete_var=completion.VARIABLE)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        # Or Python would try the write again as it exits.
        sys.stdout = None
        sys.exit(f"error: cannot write the output: {error.strerror}.")


def kubectl_plugin() -> None:
    main("kubectl buffer")


def kubectl_completion() -> None:
    """kubectl asks this program what may follow `kubectl buffer`."""
    words = ["bufferop", *(sys.argv[1:] or [""])]
    os.environ.update(COMP_WORDS=shlex.join(words), COMP_CWORD=str(len(words) - 1))
    os.environ[completion.VARIABLE] = "complete_bash"
    main()
