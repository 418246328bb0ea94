"""The kernels of `Lexicon`. Each table is in logs, and has the finished case and then the unfinished."""

import math

from markovia.engine.compiler import entry_point
from markovia.engine.elementary import INF
from markovia.engine.memory import ByteArray, FloatArray, IntArray, pointer


@entry_point
def spell(
    text: IntArray,
    first: int,
    unfinished: ByteArray,
    n_states: int,
    letters: FloatArray,
    lengths: FloatArray,
    out: FloatArray,
) -> None:
    """Writes the scores of spelling, from `letters[letter][state]` and `lengths[.][state][length - 1]`."""
    longest = len(lengths) // (2 * n_states)
    for row in range(len(unfinished)):
        for state in range(n_states):
            own = pointer(lengths) + (unfinished[row] * n_states + state) * longest
            cells, total = pointer(out) + (row * n_states + state) * longest, 0.0
            for back in range(min(longest, first + row + 1)):
                total += pointer(letters)[pointer(text)[first + row - back] * n_states + state]
                cells[back] = total + own[back]


@entry_point
def add_listed(
    rows: IntArray,
    backs: IntArray,
    nodes: IntArray,
    unfinished: ByteArray,
    n_states: int,
    weights: FloatArray,
    out: FloatArray,
) -> None:
    """Adds each match's chance, from `weights[.][node][state]`, to that of its segment."""
    longest = len(out) // (len(unfinished) * n_states)
    for k in range(len(rows)):
        own = pointer(weights) + (unfinished[rows[k]] * (len(weights) // 2) + nodes[k] * n_states)
        for state in range(n_states):
            if own[state] > -INF:
                cell = pointer(out) + ((rows[k] * n_states + state) * longest + backs[k])
                cell[0] = max(cell[0], own[state]) + math.log1p(math.exp(-abs(cell[0] - own[state])))
