"""The sequence classifier on the archives' test splits: python -m benchmarks.classify [--rejection]"""

import os
import sys
import time
from pathlib import Path

import numpy as np

import markovia as mk

NAMES = ("BasicMotions", "JapaneseVowels", "UWaveGestureLibrary")
REJECT = 0.05


def calibration_error(confidence, right):
    """The mean gap between confidence and accuracy, over ten bins of equal width."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)


def spotting_f1(model, x, labels):
    """On the cases shuffled and joined. A hit has the right label, and over half of the joint extent."""
    order = np.random.default_rng(0).permutation(len(x))
    found = model.spot(np.vstack([x[k] for k in order]))
    stops = np.cumsum(x.lengths[order])
    starts, first, stop = stops - x.lengths[order], found[["start"]].to_numpy(), found[["end"]].to_numpy() + 1
    overlap = (np.minimum(stop, stops) - np.maximum(first, starts)) / (
        np.maximum(stop, stops) - np.minimum(first, starts)
    )
    hits = ((overlap > 0.5) & (found[["label"]].to_numpy() == labels[order])).sum()
    return 2 * hits / (len(found) + len(x))


def rejection(train, classes, test, truth):
    """The shares of strangers and members rejected, leaving out the first class and then the last."""
    names, shares = np.unique(classes), []
    for left_out in names[[0, -1]]:
        kept = np.flatnonzero(classes != left_out)
        model = mk.classify.train([train[k] for k in kept], classes[kept])
        rejected = model.apply(test, reject=REJECT)["label"].isna()
        shares.append((rejected[truth == left_out].mean(), rejected[truth != left_out].mean()))
    return np.mean(shares, axis=0)


def main():
    folder = Path(os.environ["MARKOVIA_DATA"], "gestures")
    for name in NAMES:
        (train, classes), (test, truth) = (
            mk.classify.read_ts(folder / f"{name}_{split}.ts.gz") for split in ("TRAIN", "TEST")
        )
        classes, truth = np.array(classes), np.array(truth)
        if "--rejection" in sys.argv:
            print(
                name,
                "strangers rejected {:.1%}, members {:.1%}".format(*rejection(train, classes, test, truth)),
            )
            continue
        began = time.process_time()
        model = mk.classify.train(train, classes)
        trained = time.process_time()
        found = model.apply(test)
        applied = time.process_time()
        right = (found["label"] == truth).to_numpy()
        error = calibration_error(found.filter(like="p_").max(axis=1).to_numpy(), right)
        print(
            f"{name}: accuracy {right.mean():.2%}, calibration error {error:.3f}, "
            f"spotting F1 {spotting_f1(model, test, truth):.3f}, training {trained - began:.1f} s, "
            f"{len(test) / (applied - trained):,.0f} sequences a second"
        )


if __name__ == "__main__":
    main()
