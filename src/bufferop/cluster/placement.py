"""All that a pod's spec says about where it may run, its requests aside. Replicas share one."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self
from weakref import WeakValueDictionary

from msgspec import Struct, json

from bufferop.cluster import wire
from bufferop.cluster.anti_affinity import AntiAffinityTerm, anti_affinity_of
from bufferop.cluster.quantity import Resources, parse_resources
from bufferop.cluster.scope import REQUIRED, Scope
from bufferop.cluster.selectors import Labels, Selector, label_selector, selector_of

DEFAULT_SCHEDULER = "default-scheduler"

_EVERY_ADDRESS = "0.0.0.0"
_RAW_FIELDS = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "overhead")


class HostPort(NamedTuple):
    port: int
    protocol: str = "TCP"
    address: str = _EVERY_ADDRESS

    def clashes_with(self, other: "HostPort") -> bool:
        addresses = {self.address, other.address}
        return self[:2] == other[:2] and (len(addresses) == 1 or _EVERY_ADDRESS in addresses)


class SpreadConstraint(Struct, frozen=True):
    topology_key: str
    max_skew: int
    selector: Selector
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    honors_affinity: bool = True
    honors_taints: bool = False

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        return cls(
            given["topologyKey"],
            given["maxSkew"],
            label_selector(given.get("labelSelector") or {}),
            tuple(given.get("matchLabelKeys") or ()),
            given.get("minDomains") or 1,
            given.get("nodeAffinityPolicy") != "Ignore",
            given.get("nodeTaintsPolicy") == "Honor",
        )

    def selector_for(self, labels: Labels) -> Selector:
        """For a pod with these labels. Unlike elsewhere, an empty selector counts no pod."""
        own = {key: labels[key] for key in self.match_label_keys if key in labels}
        return tuple(sorted({*self.selector, *selector_of(own)}))


class Placement(Struct, frozen=True, cache_hash=True, weakref=True):
    scope: Scope = Scope()
    anti_affinity: tuple[AntiAffinityTerm, ...] = ()
    spread: tuple[SpreadConstraint, ...] = ()
    """Those with DoNotSchedule. The others keep no pod from starting."""
    host_ports: tuple[HostPort, ...] = ()
    scheduler_name: str = DEFAULT_SCHEDULER
    preempts: bool = True
    has_pod_affinity: bool = False
    """Required affinity to other pods."""
    has_resource_claims: bool = False
    has_volume_claims: bool = False
    soft_spread: tuple[SpreadConstraint, ...] = ()
    raw: tuple[bytes, ...] = ()
    runtime_class: str = ""

    @property
    def overhead(self) -> Resources:
        """What its RuntimeClass adds to a pod's requests."""
        return parse_resources(self.as_written().get("overhead", {}))

    def as_written(self) -> dict[str, Any]:
        """The spec's selector, affinity, tolerations, spread constraints and overhead."""
        return _parsed(self.raw)


_in_use: WeakValueDictionary[object, Placement] = WeakValueDictionary()


def placement_of(spec: wire.PodSpec, *, is_daemon: bool = False) -> Placement:
    affinity = bytes(spec.affinity)
    # Each pod of a DaemonSet names its own node, so with that no two could share a placement.
    if is_daemon and b"podAntiAffinity" not in affinity:
        affinity = b"null"
    spread = bytes(spec.topology_spread_constraints)
    raw = bytes(spec.node_selector), affinity, bytes(spec.tolerations), spread, bytes(spec.overhead)
    ports = _host_ports(spec)
    claims = bool(spec.resource_claims), _has_volume_claims(spec)
    key = raw, ports, spec.scheduler_name, spec.preemption_policy, claims, spec.runtime_class_name
    if (placement := _in_use.get(key)) is None:
        written = _parsed(raw)
        hard, given = hard_spread(written), written.get("topologySpreadConstraints", ())
        soft = [each for each in given if each not in hard]
        placement = _in_use[key] = Placement(
            Scope.of(written),
            anti_affinity_of(written),
            tuple(SpreadConstraint.of(each) for each in hard),
            ports,
            spec.scheduler_name or DEFAULT_SCHEDULER,
            spec.preemption_policy != "Never",
            bool((written.get("affinity", {}).get("podAffinity") or {}).get(REQUIRED)),
            *claims,
            soft_spread=tuple(SpreadConstraint.of(each) for each in soft),
            raw=raw,
            runtime_class=spec.runtime_class_name,
        )
    return placement


def hard_spread(pod_spec: Mapping[str, Any]) -> list[dict[str, Any]]:
    constraints = pod_spec.get("topologySpreadConstraints") or ()
    return [each for each in constraints if each.get("whenUnsatisfiable") != "ScheduleAnyway"]


def _parsed(raw: tuple[bytes, ...]) -> dict[str, Any]:
    fields = zip(_RAW_FIELDS, map(json.decode, raw), strict=False)
    return {name: value for name, value in fields if value}


def _host_ports(spec: wire.PodSpec) -> tuple[HostPort, ...]:
    # Loops and not generators, as this runs for every event of every pod.
    ports: tuple[HostPort, ...] = ()
    for container in spec.containers + spec.init_containers:
        for each in container.ports:
            port = each.host_port or (spec.host_network and each.container_port)
            if port and (container.restart_policy == "Always" or container in spec.containers):
                ports += (HostPort(port, each.protocol, each.host_ip or _EVERY_ADDRESS),)
    return ports


def _has_volume_claims(spec: wire.PodSpec) -> bool:
    for volume in spec.volumes:
        if volume.persistent_volume_claim is not None or volume.ephemeral is not None:
            return True
    return False
