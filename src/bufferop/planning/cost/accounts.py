"""One config's accounts: `status.budget` and `status.observed`, kept up to date between plans.

A config that observes under a budget is paced and stopped by what it would have spent. That is kept
apart from what it did spend, and is forgotten when it goes live.
"""

import hashlib
from collections.abc import Callable, Collection, Generator
from datetime import datetime, timedelta
from functools import partial
from itertools import zip_longest
from math import inf

from bufferop.adaptive.starts import Start
from bufferop.api.config import BufferConfig
from bufferop.api.spec import Pricing, Spec
from bufferop.api.status import MAX_AMOUNT, BudgetStatus, Projection, Spending, Status
from bufferop.cluster.pod import FullPod, Pod
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.cost.meter import Meter
from bufferop.planning.cost.projector import Projector
from bufferop.planning.cost.spending import DAY, MONTH, RESERVE, booked, is_spent, markup
from bufferop.planning.groups.group import Groups
from bufferop.planning.key import GroupKey

PAUSE = 5.0
"""Between counts of the nodes, which visit them all."""
# While the rate stays the same, the record needs no write to stay right. Only `spent` does.
_BOOKED_EVERY = timedelta(minutes=10)

Sized = Callable[[Status], Groups]
"""The groups, with the adaptive sizes that follow from a status's last sizes and its markup."""


class Accounts:
    def __init__(self, snapshot: Snapshot) -> None:
        self.due = inf
        """When they need a refresh, although the cluster is the same."""
        self.virtual_pods: Collection[FullPod] | None = None
        """Of the last plan that placed them, if there has been one."""
        self._snapshot = snapshot
        self._meter = Meter(snapshot)
        self._config: BufferConfig | None = None
        self._pricing: Pricing | None = None
        """The last that could be read."""
        self._digest = ""
        self._observed: Projector | None = None
        self._unlimited: Projector | None = None
        self._is_limited = self._is_spent = self._has_resumed = False
        self._counted_at = -inf

    @property
    def are_kept(self) -> bool:
        return self.due < inf

    @property
    def would_hold(self) -> dict[GroupKey, int]:
        sizes = self._observed.sizes if self._observed else {}
        return {key: 0 if self._is_spent else each.target for key, each in sizes.items()}

    def pod_changed(
        self, old: Pod | None, new: Pod | None, start: Start | None, now: float
    ) -> Start | None:
        """Return the start as a learner is to see it."""
        observed, unlimited = (
            each is not None and each.pod_changed(old, new, start, now)
            for each in (self._observed, self._unlimited)
        )
        if start is None or not start.waited:
            return start
        return start._replace(waited=not observed, for_budget=unlimited and self._is_limited)

    def refresh(
        self, config: BufferConfig, status: Status, sized: Sized | None, now: datetime
    ) -> Generator[None, None, Status]:
        """In short steps. A config that is suspended or cannot be read is not `sized`."""
        time = now.timestamp()
        if config is not self._config:
            self._follow(config, status, now, is_sized=sized is not None)
        if not (self._observed or self._unlimited or status.budget or status.observed):
            self.due = inf
            if not (self._pricing and self._pricing.monthly_budget is not None):
                return status
        if self._observed and sized:
            self._observed.resize(config, sized(status), now)
        # A window that has opened must be paid for before its pods are created.
        is_due = self._unlimited is not None and time >= self._unlimited.next_edge
        if 0 <= round(time - self._counted_at, 3) < PAUSE and not is_due:
            self.due = self._counted_at + PAUSE
            return status
        self._counted_at = time
        if self._unlimited and sized:
            last = Status(groups=list(self._unlimited.sizes.values()))
            self._unlimited.resize(config, sized(last), now)
            yield from self._unlimited.count_nodes(config, self._meter.charged, time, is_off=False)
            self._meter.scopes, self._meter.boot = self._unlimited.scopes, self._unlimited.boot
        if self._observed:
            yield from self._observed.count_nodes(config, (), time, is_off=self._is_spent)
        dues = (each.due for each in (self._observed, self._unlimited) if each)
        self.due = min([time + _BOOKED_EVERY.total_seconds(), *dues])
        budget = self._budget(config, status, sized, now)
        self.due = max(self.due, time + PAUSE)
        self._is_spent = bool(budget and budget.exhausted)
        self._is_limited = self._is_spent or bool(budget and budget.markup)
        observed = self._projection(self._observed, status.observed if config.observes else None)
        return status.model_copy(update={"budget": budget, "observed": observed})

    def _follow(
        self, config: BufferConfig, status: Status, now: datetime, *, is_sized: bool
    ) -> None:
        """The figures of a projection are of one spec, so they start anew after most edits."""
        self._config, self._counted_at = config, -inf
        self._is_spent = status.is_budget_spent and status.observed_generation == config.generation
        spec, digest = config.spec, self._digest
        self._pricing = spec.pricing if spec else self._pricing
        has_budget = bool(self._pricing and self._pricing.monthly_budget is not None)
        if spec is None or not is_sized or not (has_budget or spec.observe_only):
            self._observed = self._unlimited = None
            return
        self._digest = _digest(spec)

        def projector(running: Projector | None, stored: Projection | None) -> Projector:
            if running is not None and digest == self._digest:
                return running
            is_of_this_spec = stored is not None and stored.spec_hash == self._digest
            return Projector(self._snapshot, stored if is_of_this_spec else None, now)

        unlimited = status.budget.unlimited if status.budget else None
        self._observed = projector(self._observed, status.observed) if spec.observe_only else None
        self._unlimited = projector(self._unlimited, unlimited) if has_budget else None

    def _projection(self, running: Projector | None, last: Projection | None) -> Projection | None:
        if running is None:
            return last
        is_priced = self._pricing is not None and running.knows_its_nodes
        projection = running.tally.projection(running.per_month if is_priced else None)
        return projection.model_copy(update={"spec_hash": self._digest})

    def _budget(
        self, config: BufferConfig, status: Status, sized: Sized | None, now: datetime
    ) -> BudgetStatus | None:
        """The record outlasts an edit that takes the budget away, in case it comes back."""
        last, limit = status.budget, self._pricing.monthly_budget if self._pricing else None
        if config.spec is None and last is not None:
            limit = last.monthly_budget
        if last is None and limit is None:
            return None
        last = last or BudgetStatus(spending=Spending(time=now))
        rate = 0 if limit is None else self._rate(config, last.spending, now)
        records = [_at_rate(_wound_down(last.spending, status, now), rate, now)]
        if config.observes and limit is not None:
            rate = self._observed.per_month if self._observed else 0
            records += [_at_rate(last.observed_spending or Spending(time=now), rate, now)]
        budget = BudgetStatus(
            monthly_budget=limit,
            spent=min(round(sum(sum(each.days) for each in records), 2), MAX_AMOUNT),
            spending=records[0],
            observed_spending=records[1] if records[1:] else None,
            unlimited=None if limit is None else self._projection(self._unlimited, last.unlimited),
        )
        if limit is None:
            return budget if budget.spent else None
        return self._judged(budget, limit, status, sized, now)

    def _judged(
        self, budget: BudgetStatus, limit: float, status: Status, sized: Sized | None, now: datetime
    ) -> BudgetStatus:
        """With its markup, and whether it is spent."""
        spec = self._config and self._config.spec
        records = [*filter(None, [budget.spending, budget.observed_spending])]
        each_days = (booked(each, now).days for each in records)
        days = [sum(each) for each in zip_longest(*each_days, fillvalue=0.0)]
        left, rate = limit - sum(days), sum(each.per_month for each in records)
        raised, unlimited = 1.0, self._unlimited
        if unlimited and spec and spec.strategy == "adaptive":
            raised = markup(limit, days, unlimited.tally.mean_cost(unlimited.per_month), now)
        # Nodes that it could not pay for are not asked for.
        coming = unlimited.needs_per_month if unlimited else 0
        if unlimited and sized and raised > 1:
            budget = budget.model_copy(update={"markup": raised})
            coming = unlimited.needs_of(sized(status.model_copy(update={"budget": budget})), now)
        exhausted = is_spent(limit, left, max(rate, coming), was_spent=self._is_spent)
        if rate and not exhausted:
            self.due = min(self.due, now.timestamp() + left / rate * MONTH - RESERVE)
        return budget.model_copy(update={"exhausted": exhausted or None})

    def _rate(self, config: BufferConfig, last: Spending, now: datetime) -> float:
        """The last rate stands while room is held whose prices or whose nodes are not known."""
        owner = config.namespace, config.uid
        pods = [*self._snapshot.owned_by(*owner), *(self.virtual_pods or ())]
        if self.virtual_pods is None and self._snapshot.capacity.owned_by(*owner):
            return last.per_month
        if self._pricing is None:
            return last.per_month if pods else 0
        read = partial(self._meter.per_month, pods, self._pricing, now.timestamp())
        if not self._has_resumed:
            self._has_resumed = True
            self._meter.resume(round(last.per_month - read(), 2), self._pricing)
        rate = read()
        self.due = min(self.due, self._meter.due)
        return rate


def _wound_down(spending: Spending, status: Status, now: datetime) -> Spending:
    """If no operator has run since the placeholders went, their nodes have not stayed until now."""
    reserve = timedelta(seconds=RESERVE)
    is_held = not status.groups or any(each.current or each.target for each in status.groups)
    if is_held or not spending.per_month or now - spending.time <= reserve:
        return spending
    return _at_rate(spending, 0, spending.time + reserve)


def _at_rate(spending: Spending, per_month: float, now: datetime) -> Spending:
    is_recent = timedelta() <= now - spending.time < _BOOKED_EVERY
    is_recent |= not per_month and now.timestamp() // DAY == spending.time.timestamp() // DAY
    if spending.per_month == per_month and (is_recent or not any([per_month, *spending.days])):
        return spending
    return booked(spending, now).model_copy(update={"per_month": per_month})


def _digest(spec: Spec) -> str:
    text = spec.model_dump_json(
        exclude={"observe_only": True, "suspend": True, "pricing": {"monthly_budget"}},
        exclude_defaults=True,
    )
    return hashlib.sha256(text.encode()).hexdigest()[:8]
