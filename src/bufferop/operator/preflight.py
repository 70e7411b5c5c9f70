"""Checks at start-up, so that a mistake in the installation gives one line and not a retry loop."""

import asyncio
from http import HTTPStatus

import msgspec

from bufferop.api import install, names
from bufferop.api.install import Permission
from bufferop.cache.cluster_cache import server_version
from bufferop.kube.client import Client
from bufferop.kube.errors import KubeError, has_status
from bufferop.operator.settings import Settings, StartupError
from bufferop.runtime.backoff import Backoff
from bufferop.runtime.clock import monotonic
from bufferop.runtime.lease import Lease

# Rides out a connection that drops, without keeping someone with a wrong address waiting.
_RETRY_FOR = 5.0


class _ReviewStatus(msgspec.Struct):
    allowed: bool = False


class _Review(msgspec.Struct):
    status: _ReviewStatus


async def preflight(
    client: Client, settings: Settings, lease: Lease | None
) -> tuple[int, int] | None:
    """Raise StartupError, or return the major and minor version of Kubernetes."""
    backoff, deadline = Backoff(0.25, 2), monotonic() + _RETRY_FOR
    while True:
        try:
            await _check_crd(client)
            await _check_permissions(client, settings)
            if lease is not None:
                await _check_lease(lease)
            return await server_version(client)
        except KubeError as error:
            if has_status(error, HTTPStatus.UNAUTHORIZED):
                raise StartupError(
                    "the API server does not accept these credentials. Log in again."
                ) from None
            if not error.transient or monotonic() > deadline:
                raise StartupError(f"{error}. Check the cluster and the kubeconfig.") from None
            await asyncio.sleep(backoff.fail(error.retry_after))


async def _check_crd(client: Client) -> None:
    try:
        await client.request("GET", f"/apis/{names.API_VERSION}")
    except KubeError as error:
        if not has_status(error, HTTPStatus.NOT_FOUND):
            raise
        raise StartupError(
            "the BufferConfig CRD is not installed."
            " Install it with: bufferop manifests | kubectl apply -f -"
        ) from None


async def _check_permissions(client: Client, settings: Settings) -> None:
    needed = [(each, "") for each in install.READ_PERMISSIONS]
    if not settings.dry_run:
        needed += [(each, "") for each in install.WRITE_PERMISSIONS]
    if settings.election is not None:
        needed += [(each, settings.election.namespace) for each in install.LEASE_PERMISSIONS]
    missing = [
        f"{verb} {permission.resource}" + (f" in {namespace}" if namespace else "")
        for permission, namespace in needed
        for verb in permission.verbs
        if not await _is_allowed(client, permission, verb, namespace)
    ]
    if missing:
        raise StartupError(
            f"these credentials may not {', '.join(missing)}."
            " Grant that; manifests/rbac.yaml has the roles."
        )


async def _is_allowed(client: Client, permission: Permission, verb: str, namespace: str) -> bool:
    resource, _, subresource = permission.resource.partition("/")
    attributes = {
        "group": permission.group,
        "resource": resource,
        "subresource": subresource,
        "verb": verb,
        "namespace": namespace,
        "name": permission.name or "",
    }
    reply = await client.request(
        "POST",
        "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
        {"spec": {"resourceAttributes": attributes}},
    )
    try:
        return msgspec.json.decode(reply, type=_Review).status.allowed
    except msgspec.DecodeError:
        raise KubeError("the server does not answer as Kubernetes does") from None


async def _check_lease(lease: Lease) -> None:
    try:
        await lease.check()
    except KubeError as error:
        if not has_status(error, HTTPStatus.NOT_FOUND):
            raise
        raise StartupError(
            f"cannot create the Lease: {error}. Create that namespace, name another with"
            " --leader-elect-namespace, or pass --no-leader-elect."
        ) from None
