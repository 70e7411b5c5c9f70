"""Reading the nodes, the configs and the trace that the flags of `simulate` name."""

import typer

from bufferop.api.spec import Pricing
from bufferop.cli.commands.simulate.candidates import Candidate, candidate_of
from bufferop.cli.commands.simulate.layout import Layout
from bufferop.cli.flags.values import pairs
from bufferop.cli.inputs.configs import validate_configs
from bufferop.cli.lifecycle import stop_at_errors
from bufferop.cluster.quantity import parse_resources
from bufferop.loader.document import Unreadable
from bufferop.loader.files import content_of, read_files
from bufferop.simulation.examples import EXAMPLES, example
from bufferop.simulation.trace import GPU, Trace
from bufferop.simulation.trace_file import MAX_BYTES, read_trace

_EXAMPLE = "example:"


def nodes_in(texts: list[str]) -> dict[str, dict[str, str]]:
    """By the pool's name, which may be empty."""
    parts = (text.rpartition(":") for text in texts)
    return {name.strip(): _node_in(resources) for name, _, resources in parts}


def _node_in(text: str) -> dict[str, str]:
    example = "cpu=96,memory=768Gi"
    given = {
        GPU if name == "gpu" else name: each
        for name, each in pairs(text, "--node", example).items()
    }
    try:
        if given.keys() & {"name", "pool"}:
            raise ValueError(f"a pool's name goes before a colon, as in general:{example}")
        amounts = parse_resources(given)
        if unknown := sorted(given.keys() - {"cpu", "memory", "pods", GPU}):
            raise ValueError(f"{unknown[0]} is not in a trace; use cpu, memory, gpu and pods")
        if not (
            amounts.get("cpu") and amounts.get("memory", 0) >= 2**20 and amounts.get("pods", 1)
        ):
            raise ValueError(
                f"a node needs cpu, memory with a unit, and pods above 0, as in {example}"
            )
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--node") from None
    return given


def configs_in(
    sources: list[str], recursive: bool, layout: Layout, price: Pricing | None
) -> list[Candidate]:
    if not sources:
        return []
    checked = validate_configs(reading := read_files(sources, recursive=recursive))
    made = [candidate_of(valid, layout, price, reading.documents) for valid in checked.configs]
    stop_at_errors([*checked.problems, *(each for _, problems in made for each in problems)])
    return [candidate for candidate, _ in made]


def trace_in(name: str) -> Trace:
    if name.startswith(_EXAMPLE):
        if (kind := name.removeprefix(_EXAMPLE)) not in EXAMPLES:
            raise typer.BadParameter(
                f"the examples are {', '.join(EXAMPLES)}", param_hint="--trace"
            )
        return example(kind)
    try:
        return read_trace(*content_of(name, MAX_BYTES))
    except Unreadable as error:
        stop_at_errors(error.problems)
        raise
