"""What decoding and sampling return."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovia.chains.markov import Walk
from markovia.data.encoding import Alphabet


@dataclass(frozen=True, eq=False)
class Path:
    """A hidden state for each input row."""

    states: Any  # indices: an array, or a Series if pandas came in
    log_prob: float  # log P(path, observations), summed over sequences
    state_names: tuple[Hashable, ...] = field(repr=False)

    @property
    def possible(self) -> bool:
        """False if the path has probability zero, as one decoded state by state can."""
        return self.log_prob > -np.inf

    @cached_property
    def labels(self) -> Any:
        """The states by name."""
        names = Alphabet(self.state_names).decode(np.asarray(self.states))
        if isinstance(self.states, np.ndarray):
            return names
        return type(self.states)(names, index=self.states.index, name=self.states.name)


@dataclass(frozen=True, eq=False)
class Sample(Walk):
    """Sampled sequences and their hidden states, joined end to end."""

    observations: NDArray[Any]  # (T,) for one column, (T, D) for several
