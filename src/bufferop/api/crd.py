"""The CustomResourceDefinition, generated from the models."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema

from bufferop.api.names import PLURAL, VERSION
from bufferop.api.spec import Spec
from bufferop.api.status import Status
from bufferop.cluster.well_known import GROUP, KIND

_Schema = dict[str, Any]

# To kstatus, and so to Helm and Flux, an object with no status is ready before anybody has seen it.
_UNOBSERVED = {"default": {"observedGeneration": -1}}


def custom_resource_definition() -> dict[str, Any]:
    schema = {
        "description": "Spare capacity, kept ready by low-priority pods that real pods preempt.",
        "type": "object",
        "required": ["spec"],
        "properties": {
            "apiVersion": {"description": "The group and version of the API.", "type": "string"},
            "kind": {"description": "Always BufferConfig.", "type": "string"},
            "metadata": {"type": "object"},
            "spec": _schema_of(Spec, "The buffer to keep."),
            "status": _schema_of(Status, "The buffer as the operator last saw it.") | _UNOBSERVED,
        },
    }
    scale = {
        "specReplicasPath": ".spec.bufferPods.number",
        "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".status.selector",
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{PLURAL}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": KIND,
                "listKind": f"{KIND}List",
                "plural": PLURAL,
                "singular": KIND.lower(),
                "shortNames": ["bufcfg"],
            },
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}, "scale": scale},
                    "additionalPrinterColumns": _columns(),
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


def _columns() -> list[dict[str, Any]]:
    def column(name: str, path: str, kind: str = "string", *, wide: bool = False) -> dict[str, Any]:
        # The server drops a priority of 0, and each apply would then see a difference.
        return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})

    def condition(name: str, field: str) -> str:
        return f'.status.conditions[?(@.type=="{name}")].{field}'

    return [
        column("Strategy", ".spec.bufferPods.strategy"),
        column("Pods", ".status.summary.bufferPods"),
        column("Anchors", ".status.summary.anchors"),
        column("Ready", condition("Ready", "status")),
        column("Reason", condition("Ready", "reason")),
        column("Effective", condition("Effective", "status")),
        column("Limited", condition("Limited", "reason")),
        column("Cooling", condition("CoolingDown", "status"), wide=True),
        column("Room", ".status.statistics.roomForPods", "integer", wide=True),
        column("Instant", ".status.adaptive.achievedPercent", "number", wide=True),
        column("Cost", ".status.statistics.cost.perMonth", "number", wide=True),
        column("Scaled", ".status.lastScaleTime", "date", wide=True),
        column("Age", ".metadata.creationTimestamp", "date"),
    ]


class _WithDocstrings(GenerateJsonSchema):
    """Describes each field by the docstring under it.

    pydantic can do this itself, but then parses the source at every start of the operator.
    """

    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        result, model = super().model_schema(schema), schema["cls"]
        (definition,) = ast.parse(inspect.getsource(model)).body
        for field, following in pairwise(ast.iter_child_nodes(definition)):
            match field, following:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    result["properties"][model.model_fields[name].alias]["description"] = text
        return result


def _schema_of(model: type[BaseModel], description: str) -> _Schema:
    schema = model.model_json_schema(schema_generator=_WithDocstrings)
    definitions = schema.pop("$defs")
    return _structural({**schema, "description": description}, definitions)


def _structural(schema: _Schema, definitions: dict[str, _Schema]) -> _Schema:
    """Rewrite JSON Schema as Kubernetes wants it: no references, nulls, constants or titles."""
    schema = dict(schema)
    if "anyOf" in schema:
        (not_null,) = (each for each in schema.pop("anyOf") if each.get("type") != "null")
        schema = not_null | schema
    if "$ref" in schema:
        schema = definitions[schema.pop("$ref").rpartition("/")[2]] | schema

    result: _Schema = {}
    for key, value in sorted(schema.items(), key=lambda item: isinstance(item[1], dict)):
        if key == "properties":
            result[key] = {name: _structural(each, definitions) for name, each in value.items()}
        elif key in ("items", "additionalProperties") and isinstance(value, dict):
            result[key] = _structural(value, definitions)
        elif key == "const":
            result["enum"] = [value]
        elif key == "description":
            result[key] = "\n\n".join(" ".join(each.split()) for each in value.split("\n\n"))
        elif key not in ("title", "additionalProperties") and value is not None:
            result[key] = value
    return result
