"""From samples to mel band powers, and from those to MFCCs with deltas.

Nothing depends on a recording's gain, and a frame depends only on its neighbours. So a word has much the same
features alone, in a string of words, and between long pauses.
"""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage

from markovia.data.parameters import Array

Features = NDArray[np.float32]

FRAME_RATE = 100
N_BANDS = 24
N_CEPSTRA = 13
N_FEATURES = 3 * N_CEPSTRA

_WINDOW = 0.025  # seconds
_LOWEST, _HIGHEST = 100.0, 0.46  # in hertz, and as a share of the rate: resamplers cut what lies above
_EMPHASIS = 0.8
_FRAMES_AT_ONCE = 10_000
_TINY = 1e-30

DECIBEL = np.log(10) / 10  # levels are natural logs of power
_DECAY = 0.4 * DECIBEL  # a frame, of the peak that levels are measured from
_MASK = 60 * DECIBEL  # below that peak, where a band's detail is noise
_DELTA = 2
_RISE = 6 * DECIBEL  # above the background, for a sound
_N_PARTS, _PART_RISE = 6, 10 * DECIBEL  # or in one part of the spectrum, where noise varies more
_FAINT = 45 * DECIBEL  # below the loudest sound, for one that is no speech
_MARGIN = 20  # frames that are kept on each side of a sound


@functools.cache
def _analysis(rate: int) -> tuple[NDArray[np.float32], int, NDArray[np.float32]]:
    """The window, the transform's size, and triangular mel filters."""
    window = np.hamming(round(_WINDOW * rate))
    size = 1 << (len(window) - 1).bit_length()
    hertz = fft.rfftfreq(size, 1 / rate)
    mels = np.log1p(hertz / 700)
    lowest, highest = np.log1p(_LOWEST / 700), np.log1p(_HIGHEST * rate / 700)
    edges, width = np.linspace(lowest, highest, N_BANDS + 2, retstep=True)
    filters = np.maximum(1 - np.abs(mels[:, None] - edges[1:-1]) / width, 0)
    return window.astype(np.float32), size, filters.astype(np.float32)


def band_powers(samples: NDArray[np.float32], rate: int) -> Array:
    """(frames, bands). Frame t is centred on the middle of the t-th hundredth of a second."""
    window, size, filters = _analysis(rate)
    hop = rate // FRAME_RATE
    before, n_frames = (len(window) - hop) // 2, len(samples) // hop
    padded = np.zeros(len(samples) + len(window), np.float32)
    padded[before + 1 : before + len(samples)] = samples[1:] - _EMPHASIS * samples[:-1]
    frames = sliding_window_view(padded, len(window))[::hop][:n_frames]
    bands = np.empty((n_frames, N_BANDS))
    for first in range(0, n_frames, _FRAMES_AT_ONCE):
        spectra = fft.rfft(frames[first : first + _FRAMES_AT_ONCE] * window, size)
        bands[first : first + _FRAMES_AT_ONCE] = (spectra.real**2 + spectra.imag**2) @ filters
    return bands + _TINY


def levels(bands: Array) -> Array:
    return np.log(bands.sum(axis=1))


def sounding(bands: Array) -> NDArray[np.bool_]:
    """The frames that stand out from the steady background, whatever its level and colour."""
    parts = bands.reshape(len(bands), _N_PARTS, -1).sum(axis=2)
    powers = ndimage.convolve1d(np.c_[parts.sum(axis=1), parts], np.ones(5), axis=0, mode="nearest")
    rises = np.log(powers / ndimage.minimum_filter1d(powers, FRAME_RATE + 1, axis=0, mode="nearest"))
    audible = powers[:, 0] > powers[:, 0].max() * np.exp(-_FAINT)
    return audible & ((rises[:, 0] > _RISE) | (rises.max(axis=1) > _PART_RISE))


def outside_pauses(bands: Array) -> NDArray[np.intp]:
    """The frames worth decoding. The middle of a long pause is left out."""
    return np.flatnonzero(ndimage.maximum_filter1d(sounding(bands), 2 * _MARGIN + 1))


def _nearby_peak(level: Array) -> Array:
    ramp = _DECAY * np.arange(len(level))
    earlier = np.maximum.accumulate(level + ramp) - ramp
    return np.maximum(earlier, np.maximum.accumulate((level - ramp)[::-1])[::-1] + ramp)


@functools.cache
def _cosines() -> Array:
    return fft.dct(np.eye(N_BANDS), norm="ortho")[:, :N_CEPSTRA]


def cepstra(bands: Array) -> Features:
    """(frames, features): the level under the nearby peak and the cepstra, then deltas and their deltas."""
    peak = _nearby_peak(levels(bands))
    masked = bands + np.exp(peak - _MASK)[:, None]
    still = np.log(masked) @ _cosines()
    still[:, 0] = levels(masked)
    slope = np.arange(-_DELTA, _DELTA + 1.0)
    deltas = ndimage.correlate1d(still, slope / (slope @ slope), axis=0, mode="nearest")
    second = ndimage.correlate1d(deltas, slope / (slope @ slope), axis=0, mode="nearest")
    still[:, 0] -= peak
    return np.hstack([still, deltas, second], dtype=np.float32)
