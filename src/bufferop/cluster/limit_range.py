"""LimitRanges, which refuse a pod that requests too little or too much."""

from msgspec import Struct, json

from bufferop.cluster import wire
from bufferop.cluster.quantity import Resources, parse_resources, raise_to


class LimitRange(Struct, frozen=True):
    namespace: str
    name: str
    least: Resources
    most: Resources
    default_limits: Resources
    ratios: frozenset[str]
    """The resources whose limit may be only so many times the request."""


class _Item(Struct, rename="camel"):
    type: str
    min: dict[str, str] = {}
    max: dict[str, str] = {}
    default: dict[str, str] = {}
    max_limit_request_ratio: dict[str, str] = {}


class _Spec(Struct):
    limits: list[_Item] | None = None


def limit_range(raw: wire.CustomObject) -> LimitRange:
    """A placeholder has one container, so what holds for a pod holds for that."""
    spec = json.decode(raw.spec, type=_Spec | None) or _Spec()
    least, most, defaults = dict[str, int](), dict[str, int](), dict[str, int]()
    items = [each for each in spec.limits or () if each.type in ("Container", "Pod")]
    for item in items:
        raise_to(least, parse_resources(item.min))
        most |= {k: min(v, most.get(k, v)) for k, v in parse_resources(item.max).items()}
        defaults |= parse_resources(item.default)
    ratios = frozenset(name for item in items for name in item.max_limit_request_ratio)
    return LimitRange(raw.metadata.namespace, raw.metadata.name, least, most, defaults, ratios)
