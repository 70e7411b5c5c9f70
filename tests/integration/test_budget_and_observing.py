"""pricing.monthlyBudget and observeOnly, with the real API server and scheduler."""

import pytest

from bufferop.kube.errors import ApiError
from tests.support import specs
from tests.support.cluster import pool
from tests.support.views import Role
from tests.support.virtual_pods import POOL, install_stand_in_crd, owned, virtual
from tests.support.waiting import eventually


async def test_admission_refuses_a_budget_with_no_prices(cluster):
    with pytest.raises(ApiError, match="perHour"):
        await cluster.add_config(specs.fixed(1) | {"pricing": {"monthlyBudget": 5}})


async def test_an_observer_judges_a_real_wait_and_then_goes_live(cluster, operator):
    await cluster.add_nodes(1, pool(cpu=2))
    await cluster.deploy("first", 2)
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=2)
    pricing = {"perHour": {"cpu": 1}, "monthlyBudget": 5000}
    control = {"reconcileInterval": 10}
    spec = specs.fixed(2, control=control) | {"observeOnly": True, "pricing": pricing}
    config = await cluster.add_config(spec)
    await config.has("Ready", "Observing")

    await cluster.deploy("second", 2)
    await eventually(lambda: sum(pod.unschedulable for pod in cluster.all_pods), equals=2)
    await cluster.add_nodes(2, pool(cpu=2))

    async def shares():
        observed = (await config.status())["observed"]
        return observed.get("instantPercent"), observed.get("actualInstantPercent")

    await eventually(shares, equals=(100, 0))
    assert not config.pods
    await config.edit({"observeOnly": False})
    await config.filled(2)


@pytest.mark.parametrize("edit", [{"observeOnly": True}, {"pricing": {"monthlyBudget": 0}}])
async def test_a_capacity_buffer_goes_too(cluster, edit):
    await install_stand_in_crd(cluster)
    await cluster.start_operator()
    await cluster.start_autoscaler(POOL)
    config = await cluster.add_config(virtual(2) | {"pricing": {"perHour": {"cpu": 1}}})
    await eventually(lambda: owned(cluster, "CapacityBuffer"))

    await config.edit(edit)

    await eventually(lambda: owned(cluster, "CapacityBuffer"), equals=[])
