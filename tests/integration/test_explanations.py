"""A buffer that does not fill, or gives no room, says why."""

import pytest

from tests.support import specs
from tests.support.cluster import pool
from tests.support.views import Role
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("operator")


async def test_a_typo_a_giant_and_a_full_pool_each_get_their_own_message(cluster, operator):
    await cluster.add_nodes(1, pool(cpu=4))
    await cluster.add_nodes(1, pool("small", cpu=2))
    await cluster.start_autoscaler(pool(cpu=4, min_size=1), pool("small", cpu=2, max_size=1))
    typo = await cluster.add_config(specs.fixed(2, nodeSelector={"node-pool": "genral"}), "typo")
    giant = await cluster.add_config(specs.fixed(2, {"cpu": "64"}), "giant")
    full = await cluster.add_config(specs.fixed(3, nodeSelector={"node-pool": "small"}), "full")

    declined = ("Ready", "AutoscalerDeclined")
    assert "didn't match" in await typo.says(
        *declined, "No node matches nodeSelector node-pool=genral"
    )
    assert "Insufficient cpu" in await giant.says(*declined, "64 cpu is larger than any node")
    assert "Raise the pool's maximum" in await full.says(*declined, "1 max node group size reached")
    await operator.reconciles_again(3)
    assert len(cluster.created) == 7
    assert await operator.get("/readyz") == (200, "ok\n")


async def test_silence_from_the_autoscaler_is_reported_and_karpenters_words_are_quoted(cluster):
    await cluster.add_nodes(1, pool(cpu=1))
    config = await cluster.add_config(specs.fixed(2, control={"reconcileInterval": 3600}))
    await config.has("Ready", "WaitingForNodes")

    await config.says("Ready", "NoAutoscalerResponse", "Insufficient cpu", timeout=120)

    (pending,) = (pod for pod in config.pods if not pod.node)
    await cluster.create(
        "v1",
        "Event",
        "nominated",
        involvedObject={"kind": "Pod", "namespace": pending.namespace, "uid": pending.uid},
        source={"component": "karpenter"},
        reason="Nominated",
        message="Pod should schedule on: nodeclaim/general-x",
    )
    await config.says("Ready", "WaitingForNodes", "nodeclaim/general-x")


async def test_a_class_at_minus_1000_is_below_the_cutoff(cluster):
    await cluster.add_nodes(1)
    await cluster.add_class("tutorial", -1000)
    config = await cluster.add_config(specs.fixed(1, priorityClassName="tutorial"))

    await config.says("Effective", "PriorityBelowCutoff", "value -1000")

    await config.edit({"placeholderPod": {"priorityClassName": None}})
    await config.has("Effective", "GivesRoom")


async def limit_range(cluster):
    limits = [{"type": "Container", "min": {"cpu": "2"}}]
    return await cluster.create("v1", "LimitRange", "minimum", spec={"limits": limits})


async def denying_policy(cluster):
    kind = ("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy")
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["pods"],
    }
    validation = {
        "expression": f"object.metadata.namespace != '{cluster.namespace}'",
        "message": "no pods on Fridays",
    }
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
    await cluster.create(*kind, "deny", cluster_wide=True, spec=spec)
    binding = {"policyName": "deny", "validationActions": ["Deny"]}
    return await cluster.create(
        kind[0], f"{kind[1]}Binding", "deny", cluster_wide=True, spec=binding
    )


@pytest.mark.parametrize(
    ("obstacle", "words"),
    [(limit_range, "minimum cpu usage"), (denying_policy, "no pods on Fridays")],
)
async def test_a_refusal_is_quoted_causes_no_hot_loop_and_heals(cluster, operator, obstacle, words):
    await cluster.add_nodes(1)
    created = await obstacle(cluster)

    async def is_in_force():
        flags = ("--image=app", "--dry-run=server", "--override-type=strategic")
        overrides = (
            '{"spec":{"containers":[{"name":"probe","resources":{"requests":{"cpu":"1"}}}]}}'
        )
        done = await cluster.kubectl(
            "run", "probe", *flags, f"--overrides={overrides}", check=False
        )
        return words in done.stderr

    await eventually(is_in_force)
    config = await cluster.add_config(specs.fixed(5))

    await config.says("Ready", "CreateRefused", words)

    def tries():
        return sum(write.resource == "pods" for write in cluster.writes(dry_runs=True))

    await eventually(lambda: tries() >= 5)
    assert await operator.metric("reconcile_total") < 15
    await cluster.delete(created)
    await config.filled(5)


async def test_scraps_on_five_nodes_are_no_room_for_a_pod(cluster):
    await cluster.add_nodes(5, pool(cpu=1))
    await cluster.deploy("web", 5, cpu="850m")
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=5)
    config = await cluster.add_config(specs.fixed(1, {"cpu": "200m"}))

    await config.says("Ready", "WaitingForNodes", "5 Insufficient cpu")

    statistics = (await config.status())["statistics"]
    assert (statistics["cpu"]["available"], statistics["roomForPods"]) == ("750m", 0)
    await config.edit({"placeholderPod": {"resources": {"requests": {"cpu": "75m"}}}})
    assert (await config.status())["statistics"]["roomForPods"] == 10


@pytest.mark.parametrize(
    "count", [specs.absolute(1), specs.percentage(100)], ids=["absolute", "percentage"]
)
async def test_a_bare_pod_on_a_spare_node_buys_no_node(cluster, operator, count):
    autoscaler = await cluster.start_autoscaler()
    await cluster.deploy("web", 1, cpu="12")
    await eventually(cluster.node_counts, equals=(1, 0))
    config = await cluster.add_config(
        specs.anchors(
            count=count, fill=False, control=specs.NO_COOLDOWN | {"reconcileInterval": 10}
        )
    )
    await config.filled(1)

    await cluster.add_pod("bare")

    await config.says("Effective", "SpareNodeShared", "/bare on")
    await operator.reconciles_again()
    assert (autoscaler.added, len(cluster.created)) == (2, 1)


async def test_a_hundred_small_buffer_pods_cause_three_nodes(cluster):
    autoscaler = await cluster.start_autoscaler(pool(cpu=8))
    config = await cluster.add_config(specs.fixed(100, {"cpu": "200m"}))

    await config.filled(100)

    assert autoscaler.added == len(cluster.nodes) == 3
