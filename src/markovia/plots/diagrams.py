"""The state diagram."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path as Curve

from markovia.data.parameters import Array
from markovia.plots.heat_maps import moves_of, short
from markovia.plots.style import INK, axes, colour, literal

MOST_STATES = 20
_MOST_LABELS = 12  # between states; more would hide the arrows, and loops always have room


def diagram(model: Any, *, least: float = 0.001, ax: Axes | None = None) -> Axes:
    """States in a ring, and an arrow for each move with a chance of `least` or more; thicker is likelier."""
    moves, names = moves_of(model, MOST_STATES)
    ax, n = axes(ax, 5, 5), len(names)
    # Points are complex numbers, so that a product turns them.
    centres = -np.exp(-2j * np.pi * np.arange(n) / n)
    radius = min(0.36, 0.48 * np.sin(np.pi / max(n, 2)))
    shown = np.argwhere((moves[:, :n] >= least) & (moves[:, :n] > 0))
    reach = [centres + radius * corner for corner in (1 + 1j, -1 - 1j)]
    for i, j in shown:
        points = _loop(centres[i], radius) if i == j else _arc(centres[i], centres[j], radius)
        _arrow(ax, points, moves[i, j], colour(i))
        middle = (points[0] + 3 * points[1] + 3 * points[2] + points[3]) / 8
        if i == j or np.count_nonzero(shown[:, 0] != shown[:, 1]) <= _MOST_LABELS:
            # Arcs across the ring meet at their middles, so their labels lie nearer the source.
            place = middle if i == j or n < 4 else np.array([0.343, 0.441, 0.189, 0.027]) @ points
            box = {"facecolor": "white", "edgecolor": "none", "boxstyle": "round,pad=0.15", "alpha": 0.9}
            ax.text(*_xy(place), short(moves[i, j]), ha="center", va="center", size="small", bbox=box)
        reach.append(middle + np.array([0.2 + 0.15j, -0.2 - 0.15j]))
    for state, (centre, name) in enumerate(zip(centres, names, strict=True)):
        pale = tuple(0.7 + 0.3 * np.array(to_rgb(colour(state))))
        ax.add_patch(Circle(_xy(centre), radius, facecolor=pale, edgecolor=colour(state), linewidth=2))
        text = literal(name) + (f"\nends {short(moves[state, n])}" if moves[state, n:].any() else "")
        size = np.clip(210 * radius / max(map(len, text.split("\n"))), 6, 11)
        ax.text(*_xy(centre), text, ha="center", va="center", color=INK, size=size)
    corners = np.concatenate(reach)
    ax.set_xlim(corners.real.min() - 0.05, corners.real.max() + 0.05)
    ax.set_ylim(corners.imag.min() - 0.05, corners.imag.max() + 0.05)
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def _xy(point: complex) -> tuple[float, float]:
    return point.real, point.imag


def _loop(centre: complex, radius: float) -> Array:
    """A cubic curve's four points, on the outside of the ring."""
    return centre + centre * radius * np.array([1, 3, 3, 1]) * np.exp(1j * np.array([0.45, 0.6, -0.6, -0.45]))


def _arc(source: complex, target: complex, radius: float) -> Array:
    """It bends to its left, which keeps it apart from the move back."""
    way = target - source
    heading = way / abs(way)
    first, last = source + radius * heading * np.exp(0.35j), target - radius * heading * np.exp(-0.35j)
    bend = 0.13j * (last - first)
    return np.array([first, (2 * first + last) / 3 + bend, (first + 2 * last) / 3 + bend, last])


def _arrow(ax: Axes, points: Array, probability: float, ink: str) -> None:
    curve = Curve(list(map(_xy, points)), [Curve.MOVETO, *[Curve.CURVE4] * 3])
    width = 0.5 + 3 * probability**0.7
    ax.add_patch(FancyArrowPatch(path=curve, arrowstyle="-|>", mutation_scale=13, linewidth=width, color=ink))
