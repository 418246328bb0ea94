"""Running averages, which forget at a steady rate and go on from where the last call stopped."""

import numpy as np

from markovia.data.parameters import Array
from markovia.engine.compiler import entry_point
from markovia.engine.memory import FloatArray, pointer


@entry_point
def _advance(values: FloatArray, memory: FloatArray, rate: float) -> None:
    cells, levels, width = pointer(values), pointer(memory), len(memory)
    for row in range(len(values) // width):
        for d in range(width):
            value = cells[row * width + d]
            levels[d] += rate * ((value if value == value else 0.0) - levels[d])
            cells[row * width + d] = levels[d]


def running_average(values: Array, memory: Array, span: int) -> Array:
    """Of each column, as steady as a mean of `span` rows. NaN counts as 0, and `memory` is updated."""
    averages = np.array(values, np.float64, order="C")
    _advance()(averages.ravel(), memory, 2 / (span + 1))
    return averages
