"""Recursions over every segment up to a longest length, eight lengths at a time.

`scores[row][state][d]` is the log-score of the segment of d + 1 rows that ends at a row of the block. Sums
are kept as mantissas and powers of two, as in `wide`; Viterbi keeps logs in place of the powers. Vectors read
up to seven values past the end of an array, so every array is padded.
"""

from typing import NamedTuple

from markovia.engine.compiler import entry_point, inline
from markovia.engine.elementary import INF, LN2, exp
from markovia.engine.lanes import LANES, Vector, lane_max, lane_numbers, lane_sum, maximum, rint, splat, where
from markovia.engine.memory import FloatArray, Floats, IntArray, as_rows, pointer
from markovia.engine.segments.wide import Wide, from_log, normal

Numbers = tuple[Floats, Floats]  # mantissas and powers


class Moves(NamedTuple):
    """A chain's logs."""

    n_states: int
    longest: int
    start: FloatArray
    into: FloatArray  # [target][source]; the last target is the end


class Pass(NamedTuple):
    """What a forward pass leaves. Entries run back in time, so that they line up with a row's scores."""

    ages: IntArray  # by row: its place in its sequence, from 1; one more 1 follows
    entries: FloatArray  # [state][rows - 1 - row]: the rows before, and a segment that begins at this row
    entry_powers: FloatArray
    exits: FloatArray  # [row][state]: the rows so far, and a segment that ends at this row
    exit_powers: FloatArray


class Flow(NamedTuple):
    """Posteriors and expected counts."""

    entries: FloatArray  # laid out like `Pass.entries`
    rows: FloatArray  # [row][state]
    into: FloatArray  # like `Moves.into`
    exits: FloatArray  # scratch, by state


@inline
def _entry(kept: Pass, row: int, state: int) -> int:
    return (state + 1) * (len(kept.ages) - 1) - 1 - row


@inline
def _entries(kept: Pass, row: int, state: int) -> Numbers:
    at = _entry(kept, row, state)
    return pointer(kept.entries) + at, pointer(kept.entry_powers) + at


@inline
def _exits(kept: Pass, row: int, n_states: int) -> Numbers:
    return pointer(kept.exits) + row * n_states, pointer(kept.exit_powers) + row * n_states


@inline
def _terms(numbers: Numbers, logs: Floats, at: int, count: int, power: Vector) -> Vector:
    """Eight products of a number and a score, in units of 2^power."""
    scaled = exp(as_rows(logs + at)[0] + (as_rows(numbers[1] + at)[0] - power) * LN2)
    return where(lane_numbers() < count - at, as_rows(numbers[0] + at)[0] * scaled, 0.0)


@inline
def _dot(numbers: Numbers, logs: Floats, count: int) -> Wide:
    top, total = splat(-INF), splat(0.0)
    for at in range(0, count, LANES):
        powers = as_rows(numbers[1] + at)[0] + as_rows(logs + at)[0] * (1 / LN2)
        top = maximum(where(lane_numbers() < count - at, powers, -INF), top)
    power = lane_max(rint(top))
    for at in range(0, count, LANES):
        total += _terms(numbers, logs, at, count, splat(power))
    return normal((lane_sum(total), power))


@inline
def _hand_back(numbers: Numbers, logs: Floats, count: int, whole: Wide, mass: float, out: Floats) -> None:
    """Add to `out` each term's share of a mass, where `whole` is the terms' sum."""
    if mass > 0:
        for at in range(0, count, LANES):
            as_rows(out + at)[0] += _terms(numbers, logs, at, count, splat(whole[1])) * (mass / whole[0])


@entry_point
def advance(moves: Moves, kept: Pass, scores: FloatArray, first: int, last: int) -> None:
    n, longest = moves.n_states, moves.longest
    for row in range(first, last):
        for state in range(n):
            entries = _entries(kept, row, state)
            if kept.ages[row] == 1:
                entries[0][0], entries[1][0] = from_log(moves.start[state])
            else:
                entries[0][0], entries[1][0] = _dot(
                    _exits(kept, row - 1, n), pointer(moves.into) + state * n, n
                )
        for state in range(n):
            own, exits = pointer(scores) + ((row - first) * n + state) * longest, _exits(kept, row, n)
            reach = min(longest, kept.ages[row])
            exits[0][state], exits[1][state] = _dot(_entries(kept, row, state), own, reach)


@entry_point
def retreat(
    moves: Moves, kept: Pass, flow: Flow, scores: FloatArray, probs: FloatArray, first: int, last: int
) -> None:
    """Adds the posteriors of a block's segments to `probs`. Later blocks must have been through."""
    n, longest, masses = moves.n_states, moves.longest, pointer(flow.exits)
    for row in range(last - 1, first - 1, -1):
        exits = _exits(kept, row, n)
        for state in range(n):
            masses[state] = 0.0
        ending = kept.ages[row + 1] == 1
        for target in range(n if ending else 0, n + ending):
            logs = pointer(moves.into) + target * n
            if ending:
                whole, mass = _dot(exits, logs, n), 1.0
            else:
                at = _entry(kept, row + 1, target)
                whole, mass = (kept.entries[at], kept.entry_powers[at]), flow.entries[at]
            _hand_back(exits, logs, n, whole, mass, masses)
            _hand_back(exits, logs, n, whole, mass, pointer(flow.into) + target * n)
        for state in range(n):
            cell, reach = ((row - first) * n + state) * longest, min(longest, kept.ages[row])
            own, whole = pointer(probs) + cell, (exits[0][state], exits[1][state])
            _hand_back(_entries(kept, row, state), pointer(scores) + cell, reach, whole, masses[state], own)
            starts, inside = pointer(flow.entries) + _entry(kept, row, state), 0.0
            for back in range(reach - 1 if masses[state] > 0 else -1, -1, -1):
                starts[back] += own[back]
                inside += own[back]
                pointer(flow.rows)[(row - back) * n + state] += inside


@entry_point
def weigh(
    moves: Moves, kept: Pass, scores: FloatArray, probs: FloatArray, totals: FloatArray, first: int, last: int
) -> None:
    """Each segment's share of all those that end at its row, and each row's total as a wide number."""
    n, longest = moves.n_states, moves.longest
    for row in range(first, last):
        reach, base, top = min(longest, kept.ages[row]), (row - first) * n * longest, -INF
        for state in range(n):
            top = max(
                top, _dot(_entries(kept, row, state), pointer(scores) + base + state * longest, reach)[1]
            )
        for state in range(n):
            cell = base + state * longest
            _hand_back(
                _entries(kept, row, state),
                pointer(scores) + cell,
                reach,
                (1.0, top),
                1.0,
                pointer(probs) + cell,
            )
        total = 0.0
        for cell in range(base, base + n * longest):
            total += probs[cell]
        for cell in range(base, base + n * longest if total > 0 else base):
            pointer(probs)[cell] /= total
        pointer(totals)[2 * row], pointer(totals)[2 * row + 1] = total, top


@inline
def _best(values: Floats, logs: Floats, count: int) -> tuple[float, int]:
    """The largest sum, and the first place that has it."""
    top, places = splat(-INF), splat(0.0)
    for at in range(0, count, LANES):
        sums = where(lane_numbers() < count - at, as_rows(values + at)[0] + as_rows(logs + at)[0], -INF)
        places, top = where(sums > top, lane_numbers() + at, places), maximum(sums, top)
    best = lane_max(top)
    return best, int(-lane_max(where(top == best, 0.0 - places, -INF)))


@entry_point
def advance_best(moves: Moves, kept: Pass, scores: FloatArray, first: int, last: int) -> None:
    """In place of mantissas, an entry keeps the state before it, and an exit its length less one."""
    n, longest = moves.n_states, moves.longest
    for row in range(first, last):
        for state in range(n):
            entries = _entries(kept, row, state)
            if kept.ages[row] == 1:
                entries[1][0] = moves.start[state]
            else:
                before = _exits(kept, row - 1, n)[1]
                entries[1][0], entries[0][0] = _best(before, pointer(moves.into) + state * n, n)
        for state in range(n):
            own, exits = pointer(scores) + ((row - first) * n + state) * longest, _exits(kept, row, n)
            reach = min(longest, kept.ages[row])
            exits[1][state], exits[0][state] = _best(_entries(kept, row, state)[1], own, reach)


@entry_point
def trace(moves: Moves, kept: Pass, opens: IntArray) -> None:
    """Writes each segment's state at its first row."""
    n, row, state = moves.n_states, len(kept.ages) - 2, 0
    while row >= 0:
        if kept.ages[row + 1] == 1:
            state = _best(_exits(kept, row, n)[1], pointer(moves.into) + n * n, n)[1]
        row -= int(kept.exits[row * n + state])
        pointer(opens)[row] = state
        state = int(kept.entries[_entry(kept, row, state)])
        row -= 1
