"""A small classifier of pixels, trained from random weights on the clip's own labels."""

import itertools

import numpy as np

from markovia.apps.video.planes import Image, softmax

_HIDDEN = 48
_BLOCK = 2048  # rows whose activations stay in the cache


class Network:
    """Two hidden layers of rectifiers, and Adam."""

    def __init__(self, n_features: int, n_classes: int, rng: np.random.Generator) -> None:
        shapes = list(itertools.pairwise([n_features, _HIDDEN, _HIDDEN, n_classes]))
        self._weights = [rng.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in shapes]
        self._biases = [np.zeros(shape[1], np.float32) for shape in shapes]
        self._moments = [np.zeros((2, *part.shape), np.float32) for part in self._weights + self._biases]
        self._steps = 0

    def probabilities(self, rows: Image) -> Image:
        """(classes, rows)."""
        blocks = [self._layers(rows[at : at + _BLOCK])[-1].T for at in range(0, len(rows), _BLOCK)]
        return softmax(np.ascontiguousarray(np.hstack(blocks)))

    def learn(self, rows: Image, classes: Image, rate: float) -> None:
        """One step down the cross-entropy."""
        *inputs, scores = self._layers(rows)
        error = softmax(scores.T.copy()).T
        error[np.arange(len(rows)), classes] -= 1
        errors = [error / len(rows)]
        for weights, layer in zip(self._weights[:0:-1], inputs[:0:-1], strict=True):
            errors.insert(0, errors[0] @ weights.T * (layer > 0))
        slopes = [layer.T @ error for layer, error in zip(inputs, errors, strict=True)]
        slopes += [error.sum(axis=0) for error in errors]

        self._steps += 1
        rate *= (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for part, (mean, square), slope in zip(
            self._weights + self._biases, self._moments, slopes, strict=True
        ):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            part -= rate * mean / (np.sqrt(square) + 1e-8)

    def _layers(self, rows: Image) -> list[Image]:
        layers = [rows]
        for weights, biases in zip(self._weights, self._biases, strict=True):
            layer = layers[-1] @ weights
            layer += biases
            layers.append(layer if weights is self._weights[-1] else np.maximum(layer, 0, out=layer))
        return layers
