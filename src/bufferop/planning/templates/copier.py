"""Which pod a config's buffer pods copy: the workload's as admitted, or its template."""

from collections import Counter
from collections.abc import Collection, Mapping
from math import isclose

from msgspec import structs

from bufferop.api.config import BufferConfig
from bufferop.cluster.admitted import Admitted
from bufferop.cluster.pod import FullPod, Pod, Role
from bufferop.cluster.quantity import Resources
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
from bufferop.scheduling.resources import count_fitting, insufficient

# Replicas whose requests are this close are taken for the same.
_TOLERANCE = 0.1


class Copier:
    def __init__(self, config: BufferConfig, snapshot: Snapshot, policy: Policy) -> None:
        self._config, self._snapshot, self._policy = config, snapshot, policy
        self._stated: tuple[Shape, str] | None = None
        """The workload's template, and the hash of a buffer pod that copies it."""
        self._injected: Resources = {}
        """What admission was last seen to add to a buffer pod."""
        self._held: tuple[Resources, Resources] | None = None
        """The requests that buffer pods hold room for, and those of the template at the time."""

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
        owned = snapshot.owned_by(config.namespace, config.uid)
        pod = self._steadied(pod, stated.requests, owned)
        if self._stated is None or self._stated[0] != stated:
            render = Templates(config, config.spec, self._policy).renderers(stated)[BUFFER_PODS]
            self._stated = stated, render().hash
        digest = self._stated[1]
        copy = next((each for each in owned if each.template_hash == digest), dry_runs.get(digest))
        if copy is not None and holds_room_for(
            copy, pod if config.spec.copies_shape else structs.replace(pod, requests=copy.requests)
        ):
            return stated
        known = [each for each in dry_runs.values() if each.placement]
        if seen := known[-1] if known else _youngest(owned):
            self._injected = seen.injected
        return Shape.of(pod, is_admitted=True).less(self._injected)

    def _steadied(self, pod: Pod, stated: Resources, owned: Collection[FullPod]) -> Pod:
        """The pod with the requests that room is held for, if that costs no start.

        An edit of the template is followed however small it is.
        """
        if self._held is None:
            self._held = (_youngest(owned) or pod).requests, stated
        held, basis = self._held
        if held != pod.requests and not (basis == stated and self._serves(held, pod, owned)):
            self._held = pod.requests, stated
        return structs.replace(pod, requests=self._held[0])

    def _serves(self, held: Resources, pod: Pod, owned: Collection[FullPod]) -> bool:
        pairs = ((held.get(name, 0), pod.requests.get(name, 0)) for name in {*held, *pod.requests})
        if not all(isclose(*each, rel_tol=_TOLERANCE) for each in pairs):
            return False
        nodes = Counter(each.node for each in owned if each.role is Role.BUFFER and each.running)
        return not insufficient(pod.requests, held) or all(
            count_fitting(pod.requests, [self._snapshot.info(name).available]) >= pods
            for name, pods in nodes.items()
        )


def _youngest(owned: Collection[FullPod]) -> FullPod | None:
    pods = (each for each in owned if each.role is Role.BUFFER and each.template_hash)
    return max(pods, key=lambda each: (each.created, each.name), default=None)
