import pytest

from bufferop.api.status import Status
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.memory import Memory
from bufferop.planning.policy import Policy
from tests.support import records, specs
from tests.support.records import config

TOP = {"nodeSelector": {"tier": "top", "zone": "a"}, "tolerations": [{"key": "top"}]}
PREFIX = "buffer.tke.cloud.tencent.com"


def templates(spec, policy=None):
    parsed = config(spec)
    assert parsed.errors == ()
    memory = Memory(parsed, Status(), Snapshot(), policy or Policy()).refreshed(records.EPOCH)
    return [group.template for group in memory.groups.values()]


def test_the_hashes_of_a_plain_config_never_change():
    """If this fails, the change would roll every placeholder of every user."""
    spec = specs.fixed(1) | {"nodeBuffer": {"count": specs.absolute(1), "hold": True}}
    assert [each.hash for each in templates(spec)] == [
        "746980f38d4282cc",
        "1b4e57c57cf8c006",
        "498ad169bbcff4b3",
    ]


def test_a_buffer_pod_is_owned_evictable_and_asks_for_nothing_more():
    (template,) = templates(specs.fixed(1))
    pod = template.render("name")

    assert pod["metadata"]["labels"] == {
        f"{PREFIX}/placeholder": "true",
        f"{PREFIX}/placeholder-type": "buffer-pod",
        f"{PREFIX}/config": "buffer",
    }
    assert (
        pod["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "true"
    )
    (owner,) = pod["metadata"]["ownerReferences"]
    assert (owner["uid"], owner["controller"]) == ("uid-buffer", True)
    assert pod["spec"]["terminationGracePeriodSeconds"] == 0
    assert pod["spec"]["automountServiceAccountToken"] is False
    assert pod["spec"].keys().isdisjoint({"affinity", "tolerations", "topologySpreadConstraints"})


def test_buffer_pods_inherit_the_top_level_placement_only_without_buffer_pod():
    (inherits,) = templates(specs.fixed(1, **TOP))
    (drops,) = templates(specs.fixed(1, **TOP, priorityClassName="mine", bufferPod={}))

    assert TOP.items() <= inherits.spec.items()
    assert drops.spec.keys().isdisjoint(TOP)
    assert (drops.priority_class, drops.requests) == ("mine", inherits.requests)


def test_a_pools_selector_and_tolerations_go_on_top_of_the_anchors():
    pool = specs.pool("gpu", specs.absolute(1), tolerations=[{"key": "gpu"}])
    pool["nodeSelector"] = {"tier": "gpu"}
    _, anchor = templates(specs.fixed(0, **TOP) | {"nodeBuffer": {"nodePools": [pool]}})

    assert anchor.spec["nodeSelector"] == {"tier": "gpu", "zone": "a"}
    assert anchor.spec["tolerations"] == [{"key": "top"}, {"key": "gpu"}]
    assert anchor.requests == {"cpu": 0, "memory": 0}
    assert anchor.priority_class == "buffer-priority-anchor"
    assert anchor.metadata["labels"][f"{PREFIX}/pool"] == "gpu"


def test_an_empty_value_under_node_anchor_is_a_value():
    own = {"nodeSelector": {}, "tolerations": [], "resources": {"requests": {"cpu": "10m"}}}
    _, anchor = templates(specs.anchors(hold=True, pod={**TOP, "nodeAnchor": own}))

    assert anchor.spec.keys().isdisjoint(TOP)
    assert anchor.requests == {"cpu": 10, "memory": 0}


def test_a_gpu_request_gets_the_limit_that_kubernetes_demands():
    (template,) = templates(specs.fixed(1, {"cpu": 1, "nvidia.com/gpu": 2}))
    assert template.spec["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": "2"}


def test_a_spread_constraint_with_no_selector_counts_the_configs_buffer_pods():
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    (template,) = templates(specs.fixed(1, bufferPod={"topologySpreadConstraints": [spread]}))
    (rendered,) = template.spec["topologySpreadConstraints"]
    assert rendered["labelSelector"]["matchLabels"].items() < template.metadata["labels"].items()


@pytest.mark.parametrize(
    "change",
    [
        {"labels": {"team": "a"}},
        {"annotations": {"note": "any text: {at: all}"}},
        {"imagePullSecrets": [{"name": "registry"}]},
        {"schedulerName": "other"},
        {"runtimeClassName": "vm"},
        {"image": "mirror/pause:1"},
    ],
)
def test_what_is_rendered_changes_the_hash(change):
    assert templates(specs.fixed(1, **change))[0].hash != templates(specs.fixed(1))[0].hash


def test_sizes_and_cooldowns_do_not_change_the_hash():
    assert templates(specs.auto(50, number=9))[0].hash == templates(specs.fixed(1))[0].hash


def test_the_operators_image_serves_configs_that_name_none():
    policy = Policy(placeholder_image="mirror/pause:2")
    assert templates(specs.fixed(1), policy)[0].image == "mirror/pause:2"
    assert templates(specs.fixed(1, image="own:1"), policy)[0].image == "own:1"
