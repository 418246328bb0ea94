"""Real values with heavy tails, in one or several independent columns."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaln, digamma, stdtr, zeta

from markovia.data.parameters import Array
from markovia.emissions.ascent import ascend, newton_step
from markovia.emissions.base import LARGEST, Emissions, Labels, Program
from markovia.emissions.columnwise import Columnwise, Field, column_means, movable
from markovia.emissions.covariances import variance_floors
from markovia.emissions.gaussian import REALS
from markovia.emissions.student_t_kernels import KERNELS
from markovia.priors import Rules

FEWEST_DOFS, MOST_DOFS = 0.1, 200.0  # in a fit. Data can hardly tell the second from a Gaussian.


class StudentT(Columnwise):
    """Column d of state i is `centres[i, d] + scales[i, d] * t`, with `dofs[i, d]` degrees of freedom."""

    kind = "student_t"
    _FIELDS: ClassVar = {
        "centres": Field("Centres", "real", -2 * LARGEST, 2 * LARGEST, "it must lie within 1e150 of zero"),
        "scales": Field("Scales", "positive", 1e-200, 1e200, "it must be positive, from 1e-200 to 1e200"),
        "dofs": Field("Degrees of freedom", "positive", 1e-3, 1e15, "it must be from 0.001 to 1e15"),
    }
    _SUPPORT = REALS
    centres: Array
    scales: Array
    dofs: Array

    def __init__(self, centres: ArrayLike, *, scales: ArrayLike, dofs: ArrayLike) -> None:
        self._take(centres, scales, dofs)

    @classmethod
    def covering(cls, values: Array) -> Self:
        centres = column_means(values, 0.0)
        variances = np.maximum(column_means((values - centres) ** 2, 1.0), variance_floors(values))
        return cls(centres, scales=np.sqrt(variances).clip(max=LARGEST), dofs=8.0)

    @property
    def _widths(self) -> Array:
        return self.scales * np.sqrt(self.dofs)

    def program(self, collecting: bool) -> Program:
        cells, widths = np.empty((*self.dofs.shape, 4)), self._widths
        cells[..., 0], cells[..., 1], cells[..., 3] = self.centres, 1 / widths, (self.dofs + 1) / 2
        cells[..., 2] = -betaln(self.dofs / 2, 0.5) - np.log(widths)
        return Program(*KERNELS, [cells], cells.size, cycles=14 * self.dofs.size)

    def maximise(self, sums: Array, rules: Rules) -> Self:
        """Raise a bound that touches the expected log-score at the current values.

        By Jensen's inequality, the mean of log(1 + y'^2) for new parameters is at most that of log(1 + y^2)
        plus the log of the mean of (1 + y'^2) / (1 + y^2), which the sums give. This is tighter than the
        bound from latent precisions, and its best centre and scale do not depend on the degrees of freedom.
        """
        log_totals, zeroth, first, second = self._statistics(sums)
        weights, widths = zeroth + second, self._widths
        with np.errstate(all="ignore"):  # where a state has no data, nothing is movable
            shifts = np.where(movable(rules, "centres", zeroth), first / zeroth, 0.0)
            # Far from the data this cancels. Too large a spread keeps the bound true.
            spreads = widths * np.sqrt(np.maximum(second - shifts * first, 1e-12 * second) / zeroth)
            least = np.minimum(1 / LARGEST if rules.floors is None else rules.floors, self.scales)
            scales = np.where(movable(rules, "scales", zeroth), spreads.clip(least, 1e200), self.scales)
            ratios, gaps = (spreads / scales) ** 2, log_totals / weights + np.log(zeroth / weights)

        def assess(dofs: Array) -> tuple[Array, Array]:
            """Twice the bound, for each unit of weight."""
            halves, tails, share = dofs / 2, gaps + np.log1p(ratios / dofs), ratios / (dofs + ratios)
            height = -2 * betaln(halves, 0.5) - np.log(dofs) - (dofs + 1) * tails
            slope = digamma(halves + 0.5) - digamma(halves) - tails + ((dofs + 1) * share - 1) / dofs
            bend = (1 - share * (2 - (dofs + 1) * share)) / dofs**2
            return height, newton_step(dofs, slope, (zeta(2, halves + 0.5) - zeta(2, halves)) / 2 + bend)

        dofs = ascend(assess, self.dofs, movable(rules, "dofs", zeroth), FEWEST_DOFS, MOST_DOFS)
        return type(self)(self.centres + shifts * widths, scales=scales, dofs=dofs)

    def slopes(self, sums: Array) -> dict[str, Array]:
        log_totals, zeroth, first, second = self._statistics(sums)
        weights, dofs = zeroth + second, self.dofs
        stretch = dofs * second - zeroth  # the slope in the log of the scale
        of_dofs = weights * (digamma((dofs + 1) / 2) - digamma(dofs / 2)) - log_totals + stretch / dofs
        return {
            "centres": (dofs + 1) * first / self._widths,
            "scales": stretch / self.scales,
            "dofs": of_dofs / 2,
        }

    def guessed(
        self,
        labels: Labels,
        estimate: Callable[[Emissions, Labels], Any],
        divide: Callable[[Labels, int], Labels],
    ) -> Self:
        """Clusters have their tails cut off, so they say nothing about the degrees of freedom."""
        return estimate(self, labels).replace(dofs=self.dofs)

    def floors(self, values: NDArray[Any]) -> Array:
        return np.sqrt(variance_floors(values))

    def collapsed(self, floors: Array) -> NDArray[np.int64]:
        return (self.scales <= floors * 1.001).sum(axis=1)

    def mean(self) -> Array:
        """The centres, which also stand in for the mean that one degree of freedom or less lacks."""
        return self.centres

    def locations(self) -> Array:
        return np.column_stack([self.centres, self.scales])

    def coordinates(self, values: NDArray[Any], rng: np.random.Generator) -> Array:
        """With the tails pulled in, or single outliers would become clusters."""
        points = values.astype(np.float64)
        low, high = np.nanquantile(np.where(np.isnan(points).all(axis=0), 0.0, points), [0.01, 0.99], axis=0)
        return points.clip(low, high)

    def _draw(self, states: NDArray[np.int64], rng: np.random.Generator) -> Array:
        return self.centres[states] + self.scales[states] * rng.standard_t(self.dofs[states]).clip(
            -1e100, 1e100
        )

    def _up_to(self, x: Array) -> Array:
        return stdtr(self.dofs, (x - self.centres) / self.scales)
