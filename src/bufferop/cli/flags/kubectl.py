"""kubectl's flags, and its order of arguments, for the commands that share them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from bufferop.cli.flags.values import namespace_name

Kubeconfig = Annotated[
    Path | None,
    typer.Option(
        "--kubeconfig", help="Default: KUBECONFIG, ~/.kube/config, then the pod's account."
    ),
]
Context = Annotated[str | None, typer.Option("--context", help="The kubeconfig context to use.")]
Files = Annotated[
    list[str],
    typer.Option(
        "--filename",
        "-f",
        metavar="FILE",
        help="A YAML or JSON file, a directory of them, or - for standard input. May be repeated.",
    ),
]
Recursive = Annotated[
    bool, typer.Option("--recursive", "-R", help="Read the directories within a directory too.")
]
Output = Annotated[
    Literal["table", "json", "yaml"], typer.Option("--output", "-o", help="The format.")
]

MAX_REPLICAS = 100_000
_SUBJECT = re.compile(r"(?:([-.A-Za-z0-9]{1,253})/)?([a-z0-9](?:[-.a-z0-9]{0,251}[a-z0-9])?)")
_WITH_A_VALUE = ("--kubeconfig", "--context", "--namespace", "-n")


def namespace_option(meaning: str) -> object:
    return typer.Option("--namespace", "-n", help=meaning, metavar="NAME", callback=namespace_name)


def kind_and_name(words: Sequence[str], default_kind: str) -> tuple[str, str]:
    if (found := _SUBJECT.fullmatch(subject := "/".join(words))) is None:
        raise typer.BadParameter(
            f"{subject!r} names no object; write it like {default_kind}/web", param_hint="KIND/NAME"
        )
    return (found[1] or default_kind).lower(), found[2]


def in_our_order(arguments: Sequence[str]) -> list[str]:
    """kubectl takes `-o=json`, and flags for the cluster before the command as well as after.

    A shell makes `-f a.yaml b.yaml` of `-f *.yaml`, and that is taken too.
    """
    words: list[str] = []
    for word in arguments:
        if words[-2:-1] in (["-f"], ["--filename"]) and not word.startswith("-"):
            words.append("-f")
        words += word.split("=", 1) if re.match("-[fnol]=", word) else [word]
    lead = 0
    while lead < len(words) and words[lead].partition("=")[0] in _WITH_A_VALUE:
        lead += 1 if "=" in words[lead] else 2
    return [*words[lead : lead + 1], *words[:lead], *words[lead + 1 :]]
