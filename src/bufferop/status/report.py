"""The whole status of a config, from its plan. A replacement does not wait for this."""

from collections.abc import Iterator
from dataclasses import replace

from bufferop.api.status import GroupStatus, Summary
from bufferop.planning.finding import Finding
from bufferop.planning.inputs import Inputs
from bufferop.planning.plan import Plan, plan
from bufferop.planning.reasons import Ready, Valid
from bufferop.planning.sizing.estimates import adaptive_status, goal_missed
from bufferop.planning.templates.template import buffer_pod_selector
from bufferop.status.accounts import about_holding_nothing, about_the_budget, is_short_of_budget
from bufferop.status.conditions import conditions_of, cooling_down, gravest_first, limited, stamped
from bufferop.status.effective.causes import not_effective
from bufferop.status.effective.room import room_of
from bufferop.status.pre_pull import pre_pull_report
from bufferop.status.ready.causes import not_ready, undeleted
from bufferop.status.statistics import statistics_of


def full_plan(inputs: Inputs) -> Plan:
    return report(plan(inputs), inputs)


def report(planned: Plan, inputs: Inputs) -> Plan:
    """The same plan, with all its findings and its whole status."""
    config, status, plans = inputs.config, planned.status, planned.groups.values()
    pre_pull, findings = pre_pull_report(plans, inputs)
    findings += [*planned.findings, *undeleted(planned, inputs)]
    findings += [each for each in inputs.known if each.reason not in Valid]
    statistics, adaptive = None, status.adaptive
    if (spec := config.spec) is None or not (plans or planned.unheld):
        findings += _inactive(inputs)
    elif not plans:
        findings += about_holding_nothing(spec, status, inputs)
    else:
        last = None if inputs.count_room else status.statistics
        room, doubts = room_of(spec, plans, inputs, last.room_for_pods if last else None)
        findings += [*not_ready(plans, inputs), *not_effective(spec, plans, inputs), *doubts]
        findings += [each for one in plans for each in (*cooling_down(one), *limited(one))]
        cost = last.cost if last else None
        statistics = statistics_of(plans, inputs.snapshot, spec.pricing, room, cost)
    if spec is not None and (plans or planned.unheld):
        findings += [*inputs.node_sets.findings, *about_the_budget(spec, status, inputs)]
        adaptive = None
        if inputs.histories:
            adaptive = adaptive_status(spec, inputs.histories, status.adaptive, inputs.now)
            if plans and not is_short_of_budget(spec, status):
                findings += goal_missed(spec, adaptive)

    findings = gravest_first(findings)
    conditions = conditions_of(findings)
    buffers = [group for group in status.groups if group.anchor is None]
    anchors = [group for group in status.groups if group.anchor is not None]
    fields = {
        "observed_generation": config.generation,
        "replicas": sum(group.current for group in buffers),
        "selector": ",".join(map("=".join, buffer_pod_selector(config).items())),
        "summary": Summary(buffer_pods=_fill(buffers), anchors=_fill(anchors)),
        "conditions": [stamped(each, status, config.generation, inputs.now) for each in conditions],
        "statistics": statistics,
        "adaptive": adaptive,
        "pre_pull": pre_pull,
    }
    return replace(planned, status=status.model_copy(update=fields), findings=findings)


def _inactive(inputs: Inputs) -> Iterator[Finding]:
    """A suspended config has its target of no pods, so it is Ready, even if it is invalid."""
    if inputs.policy.suspend_all:
        yield Ready.Suspended("There are no placeholders while the operator has --suspend-all.")
    elif inputs.config.suspended:
        yield Ready.Suspended("There are no placeholders while spec.suspend is true.")
    else:
        yield Ready.Invalid()


def _fill(groups: list[GroupStatus]) -> str:
    return f"{sum(group.ready for group in groups)}/{sum(group.desired for group in groups)}"
