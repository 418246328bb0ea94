"""A model as the engine sees it: plain arrays, packed for each recursion on first use."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.engine.lanes import LANES
from markovia.engine.routes.route import Packed, Packer, Route
from markovia.engine.routes.scaled import SCALED
from markovia.engine.routes.split import SPLIT
from markovia.engine.routes.viterbi import VITERBI_DENSE, VITERBI_EDGES

# A kernel written in Python cannot raise through compiled code. Its guard, around the run, does so for it.
Guards = tuple[Callable[[], AbstractContextManager[None]], ...]


class Scorer(NamedTuple):
    """An emission family, compiled."""

    table: NDArray[np.float64]  # kernel addresses and sizes (see `job`), then the parameters
    support: NDArray[np.float64]  # flat (features, 3): lowest, highest, largest distance from a whole number
    n_features: int
    n_statistics: int
    scratch_per_step: int  # vectors
    scratch: int
    cycles: int  # roughly, to score one step of eight lanes
    guards: Guards = ()


@contextmanager
def guarded(guards: Guards) -> Iterator[None]:
    with ExitStack() as stack:
        for guard in dict.fromkeys(guards):
            stack.enter_context(guard())
        yield


class Problem:
    """A chain and its emissions. `scorer(True)` also compiles the kernel that collects statistics."""

    def __init__(
        self,
        start: NDArray[np.float64],
        transitions: NDArray[np.float64],
        end: NDArray[np.float64] | None,
        forgets: Callable[[], bool],
        scorer: Callable[[bool], Scorer],
    ) -> None:
        self.n_states = len(start)
        self.transitions = transitions
        self.n_edges = int(np.count_nonzero(transitions))
        self.scorer = scorer
        self._forgets = forgets
        priors = np.ones((3, self.n_states))
        priors[0], priors[1] = 1.0 if end is None else end, start
        with np.errstate(divide="ignore"):
            self.priors = np.log(priors).ravel()
        self._packed: dict[tuple[Packer, bool, bool], Packed] = {}
        self.launchers: dict[Any, Any] = {}  # kept here by `launch`

    @cached_property
    def forgets(self) -> bool:
        """Whether a filter can forget its start, without which pieces never agree."""
        return self.n_edges == self.n_states**2 or self._forgets()

    @cached_property
    def summing_route(self) -> Route:
        """The route to try first. SCALED gives up early on chains whose zeros matter."""
        n, edges = self.n_states, self.n_edges
        if n * n < SPLIT.edge_cost * edges and (self.forgets or (n >= 8 and edges > n * n / 2)):
            return SCALED
        return SPLIT

    @cached_property
    def decoding_route(self) -> Route:
        return VITERBI_DENSE if self.n_edges > 6 * self.n_states + self.n_states**2 / 3 else VITERBI_EDGES

    def packed(self, pack: Packer, across: bool, transposed: bool = False) -> Packed:
        key = (pack, across, transposed)
        if key not in self._packed:
            self._packed[key] = pack(self.transitions.T if transposed else self.transitions, across)
        return self._packed[key]

    def step_cycles(self, route: Route, across: bool, counting: bool) -> float:
        """A rough cost of one step forward, which serves to choose layouts and to share out work."""
        moves = route.edge_cost * self.n_edges or self.n_states**2
        in_lanes = moves + 20 * self.n_states + self.scorer(counting).cycles
        return (in_lanes + moves) / LANES + 60 if across else in_lanes + 20
