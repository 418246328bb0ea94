"""Racing several starting points: all run briefly, and fewer and fewer go on."""

import sys
from collections.abc import Callable

from markovia.learn.em import Climb

_HEATS = (8, 24)  # the steps after which the worse half drops out
_FINALISTS = 3


def race(climbs: list[Climb], on_step: Callable[[Climb], None]) -> Climb:
    """The best of the runs, taken to the end."""
    if len(climbs) == 1:
        climbs[0].advance(sys.maxsize, on_step)
        return climbs[0]
    unavoidable = min(climb.n_collapsed() for climb in climbs)  # such as a constant column
    queue, running = list(climbs), len(climbs)
    for until in _HEATS:
        for climb in queue[:running]:
            climb.advance(until, on_step)
        queue[:running] = sorted(queue[:running], key=Climb.rank)
        running = max(running // 2, _FINALISTS)
    finished, sound = [], 0
    for climb in queue:  # a finalist that collapses gives its place to the next in line
        climb.advance(sys.maxsize, on_step)
        finished.append(climb)
        sound += climb.n_collapsed() <= unavoidable
        if sound == running:
            break
    return min(finished, key=Climb.rank)
