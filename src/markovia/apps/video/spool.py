"""Arrays kept on disk, so that a sweep can run backwards without holding the clip in memory."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np

from markovia.apps.video.planes import Image


class Spool:
    """A list of arrays of one shape and type."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def append(self, array: Image) -> None:
        self._last = array
        self._file.seek(self._length * array.nbytes)
        self._file.write(array.tobytes())
        self._length += 1

    def __getitem__(self, index: int) -> Image:
        self._file.seek(index * self._last.nbytes)
        return np.frombuffer(self._file.read(self._last.nbytes), self._last.dtype).reshape(self._last.shape)


@contextmanager
def spooling() -> Iterator[Spool]:
    with tempfile.TemporaryFile() as file:
        yield Spool(file)
