"""The picture of a simulation. Needs the extra `plot`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from markovia.apps.codes.code import Code
from markovia.apps.codes.distances import uncoded_error_rate
from markovia.apps.codes.simulation import ErrorRate

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_error_rates(code: Code, points: Sequence[ErrorRate], *, ax: "Axes | None" = None) -> "Axes":
    """Rates with their intervals, beside the uncoded curve and the union bound."""
    from markovia.plots import style

    ax, points = style.axes(ax), sorted(points)
    levels = np.linspace(points[0].ebn0_db - 0.25, points[-1].ebn0_db + 0.25, 100)
    ax.semilogy(levels, uncoded_error_rate(levels), color=style.COLOURS[4], label="uncoded")
    for soft in sorted({point.soft for point in points}):
        kind, colour = "soft" if soft else "hard", style.colour(0 if soft else 1)
        ax.plot(levels, code.union_bound(levels, soft=soft), "--", color=colour, label=f"union bound, {kind}")
        own = np.array([(p.ebn0_db, p.rate, p.low, p.high) for p in points if p.soft == soft])
        seen, unseen = own[own[:, 1] > 0], own[own[:, 1] == 0]
        if len(seen):
            spans, label = np.abs(seen[:, 2:] - seen[:, 1:2]).T, f"{kind} decisions, 95% interval"
            ax.errorbar(
                seen[:, 0], seen[:, 1], spans, fmt="o", markersize=4, capsize=3, color=colour, label=label
            )
        if len(unseen):
            ax.plot(*unseen.T[::3], "v", color=colour, fillstyle="none", label="no errors: upper limit")
    ax.set(
        xlabel="Eb/N0 (dB)",
        ylabel="bit error rate",
        ylim=(min(point.rate or point.high for point in points) / 20, 0.5),
        title=f"({', '.join(code.generators)}), K = {code.constraint_length}, rate {code.rate}",
    )
    ax.grid(color=style.FAINT, linewidth=0.4)
    ax.legend(loc="lower left", fontsize="small")
    return ax
