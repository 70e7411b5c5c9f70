"""What a learned shape adds to the template of a spec, and how far the config lets it go."""

from collections.abc import Iterable, Iterator

from msgspec import structs

from bufferop.api.spec import Spec
from bufferop.api.status import MAX_SHAPES, AdaptiveStatus, LearnedShape
from bufferop.cluster.node import SERVERLESS_LABELS
from bufferop.cluster.scope import Scope, alternatives
from bufferop.cluster.selectors import Requirement
from bufferop.planning.templates.guards import requiring
from bufferop.planning.templates.template import Manifest, Template

_OFF_SERVERLESS = {Requirement(key, "NotIn", (value,)) for key, value in SERVERLESS_LABELS}


def learns_placement(spec: Spec, stored: AdaptiveStatus | None) -> bool:
    """A stored status that does not say is an earlier release's, whose config keeps its scope."""
    settings = spec.buffer_pods.adaptive
    if settings is not None and settings.learn_placement is not None:
        return settings.learn_placement
    return stored is None or bool(stored.learn_placement)


def shapes_for_each(spec: Spec, domains: int) -> int:
    return min(MAX_SHAPES, spec.most_shapes // domains)


def numbered(shapes: Iterable[LearnedShape], domain: str | None) -> list[LearnedShape]:
    """Those of one domain. Where none has a number, their order gives it."""
    own = [each for each in shapes if each.domain == domain]
    if any(each.shape for each in own):
        return own
    return own[:1] + [e.model_copy(update={"shape": n}) for n, e in enumerate(own[1:], 2)]


def placed(spec: Manifest, shape: LearnedShape) -> Manifest:
    """The config's own selector and affinity still hold, and its RuntimeClass comes first."""
    added: Manifest = {}
    if shape.node_selector:
        added["nodeSelector"] = shape.node_selector | spec.get("nodeSelector", {})
    if shape.node_affinity:
        expressions = [each.manifest() for each in shape.node_affinity]
        added["affinity"] = requiring(spec.get("affinity", {}), expressions)
    if shape.tolerations:
        learned = (each.manifest() for each in shape.tolerations)
        added["tolerations"] = [*spec.get("tolerations", ()), *learned]
    if shape.runtime_class_name and "runtimeClassName" not in spec:
        added["runtimeClassName"] = shape.runtime_class_name
    return spec | added


def bounds_of(own: Scope, template: Template) -> Scope:
    """The config's own scope, narrowed as admission narrows the pods of this template."""
    added = _required(template.scope) - _required(Scope.of(template.spec)) - _OFF_SERVERLESS
    return structs.replace(own, selector=tuple(sorted({*own.selector, *added})))


def in_words(shape: LearnedShape) -> str:
    """Its placement, as in: pool=gpu, tolerating dedicated."""
    return ", ".join(_phrases(shape))


def _phrases(shape: LearnedShape) -> Iterator[str]:
    yield from map("=".join, (shape.node_selector or {}).items())
    for each in shape.node_affinity or ():
        yield f"{each.key} {each.operator} {','.join(each.values or ())}".rstrip()
    if shape.tolerations:
        yield "tolerating " + " and ".join(dict.fromkeys(each.key for each in shape.tolerations))
    if shape.runtime_class_name:
        yield f"RuntimeClass {shape.runtime_class_name}"


def _required(scope: Scope) -> set[Requirement]:
    return set.intersection(*map(set, alternatives(scope)))
