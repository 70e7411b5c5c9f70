"""Reaching a cluster for someone who waits at a terminal: failures come quickly, in one line."""

import asyncio
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any

import structlog

from bufferop import __version__
from bufferop.api import names
from bufferop.cli.lifecycle import fail, run_until_signalled
from bufferop.kube.client import Client, connect
from bufferop.kube.credentials import find_credentials, find_namespace
from bufferop.kube.errors import ApiError, CredentialsError, KubeError, has_status
from bufferop.runtime.backoff import Backoff
from bufferop.runtime.informer import Informer

_TRIES = 4


class CannotRead(Exception):
    """The message is one line, and says what to do."""


class Forbidden(CannotRead):
    def __init__(self, right: str, remedy: str = "Grant the read rules of manifests/rbac.yaml"):
        super().__init__(
            f"these credentials may not {right}. {remedy}, or choose another --context."
        )


async def list_once(resource: str, informer: Informer[Any]) -> bool:
    """False if the resource is BufferConfigs, and is not defined."""
    backoff = Backoff(0.25, 2)
    for tries_left in reversed(range(_TRIES)):
        try:
            await informer.list_once()
            break
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND and resource == names.PLURAL:
                return False
            if error.status == HTTPStatus.FORBIDDEN:
                raise Forbidden(f"list {resource} across the cluster") from None
            if not (tries_left and (error.transient or error.status == HTTPStatus.GONE)):
                raise
            await asyncio.sleep(backoff.fail(error.retry_after))
    return True


def default_namespace(kubeconfig: Path | None, context: str | None) -> str:

    try:
        return find_namespace(kubeconfig, context)
    except CredentialsError as error:
        fail(error)


def with_client(
    work: Callable[[Client], Awaitable[None]],
    kubeconfig: Path | None,
    context: str | None,
    *,
    ends_on_signal: bool = False,
    read_only: bool = True,
) -> None:
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())

    async def connected() -> None:
        credentials = find_credentials(kubeconfig, context)
        agent = f"{names.OPERATOR}/{__version__}" + " (read-only)" * read_only
        async with connect(credentials, agent) as client:
            await work(client)

    try:
        run_until_signalled(connected(), must_finish=not ends_on_signal)
    except (CannotRead, CredentialsError) as error:
        fail(error)
    except KubeError as error:
        if has_status(error, HTTPStatus.UNAUTHORIZED):
            fail("the API server does not accept these credentials. Log in again.")
        fail(f"{error}. Check the cluster and the kubeconfig.")
