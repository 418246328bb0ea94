"""Pictures of how a fit went, and of how well its model describes the data."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import special

from markovia.data.parameters import Array
from markovia.data.sequences import Data, observe
from markovia.errors import DataError, ModelError
from markovia.learn.results import Fit
from markovia.learn.selection import Selection
from markovia.models.hmm import HMM
from markovia.plots.columns import column_of, frame_of, position_of, title_of
from markovia.plots.style import COLOURS, FAINT, INK, axes, colour, legend, literal, name_ticks, state_label

_MOST_BINS = 80
_FINER = 8  # points of a curve in each bin
_TAIL = 0.001  # left out on each side, so that an outlier cannot squeeze the rest into one bar
_QUANTILES = 400


def densities(
    model: HMM, x: Data, state_probs: Any = None, *, column: Hashable = None, ax: Axes | None = None
) -> Axes:
    """A histogram of one column, under each state's distribution weighted by its share of the rows.

    `state_probs` is `model.smooth(x)` unless given, as it must be if that needs `lengths=` or `by=`.
    """
    if model.emissions.conditional:
        raise ModelError(
            "these emissions depend on inputs or on the past, so a state has no one distribution"
        )
    emissions, observations = model.emissions, observe(x, None, None, model.columns)
    probs = np.asarray(model.smooth(x) if state_probs is None else state_probs)
    frame = frame_of("x", emissions.encode(observations))
    frame.columns = list(observations.columns or model.columns or frame.columns)
    if probs.shape != (len(frame), model.n_states):
        raise DataError(f"state_probs must have the shape {(len(frame), model.n_states)}, not {probs.shape}")
    chosen = column_of(frame, column)
    position, values = position_of(frame, column), chosen.to_numpy(np.float64)
    seen = ~np.isnan(values)
    if not seen.any():
        raise DataError("every value is missing", column=chosen.name)
    values, shares = values[seen], seen @ np.nan_to_num(probs) / seen.sum()
    symbols, whole = emissions.alphabets()[position], emissions.supports()[position].whole
    edges = np.arange(len(symbols) + 1) - 0.5 if symbols else _bins(values, whole)
    grid: Any = edges if whole else np.linspace(edges[0], edges[-1], _FINER * (len(edges) - 1) + 1)
    # Differences of the distribution function serve every family alike: counts, spikes at zero and mixtures.
    curves = np.diff(_cdf(model, position, grid, whole), axis=0) / np.diff(grid)[:, None] * shares

    ax, middles = axes(ax), (grid[1:] + grid[:-1]) / 2
    heights = np.histogram(values, edges)[0] / len(values) / np.diff(edges)
    drawn = list(enumerate(curves.T[: len(COLOURS)]))
    labels = ["data", *map(state_label, model.state_names[: len(drawn)])]
    handles: list[Any]
    if symbols:
        below = curves.cumsum(axis=1) - curves
        handles = [ax.bar(middles - 0.2, heights, 0.4, color=FAINT)]
        handles += [ax.bar(middles + 0.2, bar, 0.4, below[:, k], color=colour(k)) for k, bar in drawn]
        name_ticks(ax.xaxis, symbols)
    else:
        handles = [ax.stairs(heights, edges, fill=True, color=FAINT, alpha=0.6)]
        handles += [ax.plot(middles, curve, color=colour(k), marker="." * whole)[0] for k, curve in drawn]
        handles += ax.plot(middles, curves.sum(axis=1), "--", color=INK, linewidth=1)
        labels.append("all states")
    legend(ax, handles, labels)
    ax.set(xlabel=title_of(chosen), ylabel="share of rows" if symbols else "density")
    ax.set_ylim(0, min(ax.get_ylim()[1], 1.6 * heights.max()))  # a collapsed state is a needle
    return ax


def _bins(values: Array, whole: bool) -> Array:
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest")
    count = min(int(2 * len(values) ** 0.5) + 1, _MOST_BINS)
    if whole:
        width = (high - low) // count + 1
        return np.arange(low, high + width + 1, width) - 0.5
    return np.histogram_bin_edges([low, high], count)


def _cdf(model: HMM, position: int, grid: Array, whole: bool) -> Array:
    """(points, states): the chance of a value below each point, and at the last point not above it."""
    support, asked = model.emissions.supports()[position], np.ceil(grid) if whole else grid
    rows = np.full((len(grid), model.emissions.n_features), np.nan)
    rows[:, position] = np.clip(asked, support.lowest, support.highest)
    below, up_to = (part[:, :, position] for part in model.emissions.cdf(rows))
    if np.isnan(below).any():
        raise ModelError(f"a column of {model.emissions.kind} emissions has no distribution of its own")
    return np.where((asked > support.highest)[:, None], up_to, below)


def convergence(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """What the winning run climbed, step by step."""
    ax = axes(ax, 6.4, 3.2)
    ax.plot(fit.history, color=COLOURS[0], marker="." * (len(fit.history) < 60))
    climbed = "best path's log-probability" if fit.method == "viterbi" else "log-likelihood"
    ax.set(xlabel="step", ylabel=climbed + (" with priors" if fit.priors else ""))
    ending = f"{'converged' if fit.converged else 'stopped'} at {fit.history[-1]:,.3f}"
    ax.annotate(ending, (0.98, 0.05), xycoords="axes fraction", ha="right")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.ticklabel_format(axis="y", useOffset=False)
    return ax


def selection(choice: Selection, *, ax: Axes | None = None) -> Axes:
    """The criterion for each number of states, with a ring round the one chosen."""
    ax, values = axes(ax, 6.4, 3.2), choice.table[choice.criterion]
    best, collapsed = choice.best.model.n_states, [n for n, f in choice.fits.items() if f.collapsed_states]
    ax.plot(values.index, values, marker="o", color=COLOURS[0])
    marks = ax.plot(best, values[best], "o", markersize=14, fillstyle="none", color=INK)
    if collapsed:
        marks += ax.plot(collapsed, values[collapsed], "x", markersize=10, color=INK)
    legend(ax, marks, ["chosen", "collapsed, so last"][: len(marks)])
    name = f"{choice.criterion.upper()} (lower is better)"
    ax.set(xlabel="states", ylabel="held-out log-likelihood" if choice.criterion == "cv" else name)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.ticklabel_format(axis="y", useOffset=False)
    return ax


def residuals(values: Data, *, column: Hashable = None, ax: Axes | None = None) -> Axes:
    """`hmm.residuals(x)` against normal quantiles. Under the right model, most points lie in the band."""
    chosen = column_of(frame_of("values", values), column)
    ordered = np.sort(chosen.dropna().to_numpy(np.float64))
    if not (n := len(ordered)):
        raise DataError("every residual is missing", column=chosen.name)
    # Ranks evenly spaced in normal quantiles keep every point of the tails, however many there are in all.
    spread = special.ndtr(np.linspace(-1, 1, _QUANTILES) * special.ndtri(1 - 0.5 / n))
    ranks = np.unique((spread * n).astype(np.intp).clip(0, n - 1))
    expected = special.ndtri((ranks + 0.5) / n)
    band = special.ndtri(special.betaincinv(ranks + 1, n - ranks, np.array([[0.025], [0.975]])))
    ax = axes(ax, 5.5, 4)
    shade = ax.fill_between(expected, *band, color=FAINT, alpha=0.6, linewidth=0)
    ax.axline((0, 0), slope=1, color=INK, linewidth=0.8)
    points = ax.plot(expected, ordered[ranks], ".", color=COLOURS[0], markersize=4)
    ax.legend([*points, shade], ["residuals", "95% band for each"], frameon=False, fontsize="small")
    named = "" if chosen.name in (0, "residual") else f" of {literal(chosen.name)}"
    ax.set(xlabel="normal quantile", ylabel=f"residual{named}")
    return ax
