"""The fields of a BufferConfig, from its CRD, and the labels of its placeholders."""

import json
from collections.abc import Iterator
from typing import Any

from bufferop.api.crd import custom_resource_definition
from bufferop.cluster import well_known
from hack.reference.text import code, codes, docstrings, prose, table

Schema = dict[str, Any]

# TKE's published API, as the fields of each section. Every other field is marked with a +.
_PLACEMENT = "priorityClassName nodeSelector tolerations"
_TKE = {
    "": "bufferPods nodeBuffer placeholderPod control",
    "bufferPods": "number strategy",
    "nodeBuffer": "strategy count nodePools",
    "nodeBuffer.count": "type value",
    "nodeBuffer.nodePools[]": "name nodeSelector count",
    "placeholderPod": f"image resources bufferPod nodeAnchor {_PLACEMENT}",
    "placeholderPod.resources": "requests limits",
    "placeholderPod.bufferPod": f"resources {_PLACEMENT}",
    "placeholderPod.nodeAnchor": _PLACEMENT,
    "control": "reconcileInterval scaleUpCooldown scaleDownCooldown enableNodeAnchor",
}

# Kubernetes documents the fields within these.
_OF_KUBERNETES = {
    "tolerations": "list of Tolerations",
    "affinity": "Affinity",
    "topologySpreadConstraints": "list of TopologySpreadConstraints",
    "podSelector": "LabelSelector",
}
_UNBOUNDED = 10**9


def spec() -> Iterator[str]:
    yield from _sections(_schema("spec"), "", {})


def _sections(parent: Schema, within: str, described: dict[str, str]) -> Iterator[str]:
    """`described` has the path of each object so far, so that one which recurs is only named."""
    for name, field in parent["properties"].items():
        path = f"{within}.{name}".lstrip(".")
        mark = "" if name in _TKE.get(within, "").split() else "+"
        yield f"{'#' * min(2 + path.count('.'), 4)} {code(path)}{mark}"
        yield f"*{_facts(name, field, name in parent.get('required', ()))}*"
        yield prose(field["description"])
        if inner := _object_in(name, field):
            first = described.setdefault(json.dumps(inner["properties"]), path)
            if first == path:
                yield from _sections(inner, path + "[]" * ("items" in field), described)
            else:
                anchor = "".join(filter(str.isalnum, first)).lower()
                yield f"It has the same fields as [{code(first)}](#{anchor})."


def status() -> Iterator[str]:
    fields = _schema("status")["properties"]
    yield _table({name: each for name, each in fields.items() if not _object_in(name, each)})
    for name, field in fields.items():
        if inner := _object_in(name, field):
            yield from (f"## {code(name)}", prose(field["description"]))
            yield _table(dict(_flattened(inner)))


def _flattened(parent: Schema) -> Iterator[tuple[str, Schema]]:
    for name, field in parent["properties"].items():
        yield name, field
        if inner := _object_in(name, field):
            prefix = name + "[]" * ("items" in field)
            yield from ((f"{prefix}.{path}", each) for path, each in _flattened(inner))


def _table(fields: dict[str, Schema]) -> str:
    rows = [(code(name), _type(each), prose(each["description"])) for name, each in fields.items()]
    return table(("Field", "Type", "Meaning"), rows)


def labels() -> Iterator[str]:
    rows = [
        (code(getattr(well_known, name).partition("/")[2]), prose(meaning))
        for name, meaning in docstrings(well_known).items()
        if name.endswith("_LABEL")
    ]
    yield table(("Label", "Value"), rows)


def _schema(part: str) -> Schema:
    (version,) = custom_resource_definition()["spec"]["versions"]
    return version["schema"]["openAPIV3Schema"]["properties"][part]


def _object_in(name: str, field: Schema) -> Schema | None:
    inner = field.get("items", field)
    return inner if "properties" in inner and name not in _OF_KUBERNETES else None


def _type(field: Schema) -> str:
    if "enum" in field:
        return ("one of " if len(field["enum"]) > 1 else "") + codes(field["enum"])
    if "items" in field:
        return "list"
    if "additionalProperties" in field:
        return "map"
    return "time" if field.get("format") == "date-time" else field.get("type", "quantity")


def _facts(name: str, field: Schema, is_required: bool) -> str:
    facts = _OF_KUBERNETES.get(name) or _type(field)
    if field.get("maximum", _UNBOUNDED) < _UNBOUNDED:
        facts += f" from {field['minimum']:g} to {field['maximum']:g}"
    elif "minimum" in field:
        facts += f" of at least {field['minimum']:g}"
    if most := field.get("maxItems") or field.get("maxProperties"):
        facts += f", with up to {most} entries"
    facts = f"{facts[0].upper()}{facts[1:]}."
    if (default := field.get("default", {})) != {}:
        facts += f" Default: {code(default if isinstance(default, str) else json.dumps(default))}."
    return facts + " Required." * is_required
