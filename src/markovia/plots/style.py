"""What the pictures have in common."""

import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

DOTS_PER_INCH = 130

INK = "#222222"
FAINT = "#bbbbbb"
ALARM = "#d55e00"

# The first eight are Okabe and Ito's, with grey for their black, and suit colour-blind readers.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#555555", "#f0e442", "#d55e00", "#56b4e9"),
    *("#6a3d9a", "#8c564b", "#b2df8a", "#fb9a99"),
)

_LONGEST_LABEL = 24
_MOST_TICKS = 30


def colour(state: int) -> str:
    return COLOURS[state % len(COLOURS)]


def axes(ax: Axes | None, width: float = 6.4, height: float = 4.0) -> Axes:
    """The user's axes, or new ones that a notebook or `pyplot.show` will display."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(name: object) -> str:
    """A name as a short label. Matplotlib would read text between dollar signs as a formula."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))
    text = repr(text) if text.isspace() else text
    shown = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    return shown.replace("$", r"\$")


def state_label(name: Hashable) -> str:
    """A bare number in a legend would not say what it counts."""
    return f"state {name}" if str(name).isdecimal() else literal(name)


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Beside the axes, where it covers no data."""
    ax.legend(handles, labels, loc="upper left", bbox_to_anchor=(1.0, 1.0), frameon=False, fontsize="small")


def name_ticks(axis: Any, names: Sequence[Hashable]) -> None:
    """Label the positions 0, 1, ... with names: all of them, or as many as can be read."""
    if len(names) <= _MOST_TICKS:
        axis.set_ticks(range(len(names)), list(map(literal, names)))
    else:
        axis.set_major_locator(MaxNLocator(12, integer=True))
        axis.set_major_formatter(
            FuncFormatter(lambda at, _: literal(names[int(at)]) if 0 <= at < len(names) else "")
        )
    if (
        axis.axis_name == "x"
        and min(len(names), _MOST_TICKS) * max(len(literal(name)) for name in names) > 30
    ):
        axis.set_tick_params(labelrotation=90)


@contextmanager
def without_glyph_warnings() -> Iterator[None]:
    """A letter that the font lacks shows as a box. A command should not add a warning for each."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        yield
