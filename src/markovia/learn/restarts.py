"""Racing several starting points: all run briefly, and fewer and fewer go on."""

import sys
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from markovia.learn.em import Climb

OnStep = Callable[[Climb], None]

_HEATS = (8, 24)  # the steps after which the worse half drops out
_FINALISTS = 3


class Restarts(NamedTuple):
    """How a search went. A best optimum that one run alone reached suggests that there are better ones."""

    tried: int
    finished: int  # those that the race did not drop
    at_best: int  # those that reached the fit's optimum
    collapsed_score: float | None = None  # of a run that beat the fit by collapsing, and was passed over


def search(climbs: Iterator[Climb], trial: int, racing: bool, on_step: OnStep) -> tuple[Climb, Restarts]:
    """The best of the runs. If the first `trial` of them all reach one optimum, no more are begun."""
    runs = list(islice(climbs, trial))
    if len(runs) > 1:
        _finish(runs, on_step)
        best = min(runs, key=Climb.rank)
        if not best.n_collapsed() and all(_same_optimum(run, best) for run in runs):
            return best, _report(best, runs, runs)
    tried, rest = runs, list(climbs)
    if racing and len(rest) > 1:
        finished = tried + _race(rest, on_step)
    else:
        finished = tried + rest
        for run in finished:
            run.advance(sys.maxsize, on_step)
    best = min(finished, key=Climb.rank)
    return best, _report(best, finished, tried + rest)


def _finish(runs: list[Climb], on_step: OnStep) -> None:
    """Take each run to its end, or until it is as good as on the optimum of one that has ended."""
    done: list[Climb] = []
    for run in runs:
        while not run.finished and not any(_arriving(run, other) for other in done):
            run.advance(run.n_iter + 1, on_step)
        if run.finished:
            done.append(run)


def _closeness(climb: Climb) -> float:
    """A difference in the objective that a run's stopping short of its optimum can explain."""
    return max(1e-3, 1000 * (climb.least_gain or 0.0))


def _arriving(run: Climb, other: Climb) -> bool:
    gap = other.history[-1] - run.history[-1]
    return run.n_iter > 0 and 0 <= gap <= _closeness(run) and run.history[-1] - run.history[-2] <= 10 * gap


def _same_optimum(run: Climb, best: Climb) -> bool:
    return abs(run.history[-1] - best.history[-1]) <= _closeness(best)


def _race(climbs: list[Climb], on_step: OnStep) -> list[Climb]:
    """The runs that stayed in to the end."""
    unavoidable = min(climb.n_collapsed() for climb in climbs)  # such as a constant column
    queue, running = list(climbs), len(climbs)
    for until in _HEATS:
        for climb in queue[:running]:
            climb.advance(until, on_step)
        queue[:running] = sorted(queue[:running], key=Climb.rank)
        running = max(running // 2, _FINALISTS)
    sound = 0
    for climb in queue:  # a finalist that collapses gives its place to the next in line
        climb.advance(sys.maxsize, on_step)
        sound += climb.n_collapsed() <= unavoidable
        if sound == running:
            break
    return [climb for climb in climbs if climb.finished]


def _report(best: Climb, finished: list[Climb], runs: list[Climb]) -> Restarts:
    higher = [
        run.history[-1]
        for run in runs
        if run.history[-1] > best.history[-1] and run.n_collapsed() > best.n_collapsed()
    ]
    at_best = sum(_same_optimum(run, best) for run in finished)
    return Restarts(len(runs), len(finished), at_best, max(higher, default=None))
