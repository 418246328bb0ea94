"""The hidden Markov model."""

import os
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovia.chains.markov import MarkovChain
from markovia.data.documents import Storable, render_document, write_document
from markovia.data.parameters import Array, Seed, distinct, generator
from markovia.data.sequences import Columns, Data, Observations, observe
from markovia.emissions.base import Emissions
from markovia.engine import inference
from markovia.engine.job import Request
from markovia.engine.problem import Problem
from markovia.errors import ModelError
from markovia.models import paths, tables
from markovia.models.dataset import Dataset, match_score_columns, problem_of
from markovia.models.results import Path, Paths, Sample
from markovia.models.segments import grouping_of

if TYPE_CHECKING:
    import pandas as pd

    from markovia.models.checks import DwellCheck
    from markovia.models.forecast import Forecast
    from markovia.models.streams.decoding import StreamViterbi
    from markovia.models.streams.filtering import StreamFilter
    from markovia.models.streams.smoothing import StreamSmoother


class HMM(Storable):
    """A chain of hidden states, each of which emits an observation.

    `start`, `transitions` and `end` are short for `chain=MarkovChain(...)`. `columns` names what to take from
    a frame. Methods take one sequence or several; rows joined end to end are told apart by `lengths=`, or by
    `by=`, a column of sequence ids. Results have one row per input row, and are pandas if the input is.
    `known_states=` has a state's name or index, or None, for each row, and rules out the paths that differ.
    """

    kind = "hmm"
    chain: MarkovChain
    emissions: Emissions
    columns: Columns

    def __init__(
        self,
        *,
        emissions: Emissions,
        start: ArrayLike | Literal["stationary"] | None = None,
        transitions: ArrayLike | None = None,
        end: ArrayLike | None = None,
        chain: MarkovChain | None = None,
        state_names: Iterable[Hashable] | None = None,
        columns: Iterable[Hashable] | None = None,
    ) -> None:
        if chain is None:
            if transitions is None:
                raise ModelError("give transitions= or chain=")
            chain = MarkovChain(transitions, start=start, end=end, state_names=state_names)
        elif any(given is not None for given in (start, transitions, end)):
            raise ModelError("give either chain=, or start=, transitions= and end=")
        elif not isinstance(chain, MarkovChain):
            raise ModelError(f"chain must be a MarkovChain, not {type(chain).__name__}")
        elif state_names is not None:
            chain = chain.replace(state_names=state_names)
        if not isinstance(emissions, Emissions):
            raise ModelError(
                f"emissions must be such as mk.Categorical(probs), not {type(emissions).__name__}"
            )
        if emissions.n_states != chain.n_states:
            raise ModelError(
                f"the chain has {chain.n_states} states, but the emissions have {emissions.n_states}"
            )
        if columns is not None:
            names = [columns] if isinstance(columns, str) else columns
            columns = distinct("columns", names, emissions.n_features, "columns in the emissions")
        self._set(chain=chain, emissions=emissions, columns=columns)

    @property
    def n_states(self) -> int:
        return self.chain.n_states

    @property
    def state_names(self) -> tuple[Hashable, ...]:
        return self.chain.state_names

    @property
    def start(self) -> Array:
        return self.chain.start

    @property
    def transitions(self) -> Array:
        return self.chain.transitions

    @property
    def end(self) -> Array | None:
        return self.chain.end

    @property
    def n_parameters(self) -> int:
        """The free parameters. Zeros are fixed, and so do not count."""
        return self.chain.n_parameters + self.emissions.n_parameters

    def arguments(self) -> dict[str, Any]:
        columns = {} if self.columns is None else {"columns": self.columns}
        return {**columns, **self.chain.arguments(), "emissions": self.emissions}

    def replace(self, **changes: Any) -> Self:
        if "chain" in changes:
            return type(self)(**{"emissions": self.emissions, "columns": self.columns, **changes})
        return super().replace(**changes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file that `load` reads back exactly. A failure leaves an existing file as it was."""
        write_document(path, self)

    def dumps(self) -> str:
        """The text that `save` writes, which `loads` reads back."""
        return render_document(self)

    def log_likelihood(
        self, x: Data, *, lengths: Any = None, by: Any = None, known_states: Any = None
    ) -> float:
        """log P(x), summed over sequences; -inf if the model cannot produce them."""
        log_totals = (
            self._read(x, lengths, by, known_states).run(self._problem, inference.LIKELIHOOD).log_totals
        )
        return log_totals.item() if len(log_totals) == 1 else float(log_totals.sum())

    def log_likelihoods(
        self, x: Data, *, lengths: Any = None, by: Any = None, known_states: Any = None
    ) -> Any:
        """log P(sequence), one for each."""
        data = self._read(x, lengths, by, known_states)
        return data.observations.per_sequence(
            data.run(self._problem, inference.LIKELIHOOD).log_totals, "log_likelihood"
        )

    def filter(self, x: Data, *, lengths: Any = None, by: Any = None, known_states: Any = None) -> Any:
        """(T, N): P(state at t | observations up to t). End probabilities play no part."""
        return self._posteriors(self._read(x, lengths, by, known_states), inference.FILTER)

    def smooth(self, x: Data, *, lengths: Any = None, by: Any = None, known_states: Any = None) -> Any:
        """(T, N): P(state at t | the whole sequence)."""
        return self._posteriors(self._read(x, lengths, by, known_states), inference.SMOOTH)

    def pairwise(self, x: Data, *, lengths: Any = None, by: Any = None, known_states: Any = None) -> Array:
        """(T, N, N): P(i at t, j at t + 1 | the whole sequence); zeros at a sequence's last row."""
        data = self._read(x, lengths, by, known_states)
        smoothed = data.explain(self._problem, inference.SMOOTH)[1].output
        log_filtered = data.run(self._problem, inference.LOG_FILTER).output
        pairs = tables.pairwise_posteriors(
            self.transitions, log_filtered, smoothed, data.observations.sequence_lengths()
        )
        return data.observations.result(pairs, "pairwise")

    def viterbi(self, x: Data, *, lengths: Any = None, by: Any = None, known_states: Any = None) -> Path:
        """The most probable path. The lowest index wins a tie."""
        data = self._read(x, lengths, by, known_states)
        log_prob, outcome = data.explain(self._problem, inference.VITERBI)
        return self._path(data, outcome.output, log_prob)

    def posterior_decode(
        self,
        x: Data,
        *,
        possible: bool = False,
        lengths: Any = None,
        by: Any = None,
        known_states: Any = None,
    ) -> Path:
        """The most probable state at each step. The whole can be impossible: see `Path.possible`.

        With `possible=True`, the path with the most states right on average among those that can occur.
        """
        data = self._read(x, lengths, by, known_states)
        smoothed = data.explain(self._problem, inference.SMOOTH)[1].output
        states = smoothed.argmax(axis=1)
        log_prob = self._log_joint(data, states)
        if possible and log_prob == -np.inf:
            states = paths.most_accurate(self._problem, data, smoothed)
            log_prob = self._log_joint(data, states)
        return self._path(data, states, log_prob)

    def best_paths(
        self, x: Data, k: int, *, lengths: Any = None, by: Any = None, known_states: Any = None
    ) -> Paths:
        """The k most probable paths, best first, or all that are possible. A path spans all the sequences."""
        data = self._read(x, lengths, by, known_states)
        return self._paths(data, *paths.best_paths(self._problem, data, k))

    def sample_paths(
        self,
        x: Data,
        n_paths: int = 1,
        *,
        lengths: Any = None,
        by: Any = None,
        known_states: Any = None,
        seed: Seed = None,
    ) -> Paths:
        """Independent draws from P(path | x)."""
        data = self._read(x, lengths, by, known_states)
        return self._paths(data, *paths.sample_paths(self._problem, data, n_paths, seed))

    def path_entropy(
        self, x: Data, *, lengths: Any = None, by: Any = None, known_states: Any = None
    ) -> float:
        """The entropy of P(path | x) in nats, summed over sequences. It is 0 if only one path is possible."""
        return paths.path_entropy(self._problem, self._read(x, lengths, by, known_states))

    def segments(
        self, x: Data, *, lengths: Any = None, by: Any = None, known_states: Any = None
    ) -> "pd.DataFrame":
        """The Viterbi path as stays in one state, each with its confidence; see `Path.segments`."""
        given = {"lengths": lengths, "by": by, "known_states": known_states}
        return self.viterbi(x, **given).segments(self.smooth(x, **given))

    def log_joint(self, x: Data, states: Data, *, lengths: Any = None, by: Any = None) -> float:
        """log P(x, states), for a path of state names or indices with one for each row."""
        data = self._read(x, lengths, by)
        return self._log_joint(data, self.chain.states_in(data.observations.aligned("states", states)))

    def forward_table(self, x: Data, *, lengths: Any = None, by: Any = None) -> Any:
        """(T, N): log P(observations up to t, state at t)."""
        data = self._read(x, lengths, by)
        return self._by_state(data, data.run(self._problem, inference.FORWARD_TABLE).output)

    def backward_table(self, x: Data, *, lengths: Any = None, by: Any = None) -> Any:
        """(T, N): log P(observations after t, and the end if the model has one | state at t)."""
        data = self._read(x, lengths, by)
        data.check()
        sizes = data.observations.sequence_lengths()
        return self._by_state(
            data, tables.backward_table(self.chain, self.emissions, data.batch.values, sizes)
        )

    def viterbi_table(self, x: Data, *, lengths: Any = None, by: Any = None) -> Any:
        """(T, N): the log-probability of the best path to each state at t, with the observations up to t."""
        data = self._read(x, lengths, by)
        return self._by_state(data, data.run(self._problem, inference.VITERBI_TABLE).output)

    def sample(self, n_steps: int | None = None, *, n_sequences: int = 1, seed: Seed = None) -> Sample:
        """Sequences of `n_steps` steps. With end probabilities they stop by themselves, or at `n_steps`."""
        rng = generator(seed)
        walk = self.chain.sample(n_steps, n_sequences=n_sequences, seed=rng)
        values = self.emissions.sample(walk.states, rng)
        return Sample(
            walk.states, walk.lengths, self.state_names, values[:, 0] if values.shape[1] == 1 else values
        )

    def forecast(
        self, x: Data, steps: int, *, lengths: Any = None, by: Any = None, known_states: Any = None
    ) -> "Forecast":
        """The distribution of each sequence's next `steps` states and observations."""
        from markovia.models.forecast import forecast

        return forecast(self, self._read(x, lengths, by, known_states), steps)

    def impute(self, x: Data, *, lengths: Any = None, by: Any = None, known_states: Any = None) -> Any:
        """The data with each gap filled by its mean given all that was seen, or by the likeliest symbol."""
        from markovia.models.forecast import impute

        return impute(self, self._read(x, lengths, by, known_states))

    def residuals(
        self,
        x: Data,
        *,
        given: Literal["past", "others"] = "past",
        lengths: Any = None,
        by: Any = None,
        seed: Seed = None,
    ) -> Any:
        """Pseudo-residuals, which are standard normal if the model is right. Discrete ones are randomised."""
        from markovia.models.checks import residuals

        return residuals(self, self._read(x, lengths, by), given=given, seed=seed)

    def log_scores(self, x: Data, *, lengths: Any = None, by: Any = None) -> Any:
        """log P(row | the rows before it). They add up to the log-likelihood."""
        from markovia.models.checks import log_scores

        return log_scores(self, self._read(x, lengths, by))

    def dwell_check(self, x: Data, *, lengths: Any = None, by: Any = None, seed: Seed = None) -> "DwellCheck":
        """The lengths of the decoded stays, against those that the model leads one to expect."""
        from markovia.models.checks import dwell_check

        return dwell_check(self, self._read(x, lengths, by), seed=seed)

    def stream_filter(self) -> "StreamFilter":
        """`filter`, for rows that come one or a few at a time."""
        from markovia.models.streams.filtering import StreamFilter

        return StreamFilter(self)

    def stream_smoother(self, lag: int) -> "StreamSmoother":
        """A stream that gives each row's state probabilities once it has seen `lag` more rows."""
        from markovia.models.streams.smoothing import StreamSmoother

        return StreamSmoother(self, lag)

    def stream_viterbi(self) -> "StreamViterbi":
        """A stream that gives each state of the Viterbi path once it is certain."""
        from markovia.models.streams.decoding import StreamViterbi

        return StreamViterbi(self)

    @cached_property
    def _problem(self) -> Problem:
        return problem_of(self.chain, self.emissions)

    def _read(self, x: Data, lengths: Any, by: Any, known_states: Any = None) -> Dataset:
        if isinstance(known_states, str) and known_states in getattr(x, "columns", ()):
            x, known_states = x.drop(columns=known_states), x[known_states]
        return self._encode(observe(x, lengths, by, self.columns), known_states)

    def _encode(self, observations: Observations, known_states: Any) -> Dataset:
        match_score_columns(observations, self.chain, self.emissions)
        if known_states is None:
            return Dataset(observations, self.emissions)
        known = self.chain.known_in(observations.aligned("known_states", known_states))
        return Dataset(observations, self.emissions, known)

    def _path(self, data: Dataset, states: NDArray[np.int64], log_prob: float) -> Path:
        seen = data.observations
        return Path(seen.result(states, "state"), log_prob, self.chain.state_names, grouping_of(seen))

    def _paths(self, data: Dataset, states: NDArray[np.int64], log_probs: Array) -> Paths:
        seen = data.observations
        rows = seen.result(states, "state", range(len(log_probs)))
        return Paths(rows, log_probs, self.state_names, grouping_of(seen))

    def _by_state(self, data: Dataset, rows: Array) -> Any:
        return data.observations.result(rows, "state", self.chain.state_names)

    def _posteriors(self, data: Dataset, request: Request) -> Any:
        return self._by_state(data, data.explain(self._problem, request)[1].output)

    def _log_joint(self, data: Dataset, states: NDArray[np.int64]) -> float:
        pinned = Dataset(data.observations, self.emissions, known=np.ascontiguousarray(states))
        return float(pinned.run(self._problem, inference.BEST_SCORE).log_totals.sum())
