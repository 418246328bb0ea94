"""The usual level and spread of each column at each time of the day and week, or of a cycle of rows."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.apps.series import usual_step
from markovia.data.parameters import Array
from markovia.errors import DataError, ModelError

Choice = Literal["auto", "none", "day", "week"] | int

_DAY = 86_400
_FIRST_MONDAY = 4 * _DAY
_MOST_SLOTS = 288  # in a day
_FOLDS = 5  # which shares no factor with 7, so that Mondays fall in different folds
_WIDTHS = (1, 3, 7, 15)  # of the smoothing, in slots
_ALIKE = {"day": (0,) * 7, "workweek": (0, 0, 0, 0, 0, 1, 1), "week": tuple(range(7))}  # days, from Monday
_WORTH_A_CYCLE, _WORTH_MORE = 0.97, 0.98  # the share of the error that a richer cycle may leave
_COVERED = 0.9  # of the rows, by other cycles
_SPREAD_ROWS = 60  # behind each slot's spread


class Cycle(NamedTuple):
    """Tables with a row for each slot. Time is in seconds if `slot` is above 0, and else in rows."""

    names: tuple[str, ...]  # what each column follows
    levels: Array
    spreads: Array
    slot: float = 0.0
    origin: float = 0.0  # the time of the tables' first row

    def standardise(self, values: Array, times: Array | None, first_row: int = 0) -> Array:
        clock = times if times is not None and self.slot else first_row + np.arange(len(values), dtype=float)
        position = (clock - self.origin) / (self.slot or 1)
        before = np.floor(position)
        share, at = (position - before)[:, None], before.astype(np.int64)
        levels, spreads = (
            table[at % len(table)] + share * (table[(at + 1) % len(table)] - table[at % len(table)])
            for table in (self.levels, self.spreads)
        )
        with np.errstate(over="ignore"):
            return np.clip((values - levels) / spreads, -1e100, 1e100)


class _Grid(NamedTuple):
    """Where rows fall: in which turn of the cycle (a day, if there are dates), and in which slot of it."""

    turns: NDArray[np.int64]
    slots: NDArray[np.int64]
    n_slots: int


class _Shape(NamedTuple):
    name: str
    alike: tuple[int, ...]  # for each turn of the longest cycle, the group of turns that look like it
    levels: Array  # (turns, slots)
    errors: Array  # of each row, when its own turn is held out


def learn_cycle(values: Array, times: Array | None, choice: Choice) -> tuple[Cycle, Array]:
    """The cycle, and the rows as it standardises them when they are held out, as later rows will be."""
    grid, slot, origin, shapes = _options(len(values), times, choice)
    chosen = [_best_shape(column, grid, shapes, forced=choice != "auto") for column in values.T]
    size = max(shape.levels.size for shape in chosen)
    spreads = [_spreads(shape, grid, column) for shape, column in zip(chosen, values.T, strict=True)]
    cycle = Cycle(
        tuple(shape.name for shape in chosen),
        np.column_stack([np.resize(shape.levels, size) for shape in chosen]),
        np.column_stack([np.resize(spread, size) for spread in spreads]),
        *((slot, origin) if size > 1 else (0.0, 0.0)),
    )
    errors = np.column_stack([shape.errors for shape in chosen])
    return cycle, cycle._replace(levels=np.zeros_like(cycle.levels)).standardise(errors, times)


def _options(
    n_rows: int, times: Array | None, choice: Choice
) -> tuple[_Grid, float, float, dict[str, tuple[int, ...]]]:
    """The grid, its slot and origin in time, and the shapes to try on it."""
    rows = np.arange(n_rows)
    if isinstance(choice, int | np.integer) and choice > 1:
        if n_rows < 2 * choice:
            raise DataError(
                f"a cycle of {choice} rows needs {2 * choice} to learn from, but there are {n_rows}"
            )
        return _Grid(rows // choice, rows % choice, int(choice)), 0.0, 0.0, {f"{choice} rows": (0,)}
    if choice not in ("auto", "none", "day", "week"):
        raise ModelError(f"cycle is {choice!r}, but must be 'auto', 'none', 'day', 'week' or 2 rows or more")
    step = None if times is None else usual_step(times)
    if times is None or step is None or step > 1.5 * _DAY or choice == "none":
        if choice in ("day", "week"):
            raise DataError(
                f"the cycle {choice!r} needs dates at most a day apart; give it as a number of rows"
            )
        return _Grid(rows, rows * 0, 1), 0.0, 0.0, {}
    n_slots = min(max(round(_DAY / step), 1), _MOST_SLOTS)
    slot = _DAY / n_slots
    ticks, within = np.divmod(times - _FIRST_MONDAY, slot)
    turns, slots = np.divmod(ticks.astype(np.int64), n_slots)
    shapes = {name: alike for name, alike in _ALIKE.items() if choice in ("auto", name)}
    return _Grid(turns, slots, n_slots), slot, _FIRST_MONDAY + float(within.mean()), shapes


def _best_shape(column: Array, grid: _Grid, shapes: dict[str, tuple[int, ...]], forced: bool) -> _Shape:
    """The simplest that predicts held-out turns about as well as any."""
    level = np.nanmedian(column)
    best = flat = _Shape("none", (0,), np.full((1, 1), level), column - level)
    for name, alike in shapes.items():
        shape = _fitted(name, alike, column, grid)
        if shape is None and forced:
            raise DataError(f"the training rows must cover the cycle {name!r} at least twice")
        margin = _WORTH_A_CYCLE if best is flat else _WORTH_MORE
        if shape is not None and (forced or _cost(shape.errors) < margin * _cost(best.errors)):
            best = shape
    return best


def _cost(errors: Array) -> float:
    return float(np.nanmean(np.abs(errors)))


def _fitted(name: str, alike: tuple[int, ...], column: Array, grid: _Grid) -> _Shape | None:
    """Medians over the turns that are alike, so that an odd day in training leaves no mark."""
    turns, owners = np.unique(grid.turns, return_inverse=True)
    cells = _means(owners * grid.n_slots + grid.slots, column, len(turns) * grid.n_slots).reshape(
        len(turns), -1
    )
    places, groups = grid.turns % len(alike), np.take(alike, turns % len(alike))

    def profile(kept: NDArray[np.bool_]) -> Array:
        return np.array([_medians(cells[kept & (groups == group)]) for group in range(max(alike) + 1)])[
            list(alike)
        ]

    whole, folds = profile(turns == turns), grid.turns % _FOLDS
    held_out = np.array([profile(turns % _FOLDS != fold) for fold in range(_FOLDS)])
    covered = ~np.isnan(held_out[folds, places, grid.slots])
    if covered[~np.isnan(column)].mean() < _COVERED or (len(alike) > 1 and np.ptp(turns) < 6 and max(alike)):
        return None

    def shape(width: int) -> _Shape:
        levels = np.array([_smoothed(table, width) for table in held_out])
        return _Shape(name, alike, _smoothed(whole, width), column - levels[folds, places, grid.slots])

    widths = [width for width in _WIDTHS if width == 1 or 4 * width <= grid.n_slots]
    return min(map(shape, widths), key=lambda found: _cost(found.errors))


def _means(bins: NDArray[np.int64], values: Array, size: int) -> Array:
    present = ~np.isnan(values)
    sums, counts = (
        np.bincount(bins[present], values[present], size),
        np.bincount(bins[present], minlength=size),
    )
    return np.divide(sums, counts, out=np.full(size, np.nan), where=counts > 0)


def _medians(cells: Array) -> Array:
    """Down each column, and NaN for one without values."""
    ordered = np.sort(np.vstack([cells, np.full(cells.shape[1], np.nan)]), axis=0)
    counts, slots = np.count_nonzero(~np.isnan(cells), axis=0), np.arange(cells.shape[1])
    return (ordered[(counts - 1) // 2, slots] + ordered[counts // 2, slots]) / 2


def _smoothed(table: Array, width: int) -> Array:
    """A moving average around the cycle, after joining up the slots that had no rows."""
    ring = table.ravel()
    known = np.flatnonzero(~np.isnan(ring))
    if not len(known):
        return table
    ring = np.interp(np.arange(len(ring)), known, ring[known], period=len(ring))
    padded = np.pad(ring, width // 2, mode="wrap")
    return np.convolve(padded, np.full(width, 1 / width), "valid").reshape(table.shape)


def _spreads(shape: _Shape, grid: _Grid, column: Array) -> Array:
    """The usual size of the errors around each slot, drawn towards their size overall."""
    sizes = np.abs(shape.errors)
    sizes = np.minimum(sizes, np.nanquantile(sizes, 0.98) or np.inf)
    # A constant column has no spread, and any change in it is then very strange.
    overall = max(np.nanmean(sizes), 1e-9 * np.nanmedian(np.abs(column))) or 1e-9
    if shape.name == "none":
        return np.full((1, 1), overall)
    alike = _ALIKE["workweek"] if shape.name == "week" and grid.n_slots > 1 else shape.alike
    bins = np.take(alike, grid.turns % len(alike)) * grid.n_slots + grid.slots
    local = _means(bins, sizes, (max(alike) + 1) * grid.n_slots).reshape(-1, grid.n_slots)[list(alike)]
    rows_per_slot = np.count_nonzero(~np.isnan(sizes)) / (grid.n_slots * (max(alike) + 1) ** 2)
    width = min(int(_SPREAD_ROWS / rows_per_slot), grid.n_slots) // 2 * 2 + 1
    return (3 * _smoothed(local, width) + overall) / 4
