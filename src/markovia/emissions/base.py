"""What a family of emissions provides. A family touches no recursion: it scores blocks and sums statistics.

Its two kernels work in lanes, on `x[step][feature]`, and are told whether any value there is missing (NaN):

    score(table, x, steps, missing, out, scratch)              writes log-scores to out[step][state]
    collect(table, x, steps, missing, weights, sums, scratch)  adds statistics, given weights[step][state]

`table` has the sizes at N_STATES and N_FEATURES, and the family's own numbers from PARAMETERS on.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from markovia.data.documents import Storable
from markovia.data.encoding import as_numbers
from markovia.data.parameters import Array
from markovia.data.sequences import Observations
from markovia.engine.compiler import Kernel, inline
from markovia.engine.job import N_FEATURES, N_STATES, PARAMETERS
from markovia.engine.memory import Floats
from markovia.engine.problem import Scorer
from markovia.errors import DataError

LARGEST = 1e150  # leaves room to square a value
NO_WEIGHT = 1e-250  # a state with less keeps its parameters

Labels = NDArray[np.int64]


class Support(NamedTuple):
    """The values that a column may take. The engine checks them as it reads."""

    lowest: float
    highest: float
    whole: bool
    refusal: str  # formatted with the value


class Program(NamedTuple):
    """A family's kernels, with their numbers and sizes."""

    score: Kernel
    collect: Kernel
    parameters: Sequence[Array]
    n_statistics: int
    cycles: int  # roughly, to score one step
    scratch_per_step: int = 0
    scratch: int = 0


class Table(NamedTuple):
    """Parameters for people to read, with a row for each state."""

    title: str
    headers: list[str]
    values: Array


class Emissions(Storable):
    """A distribution over observations for each state."""

    n_states: int
    n_features: int

    @abstractmethod
    def supports(self) -> list[Support]:
        """One for each column."""

    @abstractmethod
    def program(self, collecting: bool) -> Program: ...

    @abstractmethod
    def sample(self, states: NDArray[np.int64], rng: np.random.Generator) -> NDArray[Any]:
        """(T, D) observations."""

    @abstractmethod
    def maximise(self, sums: Array, floors: Any) -> Self:
        """The M-step, from what `collect` summed and what `floors` found."""

    @property
    @abstractmethod
    def n_parameters(self) -> int: ...

    @abstractmethod
    def locations(self) -> Array:
        """(N, K) numbers by which fitted states are sorted."""

    @abstractmethod
    def reordered(self, order: NDArray[np.intp]) -> Self:
        """The emissions whose state k is this one's `order[k]`."""

    @abstractmethod
    def tables(self, columns: Sequence[Hashable] | None = None) -> list[Table]: ...

    def floors(self, values: NDArray[Any]) -> Any:
        """Limits on the parameters that follow from the data, found once for a whole fit."""
        return None

    def collapsed(self, floors: Any) -> NDArray[np.int64]:
        """For each state, in how many directions it sits on a floor, where the likelihood means nothing."""
        return np.zeros(self.n_states, np.int64)

    def recentred(self, sums: Array) -> Self | None:
        """The same distributions, set to collect more precisely, if these sums have lost too many digits."""
        return None

    def coordinates(self, values: NDArray[Any], rng: np.random.Generator) -> Array:
        """Observations as points that can be clustered, to find a fit's starting points."""
        return values.astype(np.float64)

    def guessed(
        self,
        labels: Labels,
        estimate: Callable[["Emissions", Labels], Any],
        divide: Callable[[Labels, int], Labels],
    ) -> Self:
        """A starting point from a guess at each row's state. `divide` splits each state's rows further."""
        return estimate(self, labels)

    def encode(self, observations: Observations) -> NDArray[Any]:
        """The observations as the kernels read them."""
        self._require_width(observations)
        return as_numbers(observations)

    def _require_width(self, observations: Observations) -> None:
        width = observations.values.shape[1]
        if width != self.n_features:
            hint = "; for several sequences, write mk.Sequences([...])" if observations.index is None else ""
            raise DataError(f"the model emits {self.n_features} column(s), but the data have {width}{hint}")

    def check(self, observations: Observations, values: NDArray[Any]) -> None:
        """Refuse the first encoded value that is outside the support."""
        supports = self.supports()
        lowest, highest, whole = np.array([support[:3] for support in supports]).T
        outside = (values < lowest) | (values > highest)
        if values.dtype.kind == "f" and whole.any():
            outside |= (whole > 0) & (np.floor(values) < values)
        if outside.any():
            row, column = divmod(int(outside.argmax()), self.n_features)
            value = values[row, column]
            cause = (
                "the value is infinite"
                if np.isinf(value)
                else supports[column].refusal.format(f"{value:.15g}")
            )
            raise observations.error(cause, row, column)

    def scorer(self, collecting: bool) -> Scorer:
        return self._collector if collecting else self._scorer

    @cached_property
    def _scorer(self) -> Scorer:
        return self._compile(collecting=False)

    @cached_property
    def _collector(self) -> Scorer:
        return self._compile(collecting=True)

    def _compile(self, collecting: bool) -> Scorer:
        program = self.program(collecting)
        # Addresses are below 2^53, so floats hold them exactly.
        header = [
            program.score.address,
            program.collect.address if collecting else 0,
            self.n_states,
            self.n_features,
        ]
        return Scorer(
            np.concatenate([header, *program.parameters], axis=None, dtype=np.float64),
            np.array([limit for s in self.supports() for limit in (s.lowest, s.highest, 1.0 - s.whole)]),
            self.n_features,
            program.n_statistics,
            program.scratch_per_step,
            program.scratch,
            program.cycles,
        )


class Family(ABC):
    """A kind of emissions to fit, with its options."""

    @abstractmethod
    def blank(self, observations: Observations, n_states: int) -> Emissions:
        """Emissions whose states are all alike, and under which all of these data are possible."""


@inline
def unpack(table: Floats) -> tuple[int, int, Floats]:
    """The numbers of states and features, and the family's parameters."""
    return int(table[N_STATES]), int(table[N_FEATURES]), table + PARAMETERS


def logs(probabilities: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def averages(sums: Array, weights: Array, fallback: Array) -> Array:
    return np.divide(sums, weights, out=fallback.copy(), where=weights > NO_WEIGHT)


def headers(columns: Sequence[Hashable] | None, n_features: int) -> list[str]:
    if columns is not None:
        return list(map(str, columns))
    return ["x"] if n_features == 1 else [f"x{d}" for d in range(n_features)]


def rows_by_state(states: NDArray[np.int64]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    order = np.argsort(states.astype(np.min_scalar_type(states.max())), kind="stable")
    yield from enumerate(np.split(order, np.cumsum(np.bincount(states))[:-1]))


def choose(probs: Array, states: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.int64]:
    """For each state given, a column drawn from its row of `probs`."""
    chosen = np.empty(len(states), np.int64)
    for state, rows in rows_by_state(states):
        chosen[rows] = rng.choice(probs.shape[1], len(rows), p=probs[state])
    return chosen
