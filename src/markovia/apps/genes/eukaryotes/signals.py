"""Start, donor, branch, acceptor and stop signals: weight arrays over words of four bases.

Each is fitted by logistic regression against the places that have its fixed bases and are no signal. Beside
the boundary every position has weights of its own. In the flanks they vary smoothly, as GENSCAN's do for the
branch point, which is here the acceptor's upstream flank.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from markovia.apps.genes.eukaryotes.grammar import Indices
from markovia.apps.genes.eukaryotes.strands import N_WORDS
from markovia.data.parameters import Array
from markovia.engine.compiler import entry_point, inline
from markovia.engine.memory import FloatArray, IntArray, pointer

ORDER = 4
N_COLUMNS = 4**ORDER
N_PARTS = 3


class Flank(NamedTuple):
    width: int
    spacing: int  # between the positions whose weights are free
    spread: float  # the prior's standard deviation


class Window(NamedTuple):
    """A signal's three parts. The core is from `first` up to `last`, counted from the boundary."""

    upstream: Flank
    first: int
    last: int
    downstream: Flank

    def bounds(self) -> Indices:
        return np.array(
            [self.first - self.upstream.width, self.first, self.last, self.last + self.downstream.width]
        )

    @property
    def width(self) -> int:
        return int(np.ptp(self.bounds()))


WINDOWS = (  # by signal
    Window(Flank(90, 30, 0.04), -10, 6, Flank(60, 30, 0.04)),
    Window(Flank(30, 30, 0.04), -4, 9, Flank(50, 16, 0.05)),
    Window(Flank(44, 7, 0.08), -14, 3, Flank(30, 30, 0.04)),
    Window(Flank(30, 30, 0.04), -3, 6, Flank(90, 30, 0.04)),
)
CORE_SPREADS = ((0.3, 0.1, 0.05), (0.8, 0.3, 0.15), (0.5, 0.2, 0.1), (0.2, 0.1, 0.05))  # by word length
_MOST_STEPS = 60


@inline
def _cell(row: int, word: int) -> int:
    return row * N_COLUMNS + (word & (N_COLUMNS - 1))


@entry_point
def _score(words: IntArray, places: IntArray, bounds: IntArray, table: FloatArray, parts: FloatArray) -> None:
    first = bounds[0]
    for k in range(len(places)):
        around = pointer(words) + pointer(places)[k]
        for part in range(N_PARTS):
            total = 0.0
            for offset in range(pointer(bounds)[part], pointer(bounds)[part + 1]):
                if around[offset] < N_WORDS:
                    total += pointer(table)[_cell(offset - first, around[offset])]
            pointer(parts)[N_PARTS * k + part] = total


@entry_point
def _tally(words: IntArray, width: int, amounts: FloatArray, table: FloatArray) -> None:
    for k in range(len(amounts)):
        around, amount = pointer(words) + k * width, pointer(amounts)[k]
        for row in range(width):
            if around[row] < N_WORDS:
                pointer(table)[_cell(row, around[row])] += amount


def part_scores(words: Indices, places: Indices, window: Window, table: Array) -> Array:
    """For each place, the scores of the window's parts. A word with an unknown base scores 0."""
    parts = np.empty(len(places) * N_PARTS)
    _score()(words, np.ascontiguousarray(places), window.bounds(), table.ravel(), parts)
    return parts.reshape(-1, N_PARTS)


def surroundings(words: Indices, places: Indices, window: Window) -> Indices:
    return words[places[:, None] + np.arange(*window.bounds()[[0, -1]])]


def hats(positions: Array, knots: Sequence[float] | Array) -> Array:
    """A column for each knot, such that any weighted sum of them is straight between the knots."""
    return np.stack([np.interp(positions, knots, row) for row in np.eye(len(knots))], axis=1)


class Regression:
    """Logistic regression on one signal's surroundings. Its coefficients have a standard normal prior."""

    def __init__(self, signal: int) -> None:
        self.window = window = WINDOWS[signal]
        bounds = window.bounds() - window.bounds()[0]
        smooth = []
        for flank, low in ((window.upstream, 0), (window.downstream, bounds[2])):
            knots = np.linspace(0, flank.width - 1, round(flank.width / flank.spacing) + 1)
            rows = low, window.width - low - flank.width
            smooth.append(
                flank.spread * np.pad(hats(np.arange(flank.width, dtype=float), knots), (rows, (0, 0)))
            )
        core = np.eye(window.width)[:, bounds[1] : bounds[2]]
        self._bases = [np.hstack([*smooth, spread * core]) for spread in CORE_SPREADS[signal]]
        self._bases.append(np.hstack(smooth))
        self._ends = np.cumsum([basis.shape[1] * 4**size for size, basis in enumerate(self._bases, 1)])

    def fit(self, examples: Indices, is_signal: Array, weights: Array) -> tuple[Array, float]:
        """The table and the intercept of the log-odds, from rows of `surroundings`."""
        words, width = examples.ravel(), self.window.width
        places = np.arange(len(examples)) * width - self.window.bounds()[0]
        usual = np.log((weights @ is_signal + 1) / (weights @ (1 - is_signal) + 1))

        def loss(point: Array) -> tuple[float, Array]:
            odds = part_scores(words, places, self.window, self._table(point)) @ np.ones(N_PARTS)
            odds += usual + point[-1]
            errors, slopes = weights * (expit(odds) - is_signal), np.zeros(width * N_COLUMNS)
            _tally()(words, width, errors, slopes)
            value = weights @ (np.logaddexp(0, odds) - is_signal * odds) + point @ point / 2
            return float(value), np.append(self._pulled_back(slopes.reshape(width, -1)), errors.sum()) + point

        options: Any = {"maxiter": _MOST_STEPS, "ftol": 1e-4, "maxcor": 6}
        point = minimize(loss, np.zeros(self._ends[-1] + 1), jac=True, method="L-BFGS-B", options=options).x
        return self._table(point), float(usual + point[-1])

    def _table(self, point: Array) -> Array:
        table = np.zeros((self.window.width, 1))
        for basis, own in zip(self._bases, np.split(point, self._ends), strict=False):
            table = np.tile(table, 4) + basis @ own.reshape(basis.shape[1], -1)
        return table - table.mean(axis=1, keepdims=True)  # so that an unknown word counts as an average one

    def _pulled_back(self, slopes: Array) -> Array:
        slopes, parts = slopes - slopes.mean(axis=1, keepdims=True), []
        for basis in self._bases[::-1]:
            parts.append(basis.T @ slopes)
            slopes = slopes.reshape(len(slopes), 4, -1).sum(axis=1)
        return np.concatenate(parts[::-1], axis=None)
