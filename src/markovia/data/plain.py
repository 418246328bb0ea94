"""Reading plain text of characters, words or numbers.

Each line is a sequence, with two exceptions: a file with one value on each line is one sequence, and in FASTA
the lines below each `>name` are one.
"""

import unicodedata
from collections.abc import Collection
from dataclasses import replace
from itertools import chain

import numpy as np

from markovia.data.cells import Cells, mostly_numbers
from markovia.data.files import FileError
from markovia.data.tables import Format, ReadOptions, Table

_LONGEST_NUMBER = 19  # a longer run of digits is a sequence of them, such as rolls of a die
_LONGEST_PADDED = 6  # the same, for a run that begins with 0


def parse_plain(
    text: str, source: str, options: ReadOptions, symbols: Collection[str] | None = None
) -> Table:
    """The values in `text`. A model's `symbols` (none for numbers) tell characters from words."""
    stripped = [line.strip() for line in unicodedata.normalize("NFC", text).split("\n")]
    numbers = [number for number, line in enumerate(stripped, 1) if line]
    lines = [stripped[number - 1] for number in numbers]
    is_fasta = lines[0].startswith(">") and len(lines[0].split()[0]) > 1 and len(lines) > 1
    form = options.format or ("characters" if is_fasta else _guess_format(lines, options, symbols))

    names: list[str] = []
    owners, values = [], []
    for number, line in zip(numbers, lines, strict=True):
        if is_fasta and line.startswith(">"):
            names.append(next(iter(line[1:].split()), str(number)))
            line = ""
        elif not is_fasta:
            names.append(str(len(names) + 1))
        if form == "tokens":
            values.append(line.split(options.separator if options.separator != " " else None))
        else:
            keeps_spaces = not is_fasta and (symbols is None or " " in symbols)
            values.append(list(line if keeps_spaces else "".join(line.split())))
        owners.append(len(names) - 1)
    if is_fasta and len(set(names)) < len(names):
        names = [f"{name}#{count}" for count, name in enumerate(names, 1)]

    counts = np.array([len(line) for line in values])
    if not counts.any():
        raise FileError("there are names but no sequences", source)
    cells = np.fromiter(chain.from_iterable(values), object, counts.sum())
    origins, sequence = np.repeat(numbers, counts), np.repeat(owners, counts)
    if not is_fasta and counts.max() == 1:
        # As in a table of one column, a blank line is a missing value.
        origins = np.arange(numbers[0], numbers[-1] + 1)
        cells, sequence = np.array(stripped, dtype=object)[origins - 1], np.zeros_like(origins)

    columns: dict[str, Cells] = (
        {"sequence": np.array(names, dtype=object)[sequence]} if sequence.any() else {}
    )
    columns["position"] = np.arange(len(cells)) - np.searchsorted(sequence, sequence) + 1
    columns["value"] = cells
    notes = ("Each line is a sequence of its own.",) if sequence.any() and not is_fasta else ()
    return Table(source, list(columns), list(columns.values()), origins, replace(options, format=form), notes)


def _guess_format(lines: list[str], options: ReadOptions, symbols: Collection[str] | None) -> Format:
    if options.separator:
        return "tokens"
    tokens = [token for line in lines[:1000] for token in line[:1000].split()]
    if symbols is not None:
        joined = 2 * sum(len(token) > 1 for token in tokens) > len(tokens) or " " in symbols
        return "characters" if joined and symbols and all(len(s) == 1 for s in symbols) else "tokens"
    if len(tokens) > len(lines[:1000]):
        return "tokens"
    if len(lines) == 1 or any(map(_is_run_of_digits, tokens)):
        return "characters"
    return "tokens" if mostly_numbers(tokens) or are_words(tokens) else "characters"


def _is_run_of_digits(token: str) -> bool:
    return token.isdigit() and len(token) > (_LONGEST_PADDED if token[0] == "0" else _LONGEST_NUMBER)


def are_words(lines: list[str]) -> bool:
    """Whether lines are one symbol each, which repeat, and not sequences of characters, which hardly do."""
    return len(set(lines)) < 0.8 * len(lines) and max(map(len, lines)) <= 30
