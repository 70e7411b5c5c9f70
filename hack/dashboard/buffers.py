"""The panels about the buffers: how full they are, what they give and what they cost."""

from hack.dashboard.grafana import graph, stat
from hack.dashboard.queries import CONFIG, GROUP, chosen, costs, filled, pods, quantile, rate

_CONFIG_NAME = "{{config_namespace}}/{{config}}"
_GROUP_NAME = _CONFIG_NAME + " {{type}} {{pool}}"
_INSTANT = 'start="instant"'


def rows() -> dict[str, list[list[dict]]]:
    return {
        "Overview": [_overview()],
        "Fill": [_fill()],
        "Starts and preemptions": [_starts(), _outcomes(), _preemptions()],
        "Cost and capacity": [_cost()],
        "Budgets and configs that only observe": [_budgets(), _observed()],
    }


def _overview() -> list[dict]:
    starts = f"sum(increase({chosen('workload_starts_total')}[$__range]))"
    instant = f"sum(increase({chosen('workload_starts_total', _INSTANT)}[$__range]))"
    return [
        stat(
            "Fill",
            "Running placeholders as a share of the targets, now."
            " One group's surplus does not make up for another's shortage.",
            "percentunit",
            {"Fill": f"sum({filled()}) / (sum({pods('desired')}) > 0)"},
            empty="No target",
            colors={None: "red", 0.5: "orange", 1: "green"},
        ),
        stat(
            "Instant starts",
            "The share of workload pods that did not wait for a node, over the time range."
            " A pod in the scope of two configs counts twice.",
            "percentunit",
            {"Instant": f"{instant} / ({starts} > 0)"},
            empty="No starts",
        ),
        stat(
            "Preemptions",
            "Placeholders whose room a real pod took, over the time range.",
            "short",
            {"Preempted": f"round(sum(increase({chosen('preemptions_total')}[$__range])))"},
        ),
        stat(
            "Cost per month",
            "What the priced buffers cost as they stand now, one figure for each currency.",
            "locale",
            {"{{currency}}": f"sum by (currency) ({costs()})"},
            empty="No pricing",
            text="value_and_name",
        ),
        stat(
            "Leaders",
            "Replicas that act. It should be 1.",
            "none",
            {"Leaders": "sum(buffer_operator_leader)"},
            empty="Not scraped",
            colors={None: "red", 1: "green", 2: "orange"},
        ),
    ]


def _fill() -> list[dict]:
    current, ready = chosen("placeholder_pods_current"), chosen("placeholder_pods_ready")
    stages = {"Target": "desired", "Existing": "current", "Running": "ready"}
    return [
        graph(
            "Fill by group",
            "Running placeholders as a share of the target. A target of zero has no line.",
            "percentunit",
            {_GROUP_NAME: f"{filled()} / ({pods('desired')} > 0)"},
            empty="No target",
        ),
        graph(
            "Placeholders",
            "Fewer existing than the target: creation is refused, or the config is invalid."
            " Fewer running than existing: they wait for a node or an image.",
            "short",
            {legend: f"sum({pods(stage)})" for legend, stage in stages.items()},
            decimals=0,
        ),
        graph(
            "Pending placeholders",
            "Placeholders that exist and do not run on a usable node.",
            "short",
            {_GROUP_NAME: f"max by ({GROUP}) ({current} - {ready})"},
            decimals=0,
        ),
    ]


def _starts() -> list[dict]:
    everywhere = "buffer_operator_cluster_workload_starts_total"
    starts = rate(chosen("workload_starts_total"), CONFIG)
    instant = rate(chosen("workload_starts_total", _INSTANT), CONFIG)
    instant_everywhere = rate(f"{everywhere}{{{_INSTANT}}}")
    return [
        graph(
            "Instant starts by config",
            "The share of workload pods that did not wait for a node, in each config's scope"
            " and in the whole cluster. There is no line while no pod starts.",
            "percentunit",
            {
                _CONFIG_NAME: f"{instant} / ({starts} > 0)",
                "Whole cluster": f"{instant_everywhere} / ({rate(everywhere)} > 0)",
            },
            empty="No starts",
            sparse=True,
        ),
        graph(
            "Workload starts, whole cluster",
            "Workload pods bound each minute, at once or after waiting for a node.",
            "cpm",
            {"{{start}}": f"60 * {rate(everywhere, 'start')}"},
        ),
    ]


def _outcomes() -> list[dict]:
    startups = "workload_startup_duration_seconds"
    return [
        graph(
            "Starts saved by config",
            "Pods that would have waited without the buffer, each minute.",
            "cpm",
            {_CONFIG_NAME: f"60 * {rate(chosen('starts_saved_total'), CONFIG)}"},
        ),
        graph(
            "Waits by reason, whole cluster",
            "Workload pods that had to wait for a node, each minute."
            " `bufferop explain pod/NAME` says what would have helped.",
            "cpm",
            {"{{reason}}": f"60 * {rate('buffer_operator_workload_waits_total', 'reason')}"},
        ),
        graph(
            "Time to running, whole cluster",
            "From a workload pod's creation until it runs. For an instant start, most of it goes"
            " to image pulls and init containers.",
            "s",
            {
                "{{start}} median": quantile(0.5, startups, "le, start"),
                "{{start}} p95": quantile(0.95, startups, "le, start"),
            },
            empty="No starts",
            sparse=True,
        ),
    ]


def _preemptions() -> list[dict]:
    return [
        graph(
            "Preemptions by group",
            "Placeholders whose room a real pod took, each minute.",
            "cpm",
            {_GROUP_NAME: f"60 * {rate(chosen('preemptions_total'), GROUP)}"},
        ),
        graph(
            "Refill time, all configs",
            "How long a group was short of its target, shown when it is full again.",
            "s",
            {
                "{{type}} median": quantile(0.5, "refill_duration_seconds", "le, type"),
                "{{type}} p95": quantile(0.95, "refill_duration_seconds", "le, type"),
            },
            empty="No refills",
            sparse=True,
        ),
    ]


def _budgets() -> list[dict]:
    priced = _CONFIG_NAME + " ({{currency}})"
    return [
        graph(
            "Budget spent",
            "What the buffer has added to the bill in the last 30 days, as a share of its budget.",
            "percentunit",
            {_CONFIG_NAME: f"{costs('budget_spent')} / ({costs('budget_per_month')} > 0)"},
            empty="No budget",
        ),
        graph(
            "Cost per month with no budget",
            "What the buffer would have cost without its budget. For an adaptive buffer, that is"
            " what its goal would cost.",
            "locale",
            {priced: costs("unlimited_node_cost_per_month")},
            empty="No budget",
        ),
    ]


def _observed() -> list[dict]:
    shares = f"max by ({CONFIG}, case) ({chosen('observed_instant_ratio')})"
    return [
        graph(
            "Placeholders if live",
            "The sizes that a config with observeOnly would have.",
            "short",
            {_GROUP_NAME: pods("would_hold")},
            empty="None observes",
            decimals=0,
        ),
        graph(
            "Instant starts if live",
            "The share of pods that would have started at once, and the share that did.",
            "percentunit",
            {_CONFIG_NAME + " {{case}}": shares},
            empty="None observes",
        ),
        graph(
            "Node cost per month if live",
            "An estimate of what a config with observeOnly would have added to the bill.",
            "locale",
            {_CONFIG_NAME + " ({{currency}})": costs("observed_node_cost_per_month")},
            empty="None observes",
        ),
    ]


def _cost() -> list[dict]:
    def capacity(resource: str, unit: str) -> dict[str, str]:
        return {
            "Allocatable": f"max(buffer_operator_cluster_{resource}_total_{unit})",
            "Available": f"max(buffer_operator_cluster_{resource}_available_{unit})",
        }

    room = "Of Ready, schedulable nodes. What placeholders hold counts as available."
    return [
        graph(
            "Cost per month by config",
            "730 hours of the running buffer pods and the spare nodes, at the config's prices.",
            "locale",
            {_CONFIG_NAME + " ({{currency}})": costs()},
            empty="No pricing",
        ),
        graph(
            "Node cost per month by config",
            "An estimate: 730 hours of the nodes that exist only for the config's placeholders.",
            "locale",
            {_CONFIG_NAME + " ({{currency}})": costs("node_cost_per_month")},
            empty="No pricing",
        ),
        graph("CPU, whole cluster", room, "suffix:cores", capacity("cpu", "cores")),
        graph("Memory, whole cluster", room, "bytes", capacity("memory", "bytes")),
    ]
