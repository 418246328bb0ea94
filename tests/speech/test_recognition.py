import itertools
import pickle

import numpy as np
import pytest
import soundfile

import markovia as mk
from markovia.apps import speech
from markovia.apps.speech import audio, results
from tests.speech.voices import WORDS, say

SENTENCE = "eua aio aio iau oei"


def heard(model, samples, rate=8000, **options):
    (transcript,) = model.recognize((samples, rate), **options)
    assert transcript.problem is None
    return transcript


@pytest.mark.parametrize("text", [*WORDS, SENTENCE])
def test_one_decoder_takes_single_words_and_strings(model, rng, text):
    assert heard(model, say(text, rng)[0]).text == text


@pytest.mark.parametrize(("pause", "noise"), [(0, 0.003), (0.2, 0.003), (3, 0), (3, 0.01)])
def test_times_hold_across_pauses(model, rng, pause, noise):
    samples, times = say(SENTENCE, rng, pause=pause, noise=noise)
    for transcript in (heard(model, samples), *model.align((samples, 8000), SENTENCE)):
        assert transcript.text == SENTENCE
        np.testing.assert_allclose([timed[1:] for timed in transcript.times], times, atol=0.045)


def test_gain_offset_and_layout_change_nothing(model, rng):
    samples = say(SENTENCE, rng, pause=0.1)[0]
    for altered in (
        samples * 1e-6,
        samples * 3e4 + 500,
        np.c_[samples, -samples],
        np.array([samples, samples]),
    ):
        assert heard(model, altered) == heard(model, samples)


@pytest.mark.parametrize(
    ("name", "rate", "channels"),
    [
        ("a.wav", 44100, 2),
        ("a.flac", 16000, 1),
        ("a.ogg", 22050, 1),
        ("a.mp3", 48000, 2),
        ("a.aiff", 11025, 6),
    ],
)
def test_formats(model, rng, tmp_path, name, rate, channels):
    soundfile.write(tmp_path / name, np.tile(say("oei eua", rng, rate, 0.3)[0][:, None], channels), rate)
    assert [transcript.text for transcript in model.recognize(tmp_path)] == ["oei eua"]


def test_a_phone_memo(model, rng, tmp_path):
    import av

    frame = av.AudioFrame.from_ndarray(np.float32([say("oei eua", rng, 44100, 0.3)[0]]), "fltp", "mono")
    frame.rate = 44100
    with av.open(str(tmp_path / "a.m4a"), "w") as container:
        stream = container.add_stream("aac", 44100, layout="mono")
        container.mux(stream.encode(frame) + stream.encode(None))
    (tmp_path / "b.m4a").write_bytes((tmp_path / "a.m4a").read_bytes()[:2000])
    whole, cut = model.recognize(tmp_path)
    assert whole.text == "oei eua"
    assert "damaged" in cut.problem


def test_bad_audio_is_named_and_the_rest_go_on(model, rng, tmp_path):
    good = say("aio", rng)[0]
    for name, samples in {
        "good": good,
        "no samples": good[:0],
        "too short": good[:100],
        "silent": good * 0,
        "steady noise": rng.normal(0, 0.1, 24000),
        "not finite": good * np.nan,
    }.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, 8000, "FLOAT")
    (tmp_path / "empty.wav").touch()
    (tmp_path / "not audio.wav").write_text("RIFF and then nothing of the kind")
    (tmp_path / "cut short.wav").write_bytes((tmp_path / "good.wav").read_bytes()[:5000])
    found = {
        t.name.removeprefix(f"{tmp_path}/")[:-4]: t
        for t in model.recognize([tmp_path, tmp_path / "No such.wav"])
    }
    assert found.pop("good").text == "aio"
    assert len(found) == 9
    for cause, transcript in found.items():
        assert cause in transcript.problem
        assert not transcript.words


def test_too_many_samples_are_refused(model, folder, monkeypatch):
    monkeypatch.setattr(audio, "MOST_SAMPLES", 1000)
    assert "cut it into parts" in model.recognize(folder / "aio/0.wav")[0].problem


def test_one_word_is_one_word(model, rng):
    assert len(heard(model, say("aio eua", rng)[0], one_word=True).words) == 1


def test_alignment_names_what_it_cannot_do(model, rng):
    clip = say("aio", rng)[0], 8000
    unknown, crowded, fine = model.align([clip] * 3, ["aio what", SENTENCE * 1 + " aio" * 9, "AIO."])
    assert "'what'" in unknown.problem
    assert "need at least" in crowded.problem
    assert fine.words == ("aio",)


def test_words_are_learned_from_sentences_with_long_pauses(rng):
    texts = [" ".join(rng.choice(WORDS, 3)) for _ in range(16)]
    model = speech.train(
        [(say(t, rng, 16000, k % 2)[0], 16000) for k, t in enumerate(texts)], texts, rate=16000
    )
    assert heard(model, say(SENTENCE, rng, 16000)[0], 16000).text == SENTENCE


def test_phonemes_spell_a_word_that_was_never_heard(folder, rng):
    model = speech.train(folder, lexicon={word: " ".join(word) for word in (*WORDS, "uoa")})
    assert sorted(model.units) == list("aeiou")
    assert heard(model, say("aio uoa eua", rng)[0]).text == "aio uoa eua"
    wider = model.with_words({"new": ["e o u", "u i e"]})
    assert heard(wider, say("uie aio eou", rng)[0]).text == "new aio new"
    with pytest.raises(mk.ModelError, match="'zoo' has the phoneme 'z'"):
        model.with_words({"zoo": "z u"})
    with pytest.raises(mk.DataError, match="lexicon lacks: 'eua'"):
        speech.train(folder, lexicon={"aio": "a i o"})


def test_one_example_of_a_word_trains_with_a_note(rng):
    notes, clips = [], [(say(word, rng)[0], 8000) for word in WORDS]
    model = speech.train([*clips, (np.zeros(8000), 8000)], [*WORDS, "lost"], on_note=notes.append)
    assert model.words == WORDS
    assert heard(model, say("oei", rng)[0]).text == "oei"
    for part, note in zip(["recording 4: this is silent", "'lost'", "under 3 examples"], notes, strict=True):
        assert part in note


def test_saving_and_training_again_give_the_same_model(model, folder, tmp_path):
    model.save(tmp_path / "model.json")
    assert (
        mk.load(tmp_path / "model.json") == model == pickle.loads(pickle.dumps(model)) == speech.train(folder)
    )


@pytest.mark.parametrize(
    "change", [{"rate": 44101}, {"units": {"aio": 3}}, {"lexicon": {"aio": []}}, {"moves": [[1, 0, 0]]}]
)
def test_a_broken_model_is_refused(model, change):
    with pytest.raises(mk.ModelError):
        model.replace(**change)


def test_evaluation_counts_each_kind_of_error(model, rng):
    clips = [(say(text, rng)[0], 8000) for text in ("aio eua", "oei", "iau aio", "eua")]
    found = model.evaluate([*clips, (np.zeros(800), 8000)], ["aio oei", "oei iau", "iau", "Eua", "aio"])
    assert (found.substitutions, found.deletions, found.insertions) == (1, 2, 1)
    assert (found.word_error_rate, found.accuracy) == (4 / 7, 1 / 5)
    assert (("oei", "eua"), 1) in found.mistakes


def test_edits_are_the_fewest():
    def distance(a, b):
        if not a or not b:
            return len(a + b)
        return min(distance(a[1:], b[1:]) + (a[0] != b[0]), 1 + distance(a[1:], b), 1 + distance(a, b[1:]))

    texts = [text for n in range(5) for text in itertools.product("ab", repeat=n)]
    for said, other in itertools.product(texts, texts):
        assert len(results.edits(said, other)) == distance(said, other)
