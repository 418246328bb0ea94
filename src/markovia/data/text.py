"""From bytes in any encoding, with any line ends, to UTF-8 with `\\n`: what the parsers take."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain, islice

from markovia.data.files import FileError, check_size, read_blocks, source_name

_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32")
_LIKELY = ("cp1252", "cp1250", "cp1251", "gb18030", "big5", "cp932", "cp949", *_WIDE)
_SURE_ENOUGH = 0.05  # a few accents fit every code page, and then the commonest is the best bet
_NOT_ASCII = re.compile(rb"[\x80-\xff][^\n]{0,200}\n?")

HEAD_LINES, HEAD_BYTES = 200, 1_000_000  # that decide a layout


def as_utf8(data: bytes, source: str, encoding: str | None) -> tuple[bytes, tuple[str, ...]]:
    """The text, and a note if its encoding was a guess."""
    notes: tuple[str, ...] = ()
    if encoding is None and not _is_utf8(data):
        encoding = _guess_encoding(data, source)
        notes = (f"Read the text as {encoding}; --encoding names another.",) * ("utf" not in encoding.lower())
    if encoding is not None:
        data = _decode(_decoder(encoding, source), data, True, encoding, source, 0).encode()
        check_size(source, len(data))
    if b"\r" in data:
        # CR CR LF is what a CSV writer leaves when Windows translates its line ends a second time.
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.removeprefix(codecs.BOM_UTF8), notes


def arriving_utf8(path: str, encoding: str | None, size: int) -> Iterator[bytes]:
    """`as_utf8` for a pipe, in blocks that end anywhere. Nothing is guessed."""
    source, encoding, line = source_name(path), encoding or "utf-8", 0
    decoder = io.IncrementalNewlineDecoder(_decoder(encoding, source), translate=True)
    started = False
    for block, _ in chain(read_blocks(path, size), [(b"", 0)]):
        text = _decode(decoder, block, not block, encoding, source, line)
        yield (text if started else text.removeprefix("\ufeff")).encode()
        started, line = started or bool(text), line + text.count("\n")


def first_lines(data: bytes) -> list[str]:
    """The filled lines at the top of a text."""
    lines = data[:HEAD_BYTES].decode(errors="ignore").split("\n")
    return [line[:100_000] for line in islice(filter(str.strip, lines), HEAD_LINES)]


def after_lines(data: bytes, count: int) -> bytes:
    """What follows the first `count` lines."""
    parts = data.split(b"\n", min(count, len(data)))
    return parts[-1] if len(parts) > count else b""


def _is_utf8(data: bytes) -> bool:
    try:
        return b"\0" not in data[:2] and (data.isascii() or bool(data.decode()))
    except UnicodeDecodeError:
        return False


def _guess_encoding(data: bytes, source: str) -> str:
    import chardet

    # The first accent may come after a million rows of digits.
    telling = b"" if b"\0" in data[:2000] else b"".join(m[0] for m in islice(_NOT_ASCII.finditer(data), 500))
    found = chardet.detect(data[: 50 if telling else 2000] + telling, include_encodings=_LIKELY)
    if found["encoding"] is None:
        raise FileError("this is not text, an Excel workbook or Parquet", source)
    if data.startswith(codecs.BOM_UTF8) or _has_utf8_letters(telling):
        return "utf-8"  # with a damaged byte, which decoding will name
    return found["encoding"] if found["confidence"] >= _SURE_ENOUGH else "Windows-1252"


def _has_utf8_letters(sample: bytes) -> bool:
    text = sample.decode(errors="replace")
    return sum(not character.isascii() for character in text) > 2 * text.count("\ufffd")


def _decoder(encoding: str, source: str) -> codecs.IncrementalDecoder:
    try:
        b"\n".decode(encoding, "ignore")
    except (LookupError, ValueError):
        raise FileError(f"there is no text encoding named {encoding!r}", source) from None
    return codecs.getincrementaldecoder(encoding)()


def _decode(
    decoder: codecs.IncrementalDecoder | io.IncrementalNewlineDecoder,
    data: bytes,
    final: bool,
    encoding: str,
    source: str,
    lines_before: int,
) -> str:
    try:
        return decoder.decode(data, final)
    except UnicodeError as error:
        cause = f"this is not {encoding} text; name its encoding, such as --encoding cp1252 or utf-16"
        before = getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0))
        raise FileError(cause, source, lines_before + before + 1) from None
