"""Polynomials over GF(2), and bit sequences filtered by them.

A polynomial is an integer of `memory` + 1 bits, whose highest taps the newest bit. Time is the last axis.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from markovia.errors import ModelError

Bits = NDArray[np.uint8]

LONGEST_CONSTRAINT = 15


def from_octal(given: object, name: str) -> int:
    if isinstance(given, int | np.integer) and given > 7:
        raise ModelError(
            f"give the {name} as octal text, since a number can be read two ways: "
            f"'{given}' if those are its octal digits, or '{given:o}' if you wrote 0o{given:o}"
        )
    text = str(given).strip()
    if not re.fullmatch("(0o)?[0-7]+", text):
        raise ModelError(f"the {name} {text!r} is not an octal number, which has the digits 0 to 7")
    if not (value := int(text, 8)):
        raise ModelError(f"the {name} {text!r} has no taps")
    if value.bit_length() > LONGEST_CONSTRAINT:
        raise ModelError(
            f"the {name} {text!r} has constraint length {value.bit_length()}, "
            f"and the most is {LONGEST_CONSTRAINT}"
        )
    return value


def _delays(polynomial: int, memory: int) -> list[int]:
    return [delay for delay in range(memory + 1) if polynomial >> (memory - delay) & 1]


def multiply(sequence: Bits, polynomials: Sequence[int], memory: int) -> Bits:
    """(..., T, polynomials) outputs of a register that holds the first `memory` bits and gets the rest."""
    steps = sequence.shape[-1] - memory
    outputs = np.empty((*sequence.shape[:-1], steps, len(polynomials)), np.uint8)
    for column, polynomial in enumerate(polynomials):
        total = np.zeros(outputs.shape[:-1], np.uint8)
        for delay in _delays(polynomial, memory):
            total ^= sequence[..., memory - delay : memory - delay + steps]
        outputs[..., column] = total
    return outputs


def divide(bits: Bits, feedback: int, history: Bits) -> Bits:
    """`history`, then the bits that enter a register which holds it and feeds back: `multiply`'s inverse.

    Over GF(2), f(D)^2 = f(D^2), so 1 / f(D) = f(D) f(D^2) f(D^4)..., which needs no loop over time.
    """
    memory = history.shape[-1]
    lead = multiply(np.concatenate([np.zeros_like(history), history], axis=-1), [feedback], memory)[..., 0]
    quotient, delays, stretch = np.concatenate([lead, bits], axis=-1), _delays(feedback, memory)[1:], 1
    while delays and stretch < quotient.shape[-1]:
        before = quotient.copy()
        for delay in delays:
            quotient[..., delay * stretch :] ^= before[..., : -delay * stretch]
        stretch *= 2
    return quotient


def oldest_first(states: NDArray[np.integer], memory: int) -> Bits:
    """The (..., memory) bits that a register holds in these states."""
    return (states[..., None] >> np.arange(memory) & 1).astype(np.uint8)
