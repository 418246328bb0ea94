import numpy as np
import pytest

from markovia.apps import tagging

STEMS = ["walk", "jump", "kick", "lift", "mark", "paint", "hunt", "call", "push", "load", "farm", "cook"]


def invent(count, seed):
    """A small language, in which a stem is a noun or a verb by its place."""
    rng, sentences = np.random.default_rng(seed), []

    def pick(options):
        return options[rng.integers(len(options))]

    def phrase():
        noun = [(pick(STEMS) + pick(["", "er"]), "NOUN")]
        described = [(pick(["the", "a"]), "DET"), (pick(STEMS) + "ful", "ADJ"), *noun]
        return pick([[(pick(STEMS).title() + "son", "PROPN")], [("the", "DET"), *noun], described])

    for _ in range(count):
        verb = pick([[("will", "AUX"), (pick(STEMS), "VERB")], [(pick(STEMS) + "ed", "VERB")]])
        ending = pick([phrase(), [(pick(STEMS) + "ly", "ADV")], []])
        sentences.append([*phrase(), *verb, *ending, (".", "PUNCT")])
    return [[w for w, _ in own] for own in sentences], [[t for _, t in own] for own in sentences]


@pytest.fixture(scope="session")
def language():
    return invent(150, 0)


@pytest.fixture(scope="session")
def held_out():
    return invent(40, 1)


@pytest.fixture(scope="session")
def tagger(language):
    return tagging.train(*language)
