"""Specs made from the CRD's own schema, in which some lists and maps are as long as allowed."""

import copy
import random
import re

from pydantic import ValidationError

from bufferop.api.config import field_of
from bufferop.api.crd import custom_resource_definition
from bufferop.api.spec import Spec

(_VERSION,) = custom_resource_definition()["spec"]["versions"]
_SPEC = _VERSION["schema"]["openAPIV3Schema"]["properties"]["spec"]

# What a schema cannot say, by field. Without it hardly any spec would get as far as a plan.
_HINTS = {
    "start": [
        "* * * * *",
        "0 0 * 2 1#5",
        "0 0 */28 2 3",
        "59 23 LW * *",
        "*/1," * 50 + "1 * L * *",
    ],
    "duration": ["1s", "366d", "1m" * 16],
    "leadTime": ["10m"],
    "timeZone": ["Europe/Berlin", "Australia/Lord_Howe"],
    "priorityClassName": ["buffer-priority-low"],
    "operator": ["NotIn", "Equal"],
    "strategy": ["fixed", "auto", "adaptive", "both", "node-only"],
    "kind": ["Deployment", "Rollout"],
    "effect": ["NoExecute"],
    "topologyKey": ["kubernetes.io/hostname"],
}
_ALWAYS = ("placeholderPod", "resources", "requests", "key", "values")
_SELDOM = ("suspend", "workload", "ladder", "limits", "enableNodeAnchor")


def spec_from_schema(seed, size):
    """One of about `size` values."""
    return _Builder(random.Random(seed)).build(_SPEC, "spec", size, 0)


def repaired(spec):
    """Without the parts that break a rule which the schema cannot state, as far as that works."""
    spec = copy.deepcopy(spec)
    for _ in range(10):
        try:
            Spec.model_validate(spec)
            break
        except ValidationError as invalid:
            paths = {field_of(error) for error in invalid.errors()}
        # From the end of each list, so that the other paths stay right.
        for path in sorted(filter(None, paths), reverse=True):
            _remove(spec, path)
    return spec


def _remove(value, path):
    """The field, or if it is missing what lacks it. Return whether anything was removed."""
    step, *rest = path
    if step not in (value if isinstance(value, dict) else range(len(value))):
        return False
    if not (rest and _remove(value[step], rest)):
        del value[step]
    return True


class _Builder:
    def __init__(self, dice):
        self._dice = dice

    def build(self, schema, field, size, index):
        """A value of about `size` values. `index` is its place in its list, which names it."""
        match schema.get("type"):
            case "object" if "properties" in schema:
                return self._object(schema, size, index)
            case "object":
                inner, count = schema["additionalProperties"], min(schema["maxProperties"], size)
                keys = ["cpu", *(f"a.io/k{n}" for n in range(1, count))]
                return {key: self.build(inner, field, 1, n) for n, key in enumerate(keys)}
            case "array":
                most = min(schema["maxItems"], size // (1 if field == "values" else 6))
                count = max(self._dice.choice([most, most, most // 5]), schema.get("minItems", 1))
                return [self.build(schema["items"], field, size // count, n) for n in range(count)]
            case "string":
                return self._string(schema, field, index)
            case "integer" | "number":
                least = schema.get("minimum", 0)
                # Few pods: the in-memory server is slow, and a plan's work grows with them.
                return self._dice.choice([least, least + 1, least + 2])
            case "boolean":
                return self._dice.random() < 0.5
        return "1"  # A quantity.

    def _object(self, schema, size, index):
        fields = {
            name: each
            for name, each in schema["properties"].items()
            if name in (*schema.get("required", ()), *_ALWAYS)
            or self._dice.random() < (0.1 if name in _SELDOM or size < 3 else 0.8)
        }
        weights = {name: self._dice.random() ** 3 * _room(each) for name, each in fields.items()}
        total = sum(weights.values()) or 1
        return {
            name: self.build(each, name, int(size * weights[name] / total), index)
            for name, each in fields.items()
        }

    def _string(self, schema, field, index):
        hints = _HINTS.get(field, [])
        if "enum" in schema:
            return self._dice.choice([v for v in schema["enum"] if v in hints] or schema["enum"])
        text = self._dice.choice(hints or [f"n{index}"])
        assert re.search(schema.get("pattern", ""), text), field
        return text


def _room(schema):
    """How many values it could hold, up to the most that any spec may have."""
    if "properties" in schema:
        return min(20_000, sum(map(_room, schema["properties"].values())))
    if "items" in schema:
        return min(20_000, schema["maxItems"] * (1 + _room(schema["items"])))
    return schema.get("maxProperties", 0)
