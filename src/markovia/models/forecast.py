"""The distribution of the states and observations that are still to come."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovia.data.parameters import Seed, finite_array, generator, whole_number
from markovia.data.sequences import Observations
from markovia.emissions.base import headers
from markovia.errors import DataError, ModelError
from markovia.models.ahead import Ahead, look_ahead
from markovia.models.dataset import Dataset
from markovia.models.hmm import HMM
from markovia.models.predictive import mixed_cdf, mixed_quantiles

_MOST_CELLS = 10**8


class Futures(NamedTuple):
    """Draws along the first axis. After a sequence has ended, states are -1 and observations are missing."""

    states: NDArray[np.int64]  # (n, steps), or (n, sequences, steps)
    observations: NDArray[Any]  # likewise, with a last axis if there are several columns


class Forecast:
    """What follows each sequence, for `steps` steps.

    Results have a row for each step, and are pandas if the data were. Several sequences add a first axis, or
    a level of the index. If the chain can end, all but `survival` are given that it has not.
    """

    def __init__(self, hmm: HMM, observations: Observations, ahead: Ahead) -> None:
        probs, self._survival, self._draw_states = ahead
        self._hmm, self._observations, self._probs = hmm, observations, probs
        self._rows = probs.reshape(-1, hmm.n_states)
        self._columns = observations.columns or hmm.columns or headers(None, hmm.emissions.n_features)
        self.steps, self.state_names = probs.shape[1], hmm.state_names

    def __repr__(self) -> str:
        return f"<Forecast: {self.steps} step(s) after {len(self._probs)} sequence(s)>"

    @cached_property
    def state_probs(self) -> Any:
        """(steps, N): P(state | the whole sequence so far)."""
        return self._result(self._rows, self.state_names)

    @cached_property
    def survival(self) -> Any:
        """(steps,): the chance that the sequence lasts this long. It is 1 without end probabilities."""
        return self._result(self._survival.ravel(), "survival")

    @cached_property
    def mean(self) -> Any:
        """(steps,) or (steps, D) expected observations. A column of symbols gives the likeliest."""
        emissions = self._hmm.emissions
        unknown = np.full((len(self._rows), emissions.n_features), np.nan)
        return self._by_column(emissions.decode(emissions.impute(unknown, self._rows)))

    def quantiles(self, levels: ArrayLike = (0.05, 0.5, 0.95)) -> Any:
        """Each column's exact quantiles. One level is shaped like `mean`; a list adds a last axis."""
        given = finite_array("levels", levels, 0, 1)
        if not ((given > 0) & (given < 1)).all():
            raise ModelError(f"levels must be between 0 and 1, such as 0.95, not {given.tolist()}")
        emissions, n_rows, each = self._hmm.emissions, len(self._rows), given.ravel()
        found = mixed_quantiles(emissions, np.repeat(self._rows, len(each), axis=0), np.tile(each, n_rows))
        values = emissions.decode(found).reshape(n_rows, len(each), -1).swapaxes(1, 2)
        if not given.ndim:
            return self._by_column(values[:, :, 0])
        if len(self._columns) == 1:
            return self._result(values[:, 0], each.tolist())
        return self._result(values, self._columns, each.tolist())

    def symbol_probs(self, column: Hashable = None) -> Any:
        """(steps, K): each symbol's chance. Name the column, or its position, if several hold symbols."""
        emissions = self._hmm.emissions
        alphabets = {d: symbols for d, symbols in enumerate(emissions.alphabets()) if symbols}
        chosen = [d for d in alphabets if column in (None, d, self._columns[d])]
        if len(chosen) != 1:
            names = ", ".join(repr(self._columns[d]) for d in alphabets) or "none"
            raise ModelError(f"symbol_probs needs one column of symbols, and the model has {names}")
        symbols = alphabets[chosen[0]]
        codes = np.full((len(symbols), emissions.n_features), np.nan)
        codes[:, chosen[0]] = np.arange(len(symbols))
        return self._result(self._rows @ np.exp(emissions.log_scores(codes)).T, symbols)

    def cdf(self, value: ArrayLike) -> Any:
        """P(observation <= value) at each step, shaped like `mean`. Give one value, or one per column."""
        emissions, row = self._hmm.emissions, np.array(value, object).ravel()
        asked = Dataset(
            Observations((row.repeat(len(self._columns)) if len(row) == 1 else row)[None]), emissions
        )
        asked.check()
        if np.isnan(asked.batch.values).any():
            raise DataError("the value is missing")
        by_state = mixed_cdf(
            emissions, np.eye(emissions.n_states), asked.batch.values.repeat(emissions.n_states, 0)
        )
        return self._by_column(np.minimum(self._rows @ by_state[1], 1.0))

    def sample(self, n: int = 1, *, seed: Seed = None) -> Futures:
        """`n` whole futures, which keep the dependence between steps and between columns."""
        rng, n, (n_sequences, steps, _) = generator(seed), whole_number("n", n, 1), self._probs.shape
        if n * n_sequences * steps * self._hmm.emissions.n_features > _MOST_CELLS:
            raise ModelError(
                f"a sample has at most {_MOST_CELLS:,} values; draw several, with different seeds"
            )
        states = self._draw_states(n, rng).reshape(-1, steps)
        values = self._hmm.emissions.sample(np.maximum(states.ravel(), 0), rng)
        if (ended := states.ravel() < 0).any():
            values = np.where(
                ended[:, None], np.nan if values.dtype.kind in "iuf" else np.array(None), values
            )
        shape = (n, steps) if self._observations.lengths is None else (n, n_sequences, steps)
        return Futures(
            states.reshape(shape), values.reshape(*shape, *values.shape[1:] * (values.shape[1] > 1))
        )

    def _by_column(self, values: NDArray[Any]) -> Any:
        if len(self._columns) == 1:
            return self._result(values[:, 0], self._columns[0])
        return self._result(values, self._columns)

    def _result(self, rows: NDArray[Any], names: Any, levels: Sequence[float] | None = None) -> Any:
        if self._observations.index is None:
            several = self._observations.lengths is not None
            return rows.reshape(-1, self.steps, *rows.shape[1:]) if several else rows
        import pandas as pd

        if rows.ndim == 1:
            return pd.Series(rows, index=self._index, name=names)
        columns = list(names) if levels is None else pd.MultiIndex.from_product([names, levels])
        return pd.DataFrame(rows.reshape(len(rows), -1), index=self._index, columns=columns).infer_objects()

    @cached_property
    def _index(self) -> Any:
        """Steps from 1, or the dates that continue one sequence's regular dates."""
        import pandas as pd

        past, ids = self._observations.index, self._observations.ids
        steps = pd.RangeIndex(1, self.steps + 1, name="step")
        if self._observations.lengths is not None:
            sequences = pd.RangeIndex(len(self._probs)) if ids is None else ids
            return pd.MultiIndex.from_product(
                [sequences, steps], names=[sequences.name or "sequence", "step"]
            )
        if not past.is_monotonic_increasing:
            return steps
        if isinstance(past, pd.DatetimeIndex) and (
            spacing := past.freq or type(past)(past, freq="infer").freq
        ):
            return pd.date_range(past[-1], periods=self.steps + 1, freq=spacing, name=past.name)[1:]
        if isinstance(past, pd.PeriodIndex) and past.equals(pd.period_range(past[0], periods=len(past))):
            return pd.period_range(past[-1] + 1, periods=self.steps, name=past.name)
        return steps


def forecast(hmm: HMM, data: Dataset, steps: int) -> Forecast:
    """The distribution of the next `steps` states and observations of each sequence."""
    steps = whole_number("steps", steps, 1)
    if steps * len(data.observations.sequence_lengths()) * hmm.n_states > _MOST_CELLS:
        raise ModelError(f"a forecast has at most {_MOST_CELLS:,} state probabilities; ask for fewer steps")
    return Forecast(hmm, data.observations, look_ahead(hmm._solver, data, steps))
