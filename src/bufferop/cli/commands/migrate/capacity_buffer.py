"""Migrating a CapacityBuffer of autoscaling.x-k8s.io.

Its `status.replicas` is what the running autoscaler made of the spec, so the config has that size.
Without a status it follows the current rule: the greater of `replicas` and the percentage, rounded
up, within `limits`. The old rule is the least of the three, rounded down.
"""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from bufferop.api.fields import ObjectName, QuantityMap
from bufferop.api.sizing import MAX_BUFFER_PODS
from bufferop.cli.commands.migrate.objects import (
    Foreign,
    Named,
    PodTemplate,
    Template,
    Workload,
    may_be_together,
    read,
)
from bufferop.cli.commands.migrate.pods import placeholder_pod
from bufferop.cli.commands.migrate.result import Migration
from bufferop.cli.output.manifests import Proposal
from bufferop.cluster.quantity import parse_resources
from bufferop.loader.document import Document
from bufferop.planning.rules.size import divide_rounding_up

_ACTIVE = "buffer.x-k8s.io/active-capacity"
_OLD_VERSIONS = "Cluster Autoscaler up to 1.36.1"


class _Reference(Foreign):
    name: ObjectName


class _Scalable(_Reference):
    api_group: Literal["apps"] = "apps"
    kind: Literal["Deployment", "StatefulSet"]


class _Size(Foreign):
    replicas: int | None = Field(None, ge=0)


class _Spec(_Size):
    pod_template_ref: _Reference | None = None
    scalable_ref: _Scalable | None = None
    percentage: int | None = Field(None, ge=0)
    limits: QuantityMap = Field(default_factory=dict)
    provisioning_strategy: str = _ACTIVE


class _Condition(Foreign):
    type: str = ""
    status: str = ""


class _Status(_Size):
    conditions: list[_Condition] = Field(default_factory=list)

    @property
    def is_cut(self) -> bool:
        return any((c.type, c.status) == ("LimitedByQuotas", "True") for c in self.conditions)


class _CapacityBuffer(Named):
    spec: _Spec
    status: _Status = Field(default_factory=_Status)


def migrate_capacity_buffer(document: Document, documents: Sequence[Document]) -> Migration:
    old, notes = read(_CapacityBuffer, document), list[str]()
    metadata, scalable = old.metadata, old.spec.scalable_ref
    if (scalable is None) == (old.spec.pod_template_ref is None):
        raise document.refusal(("spec",), "set either podTemplateRef or scalableRef")

    pods: dict[str, Any] = {"number": old.spec.replicas or 0}
    spec: dict[str, Any] = {"bufferPods": pods}
    templates = []
    if scalable is None:
        templates.append(_referent(old.spec, document, documents))
        template = _template(templates[0])
        labels = template.metadata.labels
        spec["placeholderPod"] = placeholder_pod(template, metadata.name, labels, notes)
    else:
        pods["workload"] = {"kind": scalable.kind, "name": scalable.name}
        notes.append("Buffer pods copy the workload's pod, but not its pod affinity or volumes.")

    now, stated = old.status.replicas, old.spec.replicas
    if scalable is not None and old.spec.percentage is not None:
        _as_percentage(old, _find(old.spec, document, documents), pods, notes)
    elif now is not None:
        pods["number"] = now
        if stated not in (None, now):
            notes.append(f"number is {now}, as in its status, although its spec asks for {stated}.")
    elif stated is None:
        pods["number"] = _filling_limits(old.spec, document, documents)
    if scalable is None and old.spec.percentage is not None:
        notes.append("percentage has no effect without scalableRef, and is not carried over.")
    if old.spec.limits:
        pods["limits"] = old.spec.limits
    if old.spec.provisioning_strategy != _ACTIVE:
        notes.append(
            f"provisioningStrategy {old.spec.provisioning_strategy} is not carried over: the nodes"
            " of this buffer run, and cost their full price."
        )
    notes.append("Placeholders are real pods, so they count against the namespace's quotas.")
    proposal = Proposal.of_config(metadata.namespace, metadata.name, spec)
    proposal.comments[()] = f"Replaces CapacityBuffer {metadata.name}."
    return Migration(document, proposal, notes, inputs=templates)


def _as_percentage(
    old: _CapacityBuffer, workload: Document | None, pods: dict[str, Any], notes: list[str]
) -> None:
    if (rule := _rule_of(old, workload)) is None:
        pods["number"] = old.status.replicas
        why = (
            "neither rule for percentage gives that; a quota may have cut it"
            if workload or old.status.is_cut
            else f"that does not show its rule for percentage. Add {pods['workload']['kind']}"
            f" {pods['workload']['name']} with another -f, and the size will follow its replicas"
        )
        notes.append(f"The size is fixed at {pods['number']}, as in its status, since {why}.")
        return
    pods |= {"strategy": "workload", "max": MAX_BUFFER_PODS}
    pods["workload"]["percentage"] = old.spec.percentage
    if rule == "current":
        notes.append(
            "The percentage is rounded up, and any replicas is a floor under it."
            f" {_OLD_VERSIONS} rounds down, and takes replicas for a cap: for that, set"
            " workload.roundDown and make the number the max."
        )
    else:
        pods["number"], pods["workload"]["roundDown"] = 0, True
        if old.spec.replicas is not None:
            pods["max"] = min(old.spec.replicas, MAX_BUFFER_PODS)
        notes.append(
            f"Its status shows the rule of {_OLD_VERSIONS}: the percentage is rounded down, and any"
            " replicas caps it. Later versions and Karpenter take the greater, rounded up."
        )
    if pods["max"] == MAX_BUFFER_PODS:
        notes.append(
            f"There was no cap, so max is {MAX_BUFFER_PODS}, the most there can be. Lower it."
        )


def _rule_of(old: _CapacityBuffer, workload: Document | None) -> Literal["current", "old"] | None:
    """The rule that gives the size in the status. None if neither is known to."""
    spec, now = old.spec, old.status.replicas
    if now is None:
        return "current"
    if old.status.is_cut:
        return None
    if workload is None:
        if spec.replicas is None or now > spec.replicas:
            return "current"
        return "old" if now < spec.replicas and not spec.limits else None
    share = read(Workload, workload).spec.replicas * (spec.percentage or 0)
    stated, within = [] if spec.replicas is None else [spec.replicas], _within(spec, workload)
    if now == min([max([divide_rounding_up(share, 100), *stated]), *within]):
        return "current"
    return "old" if now == min([share // 100, *stated, *within]) else None


def _within(spec: _Spec, holder: Document) -> list[int]:
    """How many pods each of the limits allows."""
    shape, limits = _template(holder).spec.requests, parse_resources(spec.limits)
    return [limits[name] // shape[name] for name in limits if shape.get(name)]


def _filling_limits(spec: _Spec, document: Document, documents: Sequence[Document]) -> int:
    """With no other size, a CapacityBuffer has as many pods as its limits allow."""
    if spec.limits and (fits := _within(spec, _referent(spec, document, documents))):
        return min(fits)
    raise document.refusal(
        ("spec",),
        "has no size; set replicas, a percentage of scalableRef, or limits on what pods request",
    )


def _template(holder: Document) -> Template:
    if holder.kind == "PodTemplate":
        return read(PodTemplate, holder).template
    return read(Workload, holder).spec.template


def _named_by(spec: _Spec) -> tuple[str, str]:
    reference = spec.scalable_ref or spec.pod_template_ref
    assert reference is not None
    return spec.scalable_ref.kind if spec.scalable_ref else "PodTemplate", reference.name


def _find(spec: _Spec, document: Document, documents: Sequence[Document]) -> Document | None:
    named = (each for each in documents if (each.kind, each.name) == _named_by(spec))
    return next((each for each in named if may_be_together(each, document)), None)


def _referent(spec: _Spec, document: Document, documents: Sequence[Document]) -> Document:
    if found := _find(spec, document, documents):
        return found
    raise document.refusal(
        ("spec", "scalableRef" if spec.scalable_ref else "podTemplateRef"),
        f"{' '.join(_named_by(spec))} gives the shape, and is not in these files; add it with"
        " another -f",
    )
