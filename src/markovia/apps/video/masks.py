"""Mask files: which frame each belongs to, reading them, and writing others in the same style."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import PIL.Image
from PIL.PngImagePlugin import PngInfo

from markovia.apps.video.clips import Clip, PathLike, dimensions, images_in, open_image
from markovia.apps.video.labels import distinct
from markovia.apps.video.planes import Image
from markovia.data.files import FileError
from markovia.errors import DataError

_KINDS = {"1": "black and white", "L": "grey", "LA": "grey with alpha", "P": "palette", "RGB": "colour"}
_KINDS |= {"RGBA": "colour with alpha", "I;16": "16-bit grey", "I;16B": "16-bit grey", "I": "16-bit grey"}
_SIGNATURE = "Software", "Markovia"


def assign(
    clip: Clip, named: Iterable[PathLike], placed: Iterable[tuple[int | str, PathLike]]
) -> dict[int, Path]:
    """Mask files by frame index. One of `named` goes to the frame of its name, or else to the first."""
    indices = {name: at for at, name in enumerate(clip.names)}
    pairs = []
    for path in map(Path, named):
        if not path.is_dir():
            pairs.append((indices.get(path.stem, 0), path))
            continue
        for file in images_in(path):
            if file.stem not in indices:
                raise FileError(f"no frame has this mask's name; the first is {clip.names[0]}", str(file))
            pairs.append((indices[file.stem], file))
    indices |= {file.name: at for at, file in enumerate(clip.files)}
    for frame, mask in placed:
        # Only a video's frames go by number: in a folder, 10 could be the tenth, the eleventh or 0010.jpg.
        at = int(frame) if isinstance(frame, str) and frame.isdecimal() and not clip.files else frame
        at = indices.get(at, len(clip)) if isinstance(at, str) else at
        if not -len(clip) <= at < len(clip):
            raise FileError(
                f"there is no frame {frame}; they run from {clip.names[0]} to {clip.names[-1]}", str(mask)
            )
        pairs.append((at % len(clip), Path(mask)))
    files: dict[int, Path] = {}
    for at, path in pairs:
        if files.setdefault(at, path) != path:
            cause = f"frame {clip.names[at]} already has the mask {files[at]}; name each mask after its frame"
            raise FileError(cause, str(path))
    return dict(sorted(files.items()))


class MaskFiles:
    """`arrays` has the masks by frame index. A palette image's labels are its indices."""

    def __init__(self, files: Mapping[int, Path], frame: Image) -> None:
        self.arrays: dict[int, Image] = {}
        self._palette: dict[int, Sequence[int]] = {}  # the colours that are in use
        for at, path in files.items():
            image = open_image(path)
            if not self.arrays:
                self._first = image
            try:
                self.arrays[at] = self._read(image, frame)
            except DataError as error:
                raise FileError(error.cause, str(path)) from None

    def _read(self, image: PIL.Image.Image, frame: Image) -> Image:
        mask = np.asarray(image)
        if image.format in ("JPEG", "MPO"):
            raise DataError("JPEG blurs a mask's labels into other values; draw it again and save it as PNG")
        if mask.shape[:2] != frame.shape[:2]:
            raise DataError(f"the mask is {dimensions(mask)}, but the frames are {dimensions(frame)}")
        if image.mode not in _KINDS or mask.min() < 0 or int(mask.max()) > 65535:
            raise DataError(
                f"PNG cannot hold this mask's labels (mode {image.mode}); use grey, palette or RGB"
            )
        if (kind := _KINDS[image.mode]) != (first := _KINDS[self._first.mode]):
            raise DataError(f"this mask is {kind}, but an earlier one is {first}; save them all alike")
        values = distinct(mask)
        for index in values.tolist() if image.mode == "P" else ():
            colour = (image.getpalette() or [])[3 * index : 3 * index + 3] or [0, 0, 0]
            if self._palette.setdefault(index, colour) != colour:
                raise DataError(f"label {index} has another colour in an earlier mask; give them one palette")
        return mask.astype(np.uint16) if image.mode.startswith("I") else mask

    def write(self, path: Path, mask: Image) -> None:
        image = PIL.Image.fromarray(mask)
        if self._palette:
            palette = (self._first.getpalette() or []) + [0] * 768
            for index, colour in self._palette.items():
                palette[3 * index : 3 * index + 3] = colour
            image.putpalette(palette[:768])
        if "transparency" in self._first.info:
            image.info["transparency"] = self._first.info["transparency"]
        write_png(path, image)


def write_png(path: Path, image: PIL.Image.Image) -> None:
    signed = PngInfo()
    signed.add_text(*_SIGNATURE)
    image.save(path, "PNG", pnginfo=signed, compress_level=3)


def written_here(path: Path) -> bool:
    """Whether a file is an earlier result, and not somebody's own labels."""
    try:
        return _SIGNATURE in open_image(path).info.items()
    except FileError:
        return False
