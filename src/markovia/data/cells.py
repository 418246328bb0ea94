"""Turning a column of text into numbers or symbols. Errors give the row within the column."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from markovia.errors import DataError

Cells = NDArray[Any]

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "."})

_SPREAD = 500

# Text that a spreadsheet would run. Signed numbers and a bare + or - are left alone.
FORMULA = re.compile(r"=.|[-+@](?!(?i:inf|infinity|nan)$)(?:[^\W\d]|.*[(|!])")

# Wide on purpose: "$5" and "12%" mark a numeric column with a fault to report, not a column of symbols.
_NUMBER_LIKE = re.compile(r"[-+\u2212(]?[$€£¥]?-?[.,]?\d[\d.,'\u2019\s]*(?:e[-+]?\d+)?\s?[-%$€£¥)]?", re.I)
_GAPS = "'\u2019 \xa0\u2009\u202f"  # that part thousands
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{group}{_GAPS}]\d{{3}})+|\d+|(?=\{mark}\d))(?:\{mark}\d*)?(?:e[-+]?\d+)?",
        re.I,
    )
    for mark, group in ((".", ","), (",", "."))
}
_TO_PYTHON = {
    ".": str.maketrans("", "", f",{_GAPS}"),
    ",": str.maketrans(",", ".", f".{_GAPS}"),
}
_WHOLE = re.compile(r"(?:0|-?[1-9][0-9]{0,17})(?:\.0+)?")


def is_missing(text: str) -> bool:
    """Whether a cell is one of the usual spellings of "no value"."""
    return text.strip().lower() in MISSING_WORDS


def is_number(text: str) -> bool:
    """Whether a cell is meant as a number, however it is spelled."""
    return _NUMBER_LIKE.fullmatch(text.strip()) is not None


def spread(cells: Cells, ignoring: Collection[str] = ()) -> list[str]:
    """Filled cells from all along a column: enough to tell what it holds."""
    filled = cells[~pd.Index(cells, dtype=object).isin(["", *ignoring])]
    return [text.strip() for text in filled[:: len(filled) // _SPREAD + 1] if text.strip()]


def mostly_numbers(texts: Iterable[str]) -> bool:
    """Whether cells are numeric, so that a word among them is a fault and not a symbol."""
    numeric = [is_number(text) for text in texts if not is_missing(text)]
    return bool(numeric) and 2 * sum(numeric) >= len(numeric)


def to_numbers(
    cells: Cells, *, decimal: str | None = None, point_may_group: bool = False, missing: Collection[str] = ()
) -> NDArray[np.float64]:
    """Numbers, with NaN where a value is missing.

    Without `decimal`, the column must show by itself which of point and comma is its decimal mark.
    `point_may_group` says that 1.234 could be a thousand and more, as in files with semicolons.
    """
    values = np.full(len(cells), np.nan)
    rows = np.flatnonzero(~pd.Index(cells, dtype=object).isin(["", "NA", *missing]))
    texts = cells[rows].tolist()
    marks = [decimal] if decimal else [".", ","]
    plain = decimal == "." or (decimal is None and not point_may_group)
    if plain and "_" not in "".join(texts):  # Python reads 1_2 as 12
        try:
            values[rows] = np.fromiter(map(float, texts), float, len(texts))
        except ValueError:
            pass  # read them with care, below
        else:
            return _finite(values, cells)

    texts = [text.strip().replace("\u2212", "-") for text in texts]
    present = [text.lower() not in MISSING_WORDS and text not in missing for text in texts]
    rows, texts = rows[present], [text for text, keep in zip(texts, present, strict=True) if keep]
    misfits = {mark: _first_misfit(texts, mark) for mark in marks}
    readings = [
        np.array([float(text.translate(_TO_PYTHON[mark])) for text in texts])
        for mark in marks
        if misfits[mark] == len(texts)
    ]
    if not readings:
        at = max(misfits.values())
        raise DataError(_why_no_number(texts[at]), int(rows[at]))
    for at in np.flatnonzero(readings[0] != readings[-1]).tolist():
        if point_may_group or "," in texts[at]:
            either = f"{texts[at]!r} could be {readings[0][at]:g} or {readings[-1][at]:g}"
            raise DataError(f"{either}; settle it with --decimal . or --decimal ,", int(rows[at]))
    values[rows] = readings[0]
    return _finite(values, cells)


def _first_misfit(texts: list[str], mark: str) -> int:
    fits = _SPELLINGS[mark].fullmatch
    return next((at for at, text in enumerate(texts) if not fits(text)), len(texts))


def _why_no_number(text: str) -> str:
    if any(spelling.fullmatch(text) for spelling in _SPELLINGS.values()):
        return f"{text!r} has another decimal mark than the rest of the column"
    return f"{text[:60]!r} is not a number; correct it, or name it with --missing if it means no value"


def _finite(values: NDArray[np.float64], cells: Cells) -> NDArray[np.float64]:
    if (infinite := np.isinf(values)).any():
        row = int(infinite.argmax())
        raise DataError(f"{cells[row].strip()!r} is not a finite number", row)
    return values


def to_symbols(
    cells: Cells, *, known: Sequence[Hashable] | None = None, missing: Collection[str] = ()
) -> NDArray[np.object_]:
    """Symbols, with None where a value is missing.

    `NA` and its like are missing only among whole numbers, or for a model whose `known` symbols lack them.
    """
    codes, distinct = pd.factorize(cells)
    spelled = {_tidy(str(symbol)): symbol for symbol in known or ()} | {str(s): s for s in known or ()}
    texts = [text if text in spelled else _tidy(text) for text in distinct]
    texts = ["" if text in missing else text for text in texts]
    present = [text for text in texts if not is_missing(text)]
    whole = known is None and bool(present) and all(map(_WHOLE.fullmatch, present))

    def symbol(text: str) -> Hashable | None:
        if text in spelled:
            return spelled[text]
        if known is None and not whole:
            return text or None
        if is_missing(text):
            return None
        if _WHOLE.fullmatch(text):
            number = int(text.partition(".")[0])
            return spelled.get(str(number), number)
        return text  # unknown to the model, which says so

    return np.array([symbol(text) for text in texts], dtype=object)[codes]


def _tidy(text: str) -> str:
    """One spelling for texts that look alike, without the apostrophe that keeps a formula from running."""
    text = unicodedata.normalize("NFC", text if len(text) == 1 else text.strip())
    return text[1:] if text.startswith("'") and FORMULA.match(text, 1) else text
