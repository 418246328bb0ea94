"""Fixed-lag smoothing."""

from typing import TYPE_CHECKING, Any, Self

from markovia.data.parameters import Array, whole_number
from markovia.engine.layout import LOG_PROBABILITIES
from markovia.engine.online.stepper import TOTAL
from markovia.engine.online.window import Window
from markovia.models.streams.saving import saved_array
from markovia.models.streams.stream import DelayedStream

if TYPE_CHECKING:
    from markovia.models.hmm import HMM


class StreamSmoother(DelayedStream):
    """P(state at t | the rows up to t + lag), as (rows, N) answers that come `lag` rows late."""

    kind = "stream_smoother"

    def __init__(self, model: "HMM", lag: int) -> None:
        self.lag = whole_number("lag", lag, 0)
        super().__init__(model, LOG_PROBABILITIES)
        self._window = Window(model._problem, self.lag)

    @property
    def n_pending(self) -> int:
        return min(self.lag, self.n_steps)

    @property
    def log_likelihood(self) -> float:
        """log P(the rows so far), summed over sequences."""
        return self._memory.item(TOTAL)

    def _push(self, table: Array) -> Array:
        return self._window.push(self.n_steps - len(table), table)

    def _drain(self, n_steps: int, logs: Array) -> Array:
        return self._window.close(n_steps, logs)

    def _kept(self) -> Array:
        return self._window.ring[: self.n_pending]

    def _fields(self) -> dict[str, Any]:
        return {"lag": self.lag, "window": self._kept().copy(), **super()._fields()}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        stream = cls(fields["model"], fields["lag"])
        stream._restore(fields)
        stream._kept()[:] = saved_array(fields, "window", stream._kept().shape, 0, 1)
        stream._restore_labels(fields)
        return stream
