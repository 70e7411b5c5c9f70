"""Taking pods away without undoing what their spread constraints did.

The scheduler spreads pods only as it places them. Here each pod is taken from the domain that has
most at that point: of 3, 1 and 2 pods in zones a, b and c, from a, then a and c, then all three.
"""

from collections import Counter
from collections.abc import Sequence
from math import inf

from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.members import Member
from bufferop.planning.templates.template import Template


def keeping_spread(
    ordered: Sequence[Member], staying: Sequence[Member], template: Template, snapshot: Snapshot
) -> list[Member]:
    """Pods with a node, in the order in which to delete them. `ordered` decides ties.

    Where constraints disagree, a hard one wins, then the lower skew, then the wider domains.
    """

    def domains(members: Sequence[Member], key: str) -> list[str | None]:
        return [snapshot.info(each.pod.node).node.labels.get(key) for each in members]

    def precedence(rule: dict[str, str]) -> tuple[object, ...]:
        is_soft = rule["whenUnsatisfiable"] != "DoNotSchedule"
        return is_soft, rule["maxSkew"], len(set(domains(ordered, rule["topologyKey"])))

    result, rules = list(ordered), template.spec.get("topologySpreadConstraints", ())
    # Each sort is stable, so the constraint that is applied last counts most.
    for rule in sorted(rules, key=precedence, reverse=True):
        own = domains(result, key := rule["topologyKey"])
        left, fullness = Counter([*own, *domains(staying, key)]), []
        for domain in own:
            fullness.append(inf if domain is None else left[domain])
            left[domain] -= 1
        result = [
            result[i] for i in sorted(range(len(own)), key=fullness.__getitem__, reverse=True)
        ]
    return result
