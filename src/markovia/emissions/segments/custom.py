"""Segment scores that the user computes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovia.data.parameters import Array, whole_number
from markovia.data.sequences import Observations
from markovia.emissions.segments.base import Indices, SegmentEmissions
from markovia.engine.segments.table import Block
from markovia.errors import ModelError

Scoring = Callable[[NDArray[Any], Indices, Indices], ArrayLike]


class SegmentScores(SegmentEmissions):
    """`function(x, starts, stops)` gives a row of log-scores, one for each state, for each `x[start:stop]`.

    `x` is all the rows, with the sequences end to end: (T,) for one column, and otherwise (T, D). -inf rules
    a segment out. `beginnings`, called likewise, scores a segment that begins so and may go on. Filtering
    needs it, and without it a sequence's last segment counts as whole.
    """

    kind = "segment_scores"
    function: Scoring
    beginnings: Scoring | None

    def __init__(
        self,
        function: Scoring,
        *,
        n_states: int,
        longest: int,
        beginnings: Scoring | None = None,
        n_features: int = 1,
    ) -> None:
        if not callable(function) or not (beginnings is None or callable(beginnings)):
            raise ModelError("function and beginnings must be functions of (x, starts, stops)")
        self._set(
            function=function,
            beginnings=beginnings,
            scores_beginnings=beginnings is not None,
            n_states=whole_number("n_states", n_states, 1),
            longest=whole_number("longest", longest, 1),
            n_features=whole_number("n_features", n_features, 1),
        )

    def arguments(self) -> dict[str, Any]:
        names = "function", "n_states", "longest", "beginnings", "n_features"
        return {name: getattr(self, name) for name in names}

    def encode(self, observations: Observations) -> NDArray[Any]:
        return observations.values[:, 0] if self.n_features == 1 else observations.values

    def score(self, values: NDArray[Any], block: Block, out: Array) -> None:
        inside = np.arange(self.longest) < block.ages[block.first : block.last, None]
        for function, chosen in ((self.function, ~block.unfinished), (self.beginnings, block.unfinished)):
            rows, back = np.nonzero(inside & chosen[:, None])
            if function is not None and len(rows):
                stops = rows + block.first + 1
                out[rows, :, back] = self._checked(function, values, stops - back - 1, stops)

    def _checked(self, function: Scoring, values: NDArray[Any], starts: Indices, stops: Indices) -> Array:
        scores, shape = np.asarray(function(values, starts, stops)), (len(starts), self.n_states)
        scores = scores[:, None] if scores.ndim == 1 else scores
        if scores.shape != shape or scores.dtype.kind not in "iuf":
            raise ModelError(f"segment scores must be numbers of shape {shape}, not {scores.shape}")
        if not (usable := (np.abs(scores) <= 1e15) | (scores == -np.inf)).all():
            at, state = np.argwhere(~usable)[0]
            raise ModelError(
                f"the score of x[{starts[at]}:{stops[at]}] in state {state} is {scores[at, state]:g}, but a "
                "log-score is -inf or within 1e15 of 0"
            )
        return scores
