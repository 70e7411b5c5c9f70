"""Finding a config's workload: its pods in the trace, and a CronJob's schedule in the files."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from msgspec import Meta, convert

from bufferop.api.pod_template import MALFORMED
from bufferop.api.sizing import WorkloadReference
from bufferop.cache.workload_manifests import Unreadable, flattened, runs_of
from bufferop.cli.commands.simulate.layout import Layout
from bufferop.cli.output.text import printable
from bufferop.cluster.workload_kind import group_and_kind
from bufferop.loader.document import Document
from bufferop.loader.tree import plain
from bufferop.simulation.workloads import NAMESPACE, TracedWorkload

_FIELD = ("spec", "bufferPods", "workload")
# What follows "NAME-" in the name of a pod. Kubernetes makes these from few letters, so the pods of
# web-api or of a Job named web are not taken for those of the Deployment web.
_RANDOM = "[bcdfghjklmnpqrstvwxz24-9]{5}"
_HASH = "[bcdf4-9]{1,10}"
_ORDINAL = "[0-9]+"
_SUFFIXES = {
    "Deployment": f"{_HASH}-{_RANDOM}",
    "ReplicaSet": _RANDOM,
    "StatefulSet": _ORDINAL,
    "CronJob": f"[0-9]{{8,}}-(?:{_ORDINAL}-)?{_RANDOM}",
}
_OTHER_KINDS = f"(?:{_HASH}-)?{_RANDOM}"
# A name that would be longer than 63 is cut to this, and then gets its random part.
_LONGEST_PREFIX = 58


def workload_of(
    config: Document, reference: WorkloadReference, layout: Layout, documents: Sequence[Document]
) -> TracedWorkload:
    """Raises the config's refusal if the trace and the files do not have it."""
    trace, namespace = layout.trace, reference.namespace or config.namespace
    kind = reference.kind or "Deployment"
    names = _names_of_pods(kind, namespace, reference.name)
    pods = tuple(index for index, pod in enumerate(trace.pods) if names.fullmatch(pod.name))
    if not pods:
        raise config.refusal(_FIELD, _why_none(layout, namespace))
    found = sorted({trace.pods[each].name.rpartition("/")[0] for each in pods} - {""})
    if len(found) > 1:
        both = " and ".join(printable(each[:63]) for each in found[:2])
        raise config.refusal(_FIELD, f"the trace has its pods in both {both}; add its namespace")
    traced = TracedWorkload(f"{kind} {reference.name}", pods)
    if not reference.is_cron_job:
        return traced
    namespace = namespace or "".join(found)
    return _as_cron_job(traced, _manifest_of(reference.name, namespace, config, documents))


def as_replayed(reference: dict[str, Any], traced: TracedWorkload) -> dict[str, Any]:
    """The config's `workload`, for the name that the replay gives it."""
    kept = {key: value for key, value in reference.items() if key != "apiGroup"}
    _, kind = group_and_kind(traced.kind)
    return kept | {"kind": kind, "namespace": NAMESPACE, "name": traced.name}


def _names_of_pods(kind: str, namespace: str, name: str) -> re.Pattern[str]:
    """Any kind may have ordinals, as in a trace that was written by hand."""
    prefix, suffix = f"{name}-", _SUFFIXES.get(kind, _OTHER_KINDS)
    whole = f"{re.escape(prefix)}(?:{suffix}|{_ORDINAL})"
    cut = f"(?=.{{63}}$){re.escape(prefix[:_LONGEST_PREFIX])}[^aeiou]*"
    return re.compile(f"(?:{re.escape(namespace) or '[^/]*'}/)?(?:{whole}|{cut})")


def _why_none(layout: Layout, namespace: str) -> str:
    if not any(pod.name for pod in layout.trace.pods):
        return "the trace does not name its pods; replay one from bufferop record, which does"
    within = f" in the namespace {namespace}" * bool(namespace)
    larger = ", or pass a --node that all pods fit" * bool(layout.oversized)
    return f"the trace has no pod of it{within}; correct its kind, name or namespace{larger}"


def _manifest_of(
    name: str, namespace: str, config: Document, documents: Sequence[Document]
) -> Document:
    """The last, as applying the files would leave it."""
    for each in reversed(documents):
        is_elsewhere = namespace and each.namespace and each.namespace != namespace
        if (each.kind, each.name) == ("CronJob", name) and not is_elsewhere:
            return each
    problem = f"a trace has no schedules; add the manifest of CronJob {name} with -f"
    raise config.refusal(_FIELD, problem)


def _as_cron_job(traced: TracedWorkload, document: Document) -> TracedWorkload:
    try:
        manifest = flattened(plain(document.body))
        parallelism = convert(manifest["spec"]["replicas"], Annotated[int, Meta(ge=0)])
        return replace(traced, parallelism=parallelism, runs=runs_of(manifest))
    except Unreadable as error:
        raise document.refusal(("spec",), str(error)) from None
    except MALFORMED:
        problem = "needs a schedule, and a jobTemplate with a template and whole numbers of pods"
        raise document.refusal(("spec",), problem) from None
