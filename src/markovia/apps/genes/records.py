"""Reading and checking DNA: FASTA and GenBank files, compressed or not, or sequences in memory."""

import io
import itertools
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from xopen import xopen

from markovia.apps.genes.dna import Record
from markovia.data.files import STANDARD_STREAM, FileError, source_name
from markovia.errors import DataError, MarkoviaError
from markovia.extras import require

# A file's path, a mapping from names to sequences, or Records or Biopython's SeqRecords, one or several.
Dna = Any

_NUCLEOTIDES = b"ACGTNRYKMSWBDHVX"
_TIDY = bytes.maketrans(b"acgtuUnrykmswbdhvxefilpqzjo", b"ACGTTTNRYKMSWBDHVXEFILPQZJO")
_NOT_A_NUCLEOTIDE = re.compile(b"[^" + _NUCLEOTIDES + b"]")


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[Iterator[str]]:
    """A file's lines. A parser's complaints become errors that name it."""
    name = os.fspath(path)
    packed = sys.stdin.buffer if name == STANDARD_STREAM else open(name, "rb")  # noqa: SIM115
    try:
        with packed, xopen(packed, "rt", threads=0, encoding="utf-8-sig", errors="replace") as stream:
            yield stream
    except FileError:
        raise
    except MarkoviaError as error:
        raise FileError(str(error), source_name(name)) from None
    except MemoryError:
        raise
    except Exception as error:  # each decompressor and parser has error classes of its own
        raise FileError(f"the file is damaged or cut short ({error})", source_name(name)) from error


def first_line(lines: Iterator[str]) -> tuple[str, Iterator[str]]:
    """The first line that is not blank, or "", and all the lines again."""
    head = []
    for line in lines:
        head.append(line)
        if line.strip():
            if "\0" in line:
                raise DataError("this is not plain text; save it as UTF-8 or ASCII")
            return line, itertools.chain(head, lines)
    return "", iter(head)


def genbank_entries(lines: Iterator[str]) -> list[Any]:
    require("genes", "Bio")
    from Bio import BiopythonParserWarning, SeqIO

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BiopythonParserWarning)  # about untidy headers, which do no harm
        warnings.filterwarnings("error", "Premature end|Expected sequence length", BiopythonParserWarning)
        return list(SeqIO.parse(io.StringIO("".join(lines)), "genbank"))


def read_records(source: Dna) -> list[Record]:
    """DNA in any accepted form, in upper case and with T for U."""
    if not isinstance(source, str | os.PathLike):
        return _checked(_in_memory(source))
    if isinstance(source, str) and re.fullmatch("[ACGTNacgtn]{20,}", source):
        raise DataError('a string names a file; give a sequence as {"name": "ACGT..."}')
    require("genes", "Bio")
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    with opened(source) as stream:
        first, lines = first_line(stream)
        if first.startswith("LOCUS"):
            return _checked(_in_memory(genbank_entries(lines)))
        if first and not first.startswith((">", ";")):
            raise DataError(
                "this is neither FASTA, which begins with >, nor GenBank, which begins with LOCUS"
            )
        entries = SimpleFastaParser(lines)
        return _checked(_record((title.split() or [""])[0], letters) for title, letters in entries)


def _in_memory(source: Any) -> Iterator[Record]:
    if isinstance(source, Mapping):
        yield from itertools.starmap(_record, source.items())
        return
    single = hasattr(source, "seq") or not isinstance(source, Iterable)
    for entry in [source] if single else source:
        if isinstance(entry, Record):
            yield entry
        elif not hasattr(entry, "seq"):
            raise DataError(f"DNA is a path, a dict of sequences or records, not {type(entry).__name__}")
        elif not entry.seq.defined:
            raise DataError(f"record {entry.id!r} has annotation, but no sequence")
        else:
            yield _record(entry.id, entry.seq)


def _record(name: object, letters: object) -> Record:
    given = letters if isinstance(letters, bytes) else str(letters).encode("ascii", "replace")
    bases = given.translate(_TIDY, b" \t\r\n")
    foreign = bases.translate(None, b"ACGTN")
    residues = len(foreign.translate(None, b"XZJO*-.0123456789?"))
    if residues > max(len(bases) / 4, 5) and re.search(b"[EFILPQ]", foreign):
        raise DataError(f"record {name!r} looks like protein, and genes are found in DNA")
    if foreign.translate(None, _NUCLEOTIDES) and (found := _NOT_A_NUCLEOTIDE.search(bases)):
        letter = found.group().decode()
        hint = "; remove an alignment's gaps first" if letter in "-." else ""
        raise DataError(
            f"record {name!r} has {letter!r} at base {found.end():,}, which is no nucleotide{hint}"
        )
    return Record(str(name), bases)


def _checked(entries: Iterable[Record]) -> list[Record]:
    records = list(entries)
    if not any(map(len, records)):
        raise DataError("the input is empty: there is no sequence in it")
    for number, record in enumerate(records, 1):
        if not record.name:
            raise DataError(f"record {number} has no name")
    name, times = Counter(record.name for record in records).most_common(1)[0]
    if times > 1:
        raise DataError(
            f"{times} records are named {name!r}; a name is a header's first word, and must differ"
        )
    return records
