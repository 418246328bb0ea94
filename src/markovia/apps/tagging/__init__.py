"""Part-of-speech tagging with a second-order HMM. See `docs/tagging.md`."""

from markovia.apps.tagging.corpus import Corpus
from markovia.apps.tagging.evaluation import Evaluation, evaluate
from markovia.apps.tagging.reading import read
from markovia.apps.tagging.tagger import Tagged, Tagger, Tagging
from markovia.apps.tagging.training import train

__all__ = ["Corpus", "Evaluation", "Tagged", "Tagger", "Tagging", "evaluate", "read", "train"]
