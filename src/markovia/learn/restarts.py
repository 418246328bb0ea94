"""Racing several starting points: all run briefly, and fewer and fewer go on."""

import sys
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from markovia.learn.em import Climb

OnStep = Callable[[Climb], None]

_HEATS = (8, 24)  # the steps after which the worse half drops out
_FINALISTS = 3
_TO_THE_END = sys.maxsize
_NEAR = 0.2  # in log-likelihood; one standard error in one parameter makes 0.5


class Restarts(NamedTuple):
    """How a search went. A best optimum that one run alone reached suggests that there are better ones."""

    tried: int
    finished: int  # those that the race did not drop
    at_best: int  # those that reached the fit's optimum
    collapsed_score: float | None = None  # of a run that beat the fit by collapsing, and was passed over


def search(climbs: Iterator[Climb], trial: int, racing: bool, on_step: OnStep) -> tuple[Climb, Restarts]:
    """The best of the runs. If the first `trial` of them all reach one optimum, no more are begun."""
    field = _Field(list(islice(climbs, trial)), on_step)
    if not (trial and field.agrees()):
        field.runs += climbs
        if racing:
            field.race()
        else:
            for run in field.runs:
                run.advance(_TO_THE_END, on_step)
    return field.result()


class _Field:
    """The runs of one search. A run that comes upon an optimum where another has ended stops there."""

    def __init__(self, runs: list[Climb], on_step: OnStep) -> None:
        self.runs, self._on_step = runs, on_step
        self._ended: list[Climb] = []
        self._joined: dict[Climb, Climb] = {}

    def agrees(self) -> bool:
        self._heat(self.runs, _HEATS[0] // 2, _HEATS[1])
        first = self._fate(self.runs[0])
        return (
            first.converged
            and not first.n_collapsed()
            and all(_level(self._fate(r), first) for r in self.runs)
        )

    def race(self) -> None:
        unavoidable = min(run.n_collapsed() for run in self.runs)  # such as a constant column
        for run in self.runs:
            self._advance(run, _HEATS[0])
        queue = sorted(self.runs, key=self._rank)
        half = max(len(queue) // 2, _FINALISTS)
        self._heat(queue[:half], _HEATS[0], _HEATS[1])
        queue[:half] = sorted(queue[:half], key=self._rank)
        places = max(half // 2, _FINALISTS)
        for run in queue:  # a finalist that collapses gives its place to the next in line
            self._advance(run, _TO_THE_END)
            places -= self._fate(run).n_collapsed() <= unavoidable
            if not places:
                break

    def result(self) -> tuple[Climb, Restarts]:
        finished = [fate for run in self.runs if (fate := self._fate(run)).finished]
        best = min(finished, key=Climb.rank)
        higher = [
            run.history[-1]
            for run in self.runs
            if run.history[-1] > best.history[-1] and run.n_collapsed() > best.n_collapsed()
        ]
        at_best = sum(_level(run, best) for run in finished)
        return best, Restarts(len(self.runs), len(finished), at_best, max(higher, default=None))

    def _heat(self, runs: list[Climb], first: int, until: int) -> None:
        """Whichever leads after `first` steps goes on to its end, so that the others may join it."""
        for run in runs:
            self._advance(run, first)
        self._advance(min(runs, key=self._rank), _TO_THE_END)
        for run in runs:
            self._advance(run, until)

    def _advance(self, run: Climb, until: int) -> None:
        while not run.finished and run.n_iter < until and run not in self._joined:
            run.advance(run.n_iter + 1, self._on_step)
            if run.converged:
                self._ended.append(run)
            elif (optimum := next((end for end in self._ended if _arriving(run, end)), None)) is not None:
                self._joined[run] = optimum

    def _fate(self, run: Climb) -> Climb:
        return self._joined.get(run, run)

    def _rank(self, run: Climb) -> tuple[int, float]:
        return self._fate(run).rank()


def _arriving(run: Climb, end: Climb) -> bool:
    """Whether a run is just short of an optimum, with the same moves whatever the order of its states."""
    if not 0 <= end.history[-1] - run.history[-1] <= _NEAR * run.unit:
        return False
    ours, theirs = (np.sort(climb.statistics.moves, axis=None) for climb in (run, end))
    return len(ours) == len(theirs) and bool((np.abs(ours - theirs) <= 0.05 * theirs + 0.5 * run.unit).all())


def _level(run: Climb, best: Climb) -> bool:
    """Whether they differ by no more than stopping short of one optimum explains."""
    return abs(run.history[-1] - best.history[-1]) <= max(1e-3 * run.unit, 1000 * (best.least_gain or 0.0))
