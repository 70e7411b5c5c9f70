"""Replays of configs that name a workload, and of room that is used up."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bufferop.api.sizing import WorkloadReference
from bufferop.cli.commands.simulate.layout import layout_of
from bufferop.cli.commands.simulate.workloads import workload_of
from bufferop.simulation.trace import Trace, TracePod
from tests.support import specs
from tests.support.commands import as_file, as_read, manifest, offline

HOUR, DAY = 3600, 86400
START = "2030-01-01T00:00"


def rows(name, count, created="", deleted="", cpu=4, pool=""):
    """The name ends with a digit that both an ordinal and a random suffix may have."""
    return [f"{name}{n},{created},{deleted},{cpu},1Gi,{pool}\n" for n in "2456789"[:count]]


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
    ("spec", "instant", "note"),
    [
        ({"parallelism": 2}, 50, "Taken for CronJob nightly, by their names: 8 pods."),
        ({"suspend": True}, 0, "CronJob nightly is suspended"),
        ({"timeZone": ""}, 0, "No pod of CronJob nightly was created as a run was due."),
    ],
)
def test_a_replay_follows_the_cron_jobs_manifest(simulate, spec, instant, note):
    result = simulate(BASE + RUNS, NIGHTLY, cron_job(**spec))
    assert outcomes(result)[0][0] == instant
    assert json.loads(result.stdout)["notes"][-1].startswith(note)


@pytest.mark.parametrize("cap", [{"max": 2}, {"limits": {"cpu": "8"}}])
def test_the_caps_cut_a_cron_jobs_room(simulate, cap):
    spec = specs.with_pods(NIGHTLY["spec"], **cap)
    assert outcomes(simulate(BASE + RUNS, manifest(spec), cron_job()))[0][0] == 50


def test_a_budget_that_buys_no_run_adds_nothing(simulate):
    spec = NIGHTLY["spec"] | {"pricing": {"perHour": {"cpu": 0.05}, "monthlyBudget": 0.1}}
    result = simulate(BASE + RUNS, manifest(spec), cron_job())
    assert outcomes(result) == [(0, 0)]
    assert "-0.0" not in result.stdout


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
    trace = rows("db-", 2, deleted=4 * HOUR, pool="general")
    trace += rows("db-1", 7, 60, 61, cpu=0, pool="general")
    trace += rows("web-", 2, deleted=4 * HOUR, pool="arm")
    trace += rows("web-1", 2, HOUR, 4 * HOUR, pool="arm")
    trace += rows("web-2", 4, 2 * HOUR, 4 * HOUR, pool="arm")
    rollout = follows("web", apiGroup="argoproj.io", kind="Rollout", percentage=100)

    result = simulate(trace, manifest(specs.with_pods(rollout, strategy="workload")))

    assert (outcomes(result)[0][0], result.stderr) == (100, "")


@pytest.mark.parametrize(("selector", "instant"), [({}, 80), ({"pool": "spot"}, 20)])
def test_a_workload_in_several_pools_gets_room_in_its_main_one(simulate, selector, instant):
    trace = rows("db-", 2, deleted=DAY, pool="general") + rows("db-1", 2, deleted=DAY, pool="spot")
    for hour, pool, count in ((1, "general", 2), (2, "general", 2), (3, "spot", 1)):
        trace += rows(f"web-{hour}", count, hour * HOUR, DAY, pool=pool)
    spec = specs.with_pods(follows("web"), number=2)

    result = simulate(trace, manifest(spec | {"placeholderPod": {"nodeSelector": selector}}))

    assert outcomes(result)[0][0] == instant
    assert ("several pools, so a replay puts them in general" in result.stderr) == (not selector)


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
    assert "the trace has no pod of it" in result.stderr


@pytest.mark.parametrize(
    ("trace", "objects", "words"),
    [
        (RUNS, [NIGHTLY], "add the manifest of CronJob nightly with -f"),
        (RUNS, [NIGHTLY, cron_job(schedule="@every 1h")], "The times of its runs cannot be told"),
        (RUNS, [NIGHTLY, cron_job(parallelism="4")], "whole numbers of pods"),
        (RUNS, [NIGHTLY, cron_job(parallelism=-4)], "whole numbers of pods"),
        (RUNS, [NIGHTLY, cron_job(timeZone="Europe/Berln")], "a zone such as Europe/Berlin"),
        (RUNS, [NIGHTLY, cron_job(jobTemplate=None)], "needs a schedule, and a jobTemplate"),
        (rows("blog/nightly-", 1, 5), [NIGHTLY, cron_job()], "no pod of it in the namespace shop"),
        (rows("a/web-", 1, 5) + rows("b/web-", 1), [manifest(follows("web"))], "both a and b"),
        (
            rows("web-", 1, 5, cpu=9) + RUNS,
            [manifest(follows("web"))],
            "a --node that all pods fit",
        ),
    ],
)
def test_a_workload_that_cannot_be_replayed_says_why(simulate, trace, objects, words):
    result = simulate(trace, *objects)
    assert (result.exit_code, words in result.stderr) == (1, True), result.stderr


def generated(owner, suffix="x2k4p"):
    return f"{owner}-"[:58] + suffix


def pods_of(kind, name, names):
    trace = Trace([TracePod(1, 2, {}, name=f"shop/{each}") for each in names])
    layout = layout_of(trace, {"": {"cpu": "1"}}, 1)
    group = {"apiGroup": "argoproj.io"} if kind == "Rollout" else {}
    job = cron_job() | {"metadata": {"name": name}}
    documents = as_read(manifest(follows(name, kind=kind, **group)), job).documents
    reference = WorkloadReference.model_validate({"name": name, "kind": kind, **group})
    return [names[each] for each in workload_of(documents[0], reference, layout, documents).pods]


OWNERS = {
    "Deployment": ["web-7d9f8b6c4"],
    "ReplicaSet": ["web"],
    "Rollout": ["web-7d9f8b6c4", "web"],
    "CronJob": ["web-31557720", "web-31557720-3"],
    "StatefulSet": [],
}


@pytest.mark.parametrize("kind", OWNERS)
def test_the_pods_of_other_kinds_and_of_neighbours_are_not_its_own(kind):
    neighbours = ["web-pgsql", "web-api-7d9f8b6c4", "web-2-7d9f8b6c4", "my-web-7d9f8b6c4"]
    owners = {*neighbours, *(each for some in OWNERS.values() for each in some)}
    found = pods_of(kind, "web", ["web-12", "web-api-0", "web", *map(generated, owners)])
    assert set(found) == {"web-12", *map(generated, OWNERS[kind])}


@given(st.from_regex(r"[a-z]([a-z0-9.]{0,60}[a-z])?", fullmatch=True), st.integers(0, 2**32 - 1))
def test_a_deployments_pods_are_found_however_long_its_name(name, number):
    digest = "".join("bcdfghjklmnpqrstvwxz2456789"[ord(digit) % 27] for digit in str(number))
    own = generated(f"{name}-{digest}")
    assert pods_of("Deployment", name, [own, generated(f"0{name}-{digest}")]) == [own]
