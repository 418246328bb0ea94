"""Reading CSV and its relatives: the separator, the header, and which lines are rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from markovia.data.cells import Cells, is_missing, is_number, mostly_numbers
from markovia.data.dates import is_date
from markovia.data.files import FileError
from markovia.data.tables import ReadOptions, Table, name_key

_HEAD = 200  # lines that decide the layout
_TOTAL = re.compile(r"(?:grand )?totals?|sum|summe|gesamt|average|mean")
_LONE_QUOTE = re.compile(r'^(?:[^"\n]*\t)?"(?:\t[^"\n]*)?$', re.M)


def first_lines(text: str) -> list[str]:
    """The filled lines at the top of a text."""
    return list(islice(filter(str.strip, text[:1_000_000].split("\n")), _HEAD))


def guess_separator(lines: list[str], candidates: str = "\t;,|", agreement: float = 0.0) -> str | None:
    """The separator that cuts most lines into the same number of cells, if `agreement` of them do."""
    under_one_name = "," not in lines[0] and not is_number(lines[0]) and mostly_numbers(lines[1:])
    if under_one_name and all(map(_is_value, lines[1:4])) and max(line.count(",") for line in lines) == 1:
        return ";"  # the commas are decimal marks
    shares = {}
    for separator in candidates:
        rows = (next(csv.reader([line[:100_000]], delimiter=separator)) for line in lines)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if widths and 2 * widths.total() >= len(lines):
            shares[separator] = max(widths.values()) / len(lines)
    return max((s for s in shares if shares[s] >= agreement), key=shares.__getitem__, default=None)


@dataclass(frozen=True)
class _Records:
    """Every record of a file, in one flat array: a list for each would double the time."""

    cells: Cells
    starts: NDArray[np.int64]
    widths: NDArray[np.int64]
    lines: NDArray[np.int64]
    filled: NDArray[np.bool_]

    def row(self, record: int) -> list[str]:
        return self.cells[self.starts[record] :][: self.widths[record]].tolist()

    def column(self, records: NDArray[np.int64], column: int) -> Cells:
        return self.cells[np.where(self.widths[records] > column, self.starts[records] + column, -1)]


def parse_delimited(text: str, source: str, options: ReadOptions, expected: Collection[str] = ()) -> Table:
    """The table in `text`. A row that holds one of the `expected` column names is surely its header."""
    lines = first_lines(text)
    separator = options.separator or guess_separator(lines) or ","
    # Spaces after separators stay in their cells, unless they hide the quotation marks that open them.
    sample = "".join(lines)
    padded = f'{separator} "' in sample and sample.count(f"{separator} ") == sample.count(separator)
    records = _split(text, separator, source, padded or separator == " ")
    filled = np.flatnonzero(records.filled)
    if not len(filled):
        raise FileError("every cell is empty", source)
    head = [records.row(record) for record in filled[:_HEAD]]
    top = _first_row(head) if options.header is None else 0
    if options.header is None and _is_data(head[top:], expected):
        if not top:
            cause = "these look like values, not column names; say which with --no-header or --header"
            raise FileError(cause, source, int(records.lines[filled[0]]))
        top -= 1  # not a title but a header that is too short, as the check of the widths will say

    if options.header is False:
        names = [f"column{column + 1}" for column in range(max(map(_reach, head)))]
        first = filled[0]
    else:
        names, first = head[top], filled[top] + 1
    body = filled[filled >= first]
    if not len(body):
        raise FileError("there is a header but no rows of data", source, int(records.lines[first - 1]))
    while len(names) > 1 and not (names[-1] + "".join(records.column(body, len(names) - 1))).strip():
        names = names[:-1]  # from a separator at the end of each line
    _check_widths(records, body, len(names), source)

    notes = [f"Took line {records.lines[first - 1]} as the header, and skipped what is above it."] * (top > 0)
    gaps = np.setdiff1d(np.arange(first, body[-1]), body, assume_unique=True)
    if len(names) == 1:
        # An empty line is this table's empty cell. At the end only "" is: editors leave blank lines there.
        quoted = [r for r in range(body[-1] + 1, len(records.lines)) if records.row(r) == [""]]
        body = np.arange(first, max([body[-1], *quoted]) + 1)
    elif len(bare := gaps[records.widths[gaps] > 1]):
        notes.append(
            f"Skipped rows of empty cells ({len(bare):,}, from line {records.lines[bare[0]]}). "
            "Write NA in a row that is a step with no values."
        )
    columns = [records.column(body, column) for column in range(len(names))]
    used = replace(options, format="table", separator=separator)
    table = Table(source, names, columns, records.lines[body], used, tuple(notes))
    _check_ends(table)
    return table


def _split(text: str, separator: str, source: str, padded: bool) -> _Records:
    # Tab-separated corpora do not quote, and have the quotation mark as a token.
    unquoted = separator == "\t" and '"' in text and _LONE_QUOTE.search(text)
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        skipinitialspace=padded,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
        strict=True,
    )
    cells: list[str] = []
    widths, filled, ends = [], [], [0]
    try:
        for row in reader:
            cells += row
            widths.append(len(row))
            filled.append(bool(row and (row[0].strip() or "".join(row).strip())))
            ends.append(reader.line_num)
    except csv.Error as error:
        raise FileError(f"a quotation mark is out of place ({error})", source, ends[-1] + 1) from None
    cells.append("")  # stands in for every cell that a short record lacks
    starts = np.cumsum([0, *widths])
    flat = np.fromiter(cells, object, len(cells))
    return _Records(flat, starts, np.diff(starts), np.array(ends[:-1]) + 1, np.array(filled))


def _is_value(cell: str) -> bool:
    """Whether a cell can only be a value of a numeric column, and not its name."""
    return is_number(cell) or cell.strip() in ("NA", "NaN", "nan", '""')


def _reach(row: list[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return max((column + 1 for column, cell in enumerate(row) if cell.strip()), default=0)


def _first_row(head: list[list[str]]) -> int:
    """Where the table begins, below any titles, which do not reach as far to the right as its rows."""
    reaches = [_reach(row) for row in head]
    usual = Counter(reversed(reaches)).most_common(1)[0][0]
    return next(at for at, reach in enumerate(reaches) if reach >= usual)


def _is_data(rows: list[list[str]], expected: Collection[str]) -> bool:
    """Whether the first of these rows looks like the others and not like their names."""
    first = [cell.strip() for cell in rows[0]]
    if {name_key(cell) for cell in first} & {name_key(name) for name in expected if not is_number(name)}:
        return False
    if any(is_date(cell) or (is_number(cell) and not cell.isdigit()) for cell in first):
        return True
    below = [[row[at].strip() for row in rows[1:] if at < len(row)] for at in range(len(first))]
    if numeric := [cell for cell, others in zip(first, below, strict=True) if mostly_numbers(others)]:
        return all(map(_is_value, numeric))
    return any(cell and cell in others for cell, others in zip(first, below, strict=True))


def _check_widths(records: _Records, body: NDArray[np.int64], width: int, source: str) -> None:
    odd = body[records.widths[body] != width]
    wrong = records.widths[odd] < width
    for column in range(width, records.widths[odd].max(initial=0)):
        wrong |= np.array([bool(cell.strip()) for cell in records.column(odd, column)])
    if wrong.any():
        record = odd[wrong.argmax()]
        cause = f"this row does not have the table's {width} cells but {records.widths[record]}"
        if records.widths[record] > width:
            cause += "; put quotes around a cell that holds the separator, or name the separator with --sep"
        raise FileError(cause, source, int(records.lines[record]))


def _check_ends(table: Table) -> None:
    """Refuse a row of units below the header or of totals below the data, which could pass for a step."""
    numeric = [at for at, cells in enumerate(table.columns) if mostly_numbers(cells[1:_HEAD])]
    first = {at: table.columns[at][0].strip() for at in numeric}
    words = [at for at, cell in first.items() if not is_missing(cell) and cell not in table.options.missing]
    if len(numeric) > 1 and words and not any(map(is_number, first.values())):
        cause = f"{first[words[0]]!r} is not a number; remove this line if it holds units or a second header"
        raise table.error(cause, 0, words[0])
    for at, cells in enumerate(table.columns):
        if numeric and _TOTAL.fullmatch(name_key(cells[-1]).rstrip(":")) and cells[-1] not in cells[:-1]:
            raise table.error(
                f"{cells[-1]!r} marks a summary, not a step; remove this row", len(table) - 1, at
            )
