"""The keys that the commands print as JSON, from the classes of their reports."""

import dataclasses
from collections.abc import Iterator
from datetime import datetime
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from msgspec import Struct

from bufferop.cli.commands.explain.report import PodReport, WorkloadReport
from bufferop.cli.commands.plan.report import PlanReport
from bufferop.cli.commands.simulate.report import SimulationReport
from bufferop.cli.commands.status.report import StatusReport
from bufferop.cli.output.report import ValidationReport
from hack.reference.text import code, codes, docstrings, prose, table

_REPORTS = {
    "status": StatusReport,
    "plan": PlanReport,
    "explain for a pod": PodReport,
    "explain for a workload": WorkloadReport,
    "validate": ValidationReport,
    "simulate": SimulationReport,
}
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", datetime: "time"}


def blocks() -> Iterator[str]:
    for title, report in _REPORTS.items():
        yield f"## {title}"
        yield from _tables(report, "")


def _tables(report: type, within: str) -> Iterator[str]:
    meanings = {}
    for each in reversed(report.__mro__):
        if each.__module__.startswith("bufferop."):
            meanings |= docstrings(each)
    hints, keys = get_type_hints(report), _keys(report)
    rows = [
        (code(key), _type(hints[name]), prose(meanings.get(name, ""))) for name, key in keys.items()
    ]
    yield table((f"Key of {code(within)}" if within else "Key", "Type", "Meaning"), rows)
    for name, key in keys.items():
        for inner in (hints[name], *get_args(hints[name])):
            if _keys(inner):
                path = f"{within}.{key}".lstrip(".") + "[]" * (_type(hints[name]) == "list")
                yield from _tables(inner, path)


def _keys(kind: Any) -> dict[str, str]:
    """By attribute. It is empty for a plain value."""
    if dataclasses.is_dataclass(kind):
        return {each.name: each.name for each in dataclasses.fields(kind)}
    if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Struct):
        return dict(zip(kind.__struct_fields__, kind.__struct_encode_fields__, strict=True))
    return {}


def _type(hint: Any) -> str:
    origin = get_origin(hint)
    if origin in (Union, UnionType):
        return _type(next(each for each in get_args(hint) if each is not NoneType))
    if origin is Literal:
        return codes(get_args(hint))
    return "list" if origin in (list, tuple) else _TYPES.get(hint, "object")
