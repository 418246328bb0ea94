"""The filter: carrying beliefs from a labelled frame through its neighbours, in either direction.

A pixel's label may come from any of many pixels of the frame before, so the joint model is no chain. The
filter keeps one distribution for each pixel and drops their correlations.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from markovia.apps.video.appearance import Appearance, features
from markovia.apps.video.motion import Step, class_motions, step_between
from markovia.apps.video.planes import Image, blurred, colours, grid, sampled, softmax, spread
from markovia.engine.threads import thread_count

_LEAK = 0.01  # the chance that even a perfect match takes its label from elsewhere
_NEARBY = 6.0  # pixels from which it then comes
_ANYWHERE = 0.003  # the weight of classes that are not nearby, by which a hidden thing can come back
_ODDEST = 0.002  # no look makes a class less likely than this
# A patch that matches its predecessor repeats evidence that was counted then, so its look weighs less.
_REPEATED_LOOK = 0.7
_FLOW_EDGES = 8.0  # the change of colour that is as much an edge as a pixel's change of flow
_POOLED = 0.5  # the share of a belief that comes from like neighbours


class Filtered(NamedTuple):
    step: Step
    looks: Image  # class probabilities from appearance alone
    evidence: Image  # this frame's log-scores
    beliefs: Image


def starting_beliefs(appearance: Appearance, frame: Image, shares: Image) -> Image:
    """The labels, and appearance where there are none."""
    return shares + np.maximum(1 - shares.sum(axis=0), 0) * appearance.probabilities(features(colours(frame)))


def sweep(first: Image, shares: Image, frames: Iterable[Image], seed: int) -> Iterator[Filtered]:
    """Filter `frames`, which begin with `first`, whose labels are `shares`. That one is not yielded."""
    appearance = Appearance(colours(first), shares, seed)
    beliefs = starting_beliefs(appearance, first, shares)
    for step in _steps(frames):
        expected = _predict(beliefs, step)
        motions, evidence = class_motions(step, expected)
        appearance.follow(motions, expected)
        rows = features(step.colours)
        looks = appearance.probabilities(rows)
        evidence += (1 - (1 - _REPEATED_LOOK) * step.trust) * np.log(looks + _ODDEST)
        beliefs = softmax(np.log(expected) + evidence)
        guide = cv2.merge([blurred(step.colours, 0.7), _FLOW_EDGES * step.back])
        beliefs += _POOLED * (spread(beliefs, guide) - beliefs)
        appearance.remember(rows, beliefs)
        yield Filtered(step, looks, evidence, beliefs)


def _predict(beliefs: Image, step: Step) -> Image:
    origins = grid(*step.trust.shape) + step.back
    carried = np.stack([sampled(plane, origins) for plane in beliefs])
    # The root gives a thin thing, which is a small part of any neighbourhood, a fair chance.
    nearby = np.sqrt(np.stack([blurred(plane, _NEARBY) for plane in carried])) + _ANYWHERE / len(beliefs)
    kept = (1 - _LEAK) * step.trust
    return kept * carried + (1 - kept) / nearby.sum(axis=0) * nearby


def _steps(frames: Iterable[Image]) -> Iterator[Step]:
    """Optical flow is half of the work and needs no labels, so a second thread keeps ahead with it."""
    ahead = 2 if thread_count() > 1 else 0
    pending: deque[Future[Step]] = deque()
    with ThreadPoolExecutor(1) as pool:
        for pair in pairwise(frames):
            pending.append(pool.submit(step_between, *pair))
            if len(pending) > ahead:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
