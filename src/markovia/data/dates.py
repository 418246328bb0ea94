"""Recognising dates and times, and the direction in which they run."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from markovia.data.cells import is_number

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"""(?:[a-z]+,?\s)?(?:
        \d{{1,4}}([-/.])\d{{1,2}}\1\d{{1,4}} | \d{{4}}[-/m]\d\d?$ | \d\d?/\d{{4}}$ | \d{{8}}t\d\d | \d\d?:\d\d
        | \d{{4}}[-\s]?(?:q[1-4]|w\d\d?)$ | q[1-4][-\s]?\d{{4}}$ | \d{{4}}年\d
        | \d+[-\s./]*{_MONTH}(?:[-\s,/]*\d|$) | {_MONTH}[-\s,/]*\d
    )""",
    re.I | re.X,
)
# Spellings that pandas does not read, rewritten as dates in the same order.
_RESPELLINGS = (
    (re.compile(r"(\d{4})[-\s]?q([1-4])$", re.I), r"\1-0\2-01"),
    (re.compile(r"q([1-4])[-\s]?(\d{4})$", re.I), r"\2-0\1-01"),
    (re.compile(r"(\d{4})m(\d\d?)$", re.I), r"\1-\2-01"),
    (re.compile(r"(\d{4})[-\s]?w(\d\d?)$", re.I), r"\1-01-01 00:\2"),
    (re.compile(r"(\d{4})年(\d+)月(\d+)日"), r"\1-\2-\3"),
    (re.compile(r"^([a-z]{3})-(\d\d)$", re.I), r"1-\1-\2"),
)
_GROUPED_NUMBER = re.compile(r"\d{1,3}(?:\.\d{3})+(?:,\d+)?")


def is_date(text: str) -> bool:
    """Whether a cell is spelled like a date or a time of day."""
    text = text.strip()
    return _DATE.match(text) is not None and not _GROUPED_NUMBER.fullmatch(text)


def mostly_dates(texts: Sequence[str]) -> bool:
    """Whether cells are dates, give or take a few."""
    return 2 * sum(map(is_date, texts)) > len(texts)


def share_backwards(before: Sequence[str], after: Sequence[str]) -> float | None:
    """The share of steps from `before` to `after` that go back in time, or None if none can be read.

    Where day and month could be either way round, the reading that keeps one direction best is taken.
    """
    texts = [text.strip() for text in (*before, *after)]
    if mostly_dates(texts):
        for pattern, replacement in _RESPELLINGS:
            texts = [pattern.sub(replacement, text) for text in texts]
        readings = [_instants(texts, dayfirst) for dayfirst in (False, True)]
    else:
        numbers = [text.replace(",", ".") if is_number(text) else "" for text in texts]
        readings = [pd.to_numeric(pd.Series(numbers), errors="coerce").to_numpy(float)]
    shares = []
    for times in readings:
        start, end = np.split(times, 2)
        back, forth = np.count_nonzero(end < start), np.count_nonzero(end > start)
        if back or forth:
            shares.append(float(back / (back + forth)))
    return max(shares, key=lambda share: abs(share - 0.5), default=None)


def _instants(texts: list[str], dayfirst: bool) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the very guesses that the caller compares
        times = pd.to_datetime(texts, format="mixed", dayfirst=dayfirst, errors="coerce", utc=True)
    return np.asarray((times - times.min()).total_seconds())
