from collections import Counter
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from scipy.special import logsumexp

import markovia as mk
from markovia.models.segmental.lattice import Lattice
from markovia.models.segmental.tracks import Barriers, Sites, Track
from markovia.models.segmental.windows import windows

EDGE = Lattice.EDGE


def random_lattice(seed, scale):
    """Two sequences with overlaps, tails, barriers, shared positions and impossible scores."""
    rng = np.random.default_rng(seed)

    def scores(n):
        return np.where(rng.random(n) < 0.1, -np.inf, rng.normal(size=n) * scale)

    tracks = [
        Track(scores(rng.integers(1, 5)), int(rng.integers(-2, 2)), rng.choice([-np.inf, -0.3 * scale, 0.1]))
        for _ in range(2)
    ]
    n = 52
    start = rng.integers(-2, 12, n)
    closes, opens = rng.choice([EDGE, 0, 1], (2, n), p=[0.16, 0.42, 0.42])
    sites = Sites(closes, opens, start, start + rng.choice([0, 0, 1, 3], n), scores(n), rng.integers(0, 2, n))
    at = rng.integers(0, 12, 5)
    return (
        tracks,
        sites,
        Barriers(rng.integers(0, 2, 5), at, at + rng.integers(1, 5, 5), rng.integers(0, 2, 5)),
    )


def length_score(track, length):
    table, at = track.log_lengths, length - track.shortest
    if at < 0:
        return -np.inf
    return table[at] if at < len(table) else table[-1] + (at - len(table) + 1) * track.decay


def all_paths(tracks, sites, barriers, sequence):
    own = np.flatnonzero(sites.sequence == sequence)
    order = sorted(own.tolist(), key=lambda k: (sites.stop[k], sites.start[k] == sites.stop[k]))

    def extend(path, score, rest):
        track = sites.opens[path[-1]]
        if score > -np.inf and track == EDGE:
            yield tuple(path), score
        elif score > -np.inf:
            for at, site in enumerate(rest):
                a, b = sites.stop[path[-1]], sites.start[site]
                held = (barriers.start >= a) & (barriers.stop <= b)
                barred = (held & (barriers.track == track) & (barriers.sequence == sequence)).any()
                if sites.closes[site] == track and not barred:
                    gain = length_score(tracks[track], b - a) + sites.score[site]
                    yield from extend([*path, site], score + gain, rest[at + 1 :])

    firsts = [(at, site) for at, site in enumerate(order) if sites.closes[site] == EDGE]
    return dict(found for at, site in firsts for found in extend([site], sites.score[site], order[at + 1 :]))


@pytest.mark.parametrize("scale", [1, 2000])
def test_agrees_with_enumeration(scale):
    longest_path = 0
    for seed in range(60):
        tracks, sites, barriers = random_lattice(seed, scale)
        lattice = Lattice(tracks, [sites], barriers=[barriers])
        site_probs, segments, route = np.zeros(len(lattice)), Counter(), lattice.best()
        for sequence in range(2):
            paths = all_paths(tracks, sites, barriers, sequence)
            total = logsumexp(list(paths.values())) if paths else -np.inf
            top = max(paths.values(), default=-np.inf)
            assert lattice.log_totals()[sequence] == pytest.approx(total, rel=1e-12, abs=1e-11)
            assert lattice.best_scores()[sequence] == pytest.approx(top)
            assert paths.get(tuple(route.sites[route.sequence == sequence]), -np.inf) == pytest.approx(top)
            for path, score in paths.items():
                longest_path = max(longest_path, len(path))
                site_probs[list(path)] += np.exp(score - total)
                for a, b in pairwise(path):
                    segments[sites.opens[a], sites.stop[a], sites.start[b], sequence] += np.exp(score - total)
        np.testing.assert_allclose(lattice.site_probs(), site_probs, rtol=1e-9, atol=1e-290)
        # A segment with no length can occur twice on a path, and so has a count, not a probability.
        asked = [(k, a, b, s) for k in (0, 1) for a in range(12) for b in range(a + 1, 13) for s in (0, 1)]
        once = [key for key in asked if tracks[key[0]].shortest >= 0 and tracks[1 - key[0]].shortest >= 0]
        if once:
            expected = [segments[key] for key in once]
            np.testing.assert_allclose(lattice.segment_probs(*np.array(once).T), expected, atol=1e-10)
            inside = [
                sum(p for (k, a, b, s), p in segments.items() if (k, s) == (0, 1) and a <= at < b)
                for at in range(12)
            ]
            np.testing.assert_allclose(lattice.coverage(0, 12, sequence=1), inside, atol=1e-10)
        for k, track in enumerate(tracks):
            counts, excess = np.zeros(len(track.log_lengths)), 0.0
            for (own, a, b, _), prob in segments.items():
                at = b - a - track.shortest
                if own == k and prob:
                    counts[min(at, len(counts) - 1)] += prob
                    excess += prob * max(at - len(counts) + 1, 0)
            np.testing.assert_allclose(lattice.length_counts(k)[0], counts, atol=1e-9)
            assert lattice.length_counts(k)[1] == pytest.approx(excess, abs=1e-9)
    assert longest_path >= 8


def test_samples_follow_the_posterior():
    tracks, sites, barriers = max(
        (random_lattice(seed, 1) for seed in range(16)), key=lambda parts: len(all_paths(*parts, 1))
    )
    lattice, rng, seen = Lattice(tracks, [sites], barriers=[barriers]), np.random.default_rng(0), Counter()
    for _ in range(3000):
        route = lattice.sample(seed=rng)
        seen[tuple(route.sites[route.sequence == 1])] += 1
    paths = all_paths(tracks, sites, barriers, 1)
    assert len(paths) > 20
    assert set(seen) <= set(paths)
    for path, score in paths.items():
        assert seen[path] / 3000 == pytest.approx(np.exp(score - lattice.log_totals()[1]), abs=0.03)


HMM = mk.HMM(start=[0.3, 0.7], transitions=[[0.99, 0.01], [0.05, 0.95]], emissions=mk.Poisson([2.0, 5.3]))


def lattice_of_hmm(x, start, stop):
    sums = np.vstack([[0, 0], HMM.emissions.log_scores(x[start:stop, None].astype(float)).cumsum(axis=0)])
    logs, inner = np.log(HMM.transitions), np.arange(start + 1, stop)
    return Lattice(
        [Track(shortest=1, decay=logs[k, k]) for k in range(2)],
        [
            Sites(EDGE, [0, 1], start, score=np.log(HMM.start)),
            *(
                Sites(k, 1 - k, inner, score=logs[k, 1 - k] + sums[1:-1, k] - sums[1:-1, 1 - k])
                for k in (0, 1)
            ),
            Sites([0, 1], EDGE, stop, score=sums[-1]),
        ],
    )


def test_prefix_sums_and_geometric_tails_give_the_plain_hmm():
    x = HMM.sample(20_000, seed=0).observations
    lattice = lattice_of_hmm(x, 0, len(x))
    assert lattice.log_totals()[0] == pytest.approx(HMM.log_likelihood(x), rel=1e-12)
    assert lattice.best_scores()[0] == pytest.approx(HMM.viterbi(x).log_prob, rel=1e-12)
    np.testing.assert_allclose(lattice.coverage(1, len(x)), HMM.smooth(x)[:, 1], atol=1e-9)


def test_windows_give_the_whole_path_even_where_one_must_grow():
    x = HMM.sample(10_000, seed=1).observations
    x[2500:4300] = 9
    found = list(windows(partial(lattice_of_hmm, x), len(x), join_on=0, size=1000, overlap=200))
    parts = [
        w.route.opens[np.searchsorted(w.route.stop, np.arange(w.first, w.last), side="right") - 1]
        for w in found
    ]
    np.testing.assert_array_equal(np.concatenate(parts), HMM.viterbi(x).states)
    assert len(found) > 8
    assert max(map(len, parts)) > 1800


def test_no_sites_means_no_path():
    lattice = Lattice([Track()], [])
    assert lattice.log_totals()[0] == -np.inf
    assert not len(lattice.best().sites)
    assert not len(lattice.sample().sites)


@pytest.mark.parametrize(
    ("sites", "message"),
    [
        (Sites(EDGE, 1, 0), "opens must hold whole numbers from -1 to 0"),
        (Sites(EDGE, 0, 0.5), "start must hold whole numbers"),
        (Sites(EDGE, 0, 3, 2), "site 0 stops before it starts"),
        (Sites(EDGE, 0, [0, 1], score=[0, np.nan]), r"score\[1\] is nan"),
        (Sites(EDGE, 0, [0, 1], score=[0, 1, 2]), "arrays of one length"),
        ((EDGE, 0, 0), "a list of Sites"),
    ],
)
def test_bad_sites_are_refused(sites, message):
    with pytest.raises(mk.ModelError, match=message):
        Lattice([Track()], [sites])
