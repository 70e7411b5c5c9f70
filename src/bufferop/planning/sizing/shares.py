"""Dividing a cap among the domains of one family, by max-min fairness.

Each gets what it asks for, up to a level that is the same for all. A cap of 10 on domains that ask
for 2, 6 and 9 gives 2, 4 and 4. Where pods have bids, as an adaptive buffer's do, those that bid
more are served first, so a cap acts as a higher price.
"""

from bisect import bisect_left
from collections.abc import Sequence
from math import floor, inf, log2
from typing import NamedTuple

from bufferop.cluster.quantity import Resources


class Claim(NamedTuple):
    each: Resources
    """What one pod uses."""
    wanted: int
    held: int
    """The last target, which a cooldown may keep above `wanted`."""
    bids: tuple[tuple[int, float], ...] = ()
    """Sizes, each with the highest price at which it is wanted."""

    def at(self, price: float) -> int:
        """Pods that it has bid double, so that a small change moves none to another group."""
        sizes = [0]
        for size, bid in self.bids:
            sizes.append(size if bid >= price else min(size, self.held) * (2 * bid >= price))
        without_bid = max(0, self.wanted - max((size for size, _ in self.bids), default=0))
        return min(self.wanted, max(sizes) + without_bid)


def share_out(cap: Resources, claims: Sequence[Claim]) -> list[int]:
    """The most pods that each may have, so that all together stay within the cap.

    What is wanted is served first, and then what cooldowns hold. An odd pod stays where it is.
    """
    order = sorted(range(len(claims)), key=lambda index: -claims[index].held)

    def fit(shares: Sequence[int]) -> bool:
        return all(
            sum(pods * claim.each.get(name, 0) for pods, claim in zip(shares, claims, strict=True))
            <= max(0, most)
            for name, most in cap.items()
        )

    def levelled(shares: Sequence[int], asked: Sequence[int]) -> list[int]:
        def up_to(level: int) -> list[int]:
            return [max(has, min(asks, level)) for has, asks in zip(shares, asked, strict=True)]

        too_high = bisect_left(range(max(asked) + 1), True, key=lambda level: not fit(up_to(level)))
        result, above = up_to(too_high - 1), up_to(too_high)
        for index in order:
            if fit(more := [*result[:index], above[index], *result[index + 1 :]]):
                result = more
        return result

    def raised(shares: list[int], asked: Sequence[int]) -> list[int]:
        """A group that has met the cap stops none whose pods are smaller or use other resources."""
        while not fit(most := list(map(max, shares, asked))):
            shares = levelled(shares, asked)
            asked = [
                asks if asks > has and fit([*shares[:at], has + 1, *shares[at + 1 :]]) else 0
                for at, (has, asks) in enumerate(zip(shares, asked, strict=True))
            ]
        return most

    served, wanted = [0] * len(claims), [each.wanted for each in claims]
    for price in () if fit(wanted) else _prices(claims):
        served = raised(served, [each.at(price) for each in claims])
    return raised(raised(served, wanted), [each.held for each in claims])


def _prices(claims: Sequence[Claim]) -> list[float]:
    """From the highest down. Bids that are close count as equal, which keeps the steps few.

    Each is there twice over as well, for the pods that a group has.
    """
    steps = {floor(2 * log2(bid)) for each in claims for _, bid in each.bids if 0 < bid < inf}
    steps |= {step + 2 for step in steps}
    return [inf, *(2 ** (step / 2) for step in sorted(steps, reverse=True))]
