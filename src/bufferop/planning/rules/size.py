"""What a sizing rule answers, and the simplest rule."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, Protocol

from bufferop.cluster.snapshot import Snapshot


class Cut(NamedTuple):
    by: Literal["Max", "Limits", "OperatorCap"]
    asked: int
    flag: str = ""
    """The operator's, for its cap."""


class Use(NamedTuple):
    """Of one opening of a window, counted in a group's placeholders."""

    since: datetime
    used: int
    claimed: int


@dataclass(frozen=True)
class Size:
    wanted: int
    explanation: str
    """One sentence with the arithmetic."""
    computed: bool = False
    ceiling: int | None = None
    """The most that the caps allow. A target above it falls at once."""
    cut: Cut | None = None
    windows: tuple[str, ...] = ()
    """The open windows that set this size. A target follows at once when they change."""
    is_one_off: bool = False
    """It is what is left of a window that does not refill, and has no cooldown."""
    used: int = 0
    claimed: int = 0
    """Placeholders above `wanted` that pods with no node are about to take. They stay for those."""
    nodes: frozenset[str] | None = None
    """For a group that is pinned to nodes: their names. It has no cooldown."""
    is_forecast: bool = False
    """It is for pods that are about to come, so a rise has no cooldown."""
    bids: tuple[tuple[int, float], ...] = ()
    """What its pods are worth, as in an adaptive estimate."""


class Rule(Protocol):
    @property
    def follows_load(self) -> bool:
        """Whether the answer can change when workload pods come and go."""

    @property
    def follows_scope(self) -> bool:
        """Whether a scope with no node makes the figure zero."""

    def size(self, snapshot: Snapshot) -> Size: ...


def bounded(figure: int, arithmetic: str, *, floor: int, cap: int) -> Size:
    """A computed figure, capped and then raised to the floor."""
    wanted = max(min(figure, cap), floor)
    if wanted < figure:
        bound = f"max {cap}" if wanted == cap else f"number {floor}, which is above max {cap}"
        return Size(
            wanted, f"{arithmetic}, cut to {bound}.", True, max(cap, floor), Cut("Max", figure)
        )
    raised = f", raised to number {floor}" if wanted > figure else ""
    return Size(wanted, f"{arithmetic}{raised}.", True, max(cap, floor))


def divide_rounding_up(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


@dataclass(frozen=True)
class Fixed:
    number: int
    follows_load = follows_scope = False

    def size(self, snapshot: Snapshot) -> Size:
        return Size(self.number, f"Fixed at {self.number}.")
