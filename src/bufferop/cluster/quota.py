"""ResourceQuotas, and the real pods that they refuse.

Amounts are keyed as requests are, with `limits.` before the name of a limit.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, Self

from msgspec import Struct

from bufferop.cluster.quantity import CPU, MEMORY, PODS, Resources, parse_amount
from bufferop.cluster.selectors import Selector, matches

LIMITS = "limits."
EXCEEDED = "exceeded quota"
_REFUSAL = re.compile(rf"{EXCEEDED}: ([^,]+), requested: (\S+), used:")


class Quota(Struct, frozen=True):
    namespace: str
    name: str
    left: Resources
    """It is negative where the quota was lowered below what is in use."""
    scopes: Selector
    """Keyed by the scope's name, such as PriorityClass."""

    def covers(self, priority_class: str, requests: Resources) -> bool:
        """Whether its scopes take in such a pod."""
        quality = "NotBestEffort" if requests.get(CPU) or requests.get(MEMORY) else "BestEffort"
        traits = {"PriorityClass": priority_class} if priority_class else {}
        return matches(self.scopes, traits | {"NotTerminating": "", quality: ""})


class Refused(NamedTuple):
    """Pods that their controller could not create."""

    quota: str
    each: Resources
    """What one needs, of the resources that were short."""
    pods: int

    @classmethod
    def of(cls, message: str, pods: int) -> Self | None:
        """From the API server's words, as a controller passes them on."""
        with suppress(ValueError):
            if found := _REFUSAL.search(message):
                amounts = dict(each.split("=") for each in found[2].split(","))
                return cls(found[1], dict(amount_of(*each) for each in amounts.items()), pods)
        return None


def amount_of(name: str, quantity: str) -> tuple[str, int]:
    name = name.removeprefix("requests.").removeprefix("count/")
    return name, parse_amount(name.removeprefix(LIMITS), quantity)


def left_of(hard: Mapping[str, str], used: Mapping[str, str]) -> Resources:
    left: dict[str, int] = {}
    for key, quantity in hard.items():
        name, amount = amount_of(key, quantity)
        amount -= amount_of(key, used.get(key, "0"))[1]
        left[name] = min(amount, left.get(name, amount))
    return left


def usage(requests: Resources, limits: Resources) -> Resources:
    """What one pod takes of a quota."""
    return {**requests, **{LIMITS + name: amount for name, amount in limits.items()}, PODS: 1}
