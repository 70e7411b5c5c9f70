"""One buffer to be: the pods that it is for, and the config that is written for them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from bufferop.api.node_buffer import CONTROLLER_LABELS
from bufferop.cli.commands.recommend.pools import NodePool
from bufferop.cli.output.manifests import Proposal
from bufferop.cli.output.text import columns, shape_in_words
from bufferop.cluster.pod import Pod
from bufferop.cluster.quantity import PODS, Resources
from bufferop.planning.groups.fill import quantities

# What fewer of a buffer's pods need is left out, as their requests are in choosing a shape.
_NOTABLE_PERCENT = 10


@dataclass
class Buffer:
    pool: NodePool
    pods: Sequence[Pod]
    shape: Resources
    proposal: Proposal
    size: str = ""
    """In a few words, for the table."""
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.proposal.manifest["metadata"]["name"])

    @property
    def spec(self) -> dict[str, Any]:
        spec: dict[str, Any] = self.proposal.manifest["spec"]
        return spec

    @property
    def percent(self) -> int:
        """Of the pool's pods."""
        return 100 * len(self.pods) // len(self.pool.pods)

    def is_notable(self, pods: int) -> bool:
        return 100 * pods >= _NOTABLE_PERCENT * len(self.pods)

    def is_most(self, pods: int) -> bool:
        return 2 * pods > len(self.pods)

    def write(self, path: str, value: Any, why: str = "") -> None:
        """Set a field of the spec, such as bufferPods.number, with a comment above it."""
        *parents, name = keys = ("spec", *path.split("."))
        section = self.proposal.manifest
        for key in parents:
            section = section.setdefault(key, {})
        section[name] = value
        if why:
            self.proposal.comments[keys] = why

    def introduce(self, sentence: str) -> None:
        """Add to the comment at the top."""
        comments = self.proposal.comments
        comments[()] = f"{comments.get((), '')} {sentence}".strip()


def is_bare(pod: Pod) -> bool:
    """Whether it is of no Deployment, StatefulSet or Job, so that a plain anchor overlooks it."""
    return pod.labels.keys().isdisjoint(CONTROLLER_LABELS)


def has_requests(pod: Pod) -> bool:
    return any(amount for name, amount in pod.requests.items() if name != PODS)


def recommendations_table(items: Iterable[Buffer]) -> str:
    rows: list[list[object]] = [["NAME", "POOL", "PODS", "COVERS", "SHAPE", "SIZE"]]
    for each in items:
        shape = shape_in_words(quantities(each.shape))
        rows.append(
            [each.name, each.pool.name, len(each.pods), f"{each.percent}%", shape, each.size]
        )
    return columns(rows)
