"""The tagger beside NLTK's TnT and CRFsuite: python -m benchmarks.tagging [TAGGER ...] [--split dev]"""

import argparse
import os
import statistics
import tempfile
import time
from itertools import chain
from pathlib import Path

import numpy as np

from markovia.apps import tagging

TREEBANKS = ("en_ewt", "fr_sequoia")


def markovia(words, tags):
    tagger = tagging.train(words, tags)
    tagger.tag(words[:1])  # builds the tables, which counts as training
    return tagger.tag


def tnt(words, tags):
    from nltk.tag.tnt import TnT

    pairs = [list(zip(*own, strict=True)) for own in zip(words, tags, strict=True)]
    tagger = TnT(C=True)
    tagger.train(pairs)
    return lambda sentences: [[tag for _, tag in tagger.tag(own)] for own in sentences]


def crf_features(words):
    lower = ["<s>", "<s>", *map(str.lower, words), "</s>", "</s>"]
    for at, word in enumerate(words):
        own = lower[at + 2]
        yield [
            f"shape={word.istitle()}{word.isupper()}{any(map(str.isdigit, word))}{'-' in word}",
            *(f"word{offset}={lower[at + 2 + offset]}" for offset in range(-2, 3)),
            *(f"suffix{size}={own[-size:]}" for size in range(1, 5)),
            *(f"prefix{size}={own[:size]}" for size in range(1, 4)),
        ]


def crfsuite(words, tags):
    import pycrfsuite

    trainer = pycrfsuite.Trainer(verbose=False, params={"c1": 0.1, "c2": 0.01, "max_iterations": 100})
    for own, truth in zip(words, tags, strict=True):
        trainer.append(list(crf_features(own)), truth)
    tagger = pycrfsuite.Tagger()
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(f"{folder}/model")
        tagger.open(f"{folder}/model")
    return lambda sentences: [tagger.tag(list(crf_features(own))) for own in sentences]


TAGGERS = {"markovia": markovia, "tnt": tnt, "crfsuite": crfsuite}


def timed(call, *arguments):
    """The result, and the median time of as many calls as fit in a second."""
    times = []
    while sum(times) < 1:
        began = time.perf_counter()
        result = call(*arguments)
        times.append(time.perf_counter() - began)
    return result, statistics.median(times)


def details(train, test):
    """Markovia's other calls."""
    tagger, n_words = tagging.train(train), sum(map(len, test.sentences))
    print(f"  calibration error {tagging.evaluate(tagger, test).calibration_error:.2%}")
    calls = {
        "with confidences": tagger.apply,
        "the 5 best": lambda sentences: tagger.best(sentences, 5),
        "a sentence a call": lambda sentences: [tagger.tag([own]) for own in sentences],
    }
    for name, call in calls.items():
        print(f"  {name}: {n_words / timed(call, test.sentences)[1]:,.0f} words/s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("taggers", nargs="*", default=list(TAGGERS), help=", ".join(TAGGERS))
    parser.add_argument("--split", default="test", choices=["dev", "test"])
    parser.add_argument("--details", action="store_true", help="also time Markovia's other calls")
    options = parser.parse_args()
    folder = Path(os.environ["MARKOVIA_DATA"], "tagging")
    markovia([["a", "b"]], [["A", "B"]])([["a"], ["c"]])  # loads the compiled code
    for treebank in TREEBANKS:
        train, test = (
            tagging.read(folder / f"{treebank}-ud-{p}.conllu.gz") for p in ("train", options.split)
        )
        seen = set(chain(*train.sentences))
        unknown = np.array([word not in seen for word in chain(*test.sentences)])
        for name in options.taggers:
            tag, training = timed(TAGGERS[name], train.sentences, train.tags)
            given, seconds = timed(tag, test.sentences)
            right = np.array(list(chain(*given))) == np.array(list(chain(*test.tags)))
            print(
                f"{treebank:11}{name:9} all {right.mean():.2%}, known {right[~unknown].mean():.2%}, "
                f"unknown {right[unknown].mean():.2%}; trains in {training:.2f} s; "
                f"{len(right) / seconds:,.0f} words/s",
                flush=True,
            )
        if options.details:
            details(train, test)


if __name__ == "__main__":
    main()
