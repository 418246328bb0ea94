"""The codes of some standards. docs/codes.md says what each was checked against."""

from typing import Any

from markovia.apps.codes.code import Code
from markovia.errors import ModelError

_CCSDS_RATES = {"2/3": "10,11", "3/4": "101,110", "5/6": "10101,11010", "7/8": "1000101,1111010"}
_WIFI_RATES = {"2/3": "11,10", "3/4": "110,101", "5/6": "11010,10101"}


def _punctured(generators: str, patterns: dict[str, str]) -> dict[str, dict[str, Any]]:
    return {rate: {"generators": generators, "puncture": pattern} for rate, pattern in patterns.items()}


# By name and then by rate, of which the first is the default.
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "k7": {"1/2": {"generators": "171,133"}, **_punctured("171,133", _CCSDS_RATES)},
    "ccsds": {"1/2": {"generators": "171,133", "inverted": "01"}, **_punctured("171,133", _CCSDS_RATES)},
    "802.11": {"1/2": {"generators": "133,171"}, **_punctured("133,171", _WIFI_RATES)},
    "gsm": {"1/2": {"generators": "23,33"}},
    "lte": {"1/3": {"generators": "133,171,165", "termination": "tail-biting"}},
}


def preset(name: str, *, rate: str | None = None, termination: str | None = None) -> Code:
    """A standard's code, at one of its rates, such as "3/4"."""
    rates = PRESETS.get(str(name).lower())
    if rates is None:
        raise ModelError(f"there is no preset {name!r}; choose from {', '.join(PRESETS)}")
    options = rates.get(next(iter(rates)) if rate is None else str(rate))
    if options is None:
        raise ModelError(f"{name} has no rate {rate}; choose from {', '.join(rates)}")
    return Code(**options | ({} if termination is None else {"termination": termination}))
