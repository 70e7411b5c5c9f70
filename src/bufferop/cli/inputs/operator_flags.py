"""The flags of the operator that is deployed, so that a plan is the one that it would make."""

from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import typer
from msgspec import DecodeError, Struct, field, json

from bufferop.api import names
from bufferop.cli.flags.policy import policy_fields
from bufferop.cli.flags.values import is_true, namespace_name
from bufferop.cli.inputs.container_flags import flags_in
from bufferop.cluster import wire
from bufferop.kube.client import Client
from bufferop.kube.errors import ApiError
from bufferop.planning.policy import Policy


class _Variable(Struct):
    name: str
    value: str = ""
    value_from: dict[str, Any] = field(name="valueFrom", default_factory=dict)

    @property
    def is_the_pods_namespace(self) -> bool:
        return bool(self.value_from.get("fieldRef", {}).get("fieldPath") == "metadata.namespace")


class _Container(Struct):
    name: str
    command: list[str] = field(default_factory=list)
    args: list[str] = field(default_factory=list)
    env: list[_Variable] = field(default_factory=list)


class _PodSpec(Struct):
    containers: list[_Container]


class _Template(Struct):
    spec: _PodSpec


class _Spec(Struct):
    template: _Template


class _Deployment(Struct):
    metadata: wire.Metadata
    spec: _Spec


class _List(Struct):
    items: list[_Deployment] | None


async def deployed_flags(client: Client, *, by_name: bool = False) -> dict[str, str] | None:
    """By parameter name. There are none, unless one Deployment is plainly the operator.

    The reader role allows only a list `by_name`. The answer is None if that is forbidden too.
    """
    params = {"labelSelector": f"app.kubernetes.io/name={names.OPERATOR}", "limit": "100"}
    params |= {"fieldSelector": f"metadata.name={names.OPERATOR}"} if by_name else {}
    try:
        body = await client.request("GET", "/apis/apps/v1/deployments", params=params)
        found = json.decode(body, type=_List).items or []
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return None
    except DecodeError:
        return {}
    found = [each for each in found if each.metadata.namespace == names.OPERATOR_NAMESPACE] or found
    ours = [
        (container, each.metadata.namespace)
        for each in found
        for container in each.spec.template.spec.containers
        if container.name == names.OPERATOR
    ]
    return _flags_of(*ours[0]) if len(ours) == 1 else {}


def _flags_of(container: _Container, namespace: str) -> dict[str, str]:
    given = {
        each.name.removeprefix("BUFFEROP_").lower(): value
        for each in container.env
        if each.name.startswith("BUFFEROP_")
        if (value := namespace if each.is_the_pods_namespace else each.value)
    }
    flags = flags_in([*container.command, *container.args])
    for switch in ("suspend-all", "leader-elect"):
        if switch in flags or f"no-{switch}" in flags:
            flags[switch] = str(switch in flags)
    return given | {name.replace("-", "_"): value for name, value in flags.items()}


def policy_of(deployed: Mapping[str, str]) -> Policy:
    fields: dict[str, Any] = {}
    for name, value in deployed.items():
        # It may be a reference to a variable, as in $(LIMIT).
        with suppress(typer.BadParameter):
            fields |= policy_fields({name: value})
    return Policy(**fields)


def lease_namespace(
    deployed: Mapping[str, str], elect: bool | None, given: str | None
) -> str | None:
    """None if there is no election. The command's own flags win over the deployed ones."""
    if elect is None:
        elect = given is not None or is_true(deployed.get("leader_elect", "true"))
    with suppress(typer.BadParameter):
        given = given or namespace_name(deployed.get("leader_elect_namespace"))
    return (given or names.OPERATOR_NAMESPACE) if elect else None
