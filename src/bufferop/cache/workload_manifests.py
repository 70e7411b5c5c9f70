"""What a workload's manifest says, whether it comes from the API server or from a file."""

from typing import Any

from bufferop.api.runs import Runs

Manifest = dict[str, Any]


class Unreadable(Exception):
    """It will stay so until somebody acts. The message says why, and what to do."""


def flattened(manifest: Manifest) -> Manifest:
    """A CronJob with its pod template and its pods at a time where other workloads have them."""
    match manifest:
        case {"kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": template} as job}}}:
            counts = [job.get("parallelism", 1), job.get("completions")]
            replicas = min(each for each in counts if each is not None)
            fields = {"template": template, "replicas": replicas}
            return manifest | {"spec": manifest["spec"] | fields, "status": {}}
    return manifest


def runs_of(manifest: Manifest) -> tuple[str, str] | None:
    """As `Workload.runs`."""
    spec = manifest["spec"]
    if "jobTemplate" not in spec or spec.get("suspend"):
        return None
    try:
        Runs.of(*(runs := (spec["schedule"], spec.get("timeZone") or "")))
    except ValueError as error:
        raise Unreadable(
            f"The times of its runs cannot be told from its schedule and timeZone: {error}. Write"
            " five cron fields, and a zone such as Europe/Berlin."
        ) from None
    return runs


def has_template(manifest: Manifest) -> bool:
    match manifest:
        case {"spec": {"template": {"spec": {"containers": [_, *_]}}}}:
            return True
    return False


def template_source(manifest: Manifest) -> str | None:
    """The Deployment that has the template, as a Rollout's `workloadRef` names it."""
    match manifest:
        case {"spec": {"workloadRef": {"kind": "Deployment", "name": str(name)}}}:
            return name
    return None
