"""One object from a file, and what can be wrong with it."""

from dataclasses import dataclass, field
from typing import Literal

from bufferop.loader.tree import FieldPath, Fields, dotted, line_of, value_at

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Problem:
    file: str
    """The name of the file."""
    line: int | None
    """The line in that file, if it is known."""
    message: str
    """What is wrong, and how to correct it."""
    field: str | None = None
    """The path of the field."""
    severity: Severity = "error"
    """Only an error makes a file invalid."""

    def place(self) -> tuple[str, int]:
        return self.file, self.line or 0

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return ": ".join(filter(None, (place, self.severity, self.field, self.message)))


class Unreadable(Exception):
    def __init__(self, *problems: Problem) -> None:
        self.problems = list(problems)


@dataclass
class ParseError(Exception):
    line: int | None
    message: str
    field: str | None = None

    def in_file(self, file: str) -> Problem:
        return Problem(file, self.line, self.message, self.field)


class LimitError(ParseError):
    """The file is too large to read, so none of it is used."""


@dataclass(frozen=True, eq=False)
class Document:
    file: str
    body: Fields

    @property
    def kind(self) -> str:
        return self.text("kind")

    @property
    def name(self) -> str:
        return self.text("metadata", "name")

    @property
    def namespace(self) -> str:
        return self.text("metadata", "namespace")

    def text(self, *path: str | int) -> str:
        """Empty, unless the field is there and is a string."""
        value = value_at(self.body, path)
        return value if isinstance(value, str) else ""

    def problem(self, path: FieldPath, message: str, severity: Severity = "error") -> Problem:
        return Problem(self.file, line_of(self.body, path), message, dotted(path) or None, severity)

    def refusal(self, path: FieldPath, message: str) -> Unreadable:
        return Unreadable(self.problem(path, message))


@dataclass
class Reading:
    """All that could be read, and why the rest could not."""

    documents: list[Document] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    """The files and directories that were asked for."""
