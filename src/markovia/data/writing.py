"""Writing columns as CSV or TSV, so that text stays text in a spreadsheet and on a terminal."""

import csv
import re
from collections.abc import Sequence
from typing import Any, TextIO

from numpy.typing import NDArray

from markovia.data.cells import FORMULA
from markovia.data.files import format_suffix, writing_text

_CHUNK = 50_000  # rows, which bounds the memory that their text takes
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ANY_FORMULA = re.compile(f"\n(?:{FORMULA.pattern})", re.M)


def printable(text: str) -> str:
    """Text with the characters that would steer a terminal spelled out."""
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)


def write_table(
    path: str, names: Sequence[str], columns: Sequence[NDArray[Any]], *, verbatim: bool = False
) -> int:
    """Write UTF-8 to a file, or to standard output for `-`: with tabs if the name says so, else commas.

    Columns hold numbers, or text as objects. Unless `verbatim`, text that a spreadsheet would run as a
    formula gets an apostrophe in front. Returns the number of such cells.
    """
    with writing_text(path) as stream:
        writer = TableWriter(stream, path, verbatim)
        writer.write_names(names)
        writer.write(columns)
    return writer.guarded


class TableWriter:
    """What `write_table` does, for rows that come a few at a time."""

    def __init__(self, stream: TextIO, path: str, verbatim: bool) -> None:
        self.guarded = 0
        self._stream, self._verbatim, self._on_terminal = stream, verbatim, stream.isatty()
        self._separator = "\t" if format_suffix(path) in (".tsv", ".tab") else ","
        self._csv = csv.writer(stream, delimiter=self._separator, lineterminator="\n")

    def write_names(self, names: Sequence[str]) -> None:
        self._csv.writerow(self._safe(list(names)))

    def write(self, columns: Sequence[NDArray[Any]]) -> None:
        separator = self._separator
        for start in range(0, len(columns[0]), _CHUNK):
            parts = [column[start : start + _CHUNK] for column in columns]
            cells = [
                self._safe(p.tolist()) if p.dtype == object else list(map(repr, p.tolist())) for p in parts
            ]
            rows = zip(*cells, strict=True)
            if len(cells) == 1 or any(
                mark in text for text in map("".join, cells) for mark in (separator, '"', "\n")
            ):
                self._csv.writerows(rows)
            else:  # with nothing to quote, joining is several times faster
                self._stream.write("\n".join(map(separator.join, rows)) + "\n")

    def _safe(self, texts: list[str]) -> list[str]:
        if not self._verbatim and _ANY_FORMULA.search("\n" + "\n".join(texts)):
            self.guarded += sum(1 for text in texts if FORMULA.match(text))
            texts = [f"'{text}" if FORMULA.match(text) else text for text in texts]
        return [printable(text) for text in texts] if self._on_terminal else texts
