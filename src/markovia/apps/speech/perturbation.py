"""Altered copies of the training recordings, which stand in for voices and rooms that they lack."""

from collections.abc import Sequence

import numpy as np

from markovia.apps.speech.features import DECIBEL, N_BANDS, Features, cepstra, levels
from markovia.data.parameters import Array

_WARP = 1.0  # the most bands by which the upper formants move: about 8%
_COLOUR = 4.5 * DECIBEL  # of each smooth ripple in a microphone's response
_GAIN = 6 * DECIBEL  # between neighbouring recordings
_NOISE = (10 * DECIBEL, 50 * DECIBEL)  # below the loudest frame
_NOISE_COLOUR = 6 * DECIBEL
_NOISE_SLOPE = (-0.2, 0.3)  # by band, from rumble to hiss
_NOISE_SHAPE = 3.0  # a band's power in noise is about gamma distributed
_CLIPPED, _CUT = 0.5, (8 * DECIBEL, 25 * DECIBEL)  # how often, and how far below the loudest frame
PADDING = 10  # frames of noise on each side

_BANDS = np.arange(N_BANDS)
_RIPPLES = np.cos(np.pi * np.outer([1, 2, 3], _BANDS + 0.5) / N_BANDS) / np.array([[1], [1.5], [2]])


def _colour(spread: float, rng: np.random.Generator) -> Array:
    return np.exp(rng.normal(0, spread, len(_RIPPLES)) @ _RIPPLES)


def _in_another_voice(bands: Array, rng: np.random.Generator) -> Array:
    """With a vocal tract of another length, through another microphone."""
    places = np.clip(_BANDS + rng.uniform(-_WARP, _WARP) * np.sqrt(_BANDS / N_BANDS), 0, N_BANDS - 1)
    shares = np.maximum(1 - np.abs(_BANDS[:, None] - places), 0)
    return np.exp(np.log(bands) @ shares) * _colour(_COLOUR, rng)


def clipped(bands: Array, fewest_frames: int, rng: np.random.Generator) -> slice:
    """The frames that are left when soft beginnings and ends are lost, as to a noise gate or fast speech."""
    if rng.random() < _CLIPPED:
        level = levels(bands)
        first, last = (np.flatnonzero(level > level.max() - rng.uniform(*_CUT))[end] for end in (0, -1))
        if last - first >= fewest_frames:
            return slice(first, last + 1)
    return slice(None)


def run_together(recordings: Sequence[Array], rng: np.random.Generator) -> list[Features]:
    """Each recording's features when it is spoken between two others."""
    order = rng.permutation(len(recordings))
    altered = [_in_another_voice(recordings[k], rng) for k in order]
    joined = np.vstack([bands * (np.exp(rng.normal(0, _GAIN)) / bands.max()) for bands in altered])
    parts = np.split(cepstra(joined), np.cumsum([len(bands) for bands in altered])[:-1])
    return [parts[k] for k in np.argsort(order)]


def in_noise(bands: Array, rng: np.random.Generator) -> Array:
    """The band powers in steady noise, which goes on before and after. Trimmed clips teach no silence."""
    bands = _in_another_voice(bands, rng)
    colour = _colour(_NOISE_COLOUR, rng) * np.exp(rng.uniform(*_NOISE_SLOPE) * _BANDS)
    power = bands.sum(axis=1).max() * np.exp(-rng.uniform(*_NOISE))
    noisy = rng.standard_gamma(_NOISE_SHAPE, (len(bands) + 2 * PADDING, N_BANDS))
    noisy *= colour * (power / colour.sum() / _NOISE_SHAPE)
    noisy[PADDING:-PADDING] += bands
    return noisy
