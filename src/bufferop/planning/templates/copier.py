"""Which pod a config's buffer pods copy: the workload's as admitted, or its template."""

from collections.abc import Mapping

from msgspec import structs

from bufferop.api.config import BufferConfig
from bufferop.cluster.admitted import Admitted
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.key import BUFFER_PODS
from bufferop.planning.policy import Policy
from bufferop.planning.templates.template import Templates
from bufferop.planning.templates.workload_pod import (
    Shape,
    admitted_pod,
    holds_room_for,
    workload_of,
)


class Copier:
    def __init__(self, config: BufferConfig, snapshot: Snapshot, policy: Policy) -> None:
        self._config, self._snapshot, self._policy = config, snapshot, policy
        self._stated: tuple[Shape, str] | None = None
        """The workload's template, and the hash of a buffer pod that copies it."""

    def shape(self, dry_runs: Mapping[str, Admitted]) -> Shape | None:
        """Admission may add to a copy of the template just what it adds to the workload's own pods.
        Such placeholders are right, so the template is what is copied while there are any, and
        while those that a burst took are replaced.
        """
        config, snapshot = self._config, self._snapshot
        if config.spec is None or (workload := workload_of(config, snapshot)) is None:
            return None
        stated = Shape.of(workload.template, is_admitted=False)
        if (pod := admitted_pod(workload, snapshot)) is None:
            return stated
        # Not every autoscaler sends its virtual pods through admission.
        if config.spec.buffer_pods.backend == "capacityBuffer":
            return Shape.of(pod, is_admitted=True)
        if self._stated is None or self._stated[0] != stated:
            render = Templates(config, config.spec, self._policy).renderers(stated)[BUFFER_PODS]
            self._stated = stated, render().hash
        digest, owned = self._stated[1], snapshot.owned_by(config.namespace, config.uid)
        copy = next((each for each in owned if each.template_hash == digest), dry_runs.get(digest))
        is_right = copy is not None and holds_room_for(
            copy, pod if config.spec.copies_shape else structs.replace(pod, requests=copy.requests)
        )
        return stated if is_right else Shape.of(pod, is_admitted=True)
