"""The `auto` strategy: keep a percentage of demand plus buffer free.

It measures demand and not capacity, so it falls with the load although the nodes still exist.
"""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil

from bufferop.cluster.quantity import Resources, format_amount
from bufferop.cluster.scope import Scope
from bufferop.cluster.selectors import Selector
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.rules.size import Size, bounded


@dataclass(frozen=True)
class Auto:
    percent: int
    scope: Scope
    selector: Selector
    shape: Resources
    """One buffer pod's requests. At least one is above zero."""
    floor: int
    cap: int
    follows_load = follows_scope = True

    def size(self, snapshot: Snapshot) -> Size:
        demand = snapshot.demand(self.scope, self.selector)
        pods_in_demand = {
            resource: Fraction(demand.get(resource, 0), request)
            for resource, request in sorted(self.shape.items())
            if request
        }
        resource = max(pods_in_demand, key=pods_in_demand.__getitem__)
        figure = ceil(pods_in_demand[resource] * self.percent / (100 - self.percent))
        arithmetic = (
            f"Demand of {format_amount(resource, demand.get(resource, 0))} {resource}"
            f" x {self.percent}/{100 - self.percent},"
            f" in pods of {format_amount(resource, self.shape[resource])}, rounds up to {figure}"
        )
        return bounded(figure, arithmetic, floor=self.floor, cap=self.cap)
