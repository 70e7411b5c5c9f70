"""Configs that cannot be carried out."""

from tests.support import specs
from tests.support.waiting import eventually


async def test_a_config_that_turns_invalid_keeps_its_pods_and_disturbs_no_other(cluster, operator):
    await cluster.add_nodes(1)
    broken = await cluster.add_config(specs.fixed(2, control=specs.NO_COOLDOWN), "broken")
    pods = await broken.filled(2)

    await broken.edit(
        {"bufferPods": {"number": 0}, "placeholderPod": {"nodeSelector": {"a b": "c"}}}
    )

    message = (await broken.has("Valid", "InvalidSpec"))["message"]
    assert message.startswith("spec.placeholderPod.nodeSelector.a b: 'a b' is not a key;")
    await broken.has("Ready", "Invalid")
    await (await cluster.add_config(specs.fixed(1), "sound")).filled(1)
    assert await broken.filled(2) == pods

    await broken.edit({"placeholderPod": {"nodeSelector": None}})
    await broken.filled(0)


async def test_a_missing_class_heals_when_it_is_created(cluster, operator):
    await cluster.add_nodes(1)
    spec = specs.fixed(1, priorityClassName="later", control={"reconcileInterval": 3600})
    config = await cluster.add_config(spec)
    assert "later" in (await config.has("Valid", "PriorityClassMissing"))["message"]

    await cluster.add_class("later", -5)

    await config.filled(1)


async def test_a_class_that_would_shield_or_evict_is_refused(cluster, operator):
    await cluster.add_class("zero", 0)
    config = await cluster.add_config(specs.fixed(1, priorityClassName="zero"))
    await config.has("Valid", "PriorityTooHigh")

    await cluster.add_class("cluster-default", -10, globalDefault=True)
    await operator.reconciles_again()
    await config.edit({"placeholderPod": {"priorityClassName": None}})

    assert "below -10" in (await config.has("Valid", "PriorityTooHigh"))["message"]
    assert cluster.created == []


async def test_a_quota_gives_the_servers_words_no_hot_loop_and_heals(cluster, operator):
    await cluster.add_nodes(1)
    quota = await cluster.add_quota("few", {"pods": "3"})
    config = await cluster.add_config(specs.fixed(10))

    assert "exceeded quota: few" in (await config.has("Ready", "CreateRefused"))["message"]

    def refused():
        return [write for write in cluster.writes() if write.code == 403]

    # The third batch, of 4, is refused. Every retry after that is a single pod.
    await eventually(lambda: len(refused()) >= 7)
    # Each change of a pod adds a reconcile or two, and a hot loop would add hundreds.
    assert await operator.metric("reconcile_total") < 60
    assert await operator.metric("reconcile_errors_total") >= 3
    await cluster.delete(quota)
    await config.filled(10)


async def test_an_image_outside_the_allowed_ones_is_refused(cluster):
    await cluster.start_operator("--allowed-images=example.com/pause:*, example.com/sleep:1")
    await cluster.add_nodes(1)
    await (await cluster.add_config(specs.fixed(1), "default")).filled(1)
    config = await cluster.add_config(specs.fixed(1, image="example.com/miner:1"))
    assert "example.com/miner:1" in (await config.has("Valid", "ImageNotAllowed"))["message"]
    assert config.pods == []

    await config.edit({"placeholderPod": {"image": "example.com/pause:2"}})

    await config.filled(1)
