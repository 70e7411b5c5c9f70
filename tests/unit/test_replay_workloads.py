"""Replays of configs that name a workload, and of room that is used up."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bufferop.cli.commands.simulate.workloads import workload_of
from bufferop.cli.inputs.configs import validate_configs
from bufferop.simulation.trace import Trace, TracePod
from tests.support import specs
from tests.support.commands import as_file, as_read, manifest, offline

HOUR, DAY = 3600, 86400
START = "2030-01-01T00:00"


def rows(name, count, created="", deleted="", cpu=4, pool=""):
    return [f"{name}{n},{created},{deleted},{cpu},1Gi,{pool}\n" for n in range(count)]


# Each day at 02:00 UTC, a run of 4 pods needs two more nodes for an hour.
BASE = rows("shop/db-", 2, deleted=2 * DAY)
RUNS = [
    row
    for at in (2 * HOUR, DAY + 2 * HOUR)
    for row in rows(f"shop/nightly-{31557600 + at // 60}-bcdf", 4, at + 0.4, at + HOUR)
]


def cron_job(**spec):
    pod = {"spec": {"containers": [{"name": "a", "image": "a"}]}}
    job = {"spec": {"parallelism": spec.pop("parallelism", 4), "template": pod}}
    spec = {"schedule": "0 3 * * *", "timeZone": "Europe/Berlin", "jobTemplate": job} | spec
    return {"kind": "CronJob", "metadata": {"name": "nightly"}, "spec": spec}


def follows(name, **workload):
    return {"bufferPods": {"workload": {"name": name, **workload}}, "control": specs.NO_COOLDOWN}


NIGHTLY = manifest(follows("nightly", kind="CronJob", namespace="shop"))


@pytest.fixture
def simulate(tmp_path):
    def run(trace, *objects, flags=()):
        (tmp_path / "t.csv").write_text("name,created,deleted,cpu,memory,pool\n" + "".join(trace))
        common = ["--trace", tmp_path / "t.csv", "--node", "cpu=8,memory=32Gi", "-o", "json"]
        stdin = as_file(*objects)
        return offline("simulate", "-f", "-", *common, "--start", f"{START}Z", *flags, stdin=stdin)

    return run


def outcomes(result):
    assert result.exit_code == 0, result.stderr
    results = json.loads(result.stdout)["results"]
    return [(each["instantStartPercent"], each["extraNodeHours"]) for each in results[:-1]]


def test_a_cron_jobs_runs_start_at_once_and_cost_only_the_lead_time(simulate):
    assert outcomes(simulate(BASE + RUNS, NIGHTLY, cron_job())) == [
        (100, pytest.approx(2 * 2 * 10 / 60, abs=0.05))
    ]


@pytest.mark.parametrize(
    ("spec", "instant"), [({"suspend": True}, 0), ({"parallelism": 2}, 50), ({"timeZone": ""}, 0)]
)
def test_a_replay_follows_the_cron_jobs_manifest(simulate, spec, instant):
    assert outcomes(simulate(BASE + RUNS, NIGHTLY, cron_job(**spec)))[0][0] == instant


def reservation(start, **window):
    window = specs.window("reserved", start, "2h", bufferPods={"number": 4}, **window)
    return follows("web") | {"schedules": [window]}


@pytest.mark.parametrize("start", [START, "2030-01-01T00:50"])
def test_a_reservation_is_used_up_by_its_workloads_new_pods_alone(simulate, start):
    trace = rows("shop/web-7d9f8b6c4-bcdf", 2, deleted=DAY)
    trace += rows("shop/web-api-7d9f8b6c4-bcdf", 2, 3100, DAY)
    trace += rows("shop/web-7d9f8b6c4-ghjk", 4, HOUR, DAY)
    once, refilled = (reservation(start, refill=each) for each in (False, True))

    found = outcomes(simulate(trace, manifest(once, "a"), manifest(refilled, "b")))

    # The room that web-api takes is made again, and that which web takes is not.
    assert found[0][0] == found[1][0] >= 66
    assert found[1][1] - found[0][1] >= 1.8


def test_a_percentage_follows_the_pods_that_exist_in_their_pool(simulate):
    trace = rows("db-", 8, deleted=4 * HOUR, cpu=1, pool="general")
    trace += rows("db-1", 20, 60, 61, cpu=0, pool="general")
    trace += rows("web-", 2, deleted=4 * HOUR, pool="arm")
    trace += rows("web-1", 2, HOUR, 4 * HOUR, pool="arm")
    trace += rows("web-2", 4, 2 * HOUR, 4 * HOUR, pool="arm")
    rollout = follows("web", apiGroup="argoproj.io", kind="Rollout", percentage=100)

    result = simulate(trace, manifest(specs.with_pods(rollout, strategy="workload")))

    assert (outcomes(result)[0][0], result.stderr) == (100, "")


def test_configs_that_mean_one_workload_share_it(simulate):
    half = {"kind": "CronJob", "percentage": 50}
    configs = manifest(follows("nightly", **half), "a", namespace="shop")
    other = manifest(follows("nightly", **half), "b")
    result = simulate(BASE + RUNS, configs, other, cron_job(), flags=["--together"])
    assert outcomes(result)[0][0] == 100


def test_a_config_with_its_own_shape_and_size_does_without_its_workload(simulate):
    own = {"resources": {"requests": {"cpu": "4"}}}
    spec = specs.fixed(4, bufferPod=own, prePull={"fromWorkload": True})
    result = simulate(BASE + RUNS, manifest(specs.with_pods(spec, workload={"name": "gone"})))
    assert outcomes(result)[0][0] == 100
    assert "a replay leaves out bufferPods.workload" in result.stderr


@pytest.mark.parametrize(
    ("trace", "objects", "words"),
    [
        (RUNS, [NIGHTLY], "add the manifest of CronJob nightly with -f"),
        (RUNS, [NIGHTLY, cron_job(schedule="@every 1h")], "spec.schedule: The times of its runs"),
        (RUNS, [NIGHTLY, cron_job(parallelism="4")], "whole numbers of pods"),
        (RUNS, [NIGHTLY, cron_job(jobTemplate=None)], "needs a schedule, and a jobTemplate"),
        (rows("blog/nightly-", 1, 5), [NIGHTLY, cron_job()], "as shop/nightly-1 would be"),
        (rows("a/web-", 1, 5) + rows("b/web-", 1), [manifest(follows("web"))], "both a and b"),
        (rows("web-", 1, 5, cpu=9) + RUNS, [manifest(follows("web"))], "that fits --node"),
    ],
)
def test_a_workload_that_cannot_be_replayed_says_why(simulate, trace, objects, words):
    result = simulate(trace, *objects)
    assert (result.exit_code, words in result.stderr) == (1, True), result.stderr


NAMES = st.from_regex(r"[a-z]([a-z0-9.]{0,58}[a-z])?", fullmatch=True)
RANDOM = st.text("bcdfghjklmnpqrstvwxz2456789", min_size=5, max_size=5)


@given(NAMES, RANDOM, RANDOM)
def test_pods_are_known_by_the_names_that_kubernetes_generates(name, digest, suffix):
    def generated(owner):
        return f"{owner}-"[:58] + suffix

    own = [f"{name}-12", generated(name), generated(f"{name}-{digest * 2}")]
    others = [f"{name}-api-0", f"my-{name}-0", f"{name}-2-{digest}-{suffix}", name]
    trace = Trace([TracePod(1, 2, {}, name=f"shop/{each}") for each in own + others])
    (valid,) = validate_configs(as_read(manifest(follows(name)))).configs

    assert workload_of(valid, trace, []).pods == (0, 1, 2)
