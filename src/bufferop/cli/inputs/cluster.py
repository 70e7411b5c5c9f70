"""Filling the operator's own cache with one list of each kind, for a command."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Any

from bufferop.api import names
from bufferop.api.config import read_status
from bufferop.cache.cluster_cache import ClusterCache, server_version
from bufferop.cache.configs import StoredConfig
from bufferop.cache.state import ClusterState, Installed
from bufferop.cache.visibility import Visibility
from bufferop.cli.inputs.connection import Forbidden, list_once
from bufferop.cli.inputs.operator_flags import deployed_flags, policy_of
from bufferop.cli.inputs.workloads import Workloads
from bufferop.cluster.snapshot import Snapshot
from bufferop.kube.client import Client
from bufferop.kube.errors import has_status
from bufferop.planning.policy import Policy
from bufferop.runtime.informer import Informer
from bufferop.runtime.watchdog import Watchdog

_CLUSTER_SCOPED = ("nodes", "priorityclasses", "deviceclasses", "nodepools")


@dataclass(frozen=True)
class Reader:
    client: Client
    cache: ClusterCache
    policy: Policy
    has_crd: bool
    deployed: dict[str, str] | None
    """The flags of the operator's Deployment, or None if that may not be read."""
    workloads: Workloads
    visibility: Visibility = field(default_factory=Visibility)
    _read: dict[StoredConfig, Installed] = field(default_factory=dict)

    def require(self, *resources: str, namespace: str | None = None) -> None:
        """Raise Forbidden unless they were read, in that namespace or else across the cluster."""
        for right in self.visibility.lacks(*resources, namespace=namespace):
            if namespace:
                roles = f"admin, or view and {names.NAMESPACE_READER_ROLE}"
                raise Forbidden(right, f"Have a RoleBinding there give you {roles}")
            if set(resources) <= set(_CLUSTER_SCOPED):
                raise Forbidden(right, f"Have a ClusterRoleBinding give you {names.READER_ROLE}")
            raise Forbidden(right, "Name a namespace with -n")

    def state(self) -> ClusterState:
        stored = [each for each in self._records(names.PLURAL) if not each.terminating]
        for gone in self._read.keys() - stored:
            del self._read[gone]
        for new in stored - self._read.keys():
            self._read[new] = Installed(new.read(), read_status(new.status))
        return ClusterState(
            self.cache.snapshot,
            {(each.namespace, each.name): self._read[each] for each in stored},
            self._records("pods"),
            self.policy,
            self.has_crd,
            backend_problem=self.cache.capacity_buffers_problem,
            visibility=self.visibility,
        )

    def _records(self, resource: str) -> Collection[Any]:
        informers = self.cache.informers
        if resource in informers:
            return informers[resource].store.values()
        stores = (
            informers[f"{each}/{resource}"].store for each in self.visibility.hidden[resource]
        )
        return [record for store in stores for record in store.values()]


async def read_cluster(
    client: Client,
    flags: dict[str, Any],
    needed: Collection[str] | None = None,
    namespaces: Collection[str] = (),
) -> Reader:
    """`flags` are fields of the policy that stand in for the deployed operator's.

    With `needed`, any other resource that may not be listed across the cluster is read in those of
    the `namespaces` where it may, and is taken to be empty elsewhere.
    """
    cache = ClusterCache(client, Snapshot(await server_version(client)), Watchdog())
    has_crd, forbidden, hidden = True, [], dict[str, list[str]]()
    for name, informer in list(cache.informers.items()):
        if (found := await _try_to_list(name, informer)) is not None:
            has_crd &= found
            continue
        hidden[name] = []
        if not informer.optional:
            forbidden.append(name)
            del cache.informers[name]
        for namespace in () if name in _CLUSTER_SCOPED else sorted(namespaces):
            if (found := await _try_to_list(name, own := informer.within(namespace))) is not None:
                has_crd &= found
                hidden[name].append(namespace)
                cache.informers.pop(name, None)
                cache.informers[f"{namespace}/{name}"], informer.unavailable = own, own.unavailable
    visibility = Visibility(hidden, forbidden)
    for right in visibility.lacks(*(forbidden if needed is None else sorted(needed, reverse=True))):
        raise Forbidden(right)
    deployed = await deployed_flags(client, by_name="deployments" in forbidden)
    policy = replace(policy_of(deployed or {}), **flags)
    workloads = Workloads(client, cache.snapshot)
    return Reader(client, cache, policy, has_crd, deployed, workloads, visibility)


async def _try_to_list(name: str, informer: Informer[Any]) -> bool | None:
    """As `list_once`, or None if that is forbidden."""
    try:
        found = await list_once(name, informer)
    except Forbidden:
        return None
    error = informer.unavailable
    return None if error and has_status(error, HTTPStatus.FORBIDDEN) else found
