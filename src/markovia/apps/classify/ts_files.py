"""The `.ts` format of the UCR and UEA archives: a line a sequence, with colons between its channels."""

import os
import re

import numpy as np

from markovia.data.files import FileError, read_bytes, source_name
from markovia.data.parameters import Array
from markovia.data.sequences import Sequences
from markovia.data.text import as_utf8

_STAMPED = re.compile(r"\([^()]*,([^(),]*)\)")  # (time, value), in which a time may hold colons


def read_ts(
    path: str | os.PathLike[str], *, encoding: str | None = None
) -> tuple[Sequences, list[str] | None]:
    """The sequences, each (steps, channels) with NaN for a gap, and their labels if the file has any.

    Time stamps are dropped. The gaps with which some files pad short sequences to one length are dropped too.
    """
    source = source_name(os.fspath(path))
    text = as_utf8(read_bytes(os.fspath(path)), source, encoding)[0].decode()
    header: dict[str, list[str]] = {}
    sequences: list[Array] = []
    labels, first = [], 0
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line[0] in "#%":
            continue
        try:
            if "@data" not in header:
                if not line.startswith("@"):
                    raise ValueError("this comes before @data, so it should begin with @ or #")
                key, *values = line.split()
                header[key.lower()] = values
                continue
            sequence, label = _case(line, header)
            if sequences and sequence.shape[1] != sequences[0].shape[1]:
                raise ValueError(
                    f"this has {sequence.shape[1]} channel(s), but line {first} has {sequences[0].shape[1]}"
                )
        except ValueError as error:
            raise FileError(str(error), source, number) from None
        sequences.append(sequence)
        labels.append(label)
        first = first or number
    if not sequences:
        raise FileError("there are no sequences; they follow a line that says @data", source)
    return Sequences(sequences), labels if _says(header, "@classlabel") else None


def _says(header: dict[str, list[str]], key: str) -> bool:
    return "".join(header.get(key, [])[:1]).lower() == "true"


def _case(line: str, header: dict[str, list[str]]) -> tuple[Array, str]:
    if _says(header, "@targetlabel"):
        raise ValueError("the file has a number to predict for each sequence (@targetLabel), not a class")
    fields, label = (_STAMPED.sub(r"\1", line) if _says(header, "@timestamps") else line).split(":"), ""
    if _says(header, "@classlabel"):
        written = fields.pop().strip()
        declared = {name.lower(): name for name in header["@classlabel"][1:]}
        if not fields or (declared and written.lower() not in declared):
            raise ValueError(f"the line ends in {written[:20]!r}, which @classLabel does not list")
        label = written if written in header["@classlabel"] or not declared else declared[written.lower()]
    if (stated := header.get("@dimensions")) and stated != [str(len(fields))]:
        raise ValueError(f"this has {len(fields)} channel(s), but @dimensions says {' '.join(stated)}")
    channels = [
        np.array(field.replace("?", "nan").split(",") if field.strip() else [], float) for field in fields
    ]
    values = np.full((max(map(len, channels)), len(channels)), np.nan)
    for column, channel in zip(values.T, channels, strict=True):
        column[: len(channel)] = channel
    if np.isinf(values).any():
        raise ValueError("a value is infinite")
    seen = np.flatnonzero(~np.isnan(values).all(axis=1))
    return values[: seen[-1] + 1] if len(seen) else np.full((1, len(channels)), np.nan), label
