"""The streaming filter."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markovia.data.parameters import Array
from markovia.data.sequences import Data
from markovia.engine.layout import PROBABILITIES
from markovia.engine.online.stepper import LOGS, TOTAL
from markovia.models.streams.labels import labelled
from markovia.models.streams.stream import Stream

if TYPE_CHECKING:
    from markovia.models.hmm import HMM


class StreamFilter(Stream):
    """P(state | the rows so far), a value or a chunk at a time, in constant memory."""

    kind = "stream_filter"

    def __init__(self, model: "HMM") -> None:
        super().__init__(model, PROBABILITIES)
        self._n_states = model.n_states

    @property
    def state_probs(self) -> Array:
        """The state's distribution at the last row; before a sequence's first row, the start."""
        return np.minimum(
            self._graph.report(np.exp(self._memory[LOGS:]) if self.n_steps else self._graph.start), 1
        )

    @property
    def log_likelihood(self) -> float:
        """log P(the rows so far), summed over sequences."""
        return self._memory.item(TOTAL)

    def update(self, value: Any, *, known_state: Any = None) -> Array:
        """Take one row, or None for a missing one, and return its (N,) state probabilities."""
        state_probs = np.empty(self._n_states)
        self._take_value(value, known_state, state_probs)
        return state_probs

    def extend(self, chunk: Data, *, known_states: Any = None) -> Any:
        """Take any number of rows, and return their (T, N) state probabilities."""
        data = self._feed.chunk(chunk, known_states)
        table = np.empty((0, self._n_states)) if data is None else self._take_chunk(data)
        return labelled(table, chunk.index if hasattr(chunk, "iloc") else None, self.model.state_names)

    def finish(self) -> None:
        """End the sequence, which counts any end probability. The next row begins a new one."""
        self._close()

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        stream = cls(fields["model"])
        stream._restore(fields)
        return stream
