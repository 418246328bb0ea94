"""From a code as people write it to its trellis, or to the reason why it is no code."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from markovia.apps.codes.distances import free_distance, is_catastrophic
from markovia.apps.codes.polynomials import from_octal
from markovia.apps.codes.trellis import Trellis
from markovia.errors import ModelError

Octals = str | Sequence[str]
Pattern = str | Sequence[str] | Sequence[Sequence[int]]

MOST_GENERATORS = 64
LONGEST_PERIOD = 1024


def _listed(given: Any) -> list[Any]:
    if isinstance(given, str):
        return re.split(r"\s*[,;]\s*|\s+", given.strip().strip("()[]").strip())
    return list(given) if np.iterable(given) else [given]


def _flags(given: Any, name: str) -> tuple[bool, ...]:
    cells = list(given.replace(",", "")) if isinstance(given, str) else _listed(given)
    if not all(np.isscalar(cell) and cell in (0, 1, "0", "1") for cell in cells):
        raise ModelError(f"{name} has {given!r}, but must be made of 0 and 1")
    return tuple(cell in (1, "1") for cell in cells)


def _pattern(given: Pattern | None, width: int) -> tuple[tuple[bool, ...], ...]:
    if given is None:
        return ((True,) * width,)
    rows = [_flags(row, "puncture") for row in _listed(given)]
    if len(rows) != width or len(set(map(len, rows))) > 1 or not 0 < len(rows[0]) <= LONGEST_PERIOD:
        raise ModelError(
            f"puncture needs a row for each of the {width} generators, all of one length up to "
            f"{LONGEST_PERIOD:,}: '110,101' sends both of two outputs, then the first, then the second"
        )
    steps = tuple(zip(*rows, strict=True))
    if not all(map(any, steps)):
        raise ModelError("puncture must send a bit at each step, or a block's length would be ambiguous")
    if sum(map(sum, steps)) == len(steps):
        raise ModelError("puncture leaves one coded bit for each message bit, which can correct nothing")
    return steps


def described(
    generators: Octals, feedback: str | None, puncture: Pattern | None, inverted: str | Sequence[int] | None
) -> Trellis:
    taps = tuple(from_octal(generator, "generator") for generator in _listed(generators))
    if not 2 <= len(taps) <= MOST_GENERATORS:
        hint = "; for a systematic output, list the feedback among them" if feedback is not None else ""
        raise ModelError(f"a code has from 2 to {MOST_GENERATORS} generators, not {len(taps)}{hint}")
    memory = max(taps).bit_length() - 1
    if not memory:
        raise ModelError("these generators have constraint length 1, and a convolutional code has at least 2")
    loop = 1 << memory if feedback is None else from_octal(feedback, "feedback")
    if loop >> memory != 1:
        raise ModelError(f"the feedback {loop:o} must have {memory + 1} bits, like the longest generator")
    if spare := min((tap & -tap).bit_length() - 1 for tap in (*taps, loop)):
        raise ModelError(
            f"no generator taps the register's last {spare} bit(s). If their table aligns them "
            f"to the left, write them as {', '.join(f'{tap >> spare:o}' for tap in taps)}"
        )
    flags = (False,) * len(taps) if inverted is None else _flags(inverted, "inverted")
    if len(flags) != len(taps):
        raise ModelError(f"inverted needs a 0 or 1 for each of the {len(taps)} generators, such as '01'")

    harm = "so a few channel errors could corrupt any number of message bits"
    if is_catastrophic(Trellis(memory, taps, loop, flags, _pattern(None, len(taps)))):
        names = ", ".join(f"{tap:o}" for tap in taps)
        raise ModelError(f"the code ({names}) is catastrophic: its generators share a factor, {harm}")
    trellis = Trellis(memory, taps, loop, flags, _pattern(puncture, len(taps)))
    if puncture is not None and (is_catastrophic(trellis) or not free_distance(trellis)):
        raise ModelError(f"this puncturing makes the code catastrophic, {harm}")
    return trellis
