"""Migrating placeholders that end: a Job, or a CronJob that makes such Jobs."""

from datetime import timedelta

from pydantic import Field

from bufferop.api.once import EXAMPLE
from bufferop.cli.commands.migrate.images import seconds_until_exit
from bufferop.cli.commands.migrate.objects import (
    Foreign,
    Named,
    Template,
    items_at,
    read,
    texts_at,
    title,
)
from bufferop.cli.commands.migrate.result import Migration
from bufferop.cli.commands.migrate.windows import as_duration, cron_at, zone_at
from bufferop.cli.commands.migrate.workload import of_fixed_size
from bufferop.loader.document import Document


class _JobSpec(Foreign):
    parallelism: int = Field(1, ge=0)
    completions: int | None = Field(None, ge=0)
    active_deadline_seconds: int | None = Field(None, ge=1, lt=2**31)
    suspend: bool = False
    template: Template

    @property
    def pods(self) -> int:
        """How many run at the same time."""
        return (
            self.parallelism
            if self.completions is None
            else min(self.parallelism, self.completions)
        )

    @property
    def lifetime(self) -> timedelta | None:
        """If nothing preempts its pods."""
        sleep = seconds_until_exit(self.template.spec)
        rounds = -(-self.completions // self.pods) if self.completions and self.pods else 1
        ends = [each for each in (sleep and sleep * rounds, self.active_deadline_seconds) if each]
        return timedelta(seconds=min(*ends, 2**31)) if ends else None


class _Job(Named):
    spec: _JobSpec


class _JobTemplate(Foreign):
    spec: _JobSpec


class _CronJobSpec(Foreign):
    suspend: bool = False
    job_template: _JobTemplate


class _CronJob(Named):
    spec: _CronJobSpec


def migrate_job(document: Document) -> Migration:
    job = read(_Job, document).spec
    migration = of_fixed_size(document, job.template, job.pods, ())
    length = as_duration(job.lifetime) if job.lifetime else ""
    migration.notes.append(
        "This buffer refills when real pods take its room, and does not end"
        + (f", where the Job ended after {length}" if length else "")
        + ". For one event, set number to 0 and add to spec.schedules:"
        f" {{name: event, start: {EXAMPLE}, duration: {length or '2h'},"
        f" bufferPods: {{number: {job.pods}}}}}"
    )
    if _has_finished(document):
        migration.warnings.append(
            f"{title(document)} has finished and holds no room now, but the config will."
        )
    if job.suspend:
        _suspend(migration)
    return migration


def migrate_cron_job(document: Document) -> Migration:
    spec = read(_CronJob, document).spec
    job = spec.job_template.spec
    if job.lifetime is None:
        raise document.refusal(
            ("spec", "jobTemplate", "spec"),
            "its pods never end, so the window has no length; set activeDeadlineSeconds",
        )
    migration = of_fixed_size(document, job.template, 0, ())
    migration.spec["schedules"] = [
        {
            "name": "cron",
            "start": cron_at(document, ("spec", "schedule")),
            "duration": as_duration(job.lifetime),
            "timeZone": zone_at(document, ("spec", "timeZone")),
            "bufferPods": {"number": job.pods},
        }
    ]
    migration.notes.append(
        "While the window is open, this buffer refills when real pods take its room. Windows that"
        " overlap do not add up, as Jobs can."
    )
    if not document.text("spec", "timeZone"):
        migration.notes.append("The CronJob has no timeZone, so the window is taken to be in UTC.")
    if spec.suspend or job.suspend:
        _suspend(migration)
    return migration


def _has_finished(job: Document) -> bool:
    return any(
        each.get("type") in ("Complete", "Failed") and each.get("status") == "True"
        for each in map(texts_at, items_at(job.body, "status", "conditions"))
    )


def _suspend(migration: Migration) -> None:
    migration.spec["suspend"] = True
    migration.notes.append(f"The {migration.source.kind} is suspended, and so is the config.")
