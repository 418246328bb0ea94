"""The one way in for data files: it tells a table from plain text, and hands each to its parser."""

from collections.abc import Collection
from dataclasses import replace

from markovia.data.cells import is_missing, is_number, mostly_numbers
from markovia.data.delimited import first_lines, guess_separator, parse_delimited
from markovia.data.files import FileError, format_suffix, read_text, source_name
from markovia.data.plain import are_words, parse_plain
from markovia.data.tables import ReadOptions, Table, name_key

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")


def read_table(
    path: str,
    options: ReadOptions | None = None,
    *,
    expected: Collection[str] = (),
    symbols: Collection[str] | None = None,
) -> Table:
    """Read a file, or standard input for `-`.

    What the caller knows settles what the file leaves open: `expected` are column names to look for, and
    `symbols` are a model's, or empty if it takes numbers.
    """
    options, source = options or ReadOptions(), source_name(path)
    text = read_text(path, options.encoding)
    if options.skip:  # blanked, not cut, so that line numbers stay true
        *skipped, rest = (text + "\n").split("\n", min(options.skip, len(text)))
        text = "\n" * len(skipped) + rest
    lines = first_lines(text)
    if not lines:
        raise FileError("there is no data", source)
    if options.format in (None, "table"):
        named_table = format_suffix(path) in _TABLE_SUFFIXES
        options = (
            replace(options, format="table") if named_table else _guess(lines, options, expected, symbols)
        )
    if options.format == "table" or (options.format is None and options.header is not None):
        return parse_delimited(text, source, options, expected)
    return parse_plain(text, source, options, symbols)


def _guess(
    lines: list[str], options: ReadOptions, expected: Collection[str], symbols: Collection[str] | None
) -> ReadOptions:
    """Options with the format set if the lines are a table, and the separator if they show one."""
    first, rest = lines[0].strip(), [line.strip() for line in lines[1:]]
    if first.startswith(">"):
        return options
    if not rest:
        separator = options.separator or guess_separator(lines, ";,")
        is_list = separator and all(len(cell.split()) < 2 for cell in first.split(separator))
        return replace(options, separator=separator) if is_list else options
    if options.separator or guess_separator(lines, agreement=0.8):
        return replace(options, format="table")

    words = [line.split() for line in rest]
    if len({len(row) for row in words}) == 1 and 1 < len(words[0]) == len(first.split()):
        numeric = any(mostly_numbers(column) for column in zip(*words, strict=True))
        if numeric and (len(rest) >= len(words[0]) or not mostly_numbers(first.split())):
            return replace(options, format="table", separator=" ")

    # What is left is a table only if it is one column under a name.
    if name_key(first) in map(name_key, expected):
        return replace(options, format="table")
    is_value = is_number(first) or is_missing(first) or first in rest or first in (symbols or ())
    one_a_line = all(len(row) == 1 for row in words) and (mostly_numbers(rest) or are_words(rest))
    return replace(options, format="table") if one_a_line and not is_value else options
