"""Pictures of models and results. Each function draws on `ax`, or on new axes, and returns the axes."""

from markovia.extras import require

require("plot", "matplotlib", "jinja2")

from markovia.plots.diagnostics import convergence, densities, residuals, selection  # noqa: E402
from markovia.plots.diagrams import diagram  # noqa: E402
from markovia.plots.heat_maps import emissions, transitions  # noqa: E402
from markovia.plots.reports import report  # noqa: E402
from markovia.plots.timelines import forecast, scores, series, state_probs, track  # noqa: E402

__all__ = [
    "convergence",
    "densities",
    "diagram",
    "emissions",
    "forecast",
    "report",
    "residuals",
    "scores",
    "selection",
    "series",
    "state_probs",
    "track",
    "transitions",
]
