"""Label propagation: python -m benchmarks.video [real | synthetic | reversed | seeds | speed | picture]"""

import os
import sys
import tarfile
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import PIL.Image
from scipy.stats import rankdata

from benchmarks.video_clips import SCENES, clip
from markovia.apps import video
from markovia.apps.video import appearance, motion, overlay, planes, sweep

REAL = {"CamVid": "camvid_0016E5", "car-shadow": "davis_car-shadow"}
UNLABELLED = 11  # in CamVid
UNSEEN = 100  # a seed for the synthetic clips that played no part in choosing the defaults


def unpack(name, data, folder):
    with tarfile.open(Path(data, "video", f"{REAL[name]}.tar.gz")) as archive:
        archive.extractall(folder, filter="data")
    return Path(folder, REAL[name])


def real_clip(name, data):
    with tempfile.TemporaryDirectory() as folder:
        root = unpack(name, data, folder)
        masks = [np.asarray(PIL.Image.open(file)) for file in sorted((root / "masks").iterdir())]
        return np.array(list(video.Clip(root / "frames"))), np.array(masks)


def accuracy(found, truth):
    return np.mean([(a == b)[b != UNLABELLED].mean() for a, b in zip(found, truth, strict=True)])


def overlap(found, truth):
    """Intersection over union, averaged over frames and over the labels other than 0."""
    pairs = [(a == k, b == k) for a, b in zip(found, truth, strict=True) for k in np.unique(b[b > 0])]
    return np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs])


def propagated(frames, masks, **options):
    """Masks and confidences."""
    return map(np.array, zip(*video.propagate(frames, masks, **options), strict=True))


def warped(frames, mask):
    """The first mask, carried along the optical flow."""
    masks = [mask]
    for pair in pairwise(frames):
        origins = np.rint(planes.grid(*mask.shape) + motion.flows(*pair)[0])
        masks.append(planes.sampled(masks[-1], origins))
    return np.array(masks)


def emissions_alone(frames, mask):
    """The appearance model's best label at each pixel, with nothing carried through time."""
    values = np.unique(mask)
    model = appearance.Appearance(planes.colours(frames[0]), np.float32(mask == values[:, None, None]), 0)
    rows = (appearance.features(planes.colours(frame)) for frame in frames)
    return values[[model.probabilities(each).argmax(axis=0) for each in rows]]


def filter_stages(frames, mask):
    """From the second frame: the emissions as they follow the filter, and the filter without smoothing."""
    values = np.unique(mask)
    steps = sweep.sweep(frames[0], np.float32(mask == values[:, None, None]), frames, 0)
    return values[np.array([(s.looks.argmax(axis=0), s.beliefs.argmax(axis=0)) for s in steps])].swapaxes(
        0, 1
    )


def error_ranking(confidence, wrong):
    """The chance that a wrong pixel is less confident than a right one: the area under the ROC curve."""
    ranks, n = rankdata(-confidence.ravel()[::7]), wrong.ravel()[::7].sum()
    return (ranks[wrong.ravel()[::7]].mean() - (n + 1) / 2) / (len(ranks) - n)


def report(name, frames, truth):
    """Scores leave out the frames whose masks were given."""
    score = accuracy if name == "CamVid" else overlap
    found, confidence = propagated(frames, truth[0])
    both, _ = propagated(frames, {0: truth[0], -1: truth[-1]})
    following, filtered = filter_stages(frames, truth[0])
    labelled = truth[1:] != UNLABELLED
    confidence, wrong = confidence[1:][labelled], (found != truth)[1:][labelled]
    figures = {
        "copy": score(truth[[0] * (len(truth) - 1)], truth[1:]),
        "warp": score(warped(frames, truth[0])[1:], truth[1:]),
        "emissions": score(emissions_alone(frames, truth[0])[1:], truth[1:]),
        "following": score(following, truth[1:]),
        "filter": score(filtered, truth[1:]),
        "markovia": score(found[1:], truth[1:]),
        "with last": score(both[1:-1], truth[1:-1]),
        "AUC": error_ranking(confidence, wrong),
        "wrong under 0.8": wrong[confidence < 0.8].mean(),
        "wrong over": wrong[confidence >= 0.8].mean(),
    }
    print(f"{name}:", ", ".join(f"{key} {value:.3f}" for key, value in figures.items()), flush=True)


def reversed_clips():
    """Each real clip played backwards from its last mask, which was not tried while choosing the defaults."""
    for name, score in zip(REAL, (accuracy, overlap), strict=True):
        frames, truth = (array[::-1] for array in real_clip(name, os.environ["MARKOVIA_DATA"]))
        found, _ = propagated(frames, truth[0])
        copied = score(truth[[0] * (len(truth) - 1)], truth[1:])
        print(f"{name} reversed: copy {copied:.3f}, markovia {score(found[1:], truth[1:]):.3f}", flush=True)


def seeds():
    """How much the real clips' scores owe to the random numbers."""
    for name, score in zip(REAL, (accuracy, overlap), strict=True):
        frames, truth = real_clip(name, os.environ["MARKOVIA_DATA"])
        runs = (next(propagated(frames, truth[0], seed=seed)) for seed in range(3))
        print(f"{name}, seeds 0 to 2:", *(f"{score(found[1:], truth[1:]):.3f}" for found in runs), flush=True)


def speed():
    """From files to files, with training, once the engine is loaded."""
    frames, truth = clip("animal", 3)
    list(video.propagate(frames, truth[0]))
    for name in REAL:
        with tempfile.TemporaryDirectory() as folder:
            root = unpack(name, os.environ["MARKOVIA_DATA"], folder)
            began = time.perf_counter()
            summary = video.label_files(root / "frames", min((root / "masks").iterdir()), root / "out")
            print(f"{name}: {len(summary.confidence) / (time.perf_counter() - began):.1f} frames/s")


def picture():
    frames, truth = clip("animal", seed=UNSEEN)
    found, confidence = propagated(frames, truth[0])
    shown = [0, 13, 26, 39]
    top = np.hstack([overlay.painted(frames[t], found[t], np.arange(2)) for t in shown])
    bottom = np.dstack([np.uint8(255 * np.hstack(confidence[shown]))] * 3)
    PIL.Image.fromarray(np.vstack([top, bottom])).quantize(64).save("docs/images/video.png", optimize=True)


def real():
    for name in REAL:
        report(name, *real_clip(name, os.environ["MARKOVIA_DATA"]))


def synthetic():
    for scene in SCENES:
        report(scene, *clip(scene, seed=UNSEEN))


if __name__ == "__main__":
    parts = {
        "real": real,
        "synthetic": synthetic,
        "reversed": reversed_clips,
        "seeds": seeds,
        "speed": speed,
        "picture": picture,
    }
    for part in sys.argv[1:] or ["real", "synthetic", "reversed", "seeds", "speed"]:
        parts[part]()
