"""Users' observations, encoded for the engine, with its refusals turned into errors that say where."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from markovia.chains.base import Chain
from markovia.data.parameters import Array
from markovia.data.sequences import Observations
from markovia.emissions.base import Emissions
from markovia.engine import inference
from markovia.engine.inference import Outcome
from markovia.engine.job import Request
from markovia.engine.launch import OutsideSupportError
from markovia.engine.pieces import NONE_KNOWN, Batch
from markovia.errors import DataError, ImpossibleSequenceError
from markovia.models.solver import Solver

_MOST_TABLE_BYTES = 4 << 30


def match_score_columns(observations: Observations, chain: Chain, emissions: Emissions) -> None:
    """Log-scores have a column for each state. Columns that bear the states' names are matched by them."""
    given = observations.columns
    if emissions.kind == "log_scores" and given is not None and set(given) == set(names := chain.state_names):
        observations.values = observations.values[:, [given.index(name) for name in names]]
        observations.columns = names


def require_named_inputs(inputs: Observations | None, chain: Chain, emissions: Emissions) -> None:
    """An array's columns go by position, which cannot serve parts that each name other ones."""
    if inputs is None or inputs.columns is not None or not (chain.reads_inputs and emissions.reads_inputs):
        return
    ours, theirs = chain.input_names, emissions.input_names
    if ours and theirs and ours != theirs and any(isinstance(name, str) for name in (*ours, *theirs)):
        raise DataError(
            f"the chain reads the inputs {list(ours)} and the emissions {list(theirs)}, so give a frame"
        )


class Dataset:
    """Observations ready for any model that encodes them as `emissions` and `chain` do.

    A row has the observed columns, the context that the emissions read, and last the chain's inputs.
    """

    __slots__ = ("_emissions", "batch", "observations")

    def __init__(
        self,
        observations: Observations,
        emissions: Emissions,
        known: NDArray[np.int64] = NONE_KNOWN,
        weights: Array | None = None,
        chain: Chain | None = None,
    ) -> None:
        lengths = observations.lengths if weights is None else observations.sequence_lengths()
        self.observations = observations
        if chain is not None:
            require_named_inputs(observations.inputs, chain, emissions)
        values = emissions.encode(observations)
        if chain is not None and (columns := chain.encode(observations)) is not None:
            values = np.concatenate([values, columns], axis=1, dtype=np.float64)
        self.batch = Batch(np.ascontiguousarray(values), lengths, known, weights)
        self._emissions = emissions

    @property
    def observed(self) -> NDArray[Any]:
        return self.batch.values[:, : self._emissions.n_features]

    @property
    def emission_rows(self) -> NDArray[Any]:
        return np.ascontiguousarray(self.batch.values[:, : self._emissions.width])

    @property
    def chain_columns(self) -> NDArray[Any]:
        return np.ascontiguousarray(self.batch.values[:, self._emissions.width :])

    def pinned(self, states: NDArray[np.int64]) -> Self:
        """The same rows, with these states known."""
        batch, twin = self.batch, copy.copy(self)
        twin.batch = Batch(batch.values, batch.lengths, np.ascontiguousarray(states, np.int64), batch.weights)
        twin.batch.plans = batch.plans
        return twin

    def scoring_only(self, chosen: NDArray[np.bool_]) -> Self:
        """The same rows, where the (T, D) values not chosen count as gaps, but still serve as lags."""
        batch, twin = self.batch, copy.copy(self)
        twin.batch = Batch(batch.values.astype(np.float64), batch.lengths, batch.known, batch.weights)
        twin.observed[~chosen] = np.nan
        return twin

    def part(self, rows: NDArray[np.intp], lengths: NDArray[np.int64], weights: Array | None) -> Self:
        """Some rows as sequences of their own. Errors still name the user's rows."""
        batch, part = self.batch, copy.copy(self)
        part.observations = self.observations.take(rows)
        part.observations.lengths = lengths
        known = batch.known[rows] if len(batch.known) else NONE_KNOWN
        part.batch = Batch(batch.values[rows], lengths, known, weights)
        return part

    def sequences(self, chosen: NDArray[np.bool_]) -> Self:
        lengths, weights = self.observations.sequence_lengths(), self.batch.weights
        rows = np.flatnonzero(np.repeat(chosen, lengths))
        return self.part(rows, lengths[chosen], None if weights is None else weights[chosen])

    def detached(self) -> Self:
        """A copy that later changes to the user's arrays cannot reach."""
        batch, twin = self.batch, copy.copy(self)
        lengths = None if batch.lengths is None else batch.lengths.copy()
        twin.batch = Batch(batch.values.copy(), lengths, batch.known, batch.weights)
        twin.batch.overlap = batch.overlap
        twin.observations = copy.copy(self.observations)
        twin.observations.lengths = lengths
        given = self.observations.values
        twin.observations.values = twin.batch.values if given is batch.values else given.copy()
        if (inputs := self.observations.inputs) is not None:
            twin.observations.inputs = copy.copy(inputs)
            twin.observations.inputs.values = inputs.values.copy()
        return twin

    def present(self) -> NDArray[np.bool_]:
        """Whether each row adds to the likelihood: it has a value, and is not merely conditioned on."""
        return self._emissions.scored(self.emission_rows)

    def size(self) -> float:
        """The number of rows that are present, each counted with its sequence's weight."""
        batch = self.batch
        if batch.weights is None or batch.lengths is None:
            return int(np.count_nonzero(self.present()))
        return float(np.repeat(batch.weights, batch.lengths) @ self.present())

    def run(self, solver: Solver, request: Request) -> Outcome:
        try:
            return solver.run(request, self.batch)
        except MemoryError:
            sizes = f"{len(self.batch.values):,} rows of {solver.chain.n_states:,} states"
            raise DataError(
                f"the results for {sizes} do not fit in memory; give fewer rows at a time"
            ) from None
        except OutsideSupportError:
            pass
        self.check()
        raise AssertionError("the engine refused a value that its family accepts")

    def bounded(self, solver: Solver, request: Request, ahead: int = 0) -> Solver:
        """See `Solver.bounded`."""
        if solver.chain.unbounded:
            self.check()
        return solver.bounded(request, self.batch, ahead)

    def require_room(self, width: int, what: str, way_out: str = "Give fewer rows at a time") -> None:
        """Call this before making a table with `width` numbers for each row."""
        if (size := 8 * len(self.batch.values) * width) > _MOST_TABLE_BYTES:
            raise DataError(
                f"{len(self.batch.values):,} rows of {width:,} {what} would take about {size >> 30:,} GB; "
                f"the limit is {_MOST_TABLE_BYTES >> 30} GB. {way_out}"
            )

    def for_nodes(self, solver: Solver, request: Request) -> Solver:
        """Like `bounded`, for a caller that will hold a number for each row and node."""
        solver = self.bounded(solver, request)
        self.require_room(solver.problem.n_nodes, "internal states")
        return solver

    def check(self) -> None:
        self._emissions.check(self.observations, self.batch.values)

    def explain(self, solver: Solver, request: Request) -> tuple[float, Outcome]:
        """Like `run`, for results that an impossible sequence does not have. Also sums the log-totals."""
        outcome = self.run(solver, request)
        log_total = self.total(outcome.log_totals)
        if log_total == -np.inf:
            raise self._impossibility(solver, int(np.argmin(outcome.log_totals)))
        return log_total, outcome

    def total(self, by_sequence: Array) -> float:
        """The weighted sum."""
        if self.batch.lengths is None:
            return by_sequence.item()
        return float((by_sequence if self.batch.weights is None else by_sequence * self.batch.weights).sum())

    def _impossibility(self, solver: Solver, sequence: int) -> Exception:
        lengths = self.observations.sequence_lengths()
        first = int(lengths[:sequence].sum())
        rows = slice(first, first + lengths[sequence])
        alone = Batch(self.batch.values[rows], None, self.batch.known[rows])
        impossible = np.isneginf(solver.run(inference.RUNNING_LIKELIHOOD, alone).output)
        step = int(impossible.argmax()) if impossible.any() else len(impossible) - 1
        where = f"step {step}" + (f" of sequence {sequence}" if len(lengths) > 1 else "")
        reason = "no state that can be reached emits this" if impossible.any() else "no path can end here"
        if impossible.any() and len(alone.known) and np.max(alone.known[step]) >= 0:
            reason = "its known state cannot be reached, or cannot emit this"
        cause = f"the observations are impossible under the model at {where} (from 0): {reason}"
        return self.observations.error(cause, first + step, kind=ImpossibleSequenceError)
