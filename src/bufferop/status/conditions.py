"""The conditions. Each has the reason of its gravest finding, and the messages of all."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

from bufferop.api.status import Condition, Status
from bufferop.planning.diff.group_plan import GroupPlan
from bufferop.planning.finding import Finding, Reason
from bufferop.planning.reasons import (
    CoolingDown,
    Degraded,
    Effective,
    ImagesPulled,
    Limited,
    Ready,
    Valid,
)

CONDITIONS: tuple[type[Reason], ...]
CONDITIONS = Valid, Ready, Effective, CoolingDown, Limited, ImagesPulled, Degraded
INACTIVE = Ready.Invalid, Ready.Suspended, Ready.Observing, Ready.BudgetSpent
"""The reasons of a config whose groups are not planned."""
_ONLY_WITH_FINDINGS = ImagesPulled, Degraded
_MAX_MESSAGE_LENGTH = 2000


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    def rank(each: Finding) -> tuple[int, bool, int]:
        return CONDITIONS.index(type(each.reason)), each.status == "True", each.reason.value

    return sorted(dict.fromkeys(findings), key=rank)


def conditions_of(findings: Collection[Finding]) -> Iterator[Condition]:
    """`findings` come gravest first."""
    inactive = [each for each in findings if each.reason in INACTIVE]
    for kind in CONDITIONS:
        if own := [each for each in findings if isinstance(each.reason, kind)]:
            yield _condition(kind.__name__, own)
        elif inactive and kind in (Effective, CoolingDown, Limited):
            unknown = Finding(inactive[0].reason, "See the Ready condition.", "Unknown")
            yield _condition(kind.__name__, [unknown])
        elif kind not in _ONLY_WITH_FINDINGS:
            yield _condition(kind.__name__, [next(iter(kind))()])
    # To kstatus, and so to Helm and Flux, Ready=False is progress and only Stalled is a failure.
    if inactive and inactive[0].reason is Ready.Invalid:
        errors = [each._replace(status="True") for each in findings if each.reason in Valid]
        yield _condition("Stalled", errors)


def findings_in(status: Status) -> Iterator[Finding]:
    """One for each stored condition whose reason is known."""
    for kind in CONDITIONS:
        if (found := status.condition(kind.__name__)) and found.reason in kind.__members__:
            yield Finding(kind[found.reason], found.message, found.status)


def stamped(new: Condition, previous: Status, generation: int, now: datetime) -> Condition:
    """The transition time moves only if the condition's status has changed."""
    before = previous.condition(new.type)
    since = before.last_transition_time if before and before.status == new.status else None
    since = since or now.replace(microsecond=0)
    return new.model_copy(update={"last_transition_time": since, "observed_generation": generation})


def unplanned(last: Status, failures: list[Finding], generation: int, now: datetime) -> Status:
    """For a config that no plan can be made of. It must not stay Ready."""
    degraded = _condition("Degraded", failures)
    new = degraded.model_copy(update={"type": "Ready", "status": "Unknown"}), degraded
    conditions = {each.type: each for each in last.conditions}
    conditions |= {each.type: stamped(each, last, generation, now) for each in new}
    return last.model_copy(update={"conditions": list(conditions.values())})


def cooling_down(plan: GroupPlan) -> Iterator[Finding]:
    group, stay = plan.group.key, plan.status.desired
    if (wait := plan.target.wait) is not None:
        held = (
            f"The {group} stay at {stay}"
            if stay != plan.status.wanted
            else f"The target of the {group} stays at {plan.status.target}"
        )
        yield CoolingDown[f"Scale{wait.direction.capitalize()}Cooldown"](
            f"{held} until {wait.until:%FT%TZ}, although {plan.status.wanted} are wanted."
        )
    if plan.withheld:
        cause = f"None of the {group} is removed while the operator cannot watch the cluster."
        yield CoolingDown.WatchInterrupted(cause)


def limited(plan: GroupPlan) -> Iterator[Finding]:
    if (cut := plan.target.size.cut) is None:
        return
    cause, wanted = f"The {plan.group.key} would be {cut.asked}, but", plan.status.wanted
    if cut.flag:
        cause = f"{cause} the operator's {cut.flag} allows {wanted}."
        yield Limited.OperatorCap(cause)
        yield from () if wanted else [Effective.OperatorCap(cause)]
    else:
        section = "nodeBuffer" if plan.group.key.anchor else "bufferPods"
        where = " in the open window, or in the spec," if plan.target.size.windows else ""
        yield Limited[cut.by](f"{cause} are capped at {wanted}.", section=section, where=where)


def _condition(name: str, findings: list[Finding]) -> Condition:
    first, message = findings[0], " ".join(dict.fromkeys(each.message for each in findings))
    if len(message) > _MAX_MESSAGE_LENGTH:
        message = f"{message[: _MAX_MESSAGE_LENGTH - 3]}..."
    return Condition(type=name, status=first.status, reason=first.reason.name, message=message)
