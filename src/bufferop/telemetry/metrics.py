"""Prometheus metrics. Their names and labels are public.

What describes a config is read at each scrape and never stored here, so its series end with it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    Metric,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

_PREFIX = "buffer_operator_"
_DURATION_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)

_REFILL_BUCKETS = (1, 2.5, 5, 10, 30, 60, 120, 180, 240, 300, 450, 600, 900, 1800)
_STARTUP_BUCKETS = (1, 2.5, 5, 10, 20, 30, 45, 60, 90, 120, 180, 300, 600, 1800)

STARTS = ("instant", "waited")

_CONFIG = ("config_namespace", "config")
_GROUP = (*_CONFIG, "type", "pool")
_DOMAIN = (*_GROUP, "domain")
READ_AT_EACH_SCRAPE: dict[str, tuple[str, tuple[str, ...]]] = {
    "placeholder_pods_current": (
        "Placeholders that exist and are not terminating, Pending ones included.",
        _GROUP,
    ),
    "placeholder_pods_desired": (
        "Placeholders that should exist. It is the target, less any empty places above the"
        " wanted size, which are not refilled while a fall waits for its cooldown.",
        _GROUP,
    ),
    "placeholder_pods_ready": ("Placeholders that run on a usable node.", _GROUP),
    "placeholder_pods_used": ("Placeholders used up, in a window that does not refill.", _GROUP),
    "condition": (
        "1 for each condition of a config, with its status and reason.",
        (*_CONFIG, "condition", "status", "reason"),
    ),
    "domain_placeholder_pods_desired": ("The desired placeholders of one domain.", _DOMAIN),
    "domain_placeholder_pods_ready": ("The ready placeholders of one domain.", _DOMAIN),
    "preemptions_total": (
        "Placeholders whose room a real pod took, including those that the operator deleted for"
        " a burst. Kubernetes before 1.26 does not mark them, so there any that somebody else"
        " deleted from a usable node counts. It stays at zero for virtual pods.",
        _GROUP,
    ),
    "workload_starts_total": ("Workload pods bound in a config's scope.", (*_CONFIG, "start")),
    "workload_waits_total": (
        "Workload pods that waited for a node, by the reason and by the config that came"
        " closest to starting them. The config is empty if none did.",
        ("reason", *_CONFIG),
    ),
    "cost_per_month": (
        "What the room that a buffer holds now costs in a month.",
        (*_CONFIG, "currency"),
    ),
    "node_cost_per_month": (
        "What the nodes that exist only for a buffer cost in a month.",
        (*_CONFIG, "currency"),
    ),
    "cost_total": (
        "What a buffer's room has cost. The placeholders of an invalid config go on counting,"
        " at the last prices that this leader could read.",
        (*_CONFIG, "currency"),
    ),
    "node_cost_total": (
        "What the nodes that exist only for a buffer have cost.",
        (*_CONFIG, "currency"),
    ),
    "placeholder_pods_would_hold": (
        "Placeholders that a config with observeOnly would have if it were live.",
        _GROUP,
    ),
    "observed_instant_ratio": (
        "For a config with observeOnly, the share of starts that would have been instant if it"
        ' were live (case="live"), and the share that was (case="actual").',
        (*_CONFIG, "case"),
    ),
    "observed_node_cost_per_month": (
        "What a config with observeOnly would have added to the bill, as a mean for a month.",
        (*_CONFIG, "currency"),
    ),
    "budget_per_month": ("A config's pricing.monthlyBudget.", (*_CONFIG, "currency")),
    "budget_spent": (
        "What a config with a budget has added to the bill in the last 30 days. Under observeOnly"
        " it includes what the config would have added.",
        (*_CONFIG, "currency"),
    ),
    "unlimited_node_cost_per_month": (
        "What a config with a budget would have added to the bill without it, as a mean for a"
        " month. For an adaptive buffer, that is what its goal would cost.",
        (*_CONFIG, "currency"),
    ),
    "starts_saved_total": (
        "Instant starts that took room which a buffer held, where no other free room would have"
        " done. Each is credited to the config that gave most of the room.",
        _CONFIG,
    ),
    "cluster_workload_starts_total": (
        "Workload pods bound anywhere. It gives a baseline before any buffer exists.",
        ("start",),
    ),
    "cluster_cpu_total_cores": ("Allocatable CPU of Ready, schedulable nodes.", ()),
    "cluster_cpu_available_cores": ("Allocatable CPU, less all pods but placeholders.", ()),
    "cluster_memory_total_bytes": ("Allocatable memory of Ready, schedulable nodes.", ()),
    "cluster_memory_available_bytes": ("Allocatable memory, less all pods but placeholders.", ()),
    "cache_age_seconds": (
        "Time since the last sign that a watch is current. It is under 35 when all is well.",
        ("resource",),
    ),
    "queue_depth": ("Configs that wait to be reconciled.", ()),
}


class Sample(NamedTuple):
    name: str
    value: float
    labels: tuple[str, ...] = ()


class Metrics(Collector):
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        self.leading = False
        self.read: Callable[[], Iterable[Sample]] | None = None
        """Set while there is a view of the cluster to read from."""
        self.reconciles = Counter(f"{_PREFIX}reconcile_total", "Reconciles.", registry=registry)
        self.reconcile_errors = Counter(
            f"{_PREFIX}reconcile_errors_total",
            "Reconciles in which a request, or the operator itself, failed.",
            registry=registry,
        )
        self.controller_failures = Counter(
            f"{_PREFIX}controller_failures_total",
            "Exceptions in a controller. Each is a bug.",
            ["controller"],
            registry=registry,
        )
        self.reconcile_duration = Histogram(
            f"{_PREFIX}reconcile_duration_seconds",
            "How long a reconcile takes, its requests included.",
            buckets=_DURATION_BUCKETS,
            registry=registry,
        )
        self.refill_duration = Histogram(
            f"{_PREFIX}refill_duration_seconds",
            "How long a group was short of its target.",
            ["type"],
            buckets=_REFILL_BUCKETS,
            registry=registry,
        )
        self.startup_duration = Histogram(
            f"{_PREFIX}workload_startup_duration_seconds",
            "How long a workload pod took until it ran, from its creation or the lifting of its"
            " scheduling gates. Image pulls and init containers are included.",
            ["start"],
            buckets=_STARTUP_BUCKETS,
            registry=registry,
        )
        # A series that first appears above zero loses that rise to `increase`.
        for start in STARTS:
            self.startup_duration.labels(start)
        self.api_requests = Counter(
            f"{_PREFIX}api_requests_total",
            "Requests to the API server. The code is 0 where no answer came.",
            ["method", "code"],
            registry=registry,
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(f"{_PREFIX}leader", "1 on the replica that acts.", self.leading)
        if self.read is None:
            return
        # Hold anchors and top-level spare anchors have the same labels, and add up. So do domains.
        series: dict[str, dict[tuple[str, ...], float]] = defaultdict(lambda: defaultdict(float))
        for reading in self.read():
            series[reading.name][reading.labels] += reading.value
        for name, values in series.items():
            meaning, labels = READ_AT_EACH_SCRAPE[name]
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"{_PREFIX}{name}", meaning, labels=labels)
            for label_values, value in values.items():
                family.add_metric(label_values, value)
            yield family
