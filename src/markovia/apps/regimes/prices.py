"""From a price export to returns."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from markovia.data.parameters import Array
from markovia.errors import DataError

_LONGEST_BREAK = 5  # rows from one price to the next, beyond which the move is no single return

# Words in a column's name, with the best price first.
_PRICES = (
    r"adj(usted)? clos(e|ing)|close adj(usted)?",
    r"clos(e|ing)|last|settle(ment)?|schluss(kurs)?|cl[oô]ture|dernier|cierre|[uú]ltimo|chiusura",
    r"price|nav|kurs|cours|precio",
)
_BAR = r"open(ing)?|high|low"
_OTHER = (
    r"vol(ume)?|turnover|change|chg|prev(ious)?|dividends?|splits?|trades|market cap|capital gains"
    r"|date|time(stamp)?|updated|currency"
)


def _has(name: str, words: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).casefold().replace("adjclose", "adj close")
    return re.search(rf"\b({words})\b", " ".join(spaced.split())) is not None


def price_columns(names: Sequence[object], numeric: Collection[int]) -> list[int]:
    """Which of a table's columns hold prices: the adjusted closes, else the closes, else any price.

    If no name says, each of the `numeric` columns is an asset, as under a row of ticker symbols.
    """
    texts = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in names]
    kept = [at for at, name in enumerate(texts) if not _has(name, _OTHER)]
    for words in _PRICES:
        if found := [at for at in kept if _has(texts[at], words)]:
            return (
                found if words != _PRICES[-1] else [at for at in found if not _has(texts[at], _BAR)] or found
            )
    kept = [at for at in kept if at in numeric]
    if not kept or sum(_has(name, _BAR) for name in texts) > 1:  # one alone may be a ticker, such as LOW
        raise DataError(
            f"no column is a closing price by its name; choose among {', '.join(map(repr, texts))}"
        )
    return kept


def log_returns(prices: pd.DataFrame) -> Array:
    """From each price's predecessor, across a short break such as a holiday."""
    values = prices.to_numpy()
    _require(~(values <= 0), prices, "a price must be above 0, but this is {:g}; are these returns already?")
    previous = prices.ffill(limit=_LONGEST_BREAK - 1).shift().to_numpy()
    return _without_zeros(np.log(values) - np.log(previous))


def from_simple_returns(returns: pd.DataFrame) -> Array:
    values = returns.to_numpy()
    _require(
        ~(values <= -1), returns, "a return must be a fraction above -1, but this is {:g}; is it in percent?"
    )
    return _without_zeros(np.log1p(values))


def _without_zeros(returns: Array) -> Array:
    """A repeated price is mostly a closed market or a stale quote, which would become a regime of its own."""
    return np.ascontiguousarray(np.where(returns == 0, np.nan, returns))


def _require(holds: np.ndarray, frame: pd.DataFrame, refusal: str) -> None:
    if not holds.all():
        row, column = np.argwhere(~holds)[0].tolist()
        raise DataError(refusal.format(frame.iat[row, column]), row, frame.columns[column])
