"""Rows placed along a time axis, and thinned to what a picture can show."""

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from markovia.data.parameters import Array
from markovia.plots.style import literal

_BUCKETS = 1500  # about one for each pixel


class TimeAxis:
    """Rows lie at their index if it rises. Otherwise, as for stacked sequences, they are counted."""

    def __init__(self, index: pd.Index) -> None:
        if isinstance(index, pd.PeriodIndex):
            index = index.to_timestamp()
        rises = index.is_monotonic_increasing and index[0] != index[-1]
        self.dated = rises and isinstance(index, pd.DatetimeIndex)
        self.name = index.name or ("" if self.dated else "step")
        self.places: Array
        if self.dated:
            self.places = dates.date2num(pd.DatetimeIndex(index).tz_localize(None).to_numpy())
        elif rises and pd.api.types.is_numeric_dtype(index):
            self.places = index.to_numpy(np.float64)
        else:
            self.places, self.name = np.arange(len(index), dtype=np.float64), "step"
        size = len(index)
        self.firsts = np.linspace(0, size, min(size, _BUCKETS), endpoint=False).astype(np.intp)
        self.sizes = np.diff(self.firsts, append=size)

    def edges(self) -> Array:
        """Where buckets meet: halfway between rows."""
        places = self.places
        half = (places[-1] - places[0]) / (2 * len(places) - 2) if len(places) > 1 else 0.5
        inner = (places[self.firsts[1:] - 1] + places[self.firsts[1:]]) / 2
        return np.concatenate([[places[0] - half], inner, [places[-1] + half]])

    def means(self, rows: Array) -> Array:
        return np.add.reduceat(rows, self.firsts) / self.sizes[:, None]

    def shares(self, codes: NDArray[np.intp], n_codes: int) -> Array:
        """The share of each bucket's rows that has each code. The code -1 counts for none."""
        cells = np.repeat(np.arange(len(self.sizes)) * (n_codes + 1), self.sizes) + codes + 1
        counts = np.bincount(cells, minlength=len(self.sizes) * (n_codes + 1)).reshape(len(self.sizes), -1)
        return counts[:, 1:] / self.sizes[:, None]

    def outline(self, values: Array) -> tuple[Array, Array]:
        """A line that looks like all the values: each bucket's extremes, so that no spike is lost."""
        if len(values) <= 4 * _BUCKETS:
            return self.places, values
        extremes = [extreme.reduceat(values, self.firsts) for extreme in (np.fmin, np.fmax)]
        return self.places[self.firsts + self.sizes // 2].repeat(2), np.column_stack(extremes).ravel()

    def label(self, ax: Axes) -> None:
        if self.dated:
            locator = dates.AutoDateLocator()
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        else:
            ax.xaxis.set_major_locator(MaxNLocator(steps=(1, 2, 5, 10), integer=self.places[0] % 1 == 0))
        ax.set_xlim(*self.edges()[[0, -1]])
        ax.set_xlabel(literal(self.name))
