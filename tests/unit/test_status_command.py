import io
import json
import re
from datetime import timedelta

import pytest
from msgspec.structs import replace
from rich.console import Console

from bufferop.cache.state import Installed
from bufferop.cli.commands.status.leader import Leader
from bufferop.cli.commands.status.live import live_status
from bufferop.cli.commands.status.output import status_text
from bufferop.cli.commands.status.report import status_report
from bufferop.cli.commands.status.watch import ConfigFilter
from bufferop.cli.output.formats import as_json
from bufferop.cli.output.sheet import span
from bufferop.cluster.pod import Role
from tests.support import records, specs
from tests.support.world import World

HELD = Leader(state="Held", holder="a", message="a holds the Lease.")
EVERYTHING = ConfigFilter(None)


def report_of(world, leader=HELD, chosen=EVERYTHING, installed=True):
    cluster, now = world.state(installed=installed), records.at(world.seconds)
    return status_report(chosen.of(cluster), cluster, now, leader, chosen.with_orphans(cluster))


def shown(world, **options):
    console = Console(file=io.StringIO(), soft_wrap=True, _environ={}, **options)
    console.print(status_text(report_of(world), console))
    return console.file.getvalue()


def busy_world():
    """Half filled, cooling down, priced and scheduled."""
    extras = {
        "pricing": {"currency": "USD", "perHour": {"cpu": 1}},
        "schedules": [
            specs.window("morning", "30 8 * * *", "1h", "Asia/Tokyo", bufferPods={"number": 9})
        ],
    }
    world = World(specs.fixed(4) | extras, records.node("n", 2))
    world.seconds = 3600
    world.converge()
    world.edit(specs.fixed(6) | extras)
    world.seconds += 90
    world.converge()
    return world


def test_a_group_that_is_already_at_its_wanted_size_shows_the_target_that_is_held():
    world = World(specs.fixed(3), records.node("n", 4))
    world.converge()
    world.edit(specs.fixed(2))
    world.converge()
    world.remove(world.having(Role.BUFFER)[0])

    assert "2 are held, and a rise to 3 or fewer needs no cooldown for 10m" in shown(world)


def test_a_pipe_gets_each_fact_on_a_plain_line():
    assert shown(busy_world()).splitlines() == [
        "buffers/buffer  WaitingForNodes",
        "  buffer pods  ##########++++++++++  2/4 (1 cpu, 1Gi memory each)",
        "               Fixed at 6.",
        "  cooldown     stays at 4 for 3m 30s, although 6 are wanted",
        "  room         2 more pods could start now",
        "  cost         1,460.00 USD a month",
        "               about 1,460.00 USD a month for nodes that exist only for placeholders",
        "  next window  morning opens Wed 08:30 Asia/Tokyo, in 22h 28m",
        "  unfilled     WaitingForNodes: 2 of 4 buffer pods are running."
        ' The scheduler says: "Insufficient room".'
        " An autoscaler should add a node.",
    ]


def test_costs_add_up_within_each_currency():
    cluster = World(specs.fixed(1), records.node("n")).state(installed=False)
    for name, currency in (("a", "USD"), ("b", "€"), ("c", "USD"), ("unpriced", None)):
        pricing = currency and {"currency": currency, "perHour": {"cpu": 1}}
        world = World(specs.fixed(1), records.node(name, 2))
        world.config = records.config(specs.fixed(1) | {"pricing": pricing}, name)
        world.converge()
        cluster.snapshot.change_node(None, records.node(name, 2))
        (pod,) = world.having(Role.BUFFER)
        cluster.snapshot.change_pod(None, replace(pod, uid=name))
        cluster.installed["buffers", name] = Installed(world.config, world.status)
    cluster.snapshot.change_pod(None, records.workload("c"))

    report = status_report(EVERYTHING.of(cluster), cluster, records.at(0), HELD, [])

    assert json.loads(as_json(report))["totals"] == [
        {"currency": "USD", "configs": 2, "costPerMonth": 1460, "nodeCostPerMonth": 1460},
        {"currency": "€", "configs": 1, "costPerMonth": 730, "nodeCostPerMonth": 1460},
    ]
    assert status_text(report, Console()).plain.splitlines()[-5:-2] == [
        "Total  3 configs, and 1 with no cost",
        "  cost         1,460.00 USD a month",
        "               about 1,460.00 USD a month for nodes that exist only for placeholders",
    ]


@pytest.mark.parametrize("width", [40, 80, 120])
def test_a_terminal_gets_no_line_longer_than_it(width):
    lines = re.sub("\x1b[^m]*m", "", shown(busy_world(), force_terminal=True, width=width))
    assert "██████████▒▒▒▒▒▒▒▒▒▒" in lines
    assert max(map(len, lines.splitlines())) <= width


def test_others_words_are_neither_markup_nor_escapes():
    world = busy_world()
    for pod in world.having(Role.BUFFER):
        world.put(replace(pod, status_message="[red]:smile:\x1b]0;title\x07\n"))
    assert "[red]:smile: ]0;title" in shown(
        world, force_terminal=True, width=200, color_system=None
    )


@pytest.mark.parametrize(("room", "bar"), [(1, "#" + "+" * 19), (99, "#" * 19 + "+")])
def test_a_bar_looks_full_or_empty_only_when_it_is(room, bar):
    world = World(specs.fixed(100), records.node("n", room))
    world.converge()
    assert f"  {bar}  {room}/100" in shown(world)


def test_a_config_that_no_operator_has_seen_says_so():
    (item,) = report_of(World(specs.fixed(2), records.node("n"))).items
    assert [each.reason for each in item.findings] == ["WaitingForNodes", "NotObserved"]
    assert "check that the operator runs" in item.findings[0].message


def test_a_watch_prints_again_when_only_the_leader_changes(capsys):
    world, gone = busy_world(), Leader(state="Released", message="Nobody holds the Lease.")
    with live_status(Console(), "table") as show:
        for leader in (HELD, HELD, gone, gone):
            show(report_of(world, leader), True)

    _, before, after = re.split(r"(?m)^[-\dT:]+Z\n", capsys.readouterr().out)
    assert after == f"No leader: {gone.message}\n\n{before}"


def orphaned_world():
    world = World(specs.fixed(3), records.node("n"))
    world.converge()
    world.put(*(replace(pod, owner_uid="") for pod in world.having(Role.BUFFER)[:2]))
    return world


@pytest.mark.parametrize("suspend", [False, True])
def test_orphans_are_named_once_whether_or_not_a_config_reports_them(suspend):
    world = orphaned_world()
    world.edit(specs.fixed(1) | {"suspend": suspend})
    assert shown(world).count("kubectl delete pod -n buffers ") == 1


@pytest.mark.parametrize(
    ("chosen", "found"),
    [
        (EVERYTHING, [("buffers", 2)]),
        (ConfigFilter("buffers"), [("buffers", 2)]),
        (ConfigFilter("other"), []),
        (ConfigFilter(None, ("elsewhere",)), []),
    ],
)
def test_orphans_without_a_config_are_reported_for_the_namespaces_in_view(chosen, found):
    report = report_of(orphaned_world(), chosen=chosen, installed=False)
    assert [(each.namespace, each.pods) for each in report.orphans] == found


def test_an_invalid_config_gives_its_error():
    assert "error        InvalidSpec: spec.bufferPods: is required" in shown(World({}))


def test_a_window_that_opens_again_before_it_ends_has_no_end():
    always = specs.window("w", "* * * * *", "2m", bufferPods={"number": 1})
    (window,) = report_of(World(specs.fixed(1) | {"schedules": [always]})).items[0].windows
    assert (window.open, window.until) == (True, None)


@pytest.mark.parametrize(
    ("seconds", "words"), [(-1, "0s"), (59, "59s"), (3600, "1h"), (90061, "1d 1h")]
)
def test_a_span_has_two_units_at_most(seconds, words):
    assert span(timedelta(seconds=seconds)) == words


def test_an_observer_shows_its_size_both_shares_its_cost_and_its_budget():
    pricing = {"perHour": {"cpu": 0.1}, "currency": "USD", "monthlyBudget": 500}
    world = World(specs.fixed(3) | {"observeOnly": True, "pricing": pricing}, records.node("a", 10))
    status = world.plan().status
    seen = {"starts": 200, "instant_percent": 96.5, "actual_instant_percent": 80}
    world.status = status.model_copy(update={"observed": status.observed.model_copy(update=seen)})

    text = shown(world)

    for words in (
        "would hold 3 (1 cpu, 1Gi memory each)",
        "96.5% would have started at once, and 80.0% did, of 200 pods",
        "about 730.00 USD a month for added nodes",
        "0.00 of 500.00 USD would have been spent",
    ):
        assert words in text
