"""BufferConfigs for each pool, sized by the pods that run there now."""

import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from bufferop.api.spec import Pricing
from bufferop.cli.commands.recommend import placement, sizes, spare_nodes
from bufferop.cli.commands.recommend.buffer import Buffer
from bufferop.cli.commands.recommend.domains import domains_of
from bufferop.cli.commands.recommend.empty_pools import empty_pools
from bufferop.cli.commands.recommend.evidence import Evidence
from bufferop.cli.commands.recommend.following import workload_to_follow, write_workload
from bufferop.cli.commands.recommend.pools import POOL_LABELS, NodePool, pools_of
from bufferop.cli.commands.recommend.pre_pull import write_pre_pull
from bufferop.cli.commands.recommend.prices import unused_prices, write_pricing
from bufferop.cli.commands.recommend.shapes import Part, parts_of, write_shape
from bufferop.cli.commands.recommend.zonal_groups import merge_zonal_groups
from bufferop.cli.output.manifests import Proposal
from bufferop.cli.output.text import counted
from bufferop.planning.finding import some

NAMESPACE = "buffers"


@dataclass
class Recommendations:
    items: list[Buffer] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def namespace_for_buffers() -> Proposal:
    manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}
    return Proposal(
        manifest, {(): "In a namespace of their own, placeholders use up no quota of yours."}
    )


def refusal_of(namespace: str, evidence: Evidence) -> Iterator[str]:
    if not evidence.cluster.policy.allows_namespace(namespace):
        yield (
            f"The operator's --allowed-namespaces leaves out {namespace}, so a config there would"
            " get no placeholders. Choose another namespace with -n."
        )


def recommend(
    evidence: Evidence,
    namespace: str,
    pricing: Pricing | None = None,
    pool_label: str | None = None,
) -> Recommendations:
    snapshot = evidence.cluster.snapshot
    pools, notes = pools_of(snapshot, pool_label)
    if pool_label is None:
        pools = merge_zonal_groups(pools, snapshot.nodes.values())
    found = Recommendations(notes=evidence.gaps() + notes)
    taken: set[str] = set()
    for pool in pools:
        buffers = _buffers_of(pool, evidence, namespace, taken)
        found.items += buffers
        found.notes += _left_out(pool, buffers)
        found.notes += [note for buffer in buffers for note in buffer.notes]
        ours = {(namespace, name) for name in taken}
        found.notes += _overlapping(pool, evidence, ours) if buffers else []
    found.notes += empty_pools(evidence, [pool_label] if pool_label else POOL_LABELS)
    if pricing is not None:
        for buffer in found.items:
            write_pricing(buffer, pricing)
        found.notes += unused_prices(found.items, pricing)
    found.notes += refusal_of(namespace, evidence)
    return found


def _buffers_of(
    pool: NodePool, evidence: Evidence, namespace: str, taken: set[str]
) -> list[Buffer]:
    parts = parts_of(pool)
    buffers = []
    for part in parts:
        proposal = Proposal.of_config(namespace, _name(pool, part, taken), {})
        buffers.append(buffer := Buffer(pool, part.pods, part.shape, proposal))
        buffer.introduce(_pool_in_words(pool))
        _write(buffer, part, evidence, is_alone=len(parts) == 1)
    return buffers


def _write(buffer: Buffer, part: Part, evidence: Evidence, *, is_alone: bool) -> None:
    labels = placement.narrowing_labels(buffer)
    domains = domains_of(buffer, placement.nodes_for(buffer, labels))
    followed = workload_to_follow(buffer, domains, evidence)
    need = sizes.fixed_need(buffer, evidence)
    if not followed and (spares := spare_nodes.spares_in_place_of(buffer, need, domains)):
        spare_nodes.write_spares(buffer, spares, domains, labels, evidence.cluster.pods)
        write_pre_pull(buffer, None, evidence)
        return

    if followed:
        write_workload(buffer, followed)
    if hpa := followed and evidence.hpa_of(followed):
        sizes.write_for_hpa(buffer, domains, hpa)
    elif is_alone:
        sizes.write_auto(buffer, domains, evidence)
    else:
        # Under auto, each shape would be sized for all of the pool's demand.
        sizes.write_fixed(buffer, domains, need)
    domains.write(buffer, "bufferPods")
    if not followed:
        write_shape(buffer, part)
        placement.write_buffer_pod_placement(buffer, labels)
    write_pre_pull(buffer, followed, evidence)


def _name(pool: NodePool, part: Part, taken: set[str]) -> str:
    words = re.findall("[a-z0-9]+", " ".join([pool.name, *part.traits]).lower())
    stem = "-".join(words)[:240].rstrip("-")
    names = itertools.chain([stem], (f"{stem}-{index}" for index in itertools.count(2)))
    taken.add(name := next(each for each in names if each not in taken))
    return name


def _pool_in_words(pool: NodePool) -> str:
    merged = (
        f" Its node groups {some([each.name for each in pool.groups])} differ only in their zone,"
        " so they share a buffer. --pool-label divides nodes in another way."
    )
    return (
        f"Pool {pool.name}: {counted(len(pool.nodes), 'node')} and"
        f" {counted(len(pool.pods), 'workload pod')}.{merged if pool.groups else ''}"
    )


def _left_out(pool: NodePool, buffers: Collection[Buffer]) -> Iterator[str]:
    if low := sum(len(info.workloads) for info in pool.infos) - len(pool.pods):
        yield (
            f"In pool {pool.name}, pods of negative priority are left out: {low}. If they are"
            " a hand-made buffer, see bufferop migrate."
        )
    if not buffers:
        yield f"Pool {pool.name} has no workload pod with requests to go by."


def _overlapping(
    pool: NodePool, evidence: Evidence, ours: Collection[tuple[str, str]]
) -> Iterator[str]:
    cluster = evidence.cluster
    for key, memory in sorted(cluster.memories(evidence.now).items()):
        config, groups = memory.config, memory.groups
        scopes = [group.template.scope for group in groups.values() if group.can_have_pods]
        overlaps = any(scope.admits(node) for scope in scopes for node in pool.nodes)
        if (
            overlaps
            and not cluster.policy.suspends(config)
            and (key in ours or not config.observes)
        ):
            yield (
                f"{config} exists, and applying this would replace it."
                if key in ours
                else f"{config} already keeps a buffer in pool {pool.name}. The two would add up."
            )
