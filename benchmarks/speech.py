"""Spoken digits: python -m benchmarks.speech [words] [speakers] [phonemes] [speed] [hmmlearn]

Takes 5 to 24 train, and takes 0 to 4 test. With no argument, every part runs.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from markovia.apps import speech
from markovia.apps.speech import audio, features

RATE = 8000
LEXICON = {
    "zero": ["Z IH R OW", "Z IY R OW"],
    "one": "W AH N",
    "two": "T UW",
    "three": "TH R IY",
    "four": "F AO R",
    "five": "F AY V",
    "six": "S IH K S",
    "seven": "S EH V AH N",
    "eight": "EY T",
    "nine": "N AY N",
}
N_STRINGS = 300


class Clip(NamedTuple):
    word: str
    speaker: str
    take: int
    samples: np.ndarray


def read_clips(data_dir):
    clips = []
    with tarfile.open(Path(data_dir, "speech/fsdd_00-24.tar.gz")) as archive:
        for member in archive:
            if member.name.endswith(".wav"):
                digit, speaker, take = Path(member.name).stem.split("_")
                samples = soundfile.read(archive.extractfile(member), dtype="float32")[0]
                clips.append(Clip(list(LEXICON)[int(digit)], speaker, int(take), samples))
    return sorted(clips, key=lambda clip: clip[:3])


def corpus(clips, alter=lambda samples: (samples, RATE)):
    return [alter(clip.samples) for clip in clips], [clip.word for clip in clips]


def strings(clips, one_speaker, count=N_STRINGS):
    """Recordings of 3 to 7 clips end to end, their transcripts, and the times of their joins."""
    rng, joined = np.random.default_rng(0), []
    for _ in range(count):
        speaker = clips[rng.integers(len(clips))].speaker
        pool = [clip for clip in clips if clip.speaker == speaker or not one_speaker]
        joined.append([pool[k] for k in rng.choice(len(pool), rng.integers(3, 8), replace=False)])
    return (
        [(np.concatenate([clip.samples for clip in string]), RATE) for string in joined],
        [[clip.word for clip in string] for string in joined],
        [np.cumsum([len(clip.samples) for clip in string[:-1]]) / RATE for string in joined],
    )


def boundary_errors(aligned, joins):
    """Each join's distance from the gap between its two words, and from that gap's middle, in ms."""
    gaps = np.array([(a.end, b.start) for t in aligned for a, b in zip(t.times, t.times[1:], strict=False)])
    joins = np.concatenate(joins)
    return 1000 * np.abs(joins - joins.clip(*gaps.T)), 1000 * np.abs(joins - gaps.mean(axis=1))


def report(title, model, test):
    print(f"{title}, single words: {model.evaluate(*corpus(test)).accuracy:.2%}")
    print(f"  told that each is one word: {model.evaluate(*corpus(test), one_word=True).accuracy:.2%}")
    for name, one_speaker in (("one speaker", True), ("mixed speakers", False)):
        recordings, said, joins = strings(test, one_speaker)
        found = model.evaluate(recordings, said)
        outside, middle = boundary_errors(model.align(recordings, said), joins)
        print(
            f"  strings, {name}: {found.word_error_rate:.2%} of {found.n_words} words wrong; joins lie "
            f"{outside.mean():.1f} ms from the gap ({np.mean(outside <= 20):.1%} within 20 ms), and "
            f"a median of {np.median(middle):.0f} ms (mean {middle.mean():.0f}) from its middle"
        )


def words(train, test):
    model, rng = speech.train(*corpus(train)), np.random.default_rng(0)
    report("Word models", model, test)

    def in_noise(samples):
        padded = np.pad(samples, 2 * RATE)
        return padded + rng.normal(0, samples.std() / 10, len(padded)), RATE

    for name, alter in {
        "at 44.1 kHz": lambda samples: (soxr.resample(samples, RATE, 44100), 44100),
        "between 2 s of zeros": lambda samples: (np.pad(samples, 2 * RATE), RATE),
        "between 2 s pauses, in white noise at 20 dB": in_noise,
    }.items():
        print(f"  {name}: {model.evaluate(*corpus(test, alter)).accuracy:.2%}")
    few = speech.train(*corpus([clip for clip in train if clip.take == 5]))
    print(f"  trained on one take: {few.evaluate(*corpus(test)).accuracy:.2%}")


def speakers(train, test):
    scores = []
    for speaker in sorted({clip.speaker for clip in test}):
        model = speech.train(*corpus([clip for clip in train if clip.speaker != speaker]))
        unseen = corpus([clip for clip in test if clip.speaker == speaker])
        scores.append([model.evaluate(*unseen, one_word=told).accuracy for told in (False, True)])
        print("Without {}: {:.0%}; told that each is one word, {:.0%}".format(speaker, *scores[-1]))
    print("A speaker left out, on average: {:.2%} and {:.2%}".format(*np.mean(scores, axis=0)))


def phonemes(train, test):
    report("Phoneme models", speech.train(*corpus(train), lexicon=LEXICON), test)
    model = speech.train(*corpus([clip for clip in train if clip.word != "nine"]), lexicon=LEXICON)
    nines = model.evaluate(*corpus([clip for clip in test if clip.word == "nine"]))
    print(f'  "nine", never heard: {nines.accuracy:.2%}; all: {model.evaluate(*corpus(test)).accuracy:.2%}')


def timed(action):
    began = time.perf_counter()
    result = action()
    return result, time.perf_counter() - began


def speed(train, test):
    with tempfile.TemporaryDirectory() as folder:
        for clip in train:
            Path(folder, clip.word).mkdir(exist_ok=True)
            soundfile.write(Path(folder, clip.word, f"{clip.speaker}_{clip.take}.wav"), clip.samples, RATE)
        command = [sys.executable, "-m", "markovia", "speech", "train", folder, "-o", f"{folder}/model.json"]
        speech.train(*corpus(train[::10])).recognize(corpus(test)[0])  # compiles, on a first run
        whole = timed(lambda: subprocess.run(command, check=True))[1]
        model, seconds = timed(lambda: speech.train(folder))
    print(f"Training from files: {seconds:.2f} s; the whole command: {whole:.2f} s")
    sound = np.concatenate([clip.samples for clip in test])
    for name, recordings in (("the test clips", corpus(test)[0]), ("them as one recording", (sound, RATE))):
        seconds = timed(lambda recordings=recordings: model.recognize(recordings))[1]
        print(f"Recognising {name}: {seconds:.2f} s, {len(sound) / RATE / seconds:,.0f} times real time")


def hmmlearn(train, test):
    """A left-to-right GMMHMM for each word: 8 states of 4 Gaussians, ten steps, the same features."""
    from hmmlearn.hmm import GMMHMM

    def mfccs(clip):
        return features.cepstra(audio.listen((clip.samples, RATE), RATE)[0])

    def fitted(word):
        parts = [mfccs(clip) for clip in train if clip.word == word]
        x, rng = np.vstack(parts), np.random.default_rng(0)
        states = np.concatenate([np.arange(len(part)) * 8 // len(part) for part in parts])
        model = GMMHMM(8, 4, n_iter=10, init_params="", params="tmcw", random_state=0)
        model.startprob_, model.weights_ = np.eye(8)[0], np.full((8, 4), 0.25)
        model.transmat_ = np.diag([0.5] * 7 + [1]) + 0.5 * np.eye(8, k=1)
        model.covars_ = np.array([np.tile(x[states == s].var(axis=0), (4, 1)) for s in range(8)])
        centres = np.array([x[states == s].mean(axis=0) for s in range(8)])
        model.means_ = centres[:, None] + 0.2 * rng.normal(0, np.sqrt(model.covars_))
        return model.fit(x, [len(part) for part in parts])

    models, training = timed(lambda: [fitted(word) for word in LEXICON])
    scores, scoring = timed(lambda: [[model.score(x) for model in models] for x in map(mfccs, test)])
    right = np.array(list(LEXICON))[np.argmax(scores, axis=1)] == corpus(test)[1]
    print(f"hmmlearn, one word: {right.mean():.2%}; training {training:.1f} s, recognising {scoring:.2f} s")


def main():
    clips = read_clips(os.environ["MARKOVIA_DATA"])
    train, test = [clip for clip in clips if clip.take >= 5], [clip for clip in clips if clip.take < 5]
    parts = {part.__name__: part for part in (words, speakers, phonemes, speed, hmmlearn)}
    for name in sys.argv[1:] or parts:
        parts[name](train, test)


if __name__ == "__main__":
    main()
