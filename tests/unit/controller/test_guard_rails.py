"""The operator's caps on all configs, and what is done about a size that was a mistake."""

from asyncio import sleep

from tests.support import specs
from tests.support.api_server import api_error
from tests.support.virtual_cluster import on_virtual_cluster, until


async def add_in_order(cluster, *given):
    cluster.add_node(1000)
    configs = []
    for index, spec in enumerate(given):
        configs.append(cluster.add_config(spec, f"config-{9 - index}"))
        await sleep(2)
    return configs


def sizes(configs):
    return [len(config.pods) for config in configs]


@on_virtual_cluster
async def test_older_configs_are_served_first_and_the_cap_is_never_passed_at_start(cluster):
    configs = await add_in_order(cluster, *[specs.fixed(4)] * 4)

    await cluster.start_controller(max_placeholders=10)
    await sleep(30)

    assert (sizes(configs), cluster.count("create pods")) == ([4, 4, 2, 0], 10)
    assert [each.reason("Limited") for each in configs] == ["WithinCaps"] * 2 + ["OperatorCap"] * 2
    assert configs[3].condition("Effective")["status"] == "False"


@on_virtual_cluster
async def test_a_younger_config_gives_way_at_once_and_gets_back_what_is_freed(cluster):
    spec = specs.fixed(4, control={"scaleUpCooldown": 0})
    older, younger = configs = await add_in_order(cluster, spec, spec)
    await cluster.start_controller(max_requests=(("cpu", 8000),))
    await until(lambda: sizes(configs) == [4, 4], within=5)

    older.resize(7)
    await until(lambda: sizes(configs) == [7, 1], within=3)
    older.edit({"suspend": True})
    await until(lambda: sizes(configs) == [0, 4], within=3)
    assert younger.reason("Ready") in ("Filled", "WaitingForNodes")


@on_virtual_cluster
async def test_spare_nodes_are_capped_across_pools_and_configs(cluster):
    pools = [specs.pool(name, specs.absolute(2)) for name in "ab"]
    configs = await add_in_order(
        cluster,
        specs.anchors(nodePools=pools),
        specs.anchors(count=specs.absolute(2)),
        specs.fixed(3),
    )

    await cluster.start_controller(max_spare_nodes=3)
    await sleep(10)

    assert sizes(configs) == [3, 0, 3]


@on_virtual_cluster
async def test_a_namespace_that_is_not_allowed_loses_its_pods_and_gets_no_dry_run(cluster):
    config = await cluster.start(specs.fixed(2))
    allowed = cluster.add_config(specs.fixed(2), namespace="team-a")

    await cluster.start_controller(allowed_namespaces=("team-*",))
    await sleep(120)

    assert sizes([config, allowed]) == [0, 2]
    assert "--allowed-namespaces" in config.condition("Limited")["message"]
    assert {each.namespace for each in cluster.api.requests if each.verb == "dry-run"} == {"team-a"}


@on_virtual_cluster
async def test_the_kill_switch_removes_the_pods_of_invalid_configs_too(cluster):
    config = await cluster.start(specs.fixed(2))
    config.edit({"placeholderPod": {"priorityClassName": "typo"}})
    await until(lambda: config.condition("Stalled").get("status") == "True", within=1)
    assert "typo" in config.condition("Stalled")["message"]

    await cluster.start_controller(suspend_all=True)

    await until(lambda: config.reason("Ready") == "Suspended" and not config.pods, within=2)
    assert (config.condition("Ready")["status"], config.condition("Stalled")) == ("True", {})


@on_virtual_cluster
async def test_a_corrected_typo_keeps_the_pods_that_run_and_buys_no_node(cluster):
    config = await cluster.start(specs.fixed(10, control={"scaleUpCooldown": 0}), cpu=12)
    config.resize(200)
    await until(lambda: len(config.pods) == 200, within=5)

    config.resize(10)
    await until(lambda: len(config.pods) == config.running == 12, within=5)
    cluster.delete_pod(config.pods[0])
    await sleep(5)

    assert (len(config.pods), config.reason("Ready")) == (11, "Filled")
    assert config.status["summary"]["bufferPods"] == "11/11"
    await until(lambda: len(config.pods) == 10, within=600)


@on_virtual_cluster
async def test_namespaces_share_a_cap_and_take_what_comes_free_with_no_cooldown(cluster):
    (first,) = await add_in_order(cluster, specs.fixed(8))
    await cluster.start_controller(max_placeholders=8)
    await until(lambda: len(first.pods) == 8, within=5)

    late = cluster.add_config(specs.fixed(8), namespace="team")
    await until(lambda: sizes([first, late]) == [4, 4], within=5)
    late.edit({"suspend": True})
    await until(lambda: sizes([first, late]) == [8, 0], within=5)


@on_virtual_cluster
async def test_pods_that_a_quota_refuses_hold_no_share(cluster):
    manifest = {"metadata": {"name": "small", "namespace": "team"}, "spec": {"hard": {"cpu": "0"}}}
    quota = cluster.api.create("resourcequotas", manifest)["metadata"]["uid"]

    async def by_quota(request, serve):
        if request.namespace == "team" and cluster.api.objects("resourcequotas"):
            raise api_error(403, "exceeded quota: small")
        return serve()

    cluster.admit_with(by_quota)
    refused = cluster.add_config(specs.fixed(8), namespace="team")
    configs = [refused, *await add_in_order(cluster, specs.fixed(8))]
    await cluster.start_controller(max_placeholders=8)
    await until(lambda: sizes(configs) == [0, 8], within=10)

    cluster.api.delete("resourcequotas", quota)
    await until(lambda: sizes(configs) == [4, 4], within=35)
