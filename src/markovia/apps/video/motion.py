"""The transitions: where each pixel came from, and how far to believe it. Also how each class moves."""

from typing import NamedTuple

import cv2
import numpy as np

from markovia.apps.video.planes import Image, centred, colours, grid, sampled, squared_length

_ROUND_TRIP = 1.5  # pixels by which the flow there and back may miss
_MISMATCH = 8.0  # the difference in colour between two patches of one thing
_FLOW_NOISE = 0.3  # pixels
_SPARSE = np.s_[2::4, 2::4]  # the pixels to which a class's motion is fitted


class Step(NamedTuple):
    """A frame, and its links with the one before it in a sweep, which may run backwards in time."""

    colours: Image
    back: Image  # the flow from each of its pixels
    onward: Image  # the flow from each pixel of the frame before
    trust: Image  # the probability that a pixel shows the same thing as the place that `back` leads to


def flows(before: Image, frame: Image) -> tuple[Image, Image]:
    """Dense inverse search both ways, down to single pixels so that thin things keep their own motion."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setFinestScale(0)
    search.setPatchStride(4)
    search.setGradientDescentIterations(12)
    search.setVariationalRefinementIterations(3)
    old, new = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (before, frame))
    return search.calc(new, old, None), search.calc(old, new, None)  # type: ignore[call-overload]


def step_between(before: Image, frame: Image) -> Step:
    height, width = frame.shape[:2]
    back, onward = flows(before, frame)
    origins, now = grid(height, width) + back, colours(frame)
    difference = cv2.absdiff(now, sampled(colours(before), origins))
    mismatch = cv2.blur(cv2.transform(difference, np.array([[1, 0.5, 0.5]])), (3, 3))
    surprise = squared_length(back + sampled(onward, origins)) / _ROUND_TRIP**2 + (mismatch / _MISMATCH) ** 2
    inside = cv2.inRange(origins, np.array([-0.5, -0.5]), np.array([width - 0.5, height - 0.5])) > 0
    return Step(now, back, onward, np.exp(-np.minimum(surprise / 2, 20)) * inside)


def class_motions(step: Step, weights: Image) -> tuple[Image, Image]:
    """Fit an affine flow to each class's `weights`, robustly.

    Returns the (classes, 2, 3) maps from centred places to backward flow, and a log-score for each class and
    pixel. Its tails are heavy and its width is the class's own, so that a limb may move against its body.
    """
    height, width = step.trust.shape
    places = centred(grid(height, width), height, width)
    design = np.insert(places[_SPARSE].reshape(-1, 2).astype(np.float64), 2, 1, axis=1)
    flow = step.back[_SPARSE].reshape(-1, 2).astype(np.float64)
    maps, scores = np.empty((len(weights), 2, 3), np.float32), np.empty_like(weights)
    for k, plane in enumerate(weights):
        fitted = members = (plane[_SPARSE] ** 2 * (step.trust[_SPARSE] + 0.01)).ravel() + 1e-9
        for _ in range(4):
            weighted = design.T * fitted
            ridge = 1e-3 * fitted.sum() * np.diag([1, 1, 0])
            maps[k] = np.linalg.solve(weighted @ design + ridge, weighted @ flow).T
            misses = squared_length(design @ maps[k].T - flow)
            variance = float(np.average(misses, weights=fitted)) + _FLOW_NOISE**2
            fitted = members / (1 + misses / variance) ** 2
        scores[k] = -np.log(1 + squared_length(cv2.transform(places, maps[k]) - step.back) / variance)
    return maps, scores * step.trust
