"""Reading a file or a pipe as it arrives: a small `Table` whenever the input pauses.

The first line alone settles the layout, so nothing depends on where the pauses fall.
"""

import codecs
import csv
import io
import sys
import unicodedata
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xopen import xopen

from markovia.data.cells import is_missing, is_number
from markovia.data.dates import is_date
from markovia.data.delimited import guess_separator
from markovia.data.files import STANDARD_STREAM, FileError, format_suffix, require_text_name, source_name
from markovia.data.tables import ReadOptions, Table, name_key

_BLOCK = 1 << 18  # bytes, at most, between two tables

Record = tuple[int, list[str]]  # a line's number and its cells


class _Lines:
    """The lines of the input, each with its end. `waiting` holds those that have come and not been read."""

    def __init__(self, path: str, encoding: str) -> None:
        self.path, self.encoding, self.source = path, encoding, source_name(path)
        self.waiting: deque[str] = deque()
        self.number = 0  # of the last line read

    def __iter__(self) -> Iterator[str]:
        parts: list[str] = []
        for text in chain(self._texts(), [None]):
            parts.append("\n" * any(parts) if text is None else text)
            if "\n" in parts[-1]:
                *whole, rest = "".join(parts).split("\n")
                self.waiting.extend(whole)
                parts = [rest]
            while self.waiting:
                self.number += 1
                line = self.waiting.popleft()
                yield (line.removeprefix("\ufeff") if self.number == 1 else line) + "\n"

    def _texts(self) -> Iterator[str]:
        try:
            b"\n".decode(self.encoding, "ignore")
        except LookupError:
            raise FileError(f"there is no text encoding named {self.encoding!r}", self.source) from None
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self.encoding)(), translate=True)
        with ExitStack() as stack:
            file = (
                sys.stdin.buffer
                if self.path == STANDARD_STREAM
                else stack.enter_context(open(self.path, "rb"))
            )
            try:
                stream: Any = stack.enter_context(xopen(io.BufferedReader(_Eager(file)), "rb", threads=0))
                while data := stream.read1(_BLOCK):
                    yield decoder.decode(data)
                yield decoder.decode(b"", final=True)
            except UnicodeError as error:
                cause = f"this is not {self.encoding} text; name its encoding, such as --encoding cp1252"
                before = getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0))
                raise FileError(cause, self.source, self.number + before + 1) from None
            except Exception as error:  # each decompressor has error classes of its own
                raise FileError(
                    f"the compressed data is damaged or cut short ({error})", self.source
                ) from error


class _Eager(io.RawIOBase):
    """Hands over what has arrived, without waiting for a full buffer."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto1(buffer)


def arriving_tables(
    path: str, options: ReadOptions, expected: Collection[str], symbols: Collection[str], width: int
) -> Iterator[Table]:
    """Tables for a model of `width` columns, with the `expected` names and with `symbols`, if it has any."""
    require_text_name(path)
    lines = _Lines(path, options.encoding)
    rest = iter(lines)
    first = next((line for line in rest if lines.number > options.skip and line.strip()), None)
    if first is None:
        raise FileError("there is no data", lines.source)
    if first.startswith(">") and options.format != "table" and first.split()[0] not in symbols:
        raise FileError("FASTA cannot be streamed; leave out --stream", lines.source, lines.number)
    options = _layout(first.strip("\n"), options, format_suffix(path), expected, symbols, width)
    if options.format == "table":
        records = _delimited(chain([first], rest), lines, options, expected)
    else:
        records = _plain(chain([first], rest), lines, options, " " in symbols)

    names: list[str] = next(records)[1]  # type: ignore[index]
    guessed = len(names) == 1 and options.header is None and name_key(names[0]) not in map(name_key, expected)
    notes = (f"Took {names[0][:60]!r} as the header; --no-header reads it as a value.",) * guessed
    batch: list[Record] = []
    any_rows, failure = False, None
    try:
        for record in records:
            if record is not None:
                batch.append(record)
            elif batch:
                yield _table(lines.source, names, batch, options, notes)
                batch, any_rows = [], True
    except FileError as error:
        failure = error
    if batch:  # the rows before a fault are still answered for
        yield _table(lines.source, names, batch, options, notes)
    elif not any_rows and not failure:
        failure = FileError("there is a header but no rows of data", lines.source)
    if failure:
        raise failure


def numbers_in(table: Table, column: int) -> NDArray[np.float64]:
    """Like `Table.numbers`. A few rows cannot show what a comma means, so the user must say."""
    if table.options.decimal is not None:
        return table.numbers(column)
    for row, cell in enumerate(table.columns[column].tolist()):
        if "," in cell and is_number(cell):
            raise table.error(f"{cell!r} has a comma; settle it with --decimal . or --decimal ,", row, column)
    return replace(table, options=replace(table.options, decimal=".")).numbers(column)


def _table(
    source: str, names: list[str], batch: list[Record], options: ReadOptions, notes: tuple[str, ...]
) -> Table:
    numbers, rows = zip(*batch, strict=True)
    columns = [np.fromiter(cells, object, len(rows)) for cells in zip(*rows, strict=True)]
    return Table(source, names, columns, np.array(numbers), options, notes)


def _layout(
    first: str,
    options: ReadOptions,
    suffix: str,
    expected: Collection[str],
    symbols: Collection[str],
    width: int,
) -> ReadOptions:
    tabular = (
        suffix in (".csv", ".tsv", ".tab") or options.header is not None or options.separator or width > 1
    )
    form = options.format
    if form is None and not tabular and name_key(first) not in map(name_key, expected):
        if all(
            word in symbols or is_missing(word) or (is_number(word) and not symbols) for word in first.split()
        ):
            form = "tokens"
        elif all(character in symbols for character in "".join(first.split())):
            form = "characters"
    separator = options.separator
    if form in (None, "table"):
        spaced = width > 1 and len(first.split()) >= width
        form, separator = "table", separator or guess_separator([first]) or (" " if spaced else ",")
    return replace(options, format=form, separator=separator)


def _delimited(
    text: Iterator[str], lines: _Lines, options: ReadOptions, expected: Collection[str]
) -> Iterator[Record | None]:
    """The names, and then the rows, with None at each pause."""
    separator = options.separator or ","
    reader = csv.reader(text, delimiter=separator, skipinitialspace=separator == " ", strict=True)
    try:
        first = next(reader)
        names = [f"column{column + 1}" for column in range(len(first))] if options.header is False else first
        named = {*map(name_key, first)} & {*map(name_key, expected)}
        if options.header is None and not named and any(is_number(c) or is_date(c.strip()) for c in first):
            cause = "these look like values, not column names; say which with --no-header or --header"
            raise FileError(cause, lines.source, lines.number)
        yield lines.number, names
        blanks: list[Record] = []
        for cells in chain([first] * (options.header is False), reader):
            if len(names) == 1 and not cells:  # a missing value, unless the input ends here
                blanks.append((lines.number, [""]))
            elif len(names) == 1 == len(cells) or "".join(cells).strip():
                if len(cells) < len(names) or "".join(cells[len(names) :]).strip():
                    cause = f"this row does not have the table's {len(names)} cells but {len(cells)}"
                    raise FileError(cause, lines.source, lines.number)
                yield from (*blanks, (lines.number, cells[: len(names)]))
                blanks = []
            if not lines.waiting:
                yield None
    except csv.Error as error:
        raise FileError(f"a quotation mark is out of place ({error})", lines.source, lines.number) from None


def _plain(text: Iterator[str], lines: _Lines, options: ReadOptions, spaces: bool) -> Iterator[Record | None]:
    """Like `_delimited`. If the first line has several values, each line is a sequence."""

    def values(line: str) -> list[str]:
        line = unicodedata.normalize("NFC", line.strip())
        if options.format == "tokens":
            return line.split(options.separator if options.separator != " " else None) if line else []
        return list(line if spaces else "".join(line.split()))

    first = next(text)
    by_line, count, last = len(values(first)) > 1, 0, lines.number - 1
    yield lines.number, ["sequence"] * by_line + ["position", "value"]
    for cells in map(values, chain([first], text)):
        if cells and by_line:
            count += 1
            yield from ((lines.number, [str(count), str(at), cell]) for at, cell in enumerate(cells, 1))
        elif len(cells) > 1:
            raise FileError("this line has several values, but the first has one", lines.source, lines.number)
        elif cells:
            for number in range(last + 1, lines.number + 1):  # blank lines are missing values
                count, last = count + 1, number
                yield number, [str(count), cells[0] if number == lines.number else ""]
        if not lines.waiting:
            yield None
