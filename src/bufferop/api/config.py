"""Reading a stored BufferConfig. Whatever was stored, this gives an answer and raises nothing."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bufferop.api.spec import Control, Spec
from bufferop.api.status import Status
from bufferop.cluster.workload_kind import WorkloadKey
from bufferop.loader.tree import FieldPath, dotted

# More than a condition's message has room for.
_MAX_ERRORS = 100


@dataclass(frozen=True, eq=False)
class BufferConfig:
    """One generation of a config. It compares by identity."""

    namespace: str
    name: str
    uid: str
    generation: int
    spec: Spec | None
    errors: tuple[str, ...] = ()
    """Why there is no `spec`, each with its field and its fix."""
    suspended: bool = False
    """Known even when there is no `spec`: the off switch always works."""
    created: datetime | None = None
    """None for one that is not in a cluster yet."""
    asks_to_observe: bool = False
    """Known even when there is no `spec`, like `suspended`."""

    @property
    def observes(self) -> bool:
        return bool(self.spec.observe_only) if self.spec else self.asks_to_observe

    @property
    def workload_key(self) -> WorkloadKey | None:
        reference = self.spec.buffer_pods.workload if self.spec else None
        return reference.key(self.namespace) if reference else None

    @property
    def control(self) -> Control:
        return self.spec.control if self.spec else Control()

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def read_config(namespace: str, name: str, uid: str, generation: int, spec: Any) -> BufferConfig:
    suspended, observes = (
        isinstance(spec, dict) and spec.get(name) is True for name in ("suspend", "observeOnly")
    )
    try:
        parsed, errors = Spec.model_validate(spec), []
    except ValidationError as invalid:
        first = invalid.errors(include_url=False)[:_MAX_ERRORS]
        parsed, errors = None, [_describe(error) for error in first]
    except Exception as error:
        # From a library that checks a field. It must cost this config and not the process.
        parsed, errors = None, [f"spec: cannot be read ({error!r:.200}); undo the last edit"]
    identity = namespace, name, uid, generation
    return BufferConfig(*identity, parsed, tuple(errors), suspended, asks_to_observe=observes)


def read_status(stored: bytes) -> Status:
    """Read a stored status, leaving out any top-level field that makes no sense."""
    fields = json.loads(stored)
    if not isinstance(fields, dict):
        return Status()
    try:
        return Status.model_validate(fields)
    except ValidationError as invalid:
        damaged = {error["loc"][0] for error in invalid.errors()}
        return Status.model_validate({key: fields[key] for key in fields.keys() - damaged})


def problem_of(error: ErrorDetails) -> str:
    """What is wrong with a field, and the fix."""
    match error["type"]:
        case "missing":
            return "is required; add it"
        case "extra_forbidden":
            return "is not a field of this release; correct or remove it"
        case "value_error":
            return str(error["ctx"]["error"])
        case "model_type" | "dict_type":
            return "must be a mapping of fields"
        case "too_long":
            return f"must have at most {error['ctx']['max_length']} entries"
    rule = error["msg"].replace("Input should", "must").replace("List should", "must")
    return f"{rule}, not {repr(error['input'])[:80]}"


def field_of(error: ErrorDetails) -> FieldPath:
    return tuple(step for step in error["loc"] if step != "[key]")


def _describe(error: ErrorDetails) -> str:
    return f"{dotted(('spec', *field_of(error)))}: {problem_of(error)}"
