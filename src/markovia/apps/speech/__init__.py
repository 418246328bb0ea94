"""Recognising spoken words, and aligning transcripts. See `docs/speech.md`."""

from markovia.apps.speech.corpus import find_recordings, read_corpus
from markovia.apps.speech.grammar import Grammar
from markovia.apps.speech.model import Recognizer
from markovia.apps.speech.results import Evaluation, TimedWord, Transcript
from markovia.apps.speech.training import train

__all__ = [
    "Evaluation",
    "Grammar",
    "Recognizer",
    "TimedWord",
    "Transcript",
    "find_recordings",
    "read_corpus",
    "train",
]
