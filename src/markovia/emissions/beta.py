"""Proportions strictly between 0 and 1, in one or several independent columns."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betainc, betaln, digamma, logit, zeta

from markovia.data.parameters import Array
from markovia.emissions import linear_kernels
from markovia.emissions.ascent import ascend
from markovia.emissions.base import Program, Support
from markovia.emissions.columnwise import (
    SHARPEST,
    TINY,
    Columnwise,
    at_ceiling,
    column_means,
    movable,
    positive,
    sharpness_ceilings,
)
from markovia.engine.compiler import Kernel
from markovia.engine.elementary import log
from markovia.engine.memory import Floats, Rows
from markovia.engine.special import log1p
from markovia.priors import Rules


def _logs_of_both_parts(extra: Floats, x: Rows, count: int, u: Rows, v: Rows) -> None:
    for k in range(count):
        u[k], v[k] = log(x[k]), log1p(0.0 - x[k])


_TRANSFORM = Kernel(_logs_of_both_parts)


class Beta(Columnwise):
    """Column d of state i has the mean `alphas[i, d] / (alphas[i, d] + betas[i, d])`."""

    kind = "beta"
    _FIELDS: ClassVar = {"alphas": positive("Alphas"), "betas": positive("Betas")}
    _SUPPORT = Support(
        TINY, 1 - 2.0**-53, False, "{} is not strictly between 0 and 1 (ZeroInflated allows exact zeros)"
    )
    alphas: Array
    betas: Array

    def __init__(self, alphas: ArrayLike, *, betas: ArrayLike) -> None:
        self._take(alphas, betas)

    @classmethod
    def covering(cls, values: Array) -> Self:
        odds = np.exp(logit(column_means(values, 0.5)).clip(-300, 36))
        return cls(np.maximum(odds, 1), betas=np.maximum(1 / odds, 1))

    def program(self, collecting: bool) -> Program:
        constants = -betaln(self.alphas, self.betas)
        return linear_kernels.program(_TRANSFORM, constants, self.alphas - 1, self.betas - 1)

    def maximise(self, sums: Array, rules: Rules) -> Self:
        statistics = self._statistics(sums)
        weights = statistics[0]
        mean_logs = statistics[1:] / np.maximum(weights, TINY)
        free = np.array([movable(rules, name, weights) for name in self._FIELDS])
        ceilings = SHARPEST if rules.floors is None else rules.floors

        def assess(pair: Array) -> tuple[Array, Array]:
            """Newton's step in both parameters, or in one where the other cannot move."""
            total = pair[0] + pair[1]
            slopes, shared = mean_logs - digamma(pair) + digamma(total), zeta(2, total)
            moving = free & ((pair < 0.999 * ceilings) | (slopes < 0))
            own, cross = zeta(2, pair) - shared, shared * (moving[0] & moving[1])
            step = (own[::-1] * slopes + cross * slopes[::-1]) / (
                np.abs(own[0] * own[1] - cross * cross) * pair
            )
            parts = pair * mean_logs
            return parts[0] + parts[1] - betaln(pair[0], pair[1]), step * moving

        alphas, betas = ascend(assess, np.array([self.alphas, self.betas]), free, 1e-8, ceilings)
        return type(self)(alphas, betas=betas)

    def slopes(self, sums: Array) -> dict[str, Array]:
        weights, of_x, of_rest = self._statistics(sums)
        shared = digamma(self.alphas + self.betas)
        return {
            "alphas": of_x + weights * (shared - digamma(self.alphas)),
            "betas": of_rest + weights * (shared - digamma(self.betas)),
        }

    def floors(self, values: NDArray[Any]) -> Array:
        """Ceilings on alphas and on betas. Data that lie near one end need the other's parameter large."""
        logits = logit(values.astype(np.float64))
        logits[~np.isfinite(logits)] = np.nan
        centres = column_means(logits, 0.0)
        return sharpness_ceilings(logits) * np.exp(np.array([centres, -centres]).clip(0, 300))

    def collapsed(self, floors: Array) -> NDArray[np.int64]:
        return at_ceiling(np.maximum(self.alphas / floors[0], self.betas / floors[1]), np.ones(1))

    def mean(self) -> Array:
        return self.alphas / (self.alphas + self.betas)

    def coordinates(self, values: NDArray[Any], rng: np.random.Generator) -> Array:
        return logit(values.astype(np.float64))

    def _draw(self, states: NDArray[np.int64], rng: np.random.Generator) -> Array:
        return rng.beta(self.alphas[states], self.betas[states])

    def _up_to(self, x: Array) -> Array:
        return np.asarray(betainc(self.alphas, self.betas, x), np.float64)
