"""Classifying whole sequences, such as gestures, and spotting them in a stream. See `docs/classify.md`."""

from markovia.apps.classify.model import Classifier
from markovia.apps.classify.training import train
from markovia.apps.classify.ts_files import read_ts

__all__ = ["Classifier", "read_ts", "train"]
