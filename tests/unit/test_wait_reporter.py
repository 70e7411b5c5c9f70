"""Events about waits are grouped, and bounded in rate."""

import json

from msgspec import structs

from bufferop.cluster.well_known import WAIT_ANNOTATION
from bufferop.controllers.waits.reporter import WaitReporter
from bufferop.diagnosis.verdict import Fix, Verdict
from tests.support import records

VERDICT = Verdict("NoBuffer", None, "No buffer is there.", Fix("Make one."))


class Recorded(list):
    def record(self, subject, reason, message, annotations=None):
        self.append(json.loads(annotations[WAIT_ANNOTATION])["pods"] if annotations else [])


async def test_a_burst_has_a_few_events_that_name_every_pod():
    pods, reporter = [records.workload() for _ in range(1200)], WaitReporter(events := Recorded())

    reporter.add(pods[:700], VERDICT)
    reporter.add(pods[700:], VERDICT)
    reporter.flush()

    assert [name for names in events for name in names] == [pod.name for pod in pods]
    assert len(events) == 30


async def test_many_workloads_at_once_take_turns():
    reporter = WaitReporter(events := Recorded())

    for index in range(1000):
        reporter.add([structs.replace(records.workload(), owner=f"app-{index}")], VERDICT)
    reporter.flush()

    assert 50 <= len(events) < 60
