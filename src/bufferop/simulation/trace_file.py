"""Traces as CSV: `name,created,deleted,cpu,memory`, and optionally `gpu,constraints,pool`."""

import csv
import io
import math
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from typing import Any

from bufferop.cluster.quantity import CPU, MEMORY, Resources, format_amount, parse_amount
from bufferop.loader.document import ParseError, Unreadable
from bufferop.loader.parse import MAX_PROBLEMS, decode
from bufferop.simulation.trace import A_MONDAY, CONSTRAINTS, GPU, Trace, TracePod

MAX_BYTES = 64 * 2**20
MAX_PODS = 1_000_000
MAX_DAYS = 366
HEADER = "name,created,deleted,cpu,memory,gpu,constraints,pool\n"

_REQUIRED = ("created", "deleted", "cpu", "memory")
_COLUMNS = (*_REQUIRED, "gpu")
_RESOURCES = {"cpu": CPU, "memory": MEMORY, "gpu": GPU}
_MAX_HEADER_LINE = 20
_SECONDS = re.compile(r"[0-9]+\.?[0-9]*([eE][-+]?[0-9]+)?|\.[0-9]+")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}(?![0-9])")
# No trace is three years long, so a number from here on is Unix time.
_UNIX_TIME_FROM = 1e8
_UNIX_TIME_UNTIL = datetime(3000, 1, 1, tzinfo=UTC).timestamp()
_parse_amount = lru_cache(maxsize=4096)(parse_amount)


def as_row(pod: TracePod) -> str:
    """A pod's name needs no quotes, and nor does a pool's, which is a label's value."""
    times = ("" if time is None else f"{time:.3f}" for time in (pod.created, pod.deleted))
    amounts = (format_amount(each, pod.requests.get(each, 0)) for each in _RESOURCES.values())
    return ",".join((pod.name, *times, *amounts, " ".join(pod.constraints), pod.pool)) + "\n"


def read_trace(file: str, content: bytes) -> Trace:
    """Raises Unreadable with every bad row, since skipping one would change the result silently."""
    pods, errors = [], list[ParseError]()
    try:
        reader = _TraceReader(decode(content, MAX_BYTES))
        for cells in reader.rows():
            try:
                pods.append(reader.pod(cells))
            except ParseError as error:
                errors.append(error)
                if len(errors) == MAX_PROBLEMS:
                    break
        if not errors:
            return _as_trace(pods, reader.other_columns)
    except ParseError as error:
        errors.append(error)
    raise Unreadable(*(each.in_file(file) for each in errors))


class _TraceReader:
    def __init__(self, text: str) -> None:
        if text.count("\n") > MAX_PODS + _MAX_HEADER_LINE:
            raise ParseError(None, f"has more than {MAX_PODS:,} rows; split it")
        self._line, self._delimiter, header = _find_header(text)
        self.other_columns: set[str] = set()
        self._set_columns(header)
        self._body = islice(io.StringIO(text), self._line, None)
        self._has_dates: bool | None = None

    def _set_columns(self, header: list[str]) -> None:
        self._columns = [re.sub(r"^(.+/)?gpus?$", "gpu", cell.lower()) for cell in header]
        if missing := ", ".join(name for name in _REQUIRED if name not in self._columns):
            fix = f"start with name,{','.join(_COLUMNS)}"
            raise ParseError(self._line, f"has no column {missing}; {fix}")
        if twice := [name for name in (*_COLUMNS, "pool") if self._columns.count(name) > 1]:
            raise ParseError(self._line, f"has the column {twice[0]} twice; remove one")
        self.other_columns.update(name for name in self._columns if name and name not in _COLUMNS)

    def rows(self) -> Iterator[list[str]]:
        """Skips empty rows and comments. Files that were concatenated each bring their header."""
        rows = csv.reader(self._body, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        first_line = self._line = self._line + 1
        try:
            for cells in ([cell.strip() for cell in row] for row in rows):
                if _required_in(cells) == len(_REQUIRED):
                    self._set_columns(cells)
                elif any(cells) and not (len(cells) == 1 and cells[0].startswith("#")):
                    yield cells
                self._line = first_line + rows.line_num
        except csv.Error as error:
            raise ParseError(self._line, f"is not CSV ({error}); check the quotes") from None

    def pod(self, cells: list[str]) -> TracePod:
        row = dict(zip(self._columns, cells, strict=False))
        if any(cells[len(self._columns) :]) or not row.keys() >= {*_REQUIRED}:
            counts = f"{len(cells)} cells, and the header {len(self._columns)}"
            raise ParseError(self._line, f"has {counts}; check the separators")
        # No pod has such a name, as Kubernetes allows no capitals.
        if row.get("name") in ("Total", "Totals", "TOTAL", "Grand Total", "Sum"):
            raise ParseError(self._line, f"{row['name']!r} starts a row of sums; remove the row")
        created, deleted, *amounts = (self._value(name, row.get(name, "")) for name in _COLUMNS)
        if created is not None and deleted is not None and deleted < created:
            message = f"{row['deleted'][:40]!r} is before created; correct one of them"
            raise ParseError(self._line, message, "deleted")
        constraints = _constraints(row.get("constraints", ""))
        pool = sys.intern(row.get("pool", ""))
        return TracePod(
            created, deleted, _requests(*amounts), constraints, pool, row.get("name", "")
        )

    def _value(self, column: str, cell: str) -> Any:
        # Where commas do not separate, they are decimal points. 1,500 is ambiguous, except as a
        # time between semicolons: a spreadsheet saves every recorded time in that form.
        try:
            if self._delimiter != ",":
                if _THOUSANDS.match(cell) and (self._delimiter != ";" or column in _RESOURCES):
                    raise ValueError(f"{cell[:40]!r} may be thousands or a decimal; use no comma")
                cell = cell.replace(",", ".")
            if column in _RESOURCES:
                return _parse_amount(_RESOURCES[column], cell or "0")
            return self._time(cell) if cell else None
        except ValueError as error:
            raise ParseError(self._line, str(error), column) from None

    def _time(self, cell: str) -> float:
        seconds = _parse_time(cell)
        if self._has_dates is None:
            self._has_dates = seconds >= _UNIX_TIME_FROM
        elif self._has_dates != (seconds >= _UNIX_TIME_FROM):
            raise ValueError(f"{cell[:40]!r} mixes dates with seconds; use one kind throughout")
        return seconds


def _find_header(text: str) -> tuple[int, str, list[str]]:
    """The first line, with its delimiter and cells, that has the most required columns."""
    candidates = [(1, ",", list[str]())]
    for line, row in enumerate(text.split("\n", _MAX_HEADER_LINE)[:_MAX_HEADER_LINE], start=1):
        for delimiter in ",;\t|":
            with suppress(csv.Error):
                cells = next(csv.reader([row], delimiter=delimiter, skipinitialspace=True))
                candidates.append((line, delimiter, [cell.strip() for cell in cells]))
    return max(candidates, key=lambda each: _required_in(each[2]))


def _required_in(cells: list[str]) -> int:
    return len({*map(str.lower, cells)}.intersection(_REQUIRED))


@lru_cache(maxsize=4096)
def _requests(*amounts: int) -> Resources:
    """Pods of one shape share one mapping, which keeps a long trace small."""
    return {name: each for name, each in zip(_RESOURCES.values(), amounts, strict=True) if each}


@lru_cache(maxsize=4096)
def _constraints(cell: str) -> tuple[str, ...]:
    """Other words are ignored, as a column of this name may be the user's own."""
    words = re.findall(r"\w+", cell.lower())
    return tuple(each for each in CONSTRAINTS if each.lower() in words)


def _parse_time(cell: str) -> float:
    if _SECONDS.fullmatch(cell) and float(cell) < _UNIX_TIME_UNTIL:
        return float(cell)
    with suppress(ValueError):
        time = datetime.fromisoformat(cell.upper().removesuffix(" UTC"))
        seconds = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        if _UNIX_TIME_FROM <= seconds < _UNIX_TIME_UNTIL and not _SECONDS.fullmatch(cell):
            return seconds
    raise ValueError(f"{cell[:40]!r} is not a time; write it like 90.5 or 2030-01-07T09:00:00Z")


def _as_trace(pods: list[TracePod], other_columns: set[str]) -> Trace:
    if all(pod.created is None for pod in pods):
        raise ParseError(None, "has no pod that was created during it; record for longer")
    times = [time for pod in pods for time in (pod.created, pod.deleted) if time is not None]
    origin = math.floor(min(times)) if times[0] >= _UNIX_TIME_FROM else 0
    if max(times) - origin > MAX_DAYS * 86400:
        raise ParseError(None, f"spans more than {MAX_DAYS} days; check its times, or split it")

    def since(time: float | None) -> float | None:
        return None if time is None else round(time - origin, 3)

    moved = [pod._replace(created=since(pod.created), deleted=since(pod.deleted)) for pod in pods]
    # The order of the rows must not change the result.
    moved.sort(
        key=lambda pod: (
            pod.created or 0,
            pod.deleted or math.inf,
            sorted(pod.requests.items()),
            pod.pool,
            pod.name,
        )
    )
    start = datetime.fromtimestamp(origin, UTC) if origin else A_MONDAY
    ignored = tuple(sorted(other_columns - {"name", "constraints", "pool"}))
    return Trace(moved, start, ignored, marks_constraints="constraints" in other_columns)
