"""The config to start with: one for the whole cluster, which learns and holds nothing yet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bufferop.api.spec import Pricing
from bufferop.cli.commands.recommend.buffer import Buffer
from bufferop.cli.commands.recommend.evidence import Evidence
from bufferop.cli.output.manifests import Proposal
from bufferop.cli.output.text import columns
from bufferop.cluster.node import Node, accelerators_in
from bufferop.loader.tree import value_at
from bufferop.planning.finding import some
from bufferop.status.statistics import money, monthly

_NAME = "cluster"
_BUDGET_PERCENT = 10
_NOT_LEARNED = {
    ("placeholderPod", "prePull"): "pull large images ahead",
    ("bufferPods", "per"): "keep room in each zone or domain that pods need",
}


@dataclass(frozen=True)
class WholeCluster:
    proposal: Proposal
    notes: list[str]

    def table(self) -> str:
        pricing = self.proposal.manifest["spec"].get("pricing", {})
        budget = pricing.get("monthlyBudget")
        cell = "-" if budget is None else money(budget, pricing.get("currency"))
        head = ["NAME", "POOL", "SHAPE", "SIZE", "BUDGET/MONTH"]
        return columns([head, [_NAME, "all", "learned", "adaptive, observed only", cell]])


def for_whole_cluster(
    evidence: Evidence, namespace: str, pricing: Pricing | None, by_pool: Sequence[Buffer]
) -> WholeCluster:
    """Without `pricing`, it takes that of a config which exists."""
    spec = {"bufferPods": {"strategy": "adaptive"}, "observeOnly": True}
    proposal = Proposal.of_config(namespace, _NAME, spec)
    proposal.comments = {
        (): "One buffer for the whole cluster. It learns from the pods that start where they need"
        " room, of what shape, and how much.",
        ("spec", "bufferPods", "strategy"): "It aims to start 95% of new pods at once.",
        ("spec", "observeOnly"): "It holds no room and costs nothing yet. After a week, read in"
        " bufferop status what it would have bought and cost. To go live, set this to false.",
    }
    memories = evidence.cluster.memories(evidence.now)
    configs = {key: each.config for key, each in sorted(memories.items())}
    known = (each.spec.pricing for each in configs.values() if each.spec and each.spec.pricing)
    nodes = list(evidence.cluster.snapshot.nodes.values())
    notes = list(_write_pricing(proposal, pricing or next(known, None), nodes))
    if existing := configs.pop((namespace, _NAME), None):
        notes.append(f"{existing} exists, and applying this would make it only observe.")
    if live := [
        str(each)
        for each in configs.values()
        if each.spec and not (each.spec.observe_only or evidence.cluster.policy.suspends(each))
    ]:
        notes.append(f"Once this goes live, it adds to the room of {some(live)}.")
    return WholeCluster(proposal, [*notes, *_what_is_not_learned(by_pool)])


def _write_pricing(proposal: Proposal, pricing: Pricing | None, nodes: list[Node]) -> Iterator[str]:
    """The budget pays for at least one node, as room comes in whole nodes. It yields notes."""
    costs = [cost for node in nodes if pricing and (cost := monthly([node.allocatable], pricing))]
    if pricing is not None:
        proposal.manifest["spec"]["pricing"] = pricing.manifest()
    if pricing is None or not costs:
        yield (
            "No node's price is known, so the config has no monthlyBudget. To bound its bill, pass"
            " prices such as --price cpu=0.04,memory=0.005."
        )
        return
    share = sum(costs) * _BUDGET_PERCENT / 100
    # The margin keeps rounding to two digits from going below the node's cost.
    one_node = 1.05 * min(costs)
    budget = float(f"{max(share, one_node):.2g}")
    basis = f"about {_BUDGET_PERCENT}% of that" if share > one_node else "enough for one more"
    proposal.manifest["spec"]["pricing"]["monthlyBudget"] = (
        int(budget) if budget.is_integer() else budget
    )
    proposal.comments["spec", "pricing", "monthlyBudget"] = (
        "The most that it may add to the bill in 30 days. The nodes now cost"
        f" {money(sum(costs), pricing.currency)} a month, and this is {basis}."
    )
    offered = {name for node in nodes for name in accelerators_in(node.allocatable)}
    if free := sorted(offered - pricing.per_hour.keys()):
        yield f"No price is known for {some(free)}, so the budget omits that. Add it to --price."


def _what_is_not_learned(by_pool: Sequence[Buffer]) -> Iterator[str]:
    for path, words in _NOT_LEARNED.items():
        if pools := sorted({each.pool.name for each in by_pool if value_at(each.spec, path)}):
            yield f"This config does not {words}. For {some(pools)}, those of --per-pool do."
