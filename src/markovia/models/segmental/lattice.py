"""Exact inference over candidate boundaries and segments that the caller has scored."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovia.data.parameters import Array, Seed, generator
from markovia.engine.segments import best, plan, sums, wide
from markovia.errors import ModelError
from markovia.models.segmental.tracks import (
    Barriers,
    Sites,
    Track,
    columns,
    keys,
    log_scores,
    packed,
    positions_of,
    whole_numbers,
)


class Route(NamedTuple):
    """The sites of one path for each sequence, in order and joined end to end.

    Between sites k and k + 1 of a sequence lies a segment on the track `opens[k]`, from `stop[k]` up to
    `start[k + 1]`. A sequence with no possible path has no sites.
    """

    sites: NDArray[np.int64]  # their numbers, counting through the blocks as they were given
    closes: NDArray[np.int32]
    opens: NDArray[np.int32]
    start: NDArray[np.int64]
    stop: NDArray[np.int64]
    sequence: NDArray[np.int64]


class Lattice:
    """Sites, of which a path takes some, and the tracks on which the segments between them lie.

    A path's log-score is the sum of its sites' scores and its segments' length scores. To score a segment's
    content, take prefix sums: add the sum to each site that closes the track, and subtract it from each that
    opens it. Along a path the sites' stops never fall. Where they are equal, wide sites come before
    boundaries, and otherwise sites keep the order in which they were given.

    Time follows the number of sites, times the openings within reach of a track's table of lengths.
    """

    EDGE = plan.EDGE

    def __init__(
        self, tracks: Sequence[Track], sites: Sequence[Sites], *, barriers: Sequence[Barriers] = ()
    ) -> None:
        self._tracks, last = packed(tracks), len(tracks) - 1
        for name, blocks, kind in (("sites", sites, Sites), ("barriers", barriers, Barriers)):
            if not all(isinstance(block, kind) for block in blocks):
                raise ModelError(f"{name} must be a list of {kind.__name__}")
        filled = [block._replace(stop=block.start) if block.stop is None else block for block in sites]
        closes, opens, start, stop, score, sequence = columns("Sites", filled, len(Sites._fields))
        starts, stops = keys("start", start, sequence), keys("stop", stop, sequence)
        if (backwards := stops < starts).any():
            raise ModelError(f"site {backwards.argmax()} stops before it starts")
        self.n_sequences = int(sequence.max(initial=0)) + 1
        self._order = order = np.argsort(2 * stops + (starts == stops), kind="stable")
        self._sites = plan.Sites(
            starts[order],
            stops[order],
            whole_numbers("closes", closes, self.EDGE, last).astype(np.int32)[order],
            whole_numbers("opens", opens, self.EDGE, last).astype(np.int32)[order],
            log_scores("score", score)[order],
        )
        track, start, stop, sequence = columns("Barriers", barriers, len(Barriers._fields))
        walls = plan.walls_of(
            len(tracks),
            whole_numbers("a barrier's track", track, 0, last).astype(np.int64),
            keys("a barrier's start", start, sequence),
            keys("a barrier's stop", stop, sequence),
        )
        self._parts = self._tracks, self._sites, plan.link(self._tracks, self._sites, walls, self.n_sequences)

    def __len__(self) -> int:
        return len(self._order)

    def __repr__(self) -> str:
        return (
            f"<Lattice: {len(self)} sites, {len(self._tracks.decay)} tracks, {self.n_sequences} sequence(s)>"
        )

    def log_totals(self) -> Array:
        """For each sequence, the log of the summed weights of all its paths; -inf if it has none."""
        return wide.to_logs(self._forward.slots[: 2 * self.n_sequences])

    def best(self) -> Route:
        """The path with the highest score."""
        return self._route(self._best[0])

    def best_scores(self) -> Array:
        """The log-score of each sequence's best path."""
        return self._best[1].copy()

    def sample(self, *, seed: Seed = None) -> Route:
        """A path drawn in proportion to its weight."""
        ends = np.searchsorted(self._sites.stops, np.arange(1, self.n_sequences + 1) << plan.SEQUENCE_SHIFT)
        return self._route(sums.draw(*self._parts, self._forward, ends, generator(seed)))

    def site_probs(self) -> Array:
        """The probability that the path has each site, which is the log-total's slope in its score."""
        probs = np.empty(len(self))
        probs[self._order] = np.minimum(self._backward.sites, 1.0)
        return probs

    def segment_probs(
        self, track: ArrayLike, start: ArrayLike, stop: ArrayLike, sequence: ArrayLike = 0
    ) -> Array:
        """The probability that the path has each of these segments, whichever sites bound it."""
        tracks, start, stop, sequence = columns("segment_probs", [(track, start, stop, sequence)], 4)
        starts, stops, sites = keys("start", start, sequence), keys("stop", stop, sequence), self._sites
        closing = np.flatnonzero(self._backward.sites > 0)
        closing = closing[np.argsort(sites.starts[closing], kind="stable")]
        low, high = (np.searchsorted(sites.starts[closing], stops, side) for side in ("left", "right"))
        asked = np.repeat(np.arange(len(stops)), high - low)
        closing = closing[np.arange(len(asked)) + (high - np.cumsum(high - low))[asked]]
        matching = sites.closes[closing] == self._track_numbers(tracks)[asked]
        asked, closing = asked[matching], closing[matching]
        given = sums.opened_at(*self._parts, self._forward, closing, starts[asked])
        return np.minimum(np.bincount(asked, given * self._backward.sites[closing], len(stops)), 1.0)

    def coverage(self, tracks: ArrayLike, length: int, sequence: int = 0) -> Array:
        """For the positions 0 to `length` - 1, the probability of lying in a segment on any of these tracks.

        It is a running sum of openings less closings, so its error is absolute: about 1e-13.
        """
        sites, probs, changes = self._sites, self._backward.sites, np.zeros(length + 1)
        tracks = self._track_numbers(np.atleast_1d(tracks))
        if (self._tracks.shortest[tracks] < 0).any():
            raise ModelError("a track with negative lengths covers no definite positions")
        for own, at, sign in ((sites.opens, sites.stops, 1), (sites.closes, sites.starts, -1)):
            chosen = np.isin(own, tracks) & (at >> plan.SEQUENCE_SHIFT == sequence)
            changes += sign * np.bincount(positions_of(at[chosen]).clip(0, length), probs[chosen], length + 1)
        return np.cumsum(changes[:-1]).clip(0, 1)

    def length_counts(self, track: int) -> tuple[Array, float]:
        """The expected number of segments of each length in a track's table, and the steps taken in its tail.

        Segments in the tail count at the table's last length. These are the log-total's slopes in
        `log_lengths` and `decay`.
        """
        self._track_numbers(np.array([track]))
        first, last = self._tracks.origin[track] + (self._tracks.shortest[track], self._tracks.longest[track])
        return self._backward.counts[first : last + 1].copy(), float(self._backward.excess[track])

    def _track_numbers(self, tracks: NDArray[np.int64]) -> NDArray[np.int64]:
        return whole_numbers("track", tracks, 0, len(self._tracks.decay) - 1)

    @cached_property
    def _best(self) -> tuple[NDArray[np.int32], Array]:
        return best.best_paths(*self._parts, self.n_sequences)

    @cached_property
    def _forward(self) -> sums.Forward:
        return sums.sum_forward(*self._parts)

    @cached_property
    def _backward(self) -> sums.Backward:
        return sums.sum_backward(*self._parts, self._forward, self.n_sequences)

    def _route(self, path: NDArray[np.int32]) -> Route:
        starts, stops = self._sites.starts[path], self._sites.stops[path]
        closes, opens = self._sites.closes[path], self._sites.opens[path]
        sequence = stops >> plan.SEQUENCE_SHIFT
        return Route(self._order[path], closes, opens, positions_of(starts), positions_of(stops), sequence)
