"""The Kubernetes Events for what changed between one status and the next."""

from collections.abc import Iterator

from bufferop.adaptive.stored import UnreadableHistory, read_history
from bufferop.api.status import Status
from bufferop.planning.finding import Finding
from bufferop.planning.key import GroupKey
from bufferop.planning.reasons import Limited, OnlyInEvents, Ready
from bufferop.status.conditions import findings_in


def resizes(before: Status, after: Status) -> Iterator[Finding]:
    old = {GroupKey.of(group): group.target for group in before.groups}
    new = {GroupKey.of(group): group for group in after.groups}
    families = {key.family for key in new}
    for key in old | new:
        was, group = old.get(key, 0), new.get(key)
        gone = "They are switched off."
        if key.anchor == "hold" and key.domain:
            gone = "They are no longer needed."
        elif key.family in families:
            gone = "Their domains or shapes have changed."
        target, why = (group.target, group.explanation) if group else (0, gone)
        if after.observed or after.is_budget_spent:
            why = "The config only observes." if after.observed else "The budget is spent."
        if target != was:
            reason = OnlyInEvents.ScaledUp if target > was else OnlyInEvents.ScaledDown
            yield reason(f"Target of {key}: from {was} to {target}. {why}")


def events_between(before: Status, after: Status) -> Iterator[Finding]:
    yield from resizes(before, after)

    rolling = {GroupKey.of(group) for group in before.groups if group.outdated}
    for group in after.groups:
        if group.outdated and (key := GroupKey.of(group)) not in rolling:
            yield OnlyInEvents.Rolling(f"Replacing the outdated {key}, a tenth at a time.")

    if before.adaptive and after.adaptive and before.adaptive.histories != after.adaptive.histories:
        try:
            for text in before.adaptive.histories.values():
                read_history(text)
        except UnreadableHistory as damage:
            yield OnlyInEvents.HistoryDiscarded(f"The stored history cannot be read ({damage}).")

    # Waiting for a node is routine, and so is reaching a cap.
    old = {Ready.WaitingForNodes, *Limited, *(each.reason for each in findings_in(before))}
    for each in findings_in(after):
        if each.reason.severity != "normal" and each.reason not in old:
            yield each
