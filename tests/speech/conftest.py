import numpy as np
import pytest
import soundfile

from markovia.apps import speech
from tests.speech.voices import WORDS, say


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Eight recordings of each word, in a subfolder for each."""
    folder, rng = tmp_path_factory.mktemp("recordings"), np.random.default_rng(0)
    for word in WORDS:
        (folder / word).mkdir()
        for take in range(8):
            soundfile.write(folder / word / f"{take}.wav", say(word, rng, pause=0.05 * (take % 2))[0], 8000)
    return folder


@pytest.fixture(scope="session")
def model(folder):
    return speech.train(folder)
