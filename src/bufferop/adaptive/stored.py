"""Reading a stored history, of this version or of an earlier one."""

from math import inf
from typing import Annotated, Any, Literal

from msgspec import DecodeError, Meta, Struct, convert, field, json

from bufferop.adaptive.census import Kind, PodClass
from bufferop.adaptive.demand import NodeSeconds
from bufferop.adaptive.forecast import LEVELS, PARTS_OF_THE_DAY, Figure, level_of
from bufferop.adaptive.history import History
from bufferop.adaptive.places import ANYWHERE
from bufferop.adaptive.price import BIN_WIDTH, Bids
from bufferop.adaptive.shapes import Shape, cost_of, devices_of

_MAX_LENGTH = 262_144

_Weights = Annotated[list[Figure], Meta(min_length=PARTS_OF_THE_DAY, max_length=PARTS_OF_THE_DAY)]


class UnreadableHistory(Exception):
    pass


class _Versioned(Struct):
    version: int


class _Version1(Struct, rename="camel"):
    version: Literal[1]
    unit: Annotated[Shape, Meta(min_length=1)]
    since: Figure = 0
    starts: Annotated[int, Meta(ge=0, le=2**62)] = 0
    node_times: list[NodeSeconds] = field(default_factory=list)
    faded_at: Figure = 0
    instant: Figure = 0
    waited: Figure = 0
    learned: Figure = 0
    missed: Figure = 0
    needs: dict[Annotated[int, Meta(ge=0, le=LEVELS[-1])], tuple[Figure, Figure, _Weights]] = field(
        default_factory=dict
    )


class _Version2(Struct, rename="camel"):
    """The fields that version 3 has moved or dropped. It has the others as they were."""

    census: tuple[Annotated[dict[str, Kind], Meta(max_length=16)]] = ({},)
    shaped_at: Figure = 0
    node_times: list[NodeSeconds] = field(default_factory=list)
    held_back: Figure = 0
    bids: Bids = field(default_factory=Bids)
    brief: Figure = 0


def read_history(text: str, size: int = 0, now: float = 0) -> History:
    """`size` is the buffer's at present. An upgrade keeps it at first."""
    text = text[:_MAX_LENGTH]
    try:
        match json.decode(text, type=_Versioned).version:
            case 1:
                history = _from_version_1(json.decode(text, type=_Version1))
            case 2:
                history = _from_version_2(json.decode(text, type=dict[str, Any]), now)
            case _:
                return json.decode(text, type=History)
    except (DecodeError, UnicodeError, RecursionError) as error:
        raise UnreadableHistory(str(error)[:200]) from None
    if size and len(history.demands) == 1:
        history.inherited, history.inherited_at = min(size, LEVELS[-1]), round(now)
    return history


def _from_version_2(fields: dict[str, Any], now: float) -> History:
    """Version 2 has no places, its shapes are numbered by their order, and they share their bids.

    The upgrade counts as a review of the shapes, so that it replaces no pod.
    """
    old = convert(fields, _Version2, str_keys=True)
    same = {k: v for k, v in fields.items() if k not in _Version2.__struct_encode_fields__}
    history = json.decode(json.encode(same | {"version": 3}), type=History)
    history.numbered = len(history.demands)
    for number, demand in enumerate(history.demands, 1):
        demand.number, demand.node_times = number, list(old.node_times)
        demand.forecast.infer_bursts(history.known_since)
    for first in history.demands[:1]:
        first.bids, first.brief = old.bids, old.brief
    shaped = {devices_of(each.shape) for each in history.demands}
    for kind in old.census[0].values():
        if known := history.census.find(ANYWHERE, devices := devices_of(kind.requests)):
            known.kinds.append(kind)
        else:
            shaped_at = max(old.shaped_at, round(now)) if devices in shaped else 0
            history.census.classes.append(
                PodClass(ANYWHERE, [kind], history.known_since, shaped_at=shaped_at)
            )
    return history


def _from_version_1(old: _Version1) -> History:
    """Version 1 has the long memory and the parts of the day. A need of 0 found free room."""
    history = History.new(old.unit)
    for name in ("since", "starts", "faded_at", "instant", "waited"):
        setattr(history, name, getattr(old, name))
    history.known_since, (demand,) = old.since, history.demands
    demand.node_times, bids = old.node_times, demand.bids
    bids.judged, bids.predicted, bids.missed = old.learned, old.missed, old.missed
    for need, (_, _, weights) in old.needs.items():
        if need:
            demand.forecast.add_past(need, weights)
    demand.forecast.infer_bursts(old.since)
    values = demand.outlook(old.faded_at, old.faded_at).values
    for need, (_, _, weights) in old.needs.items():
        # A level's bids are all the same here. A price that falls among them must still hold it.
        worth = values[level_of(need)] / BIN_WIDTH if need else inf
        bids.add(worth / cost_of(old.unit), sum(weights))
    return history
