"""Which configs size by demand, so that two which count the same pods can be told so."""

from collections.abc import Iterable, Mapping

from bufferop.api.config import BufferConfig
from bufferop.cluster.scope import Scope
from bufferop.cluster.selectors import Selector
from bufferop.planning.groups.group import Groups
from bufferop.planning.policy import Policy
from bufferop.planning.rules.auto import Auto

DemandCounters = Mapping[Scope, Mapping[str, Selector]]
"""By scope and then namespace/name, the pods that each config counts."""


def demand_counters(
    configs: Iterable[tuple[BufferConfig, Groups]], policy: Policy
) -> DemandCounters:
    counters: dict[Scope, dict[str, Selector]] = {}
    for config, groups in configs:
        for group in () if policy.suspends(config) or config.observes else groups.values():
            if isinstance(rule := group.rule, Auto):
                counters.setdefault(rule.scope, {})[str(config)] = rule.selector
    return counters
