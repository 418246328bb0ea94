"""What a segmental model's decoding, sampling and forecasts return."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from markovia.data.parameters import Array
from markovia.models.results import Path, Sample
from markovia.models.segments import Grouping, segments

if TYPE_CHECKING:
    import pandas as pd


def numbered(table: "pd.DataFrame", firsts: NDArray[np.intp], grouping: Grouping) -> "pd.DataFrame":
    """A table of segments that begin at these rows, with their sequence first if there are several."""
    lengths, _, ids = grouping
    if lengths is not None:
        sequence = np.searchsorted(np.cumsum(lengths), firsts, side="right")
        table.insert(0, "sequence", sequence if ids is None else ids[sequence])
    return table


@dataclass(frozen=True, eq=False)
class SegmentalPath(Path):
    """A hidden state for each row, and where its segments part. One may follow another of the same state."""

    segment_lengths: NDArray[np.int64] = field(kw_only=True)  # in order, sequence after sequence

    def segments(self, state_probs: Any = None) -> "pd.DataFrame":
        sizes = self.segment_lengths
        table = segments(self.states, self.state_names, (sizes, self.grouping[1], None), state_probs)
        return numbered(table.drop(columns="sequence"), np.cumsum(sizes) - sizes, self.grouping)


@dataclass(frozen=True, eq=False)
class SegmentalSample(Sample):
    starts: NDArray[np.bool_] = field(kw_only=True)  # whether a segment begins at each row


@dataclass(frozen=True, eq=False)
class SegmentalForecast:
    """A row for each step; several sequences add a first axis. All but `survival` are given no end so far."""

    state_probs: Array  # (steps, N)
    survival: Array  # (steps,): the chance that the sequence lasts this long
    mean: NDArray[Any]  # (steps,) or (steps, D); for text, the likeliest character
    symbol_probs: Array | None  # (steps, K), for text
    state_names: tuple[Hashable, ...] = field(repr=False)
