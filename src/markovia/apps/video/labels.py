"""Users' label values, which are numbers or colours, and the classes 0, 1, ... that stand for them."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from markovia.apps.video.planes import Image
from markovia.errors import DataError

MAX_CLASSES = 64


class Labels:
    """The masks that were given, by frame. `values[k]` is class k's label."""

    def __init__(self, masks: Mapping[int, ArrayLike], ignore: Any) -> None:
        if not masks:
            raise DataError("there is no mask; label at least one frame")
        self._masks = {at: checked_mask(mask) for at, mask in masks.items()}
        first, *others = self._masks.values()
        if any(mask.shape != first.shape for mask in others):
            shapes = ", ".join(f"{mask.shape} for frame {at}" for at, mask in self._masks.items())
            raise DataError(f"the masks must have one shape, but they have {shapes}")
        self.size = first.shape[:2]
        self.values = np.unique(np.concatenate([distinct(mask) for mask in self._masks.values()]), axis=0)
        if ignore is not None:
            if np.shape(ignore) != first.shape[2:]:
                wanted = f"a colour of {first.shape[2]} numbers" if first.ndim == 3 else "one number"
                raise DataError(f"for these masks the label to ignore is {wanted}, not {ignore!r}")
            self.values = self.values[[not np.array_equal(value, ignore) for value in self.values]]
        if not 2 <= len(self.values) <= MAX_CLASSES:
            raise DataError(
                f"the masks must have from 2 to {MAX_CLASSES} labels between them, counting the background, "
                f"but they have {len(self.values)}"
            )
        for at in masks:
            if self.classes(at).max() < 0:
                raise DataError(f"the mask of frame {at} has only the label that is ignored")

    def classes(self, at: int) -> Image:
        """-1 where the label is ignored."""
        classes = np.full(self.size, -1, np.int8)
        for k, value in enumerate(self.values):
            classes[(self._masks[at] == value).reshape(*self.size, -1).all(axis=2)] = k
        return classes

    def shares(self, at: int, size: tuple[int, ...]) -> tuple[Image, Image]:
        """The classes that a mask has, and their shares of each pixel at the working size."""
        classes = self.classes(at)
        present = np.unique(classes[classes >= 0])
        planes = ((classes == k).astype(np.float32) for k in present)
        return present, np.stack([cv2.resize(p, size[::-1], interpolation=cv2.INTER_AREA) for p in planes])


def checked_mask(given: ArrayLike) -> Image:
    mask = np.asarray(given)
    if mask.ndim not in (2, 3) or not mask.size or (mask.ndim == 3 and mask.shape[2] > 4):
        raise DataError(f"a mask's shape is (height, width) or (height, width, channels), not {mask.shape}")
    if mask.dtype.kind not in "biuf" or not np.isfinite(mask).all():
        raise DataError("a mask's labels must be finite numbers")
    return mask


def distinct(mask: Image) -> Image:
    """A mask's labels. Too many are a sign of a photograph or of soft edges."""
    pixels = mask.reshape(-1, *mask.shape[2:])
    pixels = pixels[
        np.r_[True, (pixels[1:] != pixels[:-1]).reshape(len(pixels) - 1, mask[0, 0].size).any(axis=1)]
    ]
    values = np.unique(pixels, axis=0)
    if len(values) > MAX_CLASSES + 1:  # one may be ignored
        raise DataError(
            f"the mask has {len(values):,} different values, and the limit is {MAX_CLASSES} labels; "
            "draw it in flat colours, without anti-aliasing"
        )
    return values
