"""Every command with its flags, as `--help` describes them."""

import inspect
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import typer.main

from bufferop.cli.main import app
from hack.reference.text import code, codes, prose, table

_HEADINGS = ("Flag", "Meaning")
_SHARED_FROM = 4
"""A flag that so many commands have in the same form is described once."""


def blocks() -> Iterator[str]:
    commands = typer.main.get_command(app).commands
    uses = Counter(_row(each) for command in commands.values() for each in command.params)
    shared = [row for row, count in uses.items() if count >= _SHARED_FROM]
    yield "## All commands"
    yield table(
        ("Command", "What it does"),
        [
            (f"[{code(name)}](#{name})", prose(command.help.partition("\n\n")[0]))
            for name, command in commands.items()
        ],
    )
    for name, command in commands.items():
        description, _, examples = inspect.cleandoc(command.help).partition("\b\n")
        yield from (f"## {name}", prose(description.strip()))
        if examples:
            yield f"```sh\n{textwrap.dedent(examples.partition(chr(10))[2])}\n```"
        if own := [row for row in map(_row, command.params) if row not in shared]:
            yield table(_HEADINGS, own)
        if others := [each.opts[0] for each in command.params if _row(each) in shared]:
            yield f"It also takes these [shared flags](#shared-flags): {codes(others)}."
    yield from ("## Shared flags", table(_HEADINGS, shared))


def _row(flag: Any) -> tuple[str, str]:
    if flag.param_type_name == "argument":
        name = code(flag.metavar or flag.name.upper())
    else:
        first, *others = flag.opts + flag.secondary_opts
        name = codes([f"{first} {flag.metavar or ''}".strip(), *others])
    facts = [prose(flag.help or "")]
    if get_origin(kind := flag.type_descriptor.annotation) is Literal:
        facts.append(f"One of {codes(get_args(kind))}.")
    if flag.required:
        facts.append("Required.")
    elif flag.default is True:
        facts.append("Default: on.")
    elif flag.default not in (None, False):
        unit = "s" * (flag.metavar == "DURATION" and not isinstance(flag.default, str))
        facts.append(f"Default: `{flag.default}{unit}`.")
    if flag.envvar:
        facts.append(f"Variable: {code(flag.envvar)}.")
    return name, " ".join(filter(None, facts))
