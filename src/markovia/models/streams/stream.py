"""What all streams share: taking rows, refusing them, and being saved."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from markovia.data.parameters import Array
from markovia.data.sequences import Data
from markovia.engine.online.stepper import LOGS, STEPS, Stepper
from markovia.engine.pieces import NONE_KNOWN
from markovia.errors import ImpossibleSequenceError, ModelError
from markovia.models.dataset import Dataset
from markovia.models.streams.feed import Feed
from markovia.models.streams.labels import labelled, read_labels, written_labels
from markovia.models.streams.saving import Resumable, memory_fields, saved_memory

if TYPE_CHECKING:
    from markovia.models.hmm import HMM


def _require_streamable(model: "HMM") -> None:
    chain, emissions = model.chain, model.emissions
    if emissions.conditional or emissions.memory:
        raise ModelError(
            f"a stream cannot be had with {type(emissions).__name__} emissions that read lags or inputs"
        )
    if chain.edge_scorer is not None or chain.wide_labels:
        chain.refuse("a stream")
    if chain.unbounded:
        raise ModelError(f"a stream has constant memory, so a {type(chain).__name__} needs a max_duration")


class Stream(Resumable):
    """Follows one sequence at a time. A call that raises a `DataError` has taken none of its rows."""

    def __init__(self, model: "HMM", form: int) -> None:
        _require_streamable(model)
        self.model = model
        self._stepper, self._feed = Stepper(model._problem, form), Feed(model)
        self._memory, self._graph = self._stepper.memory, model._problem.graph

    @property
    def n_steps(self) -> int:
        """The rows taken since the sequence began."""
        return int(self._memory.item(STEPS))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.model.n_states} states, {self.n_steps:,} steps in>"

    def _take_value(self, value: Any, known_state: Any, output: Array) -> None:
        if known_state is not None or self._stepper.step(self._feed.row(value), NONE_KNOWN, output) < 1:
            output[:] = self._take_chunk(self._feed.single(value, known_state))[0]

    def _take_chunk(self, data: Dataset) -> Array:
        table, taken = self._stepper.run(data.batch)
        if taken < 0:
            data.check()
            raise AssertionError("the engine refused a value that its family accepts")
        if taken < len(table):
            pinned = len(data.batch.known) and data.batch.known[taken] >= 0
            cause = (
                f"the observations are impossible under the model at step {self.n_steps + taken} (from 0): "
            )
            cause += (
                "the known state cannot be reached, or does not emit this"
                if pinned
                else "no state that can be reached emits this"
            )
            raise data.observations.error(cause, taken, kind=ImpossibleSequenceError)
        return table

    def _close(self) -> Array:
        """End the sequence. Returns the logs of its last vector, the end probabilities included."""
        logs = self._stepper.close() if self.n_steps else self._memory[LOGS:]
        if logs is None:
            raise ImpossibleSequenceError(f"no path can end after step {self.n_steps - 1} (from 0)")
        return logs

    def _fields(self) -> dict[str, Any]:
        return memory_fields(self._memory) | {"model": self.model}

    def _restore(self, fields: dict[str, Any]) -> None:
        self._memory[:] = saved_memory(fields, self._graph.n_nodes)


class DelayedStream(Stream):
    """A stream that answers for rows some time after they come, in order and once each."""

    def __init__(self, model: "HMM", form: int) -> None:
        super().__init__(model, form)
        self._table = np.empty((1, self._graph.n_nodes))
        self._labels: Any = None  # the index of the pending rows, if the last chunk was pandas

    @property
    @abstractmethod
    def n_pending(self) -> int:
        """The rows taken and not yet answered for."""

    @abstractmethod
    def _push(self, table: Array) -> NDArray[Any]:
        """The answers that these rows of the forward pass complete."""

    @abstractmethod
    def _drain(self, n_steps: int, logs: Array) -> NDArray[Any]: ...

    def update(self, value: Any, *, known_state: Any = None) -> NDArray[Any]:
        """Take one row. Returns the answers for the oldest pending rows: perhaps for none."""
        self._take_value(value, known_state, self._table[0])
        self._labels = None
        return self._push(self._table)

    def extend(self, chunk: Data, *, known_states: Any = None) -> Any:
        """Take any number of rows. For a pandas chunk, answers carry the labels of their own rows."""
        data, n_steps = self._feed.chunk(chunk, known_states), self.n_steps
        pending = range(n_steps - self.n_pending, n_steps)
        answers = self._push(self._table[:0] if data is None else self._take_chunk(data))
        index = chunk.index if hasattr(chunk, "iloc") else None
        if index is not None and pending:
            import pandas as pd

            earlier = pd.Index(pending) if self._labels is None else self._labels
            index = earlier.append(index) if len(index) else earlier
        if index is not None or data is not None:
            self._labels = None if index is None else index[len(answers) :]
        return labelled(answers, index, self.model.state_names)

    def finish(self) -> Any:
        """End the sequence, and return the answers still pending. The next row begins a new sequence."""
        answers = self._drain(self.n_steps, self._close())
        index, self._labels = self._labels, None
        return labelled(answers, index, self.model.state_names)

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | ({"labels": self._labels} if self._labels is not None else {})

    def _file_fields(self) -> dict[str, Any]:
        return self._fields() | ({"labels": written_labels(self._labels)} if self._labels is not None else {})

    def _restore_labels(self, fields: dict[str, Any]) -> None:
        if "labels" in fields:
            self._labels = read_labels(fields["labels"])
            if len(self._labels) != self.n_pending:
                raise ModelError(f"labels must have one for each of the {self.n_pending} pending rows")
