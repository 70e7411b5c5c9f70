"""The metrics that are read from the leader's state at each scrape."""

from collections.abc import Iterator, Sized

from bufferop.cluster.quantity import CPU, MEMORY
from bufferop.cluster.scope import EVERY_NODE
from bufferop.controllers.shared import Planned, Shared
from bufferop.controllers.starts.controller import Account, StartsController
from bufferop.controllers.waits.controller import WaitsController
from bufferop.diagnosis.verdict import REASONS
from bufferop.planning.key import GroupKey
from bufferop.telemetry.metrics import STARTS, Sample


def samples(
    shared: Shared, starts: StartsController, waits: WaitsController | None, queue: Sized
) -> Iterator[Sample]:
    cache, configs = shared.cache, shared.planned.by_uid
    totals = cache.snapshot.totals(EVERY_NODE)
    yield Sample("cluster_cpu_total_cores", totals.allocatable.get(CPU, 0) / 1000)
    yield Sample("cluster_cpu_available_cores", totals.available(CPU) / 1000)
    yield Sample("cluster_memory_total_bytes", totals.allocatable.get(MEMORY, 0))
    yield Sample("cluster_memory_available_bytes", totals.available(MEMORY))
    yield Sample("queue_depth", len(queue))
    for start in STARTS:
        yield Sample("cluster_workload_starts_total", starts.starts[start], (start,))
    for resource, age in cache.ages.items():
        yield Sample("cache_age_seconds", age, (resource,))
    for uid, planned in configs.items():
        yield from _of_config(planned, starts.accounts.get(uid) or Account())
    # A counter that appears at 1 shows no increase, so each series is there from the start.
    for config in (None, *(str(each.config) for each in configs.values())):
        namespace, _, name = (config or "").partition("/")
        for reason in REASONS:
            count = waits.waits[reason, config] if waits else 0
            yield Sample("workload_waits_total", count, (reason, namespace, name))


def _of_groups(planned: Planned, account: Account) -> Iterator[Sample]:
    config, status = (planned.config.namespace, planned.config.name), planned.plan.status
    for group in status.groups:
        labels = (*config, group.type, group.pool or "")
        yield Sample("placeholder_pods_current", group.current, labels)
        yield Sample("placeholder_pods_desired", group.desired, labels)
        yield Sample("placeholder_pods_ready", group.ready, labels)
        yield Sample("placeholder_pods_used", group.used or 0, labels)
        if group.would_hold is not None:
            yield Sample("placeholder_pods_would_hold", group.would_hold, labels)
        if group.domain is not None:
            yield Sample("domain_placeholder_pods_desired", group.desired, (*labels, group.domain))
            yield Sample("domain_placeholder_pods_ready", group.ready, (*labels, group.domain))
    for key in {GroupKey.of(group).family for group in status.groups}:
        labels = (*config, key.type, key.pool or "")
        yield Sample("preemptions_total", account.preemptions[key], labels)


def _of_config(planned: Planned, account: Account) -> Iterator[Sample]:
    config, status = (planned.config.namespace, planned.config.name), planned.plan.status
    yield from _of_groups(planned, account)
    for each in status.conditions:
        yield Sample("condition", 1, (*config, each.type, each.status, each.reason))
    for start in STARTS:
        yield Sample("workload_starts_total", account.starts[start], (*config, start))
    if status.statistics and (cost := status.statistics.cost):
        yield Sample("cost_per_month", cost.per_month, (*config, cost.currency or ""))
        if cost.nodes_per_month is not None:
            yield Sample(
                "node_cost_per_month", cost.nodes_per_month, (*config, cost.currency or "")
            )
    yield from _of_accounts(planned)
    yield Sample("starts_saved_total", account.starts_saved, config)
    if (rate := account.cost.rate) is not None:
        for name, spent in zip(("cost_total", "node_cost_total"), account.cost.read(), strict=True):
            yield Sample(name, spent, (*config, rate.currency or ""))


def _of_accounts(planned: Planned) -> Iterator[Sample]:
    config, status = planned.config, planned.plan.status
    pricing = config.spec.pricing if config.spec else None
    labels, amounts = (config.namespace, config.name), dict[str, float | None]()
    if observed := status.observed:
        amounts["observed_node_cost_per_month"] = observed.nodes_per_month
        shares = {"live": observed.instant_percent, "actual": observed.actual_instant_percent}
        for case, percent in shares.items():
            if percent is not None:
                yield Sample("observed_instant_ratio", percent / 100, (*labels, case))
    if (budget := status.budget) and budget.monthly_budget is not None:
        amounts |= {"budget_per_month": budget.monthly_budget, "budget_spent": budget.spent}
        if budget.unlimited:
            amounts["unlimited_node_cost_per_month"] = budget.unlimited.nodes_per_month
    for name, amount in amounts.items():
        if amount is not None:
            yield Sample(name, amount, (*labels, (pricing and pricing.currency) or ""))
