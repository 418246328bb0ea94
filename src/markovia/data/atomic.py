"""Writing a file so that a failure leaves the old one as it was."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` once the block has succeeded."""
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # a pipe or a device has no old content, and must not be renamed over
        return
    target = Path(path).resolve()  # write through a symbolic link
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(Path(path).parent))
    # A folder lets the draft keep the target's name, from which writers infer compression.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".markovia-") as folder:
        draft = Path(folder, Path(path).name)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
