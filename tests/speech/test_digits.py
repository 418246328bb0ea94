"""Real speech. These use takes 5 to 24 only, so that the benchmark's test takes stay unseen."""

from benchmarks.speech import corpus, read_clips, strings
from markovia.apps import speech


def test_digits_from_an_unseen_speaker(data_dir):
    clips = read_clips(data_dir)
    model = speech.train(*corpus([c for c in clips if c.speaker != "lucas" and 5 <= c.take < 12]))
    unseen = [c for c in clips if c.speaker == "lucas" and c.take >= 15]
    assert model.evaluate(*corpus(unseen)).accuracy >= 0.9
    familiar = [c for c in clips if c.speaker != "lucas" and c.take >= 20]
    assert model.evaluate(*strings(familiar, one_speaker=False, count=40)[:2]).word_error_rate <= 0.04
