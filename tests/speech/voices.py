"""A toy voice: each letter is a steady pair of formants, and a word is its letters in turn."""

import numpy as np

FORMANTS = {"a": (750, 1250), "e": (450, 2000), "i": (280, 2700), "o": (480, 850), "u": (290, 1400)}
WORDS = ("aio", "eua", "oei", "iau")


def say(text, rng, rate=8000, pause=0.0, noise=0.003):
    """The samples, and when each word starts and ends."""
    parts, times, gap = [], [], np.zeros(int(pause * rate))
    for word in text.split():
        parts.append(gap)
        start, pitch, tract = sum(map(len, parts)) / rate, rng.uniform(100, 160), rng.uniform(0.96, 1.04)
        for letter in word:
            harmonics, t = (
                np.arange(pitch, 3700, pitch),
                np.arange(int(rng.uniform(0.08, 0.13) * rate)) / rate,
            )
            gains = sum(1 / (1 + ((harmonics - tract * formant) / 90) ** 2) for formant in FORMANTS[letter])
            wave = np.sin(2 * np.pi * np.outer(t, harmonics) + rng.uniform(0, 7, len(harmonics))) @ gains
            parts.append(0.1 * wave / wave.std())
        times.append((start, sum(map(len, parts)) / rate))
    samples = np.concatenate([*parts, gap])
    return samples + rng.normal(0, noise, len(samples)), times
