"""All that the controllers have in common: the cache, and what each of them publishes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from bufferop.api.config import BufferConfig
from bufferop.cache.cluster_cache import ClusterCache
from bufferop.cluster.pod import FullPod
from bufferop.controllers.failures import Failures
from bufferop.kube.client import Client
from bufferop.planning.groups.group import Groups
from bufferop.planning.inputs import PullResult
from bufferop.planning.plan import Plan
from bufferop.planning.policy import Policy
from bufferop.runtime.events import EventRecorder
from bufferop.runtime.published import Published
from bufferop.telemetry.metrics import Metrics

Pulls = Mapping[str, PullResult]
"""By the node's UID."""


@dataclass(frozen=True, eq=False)
class Planned:
    """A config as it was last planned."""

    config: BufferConfig
    reference: Mapping[str, str]
    """For Events."""
    groups: Groups
    plan: Plan
    deleting: Collection[str]
    """UIDs of the pods that we are deleting, or have deleted."""
    any_user: bool
    """Whether its namespace refuses a fixed UID and assigns its own, as OpenShift does."""
    lacks_quota: bool


@dataclass(frozen=True)
class Shared:
    client: Client
    cache: ClusterCache
    events: EventRecorder
    policy: Policy
    metrics: Metrics
    failures: Failures

    # These are by the config's UID.
    planned: Published[Planned]
    bursts: Published[tuple[FullPod, ...]]
    """The placeholders that have given way to a burst, or are to, for as long as it lasts."""
    yielded: Published[tuple[FullPod, ...]]
    """The same for pods that cannot preempt."""
    ceded: Published[tuple[FullPod, ...]]
    """The same for a deferred resize, and for pods that a quota refuses."""
    pulls: Published[Pulls]

    @property
    def victims(self) -> tuple[Published[tuple[FullPod, ...]], ...]:
        return self.bursts, self.yielded, self.ceded

    def pods_of(self, config: BufferConfig) -> Collection[FullPod]:
        return self.cache.snapshot.owned_by(config.namespace, config.uid)
