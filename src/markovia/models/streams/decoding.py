"""Streaming Viterbi."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markovia.data.parameters import Array
from markovia.engine.online.stepper import BACK_POINTERS, LOGS, TOTAL
from markovia.engine.online.survivors import Survivors
from markovia.engine.retrace import States
from markovia.errors import ModelError
from markovia.models.streams.saving import saved_array, saved_count
from markovia.models.streams.stream import DelayedStream

if TYPE_CHECKING:
    from markovia.models.hmm import HMM


class StreamViterbi(DelayedStream):
    """The Viterbi path's states, as indices, each as soon as no later row can change it."""

    kind = "stream_viterbi"

    def __init__(self, model: "HMM") -> None:
        super().__init__(model, BACK_POINTERS)
        self._survivors, self._scores = Survivors(self._graph.n_nodes), self._memory[LOGS:]

    @property
    def n_pending(self) -> int:
        return self._survivors.n_rows

    @property
    def log_prob(self) -> float:
        """log P(the best path, the rows so far), summed over sequences."""
        return self._memory.item(TOTAL)

    def _push(self, table: Array) -> States:
        return self._graph.states_of(self._survivors.push(table, self._scores))

    def _drain(self, n_steps: int, logs: Array) -> States:
        return self._graph.states_of(self._survivors.close(logs))

    def _fields(self) -> dict[str, Any]:
        pointers = self._survivors.pointers.astype(np.int64)
        return {"n_pending": self.n_pending, "pointers": pointers, **super()._fields()}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        stream, n = cls(fields["model"]), fields["model"]._problem.n_nodes
        stream._restore(fields)
        n_pending = saved_count(fields, "n_pending", stream.n_steps)
        decided = stream._push(saved_array(fields, "pointers", (n_pending, n), 0, n - 1))
        if len(decided):
            raise ModelError("pointers must be those of the rows that are still undecided")
        stream._restore_labels(fields)
        return stream
