"""A shift register as a graph for the engine.

A register's value has the bit that is entering on top of its state, and shifting it right gives the next
state. Every output, and the message bit too, is a parity of that value. So decoders find the bits that
entered, and feedback makes no difference to them.
"""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from markovia.apps.codes.metrics import word_scorer
from markovia.apps.codes.polynomials import Bits, multiply
from markovia.engine.graph import Graph
from markovia.engine.problem import Problem
from markovia.engine.topology import Topology


@dataclass(frozen=True)
class Trellis:
    memory: int
    generators: tuple[int, ...]
    feedback: int  # which gives the message bit; without recursion it taps the entering bit alone
    inverted: tuple[bool, ...]
    pattern: tuple[tuple[bool, ...], ...]  # [step of the period][output] whether it is sent

    @property
    def n_states(self) -> int:
        return 1 << self.memory

    @property
    def recursive(self) -> bool:
        return self.feedback != self.n_states

    @property
    def width(self) -> int:
        return len(self.generators)

    @functools.cached_property
    def parities(self) -> Bits:
        """For each value of the register: the outputs before any inversion, and then the message bit."""
        taps = np.arange(2 * self.n_states)[:, None] & np.array([*self.generators, self.feedback])
        return np.bitwise_count(taps) & 1

    @functools.cached_property
    def words(self) -> Bits:
        """`parities`, as they are sent."""
        return self.parities ^ np.array([*self.inverted, False])

    @functools.cached_property
    def _sent_before(self) -> list[int]:
        return [0, *np.cumsum(np.sum(self.pattern, axis=1)).tolist()]

    def n_sent(self, steps: int) -> int:
        periods, rest = divmod(steps, len(self.pattern))
        return periods * self._sent_before[-1] + self._sent_before[rest]

    def n_steps(self, n_sent: int) -> int:
        """The whole steps that so many coded bits cover."""
        periods, rest = divmod(n_sent, self._sent_before[-1])
        return periods * len(self.pattern) + sum(count <= rest for count in self._sent_before[1:])

    def sent(self, first: int, steps: int) -> slice | NDArray[np.intp]:
        """Which of these steps' outputs, laid end to end, survive puncturing."""
        if all(map(all, self.pattern)):
            return slice(steps * self.width)
        period = np.roll(self.pattern, -(first % len(self.pattern)), axis=0)
        return np.flatnonzero(np.tile(period, (-(-steps // len(period)), 1))[:steps])

    def send(self, entered: Bits, first: int = 0) -> Bits:
        """The coded bits of (blocks, memory + T) bits that entered the register."""
        outputs = multiply(entered, self.generators, self.memory)
        for column in np.flatnonzero(self.inverted):
            outputs[..., column] ^= 1
        steps = outputs.shape[1]
        return outputs.reshape(len(outputs), steps * self.width)[:, self.sent(first, steps)]

    def message(self, entered: Bits) -> Bits:
        return multiply(entered, [self.feedback], self.memory)[..., 0]


def _allowed(states: NDArray[np.int64], zero_only: bool) -> NDArray[np.float64]:
    return (states == 0) * 1.0 if zero_only else np.ones(len(states))


@functools.lru_cache(maxsize=16)
def over_states(trellis: Trellis, stride: int, opens_at_zero: bool, closes_at_zero: bool) -> Problem:
    """For Viterbi: nodes are states, and a row scores the edges that leave it, each of `stride` steps."""
    n, states, edges = trellis.n_states, np.arange(trellis.n_states), np.arange(trellis.n_states << stride)
    sent = np.hstack([trellis.words[(edges >> step) % (2 * n), :-1] for step in range(stride)])
    words, classes = np.unique(sent, axis=0, return_inverse=True)
    topology = Topology(n, edges % n, edges >> stride, scored_as=0 * states, edge_classes=classes.ravel())
    start, end = _allowed(states, opens_at_zero), _allowed(states, closes_at_zero)
    graph = Graph(topology, start, np.ones(len(edges)), end)
    return Problem(graph, word_scorer(np.zeros((1, 0), np.uint8)), word_scorer(words))


@functools.lru_cache(maxsize=16)
def over_registers(trellis: Trellis, closes_at_zero: bool, coded: bool) -> Problem:
    """For BCJR: nodes are the register's values, so that each stands for a step's bits.

    A row has the outputs' ratios and then the message bit's. States 2k and 2k + 1 are the two values of the
    k-th output if `coded`, and otherwise of the message bit.
    """
    n, registers = trellis.n_states, np.arange(2 * trellis.n_states)
    words, classes = np.unique(trellis.words, axis=0, return_inverse=True)
    reported = trellis.words[:, :-1] if coded else trellis.words[:, -1:]
    topology = Topology(
        2 * n,
        np.tile(registers, 2),
        np.concatenate([registers >> 1, n + (registers >> 1)]),
        scored_as=classes.ravel(),
        reported_as=reported + 2 * np.arange(reported.shape[1]),
    )
    start, end = (
        _allowed(registers % n, True),
        _allowed(registers >> 1, closes_at_zero),
    )
    return Problem(Graph(topology, start, np.ones(4 * n), end), word_scorer(words))
