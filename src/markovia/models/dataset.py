"""Users' observations, encoded for the engine, with its refusals turned into errors that say where."""

import numpy as np
from numpy.typing import NDArray

from markovia.chains.markov import MarkovChain
from markovia.data.sequences import Observations
from markovia.emissions.base import Emissions
from markovia.engine import inference
from markovia.engine.inference import Outcome
from markovia.engine.job import Request
from markovia.engine.launch import OutsideSupportError
from markovia.engine.pieces import NONE_KNOWN, Batch
from markovia.engine.problem import Problem
from markovia.errors import ImpossibleSequenceError


def problem_of(chain: MarkovChain, emissions: Emissions) -> Problem:
    return Problem(chain.start, chain.transitions, chain.end, chain.forgets, emissions.scorer)


class Dataset:
    """Observations ready for any model whose emissions encode them as `emissions` does."""

    __slots__ = ("_emissions", "batch", "observations")

    def __init__(
        self, observations: Observations, emissions: Emissions, known: NDArray[np.int64] = NONE_KNOWN
    ) -> None:
        self.observations = observations
        self.batch = Batch(emissions.encode(observations), observations.lengths, known)
        self._emissions = emissions

    def run(self, problem: Problem, request: Request) -> Outcome:
        try:
            return inference.run(problem, request, self.batch)
        except OutsideSupportError:
            pass
        self.check()
        raise AssertionError("the engine refused a value that its family accepts")

    def check(self) -> None:
        self._emissions.check(self.observations, self.batch.values)

    def explain(self, problem: Problem, request: Request) -> tuple[float, Outcome]:
        """Like `run`, for results that an impossible sequence does not have. Also sums the log-totals."""
        outcome = self.run(problem, request)
        log_total = (
            outcome.log_totals.item() if self.batch.lengths is None else float(outcome.log_totals.sum())
        )
        if log_total == -np.inf:
            raise self._impossibility(problem, int(np.argmin(outcome.log_totals)))
        return log_total, outcome

    def _impossibility(self, problem: Problem, sequence: int) -> Exception:
        lengths = self.observations.sequence_lengths()
        first = int(lengths[:sequence].sum())
        rows = slice(first, first + lengths[sequence])
        alone = Batch(self.batch.values[rows], None, self.batch.known[rows])
        impossible = np.isneginf(inference.run(problem, inference.RUNNING_LIKELIHOOD, alone).output)
        step = int(impossible.argmax()) if impossible.any() else len(impossible) - 1
        where = f"step {step}" + (f" of sequence {sequence}" if len(lengths) > 1 else "")
        reason = "no state that can be reached emits this" if impossible.any() else "no path can end here"
        cause = f"the observations are impossible under the model at {where} (from 0): {reason}"
        return self.observations.error(cause, first + step, kind=ImpossibleSequenceError)
