"""Text in and out of files, compressed or not, and the error that names a place in one."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from xopen import xopen

from markovia.data.atomic import replacing
from markovia.errors import MarkoviaError

STANDARD_STREAM = "-"

_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
_NOT_TEXT = (".xls", ".xlsx", ".ods", ".parquet", ".feather", ".npy", ".npz", ".zip", ".tar")


class FileError(MarkoviaError):
    """A file that cannot be used. Lines count from 1, as in an editor."""

    def __init__(self, cause: str, source: str, line: int | None = None, within: str | None = None) -> None:
        super().__init__(cause, source, line, within)
        self.cause = cause
        self.source = source
        self.line = line
        self.within = within

    def __str__(self) -> str:
        place = [self.source, self.line and f"line {self.line}", self.within]
        return f"{', '.join(part for part in place if part)}: {self.cause}"


def source_name(path: str) -> str:
    """What messages call an input."""
    return "standard input" if path == STANDARD_STREAM else path


def format_suffix(path: str) -> str:
    """The suffix that tells a file's format: `.csv` for `prices.CSV.gz`."""
    name = Path(path.lower())
    return (name.with_suffix("") if name.suffix in _COMPRESSIONS else name).suffix


def require_text_name(path: str) -> None:
    """Refuse a name that promises a format other than text."""
    if (suffix := format_suffix(path)) in _NOT_TEXT:
        raise FileError(f"{suffix} files are not supported; use CSV or TSV", path)


def read_text(path: str, encoding: str) -> str:
    """The whole of a file or of standard input, unpacked, with `\\n` for every kind of line end."""
    require_text_name(path)
    source = source_name(path)
    packed = sys.stdin.buffer.read() if path == STANDARD_STREAM else Path(path).read_bytes()
    try:
        with xopen(io.BufferedReader(io.BytesIO(packed)), "rb", threads=0) as stream:
            data = stream.read()
    except Exception as error:  # each decompressor has error classes of its own
        raise FileError(f"the compressed data is damaged or cut short ({error})", source) from error
    try:
        text = data.decode(encoding)
    except LookupError:
        raise FileError(f"there is no text encoding named {encoding!r}", source) from None
    except UnicodeDecodeError as error:
        cause = f"this is not {encoding} text; name its encoding, such as --encoding cp1252 or utf-16"
        raise FileError(cause, source, data.count(b"\n", 0, error.start) + 1) from None
    # CR CR LF is what a CSV writer leaves when Windows translates its line ends a second time.
    return text.removeprefix("\ufeff").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def writing_text(path: str) -> Iterator[TextIO]:
    """A UTF-8 stream to standard output, or to a file that appears only once it is complete."""
    if path == STANDARD_STREAM:
        sys.stdout.flush()
        stream = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8", newline="")
        try:
            yield stream
        finally:
            stream.detach()  # flushes, and leaves standard output open
        return
    suffix = Path(path).suffix.lower()
    compression = suffix[1:] if suffix in _COMPRESSIONS else None
    with (
        replacing(path) as draft,
        xopen(draft, "wt", threads=0, encoding="utf-8", newline="", format=compression) as file,
    ):
        yield file
