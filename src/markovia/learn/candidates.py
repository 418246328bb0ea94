"""Choosing among given models that differ in more than their number of states."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from markovia.data.sequences import Data
from markovia.errors import ModelError
from markovia.learn.fitting import fit

if TYPE_CHECKING:
    import pandas as pd

_FIGURES = ("log_likelihood", "n_parameters", "aic", "bic", "converged")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Fits by their names, and the best of them."""

    table: pd.DataFrame  # a row for each candidate
    best: Any
    fits: Mapping[Hashable, Any]
    criterion: str

    def __repr__(self) -> str:
        verdict = f"Best by {self.criterion.upper()}: {self.table['rank'].idxmin()}."
        return "\n".join([self.table.to_string(float_format="{:.3f}".format), verdict])


def select_among(
    x: Data, models: Sequence[Any] | Mapping[Hashable, Any], criterion: str, options: Mapping[str, Any]
) -> Comparison:
    """One fit from each model. A list is named by position. Fits with a collapsed state rank last."""
    import pandas as pd

    if criterion not in ("aic", "bic"):
        raise ModelError(f"given models are ranked by 'aic' or 'bic', not {criterion!r}")
    if not models:
        raise ModelError("init lists no models")
    named = models if isinstance(models, Mapping) else dict(enumerate(models))
    fits: dict[Hashable, Any] = {name: fit(x, init=model, **options) for name, model in named.items()}
    if len({own.n_observations for own in fits.values()}) > 1:
        raise ModelError("the models explain different numbers of rows, so they cannot be compared")
    rows = {name: {figure: getattr(own, figure) for figure in _FIGURES} for name, own in fits.items()}
    order = sorted(fits, key=lambda k: (bool(getattr(fits[k], "collapsed_states", ())), rows[k][criterion]))
    for rank, name in enumerate(order, 1):
        rows[name]["rank"] = rank
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
    return Comparison(table, fits[order[0]], fits, criterion)
