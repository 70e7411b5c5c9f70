"""How workloads of any kind are named, and what may be unknown about one."""

from typing import NamedTuple

APPS = "apps"
BATCH = "batch"
CRON_JOB = "CronJob.batch"
WATCHED_KINDS = ("Deployment", "StatefulSet")
"""All workloads of these kinds are in the snapshot. Of others, only those that a config names."""

_CORE = "core"

WorkloadKey = tuple[str, str, str]
"""The qualified kind, the namespace and the name."""


def qualified_kind(group: str, kind: str) -> str:
    """As in Rollout.argoproj.io. A kind of the apps group stands alone."""
    return kind if group == APPS else f"{kind}.{group or _CORE}"


def group_and_kind(qualified: str) -> tuple[str, str]:
    kind, _, group = qualified.partition(".")
    return {"": APPS, _CORE: ""}.get(group, group), kind


class FailedDryRun(NamedTuple):
    message: str
    is_firm: bool = False
    """Admission refuses the pod. Otherwise there is no answer yet, or a failure that may pass."""
