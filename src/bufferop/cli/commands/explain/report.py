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
    config: str | None
    spec: dict[str, Any] | None
    is_new: bool
    command: str | None


class Answer(Report, kw_only=True):
    reason: Reason | None
    config: str | None
    cause: str
    fix: FixReport | None


class Stage(Report, kw_only=True):
    waiting_for: Literal["room", "node", "image"]
    since: datetime
    until: datetime | None
    """None while it lasts."""
    seconds: int


class PodReport(Answer, kw_only=True):
    namespace: str
    name: str
    phase: str | None
    """None for a pod that is gone."""
    node: str | None
    timeline: list[Stage]


class Place(Report, kw_only=True):
    node: str
    zone: str | None
    pods: int


class WorkloadReport(Answer, kw_only=True):
    kind: str
    namespace: str
    name: str
    replicas: int
    placed: int
    would_start: int
    would_wait: int
    would_preempt: int
    places: list[Place]
    warnings: list[str]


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
