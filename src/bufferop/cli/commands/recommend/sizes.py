"""Choosing a strategy for buffer pods, and its figures."""

from typing import NamedTuple

from bufferop.api.sizing import MAX_BUFFER_PODS
from bufferop.cli.commands.recommend.autoscaling import Hpa, scaling
from bufferop.cli.commands.recommend.buffer import Buffer
from bufferop.cli.commands.recommend.domains import Domains
from bufferop.cli.commands.recommend.evidence import Evidence
from bufferop.cli.output.text import counted
from bufferop.cluster.pod import Pod
from bufferop.cluster.quantity import PODS
from bufferop.planning.rules.size import divide_rounding_up
from bufferop.scheduling.resources import count_fitting
from bufferop.status.lint import most_plausible_pods

_PERCENT = 10
_WORKLOAD_PERCENT = 25
_SMALLEST_CAP = 10


class Need(NamedTuple):
    """In buffer pods, over all domains."""

    pods: int
    why: str


def fixed_need(buffer: Buffer, evidence: Evidence) -> Need:
    share = Need(
        divide_rounding_up(len(buffer.pods) * _PERCENT, 100),
        f"{_PERCENT}% of the pods that it is for. Raise that to cover your largest burst.",
    )
    return max(share, _hpa_step(buffer, evidence), key=lambda each: each.pods)


def write_fixed(buffer: Buffer, domains: Domains, need: Need) -> None:
    number = _number(buffer, domains, need.pods)
    buffer.write("bufferPods.number", number, need.why)
    buffer.size = counted(number, "pod") + domains.in_each


def write_auto(buffer: Buffer, domains: Domains, evidence: Evidence) -> None:
    buffer.write("bufferPods.strategy", "auto", f"Keep {_PERCENT}% free as the load changes.")
    buffer.write("bufferPods.auto.watermark", _PERCENT)
    growth = sum(
        _in_buffer_pods(buffer, pods[0], max(0, hpa.most - len(pods)))
        for hpa, pods in scaling(evidence.hpas, buffer.pods)
    )
    peak = len(buffer.pool.pods) + growth
    basis = "that the pool has with its HPAs at their maximum" if growth else "that run now"
    most = Need(
        max(_SMALLEST_CAP, divide_rounding_up(peak, 4)),
        f"A cap on the cost: a quarter of the {counted(peak, 'pod')} {basis}, or {_SMALLEST_CAP}.",
    )
    _write_range(buffer, domains, "auto", _hpa_step(buffer, evidence), most)


def write_for_hpa(buffer: Buffer, domains: Domains, hpa: Hpa) -> None:
    """For the workload that the buffer follows.

    At r replicas it can use the lesser of r / 4 and maxReplicas - r, which is largest at a fifth
    of maxReplicas: from 2 to 50 replicas, that is 10 buffer pods at 40 replicas.
    """
    least = Need(hpa.step, _step_in_words(hpa))
    useful = divide_rounding_up(hpa.most * _WORKLOAD_PERCENT, 100 + _WORKLOAD_PERCENT)
    most = Need(min(useful, hpa.most - hpa.least), "More would be room beyond the HPA's maximum.")
    if divide_rounding_up(most.pods, domains.count) <= _number(buffer, domains, least.pods):
        write_fixed(buffer, domains, least)
        return
    why = f"Room for it to grow by {_WORKLOAD_PERCENT}% at once, wherever it is in its HPA's range."
    buffer.write("bufferPods.strategy", "workload", why)
    buffer.write("bufferPods.workload.percentage", _WORKLOAD_PERCENT)
    _write_range(buffer, domains, "workload", least, most)


def _write_range(buffer: Buffer, domains: Domains, strategy: str, least: Need, most: Need) -> None:
    number = _number(buffer, domains, least.pods)
    cap = min(max(number + 1, divide_rounding_up(most.pods, domains.count)), MAX_BUFFER_PODS)
    shared = f" It is shared among {domains.count}." if domains.count > 1 else ""
    buffer.write("bufferPods.number", number, f"The least{domains.in_each}. {least.why}")
    buffer.write("bufferPods.max", cap, f"The most{domains.in_each}. {most.why}{shared}")
    buffer.write("control.scaleUpCooldown", 0, "A rise that waits comes too late for a burst.")
    buffer.size = f"{strategy}, {number} to {cap} pods{domains.in_each}"


def _hpa_step(buffer: Buffer, evidence: Evidence) -> Need:
    """The largest of any one HPA. They seldom all scale up within one node's start."""
    steps = [
        Need(_in_buffer_pods(buffer, pods[0], hpa.step), _step_in_words(hpa))
        for hpa, pods in scaling(evidence.hpas, buffer.pods)
    ]
    return max(steps, key=lambda each: each.pods, default=Need(1, "There is always some room."))


def _step_in_words(hpa: Hpa) -> str:
    return f"An HPA scales {hpa}, so keep room for a first step of {hpa.step}."


def _in_buffer_pods(buffer: Buffer, pod: Pod, replicas: int) -> int:
    """One buffer pod is room for several replicas that are smaller."""
    requests = {name: amount for name, amount in pod.requests.items() if amount and name != PODS}
    held = count_fitting(requests, [buffer.shape]) if requests else replicas
    return divide_rounding_up(replicas, max(1, held))


def _number(buffer: Buffer, domains: Domains, pods: int) -> int:
    most = most_plausible_pods(buffer.shape) // domains.count
    return max(1, min(divide_rounding_up(pods, domains.count), most))
