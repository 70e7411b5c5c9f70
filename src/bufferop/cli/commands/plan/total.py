"""What all the planned buffers cost together."""

from collections.abc import Iterable

from bufferop.cli.commands.plan.report import BufferForecast, CostForecast, CostTotal


def totals_of(items: Iterable[BufferForecast]) -> list[CostTotal]:
    """One for each currency, as there is no rate to convert by."""
    by_currency: dict[str | None, list[CostForecast]] = {}
    for each in items:
        if each.valid and each.cost is not None:
            by_currency.setdefault(each.cost.currency, []).append(each.cost)
    return [_total(currency, costs) for currency, costs in by_currency.items()]


def _total(currency: str | None, costs: list[CostForecast]) -> CostTotal:
    has_schedules = any(each.per_month_over_schedules is not None for each in costs)
    averages = (
        each.per_month if each.per_month_over_schedules is None else each.per_month_over_schedules
        for each in costs
    )
    return CostTotal(
        currency=currency,
        configs=len(costs),
        per_month=_sum(each.per_month for each in costs),
        per_month_before=_sum(each.per_month_before for each in costs),
        per_month_over_schedules=_sum(averages) if has_schedules else None,
        nodes_per_month=_sum_if_known([each.nodes_per_month for each in costs]),
        extra_nodes_per_month=_sum_if_known([each.extra_nodes_per_month for each in costs]),
        one_date_windows=_sum(window.extra for each in costs for window in each.one_date_windows),
    )


def _sum_if_known(amounts: list[float | None]) -> float | None:
    return None if None in amounts else _sum(filter(None, amounts))


def _sum(amounts: Iterable[float]) -> float:
    return round(sum(amounts, 0.0), 2)
