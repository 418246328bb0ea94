"""Simulated series for the anomaly detector: kinds of normal behaviour, and faults to put into them."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

ROWS_PER_DAY = 48


def _wandering(rng, n, persistence):
    return lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], rng.normal(size=n + 500))[500:]


def _daily(n):
    return np.sin(np.pi * np.arange(n) / ROWS_PER_DAY) ** 4


def _weekly(rng, n):
    busy = 1 + 9 * _daily(n) * np.where(np.arange(n) // ROWS_PER_DAY % 7 < 5, 1, 0.4)
    return busy * (1 + 0.07 * _wandering(rng, n, 0.6))


def _switching(rng, n, stays):
    return np.repeat(np.arange(len(stays)) % 2, stays)[:n] * 10 + rng.normal(size=n) * 0.5


def _columns(rng, n):
    shared = _wandering(rng, n, 0.8)
    return np.column_stack(
        [shared + 0.2 * rng.normal(size=n), 50 * shared + 10 * rng.normal(size=n), _weekly(rng, n)]
    )


def _with_gaps(rng, n):
    values = _weekly(rng, n)
    values[rng.random(n) < 0.1] = np.nan
    for first in rng.integers(n, size=n // 1000):
        values[first : first + 60] = np.nan
    return values


NORMAL = {
    "noise": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_t(4, n),
    "counts": lambda rng, n: rng.poisson(3, n),
    "wandering": lambda rng, n: _wandering(rng, n, 0.95),
    "daily": lambda rng, n: 8 * _daily(n) + _wandering(rng, n, 0.5),
    "weekly": _weekly,
    "on and off, at random": lambda rng, n: _switching(rng, n, rng.geometric(1 / 20, n)),
    "on and off, in turn": lambda rng, n: _switching(rng, n, rng.integers(15, 22, n)),
    "three columns": _columns,
    "weekly, with gaps": _with_gaps,
}


def normal_series(kind, n, seed):
    """Half-hourly rows from a Monday."""
    values = NORMAL[kind](np.random.default_rng(seed), n).astype(float)
    return pd.DataFrame(values, pd.date_range("2024-01-01", periods=n, freq="30min"))


# Each changes the first column's rows from midnight on, given the size of its ordinary noise.
FAULTS = {
    "spike": (1, lambda rows, noise, rng: rows + 12 * noise),
    "shift": (96, lambda rows, noise, rng: rows + 3 * noise),
    "flat": (96, lambda rows, noise, rng: np.nanmin(rows) + noise * rng.normal(size=len(rows))),
    "stuck": (96, lambda rows, noise, rng: np.full(len(rows), rows[~np.isnan(rows)][0])),
    "noisy": (96, lambda rows, noise, rng: rows + 3 * noise * rng.normal(size=len(rows))),
}


def with_fault(series, fault, first, seed):
    """A copy with the fault, and the rows that it changed."""
    length, change = FAULTS[fault]
    values, rows = series.to_numpy().copy(), slice(first, first + length)
    noise = np.nanmedian(np.abs(np.diff(values[:, 0]))) * 1.05
    values[rows, 0] = change(values[rows, 0], noise, np.random.default_rng(seed))
    return pd.DataFrame(values, series.index), rows
