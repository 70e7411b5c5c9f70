"""A set of files, as `kubectl apply` would take it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from http import HTTPStatus
from typing import Any

from bufferop.api import names
from bufferop.api.config import read_config
from bufferop.api.install import priority_classes
from bufferop.api.spec import Pricing, Spec
from bufferop.cache.state import ClusterState
from bufferop.cli.commands.plan.dependencies import add_class, add_dependencies, workload_key
from bufferop.cli.commands.plan.forecast import forecast
from bufferop.cli.commands.plan.merge import LiveSpec, applied, differences
from bufferop.cli.commands.plan.report import PlanReport
from bufferop.cli.commands.plan.total import totals_of
from bufferop.cli.inputs.cluster import Reader, read_cluster
from bufferop.cli.inputs.configs import Validation, ValidConfig
from bufferop.cluster.workload_kind import WorkloadKey
from bufferop.kube.client import Client
from bufferop.kube.errors import ApiError
from bufferop.loader.document import Document, Problem
from bufferop.loader.tree import dotted, plain


@dataclass(frozen=True)
class Application:
    checked: Validation
    documents: Sequence[Document]
    namespace: str
    """For objects that name none."""
    live: dict[tuple[str, str], LiveSpec] = field(default_factory=dict)
    missing_namespaces: set[str] = field(default_factory=set)
    named: set[WorkloadKey] = field(default_factory=set)
    """The workloads of the configs, before and after."""
    notes: list[str] = field(default_factory=list)
    """About what could not be read."""

    async def read_cluster(self, client: Client, flags: dict[str, Any]) -> Reader:
        own, of_workloads = set[str](), set[str]()
        for each in self.checked.configs:
            own.add(namespace := each.document.namespace or self.namespace)
            if reference := each.spec.buffer_pods.workload:
                of_workloads.add(reference.key(namespace)[1])
        reader = await read_cluster(client, flags, needed=(), namespaces=own | of_workloads)
        for namespace in sorted(own):
            reader.require(names.PLURAL, "pods", "resourcequotas", namespace=namespace)
        reader.require("nodes", "priorityclasses")
        if reader.deployed is None:
            self.notes.append(
                f"These credentials may not list the Deployment {names.OPERATOR}, so this plan"
                " knows none of the operator's flags but those that are passed to it. The"
                f" ClusterRole {names.READER_ROLE} has that right."
            )
        await self._read_namespaces(client, own, has_crd=reader.has_crd)
        await self._read_workloads(reader)
        return reader

    async def _read_namespaces(
        self, client: Client, namespaces: set[str], *, has_crd: bool
    ) -> None:
        for namespace in namespaces:
            try:
                await client.request("GET", f"/api/v1/namespaces/{namespace}")
            except ApiError as error:
                # Without the right to get namespaces, we assume that it exists.
                if error.status == HTTPStatus.NOT_FOUND:
                    self.missing_namespaces.add(namespace)
            if has_crd:
                path = f"/apis/{names.API_VERSION}/namespaces/{namespace}/{names.PLURAL}"
                for each in json.loads(await client.request("GET", path))["items"]:
                    self.live[namespace, each["metadata"]["name"]] = LiveSpec.of(each)

    async def _read_workloads(self, reader: Reader) -> None:
        installed = reader.state().installed
        for each in self.checked.configs:
            key = each.document.namespace or self.namespace, each.document.name
            for spec in (each.spec, installed[key].config.spec if key in installed else None):
                if spec and (reference := spec.buffer_pods.workload):
                    self.named.add(reference.key(key[0]))
        documents = {workload_key(each, self.namespace): each for each in self.documents}
        planned = {key: plain(documents[key].body) for key in self.named & documents.keys()}
        await reader.workloads.refresh(self.named, planned)

    def plan(
        self, cluster: ClusterState, now: datetime, *, cooldowns: bool, pricing: Pricing | None
    ) -> PlanReport:
        notes = list(add_dependencies(cluster.snapshot, self.documents, self.namespace, self.named))
        notes += self.notes
        if not cluster.has_crd:
            for manifest in priority_classes():
                add_class(cluster.snapshot, manifest)
            notes.append(
                "bufferop is not installed in this cluster. This is what it would do, with its own"
                " PriorityClasses."
            )
        specs = {}
        for valid in self.checked.configs:
            key = valid.document.namespace or self.namespace, valid.document.name
            specs[key] = _as_applied(valid, self.live.get(key), notes)
        created = {each.name for each in self.documents if each.kind == "Namespace"}
        for name in sorted(self.missing_namespaces - created):
            notes.append(f"Namespace {name} does not exist. Create it before you apply this.")
        items = forecast(specs, cluster, now, cooldowns=cooldowns, pricing=pricing)
        told = {finding.message for each in items for finding in each.findings}
        notes += [str(each) for each in self.checked.problems if each.message not in told]
        return PlanReport(time=now, items=items, totals=totals_of(items), notes=notes)


def _as_applied(valid: ValidConfig, stored: LiveSpec | None, notes: list[str]) -> Spec:
    if stored is None:
        return valid.spec
    fields = applied(valid.document.body["spec"], stored.last_applied, stored.spec)
    config = read_config("", "", "", 0, fields)
    if config.spec is None:
        notes.append(
            f"kubectl apply would keep fields of {valid.document.name} that this file lacks, and"
            f" make it invalid: {config.errors[0]}. This plan is for kubectl replace."
        )
        return valid.spec
    kept = ", ".join(map(dotted, differences(config.spec.model_dump(), valid.spec.model_dump())))
    if kept and stored.last_applied is None:
        notes.append(
            f"This plan takes {kept} away from {valid.document.name}, as Helm or kubectl replace"
            " would. kubectl apply did not make that config, and would keep them."
        )
        return valid.spec
    if kept:
        notes.append(
            f"kubectl apply keeps {kept} of {valid.document.name}, which were set in the cluster,"
            " and so does this plan. To change one, state it in the file."
        )
    return config.spec


def misplaced(configs: Sequence[ValidConfig], namespace: str | None) -> Iterator[Problem]:
    """kubectl refuses an object of one namespace under -n with another."""
    for each in configs:
        if namespace and each.document.namespace not in ("", namespace):
            yield each.document.problem(
                ("metadata", "namespace"),
                f"is {each.document.namespace}, but -n is {namespace}; remove one of them",
            )
