"""Real pods whose priority is too low for them to take the new placeholders' room."""

from collections.abc import Iterator, Sequence

from bufferop.api.names import ANCHOR_CLASS, BUFFER_CLASS, NONPREEMPTING, PRIORITY_CUTOFF
from bufferop.cli.commands.migrate.objects import class_of, owners_of, title
from bufferop.cli.commands.migrate.result import Migration
from bufferop.loader.document import Document, Problem
from bufferop.loader.tree import value_at

_POD_PRIORITY = ("spec", "priority")
_OURS = {BUFFER_CLASS, BUFFER_CLASS + NONPREEMPTING, ANCHOR_CLASS}


def outranked(migrations: Sequence[Migration], documents: Sequence[Document]) -> Iterator[Problem]:
    """A warning for each PriorityClass whose pods could not preempt a placeholder."""
    sources = {each.source for each in migrations}
    old_classes = set(map(class_of, sources))
    users: dict[str, Document] = {}
    for each in documents:
        if each not in sources and not owners_of(each):
            users.setdefault(class_of(each) or each.text("spec", "priorityClassName"), each)

    yield from _low_pods(documents, old_classes)
    for each in documents:
        value = each.body.get("value")
        if each.kind != "PriorityClass" or each.name in _OURS:
            continue
        if not isinstance(value, int) or value > PRIORITY_CUTOFF:
            continue
        is_default, user = each.body.get("globalDefault") is True, users.get(each.name)
        if is_default or user or each.name not in old_classes:
            who = "pods that name no class" if is_default else "its pods"
            who += f", as of {title(user)}," if user and not is_default else ""
            yield _warning(
                each,
                f"{each.name} is {value} and {BUFFER_CLASS} is {PRIORITY_CUTOFF}, so {who}"
                f" {_harm_and_fix(value)}",
            )
        elif value < PRIORITY_CUTOFF:
            yield _warning(
                each,
                f"placeholders rise from {value} to {PRIORITY_CUTOFF}, so real pods in between can"
                f" no longer preempt them; if there are such, keep {each.name} and set it as"
                " placeholderPod.priorityClassName",
            )


def _low_pods(documents: Sequence[Document], old_classes: set[str]) -> Iterator[Problem]:
    """A live pod states its priority, so one stands in for each class that was not given."""
    seen = old_classes | _OURS
    seen |= {each.name for each in documents if each.kind == "PriorityClass"}
    for pod in (each for each in documents if each.kind == "Pod"):
        name, value = pod.text("spec", "priorityClassName"), value_at(pod.body, _POD_PRIORITY)
        if name not in seen and isinstance(value, int) and value <= PRIORITY_CUTOFF:
            seen.add(name)
            yield pod.problem(
                _POD_PRIORITY,
                f"is {value} and {BUFFER_CLASS} is {PRIORITY_CUTOFF}, so pods such as {pod.name}"
                f" {_harm_and_fix(value)}",
                "warning",
            )


def _harm_and_fix(value: int) -> str:
    return (
        "cannot preempt the new placeholders; set placeholderPod.priorityClassName to a class"
        f" below {value}, and Cluster Autoscaler's --expendable-pods-priority-cutoff no higher than"
        " that class"
    )


def _warning(priority_class: Document, message: str) -> Problem:
    return priority_class.problem(("value",), message, "warning")
