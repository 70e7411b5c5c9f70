"""What the conditions say of observeOnly and of a budget.

The figures are rounded to two digits, so that the messages seldom change.
"""

from collections.abc import Iterator

from bufferop.api.spec import HOURS_PER_MONTH, Pricing, Spec
from bufferop.api.status import BUDGET_DAYS, Status
from bufferop.cluster.node import accelerators_in
from bufferop.cluster.quantity import CPU
from bufferop.planning.cost.spending import MOST_MARKUP
from bufferop.planning.finding import Finding, some
from bufferop.planning.inputs import Inputs
from bufferop.planning.reasons import Effective, Limited, Ready
from bufferop.status.ignored_settings import ignored_settings
from bufferop.status.statistics import money


def about_holding_nothing(spec: Spec, status: Status, inputs: Inputs) -> Iterator[Finding]:
    """For a valid config that only observes, or has spent its budget."""
    yield from (Effective.SettingIgnored(each.message) for each in ignored_settings(spec))
    if spec.observe_only:
        yield Ready.Observing("There are no placeholders. status.observed says what they would do.")
        for group in inputs.groups.values():
            if refusal := inputs.refusals.get(group.template.hash):
                yield Effective.CreateRefused(f"The {group.key} would be refused. {refusal}")
    else:
        yield Ready.BudgetSpent("There are no placeholders while the budget is spent.")
        yield Effective.BudgetSpent(f"No room is held. {_too_little(spec, status)}")


def about_the_budget(spec: Spec, status: Status, inputs: Inputs) -> Iterator[Finding]:
    if (budget := status.budget) is None or (limit := budget.monthly_budget) is None:
        return
    if spec.pricing and (names := sorted({*_unpriced(spec.pricing, inputs)})):
        yield Effective.PriceMissing(
            f"The budget has no price for {some(names)}, so the bill may pass it."
        )
    cost, is_adaptive = _unlimited_cost(status), spec.strategy == "adaptive"
    subject = f"The goal of {spec.buffer_pods.goal_percent:g}%" if is_adaptive else "The buffer"
    would_cost = f"{subject} would cost about {_roughly(cost, spec)} a month." if cost else ""
    if budget.exhausted:
        yield Limited.Budget(f"{_too_little(spec, status)} {would_cost}".strip())
    elif is_short_of_budget(spec, status):
        cause = f"To stay within {_money(limit, spec)}, only the most useful pods are held."
        yield Limited.Budget(f"{cause} {would_cost}".strip())
        is_empty = not (spec.observe_only or any(each.target for each in status.groups))
        if is_empty and status.markup == MOST_MARKUP:
            yield Effective.BudgetSpent(
                "No room is held while spending is far ahead of the budget."
            )
    elif not is_adaptive and (daily := cost * 24 / HOURS_PER_MONTH) * BUDGET_DAYS > limit:
        days = round(max(0, limit - budget.spent) / daily)
        when = f"in about {days} days" if days > 1 else "within about a day"
        yield Effective.BudgetRunsOut(
            f"At about {_roughly(cost, spec)} a month, the budget of {_money(limit, spec)} runs out"
            f" {when}, and every placeholder is then removed."
        )


def is_short_of_budget(spec: Spec, status: Status) -> bool:
    """For an adaptive buffer. Its markup comes and goes with the load, and this outlasts that."""
    if spec.strategy != "adaptive" or not (status.budget and status.budget.monthly_budget):
        return False
    has_saved = _unlimited_cost(status) > status.budget.monthly_budget < 2 * status.budget.spent
    return status.markup > 1 or has_saved


def _unpriced(pricing: Pricing, inputs: Inputs) -> Iterator[str]:
    """A node costs its GPUs whether or not a placeholder asks for them."""
    for group in (each for each in inputs.groups.values() if each.can_have_pods):
        offered = inputs.snapshot.totals(group.template.scope).allocatable
        names = [name for name in group.template.requests if "/" in name]
        names += accelerators_in(offered)
        if offered.get(CPU) and not (names or pricing.per_month(offered)):
            names.append(CPU)
        yield from (name for name in names if name not in pricing.per_hour)


def _unlimited_cost(status: Status) -> float:
    unlimited = status.budget and status.budget.unlimited
    return (unlimited and unlimited.nodes_per_month) or 0


def _too_little(spec: Spec, status: Status) -> str:
    budget = status.budget
    spent, limit = (budget.spent, budget.monthly_budget or 0) if budget else (0, 0)
    return (
        f"About {_roughly(spent, spec)} of the budget of {_money(limit, spec)}"
        f" {'would have' if spec.observe_only else 'has'} been spent in the last 30 days, and the"
        " rest is too little for the buffer's nodes."
    )


def _roughly(amount: float, spec: Spec) -> str:
    return _money(float(f"{amount:.2g}"), spec)


def _money(amount: float, spec: Spec) -> str:
    return money(amount, spec.pricing.currency if spec.pricing else None)
