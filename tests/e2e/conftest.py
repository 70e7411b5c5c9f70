"""The cluster under test: BUFFEROP_TEST_KUBECONFIG's, with bufferop deployed, or the sandbox.

Tests that ask for `real_nodes` fill disks, cut power and reinstall the operator. They are selected
only on the cluster that `hack/e2e` has made for that.
"""

import os
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from bufferop.kube.client import connect
from bufferop.kube.credentials import find_credentials
from bufferop.sandbox.binaries import NEWEST
from tests.support.cluster import Cluster
from tests.support.real_nodes import VARIABLE, RealNodes
from tests.support.tenant import NO_IMAGE, Tenant


def pytest_collection_modifyitems(config, items):
    if VARIABLE not in os.environ:
        config.hook.pytest_deselected(items=[each for each in items if _needs_real_nodes(each)])
        items[:] = [each for each in items if not _needs_real_nodes(each)]


def _needs_real_nodes(item):
    return "real_nodes" in item.fixturenames


@pytest.fixture
def real_nodes():
    return RealNodes.from_json(os.environ[VARIABLE])


@pytest.fixture(scope="module")
async def client(sandboxes, tmp_path_factory):
    async with AsyncExitStack() as stack:
        if (named := os.environ.get("BUFFEROP_TEST_KUBECONFIG")) is not None:
            kubeconfig = Path(named)
        else:
            cluster = Cluster(await sandboxes(NEWEST), tmp_path_factory.mktemp("e2e"))
            await stack.enter_async_context(cluster)
            cluster.kubelet.images.missing.add(NO_IMAGE)
            await cluster.add_nodes(2)
            await cluster.start_operator()
            kubeconfig = cluster.plane.kubeconfig
        yield await stack.enter_async_context(connect(find_credentials(kubeconfig), "e2e"))


@pytest.fixture
async def tenant(client):
    async with Tenant(client) as tenant:
        yield tenant
