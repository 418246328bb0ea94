"""The k best paths, posterior samples, entropy, accuracy and known states, against enumeration."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import markovia as mk
from markovia.engine import retrace
from tests.random_models import CHAINS, draw, extreme_case, random_hmm
from tests.reference import log_scores, lse, path_score

WEATHER = mk.HMM(
    start=[0.5, 0.5],
    transitions=[[0.7, 0.3], [0.4, 0.6]],
    emissions=mk.Categorical([[0.9, 0.1, 0], [0.2, 0.8, 0]], symbols=["wet", "dry", "snow"]),
    state_names=["rainy", "sunny"],
)


def possible_paths(hmm, x, lengths=None, known=None):
    """Each possible path through all the sequences, and its log-probability."""
    scores, cuts = log_scores(hmm.emissions, x), np.cumsum(lengths or [len(x)])[:-1]
    found = {}
    for path in itertools.product(range(hmm.n_states), repeat=len(x)):
        parts = zip(np.split(scores, cuts), np.split(np.array(path), cuts), strict=True)
        score = sum(path_score(hmm, *part) for part in parts)
        if score > -np.inf and all(k in (None, s) for k, s in zip(known or (), path, strict=False)):
            found[path] = score
    return found


def cases():
    rng = np.random.default_rng(0)
    for shape in CHAINS:
        for n, lengths in [(3, [5]), (3, [2, 1, 3]), (1, [3]), (10, [3])]:
            hmm = random_hmm(rng, n, shape=shape, apart=0.5)
            yield hmm, draw(rng, hmm, lengths, gaps=0.2), lengths, None
            yield hmm, draw(rng, hmm, lengths), lengths, [None, n - 1] + [None] * (sum(lengths) - 2)
    for _ in range(200):
        yield *extreme_case(rng, 3, 5), None, None


def test_everything_agrees_with_enumeration():
    n_repaired = 0
    for hmm, x, lengths, known in cases():
        truth, given = possible_paths(hmm, x, lengths, known), {"lengths": lengths, "known_states": known}
        if not truth:
            for method, arguments in [("best_paths", [2]), ("sample_paths", []), ("path_entropy", [])]:
                with pytest.raises(mk.ImpossibleSequenceError):
                    getattr(hmm, method)(x, *arguments, **given)
            continue
        scores, paths = np.array(list(truth.values())), np.array(list(truth))
        posterior = np.exp(scores - lse(scores))
        assert hmm.log_likelihood(x, **given) == pytest.approx(lse(scores))
        assert hmm.viterbi(x, **given).log_prob == pytest.approx(scores.max())
        assert hmm.path_entropy(x, **given) == pytest.approx(special.entr(posterior).sum(), abs=1e-9)

        for k in (1, 7, 10**9):
            best = hmm.best_paths(x, k, **given)
            np.testing.assert_allclose(best.log_probs, -np.sort(-scores)[:k], rtol=1e-11, atol=1e-11)
            assert len({tuple(path.states) for path in best}) == len(best)
        for found in (best, hmm.sample_paths(x, 20, seed=0, **given)):
            own = [truth[tuple(path.states)] for path in found]
            np.testing.assert_allclose(found.log_probs, own, rtol=1e-11, atol=1e-10)

        smoothed = np.einsum("p,pti->ti", posterior, paths[:, :, None] == np.arange(hmm.n_states))
        np.testing.assert_allclose(hmm.smooth(x, **given), smoothed, atol=1e-9)
        accurate, steps = hmm.posterior_decode(x, possible=True, **given), np.arange(len(x))
        assert accurate.log_prob == pytest.approx(truth[tuple(accurate.states)])
        assert smoothed[steps, accurate.states].sum() == pytest.approx(smoothed[steps, paths].sum(1).max())
        n_repaired += not hmm.posterior_decode(x, **given).possible
    assert n_repaired


@pytest.mark.parametrize("shape", ["dense", "zeros", "ending"])
def test_samples_have_the_posterior_frequencies(shape, monkeypatch):
    monkeypatch.setattr(retrace, "_CALL_WORK", 1)  # a call for each row
    rng = np.random.default_rng(1)
    hmm = random_hmm(rng, 3, shape=shape, apart=0.3)
    x = draw(rng, hmm, [3, 1])
    truth = possible_paths(hmm, x, [3, 1])
    drawn = hmm.sample_paths(x, 100_000, lengths=[3, 1], seed=0).states
    counts = np.bincount(drawn.T @ 3 ** np.arange(4), minlength=81)[np.array(list(truth)) @ 3 ** np.arange(4)]
    posterior = special.softmax(list(truth.values()))
    assert stats.chisquare(counts, posterior * 100_000).pvalue > 1e-3
    assert hmm.path_entropy(x, lengths=[3, 1]) == pytest.approx(special.entr(posterior).sum())


@pytest.mark.parametrize("shape", ["dense", "left-to-right"])
def test_long_sequences(shape):
    rng = np.random.default_rng(2)
    hmm = random_hmm(rng, 4, shape=shape, apart=0.5)
    x = draw(rng, hmm, [20_000])
    best, drawn = hmm.best_paths(x, 5), hmm.sample_paths(x, 100, seed=0)
    assert np.array_equal(best[0].states, hmm.viterbi(x).states)
    for path in [*best, drawn[0], drawn[-1]]:
        assert path.log_prob == pytest.approx(hmm.log_joint(x, path.states), abs=1e-7)
    surprises = hmm.log_likelihood(x) - drawn.log_probs
    assert hmm.path_entropy(x) == pytest.approx(surprises.mean(), abs=4 * stats.sem(surprises))


def test_ties_give_distinct_paths():
    flat = mk.HMM(transitions=np.full((2, 2), 0.5), emissions=mk.Categorical([[1.0], [1.0]]))
    assert len({tuple(path.states) for path in flat.best_paths([0] * 5, 20)}) == 20
    assert flat.path_entropy([0] * 5) == pytest.approx(5 * np.log(2))


def test_the_most_accurate_path_may_cross_a_state_whose_posterior_underflows():
    # State 0 is the likeliest at first and state 3 later on, and only state 4 leads from one to the other.
    moves = np.zeros((8, 8))
    moves[0, [4, 5, 6, 7]], moves[[1, 2, 3, 4, 5, 6, 7], [1, 3, 3, 3, 5, 6, 7]] = 0.25, 1
    emissions = mk.Gaussian(100 * np.eye(8)[4], variances=np.ones(8))
    hmm = mk.HMM(start=[0.7, 0.1, 0.2, 0, 0, 0, 0, 0], transitions=moves, emissions=emissions)
    x = np.zeros(12)
    assert not hmm.smooth(x)[:, 4].any()
    assert hmm.posterior_decode(x, possible=True).states.tolist() == [0, 4] + [3] * 10


def test_pandas_interleaved_sequences_and_segments():
    frame = pd.DataFrame(
        {"town": list("ababab"), "sky": ["wet", "dry", "wet", "dry", "dry", None]}, index=list("uvwxyz")
    )
    best, smoothed = WEATHER.best_paths(frame, 3, by="town"), WEATHER.smooth(frame, by="town")
    pd.testing.assert_series_equal(best[0].labels, WEATHER.viterbi(frame, by="town").labels)
    assert best.states.shape == (6, 3)
    table = WEATHER.segments(frame, by="town")
    assert table.drop(columns="confidence").to_numpy().tolist() == [
        ["a", "u", "w", "rainy", 2],
        ["a", "y", "y", "sunny", 1],
        ["b", "v", "z", "sunny", 3],
    ]
    assert table.confidence[2] == pytest.approx(smoothed.sunny[["v", "x", "z"]].mean())
    pd.testing.assert_frame_equal(best[0].segments(smoothed), table)
    pinned = WEATHER.viterbi(frame, by="town", known_states=[None, "rainy", None, None, None, None])
    assert pinned.labels["v"] == "rainy"

    plain = WEATHER.viterbi(["wet"] * 3, lengths=[2, 1]).segments()
    assert plain.to_numpy().tolist() == [[0, 0, 1, "rainy", 2], [1, 2, 2, "rainy", 1]]


def test_bad_input():
    with pytest.raises(mk.ModelError, match="k must be a whole number"):
        WEATHER.best_paths(["wet"], 0)
    with pytest.raises(mk.ModelError, match="n_paths"):
        WEATHER.sample_paths(["wet"], 1.5)
    with pytest.raises(mk.DataError, match=r"row 1.*unknown state 'foggy'"):
        WEATHER.viterbi(["wet", "dry"], known_states=[None, "foggy"])
    with pytest.raises(mk.DataError, match="one value for each of 2 rows"):
        WEATHER.smooth(["wet", "dry"], known_states=["rainy"])
    with pytest.raises(mk.DataError, match=r"shape \(2, 2\)"):
        WEATHER.viterbi(["wet", "dry"]).segments([0.5, 0.5])
