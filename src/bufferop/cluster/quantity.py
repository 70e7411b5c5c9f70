"""Kubernetes quantities, read exactly.

An *amount* is a quantity as the scheduler counts it: a whole number of millicores for CPU and of
units for everything else, rounded up.
"""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from typing import TypeVar

K = TypeVar("K")
Resources = Mapping[str, int]
"""Amounts by resource name. Records share these, so nobody may change one."""

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"

TINY_MEMORY = 2**20
"""A request below this nearly always has the wrong unit, as 128m has."""

PATTERN = r"^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$"
MAX_LENGTH = 64

# Kubernetes counts in int64. Clamping there also keeps "1e999999999" from costing any time.
_MAX_AMOUNT = 2**63 - 1
_MAX_EXPONENT = 2 * MAX_LENGTH

_BINARY: dict[str, int] = {
    f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTPE", start=1)
}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_QUANTITY = re.compile(PATTERN)


def parse_quantity(quantity: str | float) -> Fraction:
    """Return the exact value of a quantity that is zero or more, or raise ValueError."""
    text = str(quantity)
    match = _QUANTITY.fullmatch(text) if len(text) <= MAX_LENGTH else None
    if match is None:
        raise ValueError(
            f"{text[:MAX_LENGTH]!r} is not a quantity; write it like 500m, 2, 1k or 1.5Gi"
        )
    number, suffix = Fraction(match[1]), match[2]
    if suffix is None:
        return number
    if suffix in _BINARY:
        return number * _BINARY[suffix]
    exponent = _DECIMAL[suffix] if suffix in _DECIMAL else int(suffix[1:])
    return number * Fraction(10) ** max(-_MAX_EXPONENT, min(exponent, _MAX_EXPONENT))


def parse_amount(resource: str, quantity: str | float) -> int:
    scale = 1000 if resource == CPU else 1
    return min(math.ceil(parse_quantity(quantity) * scale), _MAX_AMOUNT)


def parse_resources(quantities: Mapping[str, str | float]) -> dict[str, int]:
    return {name: parse_amount(name, quantity) for name, quantity in quantities.items()}


def is_tiny_memory(quantity: object) -> bool:
    """Whether it is a quantity, and too small to be meant as memory, as 128m is."""
    try:
        return 0 < parse_quantity(str(quantity)) < TINY_MEMORY
    except ValueError:
        return False


def is_in_bytes(resource: str) -> bool:
    return resource in (MEMORY, "ephemeral-storage") or resource.startswith("hugepages-")


def format_amount(resource: str, amount: int) -> str:
    """Write an amount as the shortest quantity that is exactly equal to it."""
    if resource == CPU:
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    forms = [str(amount)]
    if amount and is_in_bytes(resource):
        units = {
            **_BINARY,
            **{suffix: 10**power for suffix, power in _DECIMAL.items() if power > 0},
        }
        forms[:0] = [
            f"{amount // unit}{suffix}" for suffix, unit in units.items() if not amount % unit
        ]
    return min(forms, key=len)


def accumulate(total: dict[str, int], resources: Resources, sign: int = 1) -> None:
    for name, amount in resources.items():
        total[name] = total.get(name, 0) + sign * amount


def raise_to(peak: dict[str, int], resources: Resources) -> None:
    for name, amount in resources.items():
        peak[name] = max(peak.get(name, 0), amount)


def minus(resources: Resources, other: Resources) -> dict[str, int]:
    accumulate(difference := dict(resources), other, -1)
    return difference


def tally(counts: dict[K, int], key: K, change: int) -> None:
    """Keep a running count, with no key whose count is zero."""
    if count := counts.pop(key, 0) + change:
        counts[key] = count
