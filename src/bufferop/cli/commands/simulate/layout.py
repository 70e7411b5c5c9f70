"""Matching the pools that a trace names with the nodes of --node."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256

from pydantic import TypeAdapter, ValidationError

from bufferop.api.fields import LabelValue
from bufferop.cli.lifecycle import fail
from bufferop.cli.output.text import printable
from bufferop.planning.finding import some
from bufferop.scheduling.resources import insufficient
from bufferop.simulation.autoscaler import Pool
from bufferop.simulation.trace import Trace, TracePod

MAX_POOLS = 50

_LABEL_VALUE = TypeAdapter[str](LabelValue)


@dataclass(frozen=True)
class Layout:
    """A pool goes by its label here, which is its name unless no label may have that value."""

    trace: Trace
    """Without the pods that are larger than their pool's node."""
    oversized: Counter[str]
    """How many those are, by pool."""
    pools: dict[str, Pool]
    names: dict[str, str]
    """As the trace has them."""


def layout_of(trace: Trace, nodes: Mapping[str, dict[str, str]], max_nodes: int) -> Layout:
    """`nodes` is by the pool's name. That of "" is for every pool that has none of its own."""
    names = sorted({pod.pool for pod in trace.pods})
    if names == [""] and len(nodes) == 1:
        nodes = {"": next(iter(nodes.values()))}
    _check(names, nodes)
    labels = {name: _label_for(name) for name in names}
    pools = {
        label: Pool(label, nodes.get(name) or nodes[""], max_size=max_nodes)
        for name, label in labels.items()
    }
    pods, oversized = [], Counter[str]()
    for pod in trace.pods:
        if insufficient(pod.requests, pools[label := labels[pod.pool]].resources):
            oversized[label] += 1
        else:
            pods.append(pod if label == pod.pool else pod._replace(pool=label))
    if replace(trace, pods=pods).length < trace.length:
        # It requests nothing, and keeps the trace as long as it was.
        pods.append(TracePod(None, trace.length, {}, pool=next(iter(pools))))
    names_by_label = {label: name for name, label in labels.items()}
    return Layout(replace(trace, pods=pods), oversized, pools, names_by_label)


def pool_in_words(name: str) -> str:
    return printable(name[:63]) or "(no name)"


def pools_in_words(names: Iterable[str]) -> str:
    return some(list(map(pool_in_words, names)), 10)


def _check(names: list[str], nodes: Mapping[str, object]) -> None:
    if len(names) > MAX_POOLS:
        fail(
            f"the trace names {len(names):,} pools, and a replay takes {MAX_POOLS}. Split it, or"
            " rename its column pool if that holds something else."
        )
    if unknown := sorted(nodes.keys() - {"", *names}):
        fix = (
            f"Its pools are {pools_in_words(names)}."
            if any(names)
            else "It names none: add a column pool, or pass one --node."
        )
        fail(f"--node names {pools_in_words(unknown)}, where no pod of the trace runs. {fix}")
    if "" in nodes:
        return
    if missing := [name for name in names if name and name not in nodes]:
        fail(
            f"no --node is for the pods in {pools_in_words(missing)}. Add one for each pool, as in"
            " --node NAME:cpu=16,memory=64Gi, or one with no name for all the others."
        )
    if "" in names:
        fail("some pods of the trace name no pool. Add a --node with no name for them.")


def _label_for(name: str) -> str:
    try:
        return _LABEL_VALUE.validate_python(name)
    except ValidationError:
        return sha256(ascii(name).encode()).hexdigest()[:16]
