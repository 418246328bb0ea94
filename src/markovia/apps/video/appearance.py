"""The emissions: what each class looks like, and roughly where, learned from one labelled frame.

That frame's pixels are always most of the examples, and their places move with their class. The rest come
from deep inside recent frames' regions: learning from guesses at borders would entrench mistakes.
"""

import cv2
import numpy as np

from markovia.apps.video.network import Network
from markovia.apps.video.planes import Image, blurred, centred, grid

_EXAMPLES = 32768
_BATCH = 512
_RECENT, _RECENT_IN_BATCH = 8192, 128  # half are renewed at each frame
_DEPTH, _SURE = 4.0, 0.9  # within so many pixels of a recent example, its class holds this much belief
_AT_HOME = 0.7
_FIRST_STEPS, _FIRST_RATE = 600, 0.01
_LATER_STEPS, _LATER_RATE = 10, 0.002
_BALANCE = 0.2  # a class's pixels are drawn in proportion to its area to the minus this power
_BORDERS = 4.0  # how much more often those near another class are drawn
# Noise on the features in training. It is largest on the surroundings, which change as a thing moves.
_NOISE = [0.05] * 3 + [0.1] * 3 + [0.4] * 3 + [0.2] * 2 + [0.4] * 2 + [0.08] * 2
_LIGHT_NOISE, _LIGHTNESS = 0.15, [0, 3, 6]


def features(colours: Image) -> Image:
    """A row for each pixel: colour at three scales, texture in two directions at two, and last its place."""
    height, width = colours.shape[:2]
    light = cv2.extractChannel(colours, 0)
    slopes = np.abs(cv2.merge([cv2.Sobel(light, -1, dx, 1 - dx, scale=1 / 8) for dx in (1, 0)]))
    scaled = colours / 40
    parts = [scaled, blurred(scaled, 1.5), blurred(scaled, 5)]
    parts += [1.5 * np.log(1 + blurred(slopes, sigma)) - 2 for sigma in (1.5, 5)]
    return cv2.merge([*parts, centred(grid(height, width), height, width)]).reshape(height * width, -1)


class Appearance:
    def __init__(self, colours: Image, shares: Image, seed: int) -> None:
        """`shares` is each class's share of each pixel. They sum to 0 where there is no label."""
        self._rng = rng = np.random.default_rng(seed)
        self._size = height, width = colours.shape[:2]
        self._classes, self._pixels = np.divmod(_draw(shares, rng), height * width)
        self._rows = features(colours)[self._pixels]
        self._recent_rows, self._recent_classes = self._rows[:_RECENT].copy(), self._classes[:_RECENT].copy()
        self._homes = self._rows[:, -2:].copy()
        self._places = grid(height, width).reshape(-1, 2)[self._pixels]
        self._in_sight = np.ones(_EXAMPLES, bool)
        self._noise = rng.standard_normal(self._rows.shape, np.float32) * np.array(_NOISE, np.float32)
        self._noise[:, _LIGHTNESS] += _LIGHT_NOISE * rng.standard_normal((_EXAMPLES, 1), np.float32)
        self._network = Network(len(_NOISE), len(shares), rng)
        for step in range(_FIRST_STEPS):
            self._learn(_FIRST_RATE * (1 - 0.9 * step / _FIRST_STEPS))

    def probabilities(self, rows: Image) -> Image:
        """A stack, from a frame's `features`."""
        return self._network.probabilities(rows).reshape(-1, *self._size)

    def follow(self, motions: Image, expected: Image) -> None:
        """Move the examples on by one frame of their classes' `motions`, and learn their new places.

        A road streams past a driver and yet stays where it is in the picture. So an example goes back to its
        first place when it leaves the frame, and most of the time while its class is still `expected` there.
        """
        height, width = self._size
        maps, (x, y) = motions[self._classes], centred(self._places, height, width).T
        flow = maps[..., 0] * x[:, None] + maps[..., 1] * y[:, None] + maps[..., 2]
        self._places -= flow * self._in_sight[:, None]
        x, y = self._places.T
        self._in_sight &= (x > -1) & (x < width) & (y > -1) & (y < height)
        still_there = expected.reshape(len(expected), -1)[self._classes, self._pixels] > 0.5
        at_home = ~self._in_sight | (still_there & (self._rng.random(_EXAMPLES) < _AT_HOME))
        self._rows[:, -2:] = np.where(at_home[:, None], self._homes, centred(self._places, height, width))
        for _ in range(_LATER_STEPS):
            self._learn(_LATER_RATE)

    def remember(self, rows: Image, beliefs: Image) -> None:
        """Keep some of a frame's surest pixels, so that new ground and new light become familiar."""
        pixels = self._rng.integers(len(rows), size=_RECENT // 2)
        around = np.stack([blurred(plane, _DEPTH).ravel()[pixels] for plane in beliefs])
        sure = around.max(axis=0) > _SURE
        slots = self._rng.choice(_RECENT, sure.sum(), replace=False)
        self._recent_rows[slots], self._recent_classes[slots] = (
            rows[pixels[sure]],
            around.argmax(axis=0)[sure],
        )

    def _learn(self, rate: float) -> None:
        given = self._stretch(_EXAMPLES, _BATCH - _RECENT_IN_BATCH)
        recent = self._stretch(_RECENT, _RECENT_IN_BATCH)
        rows = np.vstack([self._rows[given], self._recent_rows[recent]])
        rows += self._noise[self._stretch(_EXAMPLES, _BATCH)]
        self._network.learn(rows, np.concatenate([self._classes[given], self._recent_classes[recent]]), rate)

    def _stretch(self, total: int, length: int) -> slice:
        """The examples are in random order, so a slice is a sample."""
        start = self._rng.integers(total - length)
        return slice(start, start + length)


def _draw(shares: Image, rng: np.random.Generator) -> Image:
    """Flat indices into `shares`, shuffled."""
    labelled = shares.sum(axis=0)
    weights = [
        plane
        * (plane.sum() + 1) ** -_BALANCE
        * (1 + _BORDERS * np.minimum(4 * blurred(labelled - plane, 6), 1))
        for plane in shares
    ]
    totals = np.cumsum(weights, dtype=np.float64)
    return rng.permutation(np.searchsorted(totals, (np.arange(_EXAMPLES) + 0.5) / _EXAMPLES * totals[-1]))
