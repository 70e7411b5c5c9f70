"""What is wrong or doubtful in a spec that the schema accepts. It takes no cluster."""

from collections.abc import Iterator
from datetime import datetime
from math import inf
from zoneinfo import ZoneInfo

from bufferop.api.config import BufferConfig
from bufferop.api.cron import Cron
from bufferop.api.fields import FieldError
from bufferop.api.once import EXAMPLE, Once
from bufferop.api.per import Per
from bufferop.api.schedule import Schedule
from bufferop.api.spec import Spec
from bufferop.cluster.quantity import CPU, MEMORY, Resources, format_amount, parse_resources
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.key import BUFFER_PODS
from bufferop.planning.policy import Policy
from bufferop.planning.rules.schedules import is_over
from bufferop.planning.templates.harm import blocks_others
from bufferop.planning.templates.template import Template, Templates, eviction_blockers

# Above these, a figure is more often a lost unit or an extra digit than a wish.
_ABSURD_POD = {CPU: 200_000, MEMORY: 2 * 2**40}
_ABSURD_TOTAL = {CPU: 5_000_000, MEMORY: 20 * 2**40}
_ABSURD_DEVICES = 256
_ABSURD_PODS = 1000
MOST_PLAUSIBLE_SPARE_NODES = 100
_CHECK = "If that is meant, ignore this; otherwise check the digits and the units."


def lint(
    config: BufferConfig, spec: Spec, now: datetime | None
) -> tuple[list[FieldError], list[FieldError]]:
    """The errors, for which the operator refuses it, and the warnings.

    Without `now`, no window is taken to be over.
    """
    template = Templates(config, spec, Policy()).renderers(None)[BUFFER_PODS]()
    errors = []
    why = blocks_others(template.anti_affinity, config.namespace, template.labels, Snapshot())
    if why and spec.can_have_buffer_pods:
        field = ("placeholderPod", "bufferPod", "affinity", "podAntiAffinity")
        errors.append(FieldError(field, f"{why.reason.name}: {why.message}"))
    blockers = [
        FieldError(
            ("placeholderPod", "annotations", key),
            "stops autoscalers from evicting placeholders, so their nodes are never consolidated or"
            " replaced; remove it",
        )
        for key in eviction_blockers(spec.pod.annotations)
    ]
    starts = [
        FieldError(("schedules", index, "start"), doubt)
        for index, each in enumerate(spec.schedules)
        if (doubt := _doubt_about_start(each, now))
    ]
    return errors, [*blockers, *starts, *_absurd_pods(spec, template), *_absurd_nodes(spec)]


def _doubt_about_start(schedule: Schedule, now: datetime | None) -> str | None:
    starts, zone = schedule.starts, schedule.time_zone or "UTC"
    if now is not None and is_over(schedule, now):
        return f"Window {schedule.name} is over, and will not open again. Remove it, or move it."
    if isinstance(starts, Once) and starts.is_skipped:
        return (
            f"The clocks of {zone} skip {schedule.start}, so the window opens as they change, at"
            f" {starts.moment.astimezone(ZoneInfo(zone)):%H:%M}. Write that, or an earlier time."
        )
    if isinstance(starts, Cron) and starts.takes_either_day:
        _, _, day, _, weekday = schedule.start.split()
        return (
            f"Cron takes either day field, so this opens on day {day} and also on every weekday"
            f" {weekday}. Set one of them to *. One date is written like {EXAMPLE}, and a month's"
            " first Friday as the weekday 5#1."
        )
    return None


def most_plausible_pods(shape: Resources) -> int:
    """How many buffer pods of this shape a spec may ask for without a warning."""
    if any(amount > _ABSURD_POD.get(name, amount) for name, amount in shape.items()):
        return 0
    return int(min([_ABSURD_PODS, *(_absurd_total(name) / each for name, each in shape.items())]))


def _absurd_total(resource: str) -> float:
    return _ABSURD_TOTAL.get(resource, _ABSURD_DEVICES if "/" in resource else inf)


def _absurd_pods(spec: Spec, template: Template) -> Iterator[FieldError]:
    """The most that it asks for outright. A computed size follows real load, and has `max`."""
    numbers: dict[tuple[str | int, ...], int] = {("bufferPods", "number"): spec.buffer_pods.number}
    for index, each in enumerate(spec.schedules):
        if each.buffer_pods and each.buffer_pods.number:
            numbers["schedules", index, "bufferPods", "number"] = each.buffer_pods.number
    field, pods = max(numbers.items(), key=lambda each: each[1])
    pods *= _stated_domains(spec.buffer_pods.per)
    shape = {} if spec.copies_shape else template.shape
    for name, amount in shape.items():
        if amount > _ABSURD_POD.get(name, amount):
            message = (
                f"One pod of {format_amount(name, amount)} {name} fits almost no node. {_CHECK}"
            )
            yield FieldError(spec.shape_field, message)
            return
    limits = parse_resources(spec.buffer_pods.limits or {})
    pods = min([pods, *(most // shape[name] for name, most in limits.items() if name in shape)])
    totals = [
        f"{format_amount(name, amount * pods)} {name}"
        for name, amount in shape.items()
        if amount * pods > _absurd_total(name)
    ]
    if totals or pods > _ABSURD_PODS:
        together = f", which request {' and '.join(totals)}" if totals else ""
        yield FieldError(field, f"It asks for {pods} buffer pods{together}. {_CHECK}")


def _absurd_nodes(spec: Spec) -> Iterator[FieldError]:
    if (anchors := spec.anchors) is None:
        return
    pools = [(pool.name, pool.count, pool.per) for pool in anchors.node_pools]
    most = 0
    for pool, count, per in [(None, anchors.count, anchors.per), *pools]:
        counts = (count, *(each.count_for(pool) for each in spec.schedules))
        absolute = [each.value for each in counts if each and each.type == "absolute"]
        most += max(absolute, default=0) * _stated_domains(per)
    if most > MOST_PLAUSIBLE_SPARE_NODES:
        yield FieldError(("nodeBuffer",), f"It asks for {most} spare nodes. {_CHECK}")


def _stated_domains(per: Per | None) -> int:
    return len(per.values) if per and per.values else 1
