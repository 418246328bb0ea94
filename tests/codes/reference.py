"""A shift register, bit by bit, and the list of all its codewords."""

import itertools

import numpy as np


def encode(bits, generators, feedback=None, puncture=None, inverted=None, termination="terminated"):
    """None if the block cannot bite its tail in exactly one way."""
    size = max(int(g, 8).bit_length() for g in generators.split(","))

    def taps(octal):
        return [int(tap) for tap in f"{int(octal, 8):0{size}b}"]

    def run(cells):
        sent, tail = [], [None] * (size - 1) * (termination == "terminated")
        for step, bit in enumerate([*bits, *tail]):
            fed = sum(t * c for t, c in zip(taps(feedback)[1:], cells, strict=True)) if feedback else 0
            cells = [0 if bit is None else (bit + fed) % 2, *cells]
            for k, generator in enumerate(generators.split(",")):
                row = puncture.split(",")[k] if puncture else "1"
                if row[step % len(row)] == "1":
                    total = sum(t * c for t, c in zip(taps(generator), cells, strict=True))
                    sent.append((total + (int(inverted[k]) if inverted else 0)) % 2)
            cells = cells[:-1]
        return sent, cells

    if termination != "tail-biting":
        return run([0] * (size - 1))[0]
    if not feedback:
        return run([bits[(-1 - k) % len(bits)] for k in range(size - 1)])[0]
    starts = map(list, itertools.product([0, 1], repeat=size - 1))
    circles = [sent for start in starts for sent, end in [run(start)] if end == start]
    return circles[0] if len(circles) == 1 else None


def codebook(n_bits, **description):
    messages = list(itertools.product([0, 1], repeat=n_bits))
    return np.array(messages), np.array([encode(message, **description) for message in messages])


def noisy(code, rng, shape, spread):
    bits = rng.integers(2, size=shape)
    coded = code.encode(bits)
    return bits, 1 - 2.0 * coded + spread * rng.normal(size=coded.shape)
