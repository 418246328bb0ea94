"""Encoding and decoding files and pipes, a piece at a time."""

import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from markovia.apps.codes import formats
from markovia.apps.codes.code import Code
from markovia.apps.codes.formats import BITS_PER_VALUE, HARD, BitOrder, chosen_format
from markovia.apps.codes.framing import Framing
from markovia.apps.codes.polynomials import Bits
from markovia.apps.codes.received import Values, tally
from markovia.apps.codes.streams import StreamDecoder, StreamEncoder
from markovia.data.atomic import replacing
from markovia.data.files import STANDARD_STREAM, FileError, source_name
from markovia.errors import DataError, ImpossibleSequenceError, ModelError
from markovia.progress import counter

Name = str | os.PathLike[str]


@dataclass
class Transfer:
    """What went through. Of the coded bits that were not erased, `corrected` disagree with the message."""

    message_bits: int = 0
    coded_bits: int = 0
    checked: int = 0
    corrected: int = 0


def encode_file(
    code: Code,
    source: Name,
    target: Name,
    *,
    block: int | None = None,
    format: str | None = None,
    message_format: str = "packed",
    bit_order: BitOrder = "big",
) -> Transfer:
    """Encode in blocks of `block` message bits, or as one. "-" is standard input or output."""
    format, done = chosen_format(format, os.fspath(target)), Transfer()
    framing = Framing(code, block, format == "packed")

    def message(pieces: Iterator[Values]) -> Iterator[Bits]:
        for values in pieces:
            if not values.all():
                raise DataError("a message cannot have erasures")
            done.message_bits += len(values)
            yield (values < 0).view(np.uint8)
        framing.check_message(done.message_bits)

    with (
        _reading(source, target, chosen_format(message_format, "", HARD), bit_order) as (pieces, size),
        _writing(target, format, bit_order) as write,
    ):
        if size is not None:
            framing.check_message(size)
        if framing.streams:
            encoder = StreamEncoder(code)
            for bits in message(pieces):
                done.coded_bits += write(encoder.push(bits))
            done.coded_bits += write(encoder.close())
        else:
            for blocks in framing.blocks(message(pieces), coded=False):
                done.coded_bits += write(code.encode(blocks).ravel())
    return done


def decode_file(
    code: Code,
    source: Name,
    target: Name,
    *,
    block: int | None = None,
    format: str | None = None,
    message_format: str | None = None,
    bit_order: BitOrder = "big",
    stream: bool = False,
    llrs: bool = False,
    scale: float | None = None,
) -> Transfer:
    """The inverse of `encode_file`. A `stream` may have begun earlier, and may stop anywhere.

    Values are multiplied by `scale`. With `llrs` that must make log-likelihood ratios of them, and the
    message's ratios are written in place of its bits.
    """
    format, guessed, done = chosen_format(format, os.fspath(source)), format is None, Transfer()
    _check_options(format, stream, block, llrs, scale)
    if llrs:
        message_format = message_format or ("numbers" if os.fspath(target).lower().endswith(".txt") else None)
    message_format = chosen_format(message_format, "", ("float32", "numbers") if llrs else HARD)
    framing = Framing(code, block, format == "packed")

    def received(pieces: Iterator[Values]) -> Iterator[Values]:
        for values in pieces if stream else framing.without_filling(pieces):
            done.coded_bits += len(values)
            yield values if scale is None else values * np.float64(scale)

    with (
        _reading(source, target, format, bit_order, guessed) as (pieces, size),
        _writing(target, message_format, bit_order, llrs, whole_bytes=not stream) as write,
    ):
        if size is not None and not stream:
            framing.check_coded(size)
        if stream or (framing.streams and not llrs):
            decoder = StreamDecoder(code, soft=True, joined=stream)
            for values in received(pieces):
                done.message_bits += write(decoder.push(values))
            done.message_bits += write(decoder.close())
            done.checked, done.corrected = decoder.n_checked, decoder.n_corrected
            return done
        for blocks in framing.blocks(received(pieces), coded=True):
            result = code.llrs(blocks) if llrs else code.decode(blocks, soft=True)
            done.message_bits += write(result.ravel())
            if not llrs:
                checked, corrected = tally(blocks, code.encode(result))
                done.checked, done.corrected = done.checked + checked, done.corrected + corrected
    return done


def _check_options(format: str, stream: bool, block: int | None, llrs: bool, scale: float | None) -> None:
    if stream and (block is not None or llrs):
        raise ModelError("a stream has no blocks, and is decoded to bits and not to ratios")
    if scale is not None and not 1e-100 < abs(scale) < 1e100:
        raise ModelError(f"scale is {scale:g}, but must be a finite number other than 0")
    if llrs and scale is None:
        raise ModelError(
            f"ratios need a scale, which turns the {format} values into the channel's ratios: 1 if they are "
            "that already, 2 / variance for ±1 in noise, or log((1 - p) / p) for bits that flip with chance p"
        )


@contextmanager
def _reading(
    source: Name, target: Name, format: str, order: BitOrder, guessed: bool = False
) -> Iterator[tuple[Iterator[Values], int | None]]:
    """The values, and their number if that is known in advance. Errors in the data get the file's name."""
    if order not in ("big", "little"):
        raise ModelError(f"bit_order is {order!r}, but must be 'big' or 'little'")
    name, size = source_name(os.fspath(source)), None
    with ExitStack() as stack:
        file: Any = sys.stdin.buffer if source == STANDARD_STREAM else stack.enter_context(open(source, "rb"))
        with suppress(OSError):  # an input that is no file, or no output yet
            if stat.S_ISREG((status := os.fstat(file.fileno())).st_mode):
                if format in BITS_PER_VALUE and source != STANDARD_STREAM and status.st_size:
                    size = 8 * status.st_size // BITS_PER_VALUE[format]
                written = os.fstat(sys.stdout.fileno()) if target == STANDARD_STREAM else os.stat(target)
                if os.path.samestat(status, written):
                    raise FileError("this is the input; give the output another name", os.fspath(target))
        advance = stack.enter_context(counter("Pieces", None, None))

        def pieces() -> Iterator[Values]:
            for values in formats.read_values(file, name, format, order, guessed):
                yield values
                advance()

        try:
            yield pieces(), size
        except ImpossibleSequenceError:  # its number for the block counts from the last piece
            raise FileError(
                f"read as {format}, it has infinite values that no codeword agrees with", name
            ) from None
        except DataError as error:
            raise FileError(f"read as {format}, {error}", name) from None


@contextmanager
def _writing(
    target: Name, format: str, order: BitOrder, ratios: bool = False, whole_bytes: bool = False
) -> Iterator[Callable[[Values], int]]:
    """A function that sends values on at once, and counts them. A file appears only when it is complete."""
    with ExitStack() as stack:
        file: Any = sys.stdout.buffer
        if target != STANDARD_STREAM:
            if os.path.exists(target) and not os.access(target, os.W_OK):
                raise FileError("there is no permission to write here", os.fspath(target))
            file = stack.enter_context(stack.enter_context(replacing(target)).open("wb"))
        rest: Bits = np.zeros(0, np.uint8)

        def write(values: Values) -> int:
            nonlocal rest
            ready = values
            if format == "packed":
                ready, rest = np.split(np.concatenate([rest, values]), [(len(rest) + len(values)) // 8 * 8])
            file.write(
                formats.ratios_as_bytes(ready, format)
                if ratios
                else formats.bits_as_bytes(ready, format, order)
            )
            file.flush()
            return len(values)

        yield write
        if whole_bytes and len(rest):
            raise DataError(
                f"the message ends {len(rest)} bit(s) into a byte; if so, write it as digits or unpacked"
            )
        file.write(b"\n" if format == "digits" else formats.bits_as_bytes(rest, "packed", order))
        file.flush()
