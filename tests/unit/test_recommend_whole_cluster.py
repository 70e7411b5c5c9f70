"""`bufferop recommend`: the one config that it offers first."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from bufferop.cli.commands.recommend.configs import recommend
from bufferop.cli.commands.recommend.evidence import Evidence
from bufferop.cli.commands.recommend.whole_cluster import for_whole_cluster
from bufferop.cli.flags.price import pricing_in
from bufferop.cli.inputs.configs import validate_configs
from bufferop.cli.output.formats import proposals_as_yaml
from bufferop.loader.parse import parse
from tests.support import records
from tests.support.advice import GPU, NOW, node, pods, spread, world_of


def advised(nodes, running=(), price=None, *, installed=False):
    """The spec and the notes. It is valid as printed, with no warning."""
    evidence = Evidence(world_of(nodes, running).state(installed=installed), NOW)
    by_pool = recommend(evidence, "spare").items
    found = for_whole_cluster(evidence, "spare", pricing_in(price), by_pool)
    text = proposals_as_yaml([found.proposal])
    assert validate_configs(parse("out", text.encode())).problems == []
    assert found.table().splitlines()[1].startswith("cluster ")
    return yaml.safe_load(text)["spec"], " ".join(found.notes)


def plain_nodes(count):
    return [records.node(f"n{at}", 10) for at in range(count)]


@pytest.mark.parametrize("nodes", [[], [node("n", "a"), node("m", "b")]])
def test_it_is_a_goal_that_only_observes_whatever_the_pools(nodes):
    spec, notes = advised(nodes)
    assert spec == {"bufferPods": {"strategy": "adaptive"}, "observeOnly": True}
    assert "no monthlyBudget" in notes


def test_the_budget_is_a_tenth_of_the_bill():
    spec, notes = advised(plain_nodes(100), price="cpu=0.05,currency=EUR")
    pricing = {"currency": "EUR", "perHour": {"cpu": 0.05}, "monthlyBudget": 3600}
    assert (spec["pricing"], notes) == (pricing, "")


@settings(max_examples=25)
@given(st.floats(0.0001, 1000), st.integers(1, 12))
def test_the_budget_pays_for_a_node(price, count):
    spec, _ = advised(plain_nodes(count), price=f"cpu={price}")
    assert 1 <= spec["pricing"]["monthlyBudget"] / (10 * 730 * price) < 1.3


def test_prices_that_no_node_has_give_no_budget():
    spec, notes = advised(plain_nodes(1), price=f"{GPU}=2")
    assert (spec["pricing"], "no monthlyBudget" in notes) == ({"perHour": {GPU: 2}}, True)


def test_what_it_leaves_out_is_said():
    nodes = [node(zone, zone=zone) for zone in "ab"]
    _, notes = advised(nodes, pods(10, "a", spec=spread()), "cpu=1", installed=True)
    for words in (f"for {GPU}, so", "room of buffers/buffer", "For a, those of --per-pool do"):
        assert words in notes
