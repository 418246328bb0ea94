"""Where results go: the checks made before any work, and the writing of rows."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovia.cli.terminal import counted, note
from markovia.data.encoding import is_missing
from markovia.data.files import STANDARD_STREAM, FileError, require_text_name
from markovia.data.tables import Table
from markovia.data.writing import write_table


def check_output(path: str, *inputs: str | None) -> None:
    """Refuse an output that cannot be written, or that would replace one of the command's inputs."""
    if path == STANDARD_STREAM:
        return
    require_text_name(path)
    target = Path(path)
    if target.is_dir() or path.endswith(("/", os.sep)):
        raise FileError("this names a folder; give the output a file name", repr(path))
    if target.exists() and not target.is_file():
        return  # a pipe or a device
    folder = target.resolve().parent
    if not folder.is_dir():
        raise FileError(f"the folder {str(folder)!r} does not exist", path)
    if not os.access(folder, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise FileError("there is no permission to write here", path)
    for source in filter(None, inputs):
        with suppress(OSError):  # no output yet, or an input that is no file
            read = os.fstat(sys.stdin.fileno()) if source == STANDARD_STREAM else os.stat(source)
            if os.path.samestat(read, target.stat()):
                raise FileError("this is an input of the command; give the output another name", path)


def as_cells(column: NDArray[Any]) -> NDArray[Any]:
    """A column that `write_rows` takes, with empty cells for missing values."""
    if column.dtype != object and not np.isnan(column).any():
        return column
    return np.array(["" if is_missing(value) else str(value) for value in column.tolist()], object)


def write_rows(path: str, names: Sequence[str], columns: Sequence[NDArray[Any]], verbatim: bool) -> None:
    """Write a table, and say so if that changed any cell."""
    note_guarded(write_table(path, names, columns, verbatim=verbatim))


def note_guarded(guarded: int) -> None:
    if guarded:
        cells = counted(guarded, "cell")
        note(f"Put an apostrophe before {cells} that a spreadsheet would run; --verbatim does not.")


def require_new_names(table: Table, added: Sequence[str]) -> None:
    """Refuse to add a column that the input has already."""
    if taken := [column for name in added for column in table.matches(name)]:
        cause = "decode adds a column of this name; keep both with, say, --prefix hmm_"
        raise table.error(cause, column=taken[0])
