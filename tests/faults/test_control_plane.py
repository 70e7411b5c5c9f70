"""The control plane, and what is stored in it, changing under the operator."""

import asyncio
import json

from bufferop.sandbox import objects
from tests.support import specs
from tests.support.cluster import ROOT, Config, run_program
from tests.support.waiting import eventually


async def test_a_restarted_api_server(own_rig):
    rig, plane = own_rig, own_rig.cluster.plane
    await rig.start()
    # Not through the proxy, so that it meets the refused connections itself.
    await rig.operator.stop()
    operator = await rig.cluster.start_operator()

    plane.processes["kube-apiserver"].kill()
    await eventually(lambda: len(operator.logged("watch interrupted")) >= 8)
    assert [await operator.get(path) for path in ("/healthz", "/readyz")] == [(200, "ok\n")] * 2
    await plane.start_api_server()
    await rig.cluster.watching()

    await rig.recovers_and_still_works()


async def compact(rig):
    plane = rig.cluster.plane
    await rig.cluster.add_nodes(2)
    etcdctl = (plane.programs / "etcdctl", f"--endpoints={plane.etcd}")
    status = await run_program(*etcdctl, "endpoint", "status", "--write-out=json", env={})
    revision = json.loads(status.stdout)[0]["Status"]["header"]["revision"]
    await run_program(*etcdctl, "compact", str(revision), env={})


async def test_a_compacted_etcd_and_an_expired_continue_token(uncached_rig):
    rig = uncached_rig
    await rig.start()

    async def compact_first(request):
        await compact(rig)
        return await rig.proxy.forward(request)

    rig.proxy.silence_watches("watch pods")
    await rig.lose_a_pod()
    await compact(rig)
    rig.proxy.page_size = "2"
    rig.proxy.inject("list pods", rig.proxy.forward)
    rig.proxy.inject("list pods", compact_first)
    rig.proxy.drop_watches("watch pods")

    await rig.recovers_and_still_works()
    assert rig.proxy.statuses["list pods", 410] == 1


async def test_the_crd_deleted_and_restored(own_rig):
    rig = own_rig
    await rig.start()

    await rig.cluster.kubectl("delete", "-k", ROOT / "crd")
    await eventually(lambda: rig.proxy.statuses["list bufferconfigs", 404])
    assert await rig.operator.get("/healthz") == (200, "ok\n")
    assert await rig.operator.metric("placeholder_pods_current") is None
    await rig.cluster.kubectl("apply", "-k", ROOT / "crd")
    await eventually(lambda: rig.cluster.kubectl("get", "bufcfg"))
    await rig.add_config()

    await rig.recovers_and_still_works()


async def test_a_config_recreated_under_its_old_name_inherits_nothing(rig, cluster):
    await rig.start()
    old = rig.config

    orphans = {pod.uid for pod in old.pods}
    await rig.config.edit({"control": {"scaleDownCooldown": 3600}})
    await rig.config.status()

    rig.proxy.silence_watches("watch bufferconfigs")
    held = asyncio.Event()

    async def after_the_new_config(request):
        await held.wait()
        return await rig.proxy.forward(request)

    rig.proxy.inject("patch bufferconfigs", after_the_new_config, times=float("inf"))
    await cluster.kubectl("delete", "bufcfg/buffer", "--cascade=orphan")
    rig.size = 2
    await rig.add_config()
    held.set()
    await eventually(lambda: rig.proxy.statuses["get bufferconfigs", 200])
    assert "conditions" not in (await cluster.get(rig.config.path))["status"]

    async def creates_once_they_stop():
        """The proxy sees that reply before the operator does, so a batch may be under way."""
        before = rig.proxy.calls["post pods"]
        await asyncio.sleep(1)
        return rig.proxy.calls["post pods"] == before and before

    creates = await eventually(creates_once_they_stop, timeout=4)
    await eventually(lambda: old.pods, equals=[])
    await cluster.add_nodes(1)
    await rig.operator.reconciles_again()
    assert rig.proxy.calls["post pods"] == creates, "it does not fight the garbage collector"
    rig.proxy.drop_watches()

    await rig.recovers_and_still_works()
    assert orphans <= {pod.uid for pod in cluster.all_pods}


async def test_a_terminating_namespace(rig, cluster):
    await rig.start()
    await cluster.add_namespace(doomed := f"{cluster.namespace}-doomed")
    manifest = {key: rig.config.manifest[key] for key in ("apiVersion", "kind")}
    manifest |= {"metadata": {"name": "doomed", "namespace": doomed}, "spec": specs.fixed(10)}
    config = Config(cluster, await objects.create(cluster.client, manifest))
    victim, *_ = await config.filled(10)

    await cluster.client.request("DELETE", f"/api/v1/namespaces/{doomed}")
    await cluster.delete_pod(victim)

    await cluster.kubectl("wait", "--for=delete", f"namespace/{doomed}", "--timeout=120s")
    assert 0 < rig.proxy.statuses["post pods", 403] < 25, "it tried, and backed off"
    await rig.recovers_and_still_works()
