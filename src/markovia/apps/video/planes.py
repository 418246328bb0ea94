"""Operations on float32 images. A stack has one plane for each class: (classes, height, width)."""

import functools
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Image: TypeAlias = NDArray[Any]

_REACH = 8.0  # pixels over which `spread` averages in a flat region
_EDGE = 30.0  # the change in its guide that it takes for an edge


@functools.lru_cache(maxsize=2)
def grid(height: int, width: int) -> Image:
    """Each pixel's own (x, y)."""
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)


def centred(places: Image, height: int, width: int) -> Image:
    """Places measured from the centre, in units that give them a spread near 2 at any size."""
    scale = 6 / (height * width) ** 0.5
    matrix = scale * np.array([[1, 0, -width / 2], [0, 1, -height / 2]])
    return cv2.transform(places.reshape(1, -1, 2), matrix).reshape(places.shape)


def colours(frame: Image) -> Image:
    """CIELAB about 0, with the two colour axes stretched to matter about as much as lightness."""
    lab = cv2.cvtColor(frame, cv2.COLOR_RGB2LAB).astype(np.float32)
    return cv2.transform(lab, np.array([[1.0, 0, 0, -128], [0, 2, 0, -256], [0, 0, 2, -256]]))


def blurred(image: Image, sigma: float) -> Image:
    if sigma < 4:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    height, width = image.shape[:2]
    small = cv2.resize(image, (width // 4, height // 4), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / 4), (width, height))


def sampled(image: Image, places: Image) -> Image:
    """The image at an array of (x, y), interpolated."""
    return cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def squared_length(vectors: Image) -> Image:
    return vectors[..., 0] ** 2 + vectors[..., 1] ** 2


def softmax(scores: Image) -> Image:
    """Over the first axis. The floor keeps subnormal numbers, which are slow, out of later steps."""
    weights = np.exp(np.maximum(scores - scores.max(axis=0), -30))
    return weights / weights.sum(axis=0)


def spread(stack: Image, guide: Image) -> Image:
    """Average each plane among neighbours, but not across the edges of `guide`: a recursive filter."""
    rows = _spread_down(stack.transpose(1, 0, 2).copy(), np.diff(guide, axis=0))
    columns = _spread_down(rows.transpose(2, 1, 0).copy(), np.diff(guide, axis=1), across=True)
    return columns.transpose(1, 2, 0).copy()


def _spread_down(lines: Image, changes: Image, across: bool = False) -> Image:
    contrast = cv2.transform(np.abs(changes), np.ones((1, changes.shape[2])))
    pulls = np.exp(-(2**0.5) * np.minimum(1 / _REACH + contrast / _EDGE, 10))
    pulls = pulls.T.copy() if across else pulls
    for way in (1, -1):
        for before, line, pull in zip(lines[::way], lines[::way][1:], pulls[::way], strict=False):
            line += pull * (before - line)
    return lines
