"""Running replays side by side, under a progress bar."""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from multiprocessing.pool import AsyncResult, Pool
from multiprocessing.sharedctypes import Synchronized
from statistics import fmean

from rich.console import Console
from rich.progress import Progress

from bufferop.cli.commands.simulate.candidates import Candidate
from bufferop.cli.lifecycle import fail
from bufferop.simulation.comparison import Outcome
from bufferop.simulation.measurements import Measurements
from bufferop.simulation.replay import replay
from bufferop.simulation.scenario import Scenario

_MAX_WORKERS = 8
_FRAME_SECONDS = 0.1
# A series ends here: anything larger would only cost more.
_ENOUGH_PERCENT = 99.5


@dataclass(frozen=True)
class Played:
    candidate: Candidate
    runs: list[Measurements]
    """One for each seed."""
    node_cap: int
    """Of each pool."""

    @property
    def hit_node_cap(self) -> bool:
        return any(run.peak_nodes >= self.node_cap for run in self.runs)

    @property
    def outcome(self) -> Outcome:
        return Outcome.mean_of(self.runs)

    def mean(self, figure: Callable[[Measurements], float]) -> float:
        return fmean(map(figure, self.runs))

    @cached_property
    def pools(self) -> "dict[str, Played]":
        """The same replays, as if each pool had been the whole cluster."""
        return {
            name: replace(
                self, runs=[Measurements.sum_of({name: run.pools[name]}) for run in self.runs]
            )
            for name in self.runs[0].pools
        }


_worker: "dict[str, Synchronized[float]]" = {}


def play(scenario: Scenario, series: Sequence[Sequence[Candidate]], seeds: int) -> list[Played]:
    """Each series is played in order, until one starts nearly all of each pool's pods at once."""
    context = multiprocessing.get_context("spawn")
    done = context.Value("d", 0.0)
    workers = min(len(series) * seeds, os.cpu_count() or 1, _MAX_WORKERS)
    console = Console(stderr=True)
    # Ctrl-C reaches the whole group. The workers inherit this, and are ended by us.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        pool = context.Pool(workers, _start_worker, (done,))
    finally:
        signal.signal(signal.SIGINT, handler)
    processes = multiprocessing.active_children()
    with (
        pool,
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        bar = progress.add_task("Replaying", total=seeds * sum(map(len, series)))
        started = [_Series(pool, scenario, seeds, one) for one in series]
        while unfinished := [each for each in started if each.jobs]:
            time.sleep(_FRAME_SECONDS)
            if not all(each.is_alive() for each in processes):
                progress.stop()
                fail("a replay was killed, perhaps for its memory. Shorten the trace.")
            for one in unfinished:
                one.poll()
            progress.update(bar, completed=done.value + seeds * sum(s.skipped for s in started))
        return [each for one in started for each in one.played]


class _Series:
    """The seeds of one candidate run side by side, and their mean decides if the next is needed."""

    def __init__(
        self, pool: Pool, scenario: Scenario, seeds: int, candidates: Sequence[Candidate]
    ) -> None:
        self._pool, self._candidates = pool, candidates
        self._scenarios = [replace(scenario, seed=seed) for seed in range(seeds)]
        self._cap = max(pool.max_size for pool in scenario.pools.values())
        self.played: list[Played] = []
        self.jobs = self._start(candidates[0])

    @property
    def skipped(self) -> int:
        return 0 if self.jobs else len(self._candidates) - len(self.played)

    def poll(self) -> None:
        if not all(job.ready() for job in self.jobs):
            return
        candidate, *rest = self._candidates[len(self.played) :]
        runs = [job.get() for job in self.jobs]
        last = Played(candidate, runs, self._cap)
        self.played.append(last)
        least = min(each.outcome.instant_percent for each in last.pools.values())
        is_enough = last.hit_node_cap or least >= _ENOUGH_PERCENT
        self.jobs = self._start(rest[0]) if rest and not is_enough else []

    def _start(self, candidate: Candidate) -> list[AsyncResult[Measurements]]:
        return [self._pool.apply_async(_replay, (each, candidate)) for each in self._scenarios]


def _start_worker(done: "Synchronized[float]") -> None:
    _worker["done"] = done


def _replay(scenario: Scenario, candidate: Candidate) -> Measurements:
    scenario = replace(scenario, workloads=candidate.workloads)
    return replay(scenario, *candidate.specs, progress=_advance)


def _advance(replays: float) -> None:
    parent = multiprocessing.parent_process()
    if parent is not None and not parent.is_alive():
        raise SystemExit(1)
    with _worker["done"].get_lock():
        _worker["done"].value += replays
