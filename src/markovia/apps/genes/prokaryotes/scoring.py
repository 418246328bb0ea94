"""From candidates to a lattice of those that have a chance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.apps.genes.prokaryotes.content import Content
from markovia.apps.genes.prokaryotes.frames import Candidates, Indices, Strands
from markovia.apps.genes.prokaryotes.layout import TANDEM_OVERLAP, Arrangements, Layout
from markovia.apps.genes.prokaryotes.signals import Signals
from markovia.data.parameters import Array

_FOLLOWING = 20  # a start this near the end of a likely gene on its strand follows that gene
_BENEFIT = 0.3  # of the doubt, in log-odds: discounted evidence would otherwise lose short genes
_LIKELY = 5.0  # log-odds


class Cut(NamedTuple):
    """Keeps the candidates that score over `least`, and within `behind` of the best with their stop."""

    least: float
    behind: float

    def kept(self, found: Candidates, scores: Array) -> Indices:
        firsts, frames = found.frames()
        best = np.maximum.reduceat(scores, firsts)[frames]
        return np.flatnonzero((scores > self.least) & (scores >= best - self.behind))


# A gap costs 3 to 9, so a candidate that scores under 0 has almost no chance. Signals seldom add over 7.
BEFORE_SIGNALS = Cut(-7, 16)
FINAL = Cut(0, 9)


class Scored(NamedTuple):
    found: Candidates
    scores: Array
    odds: Array  # the part of the score that is content's
    classes: Array
    follows: NDArray[np.bool_]

    def cut(self, cut: Cut) -> "Scored":
        kept = cut.kept(self.found, self.scores)
        scores, odds, classes = self.scores[kept], self.odds[kept], self.classes[kept]
        return Scored(self.found.take(kept), scores, odds, classes, self.follows[kept])


class Parameters(NamedTuple):
    content: Content
    layout: Layout
    signals: Signals | None

    def without_signals(self, strands: Strands, found: Candidates) -> Scored:
        odds, classes = self.content.score(strands, found)
        return Scored(
            found, odds + self.layout.score(found) + _BENEFIT, odds, classes, np.zeros(len(odds), bool)
        )

    def with_signals(self, strands: Strands, plain: Scored) -> Scored:
        if self.signals is None:
            return plain
        found = plain.found
        ends = np.unique(np.append(found.stops[(plain.scores > _LIKELY) & found.has_stop], -_FOLLOWING))
        nearest = ends[np.searchsorted(ends, np.minimum(found.starts + TANDEM_OVERLAP + 1, found.stops)) - 1]
        follows = found.starts - nearest < _FOLLOWING
        gains = self.signals.score(strands, found, follows, self.content)
        return plain._replace(scores=plain.scores + gains, follows=follows)

    def arrange(self, strands: Strands, scored: Scored, origin: int = 0) -> Arrangements:
        return Arrangements(strands, scored.found, scored.scores, self.layout.tracks(self.content), origin)
