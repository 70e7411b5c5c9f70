"""The answers of `explain`. As JSON, every field is public."""

import json
import shlex
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from bufferop.api import names
from bufferop.cli.output.report import Report
from bufferop.cluster.well_known import KIND
from bufferop.diagnosis.verdict import Fix, Reason, Verdict


class FixReport(Report, kw_only=True):
    message: str
    """The change in words, with its price if it resizes a config that has prices."""
    config: str | None
    """The namespace/name of the config to change or to create."""
    spec: dict[str, Any] | None
    """A merge patch for that config's spec, or the whole spec of a new config."""
    is_new: bool
    """Whether the config has to be created."""
    command: str | None
    """A kubectl command that makes the change."""


class Answer(Report, kw_only=True):
    reason: Reason | None
    """Why pods wait, or null if there is no wait or no record of one."""
    config: str | None
    """The namespace/name of the config that came closest to starting the pod."""
    cause: str
    """The reason in a sentence."""
    fix: FixReport | None
    """The change that would help."""


class Stage(Report, kw_only=True):
    waiting_for: Literal["room", "node", "image"]
    """What the pod waited for. The wait for room ends when a node is ordered for the pod or, if no
    Event says when that was, when its node is created."""
    since: datetime
    """When this stage began."""
    until: datetime | None
    """When it ended, or null while it lasts."""
    seconds: int
    """How long it took."""


class PodReport(Answer, kw_only=True):
    namespace: str
    """The namespace of the pod."""
    name: str
    """The name of the pod."""
    phase: str | None
    """The phase of the pod, or null if it is gone."""
    node: str | None
    """The node of the pod, if it has one."""
    timeline: list[Stage]
    """The stages of its wait."""


class Place(Report, kw_only=True):
    node: str
    """The name of the node."""
    zone: str | None
    """Its zone."""
    pods: int
    """How many replicas would start there."""


class WorkloadReport(Answer, kw_only=True):
    kind: str
    """The kind of the workload."""
    namespace: str
    """Its namespace."""
    name: str
    """Its name."""
    replicas: int
    """The number of replicas that was asked about."""
    placed: int
    """Those that have a node already."""
    would_start: int
    """Those of the others that would start at once."""
    would_wait: int
    """Those that would wait."""
    would_preempt: int
    """How many placeholders the new replicas would take."""
    places: list[Place]
    """Where they would start. The scheduler may choose other nodes."""
    warnings: list[str]
    """Sentences about what makes the count uncertain."""


class Kubectl(NamedTuple):
    """For commands that reach the cluster that was asked about."""

    kubeconfig: Path | None
    context: str | None

    def answer(self, verdict: Verdict | str) -> dict[str, Any]:
        """The fields of an Answer. Words alone say why there is no verdict."""
        if isinstance(verdict, str):
            return {"reason": None, "config": None, "cause": verdict, "fix": None}
        fix = verdict.fix
        report = FixReport(
            message=fix.message,
            config=fix.config,
            spec=fix.spec,
            is_new=fix.is_new,
            command=self._command(fix),
        )
        return {
            "reason": verdict.reason,
            "config": verdict.config,
            "cause": verdict.cause,
            "fix": report,
        }

    def _command(self, fix: Fix) -> str | None:
        if fix.spec is None or fix.config is None:
            return None
        namespace, _, name = fix.config.partition("/")
        words = ["kubectl", *(f"--{flag}={to}" for flag, to in self._asdict().items() if to)]
        if not fix.is_new:
            words += ["patch", f"--namespace={namespace}", "--type=merge"]
            return shlex.join([*words, f"bufferconfig/{name}", "-p", _json({"spec": fix.spec})])
        metadata = {"name": name, "namespace": namespace}
        config = {"apiVersion": names.API_VERSION, "kind": KIND, "metadata": metadata}
        source = shlex.join(["printf", "%s", _json(config | {"spec": fix.spec})])
        return f"{source} | {shlex.join([*words, 'create', '-f', '-'])}"


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
