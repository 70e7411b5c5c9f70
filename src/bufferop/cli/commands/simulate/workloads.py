"""Finding a config's workload: its pods in the trace, and a CronJob's schedule in the files."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import convert

from bufferop.api.pod_template import MALFORMED
from bufferop.api.sizing import WorkloadReference
from bufferop.cache import workload_manifests
from bufferop.cache.workload_manifests import flattened, runs_of
from bufferop.cli.inputs.configs import ValidConfig
from bufferop.cli.output.text import printable
from bufferop.loader.document import Document
from bufferop.loader.tree import plain
from bufferop.simulation.trace import Trace
from bufferop.simulation.workloads import NAMESPACE, TracedWorkload

_FIELD = ("spec", "bufferPods", "workload")
# An ordinal, a Job's time, a hash or a random suffix. Kubernetes' own have no vowels, so the pods
# of web-api are not taken for those of web.
_GENERATED = "(?:[0-9]+|[bcdfghjklmnpqrstvwxz0-9]{5,15})"
# A longer generateName is cut, and the suffix follows with no dash.
_LONGEST_PREFIX = 58


def workload_of(
    valid: ValidConfig, trace: Trace, documents: Sequence[Document]
) -> TracedWorkload | None:
    """None if the config can be replayed without one. Raises Unreadable if it cannot."""
    spec, config = valid.spec, valid.document
    if (reference := spec.buffer_pods.workload) is None:
        return None
    namespace = reference.namespace or config.namespace
    pods = _pods_named_after(reference, namespace, trace)
    if len(found := sorted({_namespace_of(trace.pods[each].name) for each in pods} - {""})) > 1:
        both = " and ".join(printable(each[:63]) for each in found[:2])
        raise config.refusal(_FIELD, f"the trace has its pods in both {both}; add its namespace")
    if pods and reference.is_cron_job:
        namespace = namespace or "".join(found)
        return _cron_job(_manifest_of(reference.name, namespace, config, documents), pods)
    if pods:
        return TracedWorkload(pods)
    if spec.copies_shape or spec.strategy == "workload" or reference.is_cron_job:
        example = f"{namespace or 'default'}/{reference.name}-1"
        problem = f"no pod of the trace that fits --node is named after it, as {example} would be"
        raise config.refusal(_FIELD, f"{problem}; record while it runs, or correct the name")
    return None


def as_replayed(reference: dict[str, Any], traced: TracedWorkload) -> dict[str, Any]:
    """The config's `workload`, for the name that the replay gives it."""
    kept = {key: value for key, value in reference.items() if key != "apiGroup"}
    kind = "Deployment" if traced.parallelism is None else "CronJob"
    return kept | {"kind": kind, "namespace": NAMESPACE, "name": traced.name}


def _pods_named_after(
    reference: WorkloadReference, namespace: str, trace: Trace
) -> tuple[int, ...]:
    # The most are in web-HASH-RANDOM, or for a CronJob's indexed Job in nightly-TIME-INDEX-RANDOM.
    more = 2 if reference.is_cron_job else 1
    whole = f"{reference.name}-"
    prefix = f"(?:{re.escape(whole)}|{re.escape(whole[:_LONGEST_PREFIX])})"
    within = re.escape(namespace) or "[^/]*"
    name = re.compile(f"(?:{within}/)?{prefix}{_GENERATED}(?:-{_GENERATED}){{0,{more}}}")
    return tuple(index for index, pod in enumerate(trace.pods) if name.fullmatch(pod.name))


def _namespace_of(name: str) -> str:
    return name.rpartition("/")[0]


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


def _cron_job(document: Document, pods: tuple[int, ...]) -> TracedWorkload:
    try:
        manifest = flattened(plain(document.body))
        return TracedWorkload(pods, convert(manifest["spec"]["replicas"], int), runs_of(manifest))
    except workload_manifests.Unreadable as error:
        raise document.refusal(("spec", "schedule"), str(error)) from None
    except MALFORMED:
        problem = "needs a schedule, and a jobTemplate with a template and whole numbers of pods"
        raise document.refusal(("spec",), problem) from None
