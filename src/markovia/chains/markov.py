"""The first-order Markov chain."""

import math
import numbers
import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovia.chains import estimation, shapes, structure
from markovia.data.documents import Storable, write_document
from markovia.data.encoding import Alphabet, is_missing, symbols_in
from markovia.data.parameters import (
    Array,
    Seed,
    distinct,
    distributions,
    generator,
    probabilities,
    require_shape,
    summing_to_one,
    whole_number,
)
from markovia.data.sequences import Data, Observations, observe
from markovia.engine.launch import Statistics
from markovia.engine.walk import walk
from markovia.errors import DataError, ModelError
from markovia.priors import Dirichlet, Mask, Parameter, Rules

_NO_RULES = Rules()


@dataclass(frozen=True, eq=False)
class Walk:
    """Sampled paths, joined end to end."""

    states: NDArray[np.int64]
    lengths: NDArray[np.int64]
    state_names: tuple[Hashable, ...]

    @cached_property
    def labels(self) -> NDArray[Any]:
        """The states by name."""
        return Alphabet(self.state_names).decode(self.states)


class MarkovChain(Storable):
    """A chain in which `transitions[i, j]` is the probability of moving from state i to state j.

    `start` is a distribution, or "stationary"; without it, every state is as likely. With `end`, each row of
    `transitions` and that state's end probability together sum to 1.
    """

    kind = "markov_chain"
    n_states: int
    transitions: Array
    start: Array
    end: Array | None
    stationary_start: bool
    state_names: tuple[Hashable, ...]

    def __init__(
        self,
        transitions: ArrayLike,
        *,
        start: ArrayLike | Literal["stationary"] | None = None,
        end: ArrayLike | None = None,
        state_names: Iterable[Hashable] | None = None,
    ) -> None:
        matrix = probabilities("transitions", transitions, 2)
        n = len(matrix)
        require_shape("transitions", matrix, (n, n), "a row and a column for each state")
        if end is None:
            matrix = summing_to_one("transitions", matrix)
        else:
            end = probabilities("end", end, 1)
            require_shape("end", end, (n,), "a probability for each state")
            if not end.any():
                raise ModelError("every end probability is 0, so no sequence could end; leave end out")
            joint = summing_to_one("transitions plus end", np.column_stack([matrix, end]))
            matrix, end = joint[:, :n].copy(), joint[:, n].copy()
        names = (
            tuple(map(str, range(n)))
            if state_names is None
            else distinct("state_names", state_names, n, "states")
        )
        stationary = isinstance(start, str) and start == "stationary"
        self._set(n_states=n, transitions=matrix, end=end, state_names=names, stationary_start=stationary)
        if stationary:
            start = self.stationary()
        else:
            start = np.full(n, 1 / n) if start is None else distributions("start", start, 1)
            require_shape("start", start, (n,), "a probability for each state")
        self._set(start=start)

    def arguments(self) -> dict[str, Any]:
        start = "stationary" if self.stationary_start else self.start
        end = {} if self.end is None else {"end": self.end}
        return {"state_names": self.state_names, "start": start, "transitions": self.transitions, **end}

    def save(self, path: str | os.PathLike[str]) -> None:
        write_document(path, self)

    @classmethod
    def banded(
        cls, n_states: int, *, below: int = 1, above: int = 1, stay: float | None = None, **arguments: Any
    ) -> Self:
        """A chain that moves at most `below` states down or `above` up, each allowed move alike.

        `stay` is the chance of staying. Other arguments, such as `state_names`, go to the constructor.
        """
        return cls(shapes.band(n_states, below, above, stay), **arguments)

    @classmethod
    def left_to_right(
        cls,
        n_states: int,
        *,
        skip: int = 0,
        stay: float | None = None,
        ends: bool = False,
        state_names: Iterable[Hashable] | None = None,
    ) -> Self:
        """A chain that starts in its first state and only moves on, passing over at most `skip` states.

        With `ends`, sequences end by moving on from the last state. Without, it is never left.
        """
        n = whole_number("n_states", n_states, 1)
        rows = shapes.band(n + bool(ends), 0, 1 + whole_number("skip", skip, 0), stay)[:n]
        return cls(rows[:, :n], start=np.eye(n)[0], end=rows[:, n] if ends else None, state_names=state_names)

    def forbid(self, moves: Iterable[tuple[Hashable, Hashable]]) -> Self:
        """The chain without these (from, to) moves. What is left of each row keeps its proportions."""
        rows = estimation.rows_of(self._values()).copy()
        for source, target in shapes.pairs(moves):
            rows[self.index(source), self.index(target)] = 0
        if not (totals := rows.sum(axis=1, keepdims=True)).all():
            raise ModelError(f"every move from state {self.state_names[totals.argmin()]} is forbidden")
        return self.with_parameters(estimation.parts_of(rows / totals))

    @classmethod
    def fit(cls, paths: Data, *, lengths: Any = None, by: Any = None, smoothing: float = 0.0) -> Self:
        """Count starts and moves, adding `smoothing` to each count. A state never left moves anywhere alike.

        The states are the distinct values in the paths, sorted.
        """
        if not 0 <= smoothing < math.inf:
            raise ModelError(f"smoothing must be 0 or more, not {smoothing!r}")
        observations = observe(paths, lengths, by)
        names = symbols_in(observations) or (0,)
        n = len(names)
        blank = cls(np.full((n, n), 1 / n), state_names=None if names == tuple(range(n)) else names)
        counts = blank.count(blank.states_in(observations), observations.sequence_lengths())
        return blank.maximise(
            counts._replace(starts=counts.starts + smoothing, moves=counts.moves + smoothing)
        )

    def log_probability(self, path: Data, *, lengths: Any = None, by: Any = None) -> float:
        """The log-probability of a path of state names or indices, summed over sequences."""
        observations = observe(path, lengths, by)
        return self.log_probability_of(self.states_in(observations), observations.sequence_lengths())

    def probability(self, path: Data, *, lengths: Any = None, by: Any = None) -> float:
        return math.exp(self.log_probability(path, lengths=lengths, by=by))

    def n_step(self, steps: int) -> Array:
        """[i, j] is the probability of being in state j, `steps` steps after being in state i."""
        result, power = np.eye(self.n_states), self.transitions
        for bit in reversed(f"{whole_number('steps', steps, 0):b}"):
            result = result @ power if bit == "1" else result
            power = power @ power
            if self.end is None:  # squaring would double the rounding in the row sums each time
                power /= power.sum(axis=1, keepdims=True)
        return result

    def stationary(self) -> Array:
        """The distribution that a step leaves unchanged: in the long run, each state's share of the time.

        A periodic chain has one, though `n_step` never settles on it. A chain with several is refused.
        """
        if self.end is not None:
            raise ModelError("a chain with end probabilities has no stationary distribution")
        rows = self.stationary_distributions()
        if len(rows) > 1:
            groups = "; ".join(
                ", ".join(str(self.state_names[i]) for i in np.flatnonzero(row)) for row in rows
            )
            raise ModelError(
                f"the stationary distribution is not unique: the chain is reducible, with {len(rows)} closed "
                f"classes of states ({groups}). stationary_distributions() gives one for each"
            )
        return rows[0]

    def stationary_distributions(self) -> Array:
        """A row for each class of states that is never left. Every mixture of the rows is stationary too."""
        return structure.stationary_rows(self.transitions, self.end)

    @property
    def period(self) -> int:
        """The number of steps after which the long-run pattern repeats; 1 for an aperiodic chain."""
        return math.lcm(*(c.period or 1 for c in structure.classes(self.transitions) if c.closed))

    def dwell_times(self) -> Array:
        """The expected length of a stay in each state; inf for one that is never left."""
        leaving = self.transitions.sum(axis=1, where=~np.eye(self.n_states, dtype=bool))
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / (leaving if self.end is None else leaving + self.end)

    def sample(self, n_steps: int | None = None, *, n_sequences: int = 1, seed: Seed = None) -> Walk:
        """Paths of `n_steps` steps. With end probabilities they stop by themselves, or at `n_steps`."""
        if n_steps is not None:
            n_steps = whole_number("n_steps", n_steps, 1)
        elif self.end is None or len(self.stationary_distributions()):
            raise ModelError("give n_steps: this chain can run for ever")
        moves = np.zeros((self.n_states + 1,) * 2)
        moves[:-1, :-1], moves[-1, :-1] = self.transitions, self.start
        moves[:-1, -1] = 0 if self.end is None else self.end
        n_sequences = whole_number("n_sequences", n_sequences, 1)
        return Walk(*walk(moves, n_steps, n_sequences, generator(seed)), self.state_names)

    # What models and learning ask of a chain.

    def index(self, state: Hashable) -> int:
        """A state's place. A number is its own, unless it is a state's name."""
        if state in self.state_names:
            return self.state_names.index(state)
        if isinstance(state, int | np.integer) and 0 <= state < self.n_states and self._named_by_text:
            return int(state)
        raise ModelError(
            f"there is no state {state!r}; the states are {', '.join(map(str, self.state_names))}"
        )

    @property
    def _named_by_text(self) -> bool:
        return all(isinstance(name, str) for name in self.state_names)

    def known_in(self, observations: Observations) -> NDArray[np.int64]:
        """Labels as indices, or -1 for none. Numbers are indices, unless the names are numbers."""
        if observations.values.shape[1] != 1:
            raise DataError(f"a path has one column, not {observations.values.shape[1]}")
        values = observations.values
        first = 0 if values.dtype.kind in "iuf" else next(filterfalse(is_missing, values.flat), None)
        by_index = self._named_by_text and isinstance(first, numbers.Real)
        names = tuple(range(self.n_states)) if by_index else self.state_names
        return np.nan_to_num(Alphabet(names, "state").encode(observations)[:, 0], nan=-1).astype(np.int64)

    def states_in(self, observations: Observations) -> NDArray[np.int64]:
        """A whole path as indices."""
        states = self.known_in(observations)
        if states.min() < 0:
            raise observations.error("the state is missing", int(states.argmin()), 0)
        return states

    def count(self, states: NDArray[np.int64], lengths: NDArray[np.int64]) -> Statistics:
        n, stops = self.n_states, np.cumsum(lengths)
        moves = np.bincount(np.delete(states[:-1] * n + states[1:], stops[:-1] - 1), minlength=n * n)
        starts, ends = (np.bincount(states[rows], minlength=n) for rows in (stops - lengths, stops - 1))
        return Statistics(
            starts.astype(float), moves.reshape(n, n).astype(float), ends.astype(float), np.zeros(0)
        )

    def log_probability_of(self, states: NDArray[np.int64], lengths: NDArray[np.int64]) -> float:
        stops = np.cumsum(lengths)
        with np.errstate(divide="ignore"):
            moves = np.log(self.transitions[states[:-1], states[1:]])
            moves[stops[:-1] - 1] = 0
            ends = 0 if self.end is None else np.log(self.end[states[stops - 1]]).sum()
            return float(np.log(self.start[states[stops - lengths]]).sum() + moves.sum() + ends)

    def forgets(self) -> bool:
        """Whether every state that can recur lies in one aperiodic class."""
        return [c.period for c in structure.classes(self.transitions) if c.period] == [1]

    def parameters(self) -> dict[str, Parameter]:
        """What fitting estimates. With `end`, a row of transitions sums to 1 together with its end."""
        found = {} if self.stationary_start else {"start": Parameter(self.start, "simplex", prior=Dirichlet)}
        found["transitions"] = Parameter(self.transitions, "simplex", prior=Dirichlet)
        if self.end is not None:
            found["end"] = Parameter(self.end, "unit", prior=Dirichlet)
        return found

    def with_parameters(self, values: Mapping[str, Array]) -> Self:
        return self.replace(**values)

    @property
    def n_parameters(self) -> int:
        """The free parameters. A zero is fixed, and each distribution sums to 1."""
        return self.n_free({})

    def n_free(self, frozen: Mapping[str, Mask]) -> int:
        return estimation.n_free(self.parameters(), frozen)

    def slopes(self, counts: Statistics) -> dict[str, Array]:
        """The log-likelihood's gradient in each entry of `parameters()`, from the counts expected here."""
        return estimation.slopes(self._values(), self.stationary_start, counts)

    def maximise(self, counts: Statistics, rules: Rules = _NO_RULES) -> Self:
        """The M-step. A state that was never left keeps its row."""
        improved = object.__new__(type(self))  # checking the result would cost a fifth of a small EM step
        improved._set(
            **self.__dict__ | estimation.maximise(self._values(), self.stationary_start, counts, rules)
        )
        return improved

    def _values(self) -> dict[str, Array]:
        return {"start": self.start, "transitions": self.transitions} | (
            {} if self.end is None else {"end": self.end}
        )

    def reordered(self, order: NDArray[np.intp]) -> Self:
        """The chain whose state k behaves as this one's `order[k]`. The names stay in place."""
        start = "stationary" if self.stationary_start else self.start[order]
        end = None if self.end is None else self.end[order]
        return self.replace(transitions=self.transitions[np.ix_(order, order)], start=start, end=end)
