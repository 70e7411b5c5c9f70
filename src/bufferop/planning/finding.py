"""Something to tell the user. Conditions, Events and the commands' reports are made of these."""

from collections.abc import Sequence
from enum import Enum
from typing import Literal, NamedTuple, Self

Severity = Literal["error", "unfilled", "warning", "normal"]
ConditionStatus = Literal["True", "False", "Unknown"]


class Reason(Enum):
    """A subclass is named after a condition, and lists its reasons with the gravest first."""

    def __new__(cls, *_: object) -> Self:
        reason = object.__new__(cls)
        reason._value_ = len(cls.__members__)
        return reason

    def __init__(self, status: ConditionStatus, severity: Severity, remedy: str = "") -> None:
        self.status, self.severity, self._remedy = status, severity, remedy

    def __call__(self, cause: str = "", remedy: str | None = None, **blanks: object) -> "Finding":
        """A caller that knows a better remedy gives it. `blanks` fill in the declared one."""
        remedy = self._remedy.format(**blanks) if remedy is None else remedy
        return Finding(self, f"{cause} {remedy}".strip(), self.status)


class Finding(NamedTuple):
    reason: Reason
    message: str
    """What is the case, and what to do."""
    status: ConditionStatus
    """What it makes of its condition."""


def quote(words: str, most: int = 600) -> str:
    """Another program's words, as the end of a sentence."""
    return f'"{words[:most].rstrip(". ")}".'


def some(items: Sequence[str], most: int = 3) -> str:
    """The first few, and a count of the others."""
    more = len(items) - most
    return ", ".join(items[:most]) + (f" and {more} more" if more > 0 else "")
