"""The release as it is deployed: from its image, by Helm, as two replicas with a Lease."""

import json

from bufferop import __version__
from tests.support import manual, specs
from tests.support.cluster import ROOT
from tests.support.real_nodes import LAST_RELEASE
from tests.support.tenant import SMALL, nodes_of, patiently, uids
from tests.support.views import Pod, Role

_CONTENTS = """
import importlib.metadata, json, os, pathlib, sys
from importlib.util import cache_from_source
sources = pathlib.Path(sys.prefix, "lib").rglob("*.py")
print(json.dumps({
    "uncompiled": [str(s) for s in sources if not os.path.exists(cache_from_source(s))],
    "installed": [f"{d.name}=={d.version}" for d in importlib.metadata.distributions()],
}))
"""


def images_of(pods):
    return {pod["spec"]["containers"][0]["image"] for pod in pods}


async def test_two_replicas_of_the_released_image_are_ready(real_nodes):
    pods = await real_nodes.operator_pods()

    states = [each for pod in pods for each in pod["status"]["containerStatuses"]]
    assert [(each["ready"], each["restartCount"]) for each in states] == [(True, 0)] * 2
    (image,) = images_of(pods)
    assert image.startswith(f"{real_nodes.repository}:{__version__}@sha256:")
    assert f"image: {image}\n" in (ROOT / "dist/install.yaml").read_text()


async def test_the_image_has_bytecode_and_only_pinned_dependencies(real_nodes):
    leader = await patiently(real_nodes.leader)
    container = leader["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
    runc = "runc --root /run/containerd/runc/k8s.io"

    found = await real_nodes.machine(leader["spec"]["nodeName"]).run(
        f"{runc} exec {container} /opt/bufferop/bin/python -c '{_CONTENTS}' </dev/null"
    )

    contents = json.loads(found)
    pins = {line.split(" ")[0] for line in (ROOT / "constraints.txt").read_text().splitlines()}
    installed = {each.lower().replace("_", "-") for each in contents["installed"]}
    assert (contents["uncompiled"], installed - pins) == ([], {f"bufferop=={__version__}"})


async def test_the_standby_refills_the_buffer_when_the_leaders_machine_loses_power(
    tenant, real_nodes
):
    await real_nodes.place_operator("node-1", "node-2")
    lost = (await patiently(real_nodes.leader))["spec"]["nodeName"]
    left = real_nodes.other_than(lost)
    await real_nodes.kubectl("cordon", left)
    config = await tenant.add_config(specs.fixed(3, SMALL))
    assert nodes_of(await tenant.filled(config, 3)) == {lost}
    await real_nodes.kubectl("uncordon", left)

    await real_nodes.machine(lost).power_off()
    try:

        async def nodes_with_placeholders():
            return nodes_of(await tenant.pods())

        await patiently(nodes_with_placeholders, equals={left})
        await tenant.filled(config, 3)
        assert nodes_of([await real_nodes.leader()]) == {left}
    finally:
        await real_nodes.machine(lost).power_on()
        await real_nodes.kubectl("wait", "--for=condition=Ready", "--timeout=5m", f"node/{lost}")

    await tenant.filled(config, 3)
    assert len(tenant.ever(Role.BUFFER)) == 6


async def test_an_upgrade_from_the_last_release_replaces_no_placeholder(tenant, real_nodes):
    await real_nodes.helm("uninstall", "bufferop")
    await real_nodes.kubectl("delete", "crd", "--all")
    try:
        await real_nodes.install_last_release()
        assert images_of(await real_nodes.operator_pods()) == {
            f"{real_nodes.repository}:{LAST_RELEASE}"
        }
        config = await tenant.add_config(specs.fixed(2, SMALL) | {"nodeBuffer": {"hold": True}})
        before = await tenant.filled(config, 4)
    finally:
        await real_nodes.install_release()

    # Only a new leader that has planned can report an edit.
    await patiently(real_nodes.leader)
    await tenant.patch(config, {"spec": {"control": {"reconcileInterval": 31}}})
    assert uids(await tenant.filled(config, 4)) == uids(before) == set(tenant.history)


async def test_the_manuals_example_holds_room_in_which_real_containers_start(tenant, real_nodes):
    # The operator's own pods make a node busy, so they share one.
    await real_nodes.place_operator("node-1", "node-1")
    spec = manual.first_spec(ROOT / "docs/start/how-it-works.md")
    await real_nodes.kubectl("cordon", "node-2")
    config = await tenant.add_config(spec)
    await patiently(tenant.phases, equals=["Pending"] + ["Running"] * 4)
    await real_nodes.kubectl("uncordon", "node-2")  # As when an autoscaler adds it.
    held = [Pod.of(pod) for pod in await tenant.filled(config, 5)]
    assert {(pod.role, pod.node) for pod in held} == {
        (Role.BUFFER, "node-1"),
        (Role.ANCHOR, "node-2"),
    }

    await tenant.deploy(6, spec["placeholderPod"]["resources"]["requests"])

    assert nodes_of(await tenant.runs(6)) == {"node-1", "node-2"}
    await tenant.reports(config, "Ready", "WaitingForNodes")
