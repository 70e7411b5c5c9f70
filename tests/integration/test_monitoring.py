"""The alerts and the dashboard, in a Prometheus that scrapes the operator."""

import json
import math
import re
import signal
import time
from functools import partial
from string import Template

import pytest

from tests.support import specs
from tests.support.cluster import ROOT, pool
from tests.support.programs import prometheus_programs
from tests.support.prometheus import ALERTS, DASHBOARD, RECORDS, Prometheus
from tests.support.promql import grouping_labels, selectors
from tests.support.views import Role
from tests.support.waiting import eventually

BOARD = json.loads(DASHBOARD.read_text())
PANELS = {each["title"]: each for each in BOARD["panels"] if each["type"] != "row"}
TARGETS = [target for panel in PANELS.values() for target in panel["targets"]]
NO_LEADER = "BufferOperatorNoLeader"
REFUSED = 12
DOCUMENTED = re.findall(
    r"```promql\n(.*?)```", (ROOT / "docs/operate/monitoring.md").read_text(), re.S
)


def expanded(query, **variables):
    """As Grafana would send it."""
    usual = {each["name"]: each.get("allValue") for each in BOARD["templating"]["list"]}
    usual |= {"__range": "1h", "__rate_interval": "5m"}
    return Template(query).substitute(usual | variables)


def test_the_names_in_a_query_are_told_from_its_functions_and_text():
    query = 'sum by (a, b) (rate(x{c=~"d", e="f"}[5m])) > 0.1 or on (g) abs(typo) and y'

    assert selectors(query) == [("x", {"c", "e"}), ("typo", set()), ("y", set())]
    assert grouping_labels(query) == {"a", "b", "g"}


async def test_every_query_works_on_what_the_operator_exports(cluster):
    programs = await prometheus_programs()
    await cluster.add_nodes(1, pool(cpu=4))
    leader = await cluster.start_operator()
    standby = await cluster.start_operator(lead=False)
    prometheus = Prometheus(programs, cluster.directory, [leader, standby])
    cluster.cleanup.callback(prometheus.process.kill)
    await add_buffers(cluster)
    # A counter must be scraped before it rises, or it has no rate.
    await eventually(lambda: shown(prometheus, "Fill"), equals=[4 / 5])
    await eventually(lambda: shown(prometheus, "Preemptions"), equals=[0])
    await eventually(lambda: prometheus.values("buffer_operator_leader"), equals=[0, 1])
    assert await shown(prometheus, "Instant starts") == []
    await eventually(lambda: shown(prometheus, "Starts saved, 7 days"), equals=[0])
    await preempt_and_refill(cluster)
    await add_refused_buffers(cluster)

    await check_queries(prometheus)
    await check_variables(prometheus, cluster.namespace)
    await check_figures(prometheus)
    await check_alerts_through_a_failover(prometheus, leader, standby)
    await check_figures(prometheus)
    await check_the_week_over_two_leaders(prometheus, cluster)
    for target in TARGETS:
        # So short a window has times without a start, a refill or a reconcile.
        values = await prometheus.history(expanded(target["expr"], __rate_interval="2s"))
        assert all(map(math.isfinite, values)), target


async def add_buffers(cluster):
    """Three that fill the node, priced at 730 a month for each pod, and one that cannot run."""
    for name, number, currency in (("a", 2, "USD"), ("b", 1, "€"), ("c", 1, None)):
        pricing = {"perHour": {"cpu": 1}, "currency": currency}
        config = await cluster.add_config(specs.fixed(number) | {"pricing": pricing}, name)
        await config.filled(number)
    await cluster.add_config(specs.anchors(nodePools=[specs.pool("gpu", specs.absolute(1))]), "gpu")
    pricing = {"perHour": {"cpu": 1}, "currency": "USD", "monthlyBudget": 0.01}
    budgeted = specs.fixed(1) | {"pricing": pricing}
    await cluster.add_config(budgeted, "poor")
    pools = {"nodeBuffer": {"nodePools": [specs.pool("gpu", specs.absolute(1))]}}
    await cluster.add_config(budgeted | pools | {"observeOnly": True}, "watched")
    # Only this one has a cost: the other's pool has no node to go by.
    await cluster.add_config(budgeted | {"observeOnly": True}, "priced")


async def preempt_and_refill(cluster):
    await cluster.deploy("web", 1)
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=1)
    await cluster.add_nodes(1, pool(cpu=1))
    await eventually(lambda: cluster.running(Role.BUFFER), equals=4)


async def add_refused_buffers(cluster):
    """Enough of them for their first retries to pass the error rate of five minutes."""
    anchors = {"nodeBuffer": {"nodePools": [specs.pool("gpu", specs.absolute(6))]}}
    spec = specs.fixed(6, runtimeClassName="missing") | anchors
    for index in range(REFUSED):
        await cluster.add_config(spec, f"refused-{index}")


async def shown(prometheus, title, **variables):
    (target,) = PANELS[title]["targets"]
    return await prometheus.values(expanded(target["expr"], **variables))


async def check_queries(prometheus):
    queries = [(expanded(each["expr"]), each["legendFormat"]) for each in TARGETS]
    queries += [(each["expr"], each["annotations"]["description"]) for each in ALERTS.values()]
    queries += [(each["expr"], "") for each in RECORDS.values()]
    for query, text in queries:
        if query != ALERTS[NO_LEADER]["expr"]:
            await eventually(partial(check_answer, prometheus, query, text))
        await eventually(partial(check_names, prometheus, query))


async def check_names(prometheus, query):
    known = {metric: await prometheus.labels(metric) for metric, _ in selectors(query)}
    assert known, query
    for metric, matched_on in selectors(query):
        assert {"__name__", *matched_on} <= known[metric], (metric, query)
    assert grouping_labels(query) <= set().union(*known.values()), query
    return True


async def check_answer(prometheus, query, text):
    series = await prometheus.query(query)
    assert series, query
    printed = re.findall(r"(?:\{\{|\$labels\.)(\w+)", text)
    assert set(printed) <= {name for labels, _ in series for name in labels}, (query, text)
    return True


async def check_variables(prometheus, namespace):
    async def options(name, **variables):
        (variable,) = (each for each in BOARD["templating"]["list"] if each["name"] == name)
        query = expanded(variable["query"], **variables)
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
        return set(await prometheus.get(f"label/{label}/values", **{"match[]": series}))

    assert await options("namespace") == {namespace}
    assert await options("config", namespace=namespace) >= {"a", "b", "c", "gpu"}
    assert await options("config", namespace="other") == set()
    for target in TARGETS:
        if "$config" in target["expr"]:
            assert await prometheus.query(expanded(target["expr"], namespace="other")) == []
            assert await prometheus.query(expanded(target["expr"], config="other")) == []


async def check_figures(prometheus):
    async def costs():
        found = await prometheus.query(expanded(PANELS["Cost per month"]["targets"][0]["expr"]))
        return {labels["currency"]: value for labels, value in found}

    await eventually(costs, equals={"USD": 1460, "€": 730, "no currency": 730})
    await eventually(lambda: shown(prometheus, "Fill", config="(a|b|c|gpu)"), equals=[4 / 5])
    for title in ("Instant starts", "Preemptions", "Leaders"):
        await eventually(partial(shown, prometheus, title), equals=[1])


async def check_alerts_through_a_failover(prometheus, leader, standby):
    """How long each takes to fire is a case for promtool."""

    async def active():
        return {dict(labels)["alertname"] for labels in await prometheus.alerts()}

    async def group_alerts():
        alerts = await prometheus.alerts()
        began = await prometheus.query('{__name__=~"group:.*:since"}')
        return (
            {labels: since for labels, since in alerts.items() if "config" in dict(labels)},
            {frozenset(labels.items()): since for labels, since in began},
        )

    await eventually(active, equals=ALERTS.keys() - {NO_LEADER})
    # One anchor is Pending, and both groups of each refused config are off their target.
    for matchers, count in (
        ('alertname=~".*PendingTooLong", config="gpu", reason="WaitingForNodes"', 1),
        ('alertname=~".*Mismatch", reason="CreateRefused"', 2 * REFUSED),
    ):
        await eventually(partial(prometheus.values, f"ALERTS{{{matchers}}}"), equals=[1] * count)
    before = await group_alerts()

    # The standby is held back until Prometheus has seen the gap between the leaders.
    standby.signal(signal.SIGSTOP)
    await leader.stop()
    await eventually(lambda: shown(prometheus, "Fill"), equals=[])
    await eventually(active, equals=ALERTS.keys())
    standby.signal(signal.SIGCONT)
    await eventually(lambda: shown(prometheus, "Fill"))
    await eventually(active, equals=ALERTS.keys() - {NO_LEADER})

    # The new leader may find another reason, which adds an alert.
    for was, now in zip(before, await group_alerts(), strict=True):
        assert was.items() <= now.items()


async def check_the_week_over_two_leaders(prometheus, cluster):
    """The first leader has seen one start saved, and the second is about to see another."""
    await eventually(lambda: prometheus.values("buffer_operator_starts_saved_total"))
    await cluster.deploy("api", 1)
    await eventually(lambda: shown(prometheus, "Starts saved, 7 days"), equals=[2])
    (block,) = DOCUMENTED
    queries = block.split("\n\n")
    queries += [
        expanded(PANELS[f"{title}, 7 days"]["targets"][0]["expr"])
        for title in ("Cost", "Cost per saved start")
    ]

    async def agree():
        now = time.time()
        cost, saved, each, total, total_each = [
            {
                labels.get("config") or labels["currency"]: value
                for labels, value in await prometheus.query(query, time=now)
            }
            for query in queries
        ]
        raw = await prometheus.get("query", query="buffer_operator_cost_total[7d]", time=now)
        for name, currency, pods in (("a", "USD", 2), ("b", "€", 1), ("c", "no currency", 1)):
            terms = [one["values"] for one in raw["result"] if one["metric"]["config"] == name]
            counted = sum(float(term[-1][1]) - float(term[0][1]) for term in terms)
            assert len(terms) == 2
            # Prometheus extrapolates each term by a part of its scrape interval.
            assert cost[name] == pytest.approx(counted, rel=0.2, abs=pods / 3600)
            assert total[currency] == cost[name] >= counted > 0
            expected = pytest.approx(cost[name] / saved[name]) if saved[name] else None
            assert each.get(name) == total_each.get(currency) == expected
        return sum(saved.values())

    await eventually(agree, equals=2)
