"""EM from one starting point, in a form that can be paused and resumed."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from markovia.chains.markov import MarkovChain
from markovia.emissions.base import Emissions
from markovia.engine import inference
from markovia.engine.launch import Statistics
from markovia.engine.pieces import Batch
from markovia.errors import MarkoviaError
from markovia.learn.leaps import leap
from markovia.models.dataset import Dataset, problem_of
from markovia.priors import Rules, log_prior

Method = Literal["baum-welch", "viterbi"]

_RUN_UP = 2  # plain steps before a leap
_FIRST_REACH = 8.0  # in steps


class Recipe(NamedTuple):
    """How a model is to be fitted, whatever the data and the starting point."""

    chain_rules: Rules
    rules: Rules  # for the emissions
    method: Method
    max_iter: int
    tol: float | None

    def log_prior(self, chain: MarkovChain, emissions: Emissions) -> float:
        priors = self.chain_rules.priors
        return (log_prior(chain.parameters(), priors) if priors else 0.0) + emissions.log_prior(
            self.rules.priors
        )


def expect(data: Dataset, chain: MarkovChain, emissions: Emissions) -> tuple[float, Statistics]:
    """The E-step: the log-likelihood and the expected statistics."""
    log_likelihood, outcome = data.explain(problem_of(chain, emissions), inference.EXPECT)
    assert outcome.statistics is not None
    return log_likelihood, outcome.statistics


def count_best_path(data: Dataset, chain: MarkovChain, emissions: Emissions) -> tuple[float, Statistics]:
    """Viterbi training's E-step: the best path's log-probability and its statistics."""
    problem, batch = problem_of(chain, emissions), data.batch
    log_prob, best = data.explain(problem, inference.VITERBI)
    pinned = Batch(batch.values, batch.lengths, best.output, batch.weights)
    pinned.plans = batch.plans
    statistics = inference.run(problem, inference.EXPECT, pinned).statistics
    assert statistics is not None
    return log_prob, statistics


class Climb:
    """One run. `history[-1]` is always the objective at the current `chain` and `emissions`.

    That is `score`, the log-likelihood or the best path's log-probability, plus the priors' log-density.
    """

    def __init__(
        self,
        data: Dataset,
        chain: MarkovChain,
        emissions: Emissions,
        recipe: Recipe,
        least_gain: float | None,
        leaps: bool = False,
    ) -> None:
        self._data, self._recipe, self.least_gain = data, recipe, least_gain
        self._expect = count_best_path if recipe.method == "viterbi" else expect
        self._leaps = leaps and least_gain is not None and recipe.method != "viterbi"
        self._run_up, self._reach = 0, _FIRST_REACH
        self.unit = 1.0 if data.batch.weights is None else float(data.batch.weights.mean())  # a row's weight
        self.history: list[float] = []
        self.converged = False
        self._move(chain, emissions, *self._expect(data, chain, emissions))

    @property
    def n_iter(self) -> int:
        return len(self.history) - 1

    @property
    def finished(self) -> bool:
        return self.converged or self.n_iter >= self._recipe.max_iter

    def advance(self, until: int, on_step: Callable[["Climb"], None]) -> None:
        while not self.finished and self.n_iter < until:
            self._step()
            on_step(self)

    def stop_if_exact(self) -> None:
        """Find out without a pass over the data that a step would change nothing, as after counting."""
        now = self.chain.parameters() | self.emissions.parameters()
        chain, emissions = self._maximised()
        self.converged = self.least_gain is not None and all(
            np.allclose(parameter.values, now[name].values, rtol=1e-12, atol=0)
            for name, parameter in (chain.parameters() | emissions.parameters()).items()
        )

    def n_collapsed(self) -> int:
        return int(self.emissions.collapsed(self._recipe.rules.floors).sum())

    def rank(self) -> tuple[int, float]:
        """Lower is better. A collapsed state can make the likelihood as high as the floor lets it."""
        return self.n_collapsed(), -self.history[-1]

    def _move(self, chain: MarkovChain, emissions: Emissions, score: float, statistics: Statistics) -> None:
        self.chain, self.emissions, self.score, self.statistics = chain, emissions, score, statistics
        self.history.append(score + self._recipe.log_prior(chain, emissions))

    def _maximised(self) -> tuple[MarkovChain, Emissions]:
        precise = self.emissions.recentred(self.statistics.emissions)
        if precise is not None:
            self.emissions, self.statistics = precise, self._expect(self._data, self.chain, precise)[1]
        return (
            self.chain.maximise(self.statistics, self._recipe.chain_rules),
            self.emissions.maximise(self.statistics.emissions, self._recipe.rules),
        )

    def _step(self) -> None:
        chain, emissions = self._maximised()
        if self.n_iter + 1 >= self._recipe.max_iter:  # no M-step will need these statistics
            request = inference.BEST_SCORE if self._recipe.method == "viterbi" else inference.LIKELIHOOD
            score, _ = self._data.explain(problem_of(chain, emissions), request)
            self._move(chain, emissions, score, self.statistics)
        elif self._leaps and self._run_up >= _RUN_UP and self._leap(chain, emissions):
            return
        else:
            self._move(chain, emissions, *self._expect(self._data, chain, emissions))
        self._run_up += 1
        self.converged = (
            self.least_gain is not None and abs(self.history[-1] - self.history[-2]) <= self.least_gain
        )

    def _leap(self, chain: MarkovChain, emissions: Emissions) -> bool:
        """Carry on past EM's step to where such steps would end, if it is better there (Aitken's method).

        Steps shrink by about the square root of the ratio of their gains, which no change of units affects.
        """
        before, middle, now = self.history[-3:]
        if not before < middle < now:
            return False
        length = 1 / max(1 - math.sqrt((now - middle) / (middle - before)), 1 / self._reach)
        if length < 1.5:
            return False
        self._run_up, recipe = 0, self._recipe
        with suppress(MarkoviaError):  # the leap may land on no model at all
            far = leap(
                (self.chain, self.emissions), (chain, emissions), length, recipe.chain_rules, recipe.rules
            )
            if not far[1].collapsed(recipe.rules.floors).any():
                score, statistics = expect(self._data, *far)
                if score + recipe.log_prior(*far) > now:
                    self._move(*far, score, statistics)
                    self._reach = max(self._reach, 3 * length)
                    return True
        self._reach = max(length / 3, 2.0)
        return False
