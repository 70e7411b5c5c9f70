"""Objects that would be applied along with a config, and that its plan depends on."""

from collections.abc import Container, Iterable, Iterator
from typing import Any, TypeVar

from msgspec import json, structs

from bufferop.api.pod_template import MALFORMED, check_placement
from bufferop.cache.workload_manifests import Unreadable, flattened, has_template, runs_of
from bufferop.cluster import decode, wire
from bufferop.cluster.pod import Pod
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.workload_kind import APPS, WATCHED_KINDS, WorkloadKey, qualified_kind
from bufferop.loader.document import Document
from bufferop.loader.tree import plain

T = TypeVar("T")


def add_class(snapshot: Snapshot, manifest: dict[str, Any]) -> None:
    """A class that exists stays as it is: its value cannot be changed."""
    new = decode.priority_class(_as_stored(manifest, "", wire.PriorityClass))
    if new.name not in snapshot.priority_classes:
        snapshot.change_priority_class(None, new)


def workload_key(document: Document, namespace: str) -> WorkloadKey:
    version = document.text("apiVersion") or f"{APPS}/v1"
    kind = qualified_kind(version.rpartition("/")[0], document.kind)
    return kind, document.namespace or namespace, document.name


def add_dependencies(
    snapshot: Snapshot,
    documents: Iterable[Document],
    namespace: str,
    named: Container[WorkloadKey] = (),
) -> Iterator[str]:
    """Put PriorityClasses and workloads in the snapshot, and say which could not be read."""
    for document in documents:
        key = workload_key(document, namespace)
        try:
            if document.kind == "PriorityClass":
                add_class(snapshot, plain(document.body))
            elif key[0] in WATCHED_KINDS or (
                key in named and has_template(flattened(plain(document.body)))
            ):
                _add_workload(snapshot, document, key)
        except (Unreadable, *MALFORMED):
            yield (
                f"The {document.kind} at {document.file}:{document.body.line} is incomplete or"
                " malformed, and is left out of this plan."
            )


def _add_workload(snapshot: Snapshot, document: Document, key: WorkloadKey) -> None:
    old, manifest = snapshot.workloads.get(key), flattened(plain(document.body))
    if old is not None:
        # Applying a workload that states no replicas leaves them to its autoscaler.
        manifest.get("spec", {}).setdefault("replicas", old.replicas)
    new = decode.workload(key[0], _as_stored(manifest, key[1], wire.Workload))
    check_placement(new)
    is_applied = old is not None and _essence(old.template) == _essence(new.template)
    selector = old.selector if old else ()
    new = structs.replace(new, is_applied=is_applied, selector=selector, runs=runs_of(manifest))
    snapshot.change_workload(old, new)


def _essence(pod: Pod) -> object:
    """Without the order of keys and the defaults by which a file differs from what is stored."""
    return pod.requests, structs.replace(pod.placement, raw=())


def _as_stored(manifest: dict[str, Any], namespace: str, shape: type[T]) -> T:
    metadata = {"name": manifest.get("metadata", {}).get("name"), "namespace": namespace, "uid": ""}
    return json.decode(json.encode(manifest | {"metadata": metadata}), type=shape)
