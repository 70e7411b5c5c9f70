"""Every condition with its reasons."""

from collections.abc import Iterator

from bufferop.planning.finding import Reason
from bufferop.planning.reasons import OnlyInCommands, OnlyInEvents
from bufferop.status.conditions import CONDITIONS
from hack.reference.text import code, docstrings, prose, table


def blocks() -> Iterator[str]:
    for kind in CONDITIONS:
        yield from (f"## {kind.__name__}", prose(kind.__doc__))
        rows = [(code(each.name), each.status, meaning) for each, meaning in _meanings(kind)]
        yield table(("Reason", "Status", "Meaning"), rows)
    for title, kind in (("Events", OnlyInEvents), ("In commands", OnlyInCommands)):
        yield from (f"## {title}", prose(kind.__doc__))
        rows = [(code(each.name), meaning) for each, meaning in _meanings(kind)]
        yield table(("Reason", "Meaning"), rows)


def _meanings(kind: type[Reason]) -> list[tuple[Reason, str]]:
    written = docstrings(kind)
    return [(each, prose(written.get(each.name, ""))) for each in kind]
