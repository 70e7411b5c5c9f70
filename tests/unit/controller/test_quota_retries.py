"""Quota is kept for a refused pod until its controller tries again."""

from asyncio import sleep

import pytest

from tests.support import specs
from tests.support.virtual_cluster import NAMESPACE, START, on_virtual_cluster, until


@pytest.mark.parametrize(
    ("kind", "failures", "kept", "free"),
    [
        ("StatefulSet", 3, 80, 150),
        ("StatefulSet", 16, 170, 250),
        ("StatefulSet", 5000, 1010, 1100),
        ("Job", 16, 80, 150),
    ],
)
@on_virtual_cluster
async def test_quota_is_kept_through_the_controllers_back_off(cluster, kind, failures, kept, free):
    quota = {"metadata": {"name": "team", "namespace": NAMESPACE}, "spec": {"hard": {"cpu": "1"}}}
    cluster.api.create("resourcequotas", quota)
    event = {
        "metadata": {"name": "db.1", "namespace": NAMESPACE},
        "involvedObject": {"kind": kind, "name": "db", "uid": "db"},
        "reason": "FailedCreate",
        "message": "exceeded quota: team, requested: cpu=1, used: cpu=1, limited: cpu=1",
        "count": failures,
        "lastTimestamp": START.isoformat(),
    }
    cluster.api.create("events", event)
    cluster.add_node()
    config = cluster.add_config(specs.fixed(0, {"cpu": "1"}, control=specs.NO_COOLDOWN))
    await cluster.start_controller()
    await sleep(5)

    config.resize(1)

    await sleep(kept - 5)
    assert config.pods == []
    await until(lambda: config.pods, within=free - kept)
