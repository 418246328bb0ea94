"""Baum-Welch from one starting point, in a form that can be paused and resumed."""

from collections.abc import Callable
from typing import Any

from markovia.chains.markov import MarkovChain
from markovia.emissions.base import Emissions
from markovia.engine import inference
from markovia.engine.launch import Statistics
from markovia.models.dataset import Dataset, problem_of
from markovia.priors import Rules


def expect(data: Dataset, chain: MarkovChain, emissions: Emissions) -> tuple[float, Statistics]:
    """The E-step: the log-likelihood and the expected statistics."""
    log_likelihood, outcome = data.explain(problem_of(chain, emissions), inference.EXPECT)
    assert outcome.statistics is not None
    return log_likelihood, outcome.statistics


class Climb:
    """One run. `history[-1]` is always the log-likelihood of the current `chain` and `emissions`."""

    def __init__(
        self,
        data: Dataset,
        chain: MarkovChain,
        emissions: Emissions,
        floors: Any,
        max_iter: int,
        least_gain: float | None,
    ) -> None:
        self.chain, self.emissions = chain, emissions
        self._data, self._floors, self._max_iter, self._least_gain = data, floors, max_iter, least_gain
        log_likelihood, self.statistics = expect(data, chain, emissions)
        self.history = [log_likelihood]
        self.converged = False

    @property
    def n_iter(self) -> int:
        return len(self.history) - 1

    def advance(self, until: int, on_step: Callable[["Climb"], None]) -> None:
        while not self.converged and self.n_iter < min(until, self._max_iter):
            self._step()
            on_step(self)

    def _step(self) -> None:
        precise = self.emissions.recentred(self.statistics.emissions)
        if precise is not None:
            self.emissions, self.statistics = precise, expect(self._data, self.chain, precise)[1]
        self.chain = self.chain.maximise(self.statistics)
        self.emissions = self.emissions.maximise(self.statistics.emissions, Rules(self._floors))
        if self.n_iter + 1 < self._max_iter:
            log_likelihood, self.statistics = expect(self._data, self.chain, self.emissions)
        else:
            log_likelihood, _ = self._data.explain(
                problem_of(self.chain, self.emissions), inference.LIKELIHOOD
            )
        self.converged = (
            self._least_gain is not None and abs(log_likelihood - self.history[-1]) <= self._least_gain
        )
        self.history.append(log_likelihood)

    def n_collapsed(self) -> int:
        return int(self.emissions.collapsed(self._floors).sum())

    def rank(self) -> tuple[int, float]:
        """Lower is better. A collapsed state can make the likelihood as high as the floor lets it."""
        return self.n_collapsed(), -self.history[-1]
