"""Where blocks begin and end in a file that holds nothing but their bits."""

from collections.abc import Iterator

import numpy as np

from markovia.apps.codes.code import Code
from markovia.apps.codes.received import Values
from markovia.data.parameters import whole_number
from markovia.errors import DataError, ModelError

LONGEST_BLOCK = 10_000_000  # message bits that are held in memory at once


class Framing:
    """Blocks of `block` message bits end to end, or else one. `packed` files end with some filling."""

    def __init__(self, code: Code, block: int | None, packed: bool) -> None:
        self.code, self.packed = code, packed
        self.block = None if block is None else whole_number("block", block, 1)
        self.streams = block is None and code.termination != "tail-biting"
        if self.block is not None and self.block > LONGEST_BLOCK:
            raise ModelError(f"block is {block:,}, but the most is {LONGEST_BLOCK:,}; or leave it out")
        if self.block is not None and packed and code.coded_length(self.block) < 8:
            raise ModelError("packed blocks of under 8 coded bits look like the last byte's filling")

    def check_message(self, n_bits: int) -> None:
        if self.block is not None:
            self._whole_blocks(n_bits, self.block, "message", 0)
        elif self.packed and n_bits % 8:
            raise DataError(
                f"the message has {n_bits:,} bits, which are not whole bytes, so packing would hide its "
                "length; give the length of a block, or another format"
            )

    def check_coded(self, n_values: int) -> int:
        """Returns how many of the values are coded bits."""
        if self.block is not None:
            return self._whole_blocks(n_values, self.code.coded_length(self.block), "coded", 7 * self.packed)
        if self.packed:
            return self.code.packed_length(n_values // 8)
        self.code.message_length(n_values)
        return n_values

    @staticmethod
    def _whole_blocks(count: int, size: int, kind: str, filling: int) -> int:
        if count % size > filling:
            raise DataError(
                f"{count:,} {kind} bits make {count // size:,} block(s) of {size:,}, "
                f"and {count % size:,} are left over"
            )
        return count - count % size

    def without_filling(self, pieces: Iterator[Values]) -> Iterator[Values]:
        """Checks the length at the end."""
        held: Values = np.zeros(0, np.int8)
        count = 0
        for values in pieces:
            count += len(values)
            if self.packed and self.block is None:  # blocks leave the filling over by themselves
                values, held = np.split(np.concatenate([held, values]), [-8])
            yield values
        filling = count - self.check_coded(count)
        if len(held):
            yield held[: len(held) - filling]

    def blocks(self, pieces: Iterator[Values], coded: bool) -> Iterator[Values]:
        """(blocks, length) arrays, as soon as they are complete."""
        size = self.block or LONGEST_BLOCK + 1
        size = self.code.coded_length(size) if coded else size
        held, count = [np.zeros(0, np.int8 if coded else np.uint8)], 0
        for values in pieces:
            held.append(values)
            count += len(values)
            if count >= size:
                if self.block is None:
                    raise DataError(
                        f"this is over {LONGEST_BLOCK:,} message bits; give the length of a block"
                    )
                ready, rest = np.split(np.concatenate(held), [count - count % size])
                held, count = [rest], len(rest)
                yield ready.reshape(-1, size)
        if self.block is None:
            yield np.concatenate(held)[None]
