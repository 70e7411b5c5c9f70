"""The BufferConfigs in files, checked as far as that can be done without a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from bufferop.api import names
from bufferop.api.config import BufferConfig
from bufferop.api.fields import LabelValue, MapKey, Model, NamespaceName, ObjectName
from bufferop.api.spec import Spec
from bufferop.cli.inputs.schema_errors import checked
from bufferop.cluster import well_known
from bufferop.cluster.quantity import MEMORY, is_tiny_memory
from bufferop.loader.document import Document, Problem, Reading
from bufferop.loader.tree import FieldPath, value_at
from bufferop.status.ignored_settings import ignored_settings
from bufferop.status.lint import lint

_SEPARABLE = [
    ("spec", name) for name in ("control", "observeOnly", "pricing", "schedules", "suspend")
]


class _Metadata(Model):
    name: ObjectName
    namespace: NamespaceName | None = None
    labels: dict[MapKey, LabelValue] | None = None
    annotations: dict[MapKey, str] | None = None
    # What `kubectl get -o yaml` adds.
    creation_timestamp: Any = None
    deletion_grace_period_seconds: Any = None
    deletion_timestamp: Any = None
    finalizers: Any = None
    generate_name: Any = None
    generation: Any = None
    managed_fields: Any = None
    owner_references: Any = None
    resource_version: Any = None
    self_link: Any = None
    uid: Any = None


class _Manifest(Model):
    api_version: Literal[names.API_VERSION]  # type: ignore[valid-type]
    kind: Literal[well_known.KIND]  # type: ignore[valid-type]
    metadata: _Metadata
    spec: Spec
    status: Any = None


@dataclass(frozen=True)
class ValidConfig:
    document: Document
    spec: Spec


@dataclass(frozen=True)
class Validation:
    count: int
    """Of configs, valid or not."""
    configs: list[ValidConfig]
    problems: list[Problem]


def _is_meant_as_config(document: Document) -> bool:
    """Also with a misspelt kind, or none. Objects of other kinds are ignored."""
    return (
        document.kind.lower() in (well_known.KIND.lower(), names.PLURAL)
        or document.text("apiVersion").startswith(f"{well_known.GROUP}/")
        or value_at(document.body, ("spec", "bufferPods")) is not None
    )


def validate_configs(reading: Reading, now: datetime | None = None) -> Validation:
    """To find no config at all is an error too. `now` is for telling which windows are over."""
    documents = list(filter(_is_meant_as_config, reading.documents))
    configs: list[ValidConfig] = []
    problems = list(reading.problems)
    seen: dict[tuple[str, str], Document] = {}
    for document in documents:
        manifest, found = checked(_Manifest, document, _SEPARABLE)
        problems += [*found, *_tiny_memory(document, manifest.spec if manifest else None)]
        if manifest is not None:
            configs.append(ValidConfig(document, manifest.spec))
            problems += _linted(document, manifest.spec, now)
        first = seen.setdefault((document.namespace, document.name), document)
        if first is not document and document.name:
            problems.append(
                document.problem(
                    ("metadata", "name"),
                    f"{first.file}:{first.body.line} has this name too, and the later one would"
                    " replace the earlier; rename one",
                    "warning",
                )
            )
    if not (documents or problems):
        where = ", ".join(reading.sources)
        problems.append(Problem(where, None, "has no BufferConfig; check the path, or add -R"))
    return Validation(len(documents), configs, sorted(problems, key=Problem.place))


def _linted(document: Document, spec: Spec, now: datetime | None) -> Iterator[Problem]:
    config = BufferConfig(document.namespace, document.name, "", 0, spec)
    errors, warnings = lint(config, spec, now)
    for each in errors:
        yield document.problem(("spec", *each.field), each.message)
    for each in (*ignored_settings(spec), *warnings):
        yield document.problem(("spec", *each.field), each.message, "warning")


def _tiny_memory(document: Document, spec: Spec | None) -> Iterator[Problem]:
    """From the document itself, so that it is reported although the config has errors."""
    pod: FieldPath = ("spec", "placeholderPod")
    maps: list[FieldPath] = [
        (*holder, "resources", kind)
        for holder in (pod, (*pod, "bufferPod"), (*pod, "nodeAnchor"))
        for kind in ("requests", "limits")
    ]
    for path in (*maps, ("spec", "bufferPods", "limits")):
        given = value_at(document.body, (*path, MEMORY))
        if is_tiny_memory(given):
            unit = "m means thousandths of a byte" if str(given).endswith("m") else "it is in bytes"
            message = f"{given} is under 1Mi, as {unit}; write mebibytes as Mi, as in 128Mi"
            # The operator refuses to divide demand by such a shape.
            is_fatal = spec is not None and _sizes_by(spec, path[1:-1])
            yield document.problem((*path, MEMORY), message, "error" if is_fatal else "warning")


def _sizes_by(spec: Spec, resources: FieldPath) -> bool:
    return spec.divides_by_shape and not spec.copies_shape and resources == spec.shape_field
