"""One module per library, imported only in that library's own process.

Each has `prepare(work, setting) -> Call`, which builds the model and the library's native input, untimed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benchmarks.workloads import Cell

# Dynamax is most often the fastest peer; running it first lets the runner cut the slow ones short.
PEERS = ("dynamax", "hmmlearn", "pomegranate")
LIBRARIES = (*PEERS, "markovia")


@dataclass(frozen=True)
class Call:
    """`run` is timed. `answer` turns its result into a float, a path, posteriors or named parameters."""

    run: Callable[[], Any]
    answer: Callable[[Any], Any] = lambda result: result
    reset: Callable[[], None] = lambda: None  # before each run, for libraries that fit in place
    interruptible: bool = False  # whether an exception really stops the work
    planned_bytes: int = 0  # memory that the library says it needs, where resident memory can miss it


def settings(library: str, cell: Cell) -> tuple[str, ...]:
    """The settings of a library that could be its best on this cell. Each one is measured."""
    match library:
        case "hmmlearn":  # its Viterbi is the same code under both
            return ("log",) if cell.operation == "viterbi" else ("scaling", "log")
        case "pomegranate":
            return ("dense",) if cell.chain == "dense" else ("dense", "sparse")
        case "dynamax":
            return ("scored first", "in slices") if cell.layout == "ragged" else ("jit",)
    return ("default",)
